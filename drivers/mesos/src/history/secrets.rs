//! Bringing back a Secret that was deleted in a cascade, together with its namespace or its owner.
//!
//! The store keeps such a Secret, but history never shows its data. A client therefore cannot create it again, and
//! asks the server to.

use std::sync::Arc;

use bcs_model::json::ValueExt;
use bcs_model::meta::{self, FOREGROUND_FINALIZER, ORPHAN_FINALIZER};
use bcs_model::options::{ReadAt, WriteOptions};
use bcs_model::request::{ApiRequest, Target, Verb};
use bcs_model::status::{Reason, Status};
use bcs_model::user::User;
use bcs_store::{Entry, Snapshot, Version};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Located, next_body, no_history, parse_revision, target_of, versions_of};
use crate::open::LoadedCluster;
use crate::write::{Edit, Operation, Request};
use crate::{cost, failure, janitor, key, stored};

const OWNERS: &[&str] = &["metadata", "ownerReferences"];
const TOKEN_TYPE: &str = "kubernetes.io/service-account-token";
const ACCOUNT_NAME: &[&str] = &["metadata", "annotations", "kubernetes.io/service-account.name"];
const ACCOUNT_UID: &[&str] = &["metadata", "annotations", "kubernetes.io/service-account.uid"];

/// The answer to a request that brings back a Secret.
#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub struct Undeleted {
    outcome: Outcome,
    /// The references that the Secret lacks, because their owners do not exist.
    missing_owners: Vec<Value>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "lowercase")]
enum Outcome {
    /// It did not exist, and has been created.
    Created,
    /// It existed with the same data, and has been given the owners that it lacked.
    Completed,
    /// It existed with the same data and owners.
    Unchanged,
    /// It is the token of a ServiceAccount that does not exist yet, so it was not written.
    Waiting,
}

/// What may be shown of a Secret. Labels and annotations are left out, since they can repeat its data.
pub(super) fn outline(secret: &Value) -> Value {
    let mut outline = json!({"apiVersion": "v1", "kind": "Secret"});
    for field in ["name", "namespace", "uid", "ownerReferences"] {
        outline.put_at(&["metadata", field], secret.at(&["metadata", field]));
    }
    outline
}

/// Creates a kept Secret as its caller would, and then stops keeping it, so that a value that is overwritten or
/// deleted afterwards is gone for good.
///
/// With `awaitOwners`, the Secret stays kept while an owner is missing, and a later call adds the reference.
/// That lets it come back before its owner does, whose operator would otherwise make a new one.
pub(crate) async fn undelete(
    cluster: &LoadedCluster,
    request: &ApiRequest,
    user: &User,
    since: Timestamp,
) -> Result<Undeleted, Status> {
    let target = target_of(request)?;
    let options = WriteOptions::parse(Verb::Create, false, &request.query, "")?;
    let awaits_owners = request.query.flag("awaitOwners");
    let kept = find(cluster, request, since).await?;
    let mut secret = without_server_fields(&kept)?;

    // The Secret refers to its owners and its ServiceAccount by uid, and those that have come back have new uids.
    let snapshot = cluster.snapshot(ReadAt::Latest).await?;
    cost::step_aside().await?;
    let missing_owners = repoint_owners(cluster, &snapshot, &mut secret)?;
    let lacks_account = !repoint_account(&snapshot, &mut secret)?;
    if lacks_account && awaits_owners {
        return Ok(Undeleted { outcome: Outcome::Waiting, missing_owners });
    }

    // Create the Secret, or finish the work of an earlier call that did.
    let outcome = match snapshot.get(&kept.key) {
        Some(live) => {
            let request = Request::new(cluster, target, user, options);
            complete(&request, &stored::decode(live)?, &secret).await?
        }
        None => {
            let target = &Target { name: None, ..target.clone() };
            Request::new(cluster, target, user, options).run(Operation::Undelete(&secret)).await?;
            Outcome::Created
        }
    };

    // Stop keeping it, unless a later call is to add more owners.
    let is_finished = missing_owners.is_empty() || !awaits_owners;
    if is_finished && !options.dry_run {
        cluster.view.forget_deletion(kept.revision).await.map_err(failure::from_store)?;
    }
    Ok(Undeleted { outcome, missing_owners })
}

