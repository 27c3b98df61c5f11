//! The generated table of built-in types, read on first use.
//!
//! In `facts.txt` a line that starts at the margin names a type, and may add `atomic` (one manager owns
//! all of it) or `union` (its JSON is that of the member that is set). Each indented line is a field:
//! its JSON name, its protobuf number (`outer.inner` inside an inlined struct, 0 for none) and its type,
//! where `*` is a Go pointer, `[]` a list and `{}` a map. These words may follow:
//!
//! | Word | Meaning |
//! |---|---|
//! | `keep` | Written even when zero or null. Without it zero is dropped, except behind a pointer |
//! | `omit-zero` | A time that is dropped when zero; other times become null |
//! | `required`, `default=JSON`, `enum=A,B` | As in OpenAPI. Each kind checks its own enums, in which `+` is a space |
//! | `set`, `keys=A,B`, `atomic` | What server-side apply owns separately |
//! | `merge`, `merge=KEY`, `replace`, `retainKeys` | What a strategic merge patch does |

use std::sync::{Arc, LazyLock, OnceLock};

use serde_json::Value;

use super::defaults::{self, Defaulter};
use crate::schema::{ListType, PatchStrategy, Schema};

const TEXT: &str = include_str!("facts.txt");

/// Fields that Kubernetes reads and then drops, because their feature gates are off by default.
const GATED_OFF: &[(&str, &str)] = &[
    ("apps.v1.DeploymentStatus", "terminatingReplicas"),
    ("apps.v1.ReplicaSetStatus", "terminatingReplicas"),
    ("apps.v1.RollingUpdateStatefulSetStrategy", "maxUnavailable"),
    ("autoscaling.v2.HPAScalingRules", "tolerance"),
    ("coordination.v1.LeaseSpec", "preferredHolder"),
    ("coordination.v1.LeaseSpec", "strategy"),
    ("core.v1.Container", "restartPolicyRules"),
    ("core.v1.PodSpec", "hostnameOverride"),
    ("resource.v1.AllocatedDeviceStatus", "shareID"),
    ("resource.v1.AllocationResult", "allocationTimestamp"),
    ("resource.v1.Device", "allNodes"),
    ("resource.v1.Device", "allowMultipleAllocations"),
    ("resource.v1.Device", "bindingConditions"),
    ("resource.v1.Device", "bindingFailureConditions"),
    ("resource.v1.Device", "bindsToNode"),
    ("resource.v1.Device", "consumesCounters"),
    ("resource.v1.Device", "nodeName"),
    ("resource.v1.Device", "nodeSelector"),
    ("resource.v1.Device", "taints"),
    ("resource.v1.DeviceCapacity", "requestPolicy"),
    ("resource.v1.DeviceClassSpec", "extendedResourceName"),
    ("resource.v1.DeviceConstraint", "distinctAttribute"),
    ("resource.v1.DeviceRequestAllocationResult", "bindingConditions"),
    ("resource.v1.DeviceRequestAllocationResult", "bindingFailureConditions"),
    ("resource.v1.DeviceRequestAllocationResult", "consumedCapacity"),
    ("resource.v1.DeviceRequestAllocationResult", "shareID"),
    ("resource.v1.DeviceRequestAllocationResult", "tolerations"),
    ("resource.v1.DeviceSubRequest", "capacity"),
    ("resource.v1.DeviceSubRequest", "tolerations"),
    ("resource.v1.ExactDeviceRequest", "capacity"),
    ("resource.v1.ExactDeviceRequest", "tolerations"),
    ("resource.v1.ResourceSliceSpec", "perDeviceNodeSelection"),
    ("resource.v1.ResourceSliceSpec", "sharedCounters"),
    ("storage.v1.CSIDriverSpec", "nodeAllocatableUpdatePeriodSeconds"),
    ("storage.v1.VolumeError", "errorCode"),
];

/// Every type, sorted by name as the text is.
static MESSAGES: LazyLock<Vec<Message>> = LazyLock::new(parse);

/// A type: a struct in Go, and a message in protobuf.
#[derive(Debug)]
pub(crate) struct Message {
    /// Such as `core.v1.Container`.
    pub name: &'static str,
    pub atomic: bool,
    pub union: bool,
    /// Sorted by name.
    pub fields: Vec<Field>,
    pub defaulter: Option<Defaulter>,
    pub schema: OnceLock<Arc<Schema>>,
}

#[derive(Debug, Default)]
pub(crate) struct Field {
    pub name: &'static str,
    /// The protobuf numbers of the inlined structs that hold this field, outermost first.
    pub outer_numbers: Box<[u32]>,
    pub number: u32,
    pub ty: Type,
    pub pointer: bool,
    pub keep: bool,
    pub omit_zero: bool,
    pub gated_off: bool,
    pub required: bool,
    pub atomic: bool,
    pub list_type: ListType,
    pub patch_strategy: PatchStrategy,
    pub default: Option<Value>,
    /// The words that it, or each of its items, may hold, with commas between them.
    pub words: Option<&'static str>,
}

#[derive(Debug, Default)]
pub(crate) enum Type {
    #[default]
    String,
    Bool,
    Int32,
    Int64,
    Float,
    Bytes,
    Quantity,
    IntOrString,
    Time,
    MicroTime,
    Json,
    List(Box<Type>),
    Map(Box<Type>),
    Message(MessageId),
}

/// A position in the table, which only the table hands out.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MessageId(usize);

impl MessageId {
    pub(crate) fn get(self) -> &'static Message {
        &MESSAGES[self.0]
    }
}

