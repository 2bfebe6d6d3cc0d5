//! The page that every picture is drawn on: colours, marks, text, heading and legend.
//!
//! plotters rounds shapes and glyphs to whole pixels, so a page is drawn at twice its size and
//! averaged down. Lengths here are in those subpixels.

use std::io;
use std::sync::Once;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::Status;

pub(super) type Area<'a> = DrawingArea<BitMapBackend<'a>, Shift>;
pub(super) type Drawn<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;
pub(super) type Subpixel = (i32, i32);
/// An entry of a legend.
pub(super) type Key = (Mark, RGBColor, String);

pub(super) const INK: RGBColor = RGBColor(0x1f, 0x25, 0x2d);
pub(super) const MUTED: RGBColor = RGBColor(0x5c, 0x66, 0x72);
pub(super) const RULE: RGBColor = RGBColor(0xb9, 0xc1, 0xcb);
pub(super) const BLUE: RGBColor = RGBColor(0x00, 0x72, 0xb2);
pub(super) const VERMILION: RGBColor = RGBColor(0xd5, 0x5e, 0x00);
pub(super) const GREEN: RGBColor = RGBColor(0x00, 0x9e, 0x73);
pub(super) const AMBER: RGBColor = RGBColor(0xe6, 0x9f, 0x00);
pub(super) const PURPLE: RGBColor = RGBColor(0xcc, 0x79, 0xa7);
pub(super) const SKY: RGBColor = RGBColor(0x56, 0xb4, 0xe9);

pub(super) const WIDTH: i32 = 3200;
pub(super) const MARGIN: i32 = 64;
/// The length of a tick. plotters sets its label twice as far from the axis.
pub(super) const TICK: i32 = 12;
/// plotters centres a line of text this far too high.
pub(super) const TEXT_DROP: i32 = 8;
const MAX_HEIGHT: usize = 40_000;

fn font(size: f64, weight: FontStyle, colour: RGBColor) -> TextStyle<'static> {
    // plotters' table of fonts is shared by the whole process.
    const FAMILY: &str = "ndt-match";
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        // A font that failed to load is reported when text is drawn.
        let _ = plotters::style::register_font(FAMILY, FontStyle::Normal, dejavu::sans::regular());
        let _ = plotters::style::register_font(FAMILY, FontStyle::Bold, dejavu::sans::bold());
    });
    FontDesc::new(FAMILY.into(), size, weight).color(&colour)
}

pub(super) fn plain(colour: RGBColor) -> TextStyle<'static> {
    font(48.0, FontStyle::Normal, colour)
}

pub(super) fn bold(colour: RGBColor) -> TextStyle<'static> {
    font(48.0, FontStyle::Bold, colour)
}

pub(super) fn text_width(text: &str, style: &TextStyle) -> i32 {
    style.font.box_size(text).map_or(0, |(width, _)| width as i32)
}

/// The text without control characters, cut with an ellipsis if it is wider than `room`.
pub(super) fn fitted(text: &str, style: &TextStyle, room: i32) -> String {
    // No line has room for 400 letters.
    let letters = text.chars().take(400).map(|c| if c.is_control() { ' ' } else { c });
    let mut text = String::from_iter(letters);
    if text_width(&text, style) > room {
        while text.pop().is_some() && text_width(&format!("{text}…"), style) > room {}
        text.push('…');
    }
    text
}

/// Writes a line on a patch of `backing`, from `x` on and with its middle at `y`.
pub(super) fn tag(
    area: &Area,
    text: &str,
    (x, y): Subpixel,
    style: &TextStyle,
    (pad_x, pad_y): Subpixel,
    backing: RGBColor,
) -> Drawn {
    let corners = [(x, y - pad_y), (x + text_width(text, style) + 2 * pad_x, y + pad_y)];
    area.draw(&Rectangle::new(corners, backing.filled()))?;
    Ok(area.draw_text(
        text,
        &style.pos(Pos::new(HPos::Left, VPos::Center)),
        (x + pad_x, y + TEXT_DROP),
    )?)
}

/// One segment with round ends. plotters' own joints shoot far off at sharp turns.
pub(super) fn segment(area: &Area, ends: [Subpixel; 2], width: u32, colour: RGBColor) -> Drawn {
    area.draw(&PathElement::new(ends, colour.stroke_width(width)))?;
    Ok(ends.iter().try_for_each(|&end| area.draw(&Circle::new(end, width / 2, colour.filled())))?)
}

#[derive(Clone, Copy)]
pub(super) enum Mark {
    Dot,
    Square,
    Diamond,
    Triangle,
    Cross,
    Ring,
    Dash,
}

impl Mark {
    pub fn at<'a>(
        self,
        centre: Subpixel,
        radius: i32,
        colour: RGBColor,
    ) -> DynElement<'static, BitMapBackend<'a>, Subpixel> {
        let tenths = |(x, y): Subpixel| (centre.0 + x * radius / 10, centre.1 + y * radius / 10);
        let (fill, stroke) = (colour.filled(), colour.stroke_width(radius as u32 / 2));
        match self {
            Self::Dot => Circle::new(centre, radius, fill).into_dyn(),
            Self::Square => Rectangle::new([(-9, -9), (9, 9)].map(tenths), fill).into_dyn(),
            Self::Diamond => {
                Polygon::new([(-13, 0), (0, 13), (13, 0), (0, -13)].map(tenths), fill).into_dyn()
            }
            Self::Triangle => TriangleMarker::new(centre, radius * 13 / 10, fill).into_dyn(),
            Self::Cross => Cross::new(centre, radius * 4 / 5, stroke).into_dyn(),
            Self::Ring => Circle::new(centre, radius * 9 / 10, stroke).into_dyn(),
            Self::Dash => Rectangle::new([(-13, -4), (13, 4)].map(tenths), fill).into_dyn(),
        }
    }
}

