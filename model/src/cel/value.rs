//! The values that expressions compute with. Lists and maps from a request are views of its JSON.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::net::IpAddr;
use std::ops::Deref;
use std::sync::Arc;

use base64::Engine;
use serde_json::Value;

use super::library::{Cidr, NamedFormat, Pattern, Quantity, Semver, Time, Url};
use super::shape::{ANY, Form, Shape, escape, unescape};
use super::types::Type;
use crate::json::Object;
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

/// How deeply the values that an expression builds may nest. Comparing and dropping them recurses.
const MAX_NESTING: usize = 256;

/// Why an expression has no value.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Fault {
    /// A value whose type was `dyn` turned out not to suit the function.
    NoOverload,
    /// It passed a limit. Unlike the others, this cannot be outweighed by `||`, `&&` or a quantifier.
    TooCostly,
    Failed(Box<str>),
}

impl Fault {
    pub(super) fn new(message: impl Display) -> Self {
        Self::Failed(message.to_string().into())
    }
}

impl Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoOverload => "no such overload",
            Self::TooCostly => "operation cancelled: actual cost limit exceeded",
            Self::Failed(message) => message,
        })
    }
}

pub(super) type Outcome<'a> = Result<Val<'a>, Fault>;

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
}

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

#[derive(Clone, Debug)]
pub(super) enum List<'a> {
    /// With the shape of the list, not of its items.
    Json(&'a Vec<Value>, &'a Shape),
    Built(Arc<Built<Vec<Val<'a>>>>, &'a ListType),
}

#[derive(Clone, Debug)]
pub(super) enum Map<'a> {
    Json(&'a Object, &'a Shape),
    Built(Arc<Built<Entries<'a>>>),
}

/// A collection that an expression made.
#[derive(Debug)]
pub(super) struct Built<T> {
    content: T,
    nesting: usize,
}

/// A value as a map's key. Numbers that are equal are the same key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Key {
    Bool(bool),
    Whole(i128),
    Fraction(u64),
    Text(Box<str>),
}

#[derive(Debug, Default)]
pub(super) struct Entries<'a>(BTreeMap<Key, (Val<'a>, Val<'a>)>);

impl<'a> Entries<'a> {
    /// Returns whether the key is new.
    pub(super) fn insert(&mut self, key: Val<'a>, value: Val<'a>) -> Result<bool, Fault> {
        let unsupported = || Fault::new(format_args!("unsupported key type: {}", key.type_name()));
        Ok(self.0.insert(key.key().ok_or_else(unsupported)?, (key, value)).is_none())
    }
}

fn nesting_above<'v>(values: impl Iterator<Item = &'v Val<'v>>) -> Result<usize, Fault> {
    let nesting = values.map(Val::nesting).max().unwrap_or(0) + 1;
    if nesting > MAX_NESTING { Err(Fault::new("the value is nested too deeply")) } else { Ok(nesting) }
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

    pub(super) fn some(value: Self) -> Outcome<'a> {
        nesting_above([&value].into_iter())?;
        Ok(Self::Optional(Some(value.into())))
    }

    pub(super) fn list(items: Vec<Self>) -> Outcome<'a> {
        static ATOMIC: ListType = ListType::Atomic;
        Self::list_of_type(items, &ATOMIC)
    }

    pub(super) fn list_of_type(content: Vec<Self>, list_type: &'a ListType) -> Outcome<'a> {
        Ok(Self::List(List::Built(
            Built { nesting: nesting_above(content.iter())?, content }.into(),
            list_type,
        )))
    }

    pub(super) fn map(content: Entries<'a>) -> Outcome<'a> {
        let nesting = nesting_above(content.0.values().map(|(_, value)| value))?;
        Ok(Self::Map(Map::Built(Built { nesting, content }.into())))
    }

    fn nesting(&self) -> usize {
        match self {
            Self::List(List::Built(list, _)) => list.nesting,
            Self::Map(Map::Built(map)) => map.nesting,
            Self::Optional(Some(value)) => value.nesting() + 1,
            _ => 0,
        }
    }

    /// Reads JSON as its shape says.
    pub(super) fn read(json: &'a Value, shape: &'a Shape) -> Outcome<'a> {
        Ok(match (json, &shape.form) {
            (Value::String(text), Form::Text | Form::IntOrString | Form::Any) => Self::borrowed(text),
            (Value::Object(object), Form::Object(_) | Form::Map(_) | Form::Any) => {
                Self::Map(Map::Json(object, shape))
            }
            (Value::Array(items), Form::List(..) | Form::Any) => Self::List(List::Json(items, shape)),
            (Value::Bool(flag), Form::Bool | Form::Any) => Self::Bool(*flag),
            (Value::Null, _) => Self::Null,
            (_, Form::Untyped) => Self::Untyped(json),
            (Value::String(text), form) => return Self::read_formatted(text, form),
            (_, form) => match (json.as_i64(), json.as_f64(), form) {
                (Some(whole), _, Form::Int | Form::IntOrString | Form::Any) => Self::Int(whole),
                (_, Some(number), Form::Double | Form::Any) => Self::Double(number),
                _ => return Err(wrong_type()),
            },
        })
    }

    fn read_formatted(text: &str, form: &Form) -> Outcome<'a> {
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
        value.ok_or_else(|| Fault::new(format_args!("Invalid {format} formatted string {text}")))
    }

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
        }
    }
}

