//! Parsers for the values of flags that several modules declare.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bcs_model::gateway::Size;
use url::Url;

pub(crate) fn duration(text: &str) -> Result<Duration> {
    const EXPECTED: &str = "expected a time such as 30s, 5m, 24h or 7d";
    let span: jiff::Span = text.parse().context(EXPECTED)?;
    let length = span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).context(EXPECTED)?;
    length.try_into().context(EXPECTED)
}

/// A duration of at least a second.
pub(crate) fn lifetime(text: &str) -> Result<Duration> {
    let time = duration(text)?;
    ensure!(time.as_secs() > 0, "must be at least 1s");
    Ok(time)
}

/// An amount of memory that a gateway can work in.
pub(crate) fn memory_size(text: &str) -> Result<u64> {
    let bytes = Size::Quantity(text.into()).in_bytes().context("expected a size such as 512MiB or 4GiB")?;
    ensure!(bytes >= 64 << 20, "must be at least 64MiB");
    Ok(bytes)
}

pub(crate) fn https_url(text: &str) -> Result<Url> {
    match Url::parse(text) {
        Ok(url) if url.scheme() == "https" => Ok(url),
        _ => bail!("expected an https:// URL"),
    }
}

/// Quotes somebody's text for a command that will be pasted into a shell.
pub(crate) fn shell_word(text: &str) -> String {
    if text.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.:@/".contains(letter)) {
        return text.to_owned();
    }
    format!("'{}'", text.replace(char::is_control, "?").replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_has_a_unit_of_fixed_length_and_is_not_negative() {
        for (text, millis) in
            [("0s", 0), ("1.5s", 1500), ("250ms", 250), ("1m30s", 90_000), ("2d", 172_800_000)]
        {
            assert_eq!(duration(text).unwrap().as_millis(), millis);
        }
        for text in ["", "5", "-1s", "1mo", "1y", "99999999999999999999d"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }
}
