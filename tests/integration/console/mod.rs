//! The web console: its pages in a real browser on both drivers, and its sessions and forms over plain HTTP.

mod administration;
mod bounds;
mod editing;
mod pages;
mod sessions;
mod signing_in;

use bcs_model::json::ValueExt;
use bcs_tests::{Api, Browser, Gateway, Reference, until};
use serde_json::{Value, json};

use crate::widgets::{DEFINITION, WIDGETS, definition, reference, spec_fields, widget};

/// It is fit for the name of a Role, which allows all but `/` and `%`. [`Browser::check`] looks for its class.
const MARKUP: &str = r#""><img class=injected src=x onerror=alert(1)>"#;
const PASSWORD: &str = "hunter2-hunter2";
const LONG_NAME: &str = "a-widget-whose-name-goes-on-and-on-0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef.with.some.more.of.it";

/// A gateway with a cluster that keeps history, and a browser.
struct Site {
    gateway: Gateway,
    /// The cluster's id.
    id: &'static str,
    api: Api,
    browser: Browser,
    _reference: Option<Reference>,
}

impl Site {
    async fn mesos() -> Self {
        let gateway = Gateway::on_postgres().await;
        Self {
            api: gateway.cluster("local"),
            id: "local",
            gateway,
            browser: Browser::start().await,
            _reference: None,
        }
    }

    async fn kubernetes() -> Self {
        let gateway = Gateway::on_postgres().await;
        let reference = Reference::start(&[]).await;
        let client = gateway.client();
        client.folder.write("kubeconfig", reference.api().kubeconfig());
        client.run("cluster add real --driver kubernetes --kubeconfig kubeconfig --record").await.ok();
        Self {
            api: gateway.cluster("real"),
            id: "real",
            gateway,
            browser: Browser::start().await,
            _reference: Some(reference),
        }
    }

    /// Opens a page, by its path below the console's root.
    async fn open(&self, path: &str) {
        self.browser.open(&format!("{}/console{path}", self.gateway.api.url)).await;
    }

    /// Opens a page of the cluster.
    async fn open_in_cluster(&self, path: &str) {
        self.open(&format!("/clusters/{}{path}", self.id)).await;
    }

    /// Waits for these texts, checks the page, and returns all that it shows.
    async fn shows(&self, name: &str, texts: &[&str]) -> String {
        let text = self.browser.sees(texts).await;
        self.browser.check(&format!("{}-{name}", self.id)).await;
        text
    }

    async fn size_of(&self, name: &str) -> Value {
        self.api.get(&format!("{WIDGETS}/{name}")).await.body["spec"]["size"].clone()
    }
}

fn object(api_version: &str, kind: &str, namespace: &str, name: &str, mut rest: Value) -> Value {
    rest.set_at(&["apiVersion"], api_version);
    rest.set_at(&["kind"], kind);
    rest.set_at(&["metadata", "name"], name);
    if !namespace.is_empty() {
        rest.set_at(&["metadata", "namespace"], namespace);
    }
    rest
}

/// Fills a cluster with the namespaces `team` and `other`, with markup wherever Kubernetes allows it. A label itself can
/// hold none, so it is in the labels of a widget's spec, and in a column's heading.
async fn fill(gateway: &Gateway, id: &str) {
    let mut definition = definition();
    spec_fields(&mut definition)["size"]["minimum"] = json!(1);
    spec_fields(&mut definition)["labels"] =
        json!({"type": "object", "additionalProperties": {"type": "string"}});
    let version = &mut definition["spec"]["versions"][0];
    version["schema"]["openAPIV3Schema"]["properties"]["spec"]["required"] = json!(["size"]);
    version["schema"]["openAPIV3Schema"]["properties"]["status"]["x-kubernetes-preserve-unknown-fields"] =
        json!(true);
    version["additionalPrinterColumns"] = json!([
        {"name": "Size", "type": "integer", "jsonPath": ".spec.size"},
        {"name": "<i class=injected>", "type": "string", "jsonPath": ".spec.colour"},
    ]);
    let widget_in =
        |namespace: &str, name: &str| object("example.com/v1", "Widget", namespace, name, widget(name, 1));
    let mut small = widget_in("team", "small");
    small["metadata"]["labels"] = json!({"app": "web"});
    small["metadata"]["annotations"] = json!({"note": format!("</textarea></pre>{MARKUP}")});
    small["spec"] = json!({"size": 1, "colour": MARKUP, "labels": {MARKUP: MARKUP}});
    let objects = json!([
        definition,
        object("v1", "Namespace", "", "team", json!({})),
        object("v1", "Namespace", "", "other", json!({})),
        small,
        widget_in("team", LONG_NAME),
        widget_in("other", "small-but-private"),
        object("rbac.authorization.k8s.io/v1", "Role", "team", MARKUP, json!({})),
        object(
            "v1",
            "Secret",
            "team",
            "small-password",
            json!({"stringData": {"password": PASSWORD, "note": MARKUP}})
        ),
    ]);
    gateway.client().feed(&format!("apply --clusterid {id} -m '{MARKUP}'"), objects.to_string()).await.ok();

    let api = gateway.cluster(id);
    let condition = json!({"type": "Ready", "status": "False", "reason": "Waiting", "message": format!("condition {MARKUP}")});
    let small = api
        .merge(&format!("{WIDGETS}/small/status"), &json!({"status": {"conditions": [condition]}}))
        .await
        .ok();
    let owned = json!({"metadata": {"name": "owned", "ownerReferences": [reference(&small)]}});
    api.post("/api/v1/namespaces/team/configmaps", &owned).await.ok();
    let mut involved = reference(&small);
    involved["namespace"] = json!("team");
    let event = json!({"metadata": {"name": "e"}, "involvedObject": involved, "type": "Warning", "reason": "Slow", "message": format!("event {MARKUP}")});
    api.post("/api/v1/namespaces/team/events", &event).await.ok();
    for path in [DEFINITION, &format!("{WIDGETS}/small"), "/api/v1/namespaces/team/configmaps/owned"] {
        until("the record to catch up", async || api.get(&format!("/history{path}")).await.code == 200).await;
    }
}
