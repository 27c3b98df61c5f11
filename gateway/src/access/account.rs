//! The service accounts of Mesos-style clusters: their tokens, and the RBAC that stands in for grants.

use std::sync::Arc;

use axum::Json;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use bcs_mesos::Objects;
use bcs_model::rbac::{Account, Action, Rights, TokenRequest};
use bcs_model::status::{Reason, Status};
use bcs_model::user::User;
use bcs_store::Freshness;
use http::StatusCode;
use jiff::Timestamp;

use super::forbidden;
use crate::driver::Driver;
use crate::identity::Signer;
use crate::json;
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

/// Answers `kubectl create token`. A Kubernetes cluster issues its own tokens, which are not valid here.
pub(crate) async fn issue_token(
    cluster: &Cluster,
    signer: &Signer,
    account: (&str, &str),
    mut request: Request,
) -> Result<Response, Status> {
    let Driver::Mesos(_) = cluster.driver else { return cluster.driver.call(request).await };
    let body = json::decode(&mut request).await?;
    let objects = objects(cluster, Freshness::Latest).await?;
    let mut asked =
        TokenRequest::check(&objects, cluster.id.uid.to_string(), account, &body, Timestamp::now())?;
    let token = signer
        .issue_for_account(&mut asked)
        .map_err(|error| Status::new(Reason::InternalError, format!("cannot sign the token: {error}")))?;
    Ok((StatusCode::CREATED, Json(asked.answer(&token))).into_response())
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
