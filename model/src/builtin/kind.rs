//! The description of a built-in kind, and the one strategy that follows such descriptions.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::check::{self, Checked, dotted};
use super::columns::{AGE, NAME, Printed, Row, plain};
use super::facts::Message;
use super::{Storage, Verbs, coerce, schema};
use crate::field::{FieldError, MAX_ERRORS};
use crate::json::{self, ValueExt};
use crate::names::{self, NameRule};
use crate::resource::{Column, FieldPaths, Names, Part, Resource, ResourceInfo, ScalePaths, Strategy, Write};
use crate::subresource::Subresource;

const GENERATION: &[&str] = &["metadata", "generation"];

/// What the generated table of facts cannot say about a kind. Start from [`Kind::new`], and set what differs.
#[derive(Debug)]
pub(super) struct Kind {
    pub group: &'static str,
    pub version: &'static str,
    pub name: &'static str,
    pub plural: &'static str,
    pub short_names: &'static [&'static str],
    pub categories: &'static [&'static str],
    pub namespaced: bool,
    pub name_rule: NameRule,
    pub deprecation: Option<&'static str>,
    pub status: StatusRule,
    /// The fields that a write to `/status` cannot change. `prepare` must restore all but `spec`.
    pub reset_by_status: FieldPaths,
    /// Whether it has the `scale` subresource, for its `spec.replicas`.
    pub scalable: bool,
    /// Its subresources besides `status` and `scale`.
    pub subresources: &'static [Subresource],
    /// Those of them that write `status`, as `/status` does.
    pub status_writers: &'static [Subresource],
    /// The fields whose change is a new generation. With none, the kind has no generations.
    pub generation: &'static [&'static str],
    pub verbs: Verbs,
    pub storage: Storage,
    /// The version that is stored, where that is not this one. `prepare`, the checks and the columns see
    /// objects in that version.
    pub stored_as: Option<Conversion>,
    pub selectable_fields: &'static [&'static str],
    /// The text of a selectable field that is not simply the value at its path.
    pub selectable_value: fn(&Value, &str) -> Option<String>,
    /// The other fields that `selectable_value` reads. It is not given any more.
    pub selectable_sources: &'static [&'static str],
    /// What Kubernetes' default admission plugins add, which mutating webhooks get to see.
    pub preset: fn(&mut Value, &Write),
    /// Runs after the status rule and before the generation is counted.
    pub prepare: fn(&mut Value, &Write),
    /// Checks the whole object on every write but those to `/status`.
    pub validate: fn(&Checked, &Write),
    /// Checks a write to `/status`.
    pub validate_status: fn(&Checked, &Write),
    /// Advice on a valid object, which the caller gets as `Warning` headers.
    pub warnings: fn(&Value, &Write) -> Vec<String>,
    pub columns: &'static [Printed],
}

/// Who writes `status`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum StatusRule {
    /// The kind has none.
    Absent,
    /// Only the `status` subresource.
    Subresource,
    /// The subresource, and whoever creates the object.
    SubresourceAndCreate,
}

/// The way to and from a kind's stored version.
#[derive(Clone, Copy, Debug)]
pub(super) struct Conversion {
    pub stored: &'static Kind,
    pub to_stored: fn(&mut Value),
    pub from_stored: fn(&mut Value),
}

impl Kind {
    /// A namespaced kind at `v1` with nothing special about it.
    pub(super) const fn new(group: &'static str, name: &'static str, plural: &'static str) -> Self {
        Self {
            group,
            version: "v1",
            name,
            plural,
            short_names: &[],
            categories: &[],
            namespaced: true,
            name_rule: names::dns_subdomain,
            deprecation: None,
            status: StatusRule::Absent,
            reset_by_status: &[&["spec"]],
            scalable: false,
            subresources: &[],
            status_writers: &[],
            generation: &[],
            verbs: Verbs::USUAL,
            storage: Storage::Versioned,
            stored_as: None,
            selectable_fields: &[],
            selectable_value: |_, _| None,
            selectable_sources: &[],
            preset: |_, _| {},
            prepare: |_, _| {},
            validate: |_, _| {},
            validate_status: |_, _| {},
            warnings: |_, _| Vec::new(),
            columns: &[NAME, AGE],
        }
    }

