//! System objects: those that a cluster makes for itself, such as Events, default roles and a Deployment's Pods.
//! They are not copied or compared, and deleting them along with a namespace needs no `--purge`.

use crate::json::ValueExt;
use crate::resource::ResourceInfo;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{Identity, MANAGED_FIELDS, OWNERS};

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
const SYSTEM_MANAGERS: [&str; 6] = [
    "api-priority-and-fairness-config-producer-v1",
    "clusterrole-aggregation-controller",
    "kube-apiserver",
    "kube-controller-manager",
    "kubeadm",
    "kubelet",
];
/// The control plane puts these labels on its default roles and its built-in APIServices.
const CONTROL_PLANE_LABELS: [&str; 2] =
    ["kube-aggregator.kubernetes.io/automanaged", "kubernetes.io/bootstrapping"];
/// Hosted clusters put these labels on their add-ons, whose field managers have no fixed names.
const ADD_ON_LABELS: [&str; 2] = [ADD_ON_MODE, "eks.amazonaws.com/component"];
const ADD_ON_MODE: &str = "addonmanager.kubernetes.io/mode";
/// The field managers of the tools that people run have names that start like this.
const USER_MANAGER_PREFIXES: [&str; 3] = ["bcs-client", "helm", "kubectl"];
/// Kubernetes' add-on manager runs kubectl itself, and so appears under these names. In the mode `Reconcile` it
/// deletes what it did not make, so there they cannot be a person's.
const ADD_ON_MANAGERS: [&str; 2] = ["kubectl-client-side-apply", "kubectl-create"];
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
pub fn is_system_kind(kind: &ResourceInfo) -> bool {
    KINDS.contains(&(kind.group.as_str(), kind.names.kind.as_str()))
}

/// Whether a cluster made this object, of a kind that users make too, and nobody has added to it.
pub fn is_system_object(object: &Value, now: Timestamp) -> bool {
    let identity = Identity::of(object);
    let Identity { namespace, name, .. } = &identity;
    // System kinds are not listed at all, unless `-t` names one. Then the user wants its objects.
    let is_of_system_kind = KINDS.iter().any(|(group, kind)| identity.is(group, kind));
    if is_of_system_kind || !identity.is_built_in() || identity.is_definition() {
        return false;
    }

    // A label marks what the control plane or an add-on installed, until a user edits it.
    let has_any =
        |labels: &[&str]| labels.iter().any(|label| object.at(&["metadata", "labels", label]).is_some());
    if matches!(namespace.as_str(), "" | "kube-system") {
        if has_any(&CONTROL_PLANE_LABELS) {
            return managers(object).all(|manager| SYSTEM_MANAGERS.contains(&manager));
        }
        if has_any(&ADD_ON_LABELS) {
            return !has_user_manager(object);
        }
    }

    // Everything else is recognised kind by kind.
    match identity.kind.as_str() {
        "Namespace" => SYSTEM_NAMESPACES.contains(&name.as_str()) && is_bare(object),
        "ServiceAccount" => {
            let is_for_controller =
                name.ends_with("-controller") || CONTROLLER_ACCOUNTS.contains(&name.as_str());
            (name == "default" || (namespace == "kube-system" && is_for_controller)) && is_bare(object)
        }
        "ConfigMap" if name == "kube-root-ca.crt" => true,
        "Pod" | "ReplicaSet" | "ControllerRevision" | "EndpointSlice" if controller_of(object).is_some() => {
            true
        }
        "Job" => controller_of(object) == Some("CronJob") || has_expired(object, now),
        "PersistentVolume" => {
            object.at(&["metadata", "annotations", "pv.kubernetes.io/provisioned-by"]).is_some()
        }
        // A StatefulSet's claims are made by the controller manager, but what they hold is the user's.
        "PersistentVolumeClaim" => false,
        _ => has_only_system_managers(object),
    }
}

/// Whether writing over this object loses nothing, because the cluster made it and it holds no settings.
pub fn is_placeholder(object: &Value, now: Timestamp) -> bool {
    let is_empty = match object.str_at(&["kind"]) {
        "Namespace" | "ServiceAccount" => is_bare(object),
        "Endpoints" => true,
        _ => false,
    };
    is_empty && is_system_object(object, now)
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
fn has_expired(job: &Value, now: Timestamp) -> bool {
    let Some(ttl) = job["spec"]["ttlSecondsAfterFinished"].as_i64() else { return false };
    let is_terminal = |condition: &&Value| {
        matches!(condition.str_at(&["type"]), "Complete" | "Failed") && condition["status"] == "True"
    };
    let Some(terminal) = job.items_at(&["status", "conditions"]).iter().find(is_terminal) else {
        return false;
    };
    let Ok(finished_at) = terminal.str_at(&["lastTransitionTime"]).parse::<Timestamp>() else { return false };
    now.duration_since(finished_at) >= SignedDuration::from_secs(ttl)
}

fn has_only_system_managers(object: &Value) -> bool {
    managers(object).next().is_some() && managers(object).all(|manager| SYSTEM_MANAGERS.contains(&manager))
}

fn has_user_manager(add_on: &Value) -> bool {
    let is_reconciled = add_on.str_at(&["metadata", "labels", ADD_ON_MODE]) == "Reconcile";
    managers(add_on)
        .filter(|manager| !(is_reconciled && ADD_ON_MANAGERS.contains(manager)))
        .any(|manager| USER_MANAGER_PREFIXES.iter().any(|prefix| manager.starts_with(prefix)))
}

/// The names of the field managers that have written more than the object's status.
fn managers(object: &Value) -> impl Iterator<Item = &str> {
    let entries = object.items_at(MANAGED_FIELDS).iter().filter(|entry| entry["subresource"] != "status");
    entries.map(|entry| entry.str_at(&["manager"]))
}
