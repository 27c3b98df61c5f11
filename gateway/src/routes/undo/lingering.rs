//! Objects that a deletion is taking with it, but that are still there.
//!
//! The history has no removal to undo for them yet, and they would go after the undo had reported success. The garbage
//! collector may not have reached them, a finalizer may hold them, or a record may not have seen them go.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use bcs_mesos::{Archive, Objects, too_busy};
use bcs_model::json::ValueExt;
use bcs_model::object::system::is_system_object;
use bcs_model::object::{Identity, OWNERS};
use bcs_model::request::Target;
use bcs_model::status::Status;
use jiff::Timestamp;
use serde_json::Value;

use super::scope::{Dependents, Scope};
use super::search::Deleted;
use crate::protocol::json;

/// So many are enough to wait for, and to name some.
const MOST_LINGERING: usize = 100;
const POLL_PAUSE: Duration = Duration::from_millis(50);

pub(super) struct Lingering {
    pub(super) target: Target,
    pub(super) identity: Identity,
    uid: String,
}

/// Some of the objects in `present` that are going with `deleted`.
pub(super) async fn find(
    present: &Objects,
    deleted: &[Deleted],
    dependents: Dependents,
) -> Result<Vec<Lingering>, Status> {
    let scope = Scope::of(deleted.iter().map(|deleted| &deleted.earlier), dependents);
    let by_uid =
        HashMap::<_, _>::from_iter(deleted.iter().map(|deleted| (deleted.earlier.uid.as_str(), deleted)));
    // Once a holder's name has been taken again, the objects under it are the new one's.
    let is_vacant = |uid: &String| by_uid.get(uid.as_str()).is_some_and(|holder| holder.successor.is_none());

    let mut lingering = Vec::new();
    for (key, text) in present.all().filter(|(key, _)| scope.may_include(*key)) {
        bcs_limits::pace().await.map_err(too_busy)?;
        let is_held = scope.holders_of(key).any(is_vacant);
        if !is_held && memchr::memmem::find(text, b"ownerReferences").is_none() {
            continue;
        }
        json::before_parsing(text).await?;
        let object: Value = serde_json::from_slice(text).map_err(json::unreadable)?;
        // The collector ignores a cluster-scoped object's reference to a namespaced owner.
        let is_deleted = |owner: &Value| {
            by_uid
                .get(owner.str_at(&["uid"]))
                .is_some_and(|owner| key.namespace.is_some() || owner.earlier.identity.namespace.is_empty())
        };
        let owners = object.items_at(OWNERS);
        let is_garbage = !owners.is_empty() && owners.iter().all(is_deleted);
        // A Pod takes its time to stop, and is not brought back anyway.
        let is_stopping = object.is_terminating() && is_system_object(&object, Timestamp::now());
        if (is_held || is_garbage) && !is_stopping && !by_uid.contains_key(object.uid()) {
            lingering.push(Lingering {
                target: key.target(),
                identity: Identity::of(&object),
                uid: object.uid().into(),
            });
        }
        if lingering.len() == MOST_LINGERING {
            break;
        }
    }
    Ok(lingering)
}

/// Waits until all these objects have gone, but not past the deadline.
pub(super) async fn until_gone(
    archive: &Archive,
    lingering: &[Lingering],
    deadline: Instant,
) -> Result<(), Status> {
    while Instant::now() < deadline {
        let present = archive.present().await?;
        let is_there = |Lingering { target, identity, uid }: &Lingering| {
            let object =
                present.get(&target.group, &target.plural, target.namespace.as_deref(), &identity.name);
            object.is_some_and(|object| object.uid() == uid)
        };
        if !lingering.iter().any(is_there) {
            break;
        }
        drop(present);
        tokio::time::sleep(POLL_PAUSE).await;
    }
    Ok(())
}
