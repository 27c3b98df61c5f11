//! Garbage collection: deleting the objects whose owners are gone, as Kubernetes' garbage collector does.
//!
//! An object names its *owners* by uid in `metadata.ownerReferences`, and is then their *dependent*. A ReplicaSet
//! owns its Pods, for example. The request that deletes an owner chooses one of three propagation policies:
//!
//! - **Background.** The owner goes at once, and its dependents are deleted afterwards.
//! - **Foreground.** The dependents are deleted first. The owner stays until it has no dependent whose
//!   ownerReference says `blockOwnerDeletion: true`.
//! - **Orphan.** The dependents stay, and lose their ownerReference. The owner stays until they all have.
//!
//! The request itself does none of that. For the last two policies it only gives the owner a `deletionTimestamp`
//! and a *finalizer*, `foregroundDeletion` or `orphan`. An object with a `deletionTimestamp` is *terminating*: it
//! stays in the store until its last finalizer is removed. This file does the rest.
//!
//! # The rules
//!
//! The janitor, which is the background task of a cluster, calls [`review`] for an object that has owners or is
//! terminating, whenever that object, one of its owners or one of its dependents has changed in a way that matters. A
//! review makes at most one write, and only to that object. The write leads to further reviews, and so a deletion
//! travels down a tree of owners.
//!
//! As an owner, a terminating object:
//!
//! 1. removes its `orphan` finalizer once it has no dependents;
//! 2. removes its `foregroundDeletion` finalizer once no dependent blocks it, and each has had a review. One that
//!    came later could find the owner live, behind some other finalizer.
//!
//! Otherwise, as a dependent, an object follows the first of these rules that applies:
//!
//! 3. If an owner is orphaning its dependents, it drops its ownerReferences to that owner and to the others that
//!    are going or gone. It stays, even if it is left with no owner.
//! 4. If it is terminating already, or one of its owners cannot be looked up, nothing happens.
//! 5. If all its owners are live, nothing happens.
//! 6. If some of its owners are live, it stays, and drops its ownerReferences to the others.
//! 7. With no live owner it is garbage, and is deleted.
//!
//! Rules 6 and 7 leave an object alone while its namespace or CRD is being emptied, unless an owner waits for it. It
//! then enters the history with all its ownerReferences, for a rollback to bring back.
//!
//! Objects that own each other in a circle would wait for ever under rule 2. The code for rules 2 and 7 says how such a
//! circle is broken.
//!
//! # Why a stale graph does no harm
//!
//! The [`Graph`] of owners and dependents follows the cluster's changes, and may lag behind it. Each write here has the
//! precondition that its object is still at the version that the graph holds. If the write succeeds, the graph
//! has therefore seen every change before that version. If it does not, the newer version gets its own review.

use std::collections::HashSet;

use bcs_model::json::ValueExt;
use bcs_model::meta::{self, FOREGROUND_FINALIZER, ORPHAN_FINALIZER};
use bcs_model::options::Propagation;
use bcs_model::status::Status;
use bcs_store::{Entry, Snapshot};
use parking_lot::RwLock;
use serde_json::Value;

use super::graph::{Graph, Node};
use super::locate::{Location, locate_owner};
use super::metadata::{Metadata, OwnerReference};
use super::namespaces;
use super::writes::{delete, edit, remove_finalizer};
use crate::key::{self, Key};
use crate::open::LoadedCluster;
use crate::stored;

const OWNER_REFERENCES: &[&str] = &["metadata", "ownerReferences"];

/// What has become of the owner that an ownerReference names.
#[derive(Clone, Copy, PartialEq, Eq)]
enum OwnerState {
    /// It exists, and is not waiting for its dependents. It may be terminating behind some other finalizer.
    Live,
    /// It is terminating, with the `orphan` finalizer.
    Orphaning,
    /// It is terminating, with the `foregroundDeletion` finalizer.
    DeletingInForeground,
    /// No object of that name exists, or the one that does has another uid.
    Gone,
    /// It cannot be looked up, for example because the cluster does not serve its kind.
    Unknown,
}

