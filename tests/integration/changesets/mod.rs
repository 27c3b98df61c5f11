//! Changesets, and what rests on them: plans, the feed, reverts, the past, forks and records.

mod cascades;
mod forks;
mod past;
mod plans;
mod records;
mod rest;
mod reverts;
mod tenants;

use bcs_model::json::ValueExt;
use bcs_tests::{Api, Gateway, Reference, Tool};
use serde_json::{Value, json};

use crate::widgets::{WIDGETS, definition, widget};

/// A gateway with one cluster that keeps history, and a client that has that cluster exported.
struct Site {
    gateway: Gateway,
    id: &'static str,
    api: Api,
    client: Tool,
    reference: Option<Reference>,
}

impl Site {
    async fn mesos(gateway: Gateway) -> Self {
        let client = gateway.client();
        client.run("export --clusterid local").await.ok();
        Self { api: gateway.cluster("local"), id: "local", gateway, client, reference: None }
    }

    async fn kubernetes(gateway: Gateway, flags: &[&str]) -> Self {
        let reference = Reference::start(flags).await;
        let client = gateway.client();
        client.folder.write("kubeconfig", reference.api().kubeconfig());
        client.run("cluster add real --driver kubernetes --kubeconfig kubeconfig --record").await.ok();
        client.run("export --clusterid real").await.ok();
        Self { api: gateway.cluster("real"), id: "real", gateway, client, reference: Some(reference) }
    }

    /// The Kubernetes cluster itself, past the gateway.
    fn direct(&self) -> Api {
        self.reference.as_ref().unwrap().api()
    }

    /// Applies objects, and returns the id of the changeset.
    async fn apply(&self, flags: &str, objects: &[Value]) -> String {
        self.client.feed(&format!("apply {flags}"), json!(objects).to_string()).await.committed()
    }

    async fn changes(&self, flags: &str) -> Vec<Value> {
        self.client.run(&format!("changes -o json {flags}")).await.json().items_at(&[]).to_vec()
    }
}

fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

fn in_team(mut object: Value) -> Value {
    object["metadata"]["namespace"] = "team".into();
    object
}

fn map(namespace: &str, name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": namespace, "name": name}, "data": {"value": value}})
}

fn secret(namespace: &str, name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": namespace, "name": name}, "stringData": {"password": value}})
}

fn job(name: &str) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "c", "image": "i"}]});
    in_team(
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": {"template": {"spec": pod}}}),
    )
}

/// The definition, the namespace `team`, and these widgets in it.
fn bundle(widgets: &[(&str, usize)]) -> Vec<Value> {
    let widgets = widgets.iter().map(|(name, size)| in_team(widget(name, *size)));
    [definition(), namespace("team")].into_iter().chain(widgets).collect()
}

/// The widgets, as in `a=1 b=2`.
async fn sizes(api: &Api) -> String {
    let list = api.get(WIDGETS).await.ok();
    let size = |widget: &Value| format!("{}={}", widget.name(), widget["spec"]["size"]);
    Vec::from_iter(list.items_at(&["items"]).iter().map(size)).join(" ")
}

/// Each change as in `update Widget a`, in sorted order.
fn summary(changes: &[Value]) -> Vec<String> {
    let describe =
        |change: &Value| ["operation", "kind", "name"].map(|field| change.str_at(&[field])).join(" ");
    let mut lines = Vec::from_iter(changes.iter().map(describe));
    lines.sort();
    lines
}