    pub(super) fn info(&self) -> ResourceInfo {
        let owned = |words: &[&str]| words.iter().map(|word| (*word).into()).collect();
        ResourceInfo {
            group: self.group.into(),
            version: self.version.into(),
            names: Names {
                plural: self.plural.into(),
                singular: self.name.to_lowercase(),
                short_names: owned(self.short_names),
                kind: self.name.into(),
                list_kind: format!("{}List", self.name),
                categories: owned(self.categories),
            },
            built_in: true,
            namespaced: self.namespaced,
            has_status: self.status != StatusRule::Absent,
            scale: self.scalable.then(|| ScalePaths {
                spec_replicas_path: ".spec.replicas".into(),
                status_replicas_path: ".status.replicas".into(),
                label_selector_path: Some(".spec.selector".into()),
            }),
            other_subresources: self.subresources,
            selectable_fields: owned(self.selectable_fields),
            deprecation: self.deprecation.map(String::from),
        }
    }

    /// `None` if the table of facts lacks the kind's type.
    pub(super) fn compile(&'static self) -> Option<Arc<Resource>> {
        let message = Message::of_kind(self.group, self.version, self.name)?;
        let stored = self.stored_as.map_or(self, |conversion| conversion.stored);
        let initial_status =
            Message::of_kind(stored.group, stored.version, stored.name)?.field("status").map(coerce::zero);
        let columns = self.columns.iter().map(Printed::declaration).collect();
        let strategy =
            Box::new(Builtin { kind: self, message, initial_status, columns, blank: coerce::blank(message) });
        Some(Arc::new(Resource { info: self.info(), schema: schema::of_message(message), strategy }))
    }
}

#[derive(Debug)]
struct Builtin {
    kind: &'static Kind,
    message: &'static Message,
    initial_status: Option<Value>,
    columns: Vec<Column>,
    blank: Value,
}

impl Builtin {
    /// The object in the stored version. It is copied only if that is another version.
    fn stored<'a>(&self, object: &'a Value) -> Cow<'a, Value> {
        let mut object = Cow::Borrowed(object);
        if let Some(conversion) = self.kind.stored_as {
            (conversion.to_stored)(object.to_mut());
        }
        object
    }

    fn writes_status(&self, write: &Write) -> bool {
        write.part.is_status()
            || self.kind.status_writers.iter().any(|subresource| write.part.is(subresource))
    }

    /// Keeps a write to `/status` from changing the spec, and any other write from changing the status.
    fn restore_other_part(&self, object: &mut Value, write: &Write) {
        if self.kind.status == StatusRule::Absent {
            return;
        }
        let Some(old) = write.old else {
            if self.kind.status != StatusRule::SubresourceAndCreate {
                object.put_at(&["status"], self.initial_status.as_ref());
            }
            return;
        };
        let restored = if self.writes_status(write) { "spec" } else { "status" };
        object.put_at(&[restored], old.get(restored));
    }

    /// Starts `metadata.generation` at 1, and raises it when an update changes a field that it counts.
    fn count_generation(&self, object: &mut Value, write: &Write) {
        let counted = self.kind.generation;
        let Some(old) = write.old else {
            if !counted.is_empty() {
                object.set_at(GENERATION, 1);
            }
            return;
        };
        if counted.is_empty() {
            return;
        }
        let changed = |path: &&str| dotted(object, path) != dotted(old, path);
        if !write.part.is_status() && counted.iter().any(changed) {
            let generation = old.at(GENERATION).and_then(Value::as_i64).unwrap_or_default();
            object.set_at(GENERATION, generation.saturating_add(1));
        } else {
            object.put_at(GENERATION, old.at(GENERATION));
        }
    }
}

