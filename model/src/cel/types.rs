//! Static types, and the inference that fills in those left open by `[]` and by generic functions.

use std::fmt::{self, Display};
use std::sync::Arc;

use super::shape::Shape;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Type {
    /// Known only when the expression runs.
    Dyn,
    Null,
    Bool,
    Int,
    Uint,
    Double,
    Text,
    Bytes,
    Duration,
    Timestamp,
    /// The type of `int`, `string` and the results of `type()`.
    Meta,
    List(Arc<Type>),
    Map(Arc<Type>, Arc<Type>),
    Optional(Arc<Type>),
    Object(Fields),
    /// A library's own type, by name.
    Named(&'static str),
    /// Still to be inferred.
    Open(usize),
}

/// An object's fields. Two nodes of a schema are different types however alike they are.
#[derive(Clone, Debug)]
pub(super) struct Fields(pub Arc<Shape>);

impl PartialEq for Fields {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Type {
    pub(super) fn list(items: Type) -> Self {
        Self::List(items.into())
    }

    pub(super) fn map(keys: Type, values: Type) -> Self {
        Self::Map(keys.into(), values.into())
    }

    pub(super) fn optional(value: Type) -> Self {
        Self::Optional(value.into())
    }

    /// Whether all its values have the same size.
    pub(super) fn is_scalar(&self) -> bool {
        match self {
            Self::Optional(value) => value.is_scalar(),
            _ => matches!(
                self,
                Self::Bool | Self::Int | Self::Uint | Self::Double | Self::Duration | Self::Timestamp
            ),
        }
    }

    fn admits_null(&self) -> bool {
        matches!(
            self,
            Self::Null
                | Self::Optional(_)
                | Self::Object(_)
                | Self::Named(_)
                | Self::Duration
                | Self::Timestamp
        )
    }

    fn covers(&self, other: &Type) -> bool {
        match (self, other) {
            (Self::Dyn | Self::Open(_), _) => true,
            (Self::List(a), Self::List(b)) | (Self::Optional(a), Self::Optional(b)) => a.covers(b),
            (Self::Map(a, x), Self::Map(b, y)) => a.covers(b) && x.covers(y),
            _ => self == other,
        }
    }

    /// The less specific of two types that agree.
    pub(super) fn widest(&self, other: &Type) -> Type {
        if self.covers(other) { self.clone() } else { other.clone() }
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Dyn | Self::Open(_) => "dyn",
            Self::Null => "null",
            Self::Bool => "bool",
            Self::Int => "int",
            Self::Uint => "uint",
            Self::Double => "double",
            Self::Text => "string",
            Self::Bytes => "bytes",
            Self::Duration => "duration",
            Self::Timestamp => "timestamp",
            Self::Meta => "type",
            Self::Object(_) => "object",
            Self::Named(name) => name,
            Self::List(items) => return write!(f, "list({items})"),
            Self::Map(keys, values) => return write!(f, "map({keys}, {values})"),
            Self::Optional(value) => return write!(f, "optional_type({value})"),
        })
    }
}

/// A short expression can describe a type of exponential size, so inference has limits.
const MAX_DEPTH: usize = 256;
const MAX_STEPS: usize = 2_000_000;

/// What has been learnt about the open types of one expression.
#[derive(Default)]
pub(super) struct Inference {
    bindings: Vec<Option<Type>>,
    /// The bindings that the attempt under way has replaced.
    undo: Vec<(usize, Option<Type>)>,
    depth: usize,
    steps: usize,
}

impl Inference {
    pub(super) fn open(&mut self) -> Type {
        self.bindings.push(None);
        Type::Open(self.bindings.len() - 1)
    }

    /// Whether a limit was passed, after which no answer means anything.
    pub(super) fn gave_up(&self) -> bool {
        self.steps > MAX_STEPS
    }

    /// Whether each pair agrees. What that implies is kept only if all do.
    pub(super) fn agree<'t>(&mut self, pairs: impl IntoIterator<Item = (&'t Type, &'t Type)>) -> bool {
        let agreed = pairs.into_iter().all(|(found, wanted)| self.unify(found, wanted));
        while let Some((index, before)) = self.undo.pop() {
            if let (false, Some(binding)) = (agreed, self.bindings.get_mut(index)) {
                *binding = before;
            }
        }
        agreed
    }

    /// The type with all that is known filled in.
    pub(super) fn resolve(&mut self, ty: &Type) -> Type {
        self.substitute(ty, false)
    }

    /// The same, with `dyn` for what is still open.
    pub(super) fn close(&mut self, ty: &Type) -> Type {
        self.substitute(ty, true)
    }

    fn descend<T>(&mut self, step: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.steps = if self.depth < MAX_DEPTH { self.steps.saturating_add(1) } else { usize::MAX };
        self.depth += 1;
        let result = if self.gave_up() { None } else { Some(step(self)) };
        self.depth -= 1;
        result
    }

    fn binding(&self, index: usize) -> Option<Type> {
        self.bindings.get(index).cloned().flatten()
    }

    fn substitute(&mut self, ty: &Type, close: bool) -> Type {
        self.descend(|this| match ty {
            Type::Open(index) => match this.binding(*index) {
                Some(bound) => this.substitute(&bound, close),
                None if close => Type::Dyn,
                None => ty.clone(),
            },
            Type::List(items) => Type::list(this.substitute(items, close)),
            Type::Map(keys, values) => {
                Type::map(this.substitute(keys, close), this.substitute(values, close))
            }
            Type::Optional(value) => Type::optional(this.substitute(value, close)),
            _ => ty.clone(),
        })
        .unwrap_or(Type::Dyn)
    }

    fn unify(&mut self, a: &Type, b: &Type) -> bool {
        self.descend(|this| match (a, b) {
            (Type::Open(x), Type::Open(y)) if x == y => true,
            (Type::Open(x), Type::Open(y)) if this.binding(*y).is_none() => {
                this.bind(*y, a) || this.bind(*x, b)
            }
            (other, Type::Open(index)) | (Type::Open(index), other) => this.bind(*index, other),
            (Type::Dyn, _) | (_, Type::Dyn) => true,
            (Type::Null, other) | (other, Type::Null) => other.admits_null(),
            (Type::List(a), Type::List(b)) | (Type::Optional(a), Type::Optional(b)) => this.unify(a, b),
            (Type::Map(a, x), Type::Map(b, y)) => this.unify(a, b) && this.unify(x, y),
            _ => a == b,
        })
        .unwrap_or(false)
    }

    fn bind(&mut self, index: usize, ty: &Type) -> bool {
        let before = self.binding(index);
        let after = match &before {
            None => ty.clone(),
            Some(bound) if self.unify(ty, bound) => ty.widest(bound),
            Some(_) => return false,
        };
        if self.occurs(index, &after) {
            return before.is_some();
        }
        self.undo.push((index, before));
        self.bindings.get_mut(index).map(|binding| *binding = Some(after)).is_some()
    }

    fn occurs(&mut self, index: usize, within: &Type) -> bool {
        self.descend(|this| match within {
            Type::Open(other) => {
                *other == index || this.binding(*other).is_some_and(|bound| this.occurs(index, &bound))
            }
            Type::List(inner) | Type::Optional(inner) => this.occurs(index, inner),
            Type::Map(keys, values) => this.occurs(index, keys) || this.occurs(index, values),
            _ => false,
        })
        .unwrap_or(true)
    }
}
