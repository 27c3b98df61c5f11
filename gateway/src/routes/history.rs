//! Reading the `/history` routes and the past. Such a call is parsed and authorised as the request that its path names,
//! and reaches back only to when the caller was first allowed that request.

use axum::Json;
use axum::body::Body;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use bcs_model::gateway::{Gap, Moment};
use bcs_model::options::DeleteOptions;
use bcs_model::request::{ApiRequest, Verb};
use bcs_model::status::{Reason, Status};
use http::header::CONTENT_TYPE;
use jiff::Timestamp;
use serde_json::json;

use crate::access::PastAccess;
use crate::drivers::{Answer, History, Since};
use crate::identity::Caller;
use crate::protocol::json;
use crate::registry::{Cluster, Registry};

/// How many of a record's gaps an object's history warns of.
const LATEST_GAPS: usize = 3;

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
    let records = registry.latest().await?;
    let access = PastAccess::of(registry, &records, cluster, caller)?;
    access.history.catch_up().await;
    if api.verb == Verb::Delete {
        return erase(access.history, api, request).await;
    }
    let since = access.allowed_since(api).await?;
    check_is_recorded(access.history, api)?;
    let mut response = versions(access.history, api, since).await?;

    let feed = access.history.stored.feed();
    if let Some(recording) = feed.recording().await?
        && let Some(target) = &api.target
    {
        let now = feed.now().await?;
        let mut gaps = recording.gaps(&cluster.id.name, now, since.earliest(), now);
        gaps.retain(|gap| gap.resources.contains(&target.qualified().to_string()));
        json::add_warnings(
            response.headers_mut(),
            &Vec::from_iter(gaps.iter().rev().take(LATEST_GAPS).map(Gap::to_string)),
        );
    }
    Ok(response)
}

/// Answers a get or a list with the cluster as it was.
///
/// kubectl does not show why discovery has failed. So if that time cannot be served, discovery describes the present, and
/// the request that follows gets the refusal.
pub(crate) async fn past(
    registry: &Registry,
    cluster: &Cluster,
    caller: &Caller,
    moment: Moment,
    api: &ApiRequest,
    request: Request,
) -> Result<Response, Status> {
    let (head, body) = request.into_parts();
    // The box keeps the pipeline's future within the compiler's limit of depth.
    let answer: Answer<Response> =
        Box::pin(answer_at(registry, cluster, caller, moment, api, Request::from_parts(head.clone(), body)));
    match answer.await {
        Err(refusal)
            if is_discovery(api)
                && (matches!(refusal.code, 400 | 403 | 410) || cluster.driver.history().is_none()) =>
        {
            cluster.driver.call(api, &caller.user, Request::from_parts(head, Body::empty())).await
        }
        answer => answer,
    }
}

fn is_discovery(api: &ApiRequest) -> bool {
    api.target.is_none() && api.segments.first().is_some_and(|first| first == "api" || first == "apis")
}

async fn answer_at(
    registry: &Registry,
    cluster: &Cluster,
    caller: &Caller,
    moment: Moment,
    api: &ApiRequest,
    request: Request,
) -> Result<Response, Status> {
    let records = registry.latest().await?;
    let access = PastAccess::of(registry, &records, cluster, caller)?;
    access.history.catch_up().await;
    let time = moment.resolve(access.history.stored.feed().now().await?)?;
    let since = access.allowed_since(api).await?;
    if since > Since::Time(time) {
        let began = since.earliest().min(Timestamp::now());
        let message = format!(
            "User {:?} may read this only as far back as {began:.3}, when their right to it began",
            caller.user.name
        );
        return Err(Status::new(Reason::Forbidden, message));
    }
    access.history.stored.call_at(time, api, &caller.user, request).await
}

/// Refuses a request for the history of a kind that a Kubernetes cluster's record leaves out.
pub(super) fn check_is_recorded(history: &History, api: &ApiRequest) -> Result<(), Status> {
    if let Some(recorded) = &history.recorded
        && let Some(target) = &api.target
        && !recorded.kinds.covers(target.qualified())
    {
        let message = format!(
            "no history is kept of {}, because this cluster's record leaves them out",
            target.qualified()
        );
        return Err(Status::new(Reason::NotFound, message));
    }
    Ok(())
}

async fn versions(history: &History, api: &ApiRequest, since: Since) -> Result<Response, Status> {
    Ok(([(CONTENT_TYPE, json::MEDIA_TYPE)], history.stored.history(api, since.earliest()).await?)
        .into_response())
}

async fn erase(history: &History, api: &ApiRequest, mut request: Request) -> Result<Response, Status> {
    let body = json::decode_optional(&mut request).await?;
    let options = DeleteOptions::parse(body.as_ref(), &api.query)?;
    let versions = history.stored.erase_history(api, options.dry_run).await?;
    Ok(Json(json!({"kind": "Erased", "versions": versions})).into_response())
}
