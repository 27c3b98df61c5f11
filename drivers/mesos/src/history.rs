//! Objects' earlier versions, as they were stored. No definition is needed to read them.

use bcs_model::json::ValueExt;
use bcs_model::options::ReadAt;
use bcs_model::request::{ApiRequest, Target, Verb};
use bcs_model::status::{Reason, Status};
use bcs_store::{Operation, Revision, Version};
use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use uuid::Uuid;

use crate::open::Open;
use crate::{failure, key, serve, stored};

/// The most objects in a list, or a page, of deleted ones.
const MOST_DELETED: u32 = 200;
const READS_AT_ONCE: usize = 4;

/// The answer to a request for history.
#[derive(Debug, Default, Serialize)]
#[serde(tag = "kind")]
pub struct History {
    /// Oldest first.
    items: Vec<Record>,
    /// Whether a list of deleted objects leaves out older ones.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    truncated: bool,
    /// What to send as `continue` for the next page.
    #[serde(rename = "continue", skip_serializing_if = "Option::is_none")]
    next: Option<String>,
}

#[derive(Debug, Serialize)]
struct Record {
    revision: Revision,
    user: String,
    time: Timestamp,
    operation: &'static str,
    object: Value,
}

impl Record {
    fn of(version: Version) -> Result<Self, Status> {
        let operation = match version.operation {
            Operation::Create => "create",
            Operation::Update => "update",
            Operation::Delete => "delete",
        };
        let Version { entry, user, time, .. } = version;
        Ok(Self { revision: entry.revision, user, time, operation, object: stored::decode(&entry)? })
    }
}

fn records(versions: Result<Vec<Version>, bcs_store::Error>) -> Result<Vec<Record>, Status> {
    versions.map_err(failure::from_store)?.into_iter().map(Record::of).collect()
}

/// A get shows one object's versions, and a list what was deleted from its collection. Either reads only keys
/// that the same request would read without `/history`, so authorising that request is enough.
pub(crate) async fn answer(cluster: &Open, request: &ApiRequest) -> Result<History, Status> {
    let Some(target) = request.target.as_ref().filter(|target| target.subresource.is_none()) else {
        let message = "history is kept of objects: follow /history with an object's or a collection's path";
        return Err(Status::new(Reason::NotFound, message));
    };
    let name = target.name.as_deref().unwrap_or_default();
    let key = key::under(&prefix_of(cluster, target).await?, target.namespace.as_deref(), name);
    // A role may allow a list only with a selector for one name, so ignoring selectors would show too much.
    if ["fieldSelector", "labelSelector"].iter().any(|selector| !request.query.text(selector).is_empty()) {
        return Err(Status::bad_request("history takes no selectors"));
    }
    let after = |start| request.query.get("continue").map_or(Ok(start), parse_revision);
    match (request.verb, request.query.get("deletedWith"), request.query.get("deletedAfter")) {
        (Verb::Get, ..) => {
            let items = records(cluster.view.history(&key).await)?;
            if items.is_empty() {
                let why = "has no history: it never existed, or was deleted too long ago";
                let status = Status::new(Reason::NotFound, format!("{} {name:?} {why}", target.qualified()));
                return Err(status.about(target.qualified(), name));
            }
            Ok(History { items, ..History::default() })
        }
        (Verb::List, None, None) => {
            let mut items = records(cluster.view.deleted(&key, MOST_DELETED + 1).await)?;
            let surplus = items.len().saturating_sub(MOST_DELETED as usize);
            items.drain(..surplus);
            Ok(History { items, truncated: surplus > 0, next: None })
        }
        (Verb::List, Some(uid), None) => {
            let refuse = |_| Status::bad_request(format!("deletedWith={uid:?} is not a definition's uid"));
            let uid = uid.parse().map_err(refuse)?;
            let removals = cluster.view.cascade(uid, &key, after(0)?, MOST_DELETED).await;
            page(cluster, removals, deletion_began(cluster, target, uid).await?).await
        }
        (Verb::List, None, Some(revision)) => {
            let began = parse_revision(revision)?;
            page(cluster, cluster.view.deleted_after(&key, after(began)?, MOST_DELETED).await, began).await
        }
        (Verb::List, ..) => Err(Status::bad_request("give deletedWith or deletedAfter, but not both")),
        _ => Err(Status::new(Reason::MethodNotAllowed, "history can be read, but not watched or changed")),
    }
}

