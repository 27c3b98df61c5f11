//! Kinds that a program declares for its own use, in place of stored definitions.

use bcs_model::field::FieldError;
use serde_json::Value;

/// A kind of a reserved cluster. Pass all of them to [`Mesos::reserved`](crate::Mesos::reserved).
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
    /// Adds what is not stored with an object, each time that it is served.
    pub complete: Option<Completion>,
}

/// A change to an object on its way to a reader.
pub type Completion = Box<dyn Fn(&mut Value) + Send + Sync>;

/// Objects of another kind of the same reserved cluster, which must not outlast the object that they name.
pub struct Dependents {
    /// Their kind's plural.
    pub plural: &'static str,
    /// Whether the first object, which is of that kind, goes with the second.
    pub goes_with: fn(&Value, &Value) -> bool,
}
