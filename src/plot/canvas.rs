//! Drawing in pixels: lines, marks, text, and the heading and legend that every picture has.

use std::io::Write;
use std::path::Path;

use ab_glyph::{Font, FontRef, Glyph, ScaleFont};
use tiny_skia::{
    Color, FillRule, LineCap, LineJoin, Paint, PathBuilder, Pixmap, Rect, Stroke, Transform,
};

use crate::error::{Error, Result};
use crate::io::AtomicFile;

pub(super) type Rgb = [u8; 3];
pub(super) type Pixel = [f32; 2];

pub(super) const WHITE: Rgb = [255; 3];
pub(super) const INK: Rgb = [0x1f, 0x25, 0x2d];
pub(super) const MUTED: Rgb = [0x5c, 0x66, 0x72];
pub(super) const RULE: Rgb = [0xdc, 0xe0, 0xe5];
pub(super) const BLUE: Rgb = [0x00, 0x72, 0xb2];
pub(super) const VERMILION: Rgb = [0xd5, 0x5e, 0x00];
pub(super) const GREEN: Rgb = [0x00, 0x9e, 0x73];
pub(super) const AMBER: Rgb = [0xe6, 0x9f, 0x00];
pub(super) const PURPLE: Rgb = [0xcc, 0x79, 0xa7];
pub(super) const SKY: Rgb = [0x56, 0xb4, 0xe9];

pub(super) const WIDTH: f32 = 1600.0;
pub(super) const MARGIN: f32 = 32.0;
pub(super) const LEGEND_ROW: f32 = 38.0;
pub(super) const LABEL: Style = Style { size: 24.0, is_bold: false, colour: INK };
pub(super) const NOTE: Style = Style { colour: MUTED, ..LABEL };
pub(super) const STRONG: Style = Style { is_bold: true, ..LABEL };

#[derive(Clone, Copy)]
pub(super) struct Style {
    pub size: f32,
    pub is_bold: bool,
    pub colour: Rgb,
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

/// An entry of a legend.
pub(super) type Key = (Mark, Rgb, String);

/// `share` of the way from one colour to another.
pub(super) fn mix(from: Rgb, to: Rgb, share: f32) -> Rgb {
    [0, 1, 2].map(|i| (f32::from(from[i]) * (1.0 - share) + f32::from(to[i]) * share).round() as u8)
}

fn paint([red, green, blue]: Rgb) -> Paint<'static> {
    let mut paint = Paint::default();
    paint.set_color_rgba8(red, green, blue, 255);
    paint
}

fn path_through(points: &[Pixel], is_closed: bool) -> Option<tiny_skia::Path> {
    let (mut path, first) = (PathBuilder::new(), points.first()?);
    path.move_to(first[0], first[1]);
    points[1..].iter().for_each(|point| path.line_to(point[0], point[1]));
    if is_closed {
        path.close();
    }
    path.finish()
}

pub(super) struct Canvas {
    pixmap: Pixmap,
    /// Regular and bold.
    fonts: [FontRef<'static>; 2],
}

impl Canvas {
    pub fn new(width: f32, height: f32) -> Result<Self> {
        let pixmap = Pixmap::new(width as u32, height as u32).filter(|_| height < 20_000.0);
        let fonts = [dejavu::sans::regular(), dejavu::sans::bold()].map(FontRef::try_from_slice);
        let (Some(mut pixmap), [Ok(regular), Ok(bold)]) = (pixmap, fonts) else {
            return Err(Error::Invalid("the picture would be too large; plot fewer series".into()));
        };
        pixmap.fill(Color::WHITE);
        Ok(Self { pixmap, fonts: [regular, bold] })
    }

    pub fn size(&self) -> Pixel {
        [self.pixmap.width() as f32, self.pixmap.height() as f32]
    }

