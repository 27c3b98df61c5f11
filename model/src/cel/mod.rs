//! The Common Expression Language as Kubernetes 1.34 has it: validation rules and match conditions.
//!
//! An expression is parsed, type-checked against the schema, priced and simplified once (`program`).
//! It then runs over the request's own JSON: a value is a reference into that JSON paired with the
//! `shape` that says how to read it, so no object is copied or converted.
//!
//! The language is implemented here because its meaning in Kubernetes includes the type checker and the
//! cost model, which decide whether a definition is accepted, and no crate has either.

mod checker;
mod compare;
mod condition;
mod definition;
mod estimate;
mod eval;
mod field_path;
mod lexer;
mod library;
mod lint;
mod meter;
mod parser;
mod price;
mod program;
mod shape;
mod tree;
mod types;
mod validator;
mod value;

pub use condition::Condition;
pub use definition::check;
pub(crate) use definition::form_errors;
pub(crate) use library::shortest;
pub use validator::{Validator, Verdict};

/// A mistake in an expression's source.
#[derive(Debug)]
struct Mistake {
    /// Its offset in bytes.
    at: usize,
    message: Box<str>,
}

impl Mistake {
    fn new(at: usize, message: impl Into<Box<str>>) -> Self {
        Self { at, message: message.into() }
    }

    /// The message with the line it is on and a caret under the place.
    fn render(&self, source: &str) -> String {
        let (before, after) = source.split_at_checked(self.at).unwrap_or((source, ""));
        let line = before.matches('\n').count() + 1;
        let start = before.rsplit('\n').next().unwrap_or_default();
        let end = after.split('\n').next().unwrap_or_default();
        let column = start.chars().count();
        let excerpt = format!("{start}{end}").replace('\t', " ");
        format!(
            "ERROR: <input>:{line}:{}: {}\n | {excerpt}\n | {}^",
            column + 1,
            self.message,
            ".".repeat(column)
        )
    }
}
