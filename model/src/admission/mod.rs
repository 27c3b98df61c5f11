//! What a cluster's stored policies mean for a write: the work of Kubernetes' admission plugins.
//!
//! | File | Policy |
//! |---|---|
//! | `classes` | Priority, runtime, storage and ingress classes |
//! | `limits` | LimitRange |
//! | `pod_security` | A namespace's Pod Security labels |
//! | `certificates` | Who may approve and sign a certificate |
//! | [`policy`] | ValidatingAdmissionPolicy |
//! | [`quota`] | ResourceQuota |
//! | [`disruption`] | PodDisruptionBudget, on an eviction |
//!
//! [`mutate`] and [`validate`] run the first four. The driver runs the others itself, since they convert objects
//! or write further ones.

mod certificates;
mod classes;
pub mod disruption;
mod limits;
mod pod_security;
pub mod policy;
pub mod quota;

use std::collections::HashSet;

use serde_json::Value;

pub use self::certificates::record_requester;
pub use self::pod_security::pod_security_refusal;
use crate::builtin::NAMESPACES;
use crate::json::ValueExt;
use crate::rbac::Authoriser;
use crate::resource::Part;
use crate::status::{AuditAnnotations, Qualified, Status};
use crate::webhook::Attributes;

/// The other objects of the cluster, as the write sees them.
pub trait Cluster {
    /// One object. The write depends on it, or on its absence.
    fn get(&mut self, resource: Qualified, namespace: Option<&str>, name: &str) -> Option<Value>;

    /// The objects of a kind in one namespace, or outside all. It may leave out those whose JSON lacks `mentioning`.
    /// The write depends on them all.
    fn list(&mut self, resource: Qualified, namespace: Option<&str>, mentioning: &str) -> Vec<Value>;

    /// Some of the objects of a kind in one namespace, for advice. The write does not depend on them.
    fn sample(&self, resource: Qualified, namespace: &str, most: usize) -> impl Iterator<Item = Value>;
}

/// A create or an update of a built-in kind.
#[derive(Clone, Copy)]
pub struct Admitted<'a> {
    /// Who writes what.
    pub attributes: &'a Attributes<'a>,
    /// The stored object, unless the write creates one.
    pub old: Option<&'a Value>,
}

/// Where the remarks on a write go, whether or not it is admitted.
pub struct Remarks<'a> {
    /// For the caller.
    pub warnings: &'a mut Vec<String>,
    /// For the audit log.
    pub annotations: &'a mut AuditAnnotations,
}

/// Gives a new object what its classes and its namespace's LimitRanges prescribe. Repeating it changes nothing.
pub fn mutate(cluster: &mut impl Cluster, write: Admitted, object: &mut Value) -> Result<(), Status> {
    if write.attributes.part != Part::Main {
        return Ok(());
    }
    let resource = write.attributes.info.plural();
    match (resource.group, resource.name) {
        ("", "pods") => {
            limits::fill_defaults(cluster, object);
            classes::set_priority(cluster, object)
                .and_then(|()| classes::apply_runtime_class(cluster, object))
                .map_err(|why| write.attributes.forbidden(object, why))?;
        }
        ("", "persistentvolumeclaims") => classes::default_storage_class(cluster, object),
        ("networking.k8s.io", "ingresses") => classes::default_ingress_class(cluster, object),
        _ => {}
    }
    Ok(())
}

/// Refuses a valid object that one of the cluster's policies does not allow.
pub fn validate(
    cluster: &mut impl Cluster,
    authoriser: &dyn Authoriser,
    write: Admitted,
    object: &Value,
    remarks: Remarks,
) -> Result<(), Status> {
    let resource = write.attributes.info.plural();
    let is_main = write.attributes.part == Part::Main;
    let verdict = match (resource.group, resource.name) {
        ("", "namespaces") if is_main => {
            return pod_security::check_namespace(cluster, write, object, remarks);
        }
        ("", "pods") => limits::check_pod(cluster, write, object)
            .and_then(|()| pod_security::check_pod(cluster, write, object, remarks))
            .and_then(|()| classes::check_overhead(cluster, write, object)),
        ("", "persistentvolumeclaims") if is_main => limits::check_claim(cluster, write, object)
            .and_then(|()| classes::check_expansion(cluster, write, object)),
        ("scheduling.k8s.io", "priorityclasses") => classes::check_only_default(cluster, object),
        ("certificates.k8s.io", "certificatesigningrequests") => {
            certificates::check(authoriser, write, object)
        }
        ("resource.k8s.io", "resourceclaims" | "resourceclaimtemplates") if write.old.is_none() => {
            return classes::check_admin_access(cluster, write, object);
        }
        _ => {
            if is_main {
                pod_security::advise_on_template(cluster, resource, object, remarks);
            }
            Ok(())
        }
    };
    verdict.map_err(|why| write.attributes.forbidden(object, why))
}

/// The labels of the namespace that an object is in.
fn namespace_labels(cluster: &mut impl Cluster, object: &Value) -> Value {
    let namespace = cluster.get(NAMESPACES, None, object.namespace());
    namespace.and_then(|mut namespace| namespace.remove_at(&["metadata", "labels"])).unwrap_or_default()
}

/// Several reasons as one, in the form that Kubernetes gives them.
fn aggregate(mut reasons: Vec<String>) -> Result<(), String> {
    let mut seen = HashSet::new();
    reasons.retain(|reason| seen.insert(reason.clone()));
    match &reasons[..] {
        [] => Ok(()),
        [only] => Err(only.clone()),
        several => Err(format!("[{}]", several.join(", "))),
    }
}