impl Message {
    /// The type of a kind.
    pub(crate) fn of_kind(group: &str, version: &str, kind: &str) -> Option<&'static Self> {
        let package = group.split('.').next().filter(|label| !label.is_empty()).unwrap_or("core");
        Self::named(&format!("{package}.{version}.{kind}")).filter(|message| message.field("kind").is_some())
    }

    pub(crate) fn named(name: &str) -> Option<&'static Self> {
        MESSAGES.binary_search_by_key(&name, |message| message.name).ok().map(|index| &MESSAGES[index])
    }

    pub(crate) fn field(&self, name: &str) -> Option<&Field> {
        self.fields.binary_search_by_key(&name, |field| field.name).ok().map(|index| &self.fields[index])
    }
}

impl Field {
    /// Whether JSON leaves this field out when it holds `value`.
    pub(crate) fn omits(&self, value: &Value) -> bool {
        if self.keep {
            return false;
        }
        match (&self.ty, value) {
            _ if self.pointer || self.omit_zero => value.is_null(),
            // To Go these are structs, which are never empty.
            (
                Type::Message(_)
                | Type::Quantity
                | Type::IntOrString
                | Type::Time
                | Type::MicroTime
                | Type::Json,
                _,
            ) => false,
            (_, value) => is_zero(value),
        }
    }
}

/// Whether this is the zero value of its type in Go.
pub(crate) fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_i64() == Some(0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.is_empty(),
    }
}

fn parse() -> Vec<Message> {
    let lines = || TEXT.lines().filter(|line| !line.starts_with('#'));

    // A field can name a type that comes later in the text, so the names are collected first.
    let names: Vec<_> =
        lines().filter_map(|line| line.split(' ').next()).filter(|name| !name.is_empty()).collect();

    let mut messages: Vec<Message> = Vec::with_capacity(names.len());
    for line in lines() {
        if let Some(field) = line.strip_prefix(' ') {
            // A test below makes sure that no line is skipped here.
            if let Some(message) = messages.last_mut()
                && let Some(field) = parse_field(field, &names)
            {
                message.fields.push(field);
            }
            continue;
        }
        let (name, word) = line.split_once(' ').unwrap_or((line, ""));
        messages.push(Message {
            name,
            atomic: word == "atomic",
            union: word == "union",
            fields: Vec::new(),
            defaulter: defaults::of(name),
            schema: OnceLock::new(),
        });
    }

    for message in &mut messages {
        message.fields.shrink_to_fit();
        for field in &mut message.fields {
            field.gated_off = GATED_OFF.contains(&(message.name, field.name));
        }
    }
    messages
}

fn parse_field(line: &'static str, messages: &[&str]) -> Option<Field> {
    let mut words = line.split(' ');
    let name = words.next()?;
    let numbers: Vec<u32> = words.next()?.split('.').map(str::parse).collect::<Result<_, _>>().ok()?;
    let (&number, outer_numbers) = numbers.split_last()?;
    let ty = words.next()?;
    let mut field = Field {
        name,
        outer_numbers: outer_numbers.into(),
        number,
        ty: parse_type(ty.trim_start_matches('*'), messages)?,
        pointer: ty.starts_with('*'),
        ..Field::default()
    };
    for word in words {
        match word.split_once('=').unwrap_or((word, "")) {
            ("keep", _) => field.keep = true,
            ("omit-zero", _) => field.omit_zero = true,
            ("required", _) => field.required = true,
            ("atomic", _) => field.atomic = true,
            ("set", _) => field.list_type = ListType::Set,
            ("keys", keys) => field.list_type = ListType::Map(keys.split(',').map(String::from).collect()),
            ("replace", _) => field.patch_strategy.replace = true,
            ("retainKeys", _) => field.patch_strategy.retain_keys = true,
            ("merge", key) => {
                field.patch_strategy.merge = true;
                if !key.is_empty() {
                    field.patch_strategy.merge_key = Some(key.into());
                }
            }
            ("enum", words) => field.words = Some(words),
            ("default", json) => field.default = Some(serde_json::from_str(json).ok()?),
            _ => return None,
        }
    }
    Some(field)
}

fn parse_type(text: &str, messages: &[&str]) -> Option<Type> {
    Some(match text {
        "string" => Type::String,
        "bool" => Type::Bool,
        "int32" => Type::Int32,
        "int64" => Type::Int64,
        "float64" => Type::Float,
        "bytes" => Type::Bytes,
        "quantity" => Type::Quantity,
        "int-or-string" => Type::IntOrString,
        "time" => Type::Time,
        "microtime" => Type::MicroTime,
        "json" => Type::Json,
        _ => match text.split_at_checked(2)? {
            ("[]", item) => Type::List(Box::new(parse_type(item, messages)?)),
            ("{}", item) => Type::Map(Box::new(parse_type(item, messages)?)),
            _ => Type::Message(MessageId(messages.binary_search(&text).ok()?)),
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_is_understood_and_in_order() {
        let fields: usize = MESSAGES.iter().map(|message| message.fields.len()).sum();
        assert_eq!(MESSAGES.len() + fields, TEXT.lines().count() - 1);
        assert!(MESSAGES.is_sorted_by_key(|message| message.name));
        assert!(MESSAGES.iter().all(|message| message.fields.is_sorted_by_key(|field| field.name)));
    }

    #[test]
    fn what_is_written_by_hand_names_things_in_the_table() {
        assert_eq!(
            MESSAGES.iter().flat_map(|message| &message.fields).filter(|field| field.gated_off).count(),
            GATED_OFF.len()
        );
        for (name, _) in crate::builtin::kinds::DEFAULTS.iter().copied().flatten() {
            assert!(Message::named(name).is_some(), "{name}");
        }
        for kind in crate::builtin::kinds::ALL {
            assert!(Message::of_kind(kind.group, kind.version, kind.name).is_some(), "{}", kind.name);
        }
    }
}
