//! What the gateway answers itself, or changes on its way to a driver. Each route gets a request that has been
//! authorised already. `pipeline/dispatch.rs` says which request goes to which.

pub(crate) mod account_tokens;
pub(crate) mod bcs;
pub(crate) mod bindings;
pub(crate) mod changes;
pub(crate) mod changesets;
pub(crate) mod filtered;
pub(crate) mod fleet;
pub(crate) mod forks;
pub(crate) mod guard;
pub(crate) mod history;
mod openapi;
pub(crate) mod own_resources;
pub(crate) mod pages;
mod per_cluster;
mod rehearsal;
pub(crate) mod review;
pub(crate) mod token_review;
pub(crate) mod undo;

use bcs_model::gateway::ChangesetId;
use bcs_model::status::AuditAnnotations;

/// What a route has done that the request's path does not say. The audit log records it.
#[derive(Default)]
pub(crate) struct SideEffects {
    /// The grants, roles and tokens that the request wrote or deleted, each in a few words.
    pub(crate) access_changes: Vec<String>,
    /// The HTTP code of the attempt to create the request's namespace, if a BCS route made one.
    pub(crate) namespace_creation: Option<u16>,
    /// The changeset that the request's writes are part of, unless it is a lone write.
    pub(crate) changeset: Option<ChangesetId>,
    /// What the cluster's admission policies have noted.
    pub(crate) annotations: AuditAnnotations,
}
