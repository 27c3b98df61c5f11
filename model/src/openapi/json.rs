//! A document in JSON, with every object's keys in sorted order.

use serde_json::Value;

use super::{Dialect, info};

/// One entry of the document's paths or schemas, with a comma after it.
pub(super) fn entry(name: &str, value: &Value) -> Vec<u8> {
    format!("{}:{value},", Value::from(name)).into_bytes()
}

/// The pieces of the document that holds these entries.
pub(super) fn document(dialect: Dialect, paths: Vec<Vec<u8>>, schemas: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
    let info = info();
    let (start, middle, end) = match dialect {
        Dialect::V2 => {
            (r#"{"definitions":{"#, format!(r#"}},"info":{info},"paths":{{"#), r#"},"swagger":"2.0"}"#)
        }
        Dialect::V3 => (
            r#"{"components":{"schemas":{"#,
            format!(r#"}}}},"info":{info},"openapi":"3.0.0","paths":{{"#),
            "}}",
        ),
    };
    let mut pieces = vec![start.into()];
    pieces.extend(without_last_comma(schemas));
    pieces.push(middle.into());
    pieces.extend(without_last_comma(paths));
    pieces.push(end.into());
    pieces
}

fn without_last_comma(mut entries: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
    if let Some(last) = entries.last_mut() {
        last.pop();
    }
    entries
}
