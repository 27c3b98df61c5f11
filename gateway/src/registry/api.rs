//! What the gateway's own resources do beyond being stored and served.

use std::sync::Arc;

use axum::body::HttpBody;
use axum::extract::Request;
use axum::response::Response;
use bcs_model::json::ValueExt;
use bcs_model::options::{DeleteOptions, Propagation};
use bcs_model::request::{ApiRequest, Target, Verb};
use bcs_model::status::{Reason, Status};
use bcs_model::user::User;
use http::{HeaderValue, StatusCode, header};
use serde::Deserialize;
use serde_json::{Value, json};

use super::describe::summary;
use super::kinds::{CLUSTERS, DELEGATIONS, EVERY_CLUSTER, FLEETS, GRANTS, GROUP, TOKENS, Token};
use super::{Registry, is, removal};
use crate::exchange::AccessChanges;
use crate::identity::Signer;
use crate::{access, json};

const TABLE: &str = "application/json;as=Table;v=v1;g=meta.k8s.io";

pub(crate) async fn serve(
    registry: &Arc<Registry>,
    signer: &Signer,
    user: &User,
    api: &ApiRequest,
    mut request: Request,
) -> Result<Response, Status> {
    let Some(target) = &api.target else { return registry.driver().call(request).await };
    let name = target.name.as_ref().map(|name| name.to_ascii_lowercase());
    if is(target, CLUSTERS) {
        lower_cluster_id(api, &mut request).await;
    }
    let deletion = match api.verb {
        Verb::Delete | Verb::DeleteCollection => deletion_options(api, target, &mut request).await?,
        _ => DeleteOptions::default(),
    };
    let response = match (api.verb, name.as_deref()) {
        _ if !access::is_admin(user) => return show_usable_clusters(registry, user, api, request).await,
        (verb, _) if verb.is_read() => return registry.driver().call(request).await,
        (Verb::DeleteCollection, _) if is(target, CLUSTERS) || is(target, FLEETS) => {
            Err(Status::new(Reason::MethodNotAllowed, format!("{} are removed one at a time", target.plural)))
        }
        (Verb::Delete, Some(EVERY_CLUSTER)) if is(target, FLEETS) => {
            Err(Status::forbidden(FLEETS, EVERY_CLUSTER, "this fleet always exists"))
        }
        (Verb::Delete, Some(id)) if is(target, CLUSTERS) => {
            removal::remove_cluster(registry, id, api, deletion, request).await
        }
        (Verb::Delete, Some(name)) if is(target, FLEETS) => {
            removal::remove(registry, FLEETS, name, deletion, request).await
        }
        (Verb::Delete, Some(name)) if is(target, TOKENS) => {
            removal::remove(registry, TOKENS, name, deletion, request).await
        }
        (Verb::Delete, Some(name)) if is(target, GRANTS) => {
            removal::remove(registry, GRANTS, name, deletion, request).await
        }
        (Verb::Create | Verb::Update | Verb::Patch, _) if is(target, GRANTS) => {
            write_grant(registry, request).await
        }
        (Verb::Create | Verb::Update | Verb::Patch, _) if is(target, DELEGATIONS) => Err(Status::new(
            Reason::MethodNotAllowed,
            "only the gateway writes delegations: they can be read and deleted",
        )),
        _ if is(target, TOKENS) && api.query.get("dryRun").is_none() => {
            write_token(registry, signer, request).await
        }
        _ => registry.driver().call(request).await,
    };
    // On this replica, a change holds before it is acknowledged. Should this fail, the follower catches up.
    let records = registry.catch_up().await;
    let mut response = response?;
    if let Ok(records) = records
        && is(target, CLUSTERS)
    {
        json::add_warnings(response.headers_mut(), &registry.drivers.token_files.unused(&records));
    }
    Ok(response)
}

/// Ids match in any letter case and are stored in lower case.
async fn lower_cluster_id(api: &ApiRequest, request: &mut Request) {
    let mut api = api.clone();
    if let Some(id) = api.target.as_mut().and_then(|target| target.name.as_mut()) {
        id.make_ascii_lowercase();
    }
    let has_object = matches!(api.verb, Verb::Create | Verb::Update | Verb::Patch);
    request.extensions_mut().insert(Arc::new(api));
    // A body that cannot be read is left for the driver to refuse.
    if has_object
        && let Ok(mut object) = json::decode(request).await
        && object.name().contains(|letter: char| letter.is_ascii_uppercase())
    {
        object.set_at(&["metadata", "name"], object.name().to_ascii_lowercase());
        json::replace(request, &object);
    }
}

