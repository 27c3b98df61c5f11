//! A version 2 document in the messages of gnostic's `OpenAPIv2.proto`, whose field numbers these are.

use std::iter::once;

use prost::encoding::{self, WireType, encode_key, encode_varint};
use serde_json::Value;

use crate::json::ValueExt;

/// One entry of the document's paths.
pub(super) fn path_entry(path: &str, item: &Value) -> Vec<u8> {
    let mut out = Message::default();
    out.named(2, once((path, item)), path_item);
    out.0
}

/// One entry of the document's definitions.
pub(super) fn schema_entry(name: &str, node: &Value) -> Vec<u8> {
    let mut out = Message::default();
    out.named(1, once((name, node)), schema);
    out.0
}

/// The pieces of the document that holds these entries.
pub(super) fn document(paths: Vec<Vec<u8>>, schemas: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
    let info = super::info();
    let mut head = Message::default();
    head.bytes(1, b"2.0");
    head.message(2, |out| out.scalars(&info, &[(1, "title"), (2, "version")]));

    let mut pieces = vec![head.0];
    for (number, entries) in [(8, paths), (9, schemas)] {
        let mut opening = Message::default();
        opening.open(number, entries.iter().map(Vec::len).sum());
        pieces.push(opening.0);
        pieces.extend(entries);
    }
    pieces
}

fn path_item(out: &mut Message, item: &Value) {
    for (number, method) in [(2, "get"), (3, "put"), (4, "post"), (5, "delete"), (8, "patch")] {
        out.optional(number, item.get(method), operation);
    }
    out.repeated(9, &item["parameters"], parameter);
}

fn operation(out: &mut Message, operation: &Value) {
    for media_type in operation.items_at(&["consumes"]) {
        out.scalar(7, media_type);
    }
    out.repeated(8, &operation["parameters"], parameter);
    out.message(9, |responses| responses.named(1, fields(&operation["responses"]), response));
    out.extensions(13, operation);
}

fn response(out: &mut Message, response: &Value) {
    out.message(1, |out| {
        out.scalar(1, &response["description"]);
        out.message(2, |item| item.optional(1, response.get("schema"), schema));
    });
}

/// Body, query and path parameters each have their own message, which is nested in `oneof` wrappers.
fn parameter(out: &mut Message, parameter: &Value) {
    let outside_the_body = |out: &mut Message, place, type_number| {
        out.message(2, |choice| {
            choice.message(place, |out| {
                out.scalars(parameter, &[(1, "required"), (2, "in"), (4, "name"), (type_number, "type")]);
            });
        });
    };
    out.message(1, |choice| match parameter.str_at(&["in"]) {
        "query" => outside_the_body(choice, 3, 6),
        "path" => outside_the_body(choice, 4, 5),
        _ => choice.message(1, |out| {
            out.scalars(parameter, &[(2, "name"), (3, "in"), (4, "required")]);
            out.optional(5, parameter.get("schema"), schema);
        }),
    });
}

fn schema(out: &mut Message, node: &Value) {
    out.scalars(node, &[(1, "$ref"), (2, "format"), (3, "title"), (4, "description"), (13, "pattern")]);
    out.scalars(
        node,
        &[(8, "exclusiveMaximum"), (10, "exclusiveMinimum"), (11, "maxLength"), (12, "minLength")],
    );
    out.scalars(node, &[(14, "maxItems"), (15, "minItems"), (17, "maxProperties"), (18, "minProperties")]);
    for (number, keyword) in [(6, "multipleOf"), (7, "maximum"), (9, "minimum")] {
        if let Some(limit) = node[keyword].as_f64() {
            encoding::double::encode(number, &limit, &mut out.0);
        }
    }
    for name in node.items_at(&["required"]) {
        out.scalar(19, name);
    }
    out.repeated(20, &node["enum"], any);
    out.optional(21, node.get("additionalProperties"), |choice, additional| match additional {
        Value::Bool(_) => choice.scalar(2, additional),
        _ => choice.optional(1, Some(additional), schema),
    });
    out.optional(22, node.get("type"), |types, ty| types.scalar(1, ty));
    out.optional(23, node.get("items"), |list, items| list.optional(1, Some(items), schema));
    out.optional(25, node.get("properties"), |list, properties| list.named(1, fields(properties), schema));
    out.extensions(31, node);
}

/// Any value travels as YAML text. JSON is such text, once it escapes what YAML may not hold raw.
fn any(out: &mut Message, value: &Value) {
    let mut text = String::new();
    for character in value.to_string().chars() {
        match character {
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
                text.push_str(&format!("\\u{:04x}", u32::from(character)));
            }
            _ => text.push(character),
        }
    }
    out.bytes(2, text.as_bytes());
}

fn fields(object: &Value) -> impl Iterator<Item = (&str, &Value)> {
    object.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value))
}

type Writer = fn(&mut Message, &Value);

/// The bytes of a message that is being written. Each method appends the field with the given number.
#[derive(Default)]
struct Message(Vec<u8>);

impl Message {
    /// Writes the start of a field whose `length` bytes must follow.
    fn open(&mut self, number: u32, length: usize) {
        encode_key(number, WireType::LengthDelimited, &mut self.0);
        encode_varint(length as u64, &mut self.0);
    }

    fn bytes(&mut self, number: u32, bytes: &[u8]) {
        self.open(number, bytes.len());
        self.0.extend_from_slice(bytes);
    }

    /// Writes a string, boolean or integer. Anything else is left out.
    fn scalar(&mut self, number: u32, value: &Value) {
        if let Some(text) = value.as_str() {
            self.bytes(number, text.as_bytes());
        } else if let Some(integer) = value.as_i64().or(value.as_bool().map(i64::from)) {
            encoding::int64::encode(number, &integer, &mut self.0);
        }
    }

    fn scalars(&mut self, object: &Value, numbered: &[(u32, &str)]) {
        for (number, key) in numbered {
            self.scalar(*number, &object[key]);
        }
    }

    fn message(&mut self, number: u32, write: impl FnOnce(&mut Self)) {
        let mut inner = Self::default();
        write(&mut inner);
        self.bytes(number, &inner.0);
    }

    fn optional(&mut self, number: u32, value: Option<&Value>, write: Writer) {
        if let Some(value) = value {
            self.message(number, |out| write(out, value));
        }
    }

    fn repeated(&mut self, number: u32, list: &Value, write: Writer) {
        for item in list.items_at(&[]) {
            self.optional(number, Some(item), write);
        }
    }

    /// Writes a map, which gnostic holds as a list of names and values.
    fn named<'a>(&mut self, number: u32, entries: impl Iterator<Item = (&'a str, &'a Value)>, write: Writer) {
        for (name, value) in entries {
            self.message(number, |entry| {
                entry.bytes(1, name.as_bytes());
                entry.optional(2, Some(value), write);
            });
        }
    }

    fn extensions(&mut self, number: u32, object: &Value) {
        self.named(number, fields(object).filter(|(name, _)| name.starts_with("x-")), any);
    }
}
