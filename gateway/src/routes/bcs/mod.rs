//! How the BCS routes differ from the Kubernetes ones.
//!
//! They take the older forms of definitions. They list the names of definitions for callers who have only a namespace.
//! They create a missing namespace. And they take a body for JSON whatever `curl -d` calls it.

mod definition_names;
mod definitions;

use axum::extract::Request;
use axum::response::Response;
use bcs_model::builtin::NAMESPACES;
use bcs_model::object::bare_namespace;
use bcs_model::request::{ApiRequest, Verb};
use bcs_model::status::{Reason, Status};
use bcs_model::user::User;
use http::{Method, StatusCode};

pub(crate) use self::definition_names::DefinitionNames;
pub(crate) use self::definitions::definitions;
use super::SideEffects;
use crate::drivers::Driver;
use crate::protocol::{ABANDONED, json};

const APPLY: &str = "application/apply-patch+yaml";

/// Serves a request for custom resources. If it would create one in a missing namespace, that is created first if
/// `may_create_namespace` says so. Only such a write asks it.
pub(crate) async fn objects(
    driver: &dyn Driver,
    api: &ApiRequest,
    user: &User,
    mut request: Request,
    may_create_namespace: impl FnOnce() -> bool,
    effects: &mut SideEffects,
) -> Result<Response, Status> {
    settle_media_type(api, &mut request).await?;
    let namespace = match namespace_of_new_object(api, &request) {
        Some(namespace) if may_create_namespace() => namespace,
        _ => return driver.call(api, user, request).await,
    };

    // The namespace usually exists, so try first, and keep the request in order to send it again.
    let body = json::peek(&mut request).await?;
    let (head, _) = request.into_parts();
    let send = || driver.call(api, user, Request::from_parts(head.clone(), body.clone().into()));
    let outcome = match send().await {
        Ok(response) if response.status() != StatusCode::NOT_FOUND => return Ok(response),
        Ok(response) => json::outcome(response).await,
        Err(refusal) => Err(refusal),
    };
    if let Err(refusal) = outcome
        && !refusal.is_missing(NAMESPACES)
    {
        return Err(refusal);
    }
    create_namespace(driver, user, namespace, effects).await?;
    send().await
}

/// The namespace in which a request may create an object, unless it is a dry run.
fn namespace_of_new_object<'a>(api: &'a ApiRequest, request: &Request) -> Option<&'a str> {
    let target = api.target.as_ref()?;
    let may_create = api.verb == Verb::Create || is_apply(request);
    if !may_create || target.subresource.is_some() || api.query.get("dryRun").is_some() {
        return None;
    }
    target.namespace.as_deref()
}

/// The right to write in a namespace is enough for this, because the caller chooses nothing but its name.
async fn create_namespace(
    driver: &dyn Driver,
    user: &User,
    name: &str,
    effects: &mut SideEffects,
) -> Result<(), Status> {
    let namespace = bare_namespace(name);
    // This is what the audit log says if the caller leaves before the cluster answers.
    effects.namespace_creation = Some(ABANDONED);
    let outcome = match driver.call_as(user, Method::POST, "/api/v1/namespaces", Some(&namespace)).await {
        Ok(response) => json::outcome(response).await,
        Err(refusal) => Err(refusal),
    };
    effects.namespace_creation = Some(match &outcome {
        Ok(_) => StatusCode::CREATED.as_u16(),
        Err(refusal) => refusal.code,
    });
    match outcome {
        Err(status) if status.reason != Reason::AlreadyExists => Err(status),
        _ => Ok(()),
    }
}

fn is_apply(request: &Request) -> bool {
    request.method() == Method::PATCH && json::media_type(request.headers()) == APPLY
}

/// A body is JSON unless its type says YAML, and a patch is a merge patch unless its type names another.
async fn settle_media_type(api: &ApiRequest, request: &mut Request) -> Result<(), Status> {
    let given = json::media_type(request.headers());
    let settled = match api.verb {
        Verb::Get | Verb::List | Verb::Watch => return Ok(()),
        Verb::Patch if given.contains("-patch+") => return Ok(()),
        Verb::Patch => {
            let patch = json::decode(request).await?;
            json::replace(request, &patch);
            json::MERGE_PATCH
        }
        _ if given.contains("yaml") => "application/yaml",
        _ => json::MEDIA_TYPE,
    };
    json::set_media_type(request.headers_mut(), settled);
    Ok(())
}
