//! Runs a checked expression, charging for each step what Kubernetes charges.

mod access;
mod comprehension;

use std::sync::Arc;

use super::collections::Entries;
use super::error::EvalError;
use super::library;
use super::meter::Meter;
use super::price::{LIST_COST, MAP_COST};
use super::program::Program;
use super::syntax::{Element, LogicOp};
use super::tree::{Access, Call, Node, Op, Select};
use super::value::{EvalResult, Val};

/// Runs any number of programs, one after another.
#[derive(Default)]
pub(super) struct Evaluator<'a> {
    /// The variables by slot: the declared ones, then those of the enclosing macros. Reading one may fail.
    variables: Vec<EvalResult<'a>>,
    meter: Meter,
}

fn into_bool(result: EvalResult) -> Result<bool, EvalError> {
    match result? {
        Val::Bool(flag) => Ok(flag),
        _ => Err(EvalError::NoOverload),
    }
}

fn into_optional(value: Val<'_>) -> Result<Option<Val<'_>>, EvalError> {
    match value {
        Val::Optional(value) => Ok(value.map(Arc::unwrap_or_clone)),
        _ => Err(EvalError::NoOverload),
    }
}

impl<'a> Evaluator<'a> {
    /// An evaluator with a [`Meter::quick`].
    pub(super) fn quick() -> Self {
        Self { variables: Vec::new(), meter: Meter::quick() }
    }

    pub(super) fn has_given_up(&self) -> bool {
        self.meter.has_given_up()
    }

    /// Runs a program with these values for its declared variables. Returns its result and what it cost.
    pub(super) fn run(
        &mut self,
        program: &'a Program,
        variables: impl IntoIterator<Item = EvalResult<'a>>,
    ) -> (EvalResult<'a>, u64) {
        self.variables.clear();
        self.variables.extend(variables);
        self.meter.cost = 0;
        (self.eval(&program.root), self.meter.cost)
    }

    /// Accounts for a run of this cost that has to be repeated. Kubernetes would not repeat it, so it costs nothing.
    pub(super) fn account_for_restart(&mut self, cost: u64) -> Result<(), EvalError> {
        self.meter.visit(self.variables.len().saturating_add(cost.try_into().unwrap_or(usize::MAX)))
    }

    fn eval(&mut self, node: &'a Node) -> EvalResult<'a> {
        // A chain such as `a.b[c]` costs one for its start and one for each link.
        match &node.op {
            Op::Select(select) if select.access == Access::Presence => {}
            Op::Variable(_) | Op::Select(_) | Op::Index { .. } => self.meter.charge(1)?,
            _ => {}
        }
        self.eval_in_chain(node)
    }

    /// Evaluates a node without the charge for starting a chain, which the caller has paid or does not owe.
    fn eval_in_chain(&mut self, node: &'a Node) -> EvalResult<'a> {
        self.meter.enter_node()?;
        match &node.op {
            Op::Constant(Val::Text(text)) => Ok(Val::borrowed(text)),
            Op::Constant(value) => Ok(value.clone()),
            Op::Pattern(pattern) => Ok(Val::Pattern(pattern)),
            Op::Variable(slot) => {
                self.variables.get(*slot).cloned().unwrap_or(Err(EvalError::NoSuchAttribute))
            }
            Op::Select(select) => self.select(select),
            Op::Index { parts, optional } => self.index(parts, *optional),
            Op::Call(call) => self.call(call),
            Op::Logic { op, terms } => self.logic(*op, terms),
            Op::Conditional(parts) => self.conditional(parts),
            Op::Fallback { parts, unwrap } => self.fallback(parts, *unwrap),
            Op::Bind { parts, wrap } => self.optional_map(parts, *wrap),
            Op::List(items) => self.list(items),
            Op::Map(entries) => self.map(entries),
            Op::Loop(each) => self.comprehension(each),
        }
    }

    fn select(&mut self, select: &'a Select) -> EvalResult<'a> {
        let operand = self.eval_in_chain(&select.operand)?;
        self.meter.charge(1)?;
        access::field(&operand, select)
    }

    fn index(&mut self, [operand, index]: &'a [Node; 2], optional: bool) -> EvalResult<'a> {
        let operand = self.eval_in_chain(operand)?;
        let index = self.eval_in_chain(index)?;
        self.meter.charge(1)?;
        library::account_for(&index, &mut self.meter)?;
        access::element(&operand, &index, optional)
    }

    fn call(&mut self, call: &'a Call) -> EvalResult<'a> {
        // Most calls have one or two arguments, which need no allocation.
        match call.arguments.as_slice() {
            [only] => {
                let arguments = [self.eval(only)?];
                self.invoke(call, &arguments)
            }
            [first, second] => {
                let arguments = [self.eval(first)?, self.eval(second)?];
                self.invoke(call, &arguments)
            }
            nodes => {
                let mut arguments = Vec::with_capacity(nodes.len());
                for node in nodes {
                    arguments.push(self.eval(node)?);
                }
                self.invoke(call, &arguments)
            }
        }
    }

    fn invoke(&mut self, call: &Call, arguments: &[Val<'a>]) -> EvalResult<'a> {
        let cost_before = self.meter.cost;
        let result = library::invoke(&call.candidates, arguments, &mut self.meter);
        if call.free {
            self.meter.cost = cost_before;
        }
        result
    }

    /// Evaluates one term of `op`, and returns whether it decides the whole.
    ///
    /// `error || true` is true in CEL. So a term's error is kept in `first_error`, which the caller
    /// must return only if no term decides.
    fn decides(
        &mut self,
        term: &'a Node,
        op: LogicOp,
        first_error: &mut Option<EvalError>,
    ) -> Result<bool, EvalError> {
        match into_bool(self.eval(term)) {
            Ok(value) => Ok(value == op.deciding_value()),
            Err(error @ (EvalError::CostLimitExceeded | EvalError::Pending(_))) => Err(error),
            Err(error) => {
                if let EvalError::Failed(message) = &error {
                    self.meter.allocate(message.len())?;
                }
                first_error.get_or_insert(error);
                Ok(false)
            }
        }
    }

    fn logic(&mut self, op: LogicOp, terms: &'a [Node]) -> EvalResult<'a> {
        let mut first_error = None;
        self.meter.visit(terms.len())?;
        for term in terms {
            if self.decides(term, op, &mut first_error)? {
                return Ok(Val::Bool(op.deciding_value()));
            }
        }
        match first_error {
            Some(error) => Err(error),
            None => Ok(Val::Bool(!op.deciding_value())),
        }
    }

    fn conditional(&mut self, [condition, yes, no]: &'a [Node; 3]) -> EvalResult<'a> {
        let chosen = if into_bool(self.eval(condition))? { yes } else { no };
        self.eval_in_chain(chosen)
    }

    fn fallback(&mut self, [first, second]: &'a [Node; 2], unwrap: bool) -> EvalResult<'a> {
        match into_optional(self.eval(first)?)? {
            Some(value) if unwrap => Ok(value),
            Some(value) => Val::some(value),
            None => self.eval(second),
        }
    }

    fn optional_map(&mut self, [source, body]: &'a [Node; 2], wrap: bool) -> EvalResult<'a> {
        let value = into_optional(self.eval(source)?)?;
        self.meter.charge(2)?;
        let Some(value) = value else { return Ok(Val::NONE) };
        self.variables.push(Ok(value));
        let result = self.eval(body);
        self.variables.pop();
        if wrap { Val::some(result?) } else { result }
    }

    /// Evaluates an element of a list or map literal. `None` means that the literal leaves it out.
    fn element(&mut self, element: &'a Element<Node>) -> Result<Option<Val<'a>>, EvalError> {
        self.meter.allocate(size_of::<Val>())?;
        let value = self.eval(&element.value)?;
        if element.optional { into_optional(value) } else { Ok(Some(value)) }
    }

    fn list(&mut self, items: &'a [Element<Node>]) -> EvalResult<'a> {
        let mut values = Vec::with_capacity(items.len());
        for item in items {
            if let Some(value) = self.element(item)? {
                values.push(value);
            }
        }
        self.meter.charge(LIST_COST)?;
        Val::list(values)
    }

    fn map(&mut self, entries: &'a [(Node, Element<Node>)]) -> EvalResult<'a> {
        let mut map = Entries::default();
        for (key, entry) in entries {
            let key = self.eval(key)?;
            if let Some(value) = self.element(entry)? {
                self.insert(&mut map, key, value)?;
            }
        }
        self.meter.charge(MAP_COST)?;
        Val::map(map)
    }

    /// Adds an entry and accounts for its memory. Returns whether the key is new.
    fn insert(&mut self, map: &mut Entries<'a>, key: Val<'a>, value: Val<'a>) -> Result<bool, EvalError> {
        self.meter.allocate(3 * size_of::<Val>() + key.size().unwrap_or(0))?;
        map.insert(key, value)
    }
}
