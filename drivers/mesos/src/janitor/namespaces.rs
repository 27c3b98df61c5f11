//! Emptying a terminating namespace, and saying in its status what is still in it.

use std::collections::BTreeMap;
use std::sync::Arc;

use bcs_model::json::{self, ValueExt};
use bcs_model::meta;
use bcs_model::status::Status;
use bcs_store::{Entry, Snapshot};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::contents::Emptying;
use super::writes::edit_subresource;
use crate::key::{self, Key};
use crate::open::LoadedCluster;
use crate::{catalog, seed, stored};

/// A namespace has a list of finalizers in its spec, besides the one in its metadata.
const FINALIZERS: &[&str] = &["spec", "finalizers"];
const CONDITIONS: &[&str] = &["status", "conditions"];
/// The finalizer that keeps a namespace until it is empty.
const CONTENTS_FINALIZER: &str = "kubernetes";

/// Takes the next step in the deletion of a namespace. If it is gone and is a system namespace, it is created again.
pub(super) async fn review(cluster: &LoadedCluster, emptying: &Emptying, key: &str) -> Result<(), Status> {
    let snapshot = cluster.view.current();
    let Some(entry) = snapshot.get(key) else { return seed::create_system_namespaces(cluster).await };
    let namespace = stored::decode(entry)?;
    if !needs_emptying(&namespace) {
        return Ok(());
    }

    // Its Pods go first, so that none runs on without its network policy or its Secrets. Then everything else goes.
    let pods = key::under(key::PODS, Some(namespace.name()), "");
    let mut remaining = emptying.delete_contents(cluster, entry, &[pods]).await?;
    if remaining.is_empty() {
        remaining = emptying
            .delete_contents(cluster, entry, &prefixes_in(cluster, &snapshot, namespace.name())?)
            .await?;
    }

    // Report what remains. This write leads to another review, which goes on from here.
    let conditions = updated_conditions(&namespace, &remaining)?;
    if namespace.items_at(CONDITIONS) != conditions {
        let report = |object: &mut Value| object.set_at(CONDITIONS, conditions.clone());
        return edit_subresource(cluster, entry, "status", report).await;
    }

    // Once it is empty, remove the finalizer.
    if remaining.is_empty() {
        let finalizers = namespace.items_at(FINALIZERS);
        let others: Vec<_> = finalizers.iter().filter(|name| *name != CONTENTS_FINALIZER).cloned().collect();
        let release = |object: &mut Value| meta::set_list(object, FINALIZERS, others.clone());
        edit_subresource(cluster, entry, "finalize", release).await?;
    }
    Ok(())
}

pub(super) fn needs_emptying(namespace: &Value) -> bool {
    namespace.is_terminating() && namespace.items_at(FINALIZERS).iter().any(|name| name == CONTENTS_FINALIZER)
}

/// The key prefix of each namespaced kind's objects in one namespace.
fn prefixes_in(cluster: &LoadedCluster, snapshot: &Snapshot, namespace: &str) -> Result<Vec<String>, Status> {
    let mut prefixes = Vec::new();
    for info in catalog::built_in() {
        if info.namespaced {
            prefixes.push(key::of_collection(&info.group, &info.names.plural, Some(namespace)));
        }
    }
    for definition in cluster.catalog.definitions_blocking(snapshot, None)? {
        if definition.is_namespaced() {
            prefixes.push(key::under(&definition.prefix(), Some(namespace), ""));
        }
    }
    // A kind's versions share one prefix.
    prefixes.sort();
    prefixes.dedup();
    Ok(prefixes)
}

/// One of the conditions that Kubernetes' namespace controller sets. Each is true when something is amiss.
struct Condition {
    name: &'static str,
    status: &'static str,
    reason: &'static str,
    message: String,
}

impl Condition {
    fn fine(name: &'static str, reason: &'static str, message: &str) -> Self {
        Self { name, status: "False", reason, message: message.to_owned() }
    }

    fn amiss(name: &'static str, reason: &'static str, message: String) -> Self {
        Self { name, status: "True", reason, message }
    }

    fn to_json(&self) -> Value {
        json!({
            "type": self.name,
            "status": self.status,
            "reason": self.reason,
            "message": self.message,
            "lastTransitionTime": json::time(Timestamp::now()),
        })
    }
}

/// The namespace's conditions, brought up to date. One whose message is the same keeps its `lastTransitionTime`.
fn updated_conditions(namespace: &Value, remaining: &[Arc<Entry>]) -> Result<Vec<Value>, Status> {
    // In Kubernetes the first three can report failures. Here a failure is only logged.
    let wanted = [
        Condition::fine(
            "NamespaceDeletionDiscoveryFailure",
            "ResourcesDiscovered",
            "All resources successfully discovered",
        ),
        Condition::fine(
            "NamespaceDeletionGroupVersionParsingFailure",
            "ParsedGroupVersions",
            "All legacy kube types successfully parsed",
        ),
        Condition::fine(
            "NamespaceDeletionContentFailure",
            "ContentDeleted",
            "All content successfully deleted, may be waiting on finalization",
        ),
        content_remaining(remaining),
        finalizers_remaining(remaining)?,
    ];
    let mut conditions = namespace.items_at(CONDITIONS).to_vec();
    for new in wanted {
        match conditions.iter_mut().find(|old| old["type"] == new.name) {
            Some(old) if old["message"] == new.message => {}
            Some(old) => *old = new.to_json(),
            None => conditions.push(new.to_json()),
        }
    }
    Ok(conditions)
}

/// Counts the remaining objects by their resource.
fn content_remaining(remaining: &[Arc<Entry>]) -> Condition {
    const NAME: &str = "NamespaceContentRemaining";
    let mut counts = BTreeMap::new();
    for key in remaining.iter().filter_map(|entry| Key::parse(&entry.key)) {
        *counts.entry(format!("{}.{}", key.plural, key.group)).or_default() += 1;
    }
    if counts.is_empty() {
        return Condition::fine(NAME, "ContentRemoved", "All content successfully removed");
    }
    let message = format!("Some resources are remaining: {}", list_counts(&counts, "has"));
    Condition::amiss(NAME, "SomeResourcesRemain", message)
}

/// Counts the remaining objects by their finalizers.
fn finalizers_remaining(remaining: &[Arc<Entry>]) -> Result<Condition, Status> {
    const NAME: &str = "NamespaceFinalizersRemaining";
    let mut counts = BTreeMap::new();
    for entry in remaining {
        for finalizer in meta::finalizers(&stored::decode(entry)?) {
            *counts.entry(finalizer.to_owned()).or_default() += 1;
        }
    }
    if counts.is_empty() {
        return Ok(Condition::fine(
            NAME,
            "ContentHasNoFinalizers",
            "All content-preserving finalizers finished",
        ));
    }
    let message =
        format!("Some content in the namespace has finalizers remaining: {}", list_counts(&counts, "in"));
    Ok(Condition::amiss(NAME, "SomeFinalizersRemain", message))
}

/// A list such as `deployments.apps has 2 resource instances`, in which `link` is `has`.
fn list_counts(counts: &BTreeMap<String, usize>, link: &str) -> String {
    let items: Vec<_> =
        counts.iter().map(|(name, count)| format!("{name} {link} {count} resource instances")).collect();
    items.join(", ")
}
