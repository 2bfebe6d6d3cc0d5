//! A list of times in text: numbers, or dates.

use std::path::Path;

use chrono::{Month, NaiveDate, NaiveTime, Weekday};

use super::digits;
use super::poses::{finite, open_text};
use super::source::Source;
use super::text::cells::{self, Cells};
use super::text::table::Table;
use crate::base::error::Result;

const DATE_FORM: &str = "it starts with no time that can be read in one way only; start it with \
                         seconds, or with a date like 2011-09-26 13:02:25.96";

/// Reads the first column of a file, such as KITTI's `times.txt` or a TUM trajectory.
///
/// Numbers come as they are. Dates like `2011-09-26 13:02:25.96` or `4 Mar 2024 10:00:00.250`
/// become seconds since 1970, in UTC unless they give an offset.
pub fn read_times(path: impl AsRef<Path>) -> Result<Vec<f64>> {
    let mut source = open_text(path.as_ref())?;
    let last = cells::sample(&mut source)?.into_iter().rfind(|line| !is_rule(line));
    let is_of_dates = last.is_some_and(|line| is_dated(&line));
    let times = if is_of_dates { dates(&mut source) } else { numbers(&mut source) }?;
    if times.is_empty() {
        return Err(source.error("it holds no times; start each line with a time in seconds"));
    }
    Ok(times)
}

fn numbers(source: &mut Source) -> Result<Vec<f64>> {
    let (mut table, mut times) = (Table::open(source, 1)?, Vec::new());
    while table.next_row(source, |row| row.try_number(0).is_some())? {
        let time = match is_dated(table.cells.line()) {
            true => Err(DATE_FORM.into()),
            false => finite(&table.cells, 0),
        };
        times.push(time.map_err(|problem| source.line_error(problem))?);
    }
    Ok(times)
}

fn dates(source: &mut Source) -> Result<Vec<f64>> {
    let (mut cells, mut times_s, mut title) = (Cells::default(), Vec::new(), None);
    while cells.read_row(source)? {
        let line = unquoted(cells.line());
        match date_s(line) {
            Some(time_s) => times_s.push(time_s),
            None if is_rule(line) => {}
            // A title may hold a date too.
            None if times_s.is_empty() && !line.starts_with(char::is_numeric) => {
                title = title.or(is_dated(line).then(|| source.line_error(DATE_FORM)));
            }
            None => return Err(source.line_error(DATE_FORM)),
        }
    }
    title.filter(|_| times_s.is_empty()).map_or(Ok(times_s), Err)
}

/// A line such as `-----`.
fn is_rule(line: &str) -> bool {
    !line.contains(char::is_alphanumeric)
}

fn unquoted(line: &str) -> &str {
    line.trim_start_matches(['"', '\'', '\u{feff}', ' ', '\t'])
}

/// Where the first `h:mm` starts.
fn find_clock(line: &str) -> Option<usize> {
    let is_clock = |&(at, _): &(usize, &str)| {
        line[..at].ends_with(|c: char| c.is_ascii_digit()) && digits(&line[at + 1..]) == 2
    };
    let (colon, _) = line.match_indices(':').find(is_clock)?;
    Some(line[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len())
}

/// Whether a line has a clock or a month, and its first number may be a part of that date.
fn is_dated(line: &str) -> bool {
    let line = unquoted(line);
    let first = line.split([' ', '\t', ',', ';', '"']).next().unwrap_or_default();
    let is_seconds = first.parse::<f64>().is_ok() && (first.contains('.') || first.len() > 8);
    let mut words = line.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let has_month = words.nth(1).is_some_and(|word| word.parse::<Month>().is_ok());
    !is_seconds && (has_month || find_clock(line).is_some())
}

fn date_s(line: &str) -> Option<f64> {
    let (day, clock) = line.split_at(find_clock(line)?);
    let (time, mut rest) = NaiveTime::parse_and_remainder(clock, "%T%.f").ok()?;
    let mut time_s = (time - NaiveTime::MIN).as_seconds_f64();
    // A comma is a decimal mark if something else ends the cell. At the line's end, it could be either.
    let is_whole = !clock[..clock.len() - rest.len()].contains('.') && !day.ends_with(',');
    if let Some(tail) = rest.strip_prefix(',').filter(|tail| is_whole && digits(tail) > 0) {
        let (fraction, after) = tail.split_at(digits(tail));
        if "\t ;\"Z+".contains(after.trim_end().chars().next()?) {
            (time_s, rest) = (time_s + format!("0.{fraction}").parse::<f64>().ok()?, after);
        }
    }
    let mut after = rest.split(['\t', ',', ';', '"']).next()?.split_whitespace().peekable();
    const NOON_S: f64 = 12.0 * 3600.0;
    if let Some(half) = after.next_if(|word| ["am", "pm"].contains(&&*word.to_lowercase())) {
        time_s = time_s % NOON_S + if half.eq_ignore_ascii_case("pm") { NOON_S } else { 0.0 };
    }
    let is_attached = rest.starts_with(['+', '-']);
    time_s -= after.peek().and_then(|word| offset_s(word, is_attached)).unwrap_or(0.0);
    // C's `ctime` puts the year last.
    let date =
        date(day).or_else(|| after.take(2).find_map(|year| date(&format!("{day} {year}"))))?;
    Some(date.and_time(NaiveTime::MIN).and_utc().timestamp() as f64 + time_s)
}

/// From UTC. After a space, only what no other column would hold counts: `+01:00` or `-0530`.
fn offset_s(word: &str, is_attached: bool) -> Option<f64> {
    let sign = if word.starts_with('-') { -1.0 } else { 1.0 };
    let number = word.strip_prefix(['+', '-'])?.replace(':', "");
    let (hours, minutes) = number.split_at_checked(2)?;
    let minutes = match minutes {
        "" if is_attached => 0.0,
        "00" | "30" | "45" => minutes.parse().ok()?,
        _ => return None,
    };
    let hours: u8 = hours.parse().ok().filter(|&hours| hours <= 14)?;
    Some(sign * 60.0 * (60.0 * f64::from(hours) + minutes))
}

/// Only in forms that no country reads otherwise: `04/03/2024` is not one.
fn date(text: &str) -> Option<NaiveDate> {
    let words = text.trim_end_matches('T').split(|c: char| !c.is_alphanumeric());
    let words = words.filter(|word| !word.is_empty() && word.parse::<Weekday>().is_err());
    let words = Vec::from_iter(words);
    let forms: &[&str] = match words[..] {
        [year, _, _] if digits(year) == 4 => &["%Y %m %d", "%Y %B %d"],
        [_, _, year] if digits(year) != 4 => &[],
        _ if text.matches('.').count() == 2 => &["%d %m %Y", "%d %B %Y"],
        _ => &["%d %B %Y", "%B %d %Y"],
    };
    forms.iter().find_map(|form| NaiveDate::parse_from_str(&words.join(" "), form).ok())
}
