//! Objects' earlier versions, as they were stored. No CRD is needed to read them.
//!
//! Throughout this module, `since` is the time at which the caller gained the right to read the object. Answers
//! leave out the versions that had been replaced or deleted by then.

mod archive;
mod feed;
mod listing;
pub(crate) mod past;
mod read;

use std::sync::Arc;

use bcs_model::options::ReadAt;
use bcs_model::request::{ApiRequest, Target};
use bcs_model::status::{Reason, Status};
use bcs_store::{Bodies, Entry, Keep, Operation, Revision, Version};
use jiff::Timestamp;
use serde_json::Value;

pub use self::archive::{Archive, ArchivedObjects};
pub use self::feed::{Described, Feed};
pub(crate) use self::read::answer;
use crate::kind::Kind;
use crate::open::LoadedCluster;
use crate::{cost, failure, key, stored, trace};

/// Removes an object's earlier versions for good, and returns how many there were.
pub(crate) async fn erase(
    cluster: &LoadedCluster,
    request: &ApiRequest,
    dry_run: bool,
) -> Result<u64, Status> {
    let key = Located::by(cluster, target_of(request)?).await?.key;
    let erased = cluster.view.erase(&key, dry_run).await.map_err(failure::from_store)?;
    let traces = cluster.view.erase(&trace::key_of(&key), dry_run).await.map_err(failure::from_store)?;
    // Refuse a name that matches nothing. A caller who mistyped it would otherwise believe the history erased.
    if erased + traces == 0 && cluster.view.current().get(&key).is_none() {
        return Err(no_history(target_of(request)?));
    }
    Ok(erased)
}

/// Since when the object with this key has existed and passed a test, as far back as its history shows.
pub(crate) async fn passes_since(
    cluster: &LoadedCluster,
    key: &str,
    test: &(dyn Fn(&Value) -> bool + Sync),
) -> Result<Option<Timestamp>, Status> {
    let versions = versions_of(cluster, key).await?;
    if versions.is_empty() {
        // The kind keeps no history, so only the present version can be tested.
        let snapshot = cluster.snapshot(ReadAt::Latest).await?;
        return match snapshot.get(key) {
            Some(entry) if test(&stored::decode(entry)?) => {
                cluster.view.written_at(entry.revision).await.map_err(failure::from_store)
            }
            _ => Ok(None),
        };
    }

    // Walk back from the newest version until one fails the test or is a deletion.
    let mut since = None;
    let newest_first =
        versions.into_iter().rev().take_while(|version| version.operation != Operation::Delete);
    let mut bodies = cluster.view.bodies(newest_first);
    while let Some((version, entry)) = next_body(&mut bodies).await? {
        if !test(&stored::decode(&entry)?) {
            break;
        }
        since = Some(version.time);
    }
    Ok(since)
}

/// Where the object or the collection that a request names is stored.
struct Located {
    key: String,
    /// `None` if nothing serves the path, as after the deletion of a definition.
    kind: Option<Arc<Kind>>,
}

impl Located {
    async fn by(cluster: &LoadedCluster, target: &Target) -> Result<Self, Status> {
        let kind = match cluster.catalog.resolve_in(&cluster.snapshot(ReadAt::Latest).await?, target).await {
            Ok(kind) => Some(kind),
            Err(status) if status.reason == Reason::NotFound => None,
            Err(status) => return Err(status),
        };
        let prefix = match &kind {
            Some(kind) => {
                kind.part(target)?;
                kind.prefix.clone()
            }
            None => key::prefix(&target.group, &target.plural),
        };
        let name = target.name.as_deref().unwrap_or_default();
        Ok(Self { key: key::under(&prefix, target.namespace.as_deref(), name), kind })
    }

    /// Refuses a kind of which no history is kept. Secrets pass, since those that a cascade deleted are kept.
    fn require_history(&self, target: &Target) -> Result<(), Status> {
        match &self.kind {
            Some(kind) if kind.class.keep == Keep::Nothing && kind.prefix != key::SECRETS => {
                let why = if kind.class.encrypted { "they hold secrets" } else { "they are short-lived" };
                let message = format!("no history is kept of {}, because {why}", target.qualified());
                Err(Status::new(Reason::NotFound, message))
            }
            _ => Ok(()),
        }
    }
}

fn target_of(request: &ApiRequest) -> Result<&Target, Status> {
    match &request.target {
        Some(target) if target.subresource.is_none() => Ok(target),
        _ => {
            let message =
                "history is kept of objects: follow /history with an object's or a collection's path";
            Err(Status::new(Reason::NotFound, message))
        }
    }
}

/// The refusal is the same whether an object has no history, or none that the caller may see.
fn no_history(target: &Target) -> Status {
    let name = target.name.as_deref().unwrap_or_default();
    let why = if key::prefix(&target.group, &target.plural) == key::SECRETS {
        "no history is kept of secrets, except of those that went with their namespace or their owner \
         after your right to them began"
    } else {
        "it never existed, or was deleted too long ago or before your right to read it began"
    };
    let message = format!("{} {name:?} has no history: {why}", target.qualified());
    Status::new(Reason::NotFound, message).about(target.qualified(), name)
}

async fn versions_of(cluster: &LoadedCluster, key: &str) -> Result<Vec<Version>, Status> {
    cluster.view.history(key).await.map_err(failure::from_store)
}

/// The next version with its entry. The caller may go on to parse that.
async fn next_body(bodies: &mut Bodies) -> Result<Option<(Version, Arc<Entry>)>, Status> {
    let next = bodies.next().await.map_err(failure::from_store)?;
    if let Some((_, entry)) = &next {
        cost::before_parsing(&entry.body).await?;
    }
    Ok(next)
}

fn parse_revision(text: &str) -> Result<Revision, Status> {
    text.parse().map_err(|_| Status::bad_request(format!("{text:?} is not a revision")))
}
