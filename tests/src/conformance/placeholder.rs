//! What `$name` and `${…}` mean in a case.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::kinds::Kind;

/// `$name`, `$plural@version`, `${answer.path}` and `${text*count}`.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$(?:(?<name>[a-zA-Z]+)(?:@(?<version>\w+))?|\{(?<text>[^{}]+)\*(?<count>\d+)\}|\{(?<path>[^{}]+)\})")
        .expect("a valid pattern")
});

/// The names that one case can use. Any other `$`, as in `$patch` or a pattern, stays as it is.
#[derive(Clone, Debug, Default)]
pub(super) struct Placeholders {
    pub constants: BTreeMap<&'static str, String>,
    /// A later kind hides an earlier one of the same plural.
    pub kinds: Vec<Kind>,
    pub answers: BTreeMap<String, Value>,
}

impl Placeholders {
    pub(super) fn constant(&self, name: &str) -> &str {
        self.constants.get(name).map_or("", String::as_str)
    }

    /// The kind that a path starts with, and the rest of the path.
    pub(super) fn kind_of<'a>(&self, path: &'a str) -> Option<(Kind, &'a str)> {
        let found = PLACEHOLDER.captures_at(path, 0)?;
        Some((self.kind(&found)?, path.strip_prefix(&found[0])?))
    }

    fn kind(&self, found: &Captures) -> Option<Kind> {
        let name = found.name("name")?.as_str();
        let mut kind = self.kinds.iter().rfind(|kind| kind.plural == name)?.clone();
        if let Some(version) = found.name("version") {
            kind.version = version.as_str().into();
        }
        Some(kind)
    }

    fn resolve(&self, found: &Captures) -> Option<Value> {
        if let Some(kind) = self.kind(found) {
            Some(kind.collection(self.constant("ns")).into())
        } else if let Some(name) = found.name("name") {
            Some(self.constants.get(name.as_str())?.as_str().into())
        } else if let Some(text) = found.name("text") {
            Some(text.as_str().repeat(found["count"].parse().ok()?).into())
        } else {
            let mut keys = found["path"].split('.');
            let answer = self.answers.get(keys.next()?)?;
            let value =
                keys.fold(answer, |value, key| key.parse().map_or(&value[key], |at: usize| &value[at]));
            Some(value.clone())
        }
    }

    pub(super) fn text(&self, text: &str) -> String {
        let replaced = PLACEHOLDER.replace_all(text, |found: &Captures| match self.resolve(found) {
            Some(Value::String(text)) => text,
            Some(other) => other.to_string(),
            None => found[0].to_owned(),
        });
        replaced.into_owned()
    }

    /// A string that is one placeholder takes that value, whatever its type.
    pub(super) fn value(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => {
                let whole = PLACEHOLDER.captures(text).filter(|found| found[0].len() == text.len());
                whole.and_then(|found| self.resolve(&found)).unwrap_or_else(|| self.text(text).into())
            }
            Value::Array(items) => items.iter().map(|item| self.value(item)).collect(),
            Value::Object(fields) => {
                fields.iter().map(|(key, field)| (self.text(key), self.value(field))).collect()
            }
            other => other.clone(),
        }
    }
}
