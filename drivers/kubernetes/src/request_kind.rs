//! What the driver must know about a request to forward it safely.

use axum::body::Body;
use bcs_model::request::ApiRequest;
use http::{Request, header};
use http_body::Body as _;

/// The traits of one request that decide how it is sent and how long it may take.
#[derive(Clone, Copy)]
pub struct RequestKind {
    /// It changes nothing, so it may be sent twice.
    pub is_read: bool,
    /// Kubernetes gives it no deadline.
    pub is_long_running: bool,
    /// Its answer is a workload's own, whose 401 says nothing about the gateway's credentials.
    pub(crate) is_for_a_workloads_server: bool,
}

impl RequestKind {
    /// `api` is the request's parsed path and query.
    pub fn of(api: &ApiRequest, request: &Request<Body>) -> Self {
        Self {
            is_read: request.method().is_safe()
                && request.body().is_end_stream()
                && !request.headers().contains_key(header::UPGRADE)
                && !api.opens_a_session(),
            is_long_running: api.is_long_running(),
            is_for_a_workloads_server: api.subresource() == Some("proxy"),
        }
    }
}
