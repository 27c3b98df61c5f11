//! The columns of `kubectl get`, and what their cells are made from.

use jiff::Timestamp;
use serde_json::Value;

use super::check::dotted;
use crate::resource::Column;

/// A column and how to fill it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Printed {
    name: &'static str,
    ty: &'static str,
    format: &'static str,
    wide: bool,
    pub cell: fn(&Row) -> Value,
}

pub(super) const NAME: Printed = column("Name", |row| row.text("metadata.name").into()).of_names();
pub(super) const AGE: Printed = column("Age", |row| row.age("metadata.creationTimestamp").into());

/// What Kubernetes shows in place of an age for a kind that has no columns of its own.
pub(super) const CREATED_AT: Printed =
    column("Created At", |row| row.text("metadata.creationTimestamp").into()).typed("date");

/// A column of strings that is always shown.
pub(super) const fn column(name: &'static str, cell: fn(&Row) -> Value) -> Printed {
    Printed { name, ty: "string", format: "", wide: false, cell }
}

impl Printed {
    /// Shown only with `-o wide`.
    pub(super) const fn wide(self) -> Self {
        Self { wide: true, ..self }
    }

    /// Declared as this type. Kubernetes declares many columns of numbers as strings.
    pub(super) const fn typed(self, ty: &'static str) -> Self {
        Self { ty, ..self }
    }

    /// Declared with the format `name`.
    pub(super) const fn of_names(self) -> Self {
        Self { format: "name", ..self }
    }

    pub(super) fn declaration(&self) -> Column {
        Column {
            name: self.name.into(),
            ty: self.ty.into(),
            format: self.format.into(),
            description: String::new(),
            priority: self.wide.into(),
        }
    }
}

/// An object being printed. Paths are dotted, and a missing field reads as zero.
pub(super) struct Row<'a> {
    pub object: &'a Value,
    pub now: Timestamp,
}

impl<'a> Row<'a> {
    pub(super) fn get(&self, path: &str) -> &'a Value {
        dotted(self.object, path)
    }

    pub(super) fn text(&self, path: &str) -> &'a str {
        self.get(path).as_str().unwrap_or_default()
    }

    pub(super) fn int(&self, path: &str) -> i64 {
        self.get(path).as_i64().unwrap_or_default()
    }

    pub(super) fn items(&self, path: &str) -> &'a [Value] {
        self.get(path).as_array().map_or(&[], Vec::as_slice)
    }

    pub(super) fn flag(&self, path: &str) -> Value {
        (*self.get(path) == true).into()
    }

    /// The size of a list or map.
    pub(super) fn count(&self, path: &str) -> usize {
        self.get(path).as_object().map_or(self.items(path).len(), |entries| entries.len())
    }

    pub(super) fn time(&self, path: &str) -> Option<Timestamp> {
        self.text(path).parse().ok()
    }

    pub(super) fn age(&self, path: &str) -> String {
        self.time(path).map_or_else(|| "<unknown>".into(), |since| crate::table::age(since, self.now))
    }
}

/// `text`, or a placeholder such as `<none>` if it is empty.
pub(super) fn or(text: impl AsRef<str>, placeholder: &str) -> Value {
    if text.as_ref().is_empty() { placeholder } else { text.as_ref() }.into()
}

pub(super) fn join(parts: impl IntoIterator<Item = impl Into<String>>, separator: &str) -> String {
    parts.into_iter().map(Into::into).collect::<Vec<_>>().join(separator)
}

/// A string without quotes, a number as written, or nothing for null.
pub(super) fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// The first three of `total` things, and how many more there are.
pub(super) fn first_few(things: Vec<String>, total: usize) -> String {
    let shown = join(things.into_iter().take(3), ",");
    if total > 3 { format!("{shown} + {} more...", total - 3) } else { shown }
}

/// The entry of `status.conditions` with this type.
pub(crate) fn condition<'a>(object: &'a Value, ty: &str) -> Option<&'a Value> {
    object["status"]["conditions"].as_array()?.iter().find(|condition| condition["type"] == ty)
}

/// Whether the condition of this type has the status `True`.
pub(crate) fn is_true(object: &Value, condition_type: &str) -> bool {
    condition(object, condition_type).is_some_and(|condition| condition["status"] == "True")
}
