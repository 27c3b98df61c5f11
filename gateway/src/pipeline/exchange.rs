//! What is known about one request, for the audit log and the metrics.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::extract::Request;
use bcs_model::gateway::ChangesetId;
use bcs_model::user::User;
use http::{HeaderValue, Method, Uri};
use uuid::Uuid;

use super::limits::Received;
use crate::access::Destination;
use crate::protocol::{ABANDONED, Call};
use crate::routes::SideEffects;
use crate::routes::changesets::AuditedWrite;

/// Filled in as the request advances, so that a refusal at any step is described as far as it got.
pub(super) struct Exchange {
    pub(super) id: Uuid,
    pub(super) started: Instant,
    pub(super) peer: SocketAddr,
    pub(super) method: Method,
    pub(super) uri: Uri,
    pub(super) user: Option<Arc<User>>,
    pub(super) call: Option<Arc<Call>>,
    /// The value of the metrics' label `driver`.
    pub(super) driver_label: &'static str,
    /// Whether the cluster relays the request to a running workload.
    pub(super) reaches_workload: bool,
    pub(super) body: Received,
    /// Whether the request passed all of the gateway's checks. Until then nothing has been done.
    pub(super) dispatched: bool,
    pub(super) effects: SideEffects,
    /// The HTTP code of the answer.
    pub(super) code: u16,
}

impl Exchange {
    pub(super) fn begin(request: &Request, peer: SocketAddr) -> Self {
        Self {
            id: Uuid::new_v4(),
            started: Instant::now(),
            peer,
            method: request.method().clone(),
            uri: request.uri().clone(),
            user: None,
            call: None,
            driver_label: "none",
            reaches_workload: false,
            body: Received::default(),
            dispatched: false,
            effects: SideEffects::default(),
            code: ABANDONED,
        }
    }

    /// One write of a changeset as an exchange of its own.
    pub(super) fn of_write(
        id: Uuid,
        peer: SocketAddr,
        user: Arc<User>,
        changeset: ChangesetId,
        write: &AuditedWrite,
    ) -> Self {
        let effects = SideEffects {
            annotations: write.annotations.clone(),
            changeset: Some(changeset),
            ..SideEffects::default()
        };
        Self {
            id,
            method: write.method.clone(),
            uri: write.uri.clone(),
            user: Some(user),
            call: Some(write.call.clone()),
            dispatched: true,
            effects,
            code: write.code,
            ..Self::begin(&Request::default(), peer)
        }
    }

    pub(super) fn note_destination(&mut self, destination: &Destination, call: &Call) {
        match destination {
            Destination::Cluster(cluster)
            | Destination::DefinitionNames(cluster)
            | Destination::OwnNamespaces(cluster) => {
                self.driver_label = cluster.driver.kind().name();
                self.reaches_workload =
                    call.api.reaches_a_workload() && cluster.driver.capabilities().reaches_workloads;
            }
            Destination::Fleet(_) => self.driver_label = "fleet",
            Destination::Registry | Destination::Metrics => self.driver_label = "gateway",
        }
    }

    pub(super) fn id_as_header(&self) -> HeaderValue {
        let mut buffer = Uuid::encode_buffer();
        HeaderValue::from_str(self.id.hyphenated().encode_lower(&mut buffer)).unwrap_or(HeaderValue::from(0))
    }
}
