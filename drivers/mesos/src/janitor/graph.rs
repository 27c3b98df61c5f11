//! Who owns whom and what is being deleted, as of one point in the log, and what that calls to be reviewed.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use bcs_model::meta::ORPHAN_FINALIZER;
use bcs_store::Entry;
use serde::Deserialize;

use crate::key::{self, Key};
use crate::stored;

/// The part of an object's metadata that decides its fate.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Ties {
    pub uid: String,
    pub owner_references: Vec<Owner>,
    deletion_timestamp: Option<String>,
    finalizers: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Owner {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
    pub block_owner_deletion: bool,
}

impl Owner {
    pub(super) fn group_and_version(&self) -> (&str, &str) {
        self.api_version.split_once('/').unwrap_or(("", &self.api_version))
    }
}

impl Ties {
    pub(super) fn of(entry: &Entry) -> Self {
        #[derive(Deserialize)]
        struct Object {
            metadata: Ties,
        }
        serde_json::from_slice(&entry.body).map(|object: Object| object.metadata).unwrap_or_default()
    }

    pub(super) fn is_terminating(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    /// Whether the object is being deleted and this finalizer holds it.
    pub(super) fn waits_on(&self, finalizer: &str) -> bool {
        self.is_terminating() && self.has_finalizer(finalizer)
    }

    pub(super) fn has_finalizer(&self, finalizer: &str) -> bool {
        self.finalizers.iter().any(|held| held == finalizer)
    }
}

/// An object that has owners or is being deleted. Others are not tracked.
pub(super) struct Node {
    pub entry: Arc<Entry>,
    pub ties: Ties,
}

#[derive(Default)]
pub(super) struct Graph {
    nodes: HashMap<Arc<str>, Node>,
    /// By owner's uid.
    dependents: HashMap<String, BTreeSet<Arc<str>>>,
    /// By uid.
    terminating: HashMap<String, Arc<str>>,
    /// Owners that were seen to go. They count as gone even when their kind has gone with them.
    departed: HashSet<String>,
    work: BTreeSet<Arc<str>>,
}

impl Graph {
    pub(super) fn observe(&mut self, entry: &Arc<Entry>, deleted: bool) {
        let is_tied = !deleted
            && ["ownerReferences", "deletionTimestamp"]
                .iter()
                .any(|field| stored::may_have(&entry.body, field));
        let may_have_dependents = deleted && !self.dependents.is_empty();
        let ties = if is_tied || may_have_dependents { Ties::of(entry) } else { Ties::default() };
        let before = self.untrack(&entry.key);

        if let Some(dependents) = self.dependents.get(&ties.uid).filter(|_| deleted || ties.is_terminating())
        {
            self.work.extend(dependents.iter().cloned());
            self.departed.extend(deleted.then(|| ties.uid.clone()));
        }
        if !deleted && (ties.is_terminating() || !ties.owner_references.is_empty()) {
            self.track(Node { entry: entry.clone(), ties });
        }
        for owner in before.iter().flat_map(|node| &node.ties.owner_references) {
            self.work.extend(self.terminating.get(&owner.uid).cloned());
            if !self.dependents.contains_key(&owner.uid) {
                self.departed.remove(&owner.uid);
            }
        }
        if entry.key.starts_with(key::DEFINITIONS) || deleted && entry.key.starts_with(key::NAMESPACES) {
            self.work.insert(entry.key.clone());
        } else if entry.key.starts_with(key::CLUSTER_ROLES) {
            self.work.insert(key::CLUSTER_ROLES.into());
        }
        if let Some(key) = Key::parse(&entry.key).filter(|_| !self.terminating.is_empty()) {
            let homes = key
                .namespace
                .map(key::of_namespace)
                .into_iter()
                .chain([key::of_definition(key.group, key.plural)]);
            let closing = homes
                .filter_map(|home| self.nodes.get(home.as_str()))
                .filter(|home| home.ties.is_terminating());
            self.work.extend(closing.map(|home| home.entry.key.clone()));
            if deleted && entry.key.starts_with(key::PODS) && stored::may_have(&entry.body, "claimName") {
                let claims = key::under(key::CLAIMS, key.namespace, "");
                self.work.extend(self.terminating.values().filter(|key| key.starts_with(&claims)).cloned());
            }
        }
    }

    fn track(&mut self, node: Node) {
        let key = node.entry.key.clone();
        for owner in &node.ties.owner_references {
            self.dependents.entry(owner.uid.clone()).or_default().insert(key.clone());
        }
        if node.ties.is_terminating() {
            self.terminating.insert(node.ties.uid.clone(), key.clone());
        }
        self.work.insert(key.clone());
        self.nodes.insert(key, node);
    }

    fn untrack(&mut self, key: &str) -> Option<Node> {
        let node = self.nodes.remove(key)?;
        self.terminating.remove(&node.ties.uid);
        for Owner { uid, .. } in &node.ties.owner_references {
            if self.dependents.get_mut(uid).is_some_and(|keys| keys.remove(key) && keys.is_empty()) {
                self.dependents.remove(uid);
            }
        }
        Some(node)
    }

    pub(super) fn node(&self, key: &str) -> Option<&Node> {
        self.nodes.get(key)
    }

    pub(super) fn dependents(&self, uid: &str) -> impl Iterator<Item = &Node> {
        self.dependents.get(uid).into_iter().flatten().filter_map(|key| self.nodes.get(key))
    }

    /// The objects that name an owner of this kind.
    pub(super) fn dependents_of_kind(&self, group: &str, kind: &str) -> Vec<&Node> {
        let is_of_kind = |owner: &Owner| owner.kind == kind && owner.group_and_version().0 == group;
        self.nodes.values().filter(|node| node.ties.owner_references.iter().any(is_of_kind)).collect()
    }

    /// The dependents that an owner in foreground deletion waits for.
    pub(super) fn blockers<'a>(&'a self, uid: &'a str) -> impl Iterator<Item = &'a Node> {
        self.dependents(uid).filter(move |node| {
            node.ties.owner_references.iter().any(|owner| owner.uid == uid && owner.block_owner_deletion)
        })
    }

    /// By uid alone, because a reference may name a version that is no longer served.
    pub(super) fn is_orphaning(&self, uid: &str) -> bool {
        let owner = self.terminating.get(uid).and_then(|key| self.nodes.get(key));
        owner.is_some_and(|owner| owner.ties.waits_on(ORPHAN_FINALIZER))
    }

    pub(super) fn has_departed(&self, uid: &str) -> bool {
        self.departed.contains(uid)
    }

    pub(super) fn take_work(&mut self) -> BTreeSet<Arc<str>> {
        std::mem::take(&mut self.work)
    }
}
