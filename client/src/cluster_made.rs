//! The objects that a cluster makes for itself. They are not copied or compared, and no deletion asks about them.

use bcs_model::json::ValueExt;
use bcs_model::resource::ResourceInfo;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::portable::{Identity, MANAGED_FIELDS, OWNERS};

/// The kinds that describe one cluster's machines, or its last few minutes. By group and kind.
const KINDS: [(&str, &str); 10] = [
    ("", "Event"),
    ("", "Node"),
    ("certificates.k8s.io", "CertificateSigningRequest"),
    ("coordination.k8s.io", "Lease"),
    ("events.k8s.io", "Event"),
    ("networking.k8s.io", "IPAddress"),
    ("resource.k8s.io", "ResourceSlice"),
    ("storage.k8s.io", "CSINode"),
    ("storage.k8s.io", "CSIStorageCapacity"),
    ("storage.k8s.io", "VolumeAttachment"),
];
const SYSTEM_NAMESPACES: [&str; 4] = ["default", "kube-node-lease", "kube-public", "kube-system"];
/// The names under which the control plane and its installer appear in `managedFields`.
const SYSTEM_MANAGERS: [&str; 5] = [
    "api-priority-and-fairness-config-producer-v1",
    "kube-apiserver",
    "kube-controller-manager",
    "kubeadm",
    "kubelet",
];
/// On default roles, built-in APIs and the add-ons of hosted clusters.
const SYSTEM_LABELS: [&str; 4] = [
    "addonmanager.kubernetes.io/mode",
    "eks.amazonaws.com/component",
    "kube-aggregator.kubernetes.io/automanaged",
    "kubernetes.io/bootstrapping",
];
/// The controller manager's accounts in `kube-system`, besides those whose names end in `-controller`.
const CONTROLLER_ACCOUNTS: [&str; 11] = [
    "bootstrap-signer",
    "coredns",
    "generic-garbage-collector",
    "horizontal-pod-autoscaler",
    "kube-proxy",
    "legacy-service-account-token-cleaner",
    "persistent-volume-binder",
    "pod-garbage-collector",
    "podcertificaterequestcleaner",
    "root-ca-cert-publisher",
    "token-cleaner",
];

/// Whether a cluster makes all the objects of a kind.
pub(crate) fn kind(kind: &ResourceInfo) -> bool {
    KINDS.contains(&(kind.group.as_str(), kind.names.kind.as_str()))
}

/// Whether a cluster made this object, of a kind that users make too, and nobody has added to it.
pub(crate) fn object(object: &Value) -> bool {
    let identity = Identity::of(object);
    let Identity { namespace, name, .. } = &identity;
    if !identity.is_built_in() || identity.is_definition() || KINDS.iter().any(|(g, k)| identity.is(g, k)) {
        return false;
    }
    let is_labelled = SYSTEM_LABELS.iter().any(|label| object.at(&["metadata", "labels", label]).is_some());
    if is_labelled && matches!(namespace.as_str(), "" | "kube-system") {
        return true;
    }
    match identity.kind.as_str() {
        "Namespace" => SYSTEM_NAMESPACES.contains(&name.as_str()) && is_bare(object),
        "ServiceAccount" => {
            let is_controllers =
                name.ends_with("-controller") || CONTROLLER_ACCOUNTS.contains(&name.as_str());
            (name == "default" || (namespace == "kube-system" && is_controllers)) && is_bare(object)
        }
        "ConfigMap" if name == "kube-root-ca.crt" => true,
        "Pod" | "ReplicaSet" | "ControllerRevision" | "EndpointSlice" if controller_of(object).is_some() => {
            true
        }
        "Job" => controller_of(object) == Some("CronJob") || has_expired(object),
        "PersistentVolume" => {
            object.at(&["metadata", "annotations", "pv.kubernetes.io/provisioned-by"]).is_some()
        }
        // A StatefulSet's claims are made by the controller manager, but what they hold is the user's.
        "PersistentVolumeClaim" => false,
        _ => has_only_system_managers(object),
    }
}

/// Whether an account or a namespace has nothing but what it is made with.
fn is_bare(object: &Value) -> bool {
    let labels = object.at(&["metadata", "labels"]).and_then(Value::as_object);
    labels.is_none_or(|labels| labels.keys().all(|key| key == "kubernetes.io/metadata.name"))
        && object.at(&["metadata", "annotations"]).is_none()
        && ["imagePullSecrets", "secrets", "automountServiceAccountToken"]
            .iter()
            .all(|field| object.get(field).is_none())
}

/// The kind of the owner that controls it.
fn controller_of(object: &Value) -> Option<&str> {
    let controller = object.items_at(OWNERS).iter().find(|owner| owner["controller"] == true)?;
    Some(controller.str_at(&["kind"]))
}

/// Kubernetes deletes a finished Job once its `ttlSecondsAfterFinished` have passed, and so would delete a copy.
fn has_expired(job: &Value) -> bool {
    let Some(ttl) = job["spec"]["ttlSecondsAfterFinished"].as_i64() else { return false };
    let mut conditions = job.items_at(&["status", "conditions"]).iter();
    let end = conditions
        .find(|end| matches!(end.str_at(&["type"]), "Complete" | "Failed") && end["status"] == "True");
    let ended = end.and_then(|end| end.str_at(&["lastTransitionTime"]).parse::<Timestamp>().ok());
    ended.is_some_and(|ended| Timestamp::now().duration_since(ended) >= SignedDuration::from_secs(ttl))
}

fn has_only_system_managers(object: &Value) -> bool {
    let entries = object.items_at(MANAGED_FIELDS).iter().filter(|entry| entry["subresource"] != "status");
    let mut managers = entries.map(|entry| entry.str_at(&["manager"])).peekable();
    managers.peek().is_some() && managers.all(|manager| SYSTEM_MANAGERS.contains(&manager))
}
