//! The kinds that every cluster has, such as Secrets and Deployments.
//!
//! A generated table (`facts`) gives their fields, from which come their schemas, their protobuf form and
//! the treatment of zero values. What no table states is written in `kinds`: names, defaults that depend
//! on other fields, checks and columns. Nothing is read or built until a request needs it.
//!
//! To add a kind, describe it in a file in `kinds` (`kinds/lease.rs` is a short example), and name it in
//! `kinds/mod.rs`.

mod amount;
mod check;
pub(crate) mod coerce;
pub(crate) mod columns;
mod defaults;
pub(crate) mod facts;
mod kind;
pub(crate) mod kinds;
mod quantity;
mod schema;

use std::sync::{Arc, LazyLock, OnceLock};

use serde_json::Value;

pub use self::amount::Amount;
use self::kind::Kind;
use self::kinds::ALL;
pub use self::kinds::certificate::APPROVAL;
pub use self::kinds::classes::SYSTEM_PRIORITY_CLASSES;
pub use self::kinds::pod::has_ended;
use self::kinds::pod::subresources;
pub use self::kinds::pod::subresources::{BINDING, EVICTION};
pub use self::kinds::volume::claim::attributes_classes;
use crate::json::ValueExt;
use crate::names::split_api_version;
use crate::resource::{Part, Resource, ResourceInfo, Write};
use crate::status::{Qualified, Status};

/// What a driver needs to know to allocate a Service's addresses and ports.
pub mod service {
    pub use super::kinds::service::{
        has_cluster_ip, needs_health_check_port, needs_node_ports, takes_node_ports,
    };
}

/// Every new PersistentVolumeClaim gets this finalizer, which holds it while a Pod uses it.
pub const CLAIM_PROTECTION_FINALIZER: &str = "kubernetes.io/pvc-protection";

/// Every new PersistentVolume gets this finalizer, which holds it while it is bound to a claim.
pub const VOLUME_PROTECTION_FINALIZER: &str = "kubernetes.io/pv-protection";

/// Every new VolumeAttributesClass gets this finalizer, which holds it while a claim or a volume names it.
pub const ATTRIBUTES_PROTECTION_FINALIZER: &str = "kubernetes.io/vac-protection";

/// How a kind takes the verbs that write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Verbs {
    /// Updating a missing object creates it.
    pub create_on_update: bool,
    /// An update needs no `resourceVersion`.
    pub unconditional_update: bool,
    /// A completed delete answers with the object, not with a `Status`.
    pub delete_returns_object: bool,
    /// One request can delete a whole collection.
    pub delete_collection: bool,
}

impl Verbs {
    /// Those of most built-in kinds.
    const USUAL: Self = Self {
        create_on_update: false,
        unconditional_update: true,
        delete_returns_object: false,
        delete_collection: true,
    };

    /// Those of custom kinds, and of CustomResourceDefinition.
    const CUSTOM: Self = Self { unconditional_update: false, ..Self::USUAL };
}

/// How a driver stores the objects of a kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// Their earlier versions are kept as history.
    Versioned,
    /// They have no history, because they change all the time.
    ShortLived,
    /// They are encrypted and have no history, because they hold secrets.
    Confidential,
}

/// Every built-in resource but CustomResourceDefinition. A group's preferred version comes first.
pub fn infos() -> &'static [ResourceInfo] {
    static INFOS: LazyLock<Vec<ResourceInfo>> =
        LazyLock::new(|| ALL.iter().map(|kind| kind.info()).collect());
    &INFOS
}

/// A built-in resource, compiled on first use.
pub fn resource(group: &str, version: &str, plural: &str) -> Option<Arc<Resource>> {
    static COMPILED: [OnceLock<Option<Arc<Resource>>>; ALL.len()] = [const { OnceLock::new() }; ALL.len()];
    let (kind, compiled) = ALL
        .iter()
        .zip(&COMPILED)
        .find(|(kind, _)| (kind.plural, kind.group, kind.version) == (plural, group, version))?;
    compiled.get_or_init(|| kind.compile()).clone()
}

/// The resource of CustomResourceDefinitions.
pub const DEFINITIONS: Qualified =
    Qualified { group: "apiextensions.k8s.io", name: "customresourcedefinitions" };
