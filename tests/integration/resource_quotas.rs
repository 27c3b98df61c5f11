//! A ResourceQuota is exact, however many replicas write at once.

use axum::Json;
use base64::prelude::{BASE64_STANDARD, Engine};
use bcs_model::json::ValueExt;
use bcs_tests::{Api, Gateway, HttpsServer, Reference, until};
use futures_util::future::join_all;
use serde_json::{Value, json};

const PODS: &str = "/api/v1/namespaces/default/pods";
const QUOTAS: &str = "/api/v1/namespaces/default/resourcequotas";
const QUOTA: &str = "/api/v1/namespaces/default/resourcequotas/team";

fn pod(cpu: &str) -> Value {
    let container = json!({"name": "a", "image": "a", "resources": {"requests": {"cpu": cpu}}});
    json!({"metadata": {"generateName": "pod-"}, "spec": {"containers": [container]}})
}

/// Sends 60 Pods at once, through all replicas, and returns the names of those that were admitted.
async fn rush(replicas: &[Api], cpu: &str) -> Vec<String> {
    let pod = pod(cpu);
    let answers = join_all(replicas.iter().cycle().take(60).map(|replica| replica.post(PODS, &pod))).await;
    let (admitted, refused): (Vec<_>, Vec<_>) = answers.into_iter().partition(|answer| answer.code == 201);
    for answer in refused {
        assert!(answer.expect(403).str_at(&["message"]).contains("exceeded quota: team"));
    }
    admitted.iter().map(|answer| answer.body.name().to_owned()).collect()
}

async fn fill_free_and_fill_again(replicas: &[Api]) {
    let api = &replicas[0];
    api.post(PODS, &pod("500m")).await.ok();
    api.post(QUOTAS, &json!({"metadata": {"name": "team"}, "spec": {"hard": {"pods": "25", "cpu": "2"}}}))
        .await
        .ok();
    let admitted = rush(replicas, "100m").await;
    assert_eq!(admitted.len(), 15);

    // A deleted Pod and a finished one both give back their share at once.
    let (deleted, finished) = (&admitted[..4], &admitted[4..8]);
    for (replica, (deleted, finished)) in replicas.iter().cycle().zip(deleted.iter().zip(finished)) {
        replica.delete(&format!("{PODS}/{deleted}")).await.ok();
        replica
            .merge(&format!("{PODS}/{finished}/status"), &json!({"status": {"phase": "Succeeded"}}))
            .await
            .ok();
    }
    assert_eq!(rush(replicas, "10m").await.len(), 17);
    let used = json!({"pods": "25", "cpu": "1370m"});
    until("the status to show the usage", async || api.get(QUOTA).await.ok()["status"]["used"] == used).await;
    assert_eq!(api.get(PODS).await.ok().items_at(&["items"]).len(), 29);
}

#[tokio::test]
async fn on_sqlite() {
    let gateway = Gateway::start().await;
    fill_free_and_fill_again(&[gateway.cluster("local")]).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn on_three_replicas() {
    let first = Gateway::on_postgres().await;
    let (second, third) = tokio::join!(first.replica(), first.replica());
    fill_free_and_fill_again(&[&first, &second, &third].map(|replica| replica.cluster("local"))).await;
}

#[tokio::test]
#[ignore = "needs Postgres and kube-controller-manager"]
async fn beside_a_controller_manager_that_writes_the_status_too() {
    let first = Gateway::on_postgres().await;
    let second = first.replica().await;
    let _manager = Reference::collect_garbage(&first.cluster("local")).await;
    fill_free_and_fill_again(&[first.cluster("local"), second.cluster("local")]).await;
}

#[tokio::test]
async fn a_false_status_and_a_restart_make_no_room() {
    let mut gateway = Gateway::start().await;
    let local = gateway.cluster("local");
    local.post(QUOTAS, &json!({"metadata": {"name": "team"}, "spec": {"hard": {"pods": "1"}}})).await.ok();
    local.post(&format!("{PODS}?dryRun=All"), &pod("1")).await.expect(201);
    local.post(PODS, &pod("1")).await.expect(201);
    let roomy = json!({"status": {"hard": {"pods": "9"}, "used": {"pods": "0"}}});
    local.merge(&format!("{QUOTA}/status"), &roomy).await.ok();
    local.post(PODS, &pod("1")).await.expect(403);
    gateway.restart().await;
    gateway.cluster("local").post(PODS, &pod("1")).await.expect(403);
}

#[tokio::test]
async fn an_editor_cannot_loosen_a_quota_a_limit_range_or_a_security_level() {
    let gateway = Gateway::start().await;
    let editor = gateway.user_with_role("ann", "editor", "local").await;
    gateway.cluster("local").post(QUOTAS, &json!({"metadata": {"name": "team"}})).await.ok();
    editor.get(QUOTA).await.ok();
    editor.delete(QUOTA).await.expect(403);
    editor
        .post("/api/v1/namespaces/default/limitranges", &json!({"metadata": {"name": "a"}}))
        .await
        .expect(403);
    let label = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "privileged"}}});
    editor.merge("/api/v1/namespaces/default", &label).await.expect(403);
}

#[tokio::test]
async fn a_total_beyond_the_largest_quantity_comes_back_down_exactly() {
    let gateway = Gateway::start().await;
    let local = gateway.cluster("local");
    local
        .post(QUOTAS, &json!({"metadata": {"name": "team"}, "spec": {"hard": {"requests.storage": "2Gi"}}}))
        .await
        .ok();
    let claims = "/api/v1/namespaces/default/persistentvolumeclaims";
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let claim =
        async |name: &str| local.post(claims, &json!({"metadata": {"name": name}, "spec": spec})).await.code;
    assert_eq!([claim("a").await, claim("b").await], [201, 201]);
    for allocated in ["7Ei", "1Gi"] {
        for name in ["a", "b"] {
            let status = json!({"status": {"allocatedResources": {"storage": allocated}}});
            local.merge(&format!("{claims}/{name}/status"), &status).await.ok();
        }
    }
    assert_eq!(claim("c").await, 403);
    assert_eq!(local.get(QUOTA).await.ok()["status"]["used"]["requests.storage"], "2Gi");
}

#[tokio::test]
async fn a_write_that_no_quota_counts_does_not_conflict_with_one_that_is_counted() {
    let gateway = Gateway::start().await;
    let local = gateway.cluster("local");
    local.post(QUOTAS, &json!({"metadata": {"name": "team"}, "spec": {"hard": {"pods": "3"}}})).await.ok();

    // Each time that a ConfigMap's write is computed, a Pod is created in the middle of it.
    let api = local.clone();
    let webhook = axum::Router::new().fallback(async move |Json(mut review): Json<Value>| {
        api.post(PODS, &pod("1")).await;
        review["response"] = json!({"uid": review["request"]["uid"], "allowed": true});
        Json(review)
    });
    let server = HttpsServer::start(webhook, &[]).await;
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]});
    let hook = json!({
        "name": "a.example.com", "rules": [rule], "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "clientConfig": {"url": server.url, "caBundle": BASE64_STANDARD.encode(&server.ca)},
    });
    let configurations = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
    local.post(configurations, &json!({"metadata": {"name": "a"}, "webhooks": [hook]})).await.ok();

    local.post("/api/v1/namespaces/default/configmaps", &json!({"metadata": {"name": "a"}})).await.ok();
    assert_eq!(local.get(PODS).await.ok().items_at(&["items"]).len(), 1);
}
