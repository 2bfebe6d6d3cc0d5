//! What a survey file says of its coordinate reference system: its units, and its EPSG code.

mod geo_keys;
mod wkt;

use crate::base::cloud::Unit;

/// Three paragraphs: a title, the codes whose x and y are in feet, and those whose z is.
const IN_FEET: &str = include_str!("feet.txt");

#[derive(Clone, Copy, Default)]
pub(super) struct Crs {
    /// The code of the projected system.
    pub epsg: Option<u32>,
    horizontal: Option<Unit>,
    vertical: Option<Unit>,
}

impl Crs {
    /// From well-known text, or from codes such as `EPSG:26918+6360`.
    pub fn from_text(text: &str) -> Self {
        let text = text.to_ascii_uppercase().replace(|c: char| c.is_whitespace() || c == '\0', "");
        let Some(codes) = text.strip_prefix("EPSG:") else { return wkt::read(&text) };
        let codes =
            codes.split('+').filter_map(|code| code.trim_start_matches("EPSG:").parse().ok());
        codes.map(Self::from_code).fold(Self::default(), Self::or)
    }

    /// Only feet are known by their code.
    fn from_code(code: u32) -> Self {
        let holds = |run: &str| {
            let (first, last) = run.split_once('-').unwrap_or((run, run));
            matches!((first.parse(), last.parse()), (Ok(first), Ok(last)) if (first..=last).contains(&code))
        };
        let unit = |paragraph| {
            let list = IN_FEET.split("\n\n").nth(paragraph).unwrap_or_default();
            list.split_whitespace().any(holds).then_some(Unit::Feet)
        };
        Self { epsg: Some(code), horizontal: unit(1), vertical: unit(2) }
    }

    /// With what this lacks taken from `other`.
    pub fn or(self, other: Self) -> Self {
        Self {
            epsg: self.epsg.or(other.epsg),
            horizontal: self.horizontal.or(other.horizontal),
            vertical: self.vertical.or(other.vertical),
        }
    }

    pub fn unit(self) -> Option<Unit> {
        // A code that is not among those in feet is taken to be in metres, if the heights are not.
        let by_code =
            (self.epsg.is_some() && self.vertical == Some(Unit::Feet)).then_some(Unit::Metres);
        Unit::of_axes(self.horizontal.or(by_code), self.vertical)
    }
}
