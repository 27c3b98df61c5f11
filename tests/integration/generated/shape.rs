//! Random schemas with every list and map type, and random values that fit them.
//!
//! Names and values come from tiny pools, so that managers keep running into each other.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::one_in;

const NAMES: [&str; 4] = ["a", "b", "c", "d"];
const KEYS: [&str; 3] = ["k", "l", "m.n/o"];
const TEXTS: [&str; 5] = ["p", "q", "r", "", "<é>"];

#[derive(Clone, Debug)]
pub(super) enum Shape {
    Text,
    Integer,
    Number,
    IntOrString,
    Anything,
    Embedded,
    Nullable(Box<Shape>),
    Defaulted(Box<Shape>, Value),
    Struct {
        fields: Vec<(&'static str, Shape)>,
        open: bool,
    },
    Map(Box<Shape>),
    Atomic(Box<Shape>),
    List(Box<Shape>),
    Set(Box<Shape>),
    /// Items have a `name` and, if `by_port`, a defaulted `port`, besides these fields.
    Keyed {
        fields: Vec<(&'static str, Shape)>,
        by_port: bool,
    },
}

pub(super) fn pick<T: Copy>(rng: &mut Rng, pool: &[T]) -> T {
    pool[rng.usize(..pool.len())]
}

/// Some of the pool, in any order.
pub(super) fn some<T: Copy>(rng: &mut Rng, pool: &[T]) -> Vec<T> {
    let mut chosen: Vec<_> = pool.iter().copied().filter(|_| rng.bool()).collect();
    rng.shuffle(&mut chosen);
    chosen
}

impl Shape {
    pub(super) fn fields(rng: &mut Rng, depth: u8) -> Vec<(&'static str, Self)> {
        let count = rng.usize(2..=NAMES.len());
        let field = |name| match (Self::random(rng, depth), rng.u8(..10)) {
            (shape @ (Self::Anything | Self::Embedded), _) | (shape, 3..) => (name, shape),
            (shape, 0) => (name, Self::Nullable(shape.into())),
            (shape @ (Self::Text | Self::Integer | Self::Set(_)), _) => {
                let default = shape.value(rng, false);
                (name, Self::Defaulted(shape.into(), default))
            }
            (shape, _) => (name, shape),
        };
        NAMES.into_iter().take(count).map(field).collect()
    }

    fn random(rng: &mut Rng, depth: u8) -> Self {
        let inner = depth.saturating_sub(1);
        match rng.u8(..if depth == 0 { 7 } else { 20 }) {
            0 | 1 => Self::Text,
            2 => Self::Integer,
            3 => Self::IntOrString,
            4 => Self::Number,
            5 => Self::Set(Self::Text.into()),
            6 => Self::Set(Self::Integer.into()),
            7 => Self::Anything,
            8 => Self::Embedded,
            9..=11 => Self::Struct { fields: Self::fields(rng, inner), open: one_in(rng, 4) },
            12 | 13 => Self::Map(Self::random(rng, inner).into()),
            14 => Self::Atomic(Self::Map(Self::Text.into()).into()),
            15 => Self::Atomic(Self::Struct { fields: Self::fields(rng, inner), open: false }.into()),
            16 => Self::List(Self::random(rng, inner).into()),
            _ => Self::Keyed { fields: Self::fields(rng, inner), by_port: rng.bool() },
        }
    }

    pub(super) fn schema(&self) -> Value {
        let with = |mut schema: Value, keyword: &str, value: Value| {
            schema[keyword] = value;
            schema
        };
        let properties = |fields: &[(&str, Self)]| -> Value {
            fields.iter().map(|(name, shape)| (*name, shape.schema())).collect()
        };
        let open = "x-kubernetes-preserve-unknown-fields";
        match self {
            Self::Text => json!({"type": "string"}),
            Self::Integer => json!({"type": "integer"}),
            Self::Number => json!({"type": "number"}),
            Self::IntOrString => json!({"x-kubernetes-int-or-string": true}),
            Self::Anything => json!({open: true}),
            Self::Embedded => json!({"type": "object", "x-kubernetes-embedded-resource": true, open: true}),
            Self::Nullable(shape) => with(shape.schema(), "nullable", true.into()),
            Self::Defaulted(shape, default) => with(shape.schema(), "default", default.clone()),
            Self::Struct { fields, open: false } => {
                json!({"type": "object", "properties": properties(fields)})
            }
            Self::Struct { fields, .. } => {
                json!({"type": "object", "properties": properties(fields), open: true})
            }
            Self::Map(entry) => json!({"type": "object", "additionalProperties": entry.schema()}),
            Self::Atomic(shape) => with(shape.schema(), "x-kubernetes-map-type", "atomic".into()),
            Self::List(item) => json!({"type": "array", "items": item.schema()}),
            Self::Set(item) => {
                json!({"type": "array", "items": item.schema(), "x-kubernetes-list-type": "set"})
            }
            Self::Keyed { fields, by_port } => {
                let mut properties = with(properties(fields), "name", Self::Text.schema());
                if *by_port {
                    properties["port"] = json!({"type": "integer", "default": 0});
                }
                json!({
                    "type": "array",
                    "x-kubernetes-list-type": "map",
                    "x-kubernetes-list-map-keys": &["port", "name"][usize::from(!by_port)..],
                    "items": {"type": "object", "required": ["name"], "properties": properties},
                })
            }
        }
    }

    /// A value of this shape. A `sloppy` one now and then holds a null or an unknown field.
    pub(super) fn value(&self, rng: &mut Rng, sloppy: bool) -> Value {
        if sloppy && one_in(rng, 8) {
            return Value::Null;
        }
        match self {
            Self::Text => pick(rng, &TEXTS).into(),
            Self::Integer => rng.u8(..4).into(),
            Self::Number if rng.bool() => 0.5.into(),
            Self::IntOrString if rng.bool() => Self::Text.value(rng, false),
            Self::Number | Self::IntOrString => rng.u8(..2).into(),
            Self::Anything => match rng.u8(..8) {
                0 => Value::Null,
                1 => Self::List(Self::Integer.into()).value(rng, false),
                2..=4 => Self::IntOrString.value(rng, false),
                _ => Self::Map(Self::Anything.into()).value(rng, false),
            },
            Self::Embedded => json!({
                "apiVersion": "v1", "kind": "Thing", "metadata": metadata(rng), "data": Self::Anything.value(rng, false),
            }),
            Self::Nullable(_) if one_in(rng, 3) => Value::Null,
            Self::Nullable(shape) | Self::Defaulted(shape, _) | Self::Atomic(shape) => {
                shape.value(rng, sloppy)
            }
            Self::Struct { fields, open } => {
                let mut object = object(rng, fields, sloppy);
                if (*open && rng.bool()) || (sloppy && one_in(rng, 12)) {
                    object.insert(pick(rng, &KEYS).into(), Self::Anything.value(rng, false));
                }
                object.into()
            }
            Self::Map(entry) => {
                some(rng, &KEYS).into_iter().map(|key| (key, entry.value(rng, sloppy))).collect()
            }
            Self::List(item) => (0..rng.u8(..3)).map(|_| item.value(rng, false)).collect(),
            Self::Set(item) if matches!(**item, Self::Text) => some(rng, &TEXTS).into(),
            Self::Set(_) => some(rng, &[0, 1, 2, 3, 10]).into(),
            Self::Keyed { fields, by_port } => {
                let items = some(rng, &TEXTS[..4]).into_iter().map(|name| {
                    let mut item = object(rng, fields, sloppy);
                    item.insert("name".into(), name.into());
                    if *by_port && one_in(rng, 3) {
                        item.insert("port".into(), rng.u8(..2).into());
                    }
                    item
                });
                items.collect()
            }
        }
    }
}

fn object(rng: &mut Rng, fields: &[(&str, Shape)], sloppy: bool) -> Map<String, Value> {
    let mut object = Map::new();
    for (name, shape) in fields {
        if rng.bool() {
            object.insert((*name).into(), shape.value(rng, sloppy));
        }
    }
    object
}

/// On Kubernetes, whether a write that changes or drops only a manager's time is a no-op depends on the second
/// in which the other managers wrote. So versions and those times are left to the recorded cases.
pub(super) const UNSTEADY: [&str; 2] = ["/metadata/resourceVersion", "/metadata/managedFields/*/time"];

pub(super) fn step(verb: &str, path: String, body: Value) -> Value {
    json!({verb: path, "body": body, "omit": UNSTEADY})
}

pub(super) fn metadata(rng: &mut Rng) -> Value {
    let mut metadata = json!({});
    if one_in(rng, 3) {
        metadata["labels"] = some(rng, &KEYS).into_iter().map(|key| (key, pick(rng, &TEXTS[..2]))).collect();
    }
    if one_in(rng, 4) {
        metadata["finalizers"] = some(rng, &["a.io/p", "a.io/q", "a.io/r", "a.io/s"]).into();
    }
    if one_in(rng, 8) {
        let owners = some(rng, &["u", "v", "w"]).into_iter();
        let owner = |uid| json!({"apiVersion": "a.io/v1", "kind": "Owner", "name": pick(rng, &TEXTS[..2]), "uid": uid});
        metadata["ownerReferences"] = owners.map(owner).collect();
    }
    metadata
}
