//! Kinds that a program declares for its own use, in place of stored definitions.

use std::sync::Arc;

use bcs_model::codec;
use bcs_model::definition::Definition;
use bcs_model::field::FieldError;
use bcs_model::json::ValueExt;
use bcs_model::meta::LAST_APPLIED;
use bcs_model::status::Status;
use bcs_store::Transaction;
use serde_json::Value;

use crate::kind::{Kind, Origin};
use crate::{failure, stored};

/// A kind of a reserved cluster.
pub struct FixedKind {
    /// A cluster-scoped `apiextensions.k8s.io/v1` definition with one version.
    pub definition: Value,
    /// A field that is never served and that a write may leave out to keep it. Objects of such a kind are
    /// encrypted and have no history.
    pub write_only: Option<&'static [&'static str]>,
    /// Checks beyond the schema's, given the new object and the old.
    pub check: fn(&Value, Option<&Value>) -> Vec<FieldError>,
    /// Further checks of a write that leaves the write-only field out, given the new object and the old.
    pub check_omission: fn(&Value, &Value) -> Vec<FieldError>,
    /// What is deleted in the same commit as an object of this kind.
    pub dependents: &'static [Dependents],
}

/// Objects of another kind of the same reserved cluster, which must not outlast the object that they name.
pub struct Dependents {
    /// Their kind's plural.
    pub plural: &'static str,
    /// Whether the first object, which is of that kind, goes with the second.
    pub goes_with: fn(&Value, &Value) -> bool,
}

impl FixedKind {
    pub(crate) fn compile(mut self) -> Result<Arc<Kind>, Status> {
        bcs_model::definition::resource()
            .strategy
            .normalise(&mut self.definition)
            .map_err(failure::internal)?;
        let storage = Definition::compile(&self.definition).map_err(failure::internal)?.storage;
        Ok(Arc::new(Kind::new(storage.clone(), storage, Origin::Fixed(self))))
    }

    /// Reads each dependent kind whole, so the commit also fails if a dependent has been added meanwhile.
    pub(crate) fn delete_dependents(
        &self,
        object: &Value,
        kinds: &[Arc<Kind>],
        transaction: &mut Transaction,
    ) {
        for Dependents { plural, goes_with } in self.dependents {
            let Some(kind) = kinds.iter().find(|kind| kind.info().names.plural == *plural) else { continue };
            for entry in transaction.range(&kind.prefix) {
                if stored::decode(&entry).is_ok_and(|dependent| goes_with(&dependent, object)) {
                    transaction.delete(&entry.key, entry.body.clone(), kind.class);
                }
            }
        }
    }

    /// Must be asked before [`Self::keep_write_only`], which hides whether the write gave the field.
    pub(crate) fn omission_errors(&self, object: &Value, stored: Option<&Value>) -> Vec<FieldError> {
        match (self.write_only, stored) {
            (Some(path), Some(stored)) if object.at(path).is_none() => (self.check_omission)(object, stored),
            _ => Vec::new(),
        }
    }

    /// Carries the write-only field over from the stored object, and takes it out of kubectl's copy.
    pub(crate) fn keep_write_only(&self, object: &mut Value, stored: Option<&Value>) {
        let Some(path) = self.write_only else { return };
        if let (None, Some(kept)) = (object.at(path), stored.and_then(|stored| stored.at(path))) {
            object.set_at(path, kept.clone());
        }
        if let Some(copy) = object.at_mut(&["metadata", "annotations", LAST_APPLIED]) {
            let mut applied =
                codec::wrapping_json(copy.str_at(&[]).as_bytes()).unwrap_or_else(|_| serde_json::json!({}));
            applied.remove_at(path);
            *copy = format!("{applied}\n").into();
        }
    }

    /// Keeps the write-only field's value out of messages about it or about what holds it.
    pub(crate) fn conceal(&self, errors: &mut [FieldError]) {
        let Some(path) = self.write_only.map(|path| path.join(".")) else { return };
        for error in errors {
            if error.field.starts_with(&path) || error.value.as_ref().is_some_and(Value::is_object) {
                error.value = None;
            }
        }
    }
}
