//! A check of a map: a mark at each place.

use std::io;

use plotters::prelude::{RGBColor, WHITE};

use super::above::{Frame, MAP_UPRIGHT, MapPoints, NOWHERE, PanelRow, Viewport, mix, subpixel};
use super::axis::percent;
use super::canvas::{AMBER, Area, BLUE, Drawn, GREEN, Heading, Mark, PURPLE, VERMILION, segment};
use super::side::{Projection, Side};
use crate::CheckedPlace;

type Finding = (Mark, RGBColor, &'static str, fn(&CheckedPlace) -> bool);

/// Each is drawn over those before it.
const FINDINGS: [Finding; 5] = [
    (Mark::Dot, BLUE, "sound", CheckedPlace::is_sound),
    (Mark::Square, GREEN, "doubled walls", |it| it.has_doubled_walls),
    (Mark::Ring, PURPLE, "looks like another", |it| it.look_alike.is_some()),
    (Mark::Cross, VERMILION, "hole nearby", |it| it.has_hole),
    (Mark::Dash, AMBER, "weak, along the dash", |it| it.is_weak),
];

/// The places of a check over their map.
#[derive(Clone, Copy, Debug)]
pub struct CheckPicture<'a> {
    /// The heading.
    pub title: &'a str,
    /// A line of details; may be empty.
    pub subtitle: &'a str,
    /// The map, or the part of it around the places.
    pub map: MapPoints<'a>,
    /// What the check gave.
    pub places: &'a [CheckedPlace],
}

impl CheckPicture<'_> {
    /// The picture as a PNG.
    pub fn png(&self) -> io::Result<Vec<u8>> {
        let positions = self.places.iter().map(|place| place.map_from_sensor.translation.into());
        let frame = Frame::around(positions.clone(), 0.0).unwrap_or(NOWHERE).in_context(self.map);
        let (layout, side) =
            (PanelRow::new(&[frame], [520.0, 1400.0]), Side::new(self.map, frame, positions));
        let above = Projection { view: Viewport::new(frame, layout.size), axes: [0, 1, 2] };
        let keys = FINDINGS.map(|(mark, colour, name, has)| {
            let count = self.places.iter().filter(|place| has(place)).count();
            (mark, colour, format!("{name} ({})", percent(count, self.places.len())))
        });
        let legend = &[&[(Mark::Dot, MAP_UPRIGHT, "map".into())], &keys[..]].concat();
        // Marks shrink until they leave room between them.
        let room = layout.size[0] * layout.size[1] / self.places.len().max(1) as f32;
        let radius = (0.5 * room.sqrt()).clamp(4.0, 12.0) as i32;
        let marks = |area: &Area, projection| self.draw_marks(area, projection, radius);
        let heading = Heading { title: self.title, subtitle: self.subtitle, badge: None, legend };
        heading.png(layout.height() + Side::height(&side), |_, body| {
            marks(&layout.draw(body, 0, &above.view.map_panel(self.map).0)?, above)?;
            side.iter().try_for_each(|side| side.draw((body, layout.height()), |_, _| (), marks))
        })
    }

    fn draw_marks(&self, area: &Area, projection: Projection, radius: i32) -> Drawn {
        for (mark, colour, _, has) in FINDINGS {
            for place in self.places.iter().filter(|place| has(place)) {
                let Some((x, y)) =
                    projection.visible(place.map_from_sensor.translation.into()).map(subpixel)
                else {
                    continue;
                };
                let shift = place.weak_directions.iter().find(|it| !it.is_rotation);
                match (
                    mark,
                    shift.map(|it| {
                        projection
                            .swapped((it.axis * 1.3 * f64::from(radius)).into())
                            .map(|v| v as i32)
                    }),
                ) {
                    (Mark::Dash, Some([across, up, _])) => {
                        segment(
                            area,
                            [(x - across, y + up), (x + across, y - up)],
                            radius as u32,
                            colour,
                        )?;
                    }
                    (Mark::Dash, None) => area.draw(&Mark::Dot.at((x, y), radius, colour))?,
                    (Mark::Dot, _) => {
                        area.draw(&mark.at((x, y), radius / 2 + 1, mix(colour, WHITE, 0.2)))?
                    }
                    _ => area.draw(&mark.at((x, y), radius, colour))?,
                }
            }
        }
        Ok(())
    }
}
