//! The three ways in which the BCS routes differ from the Kubernetes ones: older forms of definitions,
//! namespaces that appear when needed, and bodies that are JSON whatever `curl -d` calls them.

use std::io;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use bcs_model::codec;
use bcs_model::definition::legacy;
use bcs_model::json::ValueExt;
use bcs_model::request::{ApiRequest, Verb};
use bcs_model::status::{Reason, Status};
use bcs_model::user::User;
use futures_util::{TryStreamExt, stream};
use http::{Method, StatusCode};
use serde_json::{Value, json};
use tokio::io::AsyncBufReadExt;
use tokio_util::io::StreamReader;

use crate::driver::Driver;
use crate::json;

const APPLY: &str = "application/apply-patch+yaml";

pub(crate) async fn definitions(
    driver: &Driver,
    api: &ApiRequest,
    mut request: Request,
) -> Result<Response, Status> {
    settle_media_type(api, &mut request).await?;
    let mut warnings = Vec::new();
    if matches!(api.verb, Verb::Create | Verb::Update) || is_apply(&request) {
        let mut definition = json::decode(&mut request).await?;
        warnings = legacy::upgrade(&mut definition)?;
        json::replace(&mut request, &definition);
    }
    json::accept_plain(&mut request);

    let response = driver.call(request).await?;
    let mut response = if api.verb == Verb::Watch && response.status() == StatusCode::OK {
        response.map(present_events)
    } else {
        json::rewrite(response, |answer| {
            present(answer);
            Ok(())
        })
        .await?
    };
    json::add_warnings(response.headers_mut(), &warnings);
    Ok(response)
}

fn present(answer: &mut Value) {
    match answer.str_at(&["kind"]) {
        "CustomResourceDefinition" => legacy::present(answer),
        "CustomResourceDefinitionList" => {
            answer.set_at(&["apiVersion"], "v4");
            for item in answer.get_mut("items").and_then(Value::as_array_mut).into_iter().flatten() {
                // Kubernetes leaves the kind out of a list's items, and writing one back needs it.
                item.set_at(&["kind"], "CustomResourceDefinition");
                legacy::present(item);
            }
        }
        _ => {}
    }
}

fn present_events(events: Body) -> Body {
    let lines = StreamReader::new(events.into_data_stream().map_err(io::Error::other)).lines();
    Body::from_stream(stream::try_unfold(lines, async |mut lines| {
        let Some(line) = lines.next_line().await? else { return io::Result::Ok(None) };
        let mut event = codec::wrapping_json(line.as_bytes()).map_err(io::Error::other)?;
        event.get_mut("object").map(present);
        Ok(Some((format!("{event}\n"), lines)))
    }))
}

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
            create_namespace(driver, user, namespace).await?;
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
async fn create_namespace(driver: &Driver, user: Arc<User>, name: &str) -> Result<(), Status> {
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
    let creating = driver.call_as(user, Method::POST, "/api/v1/namespaces", Some(&namespace));
    match async { json::outcome(creating.await?).await }.await {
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
