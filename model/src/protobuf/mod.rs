//! Reads the protobuf bodies that kubectl, Helm and controllers send for built-in kinds.
//!
//! There is no encoder for objects, because every client accepts JSON in reply. Go sends unset fields as zeros,
//! so the table of built-in types decides which of those are values and which are absences.

#[cfg(test)]
mod tests;
mod watch;
mod wire;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use serde_json::Value;

pub use self::watch::error_event;
use self::wire::Wire;
use crate::builtin::coerce::{self, MAX_STRUCTS};
use crate::builtin::facts::{Field, Message, Type};
use crate::codec::{self, MAX_DEPTH};
use crate::json::{Object, ValueExt};
use crate::names::split_api_version;

/// The media type of these bodies.
pub const MEDIA_TYPE: &str = "application/vnd.kubernetes.protobuf";
const PREFIX: &[u8] = b"k8s\0";

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("it does not start with the Kubernetes protobuf prefix")]
    NoPrefix,
    #[error("it is cut short or malformed")]
    Malformed,
    #[error("a field is encoded as the wrong type")]
    WrongWireType,
    #[error("a time is out of range")]
    TimeOutOfRange,
    #[error("a field holds broken JSON: {0}")]
    Json(#[from] codec::Error),
    #[error("it nests more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("it has more than {MAX_STRUCTS} nested objects")]
    TooLarge,
    #[error("kind {kind:?} in version {api_version:?} has no protobuf form here")]
    UnknownKind { api_version: String, kind: String },
}

/// The JSON form of a body, with its `apiVersion` and `kind`. Defaults are not applied.
pub fn decode(body: &[u8]) -> Result<Value, String> {
    decode_envelope(body).map_err(|error| format!("cannot read the protobuf body: {error}"))
}

fn decode_envelope(body: &[u8]) -> Result<Value, Error> {
    let envelope = Wire::Bytes(body.strip_prefix(PREFIX).ok_or(Error::NoPrefix)?);
    let type_meta = envelope.delimited(1)?;
    let api_version = type_meta.delimited(1)?.text()?;
    let kind = type_meta.delimited(2)?.text()?;
    // Clients label `DeleteOptions` with the group of what they delete.
    let message = if kind == "DeleteOptions" {
        Message::named("meta.v1.DeleteOptions")
    } else {
        let (group, version) = split_api_version(&api_version);
        Message::of_kind(group, version, &kind)
    };
    let Some(message) = message else { return Err(Error::UnknownKind { api_version, kind }) };
    let mut object = Decoder::default().message(message, envelope.delimited(2)?, 1)?;
    // JSON that a field embeds adds its own levels.
    if codec::depth(&object) > MAX_DEPTH {
        return Err(Error::TooDeep);
    }
    object.set_at(&["apiVersion"], api_version);
    object.set_at(&["kind"], kind);
    Ok(object)
}

#[derive(Default)]
struct Decoder {
    /// How many messages have been read. A few bytes can stand for a large object, so their number is limited.
    structs: usize,
}

impl Decoder {
    fn message(&mut self, message: &Message, wire: Wire, depth: usize) -> Result<Value, Error> {
        self.structs += 1;
        if self.structs > MAX_STRUCTS {
            return Err(Error::TooLarge);
        }
        if depth > MAX_DEPTH {
            return Err(Error::TooDeep);
        }
        let mut object = Object::new();
        self.fields(message, &[], wire, &mut object, depth)?;
        if message.union {
            // A union's JSON is the value of its one member. If two are set, Go takes the one whose name sorts last.
            return Ok(object.into_values().next_back().unwrap_or_default());
        }
        Ok(object.into())
    }

    /// Reads the fields of `message`, or those of the struct inlined in it under the numbers `outer`.
    fn fields(
        &mut self,
        message: &Message,
        outer: &[u32],
        wire: Wire,
        object: &mut Object,
        depth: usize,
    ) -> Result<(), Error> {
        let mut rest = wire.bytes()?;
        while let Some((number, value)) = wire::next(&mut rest)? {
            let is_named = |field: &&Field| field.number == number && *field.outer_numbers == *outer;
            if let Some(field) = message.fields.iter().find(is_named) {
                self.field(field, value, object, depth + 1)?;
                continue;
            }
            let inlined = [outer, &[number]].concat();
            if message.fields.iter().any(|field| field.outer_numbers.starts_with(&inlined)) {
                self.fields(message, &inlined, value, object, depth)?;
            }
            // Anything else is a field from a newer client, which Kubernetes skips too.
        }
        Ok(())
    }