/// The resource of Namespaces.
pub const NAMESPACES: Qualified = Qualified { group: "", name: "namespaces" };

/// Whether the server itself defines this resource, so that no definition can.
pub fn is_reserved(resource: Qualified) -> bool {
    resource == DEFINITIONS
        || (matches!(resource.group, "authentication.k8s.io" | "authorization.k8s.io")
            && resource.name.ends_with("reviews"))
        || infos().iter().any(|info| info.group == resource.group && info.names.plural == resource.name)
}

/// The kind that the `scale` subresource reads and writes.
pub fn scale() -> Option<&'static Resource> {
    static SCALE: LazyLock<Option<Arc<Resource>>> = LazyLock::new(|| kinds::scale::SCALE.compile());
    SCALE.as_deref()
}

/// The kind that a Pod's `binding` subresource takes.
pub fn binding() -> Option<&'static Resource> {
    static BINDING: LazyLock<Option<Arc<Resource>>> = LazyLock::new(|| subresources::BINDING_KIND.compile());
    BINDING.as_deref()
}

/// The kind that a Pod's `eviction` subresource takes.
pub fn eviction() -> Option<&'static Resource> {
    static EVICTION: LazyLock<Option<Arc<Resource>>> =
        LazyLock::new(|| subresources::EVICTION_KIND.compile());
    EVICTION.as_deref()
}

/// The built-in resource that takes over the objects of a definition with its group, plural and scope.
pub fn successor_of(definition: &Value) -> Option<&'static ResourceInfo> {
    let spec = &definition["spec"];
    let is_namespaced = spec["scope"] == "Namespaced";
    infos().iter().find(|info| {
        spec["group"] == info.group
            && spec["names"]["plural"] == info.names.plural
            && info.namespaced == is_namespaced
    })
}

/// Drops the unknown fields of a kind that is answered and never stored, such as a review.
pub fn normalise_unstored(group: &str, kind: &str, object: &mut Value) -> Result<(), Status> {
    let refusal = |why: String| {
        Status::bad_request(format!("{kind} in version \"v1\" cannot be handled as a {kind}: {why}"))
    };
    let message =
        facts::Message::of_kind(group, "v1", kind).ok_or_else(|| refusal("it is not built in".into()))?;
    coerce::object(message, object).map(drop).map_err(refusal)
}

/// The warning for whoever writes an object that would do something in Kubernetes, and does nothing here.
fn no_effect(write: &Write, why: &str) -> Vec<String> {
    if write.part != Part::Main {
        return Vec::new();
    }
    vec![format!("this object is stored, but has no effect in a Mesos-style cluster: {why}")]
}

/// How a resource, built in or custom, takes the verbs that write.
pub fn verbs(info: &ResourceInfo) -> Verbs {
    kind_of(info).map_or(Verbs::CUSTOM, |kind| kind.verbs)
}

/// How the objects of a resource, built in or custom, are stored.
pub fn storage(info: &ResourceInfo) -> Storage {
    kind_of(info).map_or(Storage::Versioned, |kind| kind.storage)
}

/// The resource whose objects this one presents in another form, if there is one.
pub fn stored_as(info: &ResourceInfo) -> Option<Arc<Resource>> {
    let stored = kind_of(info)?.stored_as?.stored;
    resource(stored.group, stored.version, stored.plural)
}

/// Rewrites a normalised object as another group's or version's form of its kind.
pub fn convert(object: &mut Value, to: &ResourceInfo) {
    let api_version = object.str_at(&["apiVersion"]);
    let (group, version) = split_api_version(api_version);
    if (group, version) == (&to.group, &to.version) {
        return;
    }
    // Every conversion passes through the stored version.
    let from =
        ALL.iter().find(|kind| (kind.group, kind.version, kind.name) == (group, version, &to.names.kind));
    if let Some(conversion) = from.and_then(|kind| kind.stored_as) {
        (conversion.to_stored)(object);
    }
    if let Some(conversion) = kind_of(to).and_then(|kind| kind.stored_as) {
        (conversion.from_stored)(object);
    }
    object.set_at(&["apiVersion"], to.api_version());
}

fn kind_of(info: &ResourceInfo) -> Option<&'static Kind> {
    ALL.iter().copied().find(|kind| {
        (kind.plural, kind.group, kind.version) == (&info.names.plural, &info.group, &info.version)
    })
}