/// The deletion with the request's `revision`, or else the latest.
async fn find(cluster: &LoadedCluster, request: &ApiRequest, since: Timestamp) -> Result<Arc<Entry>, Status> {
    let key = Located::by(cluster, request).await?.key;
    if !key.starts_with(key::SECRETS) {
        let message =
            "only a Secret is brought back by a POST; `bcs-client rollback` brings back other kinds";
        return Err(Status::new(Reason::MethodNotAllowed, message));
    }
    let revision = request.query.get("revision").map(parse_revision).transpose()?;
    let is_wanted = |kept: &Version| {
        kept.was_current_since(since) && revision.is_none_or(|revision| revision == kept.revision)
    };
    let target = target_of(request)?;
    let wanted = versions_of(cluster, &key).await?.into_iter().rfind(is_wanted);
    let (_, entry) = next_body(&mut cluster.view.bodies(wanted)).await?.ok_or_else(|| no_history(target))?;
    Ok(entry)
}

/// The kept Secret, without the metadata that the server set when it was created and deleted.
fn without_server_fields(kept: &Entry) -> Result<Value, Status> {
    let mut secret = stored::decode(kept)?;
    for field in
        ["resourceVersion", "uid", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"]
    {
        secret.remove_at(&["metadata", field]);
    }
    for finalizer in [FOREGROUND_FINALIZER, ORPHAN_FINALIZER] {
        meta::set_finalizer(&mut secret, finalizer, false);
    }
    Ok(secret)
}

/// Gives each ownerReference its owner's present uid. References to missing owners are removed and returned,
/// because the garbage collector would delete the Secret for them.
fn repoint_owners(
    cluster: &LoadedCluster,
    snapshot: &Snapshot,
    secret: &mut Value,
) -> Result<Vec<Value>, Status> {
    let mut present = Vec::new();
    let mut missing = Vec::new();
    for mut reference in secret.items_at(OWNERS).to_vec() {
        let uid = match janitor::owner_key(cluster, snapshot, &reference, secret.namespace())? {
            Some(key) => living_uid(snapshot, &key)?,
            None => None,
        };
        match uid {
            Some(uid) => {
                reference.set_at(&["uid"], uid);
                present.push(reference);
            }
            None => missing.push(reference),
        }
    }
    meta::set_list(secret, OWNERS, present);
    Ok(missing)
}

/// Gives a token its ServiceAccount's present uid. Returns false if there is no such account.
fn repoint_account(snapshot: &Snapshot, secret: &mut Value) -> Result<bool, Status> {
    if secret["type"] != TOKEN_TYPE {
        return Ok(true);
    }
    let account = key::under(key::SERVICE_ACCOUNTS, Some(secret.namespace()), secret.str_at(ACCOUNT_NAME));
    let Some(uid) = living_uid(snapshot, &account)? else { return Ok(false) };
    if secret.at(ACCOUNT_UID).is_some() {
        secret.set_at(ACCOUNT_UID, uid);
    }
    Ok(true)
}

/// The uid of the object with this key. A terminating one counts as absent, since it would take the Secret with it.
fn living_uid(snapshot: &Snapshot, key: &str) -> Result<Option<String>, Status> {
    let Some(entry) = snapshot.get(key) else { return Ok(None) };
    let object = stored::decode(entry)?;
    Ok(if object.is_terminating() { None } else { Some(object.uid().to_owned()) })
}

/// Gives a Secret that exists with the kept data the owners that it lacks.
async fn complete(request: &Request<'_>, live: &Value, kept: &Value) -> Result<Outcome, Status> {
    let secrets = request.target.qualified();
    if live.is_terminating() {
        return Err(Status::conflict(secrets, live.name(), "it is being deleted"));
    }
    if ["data", "type"].iter().any(|field| live.get(field) != kept.get(field)) {
        let message = format!(
            "{secrets} {:?} exists again and differs; delete it to bring the kept one back",
            live.name()
        );
        return Err(Status::new(Reason::AlreadyExists, message).about(secrets, live.name()));
    }

    // Add the references that are in the kept Secret and not in the live one.
    let mut owners = live.items_at(OWNERS).to_vec();
    let count = owners.len();
    for reference in kept.items_at(OWNERS) {
        if !owners.iter().any(|owner| owner["uid"] == reference["uid"]) {
            owners.push(reference.clone());
        }
    }
    if owners.len() == count {
        return Ok(Outcome::Unchanged);
    }

    // The edit carries the resourceVersion that was compared, so it fails if the Secret has changed since.
    let version = &["metadata", "resourceVersion"];
    let add_owners: &Edit = &|secret, _| {
        secret.put_at(version, live.at(version));
        meta::set_list(secret, OWNERS, owners.clone());
        Ok(())
    };
    request.run(Operation::Edit(add_owners)).await?;
    Ok(Outcome::Completed)
}
