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

const STEPS_PER_BYTE_KEPT: u64 = 4;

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

    /// Counts an error that shows a value and these further ones. Alternatives keep their errors until all are checked,
    /// so the price is high enough to bound that memory.
    pub(super) fn covers_error(&self, shown: &Value, others: &[Value]) -> bool {
        self.covers(STEPS_PER_BYTE_KEPT * others.iter().chain([shown]).map(memory_of).sum::<usize>() as u64)
    }

    /// Counts the text of an error in the same way.
    pub(super) fn add_message(&self, text: &str) {
        self.covers(STEPS_PER_BYTE_KEPT * text.len() as u64);
    }

    fn covers(&self, steps: u64) -> bool {
        self.0.set(self.0.get().saturating_add(steps));
        !self.is_exceeded()
    }
}

/// About how many bytes a copy of the value takes.
fn memory_of(value: &Value) -> usize {
    let below = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(memory_of).sum(),
        Value::Object(fields) => {
            640 + fields.iter().map(|(name, value)| name.len() + memory_of(value)).sum::<usize>()
        }
        _ => 0,
    };
    size_of::<Value>() + below
}