/// The one write that a review makes to its object.
enum Step {
    RemoveFinalizer(&'static str),
    /// It has one state for each of the object's ownerReferences, in the same order.
    DropDepartingOwners(Vec<OwnerState>),
    StopBlockingOwners,
    /// Without a policy, the deletion follows the object's finalizers.
    Delete(Option<Propagation>),
}

/// Applies the rules above to the object with this key, if the graph has it.
pub(super) async fn review(cluster: &LoadedCluster, graph: &RwLock<Graph>, key: &str) -> Result<(), Status> {
    // The step and the version that it is for come from one state of the graph.
    let (entry, step) = {
        let mut graph = graph.write();
        graph.note_review(key);
        let Some(object) = graph.node(key) else { return Ok(()) };
        let step = match finished_finalizer(&graph, &object.metadata) {
            Some(finalizer) => Some(Step::RemoveFinalizer(finalizer)),
            None => step_as_dependent(cluster, &graph, object)?,
        };
        (object.entry.clone(), step)
    };
    match step {
        None => Ok(()),
        Some(Step::RemoveFinalizer(finalizer)) => remove_finalizer(cluster, &entry, finalizer).await,
        Some(Step::DropDepartingOwners(owners)) => drop_departing_owners(cluster, &entry, &owners).await,
        Some(Step::StopBlockingOwners) => edit(cluster, &entry, clear_block_owner_deletion).await,
        Some(Step::Delete(propagation)) => delete(cluster, &entry, propagation).await,
    }
}

/// Rules 1 and 2: the finalizer that a terminating owner no longer needs, if there is one.
fn finished_finalizer(graph: &Graph, owner: &Metadata) -> Option<&'static str> {
    if owner.is_orphaning() && !graph.has_dependents(&owner.uid) {
        return Some(ORPHAN_FINALIZER);
    }
    if owner.is_deleting_in_foreground() && !graph.has_unreviewed_dependents(&owner.uid) {
        // A dependent that is itself waiting for this owner does not count, or both would wait for ever.
        let is_blocked =
            graph.blocking_dependents(&owner.uid).any(|dependent| !waits_for(graph, dependent, &owner.uid));
        if !is_blocked {
            return Some(FOREGROUND_FINALIZER);
        }
    }
    None
}

/// Whether `start` cannot go before the object with this uid does. An object in foreground deletion waits for its
/// blocking dependents, which may be waiting for theirs, so this searches down through all of those.
fn waits_for<'a>(graph: &'a Graph, start: &'a Node, uid: &str) -> bool {
    let mut visited = HashSet::new();
    let mut to_visit = vec![start];
    while let Some(Node { metadata, .. }) = to_visit.pop() {
        if metadata.uid == uid {
            return true;
        }
        if metadata.is_deleting_in_foreground() && visited.insert(&metadata.uid) {
            to_visit.extend(graph.blocking_dependents(&metadata.uid));
        }
    }
    false
}

/// Rules 3 to 7.
fn step_as_dependent(
    cluster: &LoadedCluster,
    graph: &Graph,
    dependent: &Node,
) -> Result<Option<Step>, Status> {
    // Look up each owner. `owners` has one state for each ownerReference, in the same order.
    let snapshot = cluster.view.current();
    let key = Key::parse(&dependent.entry.key);
    let namespace = key.and_then(|key| key.namespace);
    let mut owners = Vec::new();
    for reference in &dependent.metadata.owner_references {
        owners.push(look_up_owner(cluster, graph, &snapshot, reference, namespace)?);
    }

    // Rule 3. A reference to an owner that is gone must go too, or the next review would delete the orphan for it.
    if owners.contains(&OwnerState::Orphaning) {
        return Ok(Some(Step::DropDepartingOwners(owners)));
    }
    // Rule 4. An owner that cannot be looked up might be live, so Kubernetes leaves its dependents alone too.
    if dependent.metadata.is_terminating() || owners.contains(&OwnerState::Unknown) {
        return Ok(None);
    }
    // Rule 5.
    if owners.iter().all(|owner| *owner == OwnerState::Live) {
        return Ok(None);
    }
    let is_awaited = owners.contains(&OwnerState::DeletingInForeground);
    if !is_awaited
        && let Some(key) = key
        && goes_with_container(cluster, &snapshot, key)?
    {
        return Ok(None);
    }
    // Rule 6. Dropping the references also releases an owner that is waiting in foreground deletion.
    if owners.contains(&OwnerState::Live) {
        return Ok(Some(Step::DropDepartingOwners(owners)));
    }
    // Rule 7. A foreground deletion must also wait for the dependents of this object, so it is passed down.
    if is_awaited && graph.has_dependents(&dependent.metadata.uid) {
        Ok(Some(delete_in_foreground(graph, &dependent.metadata)))
    } else {
        Ok(Some(delete_by_own_policy(&dependent.metadata)))
    }
}