/// What makes two errors the same fault. An item keeps its faults when it moves within its list.
fn fault(error: &FieldError) -> String {
    format!("{}: {}", error.field.replace(|letter: char| letter.is_ascii_digit(), ""), error.message())
}

impl Strategy for Builtin {
    fn normalise(&self, object: &mut Value) -> Result<Vec<String>, String> {
        coerce::object(self.message, object)
    }

    fn preset(&self, object: &mut Value, write: &Write) {
        if write.part == Part::Main {
            (self.kind.preset)(object, write);
        }
    }

    fn prepare(&self, object: &mut Value, write: &Write) {
        self.preset(object, write);
        let old = write.old.map(|old| self.stored(old));
        let write = &Write { old: old.as_deref(), ..*write };
        if let Some(conversion) = self.kind.stored_as {
            (conversion.to_stored)(object);
        }
        self.restore_other_part(object, write);
        (self.kind.prepare)(object, write);
        self.count_generation(object, write);
        if let Some(conversion) = self.kind.stored_as {
            (conversion.from_stored)(object);
        }
    }

    fn validate(&self, object: &Value, write: &Write) -> Vec<FieldError> {
        let old = write.old.map(|old| self.stored(old));
        let write = &Write { old: old.as_deref(), ..*write };
        let validate = if self.writes_status(write) { self.kind.validate_status } else { self.kind.validate };
        check::collect(&self.stored(object), |object| validate(object, write))
    }

    /// An earlier release made fewer checks, and what it stored must stay writable. So a fault that the stored object
    /// has too is only a warning.
    fn validate_ratcheting(
        &self,
        object: &Value,
        write: &Write,
        ratcheted: &mut Vec<String>,
    ) -> Vec<FieldError> {
        let errors = self.validate(object, write);
        let Some(old) = write.old else { return errors };
        if errors.is_empty() {
            return errors;
        }
        if !json::equal_except(&["metadata"], object, old) {
            // An object of a stand-in definition may have values of the wrong type. Correcting them is the only way to
            // make it usable, so none of its fields is immutable.
            if self.normalise(&mut old.clone()).is_err() {
                return self.validate(object, &Write { old: Some(object), ..*write });
            }
            // A list that was cut short may hide new faults behind the old ones.
            if errors.len() >= MAX_ERRORS {
                return errors;
            }
        }

        // What a subresource such as `resize` refuses to do is no fault of the stored object.
        let part = if self.writes_status(write) { write.part } else { Part::Main };
        let mut known: HashMap<_, usize> = HashMap::new();
        for error in self.validate(old, &Write { part, ..*write }) {
            *known.entry(fault(&error)).or_default() += 1;
        }
        let mut new = Vec::new();
        for error in errors {
            match known.get_mut(&fault(&error)) {
                Some(count @ 1..) => {
                    *count -= 1;
                    ratcheted.push(error.to_string());
                }
                _ => new.push(error),
            }
        }
        new
    }

    fn warnings(&self, object: &Value, write: &Write) -> Vec<String> {
        (self.kind.warnings)(object, write)
    }

    fn reset_by_status(&self) -> FieldPaths {
        self.kind.reset_by_status
    }

    fn blank(&self) -> &Value {
        &self.blank
    }

    fn name_rule(&self) -> NameRule {
        self.kind.name_rule
    }

    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn cells(&self, object: &Value, now: Timestamp) -> Vec<Value> {
        let row = Row { object: &self.stored(object), now };
        self.kind.columns.iter().map(|column| (column.cell)(&row)).collect()
    }

    fn selectable_sources(&self) -> &'static [&'static str] {
        self.kind.selectable_sources
    }

    fn selectable_value(&self, object: &Value, field: &str) -> String {
        (self.kind.selectable_value)(object, field).unwrap_or_else(|| plain(dotted(object, field)))
    }
}
