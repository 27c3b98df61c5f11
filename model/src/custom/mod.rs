//! How objects of a custom kind are pruned, defaulted and validated.

mod cost;
mod finalizers;
mod scale;

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use crate::cel;
use crate::field::{FieldError, Path, Problem};
use crate::json::ValueExt;
use crate::resource::{Column, Resource, ResourceInfo, ScalePaths, Strategy, Write};
use crate::schema::effort::Allowance;
use crate::schema::{ListType, Schema};
use crate::table::PrinterColumns;

const GENERATION: &[&str] = &["metadata", "generation"];

/// One version of a custom kind.
pub(crate) fn resource(info: ResourceInfo, schema: Arc<Schema>, printer_columns: &[Value]) -> Resource {
    let columns = PrinterColumns::compile(printer_columns);
    let strategy = Custom {
        is_costly: schema.any(cost::has_costly_checks) || columns.is_costly(),
        has_quick_check: !schema.any(cost::is_wide) && !columns.is_costly(),
        has_defaults: schema.any(|node| node.default.is_some()),
        has_null_defaults: schema.any(|node| node.default.as_ref().is_some_and(holds_null)),
        has_embedded: schema.any(|node| node.embedded_resource),
        has_unique_lists: schema.any(|node| node.list_type != ListType::Atomic),
        rules: cel::Validator::compile(&schema),
        schema: schema.clone(),
        has_status: info.has_status,
        scale: info.scale.clone(),
        columns,
    };
    Resource { info, schema, strategy: Box::new(strategy) }
}

#[derive(Debug)]
struct Custom {
    schema: Arc<Schema>,
    // Each of these saves a walk over every object of a kind that has none.
    has_defaults: bool,
    has_null_defaults: bool,
    has_embedded: bool,
    has_unique_lists: bool,
    rules: Option<cel::Validator>,
    is_costly: bool,
    has_quick_check: bool,
    has_status: bool,
    scale: Option<ScalePaths>,
    columns: PrinterColumns,
}

impl Strategy for Custom {
    fn normalise(&self, object: &mut Value) -> Result<Vec<String>, String> {
        let mut unknown = self.schema.prune_resource(object);
        if self.has_embedded {
            let mut in_metadata =
                self.schema.coerce_embedded(object, &Path::Root).map_err(|error| error.to_string())?;
            in_metadata.sort_unstable();
            unknown.extend(in_metadata);
        }
        if self.has_defaults {
            self.schema.apply_defaults(object)?;
        }
        Ok(unknown)
    }

    fn enforces_types(&self) -> bool {
        false
    }

    fn normalise_stored(&self, object: &mut Value) -> Result<(), String> {
        self.schema.prune_resource(object);
        self.schema.mend_embedded(object);
        // With too many defaults it gets those that fit, and can still be listed and deleted.
        let _ = self.schema.apply_defaults(object);
        Ok(())
    }

    /// Nothing is pruned yet, so a null that an apply leaves in a field that allows none is refused.
    fn default_applied(&self, object: &mut Value) -> Result<(), String> {
        self.schema.apply_defaults(object)
    }

    fn prepare(&self, object: &mut Value, write: &Write) {
        if let Some(old) = write.old
            && write.part.is_status()
        {
            return keep_only_status(object, old);
        }
        if self.has_status {
            object.put_at(&["status"], write.old.and_then(|old| old.get("status")));
        }
        count_generation(object, write.old, |new, old| content(new).ne(content(old)));
    }

    fn validate(&self, object: &Value, write: &Write) -> Vec<FieldError> {
        self.validate_ratcheting(object, write, &mut Vec::new())
    }

    fn validate_ratcheting(
        &self,
        object: &Value,
        write: &Write,
        ratcheted: &mut Vec<String>,
    ) -> Vec<FieldError> {
        let mut errors = self.validate_schema(object, write, Allowance::Full);

        // Run the CEL rules, if the object is sound enough for them.
        let Some(rules) = &self.rules else { return errors };
        if object.name().is_empty() || errors.iter().any(blocks_rules) {
            errors.push(
                FieldError::new(
                    Problem::Invalid,
                    Path::Root,
                    "some validation rules were not checked because the object was invalid; \
                 correct the existing errors to complete validation",
                )
                .showing(Value::Null),
            );
            return errors;
        }
        let verdict = rules.judge(object, write.old, &Path::Root);
        errors.extend(verdict.errors);
        ratcheted.extend(verdict.ratcheted.iter().map(ToString::to_string));
        errors
    }

