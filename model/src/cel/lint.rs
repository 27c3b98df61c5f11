//! Mistakes in literals, found when a rule is written and not when it first runs.

use super::Mistake;
use super::checker::mismatch;
use super::library::{self, Pattern};
use super::meter::Meter;
use super::parser::Element;
use super::tree::{Call, Node, Op};
use super::types::Type;
use super::value::Val;

pub(super) fn lint(node: &mut Node, within_format: bool) -> Result<(), Mistake> {
    match &node.op {
        Op::List(items) if !within_format => uniform(items.iter().map(element_type))?,
        Op::Map(entries) if !within_format => {
            uniform(entries.iter().map(|(key, _)| (key.at, &key.ty)))?;
            uniform(entries.iter().map(|(_, entry)| element_type(entry)))?;
        }
        Op::Call(call) => literal_arguments(node.at, call)?,
        _ => {}
    }
    let within_format = within_format || matches!(&node.op, Op::Call(call) if call.name == "format");
    for child in node.children() {
        lint(child, within_format)?;
    }
    Ok(())
}

fn element_type(element: &Element<Node>) -> (usize, &Type) {
    match &element.value.ty {
        Type::Optional(value) if element.optional => (element.value.at, value),
        ty => (element.value.at, ty),
    }
}

fn uniform<'a>(mut types: impl Iterator<Item = (usize, &'a Type)>) -> Result<(), Mistake> {
    let Some((_, first)) = types.next() else { return Ok(()) };
    types.find(|(_, ty)| *ty != first).map_or(Ok(()), |(at, ty)| Err(mismatch(at, first, ty)))
}

/// A type that `format` cannot print, looking into list and map literals.
fn unprintable(node: &Node) -> Option<&Type> {
    match (&node.ty, &node.op) {
        (Type::Object(_) | Type::Optional(_) | Type::Named(_), _) => Some(&node.ty),
        (_, Op::List(items)) => items.iter().find_map(|item| unprintable(&item.value)),
        (_, Op::Map(entries)) => {
            entries.iter().find_map(|(key, entry)| unprintable(key).or_else(|| unprintable(&entry.value)))
        }
        _ => None,
    }
}

fn literal_arguments(at: usize, call: &Call) -> Result<(), Mistake> {
    let invalid = |node: &Node| Err(Mistake::new(node.at, format!("invalid {} argument", call.name)));
    match (call.name, call.arguments.as_slice()) {
        ("duration" | "timestamp", [argument @ Node { op: Op::Constant(value), .. }]) => {
            let converted =
                library::invoke(&call.candidates, std::slice::from_ref(value), &mut Meter::default());
            converted.map(drop).or_else(|_| invalid(argument))
        }
        ("matches", [_, argument @ Node { op: Op::Constant(Val::Text(source)), .. }]) => {
            Pattern::compile(source).map(drop).or_else(|_| invalid(argument))
        }
        (
            "format",
            [Node { op: Op::Constant(Val::Text(template)), .. }, Node { op: Op::List(items), .. }],
        ) => {
            let types: Vec<_> =
                items.iter().map(|item| unprintable(&item.value).unwrap_or(&item.value.ty)).collect();
            library::check_template(template, &types).map_err(|why| Mistake::new(at, why))
        }
        _ => Ok(()),
    }
}
