//! Events, which the garbage collector leaves alone and the janitor deletes when they expire.

use bcs_model::options::Propagation;
use serde_json::Value;

use super::{Hooks, Request};

pub(super) struct Events;

impl Hooks for Events {
    /// In Kubernetes an Event expires in the storage, where no webhook sees it.
    fn bypasses_webhooks(&self, request: &Request) -> bool {
        request.is_by_server()
    }

    fn bypasses_policies(&self, request: &Request) -> bool {
        request.is_by_server()
    }

    /// An Event gets none of the garbage collector's finalizers, whatever the caller asks for.
    fn propagation(
        &self,
        _object: &Value,
        _asked: Option<Propagation>,
        _warnings: &mut Vec<String>,
    ) -> Option<Propagation> {
        None
    }
}
