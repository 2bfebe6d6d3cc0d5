//! One number, with whichever decimal mark and digit grouping its author's locale uses.

/// The decimal mark that a file is known to use. It settles what `1,234` and `1.234` mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Decimal {
    /// No evidence: a lone mark is a decimal mark.
    #[default]
    Unknown,
    Point,
    Comma,
    /// Both occur, so such a number has no reading.
    Mixed,
}

impl Decimal {
    /// Adds what one cell proves.
    pub fn observe(&mut self, cell: &str) {
        let proven = match (cell.rfind(['.', ',']), parse(cell, Self::Mixed)) {
            (Some(at), Some(_)) if cell.matches(&cell[at..=at]).count() == 1 => {
                if &cell[at..=at] == "." { Self::Point } else { Self::Comma }
            }
            _ => return,
        };
        *self = if [Self::Unknown, proven].contains(self) { proven } else { Self::Mixed };
    }
}

const GROUP_MARKS: [char; 8] = ['.', ',', ' ', '\'', '’', '\u{a0}', '\u{202f}', '\u{2009}'];

/// The number in `cell`. The usual words for a missing value are NaN.
#[inline]
pub(super) fn parse(cell: &str, decimal: Decimal) -> Option<f64> {
    if matches!(decimal, Decimal::Unknown | Decimal::Point)
        && let Ok(value) = cell.parse()
    {
        return Some(value);
    }
    parse_local(cell, decimal)
}

/// Whether `cell` has thousands marks, if it is a number at all.
pub(super) fn is_grouped(cell: &str) -> bool {
    cell.matches(GROUP_MARKS).count() > 1
}

fn parse_local(cell: &str, decimal: Decimal) -> Option<f64> {
    let (sign, digits) = match cell.strip_prefix(['-', '−', '–']) {
        Some(digits) => (-1.0, digits),
        None => (1.0, cell.strip_prefix('+').unwrap_or(cell)),
    };
    if !digits.starts_with(|c: char| c.is_ascii_digit() || c == '.' || c == ',') {
        let word = digits.to_ascii_lowercase();
        return match word.as_str() {
            "inf" | "infinity" => Some(sign * f64::INFINITY),
            "nan" | "nan(ind)" | "na" | "n/a" | "#n/a" | "null" | "none" => Some(f64::NAN),
            _ => None,
        };
    }
    // Old Microsoft run times print 1.#QNAN, 1.#IND and 1.#INF.
    if digits.starts_with("1.#") {
        return Some(f64::NAN);
    }
    let (mantissa, exponent) = digits.split_once(['e', 'E', 'd', 'D']).unwrap_or((digits, "0"));
    let (whole, fraction) = match mantissa.rfind(['.', ',']) {
        Some(at) if is_decimal_mark(mantissa, at, decimal)? => {
            (&mantissa[..at], &mantissa[at + 1..])
        }
        _ => (mantissa, ""),
    };
    if mantissa.ends_with(',') || (whole.contains(GROUP_MARKS) && !has_thousands(whole)) {
        return None;
    }
    let mut plain = whole.replace(GROUP_MARKS, "");
    plain.extend([".", fraction, "e", &exponent.replace('−', "-")]);
    plain.parse::<f64>().ok().map(|value| sign * value)
}

/// Whether the last mark, at `at`, is the decimal one; `None` if that cannot be told.
fn is_decimal_mark(mantissa: &str, at: usize, decimal: Decimal) -> Option<bool> {
    let mark = &mantissa[at..=at];
    if mantissa[..at].contains(mark) {
        return Some(false);
    }
    if mantissa[..at].contains(GROUP_MARKS) || !has_thousands(mantissa) {
        return Some(true);
    }
    match decimal {
        Decimal::Unknown => Some(true),
        Decimal::Point => Some(mark == "."),
        Decimal::Comma => Some(mark == ","),
        Decimal::Mixed => None,
    }
}

fn has_thousands(whole: &str) -> bool {
    let mut groups = whole.split(GROUP_MARKS);
    let digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let leads = |group: &str| (1..=3).contains(&group.len()) && !group.starts_with('0');
    groups.next().is_some_and(|group| leads(group) && digits(group))
        && groups.all(|group| group.len() == 3 && digits(group))
}
