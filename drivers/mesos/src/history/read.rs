//! The answers to `GET /history/…`.

use axum::body::Body;
use bcs_model::gateway::History;
use bcs_model::json::ValueExt;
use bcs_model::request::{ApiRequest, Target, Verb};
use bcs_model::status::{Reason, Status};
use bcs_store::{Entry, Revision, Version};
use jiff::Timestamp;
use serde_json::Value;
use uuid::Uuid;

use super::listing::{Item, Plan, START_OF_LOG};
use super::{Located, next_body, no_history, parse_revision, target_of, versions_of};
use crate::open::{InUse, LoadedCluster};
use crate::projection::Projection;
use crate::{failure, key, stored};

/// The most objects in a list, or a page, of deleted ones.
const MOST_DELETED: u32 = 200;

/// A get shows one object's versions, and a list what was deleted from its collection. Either reads only keys
/// that the same request would read without `/history`, so authorising that request is enough.
pub(crate) async fn answer(cluster: InUse, request: &ApiRequest, since: Timestamp) -> Result<Body, Status> {
    let target = target_of(request)?;
    let located = Located::by(&cluster, target).await?;
    located.require_history(target)?;
    // A role may allow a list only with a selector for one name, so ignoring selectors would show too much.
    if ["fieldSelector", "labelSelector"].iter().any(|selector| !request.query.text(selector).is_empty()) {
        return Err(Status::bad_request("history takes no selectors"));
    }
    let plan = match request.verb {
        Verb::Get => of_object(&cluster, target, &located.key, since).await?,
        Verb::List => of_collection(&cluster, request, &located.key, since).await?,
        _ => return Err(Status::new(Reason::MethodNotAllowed, "history cannot be watched")),
    };
    plan.respond(cluster).await
}

/// Every version of one object that the caller may see.
async fn of_object(
    cluster: &LoadedCluster,
    target: &Target,
    key: &str,
    since: Timestamp,
) -> Result<Plan, Status> {
    let plan = visible(versions_of(cluster, key).await?, since);
    if plan.items.is_empty() {
        return Err(no_history(target));
    }
    Ok(plan)
}

/// The objects that were deleted from a collection: the latest ones, or a page of those that the query selects.
async fn of_collection(
    cluster: &LoadedCluster,
    request: &ApiRequest,
    prefix: &str,
    since: Timestamp,
) -> Result<Plan, Status> {
    let continue_after = || request.query.get("continue").map(parse_revision).transpose();
    match (request.query.get("deletedWith"), request.query.get("deletedAfter")) {
        (None, None) => latest_deletions(cluster, prefix, since).await,
        // The objects that were deleted together with the CRD that had this uid.
        (Some(uid), None) => {
            let refuse = |_| Status::bad_request(format!("deletedWith={uid:?} is not a definition's uid"));
            let uid = uid.parse().map_err(refuse)?;
            let after = continue_after()?.unwrap_or(START_OF_LOG);
            if cluster.is_record {
                return Err(Status::bad_request(
                    "the record of a Kubernetes cluster takes deletedAfter, and not deletedWith",
                ));
            }
            let removals = cluster.view.cascade(uid, prefix, after, MOST_DELETED).await;
            let removals = removals.map_err(failure::from_store)?;
            // If history no longer shows when the deletion began, too many objects are better than too few.
            let began = deletion_began(cluster, target_of(request)?, uid).await?.unwrap_or(START_OF_LOG);
            page_of_removals(cluster, removals, began, since).await
        }
        // The objects that were deleted after this revision.
        (None, Some(revision)) => {
            let began = parse_revision(revision)?;
            let after = continue_after()?.unwrap_or(began);
            let removals = cluster.view.deleted_after(prefix, after, MOST_DELETED).await;
            page_of_removals(cluster, removals.map_err(failure::from_store)?, began, since).await
        }
        (Some(_), Some(_)) => Err(Status::bad_request("give deletedWith or deletedAfter, but not both")),
    }
}

