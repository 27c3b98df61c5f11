//! Which route answers an authorised request.
//!
//! Every branch but the plain call to a driver is boxed, so that the future of an ordinary request stays small.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use bcs_model::gateway::{CHANGESET_HEADER, ChangesetLabel};
use bcs_model::rbac::{Action, TokenRequest};
use bcs_model::request::Verb;
use bcs_model::status::{Reason, Status};
use http::header::CONTENT_TYPE;
use uuid::Uuid;

use super::Gateway;
use crate::access::{self, Authoriser, Destination, Place};
use crate::drivers::Driver;
use crate::identity::Caller;
use crate::protocol::{Call, Dialect, json, label};
use crate::registry::Cluster;
use crate::routes::account_tokens::AccountToken;
use crate::routes::changesets::Context;
use crate::routes::fleet::Origin;
use crate::routes::guard::Guard;
use crate::routes::review::Review;
use crate::routes::token_review::{self, TokenReview};
use crate::routes::{
    SideEffects, bcs, bindings, changes, changesets, filtered, forks, history, own_resources, undo,
};

/// A request that has passed every check, apart from its headers and body.
pub(super) struct Dispatch<'a> {
    pub(super) gateway: &'a Arc<Gateway>,
    pub(super) caller: &'a Arc<Caller>,
    pub(super) call: &'a Call,
    /// The request's id in the audit log.
    pub(super) id: Uuid,
    pub(super) peer: SocketAddr,
    pub(super) effects: &'a mut SideEffects,
}

