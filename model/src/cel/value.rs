//! The values that expressions compute with. A value may borrow from the request and from the program.

use std::net::IpAddr;
use std::ops::Deref;
use std::sync::Arc;

use base64::Engine;
use serde_json::Value;

use super::collections::{Entries, Key, List, Map, nesting_above};
use super::error::EvalError;
use super::library::{Cidr, Inquiry, NamedFormat, Pattern, Quantity, Semver, Time, Url};
use super::shape::{Form, Shape};
use super::types::Type;
use crate::schema::ListType;
use crate::schema::format::duration_nanos;

pub(super) const IP: &str = "net.IP";
pub(super) const CIDR: &str = "net.CIDR";
pub(super) const URL: &str = "kubernetes.URL";
pub(super) const QUANTITY: &str = "kubernetes.Quantity";
pub(super) const SEMVER: &str = "kubernetes.Semver";
pub(super) const FORMAT: &str = "kubernetes.NamedFormat";
pub(super) const DURATION: &str = "google.protobuf.Duration";
pub(super) const TIMESTAMP: &str = "google.protobuf.Timestamp";

/// The types that an expression can name.
pub(super) const TYPE_NAMES: [&str; 15] = [
    "bool",
    "bytes",
    "double",
    "int",
    "list",
    "map",
    "null_type",
    "optional_type",
    "string",
    "type",
    "uint",
    DURATION,
    TIMESTAMP,
    IP,
    CIDR,
];

pub(super) type EvalResult<'a> = Result<Val<'a>, EvalError>;

