//! What stops an expression that runs too long.
//!
//! *Cost* is Kubernetes' measure, and decides the same requests the same way. It prices some slow
//! operations at one unit (comparing two large objects, `size()` of a long string), and Kubernetes relies on
//! the request's deadline to stop those. There is no clock here, so *effort* counts the real work as well,
//! with a limit that only a rule built to be slow can reach.

use std::sync::Arc;

use super::error::EvalError;
use crate::schema::effort::QUICK_STEPS;
use crate::schema::pattern::Matcher;

/// The most that one run of one expression may cost.
const COST_LIMIT: u64 = 1_000_000;
/// The most effort that all the runs for one object may take, in steps of a few nanoseconds.
const EFFORT_LIMIT: u64 = 200_000_000;

#[derive(Debug, Default)]
pub(super) struct Meter {
    /// The cost of the current run.
    pub cost: u64,
    effort: u64,
    /// What a quick check has left. It also counts what is too cheap to matter to effort.
    quick_steps: Option<u64>,
    /// The pattern last paid for, by its source, so that checking a list against one pattern pays once.
    pub compiled: Option<(String, Arc<Matcher>)>,
}

impl Meter {
    /// A meter that stops after [`QUICK_STEPS`].
    pub(super) fn quick() -> Self {
        Self { quick_steps: Some(QUICK_STEPS), ..Self::default() }
    }

    /// Whether a quick check has used up its steps, so that no result of it can be trusted.
    pub(super) fn has_given_up(&self) -> bool {
        self.quick_steps == Some(0)
    }

    fn take_quick_steps(&mut self, steps: u64) -> Result<(), EvalError> {
        if let Some(left) = &mut self.quick_steps {
            *left = left.saturating_sub(steps);
        }
        if self.has_given_up() { Err(EvalError::CostLimitExceeded) } else { Ok(()) }
    }

    /// Accounts for evaluating one node of an expression. Many have no cost.
    pub(super) fn enter_node(&mut self) -> Result<(), EvalError> {
        self.take_quick_steps(8)
    }

    /// Call this before compiling a pattern, which is too slow for a quick check.
    pub(super) fn before_compiling(&mut self) -> Result<(), EvalError> {
        self.take_quick_steps(u64::MAX)
    }

    pub(super) fn charge(&mut self, cost: u64) -> Result<(), EvalError> {
        self.cost = self.cost.saturating_add(cost);
        if self.cost > COST_LIMIT { Err(EvalError::CostLimitExceeded) } else { Ok(()) }
    }

    fn add_effort(&mut self, steps: usize) -> Result<(), EvalError> {
        self.take_quick_steps(steps as u64)?;
        self.effort = self.effort.saturating_add(steps as u64);
        if self.effort > EFFORT_LIMIT { Err(EvalError::CostLimitExceeded) } else { Ok(()) }
    }

    /// Accounts for looking at this many values.
    pub(super) fn visit(&mut self, values: usize) -> Result<(), EvalError> {
        self.add_effort(values.saturating_mul(4))
    }

    /// Accounts for reading this many bytes.
    pub(super) fn scan(&mut self, bytes: usize) -> Result<(), EvalError> {
        self.add_effort(bytes / 16)
    }

    /// Accounts for searching a text. Few searches come near their most steps, so those are priced low.
    pub(super) fn search(&mut self, matcher: &Matcher, text: &str) -> Result<(), EvalError> {
        self.take_quick_steps(matcher.most_steps(text))?;
        self.add_effort((matcher.most_steps(text) / 16).try_into().unwrap_or(usize::MAX))
    }

    /// Accounts for memory before it is taken, so the limit on effort is also one on memory.
    pub(super) fn allocate(&mut self, bytes: usize) -> Result<(), EvalError> {
        self.add_effort(bytes)
    }
}