fn parse_revision(text: &str) -> Result<Revision, Status> {
    text.parse().map_err(|_| Status::bad_request(format!("{text:?} is not a revision")))
}

async fn prefix_of(cluster: &Open, target: &Target) -> Result<String, Status> {
    let kind = match cluster.catalog.resolve_in(&cluster.snapshot(ReadAt::Latest).await?, target) {
        Ok(kind) => kind,
        Err(status) if status.reason == Reason::NotFound => {
            return Ok(key::prefix(&target.group, &target.plural));
        }
        Err(status) => return Err(status),
    };
    serve::part_of(&kind, target)?;
    if !kind.class.history {
        let why = if kind.class.encrypted { "they hold secrets" } else { "they are short-lived" };
        let message = format!("no history is kept of {}, because {why}", target.qualified());
        return Err(Status::new(Reason::NotFound, message));
    }
    Ok(kind.prefix.clone())
}

/// The revision that marked the target's definition with this uid for deletion.
async fn deletion_began(cluster: &Open, target: &Target, uid: Uuid) -> Result<Revision, Status> {
    let definition = key::of_definition(&target.group, &target.plural);
    let definition = records(cluster.view.history(&definition).await)?;
    Ok(match split_at_deletion(definition, &uid.to_string()) {
        (Some(_), Some(marked)) => marked.revision,
        // Without the moment, too many objects are better than too few.
        _ => 0,
    })
}

async fn page(
    cluster: &Open,
    removals: Result<Vec<Version>, bcs_store::Error>,
    began: Revision,
) -> Result<History, Status> {
    let removals = removals.map_err(failure::from_store)?;
    let last = removals.last().filter(|_| removals.len() == MOST_DELETED as usize);
    let next = last.map(|last| last.entry.revision.to_string());
    Ok(History { items: as_they_were(cluster, removals, began).await?, truncated: false, next })
}

/// Each removed object as it was before its deletion began, unless that was before the revision `began`.
async fn as_they_were(
    cluster: &Open,
    removals: Vec<Version>,
    began: Revision,
) -> Result<Vec<Record>, Status> {
    let as_it_was = async |removal: Version| {
        let key = removal.entry.key.clone();
        let removal = Record::of(removal)?;
        if !removal.object.is_terminating() {
            return Ok(Some(removal));
        }
        let object = match split_at_deletion(records(cluster.view.history(&key).await)?, removal.object.uid())
        {
            // Someone had deleted it already, and only a finalizer kept it.
            (_, Some(marked)) if marked.revision < began => return Ok(None),
            (Some(earlier), _) | (None, Some(earlier)) => earlier.object,
            (None, None) => removal.object,
        };
        Ok::<_, Status>(Some(Record { object, ..removal }))
    };
    let taken: Vec<_> = stream::iter(removals).map(as_it_was).buffered(READS_AT_ONCE).try_collect().await?;
    Ok(taken.into_iter().flatten().collect())
}

/// Of the object with this uid, the last version before its deletion began and the first one after.
fn split_at_deletion(versions: Vec<Record>, uid: &str) -> (Option<Record>, Option<Record>) {
    let (after, mut before): (Vec<_>, Vec<_>) = versions
        .into_iter()
        .filter(|version| version.object.uid() == uid)
        .partition(|version| version.object.is_terminating());
    (before.pop(), after.into_iter().next())
}
