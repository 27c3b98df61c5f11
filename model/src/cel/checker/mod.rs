//! The type checker: gives every part of an expression a type, or says why it has none.
//!
//! This file checks names, field selections and literals. `calls` checks functions and operators, and
//! `macros` checks the calls that bind variables or take a field as their argument.

mod calls;
mod macros;

use super::error::SourceError;
use super::inference::Inference;
use super::shape::unescape;
use super::syntax::{Element, Expr, LogicOp, RESERVED, Syntax};
use super::tree::{Access, Node, Op, Select};
use super::types::Type;
use super::value::{TYPE_NAMES, Val};

type Checked = Result<Node, SourceError>;

/// Returns the checked tree, and for each of `variables` whether the expression reads it.
pub(super) fn check<'a>(
    expr: &Expr<'a>,
    variables: &[(&'a str, Type)],
) -> Result<(Node, Vec<bool>), SourceError> {
    let mut checker = Checker {
        scope: variables.to_vec(),
        is_read: vec![false; variables.len()],
        types: Inference::default(),
    };
    let mut checked = checker.check(expr);
    if let Ok(root) = &mut checked {
        checker.resolve_finally(root);
    }
    // This comes before any other error, which may only be a result of giving up.
    if checker.types.gave_up() {
        return Err(SourceError::new(0, "the expression's types are too complex"));
    }
    Ok((checked?, checker.is_read))
}

struct Checker<'a> {
    /// The declared variables, then those of the enclosing macros. A variable's position is its slot.
    scope: Vec<(&'a str, Type)>,
    /// For each declared variable, whether the expression has read it so far.
    is_read: Vec<bool>,
    types: Inference,
}

impl<'a> Checker<'a> {
    /// Fills in what inference learnt about each node after that node was checked.
    fn resolve_finally(&mut self, node: &mut Node) {
        node.ty = self.types.resolve_finally(&node.ty);
        for child in node.children_mut() {
            self.resolve_finally(child);
        }
    }

    fn check(&mut self, expr: &Expr<'a>) -> Checked {
        let at = expr.at;
        let mut node = match &expr.syntax {
            Syntax::Literal(value) => {
                Ok(Node { at, ty: value.literal_type(), op: Op::Constant(value.clone()) })
            }
            Syntax::Name(name) => self.name(at, name),
            Syntax::Select { operand, field, optional: true } => {
                self.select(at, operand, field, Access::Optional)
            }
            Syntax::Select { operand, field, optional: false } => {
                // `net.IP` and `variables.x` parse as selections, but name a type and a variable.
                match dotted_name(expr).and_then(|name| self.qualified_name(at, &name)) {
                    Some(node) => Ok(node),
                    None => self.select(at, operand, field, Access::Required),
                }
            }
            Syntax::Index { operand, index, optional } => self.index(at, operand, index, *optional),
            Syntax::Call { name, method: true, arguments } => self.method(at, name, arguments),
            Syntax::Call { name, method: false, arguments } => self.function(at, name, arguments),
            Syntax::Logic { op, terms } => self.logic(at, *op, terms),
            Syntax::Conditional(parts) => self.conditional(at, parts),
            Syntax::List(items) => self.list(at, items),
            Syntax::Map(entries) => self.map(at, entries),
        }?;
        node.ty = self.types.resolve(&node.ty);
        Ok(node)
    }

    /// Checks an expression whose type must agree with `wanted`.
    fn check_as(&mut self, expr: &Expr<'a>, wanted: &Type) -> Checked {
        let node = self.check(expr)?;
        if !self.types.unify_all([(&node.ty, wanted)]) {
            return Err(mismatch(node.at, wanted, &node.ty));
        }
        Ok(node)
    }

    /// A name is the innermost variable that has it, or else a type.
    fn name(&mut self, at: usize, name: &str) -> Checked {
        let Some(slot) = self.scope.iter().rposition(|(known, _)| *known == name) else {
            return type_named(at, name).ok_or_else(|| undeclared(at, name));
        };
        if let Some(is_read) = self.is_read.get_mut(slot) {
            *is_read = true;
        }
        let (_, ty) = &self.scope[slot];
        Ok(Node { at, ty: ty.clone(), op: Op::Variable(slot) })
    }

    /// The variable or the type whose name has these dots in it. A loop's variable hides all that start with its name.
    fn qualified_name(&mut self, at: usize, name: &str) -> Option<Node> {
        let start = name.split('.').next().unwrap_or_default();
        let (innermost, _) = self
            .scope
            .iter()
            .rfind(|(known, _)| *known == name || *known == start)
            .unwrap_or(&("", Type::Dyn));
        if *innermost == name { self.name(at, name).ok() } else { type_named(at, name) }
    }

    fn select(&mut self, at: usize, operand: &Expr<'a>, field: &str, access: Access) -> Checked {
        let operand = self.check(operand)?;
        let field_type = self.field_type(&operand.ty, field).map_err(|why| SourceError::new(at, why))?;
        let ty = if access == Access::Presence {
            Type::Bool
        } else if access == Access::Optional || matches!(operand.ty, Type::Optional(_)) {
            Type::optional(field_type)
        } else {
            field_type
        };
        let select = Select { operand, written: field.into(), unescaped: unescape(field).into(), access };
        Ok(Node { at, ty, op: Op::Select(select.into()) })
    }

    fn field_type(&mut self, parent: &Type, field: &str) -> Result<Type, String> {
        let parent = match parent {
            Type::Optional(value) => value,
            plain => plain,
        };
        match parent {
            Type::Map(_, values) => Ok(Type::clone(values)),
            Type::Object(object) => {
                // A field named by a reserved word may be written without its escape.
                let shape = if RESERVED.contains(&field) {
                    object.shape.field(field)
                } else {
                    object.shape.escaped_field(field)
                };
                shape.and_then(|shape| shape.ty()).ok_or_else(|| format!("undefined field '{field}'"))
            }
            Type::Dyn | Type::Variable(_) => {
                self.types.unify_all([(&Type::Dyn, parent)]);
                Ok(Type::Dyn)
            }
            other => Err(format!("type '{other}' does not support field selection")),
        }
    }

    fn logic(&mut self, at: usize, op: LogicOp, terms: &[Expr<'a>]) -> Checked {
        let mut checked = Vec::new();
        for term in terms {
            checked.push(self.check_as(term, &Type::Bool)?);
        }
        Ok(Node { at, ty: Type::Bool, op: Op::Logic { op, terms: checked } })
    }

    fn list(&mut self, at: usize, items: &[Element<Expr<'a>>]) -> Checked {
        let mut checked = Vec::new();
        let mut item_type = None;
        for item in items {
            let item = Element { value: self.check(&item.value)?, optional: item.optional };
            self.widen(&mut item_type, element_type(&item)?);
            checked.push(item);
        }
        let item_type = item_type.unwrap_or_else(|| self.types.new_variable());
        Ok(Node { at, ty: Type::list(item_type), op: Op::List(checked) })
    }

    fn map(&mut self, at: usize, entries: &[(Expr<'a>, Element<Expr<'a>>)]) -> Checked {
        let mut checked = Vec::new();
        let mut key_type = None;
        let mut value_type = None;
        for (key, entry) in entries {
            let key = self.check(key)?;
            let entry = Element { value: self.check(&entry.value)?, optional: entry.optional };
            self.widen(&mut key_type, &key.ty);
            self.widen(&mut value_type, element_type(&entry)?);
            checked.push((key, entry));
        }
        let key_type = key_type.unwrap_or_else(|| self.types.new_variable());
        let value_type = value_type.unwrap_or_else(|| self.types.new_variable());
        Ok(Node { at, ty: Type::map(key_type, value_type), op: Op::Map(checked) })
    }

    /// Widens `common`, the type of a literal's elements so far, to cover one more. Elements of different
    /// types make it `dyn`; `lint` decides whether that is allowed.
    fn widen(&mut self, common: &mut Option<Type>, ty: &Type) {
        *common = Some(match common.take() {
            None => ty.clone(),
            Some(earlier) if self.types.unify_all([(&earlier, ty)]) => earlier.widest(ty),
            Some(_) => Type::Dyn,
        });
    }
}

/// The type of what an element adds to its literal. One that is marked `?` adds the content of an optional.
fn element_type(element: &Element<Node>) -> Result<&Type, SourceError> {
    let ty = &element.value.ty;
    if !element.optional {
        return Ok(ty);
    }
    match ty {
        Type::Optional(value) => Ok(value),
        Type::Dyn => Ok(ty),
        _ => Err(mismatch(element.value.at, &Type::optional(ty.clone()), ty)),
    }
}

/// Reads `a.b.c` as one name, which may be a type's or the start of a function's.
fn dotted_name(expr: &Expr) -> Option<String> {
    match &expr.syntax {
        Syntax::Name(name) => Some((*name).to_owned()),
        Syntax::Select { operand, field, optional: false } => Some(dotted_name(operand)? + "." + field),
        _ => None,
    }
}

fn type_named(at: usize, name: &str) -> Option<Node> {
    let name = TYPE_NAMES.iter().find(|known| **known == name)?;
    Some(Node { at, ty: Type::Meta, op: Op::Constant(Val::Type(name)) })
}

fn undeclared(at: usize, name: &str) -> SourceError {
    SourceError::new(at, format!("undeclared reference to '{name}' (in container '')"))
}

pub(super) fn mismatch(at: usize, wanted: &Type, found: &Type) -> SourceError {
    SourceError::new(at, format!("expected type '{wanted}' but found '{found}'"))
}
