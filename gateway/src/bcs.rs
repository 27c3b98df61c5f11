//! How the BCS routes differ from the Kubernetes ones: older forms of definitions, their outlines for callers with
//! only a namespace, namespaces that appear when needed, and bodies that are JSON whatever `curl -d` calls them.

mod definitions;
mod outlines;

use std::sync::Arc;

use axum::extract::Request;
use axum::response::Response;
use bcs_model::request::{ApiRequest, Verb};
use bcs_model::status::{Reason, Status};
use bcs_model::user::User;
pub(crate) use definitions::definitions;
use http::{Method, StatusCode};
pub(crate) use outlines::Outlines;
use serde_json::json;

use crate::driver::Driver;
use crate::exchange::{ABANDONED, NamespaceCreation};
use crate::json;

const APPLY: &str = "application/apply-patch+yaml";

pub(crate) async fn objects(
    driver: &Driver,
    api: &ApiRequest,
    mut request: Request,
) -> Result<Response, Status> {
    settle_media_type(api, &mut request).await?;
    let creates = (api.verb == Verb::Create || is_apply(&request)) && api.query.get("dryRun").is_none();
    let target = api.target.as_ref().filter(|target| creates && target.subresource.is_none());
    let namespace = target.and_then(|target| target.namespace.as_deref());
    let Some((namespace, user)) = namespace.zip(request.extensions().get::<Arc<User>>().cloned()) else {
        return driver.call(request).await;
    };

    let body = json::peek(&mut request).await?;
    let (head, _) = request.into_parts();
    let send = || driver.call(Request::from_parts(head.clone(), body.clone().into()));
    let refusal = match send().await {
        Ok(response) if response.status() == StatusCode::NOT_FOUND => json::outcome(response).await.err(),
        Ok(response) => return Ok(response),
        Err(status) => Some(status),
    };
    match refusal {
        Some(status) if !names_a_missing_namespace(&status) => Err(status),
        _ => {
            let creation = head.extensions.get::<NamespaceCreation>().cloned().unwrap_or_default();
            create_namespace(driver, user, namespace, &creation).await?;
            send().await
        }
    }
}

fn names_a_missing_namespace(status: &Status) -> bool {
    status.reason == Reason::NotFound
        && status
            .details
            .as_ref()
            .is_some_and(|details| details.kind == "namespaces" && details.group.is_empty())
}

/// The right to write in a namespace is enough for this, because the caller chooses nothing but its name.
async fn create_namespace(
    driver: &Driver,
    user: Arc<User>,
    name: &str,
    creation: &NamespaceCreation,
) -> Result<(), Status> {
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
    let creating = driver.call_as(user, Method::POST, "/api/v1/namespaces", Some(&namespace));
    // This is what the audit log says if the caller leaves before the cluster answers.
    creation.set_code(ABANDONED);
    let outcome = async { json::outcome(creating.await?).await }.await;
    creation.set_code(outcome.as_ref().map_or_else(|status| status.code, |_| StatusCode::CREATED.as_u16()));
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
            "application/merge-patch+json"
        }
        _ if given.contains("yaml") => "application/yaml",
        _ => json::MEDIA_TYPE,
    };
    json::set_media_type(request.headers_mut(), settled);
    Ok(())
}