#[derive(Clone, Debug)]
pub(super) enum Val<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    Text(Text<'a>),
    Bytes(Arc<[u8]>),
    /// In nanoseconds.
    Duration(i64),
    Timestamp(Time),
    Type(&'static str),
    List(List<'a>),
    Map(Map<'a>),
    Optional(Option<Arc<Val<'a>>>),
    /// JSON at a node without a type. It can only be compared.
    Untyped(&'a Value),
    Pattern(&'a Pattern),
    Ip(IpAddr),
    Cidr(Cidr),
    Url(Arc<Url>),
    Quantity(Arc<Quantity>),
    Semver(Arc<Semver>),
    Format(&'static NamedFormat),
    Inquiry(Arc<Inquiry<'a>>),
}

/// A string that is borrowed from the request or the program, or one that the expression computed.
#[derive(Clone, Debug)]
pub(super) enum Text<'a> {
    Borrowed(&'a str),
    Shared(Arc<str>),
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Borrowed(text) => text,
            Self::Shared(text) => text,
        }
    }
}

impl<'a> Val<'a> {
    pub(super) const NONE: Self = Self::Optional(None);

    pub(super) fn text(text: impl Into<Arc<str>>) -> Self {
        Self::Text(Text::Shared(text.into()))
    }

    pub(super) fn borrowed(text: &'a str) -> Self {
        Self::Text(Text::Borrowed(text))
    }

    pub(super) fn count(count: usize) -> Self {
        Self::Int(count.try_into().unwrap_or(i64::MAX))
    }

    pub(super) fn some(value: Self) -> EvalResult<'a> {
        nesting_above([&value].into_iter())?;
        Ok(Self::Optional(Some(value.into())))
    }

    /// `optional.of(value)`, or `optional.none()` if there is none.
    pub(super) fn optional(value: Option<Self>) -> EvalResult<'a> {
        match value {
            Some(value) => Self::some(value),
            None => Ok(Self::NONE),
        }
    }

    pub(super) fn list(items: Vec<Self>) -> EvalResult<'a> {
        static ATOMIC: ListType = ListType::Atomic;
        Self::list_of_type(items, &ATOMIC)
    }

    pub(super) fn list_of_type(content: Vec<Self>, list_type: &'a ListType) -> EvalResult<'a> {
        List::build(content, list_type).map(Self::List)
    }

    pub(super) fn map(content: Entries<'a>) -> EvalResult<'a> {
        Map::build(content).map(Self::Map)
    }

    /// How many levels of built values this one has. Views of JSON count as none.
    pub(super) fn nesting(&self) -> usize {
        match self {
            Self::List(List::Built(list, _)) => list.nesting,
            Self::Map(Map::Built(map)) => map.nesting,
            Self::Optional(Some(value)) => value.nesting() + 1,
            _ => 0,
        }
    }

    /// Reads JSON as its shape says.
    pub(super) fn read(json: &'a Value, shape: &'a Shape) -> EvalResult<'a> {
        Ok(match (json, &shape.form) {
            (Value::String(text), Form::Text | Form::IntOrString | Form::Any) => Self::borrowed(text),
            (Value::Object(object), Form::Object(..) | Form::Map(_) | Form::Any) => {
                Self::Map(Map::Json(object, shape))
            }
            (Value::Array(items), Form::List(..) | Form::Any) => Self::List(List::Json(items, shape)),
            (Value::Bool(flag), Form::Bool | Form::Any) => Self::Bool(*flag),
            (Value::Null, _) => Self::Null,
            (_, Form::Untyped) => Self::Untyped(json),
            (Value::String(text), form) => return Self::read_formatted(text, form),
            (Value::Number(number), form) => return Self::read_number(number, form),
            _ => return Err(wrong_type()),
        })
    }

    fn read_number(number: &serde_json::Number, form: &Form) -> EvalResult<'a> {
        if matches!(form, Form::Int | Form::IntOrString | Form::Any)
            && let Some(whole) = number.as_i64()
        {
            return Ok(Self::Int(whole));
        }
        if matches!(form, Form::Double | Form::Any)
            && let Some(number) = number.as_f64()
        {
            return Ok(Self::Double(number));
        }
        Err(wrong_type())
    }

    /// Reads a string whose `format` gives it another type in CEL.
    fn read_formatted(text: &str, form: &Form) -> EvalResult<'a> {
        let (value, format) = match form {
            Form::Bytes => {
                let bytes = base64::engine::general_purpose::URL_SAFE.decode(text);
                (bytes.ok().map(|bytes| Self::Bytes(bytes.into())), "byte")
            }
            Form::Duration => (duration_nanos(text).map(Self::Duration), "duration"),
            Form::Date => (Time::parse_date(text).map(Self::Timestamp), "date"),
            Form::DateTime => (Time::parse(text).map(Self::Timestamp), "date-time"),
            _ => return Err(wrong_type()),
        };
        value.ok_or_else(|| EvalError::new(format_args!("Invalid {format} formatted string {text}")))
    }

    /// This value as a map's key, if its type can be one.
    pub(super) fn key(&self) -> Option<Key> {
        Some(match self {
            Self::Bool(flag) => Key::Bool(*flag),
            Self::Int(number) => Key::Whole((*number).into()),
            Self::Uint(number) => Key::Whole((*number).into()),
            Self::Double(number) if number.fract() == 0.0 && number.abs() < 1e30 => {
                Key::Whole(*number as i128)
            }
            Self::Double(number) => Key::Fraction(number.to_bits()),
            Self::Text(text) => Key::Text(Box::from(&**text)),
            _ => return None,
        })
    }

    /// What `size()` returns, for the values that have one.
    pub(super) fn size(&self) -> Option<usize> {
        match self {
            Self::Text(text) => Some(if text.is_ascii() { text.len() } else { text.chars().count() }),
            Self::Bytes(bytes) => Some(bytes.len()),
            Self::List(list) => Some(list.len()),
            Self::Map(map) => Some(map.len()),
            _ => None,
        }
    }

    /// The static type of a literal.
    pub(super) fn literal_type(&self) -> Type {
        match self {
            Self::Null => Type::Null,
            Self::Bool(_) => Type::Bool,
            Self::Int(_) => Type::Int,
            Self::Uint(_) => Type::Uint,
            Self::Double(_) => Type::Double,
            Self::Text(_) => Type::Text,
            Self::Bytes(_) => Type::Bytes,
            _ => Type::Dyn,
        }
    }

    pub(super) fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null_type",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Uint(_) => "uint",
            Self::Double(_) => "double",
            Self::Text(_) | Self::Pattern(_) => "string",
            Self::Bytes(_) => "bytes",
            Self::Duration(_) => DURATION,
            Self::Timestamp(_) => TIMESTAMP,
            Self::Type(_) => "type",
            Self::List(_) => "list",
            Self::Map(_) => "map",
            Self::Optional(_) => "optional_type",
            Self::Untyped(_) => "unknown",
            Self::Ip(_) => IP,
            Self::Cidr(_) => CIDR,
            Self::Url(_) => URL,
            Self::Quantity(_) => QUANTITY,
            Self::Semver(_) => SEMVER,
            Self::Format(_) => FORMAT,
            Self::Inquiry(inquiry) => inquiry.type_name(),
        }
    }
}

fn wrong_type() -> EvalError {
    EvalError::new("invalid data: the value does not have its schema's type")
}