/// Whether the object is going to be deleted with its namespace or its CRD.
fn goes_with_container(cluster: &LoadedCluster, snapshot: &Snapshot, object: Key) -> Result<bool, Status> {
    if let Some(namespace) = object.namespace.and_then(|name| snapshot.get(&key::of_namespace(name)))
        && stored::may_have(&namespace.body, "deletionTimestamp")
        && namespaces::needs_emptying(&stored::decode(namespace)?)
    {
        return Ok(true);
    }
    match snapshot.get(&key::of_definition(object.group, object.plural)) {
        Some(definition) => Ok(cluster.catalog.parsed(definition)?.summary.is_terminating()),
        None => Ok(false),
    }
}

/// Finds the state of one owner of a dependent in `namespace`.
///
/// An owner is created before anything can refer to its uid. So if a snapshot that is as new as the dependent
/// lacks the owner, the owner has been deleted, and is not merely yet to arrive.
fn look_up_owner(
    cluster: &LoadedCluster,
    graph: &Graph,
    snapshot: &Snapshot,
    reference: &OwnerReference,
    namespace: Option<&str>,
) -> Result<OwnerState, Status> {
    // An orphaning owner waits for every reference to its uid, even one whose apiVersion is no longer served.
    if graph.terminating(&reference.uid).is_some_and(|owner| owner.metadata.is_orphaning()) {
        return Ok(OwnerState::Orphaning);
    }

    let key = match locate_owner(cluster, snapshot, reference, namespace)? {
        Location::At(key) => key,
        // The owner's CRD has been deleted, but the graph saw the owner go before that.
        Location::KindNotServed if graph.saw_deletion_of(&reference.uid) => return Ok(OwnerState::Gone),
        Location::KindNotServed | Location::NeedsNamespace => return Ok(OwnerState::Unknown),
    };
    let Some(entry) = snapshot.get(&key) else { return Ok(OwnerState::Gone) };

    let found = Metadata::of(entry);
    if found.uid != reference.uid {
        Ok(OwnerState::Gone)
    } else if found.is_orphaning() {
        Ok(OwnerState::Orphaning)
    } else if found.is_deleting_in_foreground() {
        Ok(OwnerState::DeletingInForeground)
    } else {
        Ok(OwnerState::Live)
    }
}

/// Removes a dependent's ownerReferences, except those whose owners are live or might be.
async fn drop_departing_owners(
    cluster: &LoadedCluster,
    dependent: &Entry,
    owners: &[OwnerState],
) -> Result<(), Status> {
    let drop_references = |object: &mut Value| {
        let mut kept = Vec::new();
        for (reference, owner) in object.items_at(OWNER_REFERENCES).iter().zip(owners) {
            if matches!(owner, OwnerState::Live | OwnerState::Unknown) {
                kept.push(reference.clone());
            }
        }
        meta::set_list(object, OWNER_REFERENCES, kept);
    };
    edit(cluster, dependent, drop_references).await
}

/// Deletes garbage with the policy that its own finalizers ask for, or else in the background.
fn delete_by_own_policy(metadata: &Metadata) -> Step {
    if metadata.has_finalizer(ORPHAN_FINALIZER) || metadata.has_finalizer(FOREGROUND_FINALIZER) {
        Step::Delete(None)
    } else {
        // The policy is named because some kinds default to orphaning. A Job would leave its Pods behind.
        Step::Delete(Some(Propagation::Background))
    }
}

/// Deletes garbage in the foreground, so that it waits for its dependents as its owner waits for it.
fn delete_in_foreground(graph: &Graph, metadata: &Metadata) -> Step {
    // A dependent that is in foreground deletion already may also be an owner further up, which makes a cycle.
    // As in Kubernetes, this object then stops blocking its owners first. Its next review deletes it.
    let may_close_cycle =
        graph.dependents(&metadata.uid).any(|dependent| dependent.metadata.is_deleting_in_foreground());
    let blocks_an_owner = metadata.owner_references.iter().any(|reference| reference.block_owner_deletion);
    if may_close_cycle && blocks_an_owner {
        return Step::StopBlockingOwners;
    }
    Step::Delete(Some(Propagation::Foreground))
}

/// Sets `blockOwnerDeletion` to false in each ownerReference that has the field.
fn clear_block_owner_deletion(object: &mut Value) {
    let Some(Value::Array(references)) = object.at_mut(OWNER_REFERENCES) else { return };
    for reference in references {
        if let Some(blocks) = reference.get_mut("blockOwnerDeletion") {
            *blocks = Value::Bool(false);
        }
    }
}
