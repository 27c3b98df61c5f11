//! The service accounts of Mesos-style clusters: their tokens, and the RBAC that stands in for grants.

use std::sync::Arc;

use axum::Json;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bcs_mesos::Objects;
use bcs_model::json::ValueExt;
use bcs_model::rbac::{Account, Action, Rights, TokenRequest};
use bcs_model::status::{Reason, Status};
use bcs_model::user::User;
use bcs_store::Freshness;
use http::StatusCode;
use jiff::Timestamp;
use serde_json::Value;

use super::forbidden;
use crate::driver::Driver;
use crate::identity::Caller;
use crate::json;
use crate::pipeline::Gateway;
use crate::registry::kinds::{DelegatedAccount, Reference};
use crate::registry::{Cluster, Records};
use crate::route::{Call, Scope};

/// Decides on what this replica has seen, and again on the latest before it refuses.
pub(super) async fn authorise(
    records: &Records,
    user: &User,
    account: &Account,
    call: &Call,
) -> Result<Arc<Cluster>, Status> {
    let named = match &call.scope {
        Scope::Cluster(id) => records.cluster(id).ok().flatten(),
        _ => None,
    };
    let cluster =
        named.filter(|cluster| account.cluster.parse() == Ok(cluster.id.uid)).ok_or_else(foreign)?;
    let action = Action::of(&call.api);
    let decide = |objects: Objects| {
        if !account.stands(&objects, Timestamp::now()) {
            Err(unauthorized(
                "the token's service account, or the object that it is bound to, has been deleted",
            ))
        } else if Rights::of(&objects, user, action.namespace()).allow(&action) {
            Ok(())
        } else {
            let place = format!("the cluster {:?}: no role binding allows it", cluster.id.name);
            Err(forbidden(user, &call.api, &place))
        }
    };
    if decide(objects(&cluster, Freshness::Cached).await?).is_err() {
        decide(objects(&cluster, Freshness::Latest).await?)?;
    }
    Ok(cluster)
}

/// What an account may do in a namespace of its cluster, or across it.
pub(super) async fn rights(
    cluster: &Cluster,
    user: &User,
    namespace: Option<&str>,
) -> Result<Rights, Status> {
    Ok(Rights::of(&objects(cluster, Freshness::Latest).await?, user, namespace))
}

/// Answers `kubectl create token`, and records who asked.
pub(crate) async fn issue_token(
    gateway: &Gateway,
    caller: &Caller,
    cluster: &Cluster,
    account: (&str, &str),
    mut request: Request,
) -> Result<Response, Status> {
    if cluster.driver.is_kubernetes() {
        return forward_token_request(gateway, caller, cluster, account, request).await;
    }
    let body = json::decode(&mut request).await?;
    let objects = objects(cluster, Freshness::Latest).await?;
    let mut asked =
        TokenRequest::check(&objects, cluster.id.uid.to_string(), account, &body, Timestamp::now())?;
    let Account { namespace, name, uid, bound, .. } = asked.account.clone();
    let account = DelegatedAccount { namespace, name, uid, bound_to: bound, until: asked.expires() };
    let delegation = record(gateway, caller, cluster, account).await?;
    let token = (gateway.authenticator.signer())
        .issue_for_account(&mut asked, delegation)
        .map_err(|error| Status::new(Reason::InternalError, format!("cannot sign the token: {error}")))?;
    Ok((StatusCode::CREATED, Json(asked.answer(&token))).into_response())
}

/// A Kubernetes cluster issues its own token, which the gateway cannot end. The record lets a revocation say so.
async fn forward_token_request(
    gateway: &Gateway,
    caller: &Caller,
    cluster: &Cluster,
    (namespace, name): (&str, &str),
    mut request: Request,
) -> Result<Response, Status> {
    json::accept_plain(&mut request);
    let mut issued = Value::Null;
    let response = json::rewrite(cluster.driver.call(request).await?, |answer| {
        issued = answer["status"].clone();
        Ok(())
    })
    .await?;
    let token = issued.str_at(&["token"]);
    if token.is_empty() {
        return Ok(response);
    }
    let until = issued
        .str_at(&["expirationTimestamp"])
        .parse()
        .map_err(|_| Status::new(Reason::InternalError, "the cluster did not say when the token expires"))?;
    let uid = account_uid_in(token).unwrap_or_default();
    let account =
        DelegatedAccount { namespace: namespace.into(), name: name.into(), uid, bound_to: None, until };
    record(gateway, caller, cluster, account).await?;
    Ok(response)
}

/// Before Kubernetes 1.34, only the token's own claims say which account of that name it is for.
fn account_uid_in(token: &str) -> Option<String> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    let claims: Value = serde_json::from_slice(&claims).ok()?;
    Some(claims.str_at(&["kubernetes.io", "serviceaccount", "uid"]).to_owned())
}

/// A revocation either finds the record, or came before it and is noticed here.
async fn record(
    gateway: &Gateway,
    caller: &Caller,
    cluster: &Cluster,
    account: DelegatedAccount,
) -> Result<Reference, Status> {
    let delegation = gateway.registry.delegate(caller.as_asker(), cluster, account).await?;
    gateway.authenticator.confirm(caller, &*gateway.registry.confirm().await?)?;
    Ok(delegation)
}

async fn objects(cluster: &Cluster, freshness: Freshness) -> Result<Objects, Status> {
    let Driver::Mesos(data) = &cluster.driver else { return Err(foreign()) };
    data.objects(freshness).await
}

fn foreign() -> Status {
    unauthorized("a service account's token is valid only in the cluster that issued it")
}

fn unauthorized(why: &str) -> Status {
    Status::new(Reason::Unauthorized, format!("Unauthorized: {why}"))
}