    fn field(&mut self, field: &Field, wire: Wire, object: &mut Object, depth: usize) -> Result<(), Error> {
        match &field.ty {
            Type::List(item) => {
                if let Value::Array(items) = object.entry(field.name).or_insert(Value::Array(Vec::new())) {
                    self.append(item, wire, items, depth + 1)?;
                }
            }
            Type::Map(item) => {
                let value = self.value(item, wire.delimited(2)?, depth + 1)?;
                object
                    .entry(field.name)
                    .or_insert(Value::Null)
                    .make_object()
                    .insert(wire.delimited(1)?.text()?, value);
            }
            single => {
                let value = self.value(single, wire, depth)?;
                if !value.is_null() && !field.omits(&value) {
                    object.insert(field.name.into(), value);
                }
            }
        }
        Ok(())
    }

    /// Adds one item to a list, or several if they are packed integers.
    fn append(&mut self, item: &Type, wire: Wire, items: &mut Vec<Value>, depth: usize) -> Result<(), Error> {
        if let (Type::Int32 | Type::Int64, Wire::Bytes(mut packed)) = (item, wire) {
            while !packed.is_empty() {
                items.push(self.value(item, Wire::Varint(wire::varint(&mut packed)?), depth)?);
            }
        } else {
            items.push(self.value(item, wire, depth)?);
        }
        Ok(())
    }

    fn value(&mut self, ty: &Type, wire: Wire, depth: usize) -> Result<Value, Error> {
        Ok(match (ty, wire) {
            (Type::String, _) => wire.text()?.into(),
            (Type::Bytes, _) => STANDARD.encode(wire.bytes()?).into(),
            (Type::Bool, _) => (wire.varint()? != 0).into(),
            (Type::Int32, _) => (wire.varint()? as i32).into(),
            (Type::Int64, _) => (wire.varint()? as i64).into(),
            (Type::Float, Wire::Fixed64(bits)) => float(f64::from_le_bytes(bits)),
            (Type::Quantity, _) => wire.field(1)?.map_or(Ok("0".into()), Wire::text)?.into(),
            // Field 1 says whether the value is the integer in field 2 or the string in field 3.
            (Type::IntOrString, _) if wire.number(1)? == 0 => (wire.number(2)? as i32).into(),
            (Type::IntOrString, _) => wire.delimited(3)?.text()?.into(),
            (Type::Time | Type::MicroTime, Wire::Bytes([])) => Value::Null,
            (Type::Time, _) => coerce::time(timestamp(wire)?),
            (Type::MicroTime, _) => coerce::micro_time(timestamp(wire)?),
            (Type::Json, _) => match wire.delimited(1)?.bytes()? {
                [] => Value::Null,
                json => codec::json(json)?.value,
            },
            (Type::Message(message), _) => self.message(message.get(), wire, depth)?,
            // A list that is a map's value has a message of its own.
            (Type::List(item), Wire::Bytes(mut rest)) => {
                let mut items = Vec::new();
                while let Some((_, value)) = wire::next(&mut rest)? {
                    self.append(item, value, &mut items, depth + 1)?;
                }
                items.into()
            }
            (Type::Float | Type::List(_) | Type::Map(_), _) => return Err(Error::WrongWireType),
        })
    }
}

fn timestamp(wire: Wire) -> Result<Timestamp, Error> {
    let seconds = Timestamp::from_second(wire.number(1)? as i64).map_err(|_| Error::TimeOutOfRange)?;
    let nanoseconds = jiff::SignedDuration::from_nanos((wire.number(2)? as i32).into());
    seconds.checked_add(nanoseconds).map_err(|_| Error::TimeOutOfRange)
}

/// A whole number is an integer, as it is when read from JSON.
fn float(number: f64) -> Value {
    if number.fract() == 0.0 && number.abs() < i64::MAX as f64 {
        (number as i64).into()
    } else {
        number.into()
    }
}
