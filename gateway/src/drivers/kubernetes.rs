//! A real Kubernetes cluster, to whose API server requests are forwarded.

use std::sync::Arc;

use axum::extract::Request;
use axum::response::Response;
use bcs_kubernetes::ApiServer;
use bcs_model::gateway::DriverKind;
use bcs_model::request::ApiRequest;
use bcs_model::status::Status;
use bcs_model::user::User;
use bcs_store::ClusterId;
use futures_util::future::BoxFuture;
use jiff::Timestamp;

use super::attribution::Attribution;
use super::{Agents, Answer, Capabilities, Driver, History, OwnAuthoriser};

pub(super) struct KubernetesDriver {
    pub(super) route: Route,
    /// Whether the cluster sees each caller's own name instead of the gateway's.
    pub(super) impersonates: bool,
    /// Set if the cluster is recorded.
    pub(super) history: Option<History>,
}

/// The way to a cluster's API server.
pub(super) enum Route {
    Direct(Arc<ApiServer>),
    Agents(Arc<Agents>, ClusterId),
}

impl KubernetesDriver {
    async fn forward(
        &self,
        api: &ApiRequest,
        impersonated: Option<&User>,
        mut request: Request,
    ) -> Result<Response, Status> {
        bcs_kubernetes::on_behalf_of(&mut request, impersonated)?;
        match &self.route {
            Route::Direct(server) => server.forward(api, request).await,
            Route::Agents(agents, id) => Box::pin(agents.forward(id, api, request)).await,
        }
    }
}

impl Driver for KubernetesDriver {
    fn kind(&self) -> DriverKind {
        DriverKind::Kubernetes
    }

    fn capabilities(&self) -> Capabilities {
        let own_authoriser =
            if self.impersonates { OwnAuthoriser::ChecksCaller } else { OwnAuthoriser::ChecksGateway };
        Capabilities { reaches_workloads: true, issues_tokens: true, own_authoriser }
    }

    fn call<'a>(&'a self, api: &'a ApiRequest, user: &'a User, request: Request) -> Answer<'a, Response> {
        let is_named = self.capabilities().authoriser_for(user) == OwnAuthoriser::ChecksCaller;
        let impersonated = if is_named { Some(user) } else { None };
        if let Some(recorded) = self.history.as_ref().and_then(|history| history.recorded.as_ref())
            && let Some(attribution) = Attribution::of(self, recorded, api, user, &request)
        {
            return Box::pin(
                attribution.around(request, move |request| self.forward(api, impersonated, request)),
            );
        }
        Box::pin(self.forward(api, impersonated, request))
    }

    fn history(&self) -> Option<&History> {
        self.history.as_ref()
    }

    fn call_as_gateway<'a>(&'a self, api: &'a ApiRequest, request: Request) -> Answer<'a, Response> {
        Box::pin(self.forward(api, None, request))
    }

    fn credential_expiry(&self) -> BoxFuture<'_, Option<Timestamp>> {
        Box::pin(async {
            match &self.route {
                Route::Direct(server) => server.credential_expiry().await,
                Route::Agents(..) => None,
            }
        })
    }
}
