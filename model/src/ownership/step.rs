//! One step of a path as `fieldsV1` spells it: `f:name`, `k:{"port":80}` or `v:"value"`.
//!
//! Every step has a single spelling, so steps are compared as text.

use std::fmt::Write;

use serde_json::Value;

use crate::codec;

pub(super) fn field(name: &str) -> String {
    let mut step = String::with_capacity(name.len() + 2);
    step.push_str("f:");
    step.push_str(name);
    step
}

pub(super) fn field_name(step: &str) -> Option<&str> {
    step.strip_prefix("f:")
}

/// The step to the list item that has these keys, which are sorted by name.
pub(super) fn keyed(keys: &[(&str, &Value)]) -> String {
    let mut step = Vec::with_capacity(48);
    step.extend(b"k:{");
    for (index, (name, value)) in keys.iter().enumerate() {
        step.extend((index > 0).then_some(b','));
        // Writing JSON to memory cannot fail.
        _ = serde_json::to_writer(&mut step, name);
        step.push(b':');
        _ = serde_json::to_writer(&mut step, value);
    }
    step.push(b'}');
    escape_as_go(String::from_utf8(step).unwrap_or_default())
}

/// The step to this member of a set.
pub(super) fn valued(value: &Value) -> String {
    escape_as_go(format!("v:{value}"))
}

/// Go's JSON encoder also escapes the characters that are special in HTML.
pub(super) fn escape_as_go(json: String) -> String {
    const SPECIAL: [char; 5] = ['<', '>', '&', '\u{2028}', '\u{2029}'];
    if !json.contains(SPECIAL) {
        return json;
    }
    json.chars().fold(String::new(), |mut escaped, character| {
        if SPECIAL.contains(&character) {
            _ = write!(escaped, "\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
        escaped
    })
}

/// A client's text that is not a step.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Malformed;

/// The single spelling of a step that a client wrote, or `None` for a sort of step that is yet to be invented.
pub(super) fn respell(step: &str) -> Result<Option<String>, Malformed> {
    let (sort, text) = step.split_once(':').filter(|(sort, _)| sort.len() == 1).ok_or(Malformed)?;
    match (sort, codec::wrapping_json(text.as_bytes())) {
        ("f", _) => Ok(Some(step.into())),
        ("k", Ok(value @ Value::Object(_))) | ("v", Ok(value)) => {
            Ok(Some(escape_as_go(format!("{sort}:{value}"))))
        }
        ("i", Ok(index)) if index.is_i64() => Ok(Some(format!("i:{index}"))),
        ("k" | "v" | "i", _) => Err(Malformed),
        _ => Ok(None),
    }
}

/// A step as messages show it: `.name`, `[port=80]` or `[="value"]`.
pub(super) fn display(step: &str) -> String {
    let (sort, text) = step.split_once(':').unwrap_or(("f", step));
    match (sort, codec::wrapping_json(text.as_bytes())) {
        ("k", Ok(Value::Object(keys))) => {
            let keys: Vec<_> = keys.iter().map(|(name, value)| format!("{name}={value}")).collect();
            format!("[{}]", keys.join(","))
        }
        ("v", Ok(value)) => format!("[={value}]"),
        ("i", _) => format!("[{text}]"),
        _ => format!(".{text}"),
    }
}
