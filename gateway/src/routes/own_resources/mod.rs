//! What the gateway's own resources do beyond being stored and served.

mod clusters;
mod for_others;
mod grants;

use std::sync::Arc;

use axum::extract::Request;
use axum::response::Response;
use bcs_model::gateway::{
    ACCESS_ROLES, CLUSTERS, DELEGATIONS, EVERY_CLUSTER, FLEETS, GRANTS, TOKENS, Token, TokenStatus,
};
use bcs_model::json::ValueExt;
use bcs_model::options::{DeleteOptions, Propagation};
use bcs_model::request::{ApiRequest, Target, Verb};
use bcs_model::status::{Reason, Status};
use bcs_model::user::User;
use http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::SideEffects;
use crate::access::{Authoriser, Place};
use crate::identity::Authenticator;
use crate::protocol::json;
use crate::registry::{Deletion, Registry, summary};

pub(crate) async fn serve(
    registry: &Arc<Registry>,
    authenticator: &Authenticator,
    api: &ApiRequest,
    user: &Arc<User>,
    mut request: Request,
    effects: &mut SideEffects,
) -> Result<Response, Status> {
    let Some(target) = &api.target else { return registry.driver().call(api, user, request).await };
    let kind = target.qualified();
    let mut api = api.clone();
    if kind == CLUSTERS {
        lower_cluster_id(&mut api, &mut request).await;
    }
    let is_administrator = Authoriser::new(&*registry.records()?, user).administers(Place::Gateway);
    if !is_administrator {
        return for_others::read(registry, user, &api, request).await;
    }
    if api.verb.is_read() {
        return registry.driver().call(&api, user, request).await;
    }

    let write = Write { registry, authenticator, api: &api, target, user, effects };
    let outcome = match api.verb {
        Verb::Delete | Verb::DeleteCollection => write.delete(request).await,
        _ => write.save(request).await,
    };
    // On this replica, a change holds before it is acknowledged. Should this fail, the next poll catches up.
    let records = registry.catch_up().await;
    let mut response = outcome?;
    if kind == CLUSTERS
        && let Ok(records) = records
    {
        json::add_warnings(response.headers_mut(), &registry.unused_token_files(&records));
    }
    Ok(response)
}

/// An administrator's write to one of the gateway's own resources.
struct Write<'a> {
    registry: &'a Arc<Registry>,
    authenticator: &'a Authenticator,
    api: &'a ApiRequest,
    target: &'a Target,
    user: &'a Arc<User>,
    effects: &'a mut SideEffects,
}

