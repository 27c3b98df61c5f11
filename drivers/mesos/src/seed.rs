//! The objects that every cluster has without anyone creating them.
//!
//! The system namespaces are created when a cluster is loaded. The others are created by the first request that could
//! see or use them, so that a cluster that uses no RBAC, say, does not store a hundred roles.

use std::collections::HashSet;
use std::sync::LazyLock;

use bcs_model::builtin::SYSTEM_PRIORITY_CLASSES;
use bcs_model::json::ValueExt;
use bcs_model::rbac;
use bcs_model::request::Target;
use bcs_model::status::{Reason, Status};
use futures_util::future::try_join_all;
use serde_json::{Value, json};

use crate::key::{self, Key};
use crate::open::LoadedCluster;
use crate::options::Options;
use crate::write::{Input, Operation, Request};

/// The namespaces that every cluster has.
pub(crate) const SYSTEM_NAMESPACES: [&str; 4] = ["default", "kube-node-lease", "kube-public", "kube-system"];

/// One such object.
#[derive(Clone)]
struct Seed {
    key: String,
    object: Value,
}

impl Seed {
    fn new(group: &str, plural: &str, object: Value) -> Self {
        let namespace = object["metadata"]["namespace"].as_str();
        Self { key: key::of_object(group, plural, namespace, object.name()), object }
    }
}

static ROLES: LazyLock<Vec<Seed>> = LazyLock::new(|| {
    rbac::defaults()
        .iter()
        .map(|default| Seed::new(rbac::GROUP, &default.plural, default.object.clone()))
        .collect()
});

fn namespaces() -> Vec<Seed> {
    SYSTEM_NAMESPACES.map(|name| Seed::new("", "namespaces", json!({"metadata": {"name": name}}))).into()
}

fn priority_classes() -> Vec<Seed> {
    let class = |(name, value)| {
        Seed::new("scheduling.k8s.io", "priorityclasses", json!({"metadata": {"name": name}, "value": value}))
    };
    SYSTEM_PRIORITY_CLASSES.map(class).into()
}

fn service(options: &Options) -> Seed {
    let metadata = json!({"name": "kubernetes", "namespace": "default", "labels": {"component": "apiserver", "provider": "kubernetes"}});
    let spec = json!({"clusterIP": options.api_address(), "ports": [{"name": "https", "port": 443}]});
    Seed::new("", "services", json!({"metadata": metadata, "spec": spec}))
}

fn service_range(options: &Options) -> Seed {
    let object =
        json!({"metadata": {"name": "kubernetes"}, "spec": {"cidrs": [options.service_range.to_string()]}});
    Seed::new("networking.k8s.io", "servicecidrs", object)
}

/// Whether the object with this key is one that this module creates.
pub(crate) fn is_seeded(key: &str) -> bool {
    static KEYS: LazyLock<HashSet<String>> = LazyLock::new(|| {
        let options = Options::default();
        let all = [
            ROLES.clone(),
            namespaces(),
            priority_classes(),
            vec![service(&options), service_range(&options)],
        ];
        all.into_iter().flatten().map(|seed| seed.key).collect()
    });
    KEYS.contains(key)
}

/// Creates the system namespaces that are missing.
pub(crate) async fn create_system_namespaces(cluster: &LoadedCluster) -> Result<(), Status> {
    create_missing(cluster, &namespaces()).await.map(drop)
}

/// Creates the missing objects that a request for `target` could see or use, and tells whether there were any.
pub(crate) async fn create_for(cluster: &LoadedCluster, target: &Target) -> Result<bool, Status> {
    let namespace = target.namespace.as_deref();
    let seeds: &[Seed] = match (target.group.as_str(), target.plural.as_str()) {
        (rbac::GROUP, _) | ("authorization.k8s.io", _) => &ROLES,
        // kube-controller-manager runs each controller as one of these accounts.
        ("", "serviceaccounts") if namespace == Some("kube-system") => &ROLES,
        ("", "services") if namespace.is_none_or(|name| name == "default") => &[service(&cluster.options)],
        ("scheduling.k8s.io", "priorityclasses") => &priority_classes(),
        ("networking.k8s.io", "servicecidrs") => &[service_range(&cluster.options)],
        _ => return Ok(false),
    };
    Box::pin(create_missing(cluster, seeds)).await
}

async fn create_missing(cluster: &LoadedCluster, seeds: &[Seed]) -> Result<bool, Status> {
    if cluster.is_reserved() {
        return Ok(false);
    }
    let snapshot = cluster.view.current();
    let created = try_join_all(
        seeds.iter().filter(|seed| snapshot.get(&seed.key).is_none()).map(|seed| create(cluster, seed)),
    )
    .await?;
    Ok(!created.is_empty())
}

async fn create(cluster: &LoadedCluster, seed: &Seed) -> Result<(), Status> {
    let collection = Target { name: None, ..Key::parse(&seed.key).map(Key::target).unwrap_or_default() };
    let input = Input::json(&seed.object);
    match Request::internal(cluster, &collection).run(Operation::Create(&input)).await {
        Ok(_) => Ok(()),
        // Another request or another replica has just created it.
        Err(status) if status.reason == Reason::AlreadyExists => Ok(()),
        Err(status) => Err(status),
    }
}