    fn complete(&self, object: &mut Value) {
        if self.has_null_defaults {
            self.schema.prune_resource(object);
        }
        let has_default_status =
            self.schema.properties.get("status").is_some_and(|status| status.default.is_some());
        if has_default_status && object.get("status").is_none() {
            // This fails only if there are too many defaults, and then the object is too large to be stored.
            let _ = self.schema.apply_defaults(object);
        }
    }

    fn warnings(&self, object: &Value, write: &Write) -> Vec<String> {
        finalizers::warnings(object, write.old)
    }

    fn columns(&self) -> &[Column] {
        self.columns.columns()
    }

    fn cells(&self, object: &Value, now: Timestamp) -> Vec<Value> {
        self.columns.cells(object, now)
    }

    fn cell_sources(&self) -> Option<Vec<Vec<&str>>> {
        Some(self.columns.sources())
    }

    fn is_costly(&self) -> bool {
        self.is_costly
    }

    fn has_quick_check(&self) -> bool {
        self.has_quick_check
    }

    fn passes_quick_check(&self, object: &Value, write: &Write) -> bool {
        !object.name().is_empty()
            && self.validate_schema(object, write, Allowance::Quick).is_empty()
            && self.rules.as_ref().is_none_or(|rules| rules.holds_quickly(object, write.old))
    }
}

impl Custom {
    /// Everything but the CEL rules.
    fn validate_schema(&self, object: &Value, write: &Write, allowance: Allowance) -> Vec<FieldError> {
        // Check the part that the write may change against the schema.
        let mut errors = if write.part.is_status() {
            self.validate_status(object, write.old, allowance)
        } else {
            self.validate_whole(object, write.old, allowance)
        };
        if let Some(paths) = &self.scale {
            scale::validate_status(paths, object, &mut errors);
        }

        // Refuse repeated items in sets and maps, unless the old object already had some.
        if self.has_unique_lists {
            let repeats = self.schema.validate_lists(object);
            if !repeats.is_empty() && write.old.is_none_or(|old| self.schema.validate_lists(old).is_empty()) {
                errors.extend(repeats);
            }
        }
        errors
    }

    fn validate_whole(&self, object: &Value, old: Option<&Value>, allowance: Allowance) -> Vec<FieldError> {
        let mut errors = self.schema.validate(object, old, &Path::Root, allowance);
        if let Some(paths) = &self.scale {
            scale::validate_spec(paths, object, &mut errors);
        }
        if self.has_embedded {
            errors.extend(self.schema.validate_embedded(object, &Path::Root));
        }
        errors
    }

    fn validate_status(&self, object: &Value, old: Option<&Value>, allowance: Allowance) -> Vec<FieldError> {
        let Some(schema) = self.schema.properties.get("status") else { return Vec::new() };
        let Some(status) = object.get("status") else { return Vec::new() };
        // A missing status reads as null, so an applied null leaves it unchanged and is excused.
        schema.validate(status, old.map(|old| &old["status"]), &Path::new("status"), allowance)
    }
}

/// Rules were type-checked and costed against the schema, so they cannot run on what breaks its shape or sizes.
fn blocks_rules(error: &FieldError) -> bool {
    use Problem::{NotSupported, Required, TooLong, TooMany, TypeInvalid};
    matches!(error.problem, NotSupported | Required | TooLong | TooMany | TypeInvalid)
}

fn holds_null(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(holds_null),
        Value::Object(fields) => fields.values().any(holds_null),
        other => other.is_null(),
    }
}

/// An object's top-level fields without its metadata.
fn content(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten().filter(|(name, _)| *name != "metadata")
}

/// Starts `metadata.generation` at 1, and raises it when an update changes what it counts.
pub(crate) fn count_generation(object: &mut Value, old: Option<&Value>, changed: fn(&Value, &Value) -> bool) {
    let Some(old) = old else {
        return object.set_at(GENERATION, 1);
    };
    let mut generation = old.at(GENERATION).and_then(Value::as_i64).unwrap_or(1);
    if changed(object, old) {
        generation = generation.saturating_add(1);
    }
    object.set_at(GENERATION, generation);
}

/// Restores all of the old object but its status and the record of who owns which field.
fn keep_only_status(object: &mut Value, old: &Value) {
    let mut written = std::mem::replace(object, old.clone());
    for path in [&["status"][..], &["metadata", "managedFields"]] {
        match written.remove_at(path) {
            Some(value) => object.set_at(path, value),
            None => drop(object.remove_at(path)),
        }
    }
}
