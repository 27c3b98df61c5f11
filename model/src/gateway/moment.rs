//! A time in the past, as users name it.

use std::str::FromStr;

use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};

use crate::status::Status;

/// A caller's clock may be this far ahead of the database's.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(2);

/// An RFC 3339 time, or an age such as `2h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// At this time.
    At(Timestamp),
    /// This long before the request.
    Ago(SignedDuration),
}

impl Moment {
    /// The time that it stands for. It must not be in the future.
    pub fn resolve(self, now: Timestamp) -> Result<Timestamp, Status> {
        match self {
            Self::Ago(age) => Ok(now.checked_sub(age).unwrap_or(Timestamp::MIN).max(Timestamp::UNIX_EPOCH)),
            Self::At(time) if time.duration_since(now) > CLOCK_SKEW => {
                Err(Status::bad_request(format!("{time} is in the future: it is now {now:.0}")))
            }
            Self::At(time) => Ok(time.min(now)),
        }
    }
}

impl FromStr for Moment {
    type Err = Status;

    fn from_str(text: &str) -> Result<Self, Status> {
        if let Ok(time) = text.parse() {
            return Ok(Self::At(time));
        }
        match text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours())) {
            Ok(age) if !age.is_negative() => Ok(Self::Ago(age)),
            _ => Err(Status::bad_request(format!(
                "{text:?} is neither an age such as 90s, 2h or 3d, nor a time with its zone such as 2026-03-02T09:14:07Z"
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_moment_is_a_time_with_a_zone_or_an_age() {
        let now: Timestamp = "2026-03-02T12:00:00Z".parse().unwrap();
        let resolved = |text: &str| {
            text.parse::<Moment>().and_then(|moment| moment.resolve(now)).map(|time| time.to_string())
        };
        for (text, time) in [
            ("2h", "2026-03-02T10:00:00Z"),
            ("1h30m", "2026-03-02T10:30:00Z"),
            ("1d", "2026-03-01T12:00:00Z"),
            ("0s", "2026-03-02T12:00:00Z"),
            ("2026-03-02T12:30:00.25+01:00", "2026-03-02T11:30:00.25Z"),
            ("2026-03-02T12:00:01Z", "2026-03-02T12:00:00Z"),
        ] {
            assert_eq!(resolved(text).unwrap(), time);
        }
        for text in ["", "2", "-2h", "yesterday", "2026-03-02", "2026-03-02T11:00:00", "2026-03-02T12:01:00Z"]
        {
            assert_eq!(resolved(text).unwrap_err().code, 400, "{text}");
        }
    }
}
