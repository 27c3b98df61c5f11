//! Where objects live in the store: `/{group}/{plural}/{namespace}/{name}`, without the namespace for a
//! cluster-scoped kind. This is part of the storage format, and gives lists the order of Kubernetes'.

use bcs_model::json::ValueExt;
use bcs_model::request::Target;
use bcs_model::status::Qualified;
use serde_json::Value;

/// The start of every object's key. The constants that follow are the starts of one kind's or group's keys.
pub(crate) const OBJECTS: &str = "/";
pub(crate) const DEFINITIONS: &str = "/apiextensions.k8s.io/customresourcedefinitions/";
pub(crate) const NAMESPACES: &str = "//namespaces/";
pub(crate) const EVENTS: &str = "//events/";
pub(crate) const LEASES: &str = "/coordination.k8s.io/leases/";
pub(crate) const CLAIMS: &str = "//persistentvolumeclaims/";
pub(crate) const PODS: &str = "//pods/";
pub(crate) const RBAC: &str = "/rbac.authorization.k8s.io/";
pub(crate) const CLUSTER_ROLES: &str = "/rbac.authorization.k8s.io/clusterroles/";
pub(crate) const SECRETS: &str = "//secrets/";
pub(crate) const SERVICES: &str = "//services/";
pub(crate) const ENDPOINTS: &str = "//endpoints/";
pub(crate) const QUOTAS: &str = "//resourcequotas/";
pub(crate) const VOLUMES: &str = "//persistentvolumes/";
pub(crate) const ATTRIBUTES_CLASSES: &str = "/storage.k8s.io/volumeattributesclasses/";
/// The start of the keys of webhook configurations, admission policies and their bindings.
pub(crate) const ADMISSION: &str = "/admissionregistration.k8s.io/";
pub(crate) const WEBHOOK_CONFIGURATIONS: [&str; 2] = [
    "/admissionregistration.k8s.io/mutatingwebhookconfigurations/",
    "/admissionregistration.k8s.io/validatingwebhookconfigurations/",
];

/// The start of the keys of all objects of a kind.
pub(crate) fn prefix(group: &str, plural: &str) -> String {
    ["/", group, "/", plural, "/"].concat()
}

/// The key of an object or, with an empty name, the start of the keys of a collection.
pub(crate) fn under(prefix: &str, namespace: Option<&str>, name: &str) -> String {
    match namespace {
        Some(namespace) => [prefix, namespace, "/", name].concat(),
        None => [prefix, name].concat(),
    }
}

pub(crate) fn of_object(group: &str, plural: &str, namespace: Option<&str>, name: &str) -> String {
    under(&prefix(group, plural), namespace, name)
}

/// The key of an object, by the namespace and the name in its metadata.
pub(crate) fn of_value(resource: Qualified<'_>, object: &Value) -> String {
    of_object(resource.group, resource.name, object["metadata"]["namespace"].as_str(), object.name())
}

/// The start of the keys of a kind's objects in one namespace, or in all.
pub(crate) fn of_collection(group: &str, plural: &str, namespace: Option<&str>) -> String {
    under(&prefix(group, plural), namespace, "")
}

/// The key of the object that a target names.
pub(crate) fn of_target(target: &Target) -> String {
    of_object(
        &target.group,
        &target.plural,
        target.namespace.as_deref(),
        target.name.as_deref().unwrap_or_default(),
    )
}

/// Whether the kind of the object with this key has a history.
pub(crate) fn has_history(key: &str) -> bool {
    ![SECRETS, EVENTS, LEASES].iter().any(|prefix| key.starts_with(prefix))
}

/// The key of a Namespace.
pub(crate) fn of_namespace(name: &str) -> String {
    [NAMESPACES, name].concat()
}

/// The key of the definition of a custom kind.
pub(crate) fn of_definition(group: &str, plural: &str) -> String {
    [DEFINITIONS, plural, ".", group].concat()
}

/// An object's key, taken apart.
#[derive(Clone, Copy, Debug)]
pub struct Key<'a> {
    /// Its API group.
    pub group: &'a str,
    /// Its kind's plural.
    pub plural: &'a str,
    /// Its namespace, if it has one.
    pub namespace: Option<&'a str>,
    /// Its name.
    pub name: &'a str,
}

impl<'a> Key<'a> {
    /// `None` for a key that is not an object's: those do not start with a slash.
    pub fn parse(key: &'a str) -> Option<Self> {
        let (group, rest) = key.strip_prefix('/')?.split_once('/')?;
        let (plural, rest) = rest.split_once('/')?;
        match rest.split_once('/') {
            Some((namespace, name)) => Some(Self { group, plural, namespace: Some(namespace), name }),
            None => Some(Self { group, plural, namespace: None, name: rest }),
        }
    }

    /// The plural with its group.
    pub fn resource(self) -> Qualified<'a> {
        Qualified { group: self.group, name: self.plural }
    }

    /// The object as a target without a version, which neither the server's own writes nor access checks need.
    pub fn target(self) -> Target {
        Target {
            group: self.group.into(),
            plural: self.plural.into(),
            namespace: self.namespace.map(Into::into),
            name: Some(self.name.into()),
            ..Target::default()
        }
    }
}
