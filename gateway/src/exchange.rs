//! What is known about one request, for the audit log and the metrics.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::body::Bytes;
use axum::extract::Request;
use bcs_model::user::User;
use http::{HeaderValue, Method, Uri};
use parking_lot::Mutex;
use uuid::Uuid;

use crate::route::{Call, Dialect};

/// As in nginx: the caller left before there was an answer.
pub(crate) const ABANDONED: u16 = 499;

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
    /// Whether the request passed all of the gateway's checks. Until then nothing has been done.
    pub(crate) dispatched: bool,
    pub(crate) namespace_creation: Option<NamespaceCreation>,
    pub(crate) access_changes: AccessChanges,
    pub(crate) code: u16,
}

/// The grants and tokens that a request wrote or deleted, each in a few words. It is a response's extension.
#[derive(Clone, Default)]
pub(crate) struct AccessChanges(pub(crate) Vec<String>);

/// Where a BCS route notes what became of a namespace that it set out to create. It is a request's extension.
#[derive(Clone, Default)]
pub(crate) struct NamespaceCreation(Arc<Mutex<Option<u16>>>);

impl NamespaceCreation {
    pub(crate) fn set_code(&self, code: u16) {
        *self.0.lock() = Some(code);
    }

    pub(crate) fn code(&self) -> Option<u16> {
        *self.0.lock()
    }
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
            dispatched: false,
            namespace_creation: None,
            access_changes: AccessChanges::default(),
            code: ABANDONED,
        }
    }

    pub(crate) fn note_dispatch(&mut self, call: &Call, request: &mut Request) {
        self.dispatched = true;
        if call.dialect == Dialect::BcsObjects {
            let creation = self.namespace_creation.insert(NamespaceCreation::default());
            request.extensions_mut().insert(creation.clone());
        }
    }

    pub(crate) fn id_as_header(&self) -> HeaderValue {
        let mut buffer = Uuid::encode_buffer();
        HeaderValue::from_str(self.id.hyphenated().encode_lower(&mut buffer)).unwrap_or(HeaderValue::from(0))
    }
}
