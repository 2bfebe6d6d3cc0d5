//! A track: its path over the map, and how it went over time.

use std::io;

use plotters::prelude::WHITE;

use super::above::{Frame, MAP_UPRIGHT, MapPoints, PanelRow, Viewport, subpixel};
use super::axis::percent;
use super::canvas::{Area, Drawn, Heading, INK, Key, Mark, look, segment};
use super::side::{Projection, Side};
use super::timeline::{self, Stop};
use crate::Status;

/// A track: the path over the map, coloured by status.
#[derive(Clone, Copy, Debug)]
pub struct TrackPicture<'a> {
    /// The heading.
    pub title: &'a str,
    /// A line of details; may be empty.
    pub subtitle: &'a str,
    /// The map, or the part of it around the path.
    pub map: MapPoints<'a>,
    /// Each scan. If any has a σ or an error, they are drawn over time too.
    pub path: &'a [Stop],
    /// What the legend calls `Localized`, `Degenerate` and `Lost`.
    pub names: [&'a str; 3],
}

impl TrackPicture<'_> {
    /// The picture as a PNG.
    pub fn png(&self) -> io::Result<Vec<u8>> {
        // Around the poses that are not lost; failing those, around the map.
        let found = self.path.iter().filter(|it| it.status != Status::Lost).map(|it| it.position);
        let frame = Frame::around(found.clone(), 0.0)
            .unwrap_or_else(|| self.map.frame())
            .in_context(self.map);
        let (layout, side) =
            (PanelRow::new(&[frame], [520.0, 1100.0]), Side::new(self.map, frame, found));
        let above = Projection { view: Viewport::new(frame, layout.size), axes: [0, 1, 2] };
        let lines = timeline::legend(self.path);
        let (top, legend) =
            (layout.height() + Side::height(&side), &[self.legend(), lines.clone()].concat());
        let heading = Heading { title: self.title, subtitle: self.subtitle, badge: None, legend };
        heading.png(top + if lines.is_empty() { 0 } else { timeline::HEIGHT }, |page, body| {
            let path = |area: &Area, projection| self.draw_path(area, projection);
            path(&layout.draw(body, 0, &above.view.map_panel(self.map).0)?, above)?;
            side.iter().try_for_each(|side| side.draw((body, layout.height()), |_, _| (), path))?;
            if lines.is_empty() {
                Ok(())
            } else {
                timeline::draw(page, &body.margin(top as i32, 0, 0, 0), self.path)
            }
        })
    }

    fn draw_path(&self, area: &Area, view: Projection) -> Drawn {
        let placed = self.path.iter().filter(|stop| stop.position.iter().all(|v| v.is_finite()));
        let stops: Vec<_> =
            placed.map(|stop| (view.visible(stop.position).map(subpixel), stop.status)).collect();
        // A lost pose may be anywhere, so no line leads to it. The worse status goes on top.
        for layer in [None, Some(Status::Localized), Some(Status::Degenerate)] {
            for (index, &(stop, status)) in stops.iter().enumerate() {
                let (Some(to), last) = (stop, stops[index.saturating_sub(1)]) else { continue };
                let ends = [last.0.filter(|_| last.1 != Status::Lost).unwrap_or(to), to];
                match layer {
                    None if status != Status::Lost => segment(area, ends, 20, WHITE)?,
                    _ if layer == Some(status) => segment(area, ends, 12, look(status).1)?,
                    _ => {}
                }
            }
        }
        let lost = stops.iter().filter(|stop| stop.1 == Status::Lost);
        let mut crosses: Vec<_> = lost.filter_map(|stop| stop.0).collect();
        crosses
            .dedup_by(|next, kept| (next.0 - kept.0).pow(2) + (next.1 - kept.1).pow(2) <= 26 * 26);
        for cross in crosses {
            area.draw(&Mark::Cross.at(cross, 14, look(Status::Lost).1))?;
        }
        let ends =
            [(stops.last(), Mark::Square, Mark::Square), (stops.first(), Mark::Dot, Mark::Ring)];
        for (stop, halo, mark) in ends {
            if let Some(&(Some(centre), _)) = stop {
                area.draw(&halo.at(centre, 26, WHITE))?;
                area.draw(&mark.at(centre, 20, INK))?;
            }
        }
        Ok(())
    }

    fn legend(&self) -> Vec<Key> {
        let statuses = [Status::Localized, Status::Degenerate, Status::Lost]
            .into_iter()
            .zip(self.names)
            .map(|(status, name)| {
                let (mark, colour, _) = look(status);
                let count = self.path.iter().filter(|stop| stop.status == status).count();
                (mark, colour, format!("{name} ({})", percent(count, self.path.len())))
            });
        let ends = [(Mark::Ring, INK, "start".into()), (Mark::Square, INK, "end".into())];
        [(Mark::Dot, MAP_UPRIGHT, "map".into())].into_iter().chain(statuses).chain(ends).collect()
    }
}
