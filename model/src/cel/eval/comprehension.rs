//! Runs the loop macros, such as `all`, `exists` and `map`.
//!
//! Kubernetes expands each macro into a loop over an accumulator variable, and charges for every step of
//! that expansion. The loops here are direct, and add the same charges by hand.

use std::ops::ControlFlow::{self, Break, Continue};

use super::{Evaluator, into_bool};
use crate::cel::collections::Entries;
use crate::cel::error::EvalError;
use crate::cel::library::display_value;
use crate::cel::price::LIST_COST;
use crate::cel::syntax::LogicOp;
use crate::cel::tree::{Loop, LoopKind};
use crate::cel::value::{EvalResult, Val};

/// A loop's result so far.
enum Accumulator<'a> {
    /// `all` joins its items with `&&`, and `exists` with `||`. An error counts only if no item decides.
    Logic {
        op: LogicOp,
        is_decided: bool,
        first_error: Option<EvalError>,
    },
    /// How many items have passed the test of `exists_one`.
    Count(usize),
    Items(Vec<Val<'a>>),
    Entries(Entries<'a>),
}

impl<'a> Accumulator<'a> {
    fn new(kind: LoopKind) -> Self {
        match kind {
            LoopKind::All => Self::Logic { op: LogicOp::And, is_decided: false, first_error: None },
            LoopKind::Exists => Self::Logic { op: LogicOp::Or, is_decided: false, first_error: None },
            LoopKind::ExistsOne => Self::Count(0),
            LoopKind::List => Self::Items(Vec::new()),
            LoopKind::Map | LoopKind::Entries => Self::Entries(Entries::default()),
        }
    }

    fn finish(self) -> EvalResult<'a> {
        match self {
            Self::Logic { op, is_decided: true, .. } => Ok(Val::Bool(op.deciding_value())),
            Self::Logic { first_error: Some(error), .. } => Err(error),
            Self::Logic { op, .. } => Ok(Val::Bool(!op.deciding_value())),
            Self::Count(count) => Ok(Val::Bool(count == 1)),
            Self::Items(items) => Val::list(items),
            Self::Entries(entries) => Val::map(entries),
        }
    }
}

impl<'a> Evaluator<'a> {
    pub(super) fn comprehension(&mut self, each: &'a Loop) -> EvalResult<'a> {
        let range = self.eval(&each.range)?;
        let mut accumulator = Accumulator::new(each.kind);

        // The loop's variables leave the stack even after an error, because `||` or `&&` may carry on.
        let first_slot = self.variables.len();
        let iterated = self.iterate(each, &range, &mut accumulator);
        self.variables.truncate(first_slot);
        iterated?;

        // Reading the accumulator costs one. `exists_one` also compares it with 1.
        self.meter.charge(if each.kind == LoopKind::ExistsOne { 2 } else { 1 })?;
        accumulator.finish()
    }

    /// Binds the loop's variables to each item or entry of `range` in turn, and takes a step for it.
    fn iterate(
        &mut self,
        each: &'a Loop,
        range: &Val<'a>,
        accumulator: &mut Accumulator<'a>,
    ) -> Result<(), EvalError> {
        let first_slot = self.variables.len();
        match range {
            Val::List(list) => {
                for (index, item) in list.iter().enumerate() {
                    self.variables.truncate(first_slot);
                    if each.two_variables {
                        self.variables.push(Ok(Val::count(index)));
                    }
                    self.variables.push(Ok(item?));
                    if self.step(each, first_slot, accumulator)?.is_break() {
                        break;
                    }
                }
            }
            Val::Map(map) => {
                for (key, value) in map.iter() {
                    self.variables.truncate(first_slot);
                    self.variables.push(Ok(key));
                    if each.two_variables {
                        self.variables.push(Ok(value?));
                    }
                    if self.step(each, first_slot, accumulator)?.is_break() {
                        break;
                    }
                }
            }
            other => {
                return Err(EvalError::new(format_args!(
                    "got '{}', expected iterable type",
                    other.type_name()
                )));
            }
        }
        Ok(())
    }

    /// Adds one item, whose variables start at `first_slot`, to the accumulator.
    fn step(
        &mut self,
        each: &'a Loop,
        first_slot: usize,
        accumulator: &mut Accumulator<'a>,
    ) -> Result<ControlFlow<()>, EvalError> {
        self.meter.visit(1)?;
        if let Some(filter) = &each.filter
            && !into_bool(self.eval(filter))?
        {
            return Ok(Continue(()));
        }
        match accumulator {
            Accumulator::Logic { op, is_decided, first_error } => {
                // Kubernetes tests the accumulator before each item, so it pays for one test after the decision.
                let test_cost = if *op == LogicOp::Or { 3 } else { 2 };
                if *is_decided {
                    self.meter.charge(test_cost)?;
                    return Ok(Break(()));
                }
                self.meter.charge(test_cost + 1)?;
                *is_decided = self.decides(&each.body, *op, first_error)?;
            }
            Accumulator::Count(count) => {
                let holds = into_bool(self.eval(&each.body))?;
                *count += usize::from(holds);
                self.meter.charge(if holds { 2 } else { 0 })?;
            }
            Accumulator::Items(items) => {
                // Kubernetes appends a list of one item, which it builds in advance if the item is constant.
                self.meter.charge(if each.body.constant().is_some() { 2 } else { 2 + LIST_COST })?;
                items.push(self.eval(&each.body)?);
            }
            Accumulator::Entries(entries) => self.add_entries(each, first_slot, entries)?,
        }
        Ok(Continue(()))
    }

    /// The body of `transformMap` gives the value for the loop's key. That of `transformMapEntry` gives a map.
    fn add_entries(
        &mut self,
        each: &'a Loop,
        key_slot: usize,
        entries: &mut Entries<'a>,
    ) -> Result<(), EvalError> {
        self.meter.charge(if each.kind == LoopKind::Map { 3 } else { 2 })?;
        let body = self.eval(&each.body)?;
        if each.kind == LoopKind::Map {
            let key = self.variables.get(key_slot).cloned().ok_or(EvalError::NoOverload)??;
            return self.insert_new(entries, &key, body);
        }
        let Val::Map(additions) = body else { return Err(EvalError::NoOverload) };
        for (key, value) in additions.iter() {
            self.insert_new(entries, &key, value?)?;
        }
        Ok(())
    }

    fn insert_new(
        &mut self,
        entries: &mut Entries<'a>,
        key: &Val<'a>,
        value: Val<'a>,
    ) -> Result<(), EvalError> {
        if !self.insert(entries, key.clone(), value)? {
            return Err(EvalError::new(format_args!(
                "insert failed: key {} already exists",
                display_value(key)
            )));
        }
        Ok(())
    }
}
