//! What stops the validation of one object, if its schema was built to be slow.
//!
//! The work is the size of the schema times the size of the object, and both may be megabytes. Kubernetes leaves that
//! to the request's deadline. There is no clock here, so the work is counted, in steps of some nanoseconds.

use std::cell::Cell;

use serde_json::Value;

use super::Schema;
use super::pattern::Matcher;
use crate::field::FieldError;

/// It covers 2 MB of text under patterns that have a thousand characters once their repetitions are written out.
const MOST_STEPS: u64 = 1 << 31;
/// The steps of a quick check, for the schema and again for the rules. They usually come to under a millisecond.
pub(crate) const QUICK_STEPS: u64 = 1 << 18;

pub(super) const EXCEEDED: &str = "checking this object against its schema takes too much work: shorten its longest \
                                   strings and lists, or simplify the schema's patterns, enums and alternatives";

const STEPS_PER_BYTE_KEPT: u64 = 4;

/// How much work a validation may do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Allowance {
    #[default]
    Full,
    /// Very little, and no compiling. An error then says only that the full validation must decide.
    Quick,
}

#[derive(Default)]
pub(super) struct Effort {
    allowance: Allowance,
    steps: Cell<u64>,
}

impl Effort {
    pub(super) fn new(allowance: Allowance) -> Self {
        Self { allowance, steps: Cell::new(0) }
    }

    pub(super) fn is_exceeded(&self) -> bool {
        let most = if self.allowance == Allowance::Quick { QUICK_STEPS } else { MOST_STEPS };
        self.steps.get() > most
    }

    /// Call this before compiling a pattern. The cost of that is known only afterwards, so it ends a quick check.
    pub(super) fn covers_compiling(&self) -> bool {
        self.allowance == Allowance::Full || self.covers(u64::MAX)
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

    /// Counts an error that an alternative has found, with its path.
    pub(super) fn add_kept_error(&self, error: &FieldError) {
        self.covers(STEPS_PER_BYTE_KEPT * (size_of::<FieldError>() + error.field.len()) as u64);
    }

    fn covers(&self, steps: u64) -> bool {
        self.steps.set(self.steps.get().saturating_add(steps));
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
