//! The `/history` routes. Such a call is parsed and authorised as the request that its path names, and reaches
//! back only to when the caller was first allowed that request.

use axum::Json;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use bcs_model::options::DeleteOptions;
use bcs_model::request::{ApiRequest, Verb};
use bcs_model::status::{Reason, Status};
use http::header::CONTENT_TYPE;
use serde_json::json;

use crate::access::PastAccess;
use crate::drivers::{History, Since};
use crate::identity::Caller;
use crate::protocol::json;
use crate::registry::{Cluster, Registry};

/// The history of the gateway's own resources, which only its administrators are let through to.
pub(crate) async fn of_registry(registry: &Registry, api: &ApiRequest) -> Result<Response, Status> {
    versions(registry.history(), api, Since::Always).await
}

pub(crate) async fn of_cluster(
    registry: &Registry,
    cluster: &Cluster,
    caller: &Caller,
    api: &ApiRequest,
    request: Request,
) -> Result<Response, Status> {
    let Some(history) = cluster.driver.history() else {
        let message = "this cluster keeps no history: only Mesos-style clusters do";
        return Err(Status::new(Reason::NotFound, message));
    };
    let records = registry.latest().await?;
    let signed_in = caller.signed_in().map(Since::Time);
    let access = PastAccess { registry, records: &records, cluster, history, user: &caller.user, signed_in };
    match api.verb {
        Verb::Delete => erase(history, api, request).await,
        Verb::Create => undelete_secret(&access, api).await,
        _ => versions(history, api, access.allowed_since(api).await?).await,
    }
}

async fn versions(history: &dyn History, api: &ApiRequest, since: Since) -> Result<Response, Status> {
    Ok(([(CONTENT_TYPE, json::MEDIA_TYPE)], history.versions(api, since).await?).into_response())
}

async fn undelete_secret(access: &PastAccess<'_>, api: &ApiRequest) -> Result<Response, Status> {
    // The caller must be allowed an ordinary create, whose path names no object.
    let mut create = api.clone();
    if let Some(target) = &mut create.target {
        target.name = None;
    }
    access.allowed_since(&create).await?;

    // Whoever brings a Secret back can then read it, so they must have been allowed to read it when it was deleted.
    let get = ApiRequest { verb: Verb::Get, ..api.clone() };
    let since = access.allowed_since(&get).await?;
    Ok(Json(access.history.undelete_secret(api, access.user, since).await?).into_response())
}

async fn erase(history: &dyn History, api: &ApiRequest, mut request: Request) -> Result<Response, Status> {
    let body = json::decode_optional(&mut request).await?;
    let options = DeleteOptions::parse(body.as_ref(), &api.query)?;
    let versions = history.erase(api, options.dry_run).await?;
    Ok(Json(json!({"kind": "Erased", "versions": versions})).into_response())
}