/// A status's mark, colour and name.
pub(super) fn look(status: Status) -> (Mark, RGBColor, &'static str) {
    match status {
        Status::Localized => (Mark::Dash, BLUE, "localized"),
        Status::Degenerate => (Mark::Dash, AMBER, "degenerate"),
        _ => (Mark::Cross, RGBColor(0xb8, 0x1d, 0x24), "lost"),
    }
}

/// What stands above every picture.
pub(super) struct Heading<'a> {
    pub title: &'a str,
    pub subtitle: &'a str,
    /// A word beside the title, and the colour behind it.
    pub badge: Option<(&'a str, RGBColor)>,
    pub legend: &'a [Key],
}

impl Heading<'_> {
    /// A PNG with this heading over `body_height` subpixels. `draw` gets the whole page, and the
    /// body, which has a margin on its left only.
    pub fn png(
        &self,
        body_height: usize,
        draw: impl for<'a> FnOnce(&Area<'a>, &Area<'a>) -> Drawn,
    ) -> io::Result<Vec<u8>> {
        const KEY: i32 = 44;
        const ROW: usize = 60;
        let (room, label) = (WIDTH - 2 * MARGIN, plain(INK));
        let name = |key: &Key| fitted(&key.2, &label, room - 2 * KEY);
        let column_width = |keys: &[Key]| {
            keys.iter().map(|key| text_width(&name(key), &label)).max().unwrap_or(0) + 3 * KEY
        };
        let columns = (room / column_width(self.legend)).max(1) as usize;
        let rows = self.legend.len().div_ceil(columns);
        let legend_top = if self.subtitle.is_empty() { 176 } else { 252 };
        let top = legend_top + rows * ROW + 16;
        let height = (top + body_height + MARGIN as usize).next_multiple_of(2);
        if height > MAX_HEIGHT {
            return Err(io::Error::other("the picture would be too large; plot fewer series"));
        }

        let mut subpixels = vec![255; 3 * WIDTH as usize * height];
        let drawn = || -> Drawn {
            let size = (WIDTH as u32, height as u32);
            let page = BitMapBackend::with_buffer(&mut subpixels, size).into_drawing_area();
            let mut title_room = room;
            if let Some((word, colour)) = self.badge {
                let style = bold(if colour == AMBER { INK } else { WHITE });
                let x = WIDTH - MARGIN - text_width(word, &style) - 2 * MARGIN;
                tag(&page, word, (x, 92), &style, (MARGIN, 44), colour)?;
                title_room = x - 2 * MARGIN;
            }
            let (large, note) = (font(72.0, FontStyle::Bold, INK), plain(MUTED));
            page.draw_text(&fitted(self.title, &large, title_room), &large, (MARGIN, 78))?;
            page.draw_text(&fitted(self.subtitle, &note, room), &note, (MARGIN, 170))?;

            let mut left = MARGIN + 20;
            for keys in self.legend.chunks(rows.max(1)) {
                let mut column = ChartBuilder::on(&page).build_cartesian_2d(0..1, 0..1)?;
                for key @ &(mark, colour, _) in keys {
                    (column.draw_series(None::<Pixel<Subpixel>>)?.label(name(key)))
                        .legend(move |(x, y)| mark.at((x, y - TEXT_DROP), 16, colour));
                }
                (column.configure_series_labels().label_font(label.clone()))
                    .position(SeriesLabelPosition::Coordinate(left, legend_top as i32))
                    .margin(0)
                    .legend_area_size(KEY)
                    .draw()?;
                left += column_width(keys);
            }
            draw(&page, &page.margin(top as i32, MARGIN, MARGIN, 0))
        };
        drawn().and_then(|()| encode_halved(&subpixels)).map_err(io::Error::other)
    }
}

/// A PNG whose pixels are each the mean of 2 × 2 subpixels.
fn encode_halved(subpixels: &[u8]) -> Drawn<Vec<u8>> {
    const STRIDE: usize = 3 * WIDTH as usize;
    let mut pixels = Vec::with_capacity(subpixels.len() / 4);
    for rows in subpixels.chunks(2 * STRIDE) {
        pixels.extend((0..STRIDE).step_by(6).flat_map(|at| at..at + 3).map(|at| {
            let four = [0, 3, STRIDE, STRIDE + 3].map(|step| u16::from(rows[at + step]));
            (four.iter().sum::<u16>() / 4) as u8
        }));
    }
    let (mut png, height) = (Vec::new(), subpixels.len() / (2 * STRIDE));
    let mut encoder = png::Encoder::new(&mut png, WIDTH as u32 / 2, height as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header()?.write_image_data(&pixels)?;
    Ok(png)
}
