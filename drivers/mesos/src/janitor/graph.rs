//! The graph of owners and dependents, as of one point in a cluster's log.
//!
//! The janitor shows the graph every change. The graph keeps itself up to date, and notes which keys that change
//! makes it necessary to review.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use bcs_store::Entry;

use super::metadata::{Metadata, OwnerReference};
use crate::key::{self, Key};
use crate::stored;

/// An object that has owners or is terminating. The graph holds no others, since they need no review.
pub(super) struct Node {
    pub entry: Arc<Entry>,
    pub metadata: Metadata,
}

#[derive(Default)]
pub(super) struct Graph {
    /// Every node, by its key.
    nodes: HashMap<Arc<str>, Node>,
    /// The keys of each owner's dependents, by the owner's uid. No set is empty.
    dependents: HashMap<String, BTreeSet<Arc<str>>>,
    /// The key of each terminating object, by its uid.
    terminating: HashMap<String, Arc<str>>,
    /// Those of them that are VolumeAttributesClasses.
    terminating_attributes_classes: HashSet<Arc<str>>,
    /// The uids of the owners whose deletion was observed, for as long as they have dependents.
    deleted_owners: HashSet<String>,
    /// The dependents that have had no review since their owner's foreground deletion was observed, by the owner's
    /// uid. Those that are terminating need none. No set is empty.
    unreviewed: HashMap<String, HashSet<Arc<str>>>,
    to_review: BTreeSet<Arc<str>>,
}

impl Graph {
    /// Takes in an object that exists, or has just been created or updated.
    pub(super) fn observe_write(&mut self, entry: &Arc<Entry>) {
        let previous = self.remove_node(&entry.key);

        // Most objects have neither field, and searching the bytes is much cheaper than parsing them.
        if stored::may_have(&entry.body, "ownerReferences")
            || stored::may_have(&entry.body, "deletionTimestamp")
        {
            let metadata = Metadata::of(entry);
            if metadata.is_terminating() {
                self.queue_dependents(&metadata.uid);
            }
            if metadata.is_deleting_in_foreground() {
                self.await_dependents(&metadata.uid);
            }
            if metadata.is_terminating() || !metadata.owner_references.is_empty() {
                self.to_review.insert(entry.key.clone());
                self.add_node(Node { entry: entry.clone(), metadata });
            }
        }

        if let Some(previous) = previous {
            self.release_owners(&previous);
        }
        self.queue_by_kind(&entry.key);
        self.queue_terminating_containers(&entry.key);
    }

    /// Takes in the removal of an object from the store. `entry` is its last version.
    pub(super) fn observe_deletion(&mut self, entry: &Entry) {
        let previous = self.remove_node(&entry.key);

        // The object is parsed only if it could be an owner.
        if !self.dependents.is_empty() {
            let uid = Metadata::of(entry).uid;
            if self.has_dependents(&uid) {
                self.queue_dependents(&uid);
                self.deleted_owners.insert(uid);
            }
        }

        if let Some(previous) = previous {
            self.release_owners(&previous);
        }
        // The review of a namespace that is gone creates it again if it is a system namespace.
        if entry.key.starts_with(key::NAMESPACES) {
            self.to_review.insert(entry.key.clone());
        }
        self.queue_by_kind(&entry.key);
        self.queue_terminating_containers(&entry.key);
        self.queue_claims_of_deleted_pod(entry);
    }

    /// The keys that have come up for review since the previous call.
    pub(super) fn take_keys_to_review(&mut self) -> BTreeSet<Arc<str>> {
        std::mem::take(&mut self.to_review)
    }

    /// Call this when an object's review decides on its step. An owner may have been waiting for that.
    pub(super) fn note_review(&mut self, key: &str) {
        let Some(node) = self.nodes.get(key) else { return };
        for reference in &node.metadata.owner_references {
            let Some(keys) = self.unreviewed.get_mut(&reference.uid) else { continue };
            keys.remove(key);
            if keys.is_empty() {
                self.unreviewed.remove(&reference.uid);
                self.to_review.extend(self.terminating.get(&reference.uid).cloned());
            }
        }
    }

    pub(super) fn has_unreviewed_dependents(&self, uid: &str) -> bool {
        self.unreviewed.contains_key(uid)
    }

    pub(super) fn node(&self, key: &str) -> Option<&Node> {
        self.nodes.get(key)
    }

    /// The object with this uid, if it is terminating.
    pub(super) fn terminating(&self, uid: &str) -> Option<&Node> {
        self.nodes.get(self.terminating.get(uid)?)
    }

    pub(super) fn has_dependents(&self, uid: &str) -> bool {
        self.dependents.contains_key(uid)
    }

    /// The objects that name this uid as an owner.
    pub(super) fn dependents(&self, uid: &str) -> impl Iterator<Item = &Node> {
        static NONE: BTreeSet<Arc<str>> = BTreeSet::new();
        let keys = self.dependents.get(uid).unwrap_or(&NONE);
        keys.iter().filter_map(|key| self.nodes.get(key))
    }

    /// The dependents whose reference to this uid says `blockOwnerDeletion: true`.
    pub(super) fn blocking_dependents<'a>(&'a self, uid: &'a str) -> impl Iterator<Item = &'a Node> {
        let blocks = move |reference: &OwnerReference| reference.uid == uid && reference.block_owner_deletion;
        self.dependents(uid).filter(move |node| node.metadata.owner_references.iter().any(blocks))
    }

