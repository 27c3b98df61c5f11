//! A cluster as the gateway has registered it.

use std::collections::BTreeMap;

use bcs_model::gateway::{ClusterSpec, ClusterStatus, DriverKind, Endpoint, Readiness};
use bcs_model::json::ValueExt;
use serde::Deserialize;
use serde_json::Value;

use crate::links::Place;

#[derive(Default)]
pub(crate) struct Registered {
    id: String,
    pub(crate) labels: BTreeMap<String, String>,
    /// Only administrators see more of it than the driver. A token for one cluster does not even see that.
    pub(crate) spec: Option<ClusterSpec>,
    pub(crate) status: ClusterStatus,
}

impl Registered {
    pub(crate) fn new(cluster: &Value) -> Self {
        Self {
            id: cluster.name().into(),
            labels: BTreeMap::deserialize(&cluster["metadata"]["labels"]).unwrap_or_default(),
            spec: ClusterSpec::deserialize(&cluster["spec"]).ok(),
            status: ClusterStatus::deserialize(&cluster["status"]).unwrap_or_default(),
        }
    }

    /// A cluster whose `Cluster` object the visitor may not read.
    pub(crate) fn with_id_only(id: String) -> Self {
        Self { id, ..Self::default() }
    }

    pub(crate) fn id(&self) -> &str {
        &self.id
    }

    pub(crate) fn place(&self) -> Place {
        Place::Cluster(self.id.clone())
    }

    pub(crate) fn driver(&self) -> Option<DriverKind> {
        Some(self.spec.as_ref()?.driver)
    }

    /// How a Kubernetes cluster is reached.
    pub(crate) fn endpoint(&self) -> Option<&Endpoint> {
        self.spec.as_ref()?.kubernetes.as_ref()
    }

    pub(crate) fn has_agents(&self) -> bool {
        self.endpoint().is_some_and(|endpoint| endpoint.agent)
    }

    pub(crate) fn is_recorded(&self) -> bool {
        self.spec.as_ref().is_some_and(|spec| spec.record.is_some())
    }

    /// Why the cluster does not answer, if the gateway has found that it does not.
    pub(crate) fn outage(&self) -> Option<String> {
        let ready = self.status.ready()?;
        if matches!(ready.reason, Readiness::Ready | Readiness::Checking) {
            return None;
        }
        Some(if ready.message.is_empty() { ready.reason.to_string() } else { ready.message.clone() })
    }
}
