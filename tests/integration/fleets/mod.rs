//! `/fleets/{name}`: many clusters as one read-only API.

mod access;
mod kubectl;
mod large;
mod lists;
mod silence;
mod stand_in;
mod throttling;
mod watches;

use bcs_model::json::ValueExt;
use bcs_tests::{Answer, Api, Gateway, Watch, eventually, free_port, until};
use serde_json::{Value, json};

const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const ALL_SHIPS: &str = "/apis/fleet.example.com/v1/ships";
const SHIPS: &str = "/apis/fleet.example.com/v1/namespaces/default/ships";
const TABLE: &str = "application/json;as=Table;v=v1;g=meta.k8s.io";

/// A kind with a column for each of these fields of its spec.
fn definition(version: &str, columns: &[&str]) -> Value {
    let column = |name| json!({"name": name, "type": "string", "jsonPath": format!(".spec.{name}")});
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version = json!({
        "name": version, "served": true, "storage": true, "schema": schema,
        "additionalPrinterColumns": Value::from_iter(columns.iter().map(column)),
    });
    let names = json!({"kind": "Ship", "plural": "ships"});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "ships.fleet.example.com"},
        "spec": {"group": "fleet.example.com", "scope": "Namespaced", "names": names, "versions": [version]},
    })
}

async fn define_ships(cluster: &Api) {
    cluster.post(DEFINITIONS, &definition("v1", &["cargo"])).await.ok();
    until("ships to be served", async || cluster.get(SHIPS).await.code == 200).await;
}

fn ship(name: &str) -> Value {
    let metadata = json!({"name": name, "labels": {"name": name}});
    let spec = json!({"cargo": "tea", "flag": "red"});
    json!({"apiVersion": "fleet.example.com/v1", "kind": "Ship", "metadata": metadata, "spec": spec})
}

/// A new Mesos-style cluster that holds these ships.
async fn harbour(gateway: &Gateway, id: &str, ships: &[&str]) -> Api {
    let cluster = gateway.add_mesos(id).await;
    define_ships(&cluster).await;
    for name in ships {
        cluster.post(SHIPS, &ship(name)).await.ok();
    }
    cluster
}

/// Registers a Kubernetes cluster at a port where nothing listens.
pub(crate) async fn add_dead(gateway: &Gateway, id: &str) {
    let url = format!("https://127.0.0.1:{}", free_port());
    gateway.add_kubernetes(id, &Api::new(&url, "token", &gateway.api.ca)).await;
}

pub(crate) async fn label(gateway: &Gateway, id: &str, labels: Value) {
    let path = format!("/apis/gateway.bcs.io/v1/clusters/{id}");
    gateway.api.merge(&path, &json!({"metadata": {"labels": labels}})).await.ok();
}

/// Such as `east/argo`.
fn title(object: &Value) -> String {
    format!("{}/{}", object.str_at(&["metadata", "annotations", "gateway.bcs.io/cluster"]), object.name())
}

fn titles(list: &Value) -> Vec<String> {
    list.items_at(&["items"]).iter().map(title).collect()
}

fn version(object: &Value) -> &str {
    object.str_at(&["metadata", "resourceVersion"])
}

/// Such as `ADDED east/argo`.
fn summary(event: &Value) -> String {
    format!("{} {}", event.str_at(&["type"]), title(&event["object"]))
}

async fn assert_expired(mut watch: Watch) {
    let event = watch.event().await;
    assert_eq!((&event["type"], &event["object"]["code"]), (&json!("ERROR"), &json!(410)), "{event}");
    assert_eq!(watch.next().await, None);
}

async fn get_as(api: &Api, path: &str, accept: &str) -> Answer {
    Answer::to(api.request("GET", path).header("accept", accept)).await
}