    /// Tints one pixel, if it exists.
    pub fn blend(&mut self, x: i32, y: i32, colour: Rgb, cover: f32) {
        let (width, height) = (self.pixmap.width() as i32, self.pixmap.height() as i32);
        if (0..width).contains(&x) && (0..height).contains(&y) {
            let old = &mut self.pixmap.data_mut()[4 * (y * width + x) as usize..][..3];
            let new = mix([old[0], old[1], old[2]], colour, cover.clamp(0.0, 1.0));
            old.copy_from_slice(&new);
        }
    }

    /// Far quicker than a path, for the many points of a scan.
    pub fn dot(&mut self, [x, y]: Pixel, radius: f32, colour: Rgb) {
        for row in (y - radius - 0.5) as i32..=(y + radius + 0.5) as i32 {
            for column in (x - radius - 0.5) as i32..=(x + radius + 0.5) as i32 {
                let distance = (column as f32 + 0.5 - x).hypot(row as f32 + 0.5 - y);
                self.blend(column, row, colour, radius + 0.5 - distance);
            }
        }
    }

    pub fn line(&mut self, points: &[Pixel], width: f32, colour: Rgb) {
        let (line_cap, line_join) = (LineCap::Round, LineJoin::Round);
        let stroke = Stroke { width, line_cap, line_join, ..Stroke::default() };
        if let Some(path) = path_through(points, false) {
            self.pixmap.stroke_path(&path, &paint(colour), &stroke, Transform::identity(), None);
        }
    }

    pub fn polygon(&mut self, corners: &[Pixel], colour: Rgb) {
        if let Some(path) = path_through(corners, true) {
            self.pixmap.fill_path(
                &path,
                &paint(colour),
                FillRule::Winding,
                Transform::identity(),
                None,
            );
        }
    }

    /// Snapped to whole pixels, so that its edges are sharp.
    pub fn rectangle(&mut self, corner: Pixel, size: Pixel, colour: Rgb) {
        let ([x, y], [width, height]) = (corner.map(f32::round), size.map(|s| s.round().max(1.0)));
        if let Some(rect) = Rect::from_xywh(x, y, width, height) {
            let paint = Paint { anti_alias: false, ..paint(colour) };
            self.pixmap.fill_rect(rect, &paint, Transform::identity(), None);
        }
    }

    pub fn mark(&mut self, mark: Mark, centre: Pixel, radius: f32, colour: Rgb) {
        let at = |[x, y]: Pixel| [centre[0] + x * radius, centre[1] + y * radius];
        match mark {
            Mark::Dot => self.dot(centre, radius, colour),
            Mark::Square => self.rectangle(at([-0.9; 2]), [1.8 * radius; 2], colour),
            Mark::Diamond => {
                self.polygon(&[[-1.3, 0.0], [0.0, 1.3], [1.3, 0.0], [0.0, -1.3]].map(at), colour);
            }
            Mark::Triangle => self.polygon(&[[-1.2, 1.0], [1.2, 1.0], [0.0, -1.2]].map(at), colour),
            Mark::Cross => {
                self.line(&[[-0.8, -0.8], [0.8, 0.8]].map(at), 0.45 * radius, colour);
                self.line(&[[-0.8, 0.8], [0.8, -0.8]].map(at), 0.45 * radius, colour);
            }
            Mark::Ring => {
                self.dot(centre, 1.1 * radius, colour);
                self.dot(centre, 0.65 * radius, WHITE);
            }
            Mark::Dash => self.line(&[[-1.1, 0.0], [1.1, 0.0]].map(at), 0.8 * radius, colour),
        }
    }

    /// Pastes another canvas, in a thin frame.
    pub fn inset(&mut self, other: &Self, [x, y]: Pixel) {
        self.rectangle([x - 2.0, y - 2.0], other.size().map(|side| side + 4.0), RULE);
        let [stride, other_stride] = [&self.pixmap, &other.pixmap].map(|p| 4 * p.width() as usize);
        let rows = self.pixmap.data_mut().chunks_mut(stride).skip(y as usize);
        for (row, source) in rows.zip(other.pixmap.data().chunks(other_stride)) {
            if let Some(target) = row.get_mut(4 * x as usize..4 * x as usize + other_stride) {
                target.copy_from_slice(source);
            }
        }
    }

