//! What stops the validation of one object, if its schema was built to be slow.
//!
//! The work is the size of the schema times the size of the object, and both may be megabytes. Kubernetes leaves that
//! to the request's deadline. There is no clock here, so the work is counted, in steps of some nanoseconds.

use std::cell::Cell;

use serde_json::Value;

use super::Schema;
use super::pattern::Matcher;

/// It covers 2 MB of text under patterns that have a thousand characters once their repetitions are written out.
const MOST_STEPS: u64 = 1 << 31;

pub(super) const EXCEEDED: &str = "checking this object against its schema takes too much work: shorten its longest \
                                   strings and lists, or simplify the schema's patterns, enums and alternatives";

#[derive(Default)]
pub(super) struct Effort(Cell<u64>);

impl Effort {
    pub(super) fn is_exceeded(&self) -> bool {
        self.0.get() > MOST_STEPS
    }

    /// Counts the checks of one value, without its pattern and what lies below it.
    pub(super) fn covers_node(&self, schema: &Schema, value: &Value) -> bool {
        let size = match value {
            Value::String(text) => text.len() / 8,
            Value::Object(object) => 4 * (object.len() + schema.checks.required.len()),
            _ => 0,
        };
        self.covers((16 + size + 4 * schema.checks.allowed.len()) as u64)
    }

    /// Compiling counts too, because huge patterns could push each other out of the cache for ever.
    pub(super) fn covers_search(&self, matcher: &Matcher, text: &str, was_compiled: bool) -> bool {
        let compiling = if was_compiled { matcher.memory_usage() as u64 } else { 0 };
        self.covers(matcher.most_steps(text).saturating_add(compiling))
    }

    fn covers(&self, steps: u64) -> bool {
        self.0.set(self.0.get().saturating_add(steps));
        !self.is_exceeded()
    }
}