impl Dispatch<'_> {
    pub(super) async fn to(self, destination: &Destination, request: Request) -> Result<Response, Status> {
        let gateway = self.gateway;
        match destination {
            Destination::Cluster(cluster) => self.route(cluster, request).await,
            Destination::DefinitionNames(cluster) => {
                Box::pin(gateway.definition_names.list(cluster, &self.caller.user)).await
            }
            Destination::OwnNamespaces(cluster) => {
                let user = &self.caller.user;
                Box::pin(filtered::own_namespaces(&gateway.registry, cluster, user, &self.call.api, request))
                    .await
            }
            Destination::Fleet(name) if self.call.dialect == Dialect::Changes => {
                Box::pin(changes::of_fleet(&gateway.registry, name, self.caller, &self.call.api.query)).await
            }
            Destination::Fleet(name) => {
                let origin =
                    Origin { pipeline: gateway.clone(), caller: self.caller.clone(), peer: self.peer };
                gateway.fleets.serve(name, origin, self.call, request).await
            }
            Destination::Registry => Box::pin(self.on_gateway(request)).await,
            Destination::Metrics => Box::pin(gateway.metrics.report(gateway)).await,
        }
    }

    async fn route(self, cluster: &Arc<Cluster>, mut request: Request) -> Result<Response, Status> {
        cluster.check_is_filled()?;
        let registry = &self.gateway.registry;
        let api = &*self.call.api;
        match self.call.dialect {
            Dialect::Past(moment) => {
                return Box::pin(history::past(registry, cluster, self.caller, moment, api, request)).await;
            }
            Dialect::Changes => {
                return Box::pin(changes::of_cluster(registry, cluster, self.caller, &api.query)).await;
            }
            Dialect::Fork => {
                return Box::pin(forks::create(registry, cluster, &self.caller.user, api, request)).await;
            }
            _ if api.verb.is_read() => return self.in_cluster(cluster, request).await,
            _ => {}
        }

        // The writes of one request form one changeset, even if its caller has named none.
        let label = label::take(request.headers_mut(), &self.caller.user)?;
        if self.call.makes_a_changeset() {
            return Box::pin(self.make_changeset(cluster, label.unwrap_or_else(label::fresh), request)).await;
        }
        match label.or_else(|| (api.verb == Verb::DeleteCollection).then(label::fresh)) {
            Some(label) => Box::pin(self.write_in_changeset(cluster, label, request)).await,
            None => self.in_cluster(cluster, request).await,
        }
    }

    async fn make_changeset(
        self,
        cluster: &Arc<Cluster>,
        label: ChangesetLabel,
        request: Request,
    ) -> Result<Response, Status> {
        self.effects.changeset = Some(label.id);
        let audit =
            self.gateway.audit.clone().for_writes_of(self.id, self.peer, self.caller.user.clone(), label.id);
        let context = Context::new(
            self.gateway.registry.clone(),
            cluster.clone(),
            self.caller.clone(),
            label,
            &self.call.api.query,
            audit,
        )?;
        match self.call.dialect {
            Dialect::Revert(id) => undo::revert(context, id, &self.call.api.query).await,
            Dialect::History => undo::rollback(context, &self.call.api).await,
            _ => changesets::submit(context, &self.call.api.query, request).await,
        }
    }

    async fn write_in_changeset(
        self,
        cluster: &Cluster,
        label: ChangesetLabel,
        mut request: Request,
    ) -> Result<Response, Status> {
        let id = label.id;
        self.effects.changeset = Some(id);
        request.extensions_mut().insert(label);
        let mut response = self.in_cluster(cluster, request).await?;
        if response.status().is_success()
            && let Ok(id) = id.to_string().try_into()
        {
            response.headers_mut().insert(CHANGESET_HEADER, id);
        }
        Ok(response)
    }

    async fn in_cluster(self, cluster: &Cluster, request: Request) -> Result<Response, Status> {
        let registry = &*self.gateway.registry;
        let api = &*self.call.api;
        let user = &*self.caller.user;
        let driver = &*cluster.driver;

        if let Some(review) = Review::asked_by(api) {
            return Box::pin(review.serve(registry, Place::Cluster(cluster), api, user, request)).await;
        }
        if token_review::is_asked_by(api)
            && let Some(storage) = driver.storage()
        {
            let review =
                TokenReview { registry, authenticator: &self.gateway.authenticator, cluster, storage };
            return Box::pin(review.serve(request)).await;
        }
        if let Some((namespace, name)) = TokenRequest::made_by(api) {
            let authenticator = &self.gateway.authenticator;
            let token =
                AccountToken { registry, authenticator, caller: self.caller, cluster, namespace, name };
            return Box::pin(token.serve(api, request)).await;
        }
        // A list or a watch from an earlier revision shows the past, as history does, and is limited in the same way.
        if let Some(revision) = access::past_revision(api)
            && let Err(refusal) =
                Box::pin(access::check_revision(registry, cluster, user, api, revision)).await
        {
            // Clients take a watch's 410 from the stream, where Kubernetes sends it.
            if refusal.reason == Reason::Expired && api.verb == Verb::Watch {
                return Ok(([(CONTENT_TYPE, json::MEDIA_TYPE)], refusal.to_error_event()).into_response());
            }
            return Err(refusal);
        }
        if bindings::is_written_by(api) {
            return Box::pin(self.write_binding(cluster, request)).await;
        }
        self.in_dialect(cluster, request).await
    }

    async fn write_binding(self, cluster: &Cluster, mut request: Request) -> Result<Response, Status> {
        let warning = bindings::warning(cluster, &self.call.api, &self.caller.user, &mut request).await;
        let mut response = self.in_dialect(cluster, request).await?;
        if response.status().is_success() {
            json::add_warnings(response.headers_mut(), warning.as_slice());
        }
        Ok(response)
    }

    async fn in_dialect(self, cluster: &Cluster, request: Request) -> Result<Response, Status> {
        let registry = &*self.gateway.registry;
        let api = &*self.call.api;
        let user = &*self.caller.user;
        let records = registry.records()?;
        let driver = &Guard { records: &records, cluster, driver: &*cluster.driver };
        match self.call.dialect {
            Dialect::BcsDefinitions => Box::pin(bcs::definitions(driver, api, user, request)).await,
            Dialect::BcsObjects => {
                // A pattern would let its holder make any number of namespaces, each without a quota.
                let may_create_namespace =
                    || !Authoriser::new(&records, user).needs_pattern_for(cluster, &Action::of(api));
                Box::pin(bcs::objects(driver, api, user, request, may_create_namespace, self.effects)).await
            }
            Dialect::History => {
                Box::pin(history::of_cluster(registry, cluster, self.caller, api, request)).await
            }
            _ => driver.call(api, user, request).await,
        }
    }

    async fn on_gateway(self, request: Request) -> Result<Response, Status> {
        let registry = &self.gateway.registry;
        let api = &*self.call.api;
        let user = &*self.caller.user;

        if let Some(review) = Review::asked_by(api) {
            return review.serve(registry, Place::Gateway, api, user, request).await;
        }
        if self.call.dialect == Dialect::History {
            return history::of_registry(registry, api).await;
        }
        own_resources::serve(
            registry,
            &self.gateway.authenticator,
            api,
            &self.caller.user,
            request,
            self.effects,
        )
        .await
    }
}
