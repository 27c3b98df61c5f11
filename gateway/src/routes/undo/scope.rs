//! Where to look for the objects that some deletions took with them.

use std::collections::{HashMap, HashSet};

use bcs_mesos::{Key, subject_of};
use bcs_model::status::Qualified;

use super::lifeline::Outline;

/// Which dependents come back with an owner that is no definition or namespace.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dependents {
    /// An operator can make all the others again.
    Secrets,
    /// All but those that Kubernetes' own controllers make again.
    All,
}

/// Where the objects can be that some deletions took.
pub(super) struct Scope {
    /// The uids of the definitions and of the namespaces, by name.
    definitions: HashMap<String, String>,
    namespaces: HashMap<String, String>,
    namespace_uids: HashSet<String>,
    /// The namespaces of the other objects, and so of their dependents. `None` if those can be anywhere.
    owners_namespaces: Option<HashSet<String>>,
    /// The only kind that is wanted, if any.
    pub(super) only: Option<Qualified<'static>>,
}

impl Scope {
    /// Of two holders with one name, the first counts.
    pub(super) fn of<'a>(causes: impl IntoIterator<Item = &'a Outline>, dependents: Dependents) -> Self {
        let mut scope = Self {
            definitions: HashMap::new(),
            namespaces: HashMap::new(),
            namespace_uids: HashSet::new(),
            owners_namespaces: Some(HashSet::new()),
            only: None,
        };
        for Outline { identity, uid, .. } in causes {
            if identity.is_definition() {
                scope.definitions.entry(identity.name.clone()).or_insert_with(|| uid.clone());
            }
            if identity.is_namespace() {
                scope.namespaces.entry(identity.name.clone()).or_insert_with(|| uid.clone());
                scope.namespace_uids.insert(uid.clone());
            } else if identity.namespace.is_empty() {
                scope.owners_namespaces = None;
            } else if let Some(namespaces) = &mut scope.owners_namespaces {
                namespaces.insert(identity.namespace.clone());
            }
        }
        if dependents == Dependents::Secrets && scope.definitions.is_empty() && scope.namespaces.is_empty() {
            scope.only = Some(Qualified { group: "", name: "secrets" });
        }
        scope
    }

    /// The same, with dependents in any namespace.
    pub(super) fn everywhere(self) -> Self {
        Self { owners_namespaces: None, ..self }
    }

    /// The uids of the definition and the namespace that hold an object, as far as they are in the scope.
    pub(super) fn holders_of(&self, key: Key) -> impl Iterator<Item = &String> {
        let definition = self.definitions.get(&key.resource().to_string());
        definition.into_iter().chain(key.namespace.and_then(|name| self.namespaces.get(name)))
    }

    /// Whether an object must be read, to see who owns it. A namespace can own objects anywhere.
    pub(super) fn may_include(&self, key: Key) -> bool {
        self.only.is_none_or(|only| only == key.resource())
            && (self.may_be_owned(key) || !self.namespaces.is_empty())
    }

    /// Whether an object is where a deleted object other than a namespace can have dependents.
    fn may_be_owned(&self, key: Key) -> bool {
        self.owners_namespaces.as_ref().is_none_or(|all| key.namespace.is_some_and(|name| all.contains(name)))
    }

    /// The uids of the holders and the owners that a removed object may have gone with.
    pub(super) fn owners_and_holders_of(&self, removed: &Outline) -> Vec<String> {
        let Some(key) = subject_of(&removed.version) else { return Vec::new() };
        let mut uids = Vec::from_iter(self.holders_of(key).cloned());
        if !uids.is_empty() || self.may_be_owned(key) {
            uids.extend(removed.owners.iter().cloned());
        } else {
            // Only a namespace can own an object here. Keeping the others would spend memory on other namespaces' churn.
            uids.extend(removed.owners.iter().filter(|uid| self.namespace_uids.contains(*uid)).cloned());
        }
        uids
    }

    /// Whether a pass has kept all the removals that this object's deletion may have caused.
    pub(super) fn covers_what_went_with(&self, deleted: &Outline) -> bool {
        let is_inside = |key| self.may_be_owned(key) || self.holders_of(key).next().is_some();
        !deleted.identity.is_definition_or_namespace() && subject_of(&deleted.version).is_some_and(is_inside)
    }
}
