//! Checks macros: `has`, `optMap`, `optFlatMap`, and the loops such as `all` and `map`.

use std::slice;

use super::{Checked, Checker, dotted_name};
use crate::cel::error::SourceError;
use crate::cel::syntax::{Expr, Syntax};
use crate::cel::tree::{Access, Loop, LoopKind, Node, Op};
use crate::cel::types::Type;
use crate::cel::value::Val;

/// The arguments of a loop macro, sorted by their roles.
pub(super) struct LoopMacro<'e, 'a> {
    kind: LoopKind,
    /// One variable or two.
    variables: &'e [Expr<'a>],
    filter: Option<&'e Expr<'a>>,
    body: &'e Expr<'a>,
}

impl<'e, 'a> LoopMacro<'e, 'a> {
    /// Returns `None` unless a method with this name and these arguments, its receiver aside, is a loop.
    pub(super) fn recognise(name: &str, arguments: &'e [Expr<'a>]) -> Option<Self> {
        // `filter(x, test)` means `map(x, test, x)`.
        if let ("filter", [variable, test]) = (name, arguments) {
            let variables = slice::from_ref(variable);
            return Some(Self { kind: LoopKind::List, variables, filter: Some(test), body: variable });
        }
        let count = arguments.len();
        let (kind, variable_count) = match (name, count) {
            ("all", 2 | 3) => (LoopKind::All, count - 1),
            ("exists", 2 | 3) => (LoopKind::Exists, count - 1),
            ("exists_one", 2 | 3) | ("existsOne", 3) => (LoopKind::ExistsOne, count - 1),
            ("map", 2 | 3) => (LoopKind::List, 1),
            ("transformList", 3 | 4) => (LoopKind::List, 2),
            ("transformMap", 3 | 4) => (LoopKind::Map, 2),
            ("transformMapEntry", 3 | 4) => (LoopKind::Entries, 2),
            _ => return None,
        };
        // The variables come first and the body last. An argument between them is the filter.
        let (variables, rest) = arguments.split_at(variable_count);
        let (body, between) = rest.split_last()?;
        Some(Self { kind, variables, filter: between.first(), body })
    }
}

impl<'a> Checker<'a> {
    /// Checks `has(a.b)`.
    pub(super) fn has(&mut self, at: usize, argument: &Expr<'a>) -> Checked {
        let Syntax::Select { operand, field, optional: false } = &argument.syntax else {
            return Err(SourceError::new(argument.at, "invalid argument to has() macro"));
        };
        // A policy's variable is always present.
        if dotted_name(argument).is_some_and(|name| self.scope.iter().any(|(known, _)| *known == name)) {
            return Ok(Node { at, ty: Type::Bool, op: Op::Constant(Val::Bool(true)) });
        }
        self.select(at, operand, field, Access::Presence)
    }

    /// Checks `source.optMap(variable, body)` or `source.optFlatMap(variable, body)`.
    pub(super) fn optional_map(
        &mut self,
        at: usize,
        name: &str,
        source: &Expr<'a>,
        variable: &Expr<'a>,
        body: &Expr<'a>,
    ) -> Checked {
        let variable = variable_name(variable)?;
        let content = self.types.new_variable();
        let source = self.check_as(source, &Type::optional(content.clone()))?;

        // `optMap` wraps whatever its body gives. The body of `optFlatMap` must give an optional itself.
        let wrap = name == "optMap";
        let wanted = if wrap { Type::Dyn } else { Type::optional(self.types.new_variable()) };
        self.scope.push((variable, content));
        let body = self.check_as(body, &wanted)?;
        self.scope.pop();

        let ty = if wrap { Type::optional(body.ty.clone()) } else { body.ty.clone() };
        Ok(Node { at, ty, op: Op::Bind { parts: Box::new([source, body]), wrap } })
    }

    /// Checks a loop over `range`.
    pub(super) fn comprehension(&mut self, at: usize, range: &Expr<'a>, call: &LoopMacro<'_, 'a>) -> Checked {
        let range = self.check(range)?;

        // The loop's variables are in scope for its filter and its body only.
        let outer_scope = self.scope.len();
        let first_variable = self.declare_variables(&range, call.variables)?;
        let wanted = match call.kind {
            LoopKind::All | LoopKind::Exists | LoopKind::ExistsOne => Type::Bool,
            LoopKind::List | LoopKind::Map => Type::Dyn,
            LoopKind::Entries => Type::map(self.types.new_variable(), self.types.new_variable()),
        };
        let filter = call.filter.map(|filter| self.check_as(filter, &Type::Bool)).transpose()?;
        let body = self.check_as(call.body, &wanted)?;
        self.scope.truncate(outer_scope);

        let ty = match call.kind {
            LoopKind::List => Type::list(body.ty.clone()),
            LoopKind::Map => Type::map(first_variable, body.ty.clone()),
            LoopKind::All | LoopKind::Exists | LoopKind::ExistsOne | LoopKind::Entries => wanted,
        };
        let each = Loop { kind: call.kind, range, two_variables: call.variables.len() == 2, filter, body };
        Ok(Node { at, ty, op: Op::Loop(each.into()) })
    }

    /// Brings a loop's variables into scope, and returns the type of the first.
    fn declare_variables(&mut self, range: &Node, variables: &[Expr<'a>]) -> Result<Type, SourceError> {
        // A single variable is a list's item or a map's key. Two are the index or key, and the value.
        let (first_type, second_type) = match &range.ty {
            Type::List(items) if variables.len() == 1 => (Type::clone(items), Type::Dyn),
            Type::List(items) => (Type::Int, Type::clone(items)),
            Type::Map(keys, values) => (Type::clone(keys), Type::clone(values)),
            Type::Dyn | Type::Variable(_) => {
                self.types.unify_all([(&Type::Dyn, &range.ty)]);
                (Type::Dyn, Type::Dyn)
            }
            other => {
                let why = "cannot be range of a comprehension (must be list, map, or dynamic)";
                return Err(SourceError::new(range.at, format!("expression of type '{other}' {why}")));
            }
        };
        if let [first, second] = variables {
            let name = variable_name(first)?;
            if name == variable_name(second)? {
                return Err(SourceError::new(second.at, format!("duplicate variable name: {name}")));
            }
        }
        for (variable, ty) in variables.iter().zip([first_type.clone(), second_type]) {
            self.scope.push((variable_name(variable)?, ty));
        }
        Ok(first_type)
    }
}

fn variable_name<'a>(expr: &Expr<'a>) -> Result<&'a str, SourceError> {
    match expr.syntax {
        Syntax::Name("__result__") => {
            Err(SourceError::new(expr.at, "iteration variable overwrites accumulator variable"))
        }
        Syntax::Name(name) => Ok(name),
        _ => Err(SourceError::new(expr.at, "argument must be a simple name")),
    }
}