fn wrong_type() -> Fault {
    Fault::new("invalid data: the value does not have its schema's type")
}

impl<'a> List<'a> {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Json(items, _) => items.len(),
            Self::Built(list, _) => list.content.len(),
        }
    }

    pub(super) fn get(&self, index: usize) -> Option<Outcome<'a>> {
        match self {
            Self::Json(items, shape) => {
                Some(Val::read(items.get(index)?, shape.element().map_or(&ANY, Arc::as_ref)))
            }
            Self::Built(list, _) => list.content.get(index).cloned().map(Ok),
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Outcome<'a>> {
        (0..).map_while(|index| self.get(index))
    }

    /// What identifies the items, which decides how the list compares and concatenates.
    pub(super) fn list_type(&self) -> Option<&'a ListType> {
        match self {
            Self::Json(_, Shape { form: Form::List(_, list_type), .. }) => Some(list_type),
            Self::Built(_, list_type) => Some(*list_type),
            Self::Json(..) => None,
        }
        .filter(|list_type| **list_type != ListType::Atomic)
    }
}

impl<'a> Map<'a> {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Json(object, _) => object.len(),
            Self::Built(map) => map.content.0.len(),
        }
    }

    /// An object's field called `name`, or a map's value under `key`. A null field is an absent one.
    pub(super) fn member(&self, name: &str, key: &str) -> Option<Outcome<'a>> {
        match self {
            Self::Json(object, Shape { form: Form::Object(fields), .. }) => {
                Some(Val::read(object.get(name).filter(|value| !value.is_null())?, fields.get(name)?))
            }
            Self::Json(object, shape) => {
                Some(Val::read(object.get(key)?, shape.element().map_or(&ANY, Arc::as_ref)))
            }
            Self::Built(_) => self.get(&Val::borrowed(key)),
        }
    }

    pub(super) fn get(&self, key: &Val) -> Option<Outcome<'a>> {
        match (self, key) {
            (Self::Built(map), _) => map.content.0.get(&key.key()?).map(|(_, value)| Ok(value.clone())),
            (Self::Json(..), Val::Text(key)) => self.member(&unescape(key), key),
            (Self::Json(..), _) => None,
        }
    }

    /// The keys and their values, in the keys' order.
    pub(super) fn iter(&self) -> Box<dyn Iterator<Item = (Val<'a>, Outcome<'a>)> + '_> {
        match self {
            Self::Built(map) => {
                Box::new(map.content.0.values().map(|(key, value)| (key.clone(), Ok(value.clone()))))
            }
            Self::Json(object, Shape { form: Form::Object(fields), .. }) => {
                Box::new(fields.iter().filter_map(|(name, shape)| {
                    Some((Val::text(escape(name)), Val::read(object.get(name)?, shape)))
                }))
            }
            Self::Json(object, shape) => {
                let values = shape.element().map_or(&ANY, Arc::as_ref);
                Box::new(
                    object.iter().map(move |(key, value)| (Val::borrowed(key), Val::read(value, values))),
                )
            }
        }
    }
}
