//! Writing a Cluster. With `check=true`, the gateway stores settings only if it can use the cluster with them.

use axum::extract::Request;
use axum::response::Response;
use bcs_model::gateway::ClusterSpec;
use bcs_model::json::ValueExt;
use bcs_model::request::Verb;
use bcs_model::status::{Reason, Status};
use serde::Deserialize;

use super::Write;
use crate::protocol::json;
use crate::routes::rehearsal::rehearse;

impl Write<'_> {
    pub(super) async fn save_cluster(self, mut request: Request) -> Result<Response, Status> {
        if self.target.subresource.is_some() {
            return Err(Status::new(Reason::MethodNotAllowed, "only the gateway writes a cluster's status"));
        }
        if self.api.query.get("check") != Some("true") {
            return self.call(request).await;
        }
        if self.api.verb == Verb::Patch {
            return Err(Status::bad_request("check=true needs the whole Cluster: send it with POST or PUT"));
        }

        // The write's own faults are reported first, so that only valid settings are tried.
        let cluster = json::decode(&mut request).await?;
        let rehearsal = rehearse(self.registry.driver(), self.api, self.user, &mut request).await?;
        if !rehearsal.status().is_success() {
            return Ok(rehearsal);
        }
        if let Ok(spec) = ClusterSpec::deserialize(&cluster["spec"]) {
            self.try_out(cluster.name(), spec).await?;
        }
        let response = self.call(request).await?;
        if response.status().is_success()
            && self.api.query.get("dryRun").is_none()
            && self.registry.catch_up().await.is_ok()
        {
            self.registry.check_now(cluster.name()).await;
        }
        Ok(response)
    }

    async fn try_out(&self, id: &str, spec: ClusterSpec) -> Result<(), Status> {
        let Some(endpoint) = spec.endpoint() else { return Ok(()) };
        let nothing_stored = |mut failure: Status| {
            failure.message += "; nothing was stored";
            failure
        };
        if endpoint.agent {
            return self.registry.try_out_agents(id, spec).await.map_err(nothing_stored);
        }
        // A write without credentials keeps the stored ones, which go only to the server that they were given for.
        let stored = self.registry.records()?.cluster_spec(id).filter(|stored| {
            stored.endpoint().is_some_and(|stored| stored.server_identity() == endpoint.server_identity())
        });
        let credentials = spec.credentials.clone().or(stored.and_then(|stored| stored.credentials));
        self.registry.try_out(id, endpoint, &credentials.unwrap_or_default()).await.map_err(nothing_stored)
    }
}
