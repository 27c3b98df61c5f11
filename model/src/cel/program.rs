//! The steps from an expression's source to something that can run.

use super::library::{self, Pattern};
use super::meter::Meter;
use super::shape::Shape;
use super::tree::{Node, Op};
use super::types::Type;
use super::value::{Entries, Fault, Val};
use super::{checker, estimate, lint, parser};

#[derive(Debug)]
pub(super) struct Program {
    pub root: Node,
    /// Whether it reads each of the declared variables.
    reads: Vec<bool>,
    /// The most that one run can cost.
    pub max_cost: u64,
}

/// Why an expression cannot be used.
#[derive(Debug)]
pub(super) enum Refusal {
    /// Its syntax or types are wrong.
    Source(String),
    /// Its result has this type, not the one asked for.
    Result(Type),
    /// A constant part of it always fails.
    Constant { fault: Fault, reads_old_self: bool },
}

impl Program {
    /// `subject` is the shape of `self`, which bounds the sizes that the cost depends on.
    pub(super) fn compile(
        source: &str,
        variables: &[(&str, Type)],
        result: &Type,
        subject: &Shape,
    ) -> Result<Self, Refusal> {
        let checked = parser::parse(source).and_then(|expr| {
            let (mut root, reads) = checker::check(&expr, variables)?;
            lint::lint(&mut root, false).map(|()| (root, reads))
        });
        let (root, reads) = checked.map_err(|mistake| Refusal::Source(mistake.render(source)))?;
        if root.ty != *result {
            return Err(Refusal::Result(root.ty));
        }
        let max_cost = estimate::max_cost(&root, variables.len(), subject);
        let mut program = Self { root, reads, max_cost };
        match precompute(&mut program.root) {
            Ok(()) => Ok(program),
            Err(fault) => Err(Refusal::Constant { fault, reads_old_self: program.reads_old_self() }),
        }
    }

    /// Compiles a rule or its message, in which `self` has the type `ty`.
    pub(super) fn for_rule(
        source: &str,
        shape: &Shape,
        ty: &Type,
        optional_old: bool,
        result: &Type,
    ) -> Result<Self, Refusal> {
        let old = if optional_old { Type::optional(ty.clone()) } else { ty.clone() };
        Self::compile(source, &[("self", ty.clone()), ("oldSelf", old)], result, shape)
    }

    /// Whether a rule compares with the stored object.
    pub(super) fn reads_old_self(&self) -> bool {
        self.reads.get(1) == Some(&true)
    }
}

/// Builds constant lists and maps, converts constants and compiles literal patterns.
fn precompute(node: &mut Node) -> Result<(), Fault> {
    for child in node.children() {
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

fn constant_value(op: &Op) -> Option<Result<Val<'static>, Fault>> {
    let plain =
        |element: &parser::Element<Node>| element.value.constant().filter(|_| !element.optional).cloned();
    match op {
        Op::List(items) => Some(Val::list(items.iter().map(plain).collect::<Option<_>>()?)),
        Op::Map(entries) => {
            let pairs = entries.iter().map(|(key, entry)| Some((key.constant()?.clone(), plain(entry)?)));
            let mut map = Entries::default();
            let filled = pairs
                .collect::<Option<Vec<_>>>()?
                .into_iter()
                .try_for_each(|(key, value)| map.insert(key, value).map(drop));
            Some(filled.and_then(|()| Val::map(map)))
        }
        Op::Call(call) if library::is_conversion(call.name) => {
            let argument = call.arguments.first()?.constant()?;
            Some(library::invoke(&call.candidates, std::slice::from_ref(argument), &mut Meter::default()))
        }
        _ => None,
    }
}