impl Write<'_> {
    async fn delete(self, mut request: Request) -> Result<Response, Status> {
        let kind = self.target.qualified();
        let options = deletion_options(self.api, self.target, &mut request).await?;
        let Some(name) = &self.target.name else {
            if [ACCESS_ROLES, CLUSTERS, FLEETS].contains(&kind) {
                let message = format!("{} are removed one at a time", kind.name);
                return Err(Status::new(Reason::MethodNotAllowed, message));
            }
            return self.call(request).await;
        };
        let name = name.to_ascii_lowercase();
        if kind == FLEETS && name == EVERY_CLUSTER {
            return Err(Status::forbidden(FLEETS, EVERY_CLUSTER, "this fleet always exists"));
        }
        if ![ACCESS_ROLES, CLUSTERS, FLEETS, GRANTS, TOKENS].contains(&kind) {
            return self.call(request).await;
        }

        let deletion = Deletion { api: self.api.clone(), user: self.user.clone(), name, options, request };
        let deleted = if kind == CLUSTERS {
            deletion.of_cluster(self.registry).await?
        } else {
            deletion.of_record(self.registry, kind).await?
        };
        self.effects.access_changes = deleted.access_changes;
        Ok(deleted.response)
    }

    async fn save(self, request: Request) -> Result<Response, Status> {
        let kind = self.target.qualified();
        let has_object = matches!(self.api.verb, Verb::Create | Verb::Update | Verb::Patch);
        if has_object && kind == DELEGATIONS {
            let message = "only the gateway writes delegations: they can be read and deleted";
            return Err(Status::new(Reason::MethodNotAllowed, message));
        }
        if has_object && kind == GRANTS {
            return self.save_grant(request).await;
        }
        if has_object && kind == ACCESS_ROLES {
            return self.save_and_note(request, |_| {}).await;
        }
        if has_object && kind == CLUSTERS {
            return self.save_cluster(request).await;
        }
        if kind == TOKENS && self.api.query.get("dryRun").is_none() {
            return self.save_token(request).await;
        }
        self.call(request).await
    }

    /// Notes for the audit log what a grant or a role gives, which its request's path does not say. `inspect` sees the
    /// object as it was saved.
    async fn save_and_note(
        self,
        mut request: Request,
        inspect: impl FnOnce(&Value),
    ) -> Result<Response, Status> {
        json::accept_plain(&mut request);
        let response = self.call(request).await?;
        json::rewrite(response, |saved| {
            self.effects.access_changes.push(summary(saved));
            inspect(saved);
            Ok(())
        })
        .await
    }

    /// Adds the bearer token to the answer of the write that creates its object.
    async fn save_token(self, mut request: Request) -> Result<Response, Status> {
        // The token would otherwise work on whichever cluster gets that id one day.
        if let Ok(token) = json::decode(&mut request).await
            && let Some(id) = token["spec"]["cluster"].as_str()
        {
            let cluster = self.registry.latest().await?.cluster(&id.to_ascii_lowercase())?;
            let cluster = cluster.ok_or_else(|| Status::not_found(CLUSTERS, id))?;
            if token["spec"]["agent"] == true {
                cluster.check_may_have_agents()?;
            }
        }
        json::accept_plain(&mut request);
        let response = self.call(request).await?;
        if response.status() != StatusCode::CREATED {
            return Ok(response);
        }
        let unsigned = |error: anyhow::Error| {
            Status::new(Reason::InternalError, format!("cannot sign the token: {error}"))
        };
        json::rewrite(response, |object| {
            self.effects.access_changes.push(summary(object));
            let token = Token::deserialize(&*object).map_err(|error| unsigned(error.into()))?;
            let text = self.authenticator.signer().issue(&token).map_err(unsigned)?;
            let status = TokenStatus { token: text, expiration_timestamp: token.expires() };
            object.set_at(&["status"], json!(status));
            Ok(())
        })
        .await
    }

    async fn call(&self, request: Request) -> Result<Response, Status> {
        self.registry.driver().call(self.api, self.user, request).await
    }
}

/// Ids match in any letter case and are stored in lower case.
async fn lower_cluster_id(api: &mut ApiRequest, request: &mut Request) {
    if let Some(id) = api.target.as_mut().and_then(|target| target.name.as_mut()) {
        id.make_ascii_lowercase();
    }
    // A body that cannot be read is left for the driver to refuse.
    if matches!(api.verb, Verb::Create | Verb::Update | Verb::Patch)
        && let Ok(mut object) = json::decode(request).await
        && object.name().contains(|letter: char| letter.is_ascii_uppercase())
    {
        object.set_at(&["metadata", "name"], object.name().to_ascii_lowercase());
        json::replace(request, &object);
    }
}

/// Reads the options of a delete, and refuses those that would put it off.
async fn deletion_options(
    api: &ApiRequest,
    target: &Target,
    request: &mut Request,
) -> Result<DeleteOptions, Status> {
    let body = json::decode_optional(request).await?;
    let options = DeleteOptions::parse(body.as_ref(), &api.query)?;
    // Either policy would keep the object, and what it allows, until a finalizer is removed.
    if matches!(options.propagation, Some(Propagation::Foreground | Propagation::Orphan)) {
        return Err(Status::bad_request(format!(
            "{} have no dependents: delete in the background",
            target.plural
        )));
    }
    // The driver must read what was read here, whatever type the body claims to have.
    if let Some(body) = &body {
        json::replace(request, body);
        json::set_media_type(request.headers_mut(), json::MEDIA_TYPE);
    }
    Ok(options)
}
