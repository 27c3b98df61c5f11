//! What is known about one request, for the audit log and the metrics.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::body::Bytes;
use axum::extract::Request;
use bcs_model::user::User;
use http::{HeaderValue, Method, Uri};
use uuid::Uuid;

use crate::route::Call;

/// As in nginx: the caller left before there was an answer.
const ABANDONED: u16 = 499;

/// Filled in as the request advances, so that a refusal at any step is described as far as it got.
pub(crate) struct Exchange {
    pub(crate) id: Uuid,
    pub(crate) started: Instant,
    pub(crate) peer: SocketAddr,
    pub(crate) method: Method,
    pub(crate) uri: Uri,
    pub(crate) user: Option<Arc<User>>,
    pub(crate) call: Option<Arc<Call>>,
    pub(crate) driver: &'static str,
    pub(crate) body: Bytes,
    pub(crate) code: u16,
}

impl Exchange {
    pub(crate) fn begin(request: &Request, peer: SocketAddr) -> Self {
        Self {
            id: Uuid::new_v4(),
            started: Instant::now(),
            peer,
            method: request.method().clone(),
            uri: request.uri().clone(),
            user: None,
            call: None,
            driver: "none",
            body: Bytes::new(),
            code: ABANDONED,
        }
    }

    pub(crate) fn id_as_header(&self) -> HeaderValue {
        let mut buffer = Uuid::encode_buffer();
        HeaderValue::from_str(self.id.hyphenated().encode_lower(&mut buffer)).unwrap_or(HeaderValue::from(0))
    }
}
