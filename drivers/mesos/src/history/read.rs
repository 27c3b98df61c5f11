//! The answers to `GET /history/…`.

use bcs_model::json::ValueExt;
use bcs_model::request::{ApiRequest, Target, Verb};
use bcs_model::status::{Reason, Status};
use bcs_store::{Operation, Revision, Version};
use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use uuid::Uuid;

use super::{Located, no_history, parse_revision, secrets, target_of, versions_of};
use crate::open::Open;
use crate::{failure, key, stored};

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
    /// Whether something is left out because it is from before the caller's right began.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    withheld: bool,
    /// What to send as `continue` for the next page.
    #[serde(rename = "continue", skip_serializing_if = "Option::is_none")]
    next: Option<String>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    revision: Revision,
    user: String,
    time: Timestamp,
    operation: &'static str,
    object: Value,
    /// Whether Secrets that this deleted object owned are kept.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    took_secrets: bool,
}

impl Record {
    /// Every version passes through here. It goes by the key, because a path may name a Secret and no kind.
    fn of(version: &Version) -> Result<Self, Status> {
        let operation = match version.operation {
            Operation::Create => "create",
            Operation::Update => "update",
            Operation::Delete => "delete",
        };
        let Version { entry, user, time, .. } = version;
        let mut object = stored::decode(entry)?;
        if entry.key.starts_with(key::SECRETS) {
            object = secrets::outline(&object);
        }
        Ok(Self {
            revision: entry.revision,
            user: user.clone(),
            time: *time,
            operation,
            object,
            took_secrets: false,
        })
    }
}

impl History {
    fn since(since: Timestamp, versions: &[Version]) -> Result<Self, Status> {
        let visible = versions.iter().filter(|version| version.was_current_since(since));
        let items: Vec<_> = visible.map(Record::of).collect::<Result<_, _>>()?;
        Ok(Self { withheld: items.len() < versions.len(), items, ..Self::default() })
    }
}

/// A get shows one object's versions, and a list what was deleted from its collection. Either reads only keys
/// that the same request would read without `/history`, so authorising that request is enough.
pub(crate) async fn answer(
    cluster: &Open,
    request: &ApiRequest,
    since: Timestamp,
) -> Result<History, Status> {
    let target = target_of(request)?;
    let located = Located::by(cluster, request).await?;
    located.require_history(target)?;
    let key = located.key;
    // A role may allow a list only with a selector for one name, so ignoring selectors would show too much.
    if ["fieldSelector", "labelSelector"].iter().any(|selector| !request.query.text(selector).is_empty()) {
        return Err(Status::bad_request("history takes no selectors"));
    }
    let after = |start| request.query.get("continue").map_or(Ok(start), parse_revision);
    match (request.verb, request.query.get("deletedWith"), request.query.get("deletedAfter")) {
        (Verb::Get, ..) => of_object(cluster, target, &key, since).await,
        (Verb::List, None, None) => {
            let deletions =
                cluster.view.deleted(&key, MOST_DELETED + 1).await.map_err(failure::from_store)?;
            let mut history = History::since(since, &deletions)?;
            let surplus = history.items.len().saturating_sub(MOST_DELETED as usize);
            history.items.drain(..surplus);
            Ok(History { truncated: surplus > 0, ..history })
        }
        (Verb::List, Some(uid), None) => {
            let refuse = |_| Status::bad_request(format!("deletedWith={uid:?} is not a definition's uid"));
            let uid = uid.parse().map_err(refuse)?;
            let removals = cluster.view.cascade(uid, &key, after(0)?, MOST_DELETED).await;
            page(cluster, removals, deletion_began(cluster, target, uid).await?, since).await
        }
        (Verb::List, None, Some(revision)) => {
            let began = parse_revision(revision)?;
            let removals = cluster.view.deleted_after(&key, after(began)?, MOST_DELETED).await;
            page(cluster, removals, began, since).await
        }
        (Verb::List, ..) => Err(Status::bad_request("give deletedWith or deletedAfter, but not both")),
        _ => Err(Status::new(Reason::MethodNotAllowed, "history cannot be watched")),
    }
}

async fn of_object(cluster: &Open, target: &Target, key: &str, since: Timestamp) -> Result<History, Status> {
    let mut history = History::since(since, &versions_of(cluster, key).await?)?;
    if history.items.is_empty() {
        return Err(no_history(target));
    }
    // A caller who may not list Secrets must still learn that undeleting this object is half the job.
    for deletion in history.items.iter_mut().filter(|record| record.operation == "delete") {
        if let Ok(uid) = deletion.object.uid().parse() {
            let taken = cluster.view.cascade(uid, key::SECRETS, 0, 1).await.map_err(failure::from_store)?;
            deletion.took_secrets = !taken.is_empty();
        }
    }
    Ok(history)
}

/// The revision that marked the target's definition with this uid for deletion.
async fn deletion_began(cluster: &Open, target: &Target, uid: Uuid) -> Result<Revision, Status> {
    let definition = key::of_definition(&target.group, &target.plural);
    Ok(match split_at_deletion(versions_of(cluster, &definition).await?, &uid.to_string())? {
        (Some(_), Some(marked)) => marked.entry.revision,
        // Without the moment, too many objects are better than too few.
        _ => 0,
    })
}

/// What a page has to say about one removal.
enum Removal {
    Shown(Record),
    Withheld,
    /// Someone had deleted the object already, and only a finalizer kept it.
    Unrelated,
}

async fn page(
    cluster: &Open,
    removals: Result<Vec<Version>, bcs_store::Error>,
    began: Revision,
    since: Timestamp,
) -> Result<History, Status> {
    let removals = removals.map_err(failure::from_store)?;
    let mut history = History::default();
    if removals.len() == MOST_DELETED as usize {
        history.next = removals.last().map(|last| last.entry.revision.to_string());
    }
    let mut described = stream::iter(removals)
        .map(|removal| as_it_was(cluster, removal, began, since))
        .buffered(READS_AT_ONCE);
    while let Some(removal) = described.try_next().await? {
        match removal {
            Removal::Shown(record) => history.items.push(record),
            Removal::Withheld => history.withheld = true,
            Removal::Unrelated => {}
        }
    }
    Ok(history)
}

/// A removed object as it was before its deletion began, unless that was before the revision `began`.
async fn as_it_was(
    cluster: &Open,
    removal: Version,
    began: Revision,
    since: Timestamp,
) -> Result<Removal, Status> {
    let record = Record::of(&removal)?;
    let mut whole = None;
    if record.object.is_terminating() {
        whole = match split_at_deletion(versions_of(cluster, &removal.entry.key).await?, record.object.uid())?
        {
            (_, Some(marked)) if marked.entry.revision < began => return Ok(Removal::Unrelated),
            (before, marked) => before.or(marked),
        };
    }
    Ok(match whole {
        Some(whole) if whole.was_current_since(since) => {
            Removal::Shown(Record { object: Record::of(&whole)?.object, ..record })
        }
        None if removal.was_current_since(since) => Removal::Shown(record),
        _ => Removal::Withheld,
    })
}

/// Of the object with this uid, the last version before its deletion began and the first one after.
fn split_at_deletion(
    versions: Vec<Version>,
    uid: &str,
) -> Result<(Option<Version>, Option<Version>), Status> {
    let mut before = None;
    for version in versions {
        let object = stored::decode(&version.entry)?;
        if object.uid() != uid {
            continue;
        }
        if object.is_terminating() {
            return Ok((before, Some(version)));
        }
        before = Some(version);
    }
    Ok((before, None))
}
