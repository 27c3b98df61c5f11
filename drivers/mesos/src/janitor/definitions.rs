//! Giving definitions their names, and deleting their objects before them.

use bcs_model::definition::{self, CLEANUP_FINALIZER, Cleanup};
use bcs_model::json::ValueExt;
use bcs_model::meta;
use bcs_model::status::Status;
use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;

use super::graph::Graph;
use super::{WRITES_AT_ONCE, edit, garbage, sweep, write};
use crate::catalog::{Known, group_of_definition};
use crate::key;
use crate::open::Open;
use crate::write::{Edit, Operation};

/// Accepts a definition's names unless another in its group has them, and sets its conditions to match.
pub(crate) async fn settle_definition(cluster: &Open, key: &str) -> Result<(), Status> {
    let settle: &Edit = &|definition, transaction| {
        let mut siblings = Vec::new();
        // Depending on every definition keeps two replicas from giving one name to two of them.
        for entry in transaction.range(key::DEFINITIONS) {
            if &*entry.key != key && group_of_definition(&entry.key) == group_of_definition(key) {
                siblings.push(cluster.catalog.known(&entry)?.summary.clone());
            }
        }
        definition::settle(definition, &siblings, Timestamp::now());
        Ok(())
    };
    let _turn = cluster.view.turn("settling definitions").await;
    write(cluster, key, Some("status"), Operation::Edit(settle)).await
}

/// Follows any change to a definition, its removal included.
pub(super) async fn review(cluster: &Open, graph: &Graph, key: &str) -> Result<(), Status> {
    // The change may have freed a name that another was waiting for. One that fails holds up no other.
    let mut settled = Ok(());
    for known in cluster.catalog.definitions(&cluster.view.current(), Some(group_of_definition(key)))? {
        if !has_its_names(&known) {
            settled = settled.and(settle_definition(cluster, &known.entry.key).await);
        }
    }
    clean_up(cluster, graph, key).await.and(settled)
}

/// Takes the next step of a definition's deletion, if it is being deleted.
async fn clean_up(cluster: &Open, graph: &Graph, key: &str) -> Result<(), Status> {
    let snapshot = cluster.view.current();
    let Some(entry) = snapshot.get(key) else {
        cluster.catalog.forget(key);
        return Ok(());
    };
    let known = cluster.catalog.known(entry)?;
    if !known.summary.is_terminating() {
        return Ok(());
    }
    // Each write brings the definition up for review again.
    let stage = match Cleanup::of(&known.summary) {
        Cleanup::Pending => Cleanup::InProgress,
        _ if !sweep(cluster, entry, &[known.prefix()]).await?.is_empty() => return Ok(()),
        Cleanup::InProgress => Cleanup::Completed,
        Cleanup::Completed if graph.node(key).is_none_or(|node| node.entry.revision != entry.revision) => {
            return Ok(());
        }
        Cleanup::Completed => {
            collect_dependents(cluster, graph, &known).await;
            return edit(cluster, entry, None, |object| {
                meta::set_finalizer(object, CLEANUP_FINALIZER, false)
            })
            .await;
        }
    };
    edit(cluster, entry, Some("status"), |object| stage.record(object, Timestamp::now())).await
}

/// Once the kind is gone, only this process knows that its objects were deleted, so their dependents go first.
/// A failure holds nothing back, as in Kubernetes: each dependent is also reviewed on its own account.
async fn collect_dependents(cluster: &Open, graph: &Graph, Known { summary, .. }: &Known) {
    let dependents = graph
        .dependents_of_kind(summary.str_at(&["spec", "group"]), summary.str_at(&["spec", "names", "kind"]));
    let reviews = Vec::from_iter(dependents.into_iter().map(|node| garbage::review(cluster, graph, node)));
    let _ = stream::iter(reviews).buffer_unordered(WRITES_AT_ONCE).try_collect::<()>().await;
}

fn has_its_names(known: &Known) -> bool {
    known.summary["spec"]["names"] == known.summary["status"]["acceptedNames"]
}
