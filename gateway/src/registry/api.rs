//! What the gateway's own resources do beyond being stored and served.

use std::sync::Arc;

use axum::body::HttpBody;
use axum::extract::Request;
use axum::response::Response;
use bcs_model::json::ValueExt;
use bcs_model::options::{DeleteOptions, Propagation};
use bcs_model::request::{ApiRequest, Target, Verb};
use bcs_model::status::{Qualified, Reason, Status};
use bcs_model::user::User;
use http::{HeaderValue, Method, StatusCode, header};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::kinds::{CLUSTERS, EVERY_CLUSTER, FLEETS, GROUP, TOKENS, Token};
use super::{Registry, is, upkeep};
use crate::driver::Driver;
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
            remove_cluster(registry, id, api, deletion, request).await
        }
        (Verb::Delete, Some(_)) if is(target, FLEETS) => {
            revoke_grants_first(registry, FLEETS, target.name.as_deref().unwrap_or_default(), deletion)
                .await?;
            registry.driver().call(request).await
        }
        _ if is(target, TOKENS) && api.query.get("dryRun").is_none() => {
            write_token(registry, signer, request).await
        }
        _ => registry.driver().call(request).await,
    };
    // On this replica, a change holds before it is acknowledged. Should this fail, the follower catches up.
    let _ = registry.catch_up().await;
    response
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
    // The driver must read what was read here, and not refuse for its form a removal whose trial has passed.
    if let Some(body) = &body {
        json::replace(request, body);
        json::set_media_type(request.headers_mut(), json::MEDIA_TYPE);
    }
    Ok(options)
}

async fn remove_cluster(
    registry: &Arc<Registry>,
    id: &str,
    api: &ApiRequest,
    options: DeleteOptions,
    mut request: Request,
) -> Result<Response, Status> {
    let cluster = registry.confirm().await?.cluster(id)?.ok_or_else(|| Status::not_found(CLUSTERS, id))?;
    if let Driver::Mesos(data) = &cluster.driver
        && api.query.get("purge") != Some("true")
        && data.holds_user_objects().await?
    {
        let why = "it holds objects; to delete them with it, use bcs-client's --purge or add ?purge=true";
        return Err(Status::conflict(CLUSTERS, id, why));
    }
    json::accept_plain(&mut request);
    revoke_grants_first(registry, CLUSTERS, id, options).await?;
    // A task of its own, so that the removal is completed even if the caller leaves.
    let registry = registry.clone();
    let removal = tokio::spawn(async move {
        let response = registry.driver().call(request).await?;
        upkeep::forget_cluster(&registry, &cluster.id).await?;
        Ok(response)
    });
    removal.await.map_err(|_| Status::new(Reason::Timeout, "the removal was interrupted"))?
}

/// The grants on a cluster or fleet go before it, lest a crash leave them to the next one of this name. A trial
/// shows that its removal will not be refused after that.
async fn revoke_grants_first(
    registry: &Registry,
    of: Qualified<'_>,
    name: &str,
    DeleteOptions { dry_run, preconditions, .. }: DeleteOptions,
) -> Result<(), Status> {
    if dry_run {
        return Ok(());
    }
    let conditions = json!({"uid": preconditions.uid, "resourceVersion": preconditions.resource_version});
    let trial = json!({"dryRun": ["All"], "preconditions": conditions});
    let url = format!("/apis/{GROUP}/v1/{}/{}", of.name, utf8_percent_encode(name, NON_ALPHANUMERIC));
    registry.driver().ask(Method::DELETE, &url, Some(&trial)).await?;
    upkeep::revoke_grants(registry, of, name).await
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
    json::rewrite(response, |object| {
        let token = Token::deserialize(&*object).map_err(|error| unsigned(error.into()))?;
        let text = signer.issue(&token).map_err(unsigned)?;
        object.set_at(&["status"], json!({"token": text, "expirationTimestamp": token.expires()}));
        Ok(())
    })
    .await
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
