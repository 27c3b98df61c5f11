//! A namespace of one cluster with `bcs-client` pointed at it, and the same on both drivers.

use bcs_model::json::ValueExt;
use bcs_tests::{Api, Gateway, Reference, Tool, eventually, repository};
use serde_json::Value;

/// Where a test of the client or of an example works.
pub(crate) struct Site {
    pub id: &'static str,
    pub namespace: &'static str,
    pub api: Api,
    /// With this cluster and namespace exported.
    pub client: Tool,
}

impl Site {
    pub(crate) async fn new(gateway: &Gateway, id: &'static str, namespace: &'static str) -> Self {
        let client = gateway.client();
        client.run(&format!("export --clusterid {id} -ns {namespace}")).await.ok();
        Self { id, namespace, api: gateway.cluster(id), client }
    }

    /// The path of something in the namespace, such as `("apis/apps/v1", "deployments/web")`.
    pub(crate) fn path(&self, group: &str, rest: &str) -> String {
        format!("/{group}/namespaces/{}/{rest}", self.namespace)
    }

    /// The object at a path, once it exists and is as wanted.
    pub(crate) async fn once(&self, path: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        let check =
            async || Some(self.api.get(path).await).filter(|got| got.code == 200 && wanted(&got.body));
        eventually(&format!("{path} in {}", self.id), check).await.body
    }

    pub(crate) async fn gone(&self, path: &str) {
        let check = async || (self.api.get(path).await.code == 404).then_some(());
        eventually(&format!("{path} to go from {}", self.id), check).await;
    }

    /// The names in a collection.
    pub(crate) async fn names(&self, path: &str) -> Vec<String> {
        self.api.get(path).await.ok().items_at(&["items"]).iter().map(|item| item.name().to_owned()).collect()
    }
}

/// Runs a test on a Postgres-backed cluster and on a real kube-apiserver behind the same gateway. What it
/// returns must be the same on both.
pub(crate) async fn on_both_drivers(namespace: &'static str, test: impl AsyncFn(&Gateway, Site) -> Value) {
    let gateway = Gateway::on_postgres().await;
    gateway.add_kubernetes("k8s", &Reference::shared().await.api()).await;
    let run = async |id| test(&gateway, Site::new(&gateway, id, namespace).await).await;
    let (mesos, kubernetes) = tokio::join!(run("local"), run("k8s"));
    assert_eq!(mesos, kubernetes, "the Mesos-style cluster (left) differs from Kubernetes (right)");
}

/// A path below `examples/`, quoted for a command line.
pub(crate) fn example(path: &str) -> String {
    format!("'{}'", repository().join("examples").join(path).display())
}