async fn deletion_options(
    api: &ApiRequest,
    target: &Target,
    request: &mut Request,
) -> Result<DeleteOptions, Status> {
    let body = if request.body().is_end_stream() { None } else { Some(json::decode(request).await?) };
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

/// Notes for the audit log what the grant gives, which its request's path does not say.
async fn write_grant(registry: &Registry, mut request: Request) -> Result<Response, Status> {
    json::accept_plain(&mut request);
    let mut changes = AccessChanges::default();
    let mut response = json::rewrite(registry.driver().call(request).await?, |grant| {
        changes.0.push(summary(grant));
        Ok(())
    })
    .await?;
    response.extensions_mut().insert(changes);
    Ok(response)
}

/// Adds the bearer token to the answer of the write that creates its object.
async fn write_token(registry: &Registry, signer: &Signer, mut request: Request) -> Result<Response, Status> {
    json::accept_plain(&mut request);
    let response = registry.driver().call(request).await?;
    if response.status() != StatusCode::CREATED {
        return Ok(response);
    }
    let unsigned =
        |error: anyhow::Error| Status::new(Reason::InternalError, format!("cannot sign the token: {error}"));
    let mut changes = AccessChanges::default();
    let mut response = json::rewrite(response, |object| {
        changes.0.push(summary(object));
        let token = Token::deserialize(&*object).map_err(|error| unsigned(error.into()))?;
        let text = signer.issue(&token).map_err(unsigned)?;
        object.set_at(&["status"], json!({"token": text, "expirationTimestamp": token.expires()}));
        Ok(())
    })
    .await?;
    response.extensions_mut().insert(changes);
    Ok(response)
}

/// A get or list by someone who is no administrator. It shows the clusters that they may use, without
/// their addresses, and in one page, because a continue token would name the next cluster.
async fn show_usable_clusters(
    registry: &Registry,
    user: &User,
    api: &ApiRequest,
    mut request: Request,
) -> Result<Response, Status> {
    let records = registry.latest().await?;
    let is_usable = |id: &str| {
        records.cluster(id).ok().flatten().is_some_and(|cluster| access::may_use(&records, user, &cluster))
    };
    let mut url = format!("/apis/{GROUP}/v1/{}", CLUSTERS.name);
    if let Some(id) =
        api.target.as_ref().and_then(|target| target.name.as_deref()).map(str::to_ascii_lowercase)
    {
        if !is_usable(&id) {
            return Err(Status::not_found(CLUSTERS, &id));
        }
        url = format!("{url}/{id}");
    }
    let selectors = ["labelSelector", "fieldSelector"].map(|name| (name, api.query.text(name)));
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(selectors).finish();
    request.extensions_mut().insert(Arc::new(ApiRequest::parse("GET", &url, Some(&query))?));
    let accepted = request.headers().get(header::ACCEPT).and_then(|accept| accept.to_str().ok());
    let form =
        if accepted.is_some_and(|accept| accept.contains("as=Table")) { TABLE } else { json::MEDIA_TYPE };
    request.headers_mut().insert(header::ACCEPT, HeaderValue::from_static(form));

    let keep = |object: &mut Value| {
        redact(object);
        is_usable(object.name())
    };
    json::rewrite(registry.driver().call(request).await?, |answer| {
        if let Some(Value::Array(rows)) = answer.get_mut("rows") {
            rows.retain_mut(|row| row.get_mut("object").is_some_and(keep));
        } else if let Some(Value::Array(items)) = answer.get_mut("items") {
            items.retain_mut(keep);
        } else {
            redact(answer);
        }
        Ok(())
    })
    .await
}

fn redact(cluster: &mut Value) {
    for private in [["spec", "kubernetes"], ["metadata", "annotations"], ["metadata", "managedFields"]] {
        cluster.remove_at(&private);
    }
}
