//! The ways in which an expression fails, when it is compiled and when it runs.

use std::fmt::{self, Display};

use super::types::Type;

/// A syntax or type error, with its place in the expression's source.
#[derive(Debug)]
pub(super) struct SourceError {
    /// The offset of the error in the source, in bytes.
    at: usize,
    message: Box<str>,
}

impl SourceError {
    pub(super) fn new(at: usize, message: impl Into<Box<str>>) -> Self {
        Self { at, message: message.into() }
    }

    /// Formats the message as Kubernetes does, with the source line and a caret under the error.
    pub(super) fn render(&self, source: &str) -> String {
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

/// Why an expression cannot be compiled.
#[derive(Debug)]
pub(super) enum CompileError {
    /// The syntax or the types are wrong. This holds the rendered [`SourceError`].
    Source(String),
    /// The result has this type, which is not the one that the caller asked for.
    Result(Type),
    /// A constant part of the expression always fails.
    Constant { error: EvalError, reads_old_self: bool },
}

impl CompileError {
    /// The message for an error in a `rule`.
    pub(super) fn of_rule(&self) -> String {
        match self {
            Self::Source(why) => format!("compilation failed: {why}"),
            Self::Result(_) => "cel expression must evaluate to a bool".into(),
            Self::Constant { error, .. } => format!("program instantiation failed: {error}"),
        }
    }

    /// The message for an error in a `messageExpression`.
    pub(super) fn of_message(&self) -> String {
        match self {
            Self::Source(why) => format!("messageExpression compilation failed: {why}"),
            Self::Result(_) => "messageExpression must evaluate to a string".into(),
            Self::Constant { error, .. } => format!("messageExpression instantiation failed: {error}"),
        }
    }
}

/// Why running an expression gave no value.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum EvalError {
    /// A value whose type was `dyn` turned out not to suit the function.
    NoOverload,
    /// The run passed a limit. `||`, `&&`, `all` and `exists` can ignore other errors, but not this one.
    CostLimitExceeded,
    /// A variable has no value, as `oldSelf` has none on a create.
    NoSuchAttribute,
    /// The policy's variable at this position has not been computed yet. No operator can ignore this either.
    Pending(usize),
    /// Any other failure, such as a missing key or a division by zero.
    Failed(Box<str>),
}

impl EvalError {
    pub(super) fn new(message: impl Display) -> Self {
        Self::Failed(message.to_string().into())
    }
}

impl Display for EvalError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoOverload => "no such overload",
            Self::CostLimitExceeded => "operation cancelled: actual cost limit exceeded",
            Self::NoSuchAttribute | Self::Pending(_) => "no such attribute",
            Self::Failed(message) => message,
        })
    }
}
