//! The steps from an expression's source to something that can run.

use super::collections::Entries;
use super::error::{CompileError, EvalError, SourceError};
use super::library::{self, Pattern};
use super::meter::Meter;
use super::shape::Shape;
use super::syntax::Element;
use super::tree::{Node, Op};
use super::types::Type;
use super::value::{EvalResult, Val};
use super::{checker, estimate, lint, parser};
use crate::schema::Rule;

/// The position of `oldSelf` among a rule's variables.
const OLD_SELF_SLOT: usize = 1;

/// A compiled expression.
#[derive(Debug)]
pub(super) struct Program {
    pub root: Node,
    /// Whether it reads each of the declared variables.
    reads: Vec<bool>,
    /// The most that one run can cost.
    pub max_cost: u64,
}

impl Program {
    /// `results` are the types that it may have, or none if it may have any. `self_shape` is the shape of `self`, which bounds the sizes that the cost depends on.
    pub(super) fn compile(
        source: &str,
        variables: &[(&str, Type)],
        results: &[Type],
        self_shape: &Shape,
    ) -> Result<Self, CompileError> {
        let render = |error: SourceError| CompileError::Source(error.render(source));
        let expr = parser::parse(source).map_err(render)?;
        let (mut root, reads) = checker::check(&expr, variables).map_err(render)?;
        lint::lint(&mut root).map_err(render)?;
        if !results.is_empty() && !results.contains(&root.ty) {
            return Err(CompileError::Result(root.ty));
        }
        // Kubernetes estimates the expression as it was written, before constants are folded.
        let max_cost = estimate::max_cost(&root, variables.len(), self_shape);
        let mut program = Self { root, reads, max_cost };
        match precompute(&mut program.root) {
            Ok(()) => Ok(program),
            Err(error) => Err(CompileError::Constant { error, reads_old_self: program.reads_old_self() }),
        }
    }

    /// Compiles a rule's condition, in which `self` has this shape and the type `ty`.
    pub(super) fn for_rule(rule: &Rule, shape: &Shape, ty: &Type) -> Result<Self, CompileError> {
        Self::compile(&rule.rule, &rule_variables(rule, ty), &[Type::Bool], shape)
    }

    /// Compiles a rule's `messageExpression`, which has the same variables as its condition.
    pub(super) fn for_message(rule: &Rule, shape: &Shape, ty: &Type) -> Result<Self, CompileError> {
        Self::compile(&rule.message_expression, &rule_variables(rule, ty), &[Type::Text], shape)
    }

    /// Whether a rule compares with the stored object.
    pub(super) fn reads_old_self(&self) -> bool {
        self.reads.get(OLD_SELF_SLOT) == Some(&true)
    }
}

fn rule_variables(rule: &Rule, ty: &Type) -> [(&'static str, Type); 2] {
    let old = if rule.optional_old_self == Some(true) { Type::optional(ty.clone()) } else { ty.clone() };
    [("self", ty.clone()), ("oldSelf", old)]
}

/// Builds constant lists and maps, converts constants and compiles literal patterns.
fn precompute(node: &mut Node) -> Result<(), EvalError> {
    for child in node.children_mut() {
        precompute(child)?;
    }
    if let Some(value) = constant_value(&node.op) {
        node.op = Op::Constant(value?);
    } else if let Op::Call(call) = &mut node.op {
        match (call.name, call.arguments.as_mut_slice()) {
            ("matches" | "find" | "findAll", [_, pattern, ..]) => {
                if let Some(Val::Text(source)) = pattern.constant() {
                    pattern.op = Op::Pattern(Pattern::compile(source)?.into());
                }
            }
            ("@in", [_, list]) => call.free = matches!(list.constant(), Some(Val::List(_))),
            _ => {}
        }
    }
    Ok(())
}

/// The value of an element of a literal, if it is constant and not marked `?`.
fn constant_element(element: &Element<Node>) -> Option<Val<'static>> {
    if element.optional { None } else { element.value.constant().cloned() }
}

fn constant_map(pairs: Vec<(Val<'static>, Val<'static>)>) -> EvalResult<'static> {
    let mut map = Entries::default();
    for (key, value) in pairs {
        map.insert(key, value)?;
    }
    Val::map(map)
}

/// The result of a literal or a conversion whose parts are all constant. `None` for any other node.
fn constant_value(op: &Op) -> Option<EvalResult<'static>> {
    match op {
        Op::List(items) => Some(Val::list(items.iter().map(constant_element).collect::<Option<_>>()?)),
        Op::Map(entries) => {
            let mut pairs = Vec::new();
            for (key, entry) in entries {
                pairs.push((key.constant()?.clone(), constant_element(entry)?));
            }
            Some(constant_map(pairs))
        }
        Op::Call(call) if library::is_conversion(call.name) => {
            let argument = call.arguments.first()?.constant()?;
            Some(library::invoke(&call.candidates, std::slice::from_ref(argument), &mut Meter::default()))
        }
        _ => None,
    }
}
