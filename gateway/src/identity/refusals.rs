//! Logs why tokens were refused, within a bound.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const PERIOD: Duration = Duration::from_secs(60);
const LINES_PER_PERIOD: usize = 20;
const MAX_CAUSE_BYTES: usize = 400;

/// Writes each cause once a minute, and only so many of them. A line counts those left out before it.
#[derive(Default)]
pub(super) struct RefusalLog(Mutex<Logged>);

#[derive(Default)]
struct Logged {
    since: Option<Instant>,
    causes: HashSet<String>,
    left_out: u64,
}

impl RefusalLog {
    /// `cause` must not hold the token, and must quote whatever it takes from one.
    pub(super) fn write(&self, cause: &str) {
        let cause = &cause[..cause.floor_char_boundary(MAX_CAUSE_BYTES)];
        let Some(left_out) = self.0.lock().admit(cause, Instant::now()) else { return };
        if left_out == 0 {
            tracing::warn!("refused a token: {cause}");
        } else {
            tracing::warn!(refusals_not_logged = left_out, "refused a token: {cause}");
        }
    }
}

impl Logged {
    /// If the cause is to be logged, returns how many were not since the last that was.
    fn admit(&mut self, cause: &str, now: Instant) -> Option<u64> {
        if self.since.is_none_or(|since| now.duration_since(since) >= PERIOD) {
            self.since = Some(now);
            self.causes.clear();
        }
        if self.causes.len() < LINES_PER_PERIOD && self.causes.insert(cause.to_owned()) {
            return Some(std::mem::take(&mut self.left_out));
        }
        self.left_out += 1;
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cause_is_logged_again_in_the_next_period_with_the_count_of_those_left_out() {
        let mut logged = Logged::default();
        let start = Instant::now();
        assert_eq!(logged.admit("expired", start), Some(0));
        assert_eq!(logged.admit("expired", start + PERIOD / 2), None);
        assert_eq!(logged.admit("expired", start + PERIOD), Some(1));
    }
}
