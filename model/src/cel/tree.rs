//! A checked expression: names are resolved, macros are recognised and every node has a type.

use super::library::{Function, Pattern};
use super::parser::Element;
use super::types::Type;
use super::value::Val;

#[derive(Debug)]
pub(super) struct Node {
    pub at: usize,
    pub ty: Type,
    pub op: Op,
}

#[derive(Debug)]
pub(super) enum Op {
    Constant(Val<'static>),
    /// A literal regular expression, compiled.
    Pattern(Box<Pattern>),
    /// A position on the stack of variables: the declared ones, then those of enclosing macros.
    Variable(usize),
    Select(Box<Select>),
    Index {
        parts: Box<[Node; 2]>,
        optional: bool,
    },
    Call(Box<Call>),
    Logic {
        decisive: bool,
        terms: Vec<Node>,
    },
    Choice(Box<[Node; 3]>),
    /// `a.or(b)`, or `a.orValue(b)`, which unwraps. `b` runs only when needed.
    Fallback {
        parts: Box<[Node; 2]>,
        unwrap: bool,
    },
    /// `a.optFlatMap(x, b)`, or `a.optMap(x, b)`, which wraps.
    Bind {
        parts: Box<[Node; 2]>,
        wrap: bool,
    },
    List(Vec<Element<Node>>),
    Map(Vec<(Node, Element<Node>)>),
    Loop(Box<Loop>),
}

#[derive(Debug)]
pub(super) struct Select {
    pub operand: Node,
    /// As the rule spells it, which is a map's key.
    pub written: String,
    /// As JSON spells it, which is an object's field.
    pub unescaped: String,
    pub access: Access,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Access {
    /// `a.b`
    Required,
    /// `a.?b`
    Optional,
    /// `has(a.b)`
    Presence,
}

#[derive(Debug)]
pub(super) struct Call {
    pub name: &'static str,
    /// Those that fit the arguments' types; more than one only where an argument is `dyn`.
    pub candidates: Vec<&'static Function>,
    /// Whether the first argument is written as a receiver.
    pub is_method: bool,
    pub arguments: Vec<Node>,
    /// Whether running it costs nothing, as a search of a constant list does.
    pub free: bool,
}

/// A macro that visits each item of a list or entry of a map.
#[derive(Debug)]
pub(super) struct Loop {
    pub goal: Goal,
    pub range: Node,
    /// Whether it binds an index or key and a value, not an item or key alone.
    pub two_variables: bool,
    pub filter: Option<Node>,
    pub body: Node,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Goal {
    All,
    Exists,
    ExistsOne,
    /// `map`, `filter` and `transformList`
    List,
    /// `transformMap`
    Map,
    /// `transformMapEntry`
    Entries,
}

impl Node {
    pub(super) fn children(&mut self) -> Vec<&mut Node> {
        match &mut self.op {
            Op::Constant(_) | Op::Pattern(_) | Op::Variable(_) => Vec::new(),
            Op::Select(select) => vec![&mut select.operand],
            Op::Index { parts, .. } | Op::Fallback { parts, .. } | Op::Bind { parts, .. } => {
                parts.iter_mut().collect()
            }
            Op::Call(call) => call.arguments.iter_mut().collect(),
            Op::Logic { terms, .. } => terms.iter_mut().collect(),
            Op::Choice(parts) => parts.iter_mut().collect(),
            Op::List(items) => items.iter_mut().map(|item| &mut item.value).collect(),
            Op::Map(entries) => entries.iter_mut().flat_map(|(key, entry)| [key, &mut entry.value]).collect(),
            Op::Loop(each) => {
                [&mut each.range].into_iter().chain(&mut each.filter).chain([&mut each.body]).collect()
            }
        }
    }

    pub(super) fn constant(&self) -> Option<&Val<'static>> {
        match &self.op {
            Op::Constant(value) => Some(value),
            _ => None,
        }
    }
}