async fn latest_deletions(cluster: &LoadedCluster, prefix: &str, since: Timestamp) -> Result<Plan, Status> {
    // One more than the limit is read, to learn whether any are left out.
    let deletions = cluster.view.deleted(prefix, MOST_DELETED + 1).await.map_err(failure::from_store)?;
    let mut plan = visible(deletions, since);
    let surplus = plan.items.len().saturating_sub(MOST_DELETED as usize);
    plan.items.drain(..surplus);
    plan.rest.truncated = surplus > 0;
    Ok(plan)
}

/// The versions that were still current at `since` or later.
fn visible(versions: Vec<Version>, since: Timestamp) -> Plan {
    let count = versions.len();
    let items: Vec<Item> =
        versions.into_iter().filter(|version| version.was_current_since(since)).map(Item::from).collect();
    Plan { rest: History { withheld: items.len() < count, ..History::default() }, items }
}

/// The revision at which the target's CRD with this uid became terminating, if history reaches back before that.
async fn deletion_began(
    cluster: &LoadedCluster,
    target: &Target,
    uid: Uuid,
) -> Result<Option<Revision>, Status> {
    let definition = key::of_definition(&target.group, &target.plural);
    let deletion = Deletion::find(cluster, &definition, &uid.to_string()).await?;
    if deletion.last_live.is_none() {
        return Ok(None);
    }
    Ok(deletion.first_terminating.map(|version| version.revision))
}

/// Shows the objects that were removed by a deletion that began at the revision `began`.
async fn page_of_removals(
    cluster: &LoadedCluster,
    removals: Vec<Version>,
    began: Revision,
    since: Timestamp,
) -> Result<Plan, Status> {
    let mut plan = Plan::default();
    if removals.len() == MOST_DELETED as usize {
        plan.rest.next = removals.last().map(|last| last.revision.to_string());
    }
    let mut bodies = cluster.view.bodies(removals);
    while let Some((removal, entry)) = next_body(&mut bodies).await? {
        let object = identity_of(&entry)?;
        // The entry may hold memory that the next reads wait for.
        drop(entry);
        let mut item = Item::from(removal);

        // An object that went through finalizers has been changed by them, so an earlier version is shown instead.
        if object.is_terminating() {
            let Deletion { last_live, first_terminating } =
                Deletion::find(cluster, &item.change.key, object.uid()).await?;
            // An object that was terminating before this deletion began was only kept by a finalizer.
            if first_terminating.as_ref().is_some_and(|version| version.revision < began) {
                continue;
            }
            item.shown = last_live.or(first_terminating).unwrap_or(item.shown);
        }
        if item.shown.was_current_since(since) {
            plan.items.push(item);
        } else {
            plan.rest.withheld = true;
        }
    }
    Ok(plan)
}

/// The fields of an object that say which one it is, and whether its deletion has begun.
fn identity_of(entry: &Entry) -> Result<Value, Status> {
    stored::project(entry, &Projection::only([["metadata", "uid"], ["metadata", "deletionTimestamp"]]))
}

/// The two versions of an object on either side of the start of its deletion, where history has them.
struct Deletion {
    last_live: Option<Version>,
    first_terminating: Option<Version>,
}

impl Deletion {
    /// Searches the versions of one key, oldest first. They may belong to several objects that had the same name.
    async fn find(cluster: &LoadedCluster, key: &str, uid: &str) -> Result<Self, Status> {
        let mut last_live = None;
        let mut bodies = cluster.view.bodies(versions_of(cluster, key).await?);
        while let Some((version, entry)) = next_body(&mut bodies).await? {
            let object = identity_of(&entry)?;
            if object.uid() != uid {
                continue;
            }
            if object.is_terminating() {
                return Ok(Self { last_live, first_terminating: Some(version) });
            }
            last_live = Some(version);
        }
        Ok(Self { last_live, first_terminating: None })
    }
}
