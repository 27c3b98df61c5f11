//! Learns what a write would do, from a dry run of that very write.

use axum::extract::Request;
use axum::response::Response;
use bcs_model::request::{ApiRequest, Query};
use bcs_model::status::Status;
use bcs_model::user::User;
use url::form_urlencoded::Serializer;

use crate::drivers::Driver;
use crate::protocol::json;

/// The answer to a dry run, in JSON. The request is left as it is.
pub(super) async fn rehearse(
    driver: &dyn Driver,
    api: &ApiRequest,
    user: &User,
    request: &mut Request,
) -> Result<Response, Status> {
    // The query is written anew, so that nothing in the caller's can make a server overlook `dryRun`.
    let mut options = vec![("dryRun", "All")];
    for name in ["fieldManager", "fieldValidation", "force"] {
        options.extend(api.query.get(name).map(|value| (name, value)));
    }
    let query = Serializer::new(String::new()).extend_pairs(options).finish();
    let url = format!("{}?{query}", request.uri().path());

    let mut dry_run = Request::new(json::peek(request).await?.into());
    *dry_run.method_mut() = request.method().clone();
    *dry_run.headers_mut() = request.headers().clone();
    *dry_run.uri_mut() = url.parse().map_err(|_| Status::bad_request("the URL is too long"))?;
    json::accept_plain(&mut dry_run);
    let api = ApiRequest { query: Query::parse(&query), ..api.clone() };
    driver.call(&api, user, dry_run).await
}
