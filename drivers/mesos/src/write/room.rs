//! The room that a write needs: in its cluster's `spec.quota`, and in this replica's memory.
//!
//! Only users' writes need room. A write that brings an object's removal nearer needs none, so a cluster that is
//! over its quota can always be emptied.

use bcs_model::json::ValueExt;
use bcs_model::meta;
use bcs_model::status::{Qualified, Reason, Status};
use bcs_store::{Claim, Excess};
use serde_json::Value;

use super::attempt::{Attempt, Existing};
use super::kinds::GRACE_PERIOD;

/// How many of an object's finalizers can be removed one at a time without room.
const MOST_FREE_STEPS: usize = 16;
/// What a deletion's marks, or a new entry in `managedFields`, may add to an object.
const FREE_GROWTH: usize = 1 << 10;

impl Attempt<'_> {
    /// Claims the room to store an object in this many bytes. The commit decides whether the quota has it.
    pub(super) fn claim_room(
        &mut self,
        object: &Value,
        bytes: usize,
        existing: Option<&Existing>,
    ) -> Result<(), Status> {
        let cluster = self.request.cluster;
        let Some(quota) = cluster.quota() else { return Ok(()) };
        let is_free = |old: &Existing| {
            bytes <= old.entry.body.len() + FREE_GROWTH && nears_removal(&old.object, object)
        };
        if self.request.is_by_server() || existing.is_some_and(is_free) {
            return Ok(());
        }
        let grows = existing.is_none_or(|old| bytes > old.entry.body.len());
        if grows && !cluster.memory.lets_grow(self.transaction.snapshot().memory()) {
            let message = "this cluster's objects take their whole share of the gateway's memory (the limit \
                           object_memory): delete some, or have an operator give the gateway more memory";
            return Err(Status::new(Reason::TooManyRequests, message).retry_after(10));
        }
        self.transaction.claim(Claim { quota, bytes: bytes as u64, entries: existing.is_none().into() });
        Ok(())
    }
}

/// Whether a write begins an object's deletion, or takes away one of the last things that hold it. That can happen only
/// a few times to one object, so it is no way round a quota.
fn nears_removal(old: &Value, new: &Value) -> bool {
    let holds = |object: &Value| {
        let has_grace_period = object.at(GRACE_PERIOD).is_some_and(|seconds| seconds != 0);
        // A namespace has further finalizers in its spec.
        let in_spec =
            if object["kind"] == "Namespace" { object.items_at(&["spec", "finalizers"]).len() } else { 0 };
        meta::finalizers(object).count() + in_spec + usize::from(has_grace_period)
    };
    new.is_terminating() && (!old.is_terminating() || holds(new) < holds(old).min(MOST_FREE_STEPS))
}

/// The answer to a write that the quota has no room for. It begins as that of a ResourceQuota does.
pub(crate) fn refusal(resource: Qualified<'_>, name: &str, excess: Excess) -> Status {
    let (field, requested, used, limit, advice) = match excess {
        Excess::Entries { requested, used, limit } => {
            ("objects", requested, used, limit, "delete some objects")
        }
        Excess::Bytes { requested, used, limit } => {
            let advice = "earlier versions and deleted objects count too, so delete large objects and then erase their \
                 history with `bcs-client history -t TYPE -n NAME --erase`";
            ("bytes", requested, used, limit, advice)
        }
    };
    let why = format!(
        "exceeded quota: spec.quota.{field} of this cluster, requested: {requested}, used: {used}, limited: {limit}; \
         {advice}, or have the gateway's administrator raise the quota"
    );
    Status::forbidden(resource, name, why)
}
