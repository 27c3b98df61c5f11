//! A get or a list by a caller who may see only some objects of a collection.

use axum::extract::Request;
use axum::response::Response;
use bcs_model::accept::MediaRange;
use bcs_model::json::ValueExt;
use bcs_model::request::{ApiRequest, Query};
use bcs_model::status::Status;
use bcs_model::user::User;
use http::{HeaderValue, header};
use serde_json::Value;
use url::form_urlencoded::Serializer;

use crate::access::Authoriser;
use crate::drivers::Driver;
use crate::protocol::json;
use crate::registry::{Cluster, Registry};

/// The namespaces of a cluster that the user's grants name.
pub(crate) async fn own_namespaces(
    registry: &Registry,
    cluster: &Cluster,
    user: &User,
    api: &ApiRequest,
    request: Request,
) -> Result<Response, Status> {
    let records = registry.latest().await?;
    let authoriser = Authoriser::new(&records, user);
    let grants = Vec::from_iter(authoriser.namespace_grants(cluster));
    let is_own = |name: &str| grants.iter().any(|grant| grant.covers(Some(name)));
    read(&*cluster.driver, user, api, request, is_own, |_| {}).await
}

/// Answers with the objects whose names are visible, each after `redact`. A list comes in one page, because a
/// continue token would name the next object.
pub(super) async fn read(
    driver: &dyn Driver,
    user: &User,
    api: &ApiRequest,
    mut request: Request,
    is_visible: impl Fn(&str) -> bool,
    redact: impl Fn(&mut Value),
) -> Result<Response, Status> {
    if let Some(target) = &api.target
        && let Some(name) = &target.name
        && !is_visible(name)
    {
        return Err(Status::not_found(target.qualified(), name));
    }

    // Ask with the caller's selectors and no other parameter, in a form that can be read below.
    let selectors = ["labelSelector", "fieldSelector"].map(|name| (name, api.query.text(name)));
    let query = Serializer::new(String::new()).extend_pairs(selectors).finish();
    let url = format!("{}?{query}", request.uri().path());
    *request.uri_mut() = url.parse().map_err(|_| Status::bad_request("the URL is too long"))?;
    let api = ApiRequest { query: Query::parse(&query), ..api.clone() };
    let accepted = MediaRange::parse_all(json::accept_header(request.headers()));
    let wants_table = accepted.iter().any(|range| range.parameter("as") == "Table");
    json::accept_plain(&mut request);
    if wants_table {
        request.headers_mut().insert(header::ACCEPT, HeaderValue::from_static(json::TABLE_MEDIA_TYPE));
    }

    // Take out of the answer what the caller may not see.
    let keep = |object: &mut Value| {
        redact(object);
        is_visible(object.name())
    };
    json::rewrite(driver.call(&api, user, request).await?, |answer| {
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