    /// The glyphs of one line that starts at 0, and its width.
    fn typeset(&self, text: &str, style: Style) -> (Vec<Glyph>, f32) {
        let font = self.fonts[usize::from(style.is_bold)].as_scaled(style.size);
        let (mut glyphs, mut width) = (Vec::<Glyph>::new(), 0.0);
        for character in text.chars() {
            let mut glyph = font.scaled_glyph(if character.is_control() { ' ' } else { character });
            width += glyphs.last().map_or(0.0, |last| font.kern(last.id, glyph.id));
            glyph.position.x = width;
            width += font.h_advance(glyph.id);
            glyphs.push(glyph);
        }
        (glyphs, width)
    }

    pub fn text_width(&self, text: &str, style: Style) -> f32 {
        self.typeset(text, style).1
    }

    /// The text, cut with an ellipsis if it is wider than `room`.
    pub fn fitted(&self, text: &str, style: Style, room: f32) -> String {
        let (glyphs, width) = self.typeset(text, style);
        if width <= room {
            return text.into();
        }
        let kept = glyphs.iter().skip(1).take_while(|next| next.position.x < room - style.size);
        text.chars().take(kept.count()).chain(['…']).collect()
    }

    /// Writes a line whose middle is at `y`. An `anchor` of 0 starts it at `x`, and 1 ends it there.
    pub fn text(&mut self, text: &str, [x, y]: Pixel, anchor: f32, style: Style) {
        let (glyphs, width) = self.typeset(text, style);
        for mut glyph in glyphs {
            glyph.position.x += x - anchor * width;
            glyph.position.y = (y + 0.31 * style.size).round();
            if let Some(outline) = self.fonts[usize::from(style.is_bold)].outline_glyph(glyph) {
                let corner = outline.px_bounds().min;
                outline.draw(|dx, dy, cover| {
                    let (x, y) = (corner.x as i32 + dx as i32, corner.y as i32 + dy as i32);
                    self.blend(x, y, style.colour, cover);
                });
            }
        }
    }

    /// A page with a title, a subtitle and a legend above `body_height` pixels, and where those
    /// begin. The title leaves `reserved` pixels free on its right.
    pub fn page(
        [title, subtitle]: [&str; 2],
        reserved: f32,
        legend: &[Key],
        body_height: f32,
    ) -> Result<(Self, f32)> {
        const KEY_WIDTH: f32 = 30.0;
        let (ruler, room) = (Self::new(1.0, 1.0)?, WIDTH - 2.0 * MARGIN);
        let mut cursor = [MARGIN, if subtitle.is_empty() { 96.0 } else { 134.0 }];
        let mut placed = Vec::new();
        for (mark, colour, name) in legend {
            let name = ruler.fitted(name, LABEL, room - KEY_WIDTH);
            let width = KEY_WIDTH + ruler.text_width(&name, LABEL);
            if cursor[0] + width > MARGIN + room {
                cursor = [MARGIN, cursor[1] + LEGEND_ROW];
            }
            placed.push((cursor, *mark, *colour, name));
            cursor[0] += width + 36.0;
        }

        let top = cursor[1] + if legend.is_empty() { 0.0 } else { 32.0 };
        let mut page = Self::new(WIDTH, top + body_height + MARGIN)?;
        let heading = Style { size: 36.0, ..STRONG };
        page.text(&page.fitted(title, heading, room - reserved), [MARGIN, 46.0], 0.0, heading);
        page.text(&page.fitted(subtitle, NOTE, room), [MARGIN, 90.0], 0.0, NOTE);
        for ([x, y], mark, colour, name) in placed {
            page.mark(mark, [x + 10.0, y], 8.0, colour);
            page.text(&name, [x + KEY_WIDTH, y], 0.0, LABEL);
        }
        Ok((page, top))
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let png = self.pixmap.encode_png().map_err(std::io::Error::other);
        let mut file = AtomicFile::create(path)?;
        png.and_then(|png| file.write_all(&png)).map_err(|error| Error::io(path, error))?;
        file.commit()
    }
}
