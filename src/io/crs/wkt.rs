//! Well-known text, version 1 or 2. A datum, a projection's parameters and a base system have
//! units and codes too, so only a system's own children, and its axes', count.

use super::Crs;
use crate::base::cloud::Unit;

const PROJECTED: [&str; 6] =
    ["PROJCS", "PROJCRS", "PROJECTEDCRS", "LOCAL_CS", "ENGCRS", "ENGINEERINGCRS"];
const GEOGRAPHIC: [&str; 3] = ["GEOGCS", "GEOGCRS", "GEOGRAPHICCRS"];
const VERTICAL: [&str; 4] = ["VERT_CS", "VERTCS", "VERTCRS", "VERTICALCRS"];

/// `text` is in capitals, with no white space.
pub(super) fn read(text: &str) -> Crs {
    let (mut crs, mut is_geographic) = (Crs::default(), false);
    // Each open node's keyword, and where its content starts.
    let mut open: Vec<(&str, usize)> = Vec::new();
    let (mut word_start, mut is_quoted) = (0, false);
    for (at, letter) in text.char_indices() {
        is_quoted ^= letter == '"';
        match letter {
            _ if is_quoted => continue,
            '[' | '(' => open.push((&text[word_start..at], at + 1)),
            ']' | ')' => {
                let Some((keyword, start)) = open.pop() else { break };
                let content = &text[start..at];
                let (owner, is_upright) = match open[..] {
                    [.., (owner, _), ("AXIS", axis)] => (owner, is_upright(&text[axis..])),
                    [.., (owner, _)] => (owner, false),
                    [] => ("", false),
                };
                // A bound system's target is not the file's.
                if open.iter().take(3).any(|node| node.0 == "TARGETCRS") {
                    continue;
                }
                let is_projected = PROJECTED.contains(&owner);
                match keyword {
                    "UNIT" | "LENGTHUNIT" if VERTICAL.contains(&owner) || is_upright => {
                        crs.vertical = crs.vertical.or(unit(content));
                    }
                    "UNIT" | "LENGTHUNIT" if is_projected => {
                        crs.horizontal = crs.horizontal.or(unit(content));
                    }
                    "AUTHORITY" | "ID" if is_projected => crs.epsg = crs.epsg.or(code(content)),
                    "CS" => is_geographic |= content.starts_with("ELLIPSOIDAL"),
                    _ => is_geographic |= GEOGRAPHIC.contains(&keyword) && !is_projected,
                }
            }
            ',' => {}
            _ => continue,
        }
        word_start = at + 1;
    }
    let horizontal = is_geographic.then_some(Unit::Degrees);
    crs.or(crs.epsg.map(Crs::from_code).unwrap_or_default())
        .or(Crs { horizontal, ..Crs::default() })
}

/// What follows a node's quoted name.
fn value(content: &str) -> Option<&str> {
    content.split_once("\",")?.1.split([',', ']']).next()
}

fn is_upright(axis: &str) -> bool {
    matches!(value(axis), Some("UP" | "DOWN"))
}

fn unit(content: &str) -> Option<Unit> {
    match value(content)?.parse().ok()? {
        1.0 => Some(Unit::Metres),
        0.3047..0.3049 => Some(Unit::Feet),
        0.001f64 => Some(Unit::Millimetres),
        _ => None,
    }
}

fn code(content: &str) -> Option<u32> {
    value(content).filter(|_| content.starts_with("\"EPSG\""))?.trim_matches('"').parse().ok()
}
