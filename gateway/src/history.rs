//! The `/history` routes. Such a call is parsed and authorised as the request that its path names, and reaches
//! back only to when the caller's right began.

use axum::Json;
use axum::body::HttpBody;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use bcs_model::options::DeleteOptions;
use bcs_model::request::{ApiRequest, Verb};
use bcs_model::status::{Reason, Status};
use jiff::Timestamp;
use serde_json::json;

use crate::access::{self, ADMINS, Destination, Tenure};
use crate::driver::Driver;
use crate::identity::Caller;
use crate::json;
use crate::registry::Registry;

pub(crate) async fn serve(
    registry: &Registry,
    destination: &Destination,
    caller: &Caller,
    api: &ApiRequest,
    request: Request,
) -> Result<Response, Status> {
    let user = &*caller.user;
    let cluster = match destination {
        Destination::Cluster(cluster) => cluster,
        // Others get the gateway's own objects filtered and redacted, which earlier versions are not.
        Destination::Registry if !access::is_admin(user) => {
            let message = format!("the history of the gateway's own resources is for the group {ADMINS}");
            return Err(Status::new(Reason::Forbidden, message));
        }
        Destination::Registry => {
            return Ok(Json(data_of(&registry.driver())?.history(api, Timestamp::MIN).await?).into_response());
        }
        _ => return Err(Status::no_such_path()),
    };
    let data = data_of(&cluster.driver)?;
    let records = registry.latest().await?;
    let tenure = Tenure { registry, records: &records, cluster, data, user, signed_in: caller.signed_in() };
    match api.verb {
        Verb::Delete => erase(data, api, request).await,
        Verb::Create => {
            // Whoever brings a Secret back can then read it. A role's rule for a create never names an object.
            let get = ApiRequest { verb: Verb::Get, ..api.clone() };
            let mut create = api.clone();
            create.target.iter_mut().for_each(|target| target.name = None);
            tenure.began(&create).await?;
            Ok(Json(data.undelete_secret(api, user, tenure.began(&get).await?).await?).into_response())
        }
        _ => Ok(Json(data.history(api, tenure.began(api).await?).await?).into_response()),
    }
}

pub(crate) fn data_of(driver: &Driver) -> Result<&bcs_mesos::Cluster, Status> {
    match driver {
        Driver::Mesos(data) => Ok(data),
        Driver::Kubernetes(_) => Err(Status::new(
            Reason::NotFound,
            "this is a Kubernetes cluster, which keeps no history: only Mesos-style clusters do",
        )),
    }
}

async fn erase(
    data: &bcs_mesos::Cluster,
    api: &ApiRequest,
    mut request: Request,
) -> Result<Response, Status> {
    let body = if request.body().is_end_stream() { None } else { Some(json::decode(&mut request).await?) };
    let options = DeleteOptions::parse(body.as_ref(), &api.query)?;
    let versions = data.erase_history(api, options.dry_run).await?;
    Ok(Json(json!({"kind": "Erased", "versions": versions})).into_response())
}
