//! Direct reads of a cluster's objects, for callers that need no Kubernetes request, such as authorisation.

use bcs_model::rbac;
use bcs_store::{Revision, Snapshot};
use serde_json::Value;

use crate::key::Key;
use crate::{key, stored};

/// A cluster's objects at one revision, as they are stored: at their storage version, write-only fields included.
#[derive(Clone, Debug)]
pub struct Objects(pub(crate) Snapshot);

impl Objects {
    /// The revision of the last change that they include.
    pub fn revision(&self) -> Revision {
        self.0.revision()
    }

    /// Only the objects that have not been written since a revision.
    pub fn unchanged_since(&self, revision: Revision) -> impl rbac::Stored {
        Unchanged { snapshot: &self.0, revision }
    }

    /// One object, if it exists.
    pub fn get(&self, group: &str, plural: &str, namespace: Option<&str>, name: &str) -> Option<Value> {
        let entry = self.0.get(&key::of_object(group, plural, namespace, name))?;
        stored::decode(entry).ok()
    }

    /// Every object's key and JSON.
    pub fn all(&self) -> impl Iterator<Item = (Key<'_>, &[u8])> {
        self.0.range(key::OBJECTS, None).filter_map(|entry| Some((Key::parse(&entry.key)?, &*entry.body)))
    }

    /// A kind's objects in one namespace, or in all.
    pub fn list(&self, group: &str, plural: &str, namespace: Option<&str>) -> Vec<Value> {
        let entries = self.0.range(&key::of_collection(group, plural, namespace), None);
        entries.filter_map(|entry| stored::decode(entry).ok()).collect()
    }
}

impl rbac::Stored for Objects {
    fn json(&self, group: &str, plural: &str, namespace: Option<&str>, name: &str) -> Option<&[u8]> {
        let entry = self.0.get(&key::of_object(group, plural, namespace, name))?;
        Some(&entry.body)
    }

    fn all_json(&self, group: &str, plural: &str, namespace: Option<&str>) -> Vec<&[u8]> {
        let entries = self.0.range(&key::of_collection(group, plural, namespace), None);
        entries.map(|entry| &*entry.body).collect()
    }
}

/// The objects of a snapshot whose last write was at `revision` or before.
struct Unchanged<'a> {
    snapshot: &'a Snapshot,
    revision: Revision,
}

impl rbac::Stored for Unchanged<'_> {
    fn json(&self, group: &str, plural: &str, namespace: Option<&str>, name: &str) -> Option<&[u8]> {
        let entry = self.snapshot.get(&key::of_object(group, plural, namespace, name))?;
        if entry.revision <= self.revision { Some(&entry.body) } else { None }
    }

    fn all_json(&self, group: &str, plural: &str, namespace: Option<&str>) -> Vec<&[u8]> {
        let entries = self.snapshot.range(&key::of_collection(group, plural, namespace), None);
        entries.filter(|entry| entry.revision <= self.revision).map(|entry| &*entry.body).collect()
    }
}
