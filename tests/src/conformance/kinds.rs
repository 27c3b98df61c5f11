//! The kinds that a case can name by their plural, and the short form of a definition.

use bcs_model::json::ValueExt;
use serde::Deserialize;
use serde_json::{Value, json};

pub(super) const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

/// A definition with one version, `v1`, unless `spec` says otherwise.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Definition {
    kind: String,
    scope: Option<String>,
    /// `openAPIV3Schema`. Without one, the kind keeps every field.
    schema: Option<Value>,
    /// Merge patches on the version, the spec and the metadata.
    version: Option<Value>,
    spec: Option<Value>,
    metadata: Option<Value>,
}

impl Definition {
    pub(super) fn expand(&self, group: &str) -> Value {
        let patched = |mut value: Value, patch: &Option<Value>| {
            if let Some(patch) = patch {
                json_patch::merge(&mut value, patch);
            }
            value
        };
        let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let schema = json!({"openAPIV3Schema": self.schema.as_ref().unwrap_or(&open)});
        let version = json!({"name": "v1", "served": true, "storage": true, "schema": schema});
        let spec = json!({
            "group": group,
            "scope": self.scope.as_deref().unwrap_or("Namespaced"),
            "names": {"kind": self.kind, "plural": format!("{}s", self.kind.to_lowercase())},
            "versions": [patched(version, &self.version)],
        });
        let spec = patched(spec, &self.spec);
        let name = format!("{}.{}", spec.str_at(&["names", "plural"]), spec.str_at(&["group"]));
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": patched(json!({"name": name}), &self.metadata),
            "spec": spec,
        })
    }
}

/// What `$widgets` stands for.
#[derive(Clone, Debug)]
pub(super) struct Kind {
    pub plural: String,
    pub group: String,
    pub version: String,
    pub kind: String,
    pub namespaced: bool,
}

impl Kind {
    /// The kind that a definition defines, at its first version.
    pub(super) fn of(definition: &Value) -> Self {
        let spec = &definition["spec"];
        Self {
            plural: spec.str_at(&["names", "plural"]).into(),
            group: spec.str_at(&["group"]).into(),
            version: spec["versions"][0].str_at(&["name"]).into(),
            kind: spec.str_at(&["names", "kind"]).into(),
            namespaced: spec["scope"] == "Namespaced",
        }
    }

    pub(super) fn built_in() -> impl Iterator<Item = Self> {
        BUILT_IN.iter().copied().flat_map(|(group, version, kinds)| {
            kinds.split(' ').map(move |entry| {
                let kind = entry.trim_start_matches('/');
                let plural = match kind.to_lowercase() {
                    name if name == "endpoints" => name,
                    name if name.ends_with('s') => name + "es",
                    name => name.strip_suffix('y').map_or(format!("{name}s"), |stem| format!("{stem}ies")),
                };
                Self {
                    plural,
                    group: group.into(),
                    version: version.into(),
                    kind: kind.into(),
                    namespaced: kind == entry,
                }
            })
        })
    }

    pub(super) fn api_version(&self) -> String {
        format!("{}/{}", self.group, self.version).trim_start_matches('/').into()
    }

    pub(super) fn collection(&self, namespace: &str) -> String {
        let root = if self.group.is_empty() { "api" } else { "apis" };
        let scope = if self.namespaced { format!("/namespaces/{namespace}") } else { String::new() };
        format!("/{root}/{}{scope}/{}", self.api_version(), self.plural)
    }
}

/// Kept apart from the gateway's own table, which is under test. A slash marks a cluster-scoped kind.
const BUILT_IN: &[(&str, &str, &str)] = &[
    ("", "v1", "/Namespace /Node ConfigMap Secret ServiceAccount Event Service Endpoints Pod"),
    ("", "v1", "PersistentVolumeClaim /PersistentVolume LimitRange ResourceQuota PodTemplate"),
    ("", "v1", "ReplicationController Binding"),
    ("apps", "v1", "Deployment ReplicaSet StatefulSet DaemonSet ControllerRevision"),
    ("batch", "v1", "Job CronJob"),
    ("autoscaling", "v2", "HorizontalPodAutoscaler"),
    ("policy", "v1", "PodDisruptionBudget"),
    ("coordination.k8s.io", "v1", "Lease"),
    ("networking.k8s.io", "v1", "Ingress /IngressClass NetworkPolicy /IPAddress /ServiceCIDR"),
    ("storage.k8s.io", "v1", "/StorageClass /VolumeAttachment /VolumeAttributesClass"),
    ("storage.k8s.io", "v1", "/CSIDriver /CSINode CSIStorageCapacity"),
    ("resource.k8s.io", "v1", "/DeviceClass ResourceClaim ResourceClaimTemplate /ResourceSlice"),
    ("certificates.k8s.io", "v1", "/CertificateSigningRequest"),
    ("scheduling.k8s.io", "v1", "/PriorityClass"),
    ("node.k8s.io", "v1", "/RuntimeClass"),
    ("discovery.k8s.io", "v1", "EndpointSlice"),
    ("apiregistration.k8s.io", "v1", "/APIService"),
    ("flowcontrol.apiserver.k8s.io", "v1", "/FlowSchema /PriorityLevelConfiguration"),
    ("admissionregistration.k8s.io", "v1", "/ValidatingAdmissionPolicy /ValidatingAdmissionPolicyBinding"),
    ("rbac.authorization.k8s.io", "v1", "Role RoleBinding /ClusterRole /ClusterRoleBinding"),
    ("admissionregistration.k8s.io", "v1", "/MutatingWebhookConfiguration /ValidatingWebhookConfiguration"),
    ("apiextensions.k8s.io", "v1", "/CustomResourceDefinition"),
];
