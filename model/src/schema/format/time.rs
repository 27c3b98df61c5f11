//! Dates, times and durations.

use crate::go::{self, HOUR, SECOND, split_digits, split_while};

/// Abbreviations, the start of the full word, and the length in nanoseconds.
const UNITS: [(&[&str], &str, i64); 8] = [
    (&["ns"], "nano", 1),
    (&["us", "µs"], "micro", 1000),
    (&["ms"], "milli", 1_000_000),
    (&["s"], "sec", SECOND),
    (&["m"], "min", 60 * SECOND),
    (&["h", "hr"], "hour", HOUR),
    (&["d"], "day", 24 * HOUR),
    (&["w", "wk"], "week", 7 * 24 * HOUR),
];

/// Numbers of exactly these widths between separators.
fn numbers<const N: usize>(text: &str, separator: char, widths: [usize; N]) -> Option<[i16; N]> {
    let mut parts = text.split(separator);
    let mut numbers = [0; N];
    for (number, width) in numbers.iter_mut().zip(widths) {
        *number = parts
            .next()
            .filter(|part| part.len() == width && split_digits(part).1.is_empty())?
            .parse()
            .ok()?;
    }
    if parts.next().is_none() { Some(numbers) } else { None }
}

/// A day of the calendar, such as `2006-01-02`.
pub fn is_date(text: &str) -> bool {
    numbers(text, '-', [4, 2, 2])
        .is_some_and(|[year, month, day]| jiff::civil::Date::new(year, month as i8, day as i8).is_ok())
}

/// An RFC 3339 time. Any character may introduce the fraction, and what follows a second `T` is ignored.
pub fn is_date_time(text: &str) -> bool {
    let mut parts = text.split(['t', 'T']);
    let Some(date) = parts.next() else { return false };
    let Some((clock, rest)) = parts.next().and_then(|time| time.split_at_checked(8)) else { return false };
    let is_zone = |zone: &str| {
        matches!(zone, "z" | "Z")
            || zone.strip_prefix(['+', '-']).is_some_and(|offset| numbers(offset, ':', [2, 2]).is_some())
    };
    let after_fraction =
        rest.strip_prefix(|c| c != '\n').map(split_digits).filter(|(digits, _)| !digits.is_empty());
    is_date(date)
        && matches!(numbers(clock, ':', [2, 2, 2]), Some([..24, ..60, ..60]))
        && (is_zone(rest) || after_fraction.is_some_and(|(_, zone)| is_zone(zone)))
}

/// The length of a `duration`: Go's form, or any text with counts and units in it, such as `2 weeks`.
pub fn duration_nanos(text: &str) -> Option<i64> {
    if let Some(nanos) = go::duration_nanos(text) {
        return Some(nanos);
    }
    let mut total: Option<i64> = None;
    let mut rest = text;
    while !rest.is_empty() {
        let (count, tail) = split_digits(split_while(rest, |c| !c.is_ascii_digit()).1);
        let (word, tail) = split_while(tail.trim_ascii_start(), |c| c.is_ascii_alphabetic() || c == 'µ');
        rest = tail;
        if word.is_empty() {
            continue;
        }
        let count = count.parse::<i64>().ok()?;
        let word = word.to_ascii_lowercase();
        if let Some((.., unit)) =
            UNITS.iter().find(|(short, full, _)| short.contains(&&*word) || word.starts_with(full))
        {
            total = Some(total.unwrap_or(0).wrapping_add(count.wrapping_mul(*unit)));
        }
    }
    total
}
