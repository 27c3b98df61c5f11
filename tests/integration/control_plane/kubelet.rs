//! Stands in for the kubelets of a few Nodes. It runs nothing, and reports that everything runs.

use std::time::Duration;

use bcs_model::json::{self, ValueExt};
use bcs_tests::Api;
use jiff::Timestamp;
use serde_json::{Value, json};

pub(super) const NODES: [&str; 3] = ["node-a", "node-b", "node-c"];

/// Registers the Nodes, and then reports on them and their Pods for ever.
pub(super) async fn run(api: Api) {
    for name in NODES {
        let node = json!({"metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}}});
        api.post("/api/v1/nodes", &node).await.ok();
    }
    let mut heartbeat = tokio::time::interval(Duration::from_secs(5));
    let mut round = tokio::time::interval(Duration::from_millis(100));
    loop {
        tokio::select! {
            _ = heartbeat.tick() => report_nodes(&api).await,
            _ = round.tick() => report_pods(&api).await,
        }
    }
}

async fn report_nodes(api: &Api) {
    let room = json!({"cpu": "16", "memory": "64Gi", "pods": "110"});
    let ready = json!({"type": "Ready", "status": "True", "lastHeartbeatTime": json::time(Timestamp::now())});
    let status = json!({"status": {"capacity": room, "allocatable": room, "conditions": [ready]}});
    for name in NODES {
        api.merge(&format!("/api/v1/nodes/{name}/status"), &status).await.ok();
    }
}

async fn report_pods(api: &Api) {
    let pods = api.get("/api/v1/pods?fieldSelector=spec.nodeName!=").await.ok();
    for pod in pods.items_at(&["items"]) {
        let path =
            format!("/api/v1/namespaces/{}/pods/{}", pod.str_at(&["metadata", "namespace"]), pod.name());
        let is_deleted = pod["metadata"]["deletionTimestamp"].is_string();
        let answer = match pod.str_at(&["status", "phase"]) {
            "Pending" | "Running" if is_deleted => report(api, &path, pod, "Failed").await,
            // Only its kubelet can end a Pod's grace period, in Kubernetes too.
            _ if is_deleted => api.delete(&format!("{path}?gracePeriodSeconds=0")).await.code,
            "Pending" if pod["spec"]["restartPolicy"] == "Always" => report(api, &path, pod, "Running").await,
            "Pending" => report(api, &path, pod, "Succeeded").await,
            _ => continue,
        };
        assert!([200, 404, 409].contains(&answer), "{answer} for {path}");
    }
}

async fn report(api: &Api, path: &str, pod: &Value, phase: &str) -> u16 {
    let is_ready = if phase == "Running" { "True" } else { "False" };
    let ready =
        json!({"type": "Ready", "status": is_ready, "lastTransitionTime": json::time(Timestamp::now())});
    let mut pod = pod.clone();
    pod.set_at(&["status", "phase"], phase);
    pod.set_at(&["status", "conditions"], vec![ready]);
    if pod["status"]["podIP"].is_null() {
        pod.set_at(&["status", "podIP"], format!("10.244.{}.{}", fastrand::u8(..), fastrand::u8(1..255)));
    }
    api.put(&format!("{path}/status"), &pod).await.code
}
