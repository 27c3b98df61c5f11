//! JSON and YAML, read as kube-apiserver and kubectl read them.
//!
//! Go holds a number as an `int64` or a `float64` and writes a whole float without its fraction, so
//! `1.0` and `1` are one value here too. A repeated key keeps its last value and is reported.

mod events;
mod json;
mod lines;
mod long_keys;
mod order;
mod scalar;
#[cfg(test)]
mod tests;
mod yaml;

use std::collections::HashSet;

use base64::engine::{Engine, GeneralPurpose, GeneralPurposeConfig};
use serde_json::{Number, Value};

pub use self::lines::field_lines;
use self::long_keys::WithExplicitKeys;
pub use self::order::key_positions;
use crate::field::{MAX_ERRORS, Path};

/// How deeply objects and lists may nest. It leaves room, below the 127 levels that common JSON readers
/// take, for `managedFields` and for the lists, tables and events that wrap an object.
pub const MAX_DEPTH: usize = 100;

/// How many levels deeper than the object itself its `managedFields` may nest, since they repeat its structure.
pub const MANAGED_FIELDS_DEPTH: usize = 5;

/// How deeply a list or a review may nest, given that it holds objects with their `managedFields`.
const MAX_WRAPPED_DEPTH: usize = 120;

/// Kubernetes reports no more repeated keys than this.
const MAX_DUPLICATES: usize = 100;

/// serde_json takes the text under this key for JSON, and parses it with no regard to depth. So no value may hold
/// the key, and text from outside is read into a [`Value`] only through this module.
const RESERVED_KEY: &str = "$serde_json::private::RawValue";

/// A request's body.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decoded {
    /// The decoded value.
    pub value: Value,
    /// The paths of repeated keys, such as `spec.ports[0].name`.
    pub duplicates: Vec<String>,
}

/// One of the values in a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Document {
    /// The line on which it starts, counted from 1.
    pub line: usize,
    /// The decoded value.
    pub value: Value,
}

/// Why text could not be read, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {cause}")]
pub struct Error {
    /// The line, counted from 1.
    pub line: usize,
    /// The column, counted from 1.
    pub column: usize,
    /// What is wrong there.
    pub cause: String,
}

impl Error {
    /// An error at the first character after `before`, which is the text up to that place.
    pub fn after(before: &str, cause: impl Into<String>) -> Self {
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        Self { line: before.matches('\n').count() + 1, column, cause: cause.into() }
    }
}

/// Reads a JSON body.
pub fn json(body: &[u8]) -> Result<Decoded, Error> {
    json::body(body, MAX_DEPTH)
}

/// Reads JSON that may wrap objects, such as another server's answer.
pub fn wrapping_json(text: &[u8]) -> Result<Value, Error> {
    json::body(text, MAX_WRAPPED_DEPTH).map(|decoded| decoded.value)
}

/// Reads the first document of a YAML body, by the rules of YAML 1.1: `yes` is true and `0644` is octal.
pub fn yaml(body: &[u8]) -> Result<Decoded, Error> {
    let text = utf8(body)?;
    // Clients label their JSON as YAML for server-side apply, and the JSON reader is many times faster.
    if text.starts_with('{')
        && let Ok(decoded) = json(body)
    {
        return Ok(decoded);
    }
    yaml::body(text)
}

/// Decodes base64 as Go does, which skips line breaks and ignores the spare bits at the end.
pub fn base64(text: &str) -> Option<Vec<u8>> {
    const LENIENT: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
    );
    LENIENT.decode(text.replace(['\r', '\n'], "")).ok()
}

/// Reads JSON values that follow one another. A key repeated with another value is an error.
pub fn json_documents(text: &str) -> Result<Vec<Document>, Error> {
    json::documents(text)
}

/// Reads every document of a YAML stream. A key repeated with another value is an error.
pub fn yaml_documents(text: &str) -> Result<Vec<Document>, Error> {
    yaml::documents(text)
}

/// The bytes as text, or the place where they stop being UTF-8.
pub fn utf8(bytes: &[u8]) -> Result<&str, Error> {
    str::from_utf8(bytes).map_err(|_| {
        let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        Error::after(valid, "the text is not UTF-8")
    })
}

/// Writes YAML that [`yaml`] and kubectl read back as the same value.
pub fn to_yaml(value: &Value) -> String {
    // JSON is YAML too, and the writer has no reason to refuse what JSON can hold.
    serde_saphyr::to_string(&WithExplicitKeys(value)).unwrap_or_else(|_| format!("{value}\n"))
}

/// How deeply a value nests: 0 for a scalar, 1 for an empty object.
pub fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// Refuses a value that holds the reserved key. Call it on a value that this module did not read, such as
/// the result of a patch.
pub fn check_keys(value: &Value) -> Result<(), String> {
    match value {
        Value::Array(items) => items.iter().try_for_each(check_keys),
        Value::Object(fields) => {
            fields.iter().try_for_each(|(key, value)| check_key(key).and_then(|()| check_keys(value)))
        }
        _ => Ok(()),
    }
}

fn check_key(key: &str) -> Result<(), String> {
    if key == RESERVED_KEY { Err(format!("the key {key:?} is reserved")) } else { Ok(()) }
}

/// What becomes of a repeated key.
enum Repeats {
    /// In a request's body the last value wins, and these paths are reported.
    Noted(Vec<String>),
    /// In a file, a second value that differs would silently undo the first.
    MustAgree,
}

impl Repeats {
    fn note(&mut self, path: &Path) {
        if let Self::Noted(paths) = self
            && paths.len() < MAX_ERRORS
        {
            paths.push(path.to_string());
        }
    }

    fn check(&self, path: &Path, earlier: &Value, later: &Value) -> Result<(), String> {
        if matches!(self, Self::MustAgree) && earlier != later {
            return Err(format!("the key {:?} is given twice, with different values", path.to_string()));
        }
        Ok(())
    }

    fn into_paths(self) -> Vec<String> {
        let Self::Noted(paths) = self else { return Vec::new() };
        let mut seen = HashSet::new();
        paths.into_iter().filter(|path| seen.insert(path.clone())).take(MAX_DUPLICATES).collect()
    }
}

fn too_deep() -> String {
    format!("objects and lists are nested more than {MAX_DEPTH} deep")
}

/// A float as it comes back from Go: whole ones that fit an `int64` are integers. `None` unless finite.
fn number(float: f64) -> Option<Number> {
    // Going through the shortest decimal form gives the digits that Go writes for floats above 2^53.
    if float.fract() == 0.0
        && float.abs() < 1e19
        && let Ok(whole) = float.to_string().parse::<i64>()
    {
        return Some(whole.into());
    }
    Number::from_f64(float)
}
