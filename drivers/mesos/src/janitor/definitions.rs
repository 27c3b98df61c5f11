//! The background work for CRDs: accepting their names, and deleting their objects before they go themselves.

use bcs_model::definition::{CLEANUP_FINALIZER, Cleanup};
use bcs_model::json::ValueExt;
use bcs_model::status::Status;
use bcs_store::Entry;
use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use parking_lot::RwLock;

use super::contents::Emptying;
use super::garbage;
use super::graph::Graph;
use super::writes::{WRITES_AT_ONCE, edit_subresource, remove_finalizer, write};
use crate::catalog::{DefinitionCache, ParsedDefinition, group_of_definition};
use crate::open::LoadedCluster;
use crate::write::{Edit, Operation, settle_names};

/// Accepts a CRD's names unless another CRD in its group has them, and sets its conditions to match.
pub(crate) async fn settle_definition(cluster: &LoadedCluster, key: &str) -> Result<(), Status> {
    let settle: &Edit = &|definition, transaction| {
        settle_names(cluster, &DefinitionCache::default(), definition, transaction)
    };
    // Each of these writes reads what the others change, so concurrent ones would keep conflicting.
    let _turn = cluster.view.turn("settling definitions").await;
    write(cluster, key, Some("status"), Operation::Edit(settle)).await
}

/// Follows up on any change to a CRD, its removal included. A failure of one step does not hold up the other.
pub(super) async fn review(
    cluster: &LoadedCluster,
    graph: &RwLock<Graph>,
    emptying: &Emptying,
    key: &str,
) -> Result<(), Status> {
    // The change may have freed a name that another CRD of the group was waiting for.
    let mut first_failure = None;
    for parsed in
        cluster.catalog.definitions_blocking(&cluster.view.current(), Some(group_of_definition(key)))?
    {
        if !has_its_names(&parsed)
            && let Err(status) = settle_definition(cluster, &parsed.entry.key).await
        {
            first_failure.get_or_insert(status);
        }
    }
    continue_deletion(cluster, graph, emptying, key).await?;
    first_failure.map_or(Ok(()), Err)
}

fn has_its_names(parsed: &ParsedDefinition) -> bool {
    parsed.summary["spec"]["names"] == parsed.summary["status"]["acceptedNames"]
}

/// Takes the next step in the deletion of a CRD, if it is terminating. Each step's write leads to the next review.
async fn continue_deletion(
    cluster: &LoadedCluster,
    graph: &RwLock<Graph>,
    emptying: &Emptying,
    key: &str,
) -> Result<(), Status> {
    let snapshot = cluster.view.current();
    let Some(entry) = snapshot.get(key) else {
        cluster.catalog.forget(key);
        return Ok(());
    };
    let parsed = cluster.catalog.parsed(entry)?;
    if !parsed.summary.is_terminating() {
        return Ok(());
    }

    // First say in the CRD's conditions that the deletion of its objects has begun.
    let stage = Cleanup::of(&parsed.summary);
    if matches!(stage, Cleanup::Pending) {
        return record_stage(cluster, entry, Cleanup::InProgress).await;
    }

    // Then delete the objects, wait for those that finalizers hold, and say that they are all gone.
    // The objects of a kind that has since been built in are no longer the definition's.
    let prefixes = if parsed.successor.is_some() { Vec::new() } else { vec![parsed.prefix()] };
    let remaining = emptying.delete_contents(cluster, entry, &prefixes).await?;
    if !remaining.is_empty() {
        return Ok(());
    }
    if matches!(stage, Cleanup::InProgress) {
        return record_stage(cluster, entry, Cleanup::Completed).await;
    }

    // Last, let the CRD go. The graph must have reached this version of it, and so have seen its objects go.
    let graph_is_current = graph.read().node(key).is_some_and(|node| node.entry.revision == entry.revision);
    if !graph_is_current {
        return Ok(());
    }
    if cluster.options.runs_controllers {
        collect_dependents(cluster, graph, &parsed).await;
    }
    remove_finalizer(cluster, entry, CLEANUP_FINALIZER).await
}

async fn record_stage(cluster: &LoadedCluster, definition: &Entry, stage: Cleanup) -> Result<(), Status> {
    edit_subresource(cluster, definition, "status", |object| stage.record(object, Timestamp::now())).await
}

/// Collects the dependents of a CRD's deleted objects while their kind can still be looked up. Afterwards only
/// this process's graph knows that those owners are gone, and a crash would leave the dependents behind for good.
async fn collect_dependents(cluster: &LoadedCluster, graph: &RwLock<Graph>, definition: &ParsedDefinition) {
    let kind = definition.summary.str_at(&["spec", "names", "kind"]);
    let dependents = graph.read().dependents_of_kind(definition.group(), kind);
    let reviews: Vec<_> = dependents.iter().map(|key| garbage::review(cluster, graph, key)).collect();
    // As in Kubernetes, a failure does not hold the CRD back. Each dependent also has a review of its own.
    let _ = stream::iter(reviews).buffer_unordered(WRITES_AT_ONCE).try_collect::<()>().await;
}
