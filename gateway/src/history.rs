//! The `/history` routes. Such a call is parsed and authorised as the read that its path names.

use axum::Json;
use axum::response::{IntoResponse, Response};
use bcs_model::request::ApiRequest;
use bcs_model::status::{Reason, Status};
use bcs_model::user::User;

use crate::access::{self, ADMINS, Destination};
use crate::driver::Driver;
use crate::registry::Registry;

pub(crate) async fn serve(
    registry: &Registry,
    destination: &Destination,
    user: &User,
    api: &ApiRequest,
) -> Result<Response, Status> {
    let driver = match destination {
        Destination::Cluster(cluster) => cluster.driver.clone(),
        // Others get the gateway's own objects filtered and redacted, which earlier versions are not.
        Destination::Registry if !access::is_admin(user) => {
            let message = format!("the history of the gateway's own resources is for the group {ADMINS}");
            return Err(Status::new(Reason::Forbidden, message));
        }
        Destination::Registry => registry.driver(),
        _ => return Err(Status::no_such_path()),
    };
    match driver {
        Driver::Mesos(cluster) => Ok(Json(cluster.history(api).await?).into_response()),
        Driver::Kubernetes(_) => Err(Status::new(
            Reason::NotFound,
            "this is a Kubernetes cluster, which keeps no history: only Mesos-style clusters do",
        )),
    }
}
