//! Filling in what an object leaves out.

use std::sync::Arc;

use serde_json::Value;

use super::{Additional, Schema};
use crate::field::Path;
use crate::meta;

impl Schema {
    /// Gives missing fields and stray nulls their defaults, and those defaults their own.
    pub(crate) fn apply_defaults(&self, value: &mut Value) {
        if let (Value::Null, false, Some(default)) = (&value, self.nullable, &self.default) {
            *value = default.clone();
        }
        match (value, &self.items) {
            (Value::Object(object), _) => {
                for (name, field) in &self.properties {
                    if let Some(default) = field.default.as_ref().filter(|_| !object.contains_key(name)) {
                        object.insert(name.clone(), default.clone());
                    }
                }
                for (name, value) in object.iter_mut().filter(|(_, value)| may_change(value)) {
                    if let Some(field) = self.field(name) {
                        field.apply_defaults(value);
                    }
                }
            }
            (Value::Array(items), Some(schema)) => {
                items.iter_mut().for_each(|item| schema.apply_defaults(item))
            }
            _ => {}
        }
    }

    /// Defaults are applied after pruning, so they are pruned beforehand. Definition checks leave
    /// unknown fields in defaults below a map and in embedded metadata.
    pub(crate) fn prune_defaults(&mut self) {
        if let Some(mut default) = self.default.take() {
            // A default's stray nulls are kept, and go only when the object is stored.
            if !self.prune(&mut default.clone()).is_empty() {
                self.prune(&mut default);
            }
            let _ = self.coerce_embedded(&mut default, &Path::Root);
            self.default = Some(default);
        }
        let entries = match &mut self.additional_properties {
            Additional::Schema(entries) => Some(entries),
            _ => None,
        };
        self.items.iter_mut().chain(entries).for_each(|child| Arc::make_mut(child).prune_defaults());
        for (name, field) in &mut self.properties {
            let field = Arc::make_mut(field);
            if self.embedded_resource && name == "metadata" {
                field.prune_metadata_defaults();
            } else {
                field.prune_defaults();
            }
        }
    }

    fn prune_metadata_defaults(&mut self) {
        let coerced = |mut metadata: Value| meta::coerce(&mut metadata, &Path::Root).ok().map(|_| metadata);
        self.default = self.default.take().and_then(coerced);
        for (name, field) in &mut self.properties {
            let field = Arc::make_mut(field);
            let alone = field.default.take().map(|default| Value::from_iter([(name, default)]));
            field.default =
                alone.and_then(coerced).and_then(|mut metadata| metadata.get_mut(name).map(Value::take));
        }
    }
}

fn may_change(value: &Value) -> bool {
    matches!(value, Value::Null | Value::Object(_) | Value::Array(_))
}
