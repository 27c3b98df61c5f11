//! Which kinds of a Kubernetes cluster are recorded.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::field::FieldError;
use crate::names;
use crate::status::Qualified;

/// These have no history in a Mesos-style cluster either.
const NEVER: [&str; 4] = ["secrets", "events", "events.events.k8s.io", "leases.coordination.k8s.io"];

/// Controllers and kubelets write these all the time.
const NOISY: [&str; 8] = [
    "pods",
    "nodes",
    "endpoints",
    "endpointslices.discovery.k8s.io",
    "ipaddresses.networking.k8s.io",
    "resourceslices.resource.k8s.io",
    "csistoragecapacities.storage.k8s.io",
    "volumeattachments.storage.k8s.io",
];

/// Makes the gateway keep a kubernetes cluster's history, by watching it. Secrets, Events and Leases are never recorded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Record {
    /// Noisy kinds to record all the same, such as pods, nodes or endpointslices.discovery.k8s.io.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub include: Vec<String>,
    /// Kinds to leave out, each as plural.group.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<String>,
}

impl Record {
    /// Whether a kind is recorded.
    pub fn covers(&self, resource: Qualified) -> bool {
        let name = resource.to_string();
        let is_wanted = !NOISY.contains(&name.as_str()) || self.include.contains(&name);
        is_wanted && !NEVER.contains(&name.as_str()) && !self.exclude.contains(&name)
    }

    pub(super) fn validate(&self) -> Vec<FieldError> {
        let mut errors = Vec::new();
        for name in self.include.iter().filter(|name| !NOISY.contains(&name.as_str())) {
            errors.push(FieldError::not_supported("spec.record.include", name.as_str(), &NOISY));
        }
        for name in &self.exclude {
            if !names::dns_subdomain(name).is_empty() {
                errors.push(FieldError::invalid(
                    "spec.record.exclude",
                    name.as_str(),
                    "must be a plural in lower case, with its group",
                ));
            } else if ["namespaces", "customresourcedefinitions.apiextensions.k8s.io"]
                .contains(&name.as_str())
            {
                errors.push(FieldError::invalid(
                    "spec.record.exclude",
                    name.as_str(),
                    "the other kinds' history needs it",
                ));
            }
        }
        errors
    }
}