    /// The keys of the objects that name an owner of this kind.
    pub(super) fn dependents_of_kind(&self, group: &str, kind: &str) -> Vec<Arc<str>> {
        let is_of_kind = |reference: &OwnerReference| reference.kind == kind && reference.group() == group;
        let dependents =
            self.nodes.values().filter(|node| node.metadata.owner_references.iter().any(is_of_kind));
        dependents.map(|node| node.entry.key.clone()).collect()
    }

    /// Whether this graph observed the deletion of an owner that still has dependents.
    pub(super) fn saw_deletion_of(&self, uid: &str) -> bool {
        self.deleted_owners.contains(uid)
    }

    fn add_node(&mut self, node: Node) {
        let key = node.entry.key.clone();
        for reference in &node.metadata.owner_references {
            self.dependents.entry(reference.uid.clone()).or_default().insert(key.clone());
            let is_awaited = self
                .terminating(&reference.uid)
                .is_some_and(|owner| owner.metadata.is_deleting_in_foreground());
            if is_awaited && !node.metadata.is_terminating() {
                self.unreviewed.entry(reference.uid.clone()).or_default().insert(key.clone());
            }
        }
        if node.metadata.is_terminating() {
            self.terminating.insert(node.metadata.uid.clone(), key.clone());
            if key.starts_with(key::ATTRIBUTES_CLASSES) {
                self.terminating_attributes_classes.insert(key.clone());
            }
        }
        self.nodes.insert(key, node);
    }

    fn remove_node(&mut self, key: &str) -> Option<Node> {
        // This version will get no review, so no owner may wait for one.
        self.note_review(key);
        let node = self.nodes.remove(key)?;
        self.terminating.remove(&node.metadata.uid);
        self.terminating_attributes_classes.remove(key);
        for reference in &node.metadata.owner_references {
            let Some(keys) = self.dependents.get_mut(&reference.uid) else { continue };
            keys.remove(key);
            if keys.is_empty() {
                self.dependents.remove(&reference.uid);
            }
        }
        Some(node)
    }

    /// Follows up on the owners that an object had before it changed, each of which may have lost a dependent.
    fn release_owners(&mut self, previous: &Node) {
        for reference in &previous.metadata.owner_references {
            // A terminating owner may have been waiting for this dependent.
            if let Some(owner) = self.terminating.get(&reference.uid) {
                self.to_review.insert(owner.clone());
            }
            if !self.has_dependents(&reference.uid) {
                self.deleted_owners.remove(&reference.uid);
            }
        }
    }

    fn queue_dependents(&mut self, uid: &str) {
        if let Some(dependents) = self.dependents.get(uid) {
            self.to_review.extend(dependents.iter().cloned());
        }
    }

    fn await_dependents(&mut self, uid: &str) {
        let due = self.dependents(uid).filter(|node| !node.metadata.is_terminating());
        let keys: HashSet<_> = due.map(|node| node.entry.key.clone()).collect();
        if !keys.is_empty() {
            self.unreviewed.insert(uid.into(), keys);
        }
    }

    /// Every change to a CRD, a quota or a ClusterRole needs a review. All ClusterRoles share one, under their prefix.
    /// A claim or a volume may have been the last user of a terminating VolumeAttributesClass.
    fn queue_by_kind(&mut self, changed: &Arc<str>) {
        if changed.starts_with(key::DEFINITIONS) || changed.starts_with(key::QUOTAS) {
            self.to_review.insert(changed.clone());
        } else if changed.starts_with(key::CLUSTER_ROLES) {
            self.to_review.insert(key::CLUSTER_ROLES.into());
        } else if changed.starts_with(key::CLAIMS) || changed.starts_with(key::VOLUMES) {
            self.to_review.extend(self.terminating_attributes_classes.iter().cloned());
        }
    }

    /// A terminating namespace or CRD waits for its objects to go, so a change to one of them needs its review.
    fn queue_terminating_containers(&mut self, changed: &str) {
        if self.terminating.is_empty() {
            return;
        }
        let Some(changed) = Key::parse(changed) else { return };
        if let Some(namespace) = changed.namespace {
            self.queue_if_terminating(&key::of_namespace(namespace));
        }
        self.queue_if_terminating(&key::of_definition(changed.group, changed.plural));
    }

    fn queue_if_terminating(&mut self, key: &str) {
        if let Some(node) = self.nodes.get(key)
            && node.metadata.is_terminating()
        {
            self.to_review.insert(node.entry.key.clone());
        }
    }

    /// A deleted Pod may have been the last user of a terminating PersistentVolumeClaim in its namespace.
    fn queue_claims_of_deleted_pod(&mut self, deleted: &Entry) {
        if self.terminating.is_empty()
            || !deleted.key.starts_with(key::PODS)
            || !stored::may_have(&deleted.body, "claimName")
        {
            return;
        }
        let Some(pod) = Key::parse(&deleted.key) else { return };
        let claims = key::under(key::CLAIMS, pod.namespace, "");
        self.to_review.extend(self.terminating.values().filter(|key| key.starts_with(&claims)).cloned());
    }
}
