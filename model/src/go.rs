//! Values written and read as Go's standard library does, where clients can see the difference.

use std::fmt::Write;

/// In nanoseconds.
pub(crate) const SECOND: i64 = 1_000_000_000;
pub(crate) const HOUR: i64 = 3600 * SECOND;

/// Splits a number that `{:e}` wrote into its mantissa and exponent. `None` for NaN and the infinities.
pub(crate) fn split_exponent(scientific: &str) -> Option<(&str, i32)> {
    let (mantissa, exponent) = scientific.split_once('e')?;
    Some((mantissa, exponent.parse().ok()?))
}

/// Writes a number as Go's `%g` does.
pub(crate) fn format_float(number: f64) -> String {
    match split_exponent(&format!("{number:e}")) {
        Some((_, -4..6)) => number.to_string(),
        Some((mantissa, exponent)) => format!("{mantissa}e{exponent:+03}"),
        None if number.is_nan() => "NaN".into(),
        None => if number > 0.0 { "+Inf" } else { "-Inf" }.into(),
    }
}

/// A string in double quotes, with Go's escapes for control characters and unusual spaces.
pub(crate) fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        match character {
            '"' => quoted.push_str("\\\""),
            '\\' => quoted.push_str(r"\\"),
            '\x07' => quoted.push_str(r"\a"),
            '\x08' => quoted.push_str(r"\b"),
            '\x0c' => quoted.push_str(r"\f"),
            '\n' => quoted.push_str(r"\n"),
            '\r' => quoted.push_str(r"\r"),
            '\t' => quoted.push_str(r"\t"),
            '\x0b' => quoted.push_str(r"\v"),
            ' ' => quoted.push(' '),
            control if control.is_ascii_control() => {
                quoted.push_str(&format!(r"\x{:02x}", u32::from(control)))
            }
            unprintable if unprintable.is_control() || unprintable.is_whitespace() => {
                quoted.push_str(&format!(r"\u{:04x}", u32::from(unprintable)));
            }
            printable => quoted.push(printable),
        }
    }
    quoted.push('"');
    quoted
}

/// Escapes the characters in JSON text that are special in HTML, as Go's encoder does.
pub(crate) fn escape_html(json: String) -> String {
    const SPECIAL: [char; 5] = ['<', '>', '&', '\u{2028}', '\u{2029}'];
    if !json.contains(SPECIAL) {
        return json;
    }
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        if SPECIAL.contains(&character) {
            // Writing to a string cannot fail.
            _ = write!(escaped, "\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Reads an RFC 3339 time. jiff alone would also take the other forms of ISO 8601, which Go refuses.
pub(crate) fn parse_time(text: &str) -> Option<jiff::Timestamp> {
    let bytes = text.as_bytes();
    let has_zone = matches!(bytes, [.., b'Z'] | [.., b'+' | b'-', _, _, _, _, _]);
    if bytes.get(10) != Some(&b'T') || bytes.get(16) != Some(&b':') || !has_zone {
        return None;
    }
    text.parse().ok()
}

pub(crate) fn split_while(text: &str, keep: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !keep(c)).unwrap_or(text.len()))
}

pub(crate) fn split_digits(text: &str) -> (&str, &str) {
    split_while(text, |c| c.is_ascii_digit())
}

/// The length of a duration in Go's form, such as `-1h30.5m`.
pub(crate) fn duration_nanos(text: &str) -> Option<i64> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    let mut total = 0_i128;
    if rest == "0" {
        return Some(0);
    }
    loop {
        let (whole, tail) = split_digits(rest);
        let (fraction, tail) = tail.strip_prefix('.').map_or(("", tail), split_digits);
        let (unit, tail) = split_while(tail, |c| c != '.' && !c.is_ascii_digit());
        if whole.is_empty() && fraction.is_empty() {
            return None;
        }
        let unit = match unit {
            "ns" => 1,
            "us" | "µs" | "μs" => 1000,
            "ms" => 1_000_000,
            "s" => SECOND,
            "m" => 60 * SECOND,
            "h" => HOUR,
            _ => return None,
        };
        let whole: u64 = if whole.is_empty() { 0 } else { whole.parse().ok()? };
        let unit = i128::from(unit);
        let part =
            fraction.bytes().rev().fold(0, |part, digit| (part + i128::from(digit - b'0') * unit) / 10);
        total = total.checked_add(i128::from(whole) * unit + part)?;
        rest = tail;
        if rest.is_empty() {
            return i64::try_from(if text.starts_with('-') { -total } else { total }).ok();
        }
    }
}
