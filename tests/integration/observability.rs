//! The audit log, metrics, and readiness while the database is down.

use std::fs;

use bcs_model::json::ValueExt;
use bcs_tests::{Answer, Api, Gateway, Postgres, until};
use serde_json::{Value, json};

use crate::service_accounts::account;

const SECRETS: &str = "/api/v1/namespaces/default/secrets";

pub(crate) async fn metric(api: &Api, series: &str) -> f64 {
    let page = api.get("/metrics").await.ok();
    let value = page.as_str().unwrap().lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
    value.unwrap_or_else(|| panic!("no {series} in {page}")).parse().unwrap()
}

#[tokio::test]
async fn the_audit_log_says_who_did_what_and_no_more() {
    let mut gateway = Gateway::builder().flags(&["--log", "debug", "--log-format", "json"]).start().await;
    let ann = gateway.user_with_role("ann", "viewer", "local").await;
    let admin = gateway.cluster("local");
    let created =
        admin.post(SECRETS, &json!({"metadata": {"name": "key"}, "stringData": {"a": "hunter2"}})).await;
    admin.get(&format!("{SECRETS}/key?hint=hunter2")).await.ok();
    // A Secret named `b`, as kubectl sends it.
    let protobuf = &b"k8s\0\x0a\x0c\x0a\x02v1\x12\x06Secret\x12\x05\x0a\x03\x0a\x01b"[..];
    let request =
        admin.request("POST", SECRETS).header("content-type", "application/vnd.kubernetes.protobuf");
    Answer::to(request.body(protobuf)).await.ok();
    ann.get("/api/v1/namespaces").await.ok();
    ann.delete(&format!("{SECRETS}/a%0Ab")).await.expect(403);
    ann.with_token("hunter2").get(SECRETS).await.expect(401);
    gateway.stop().await;

    let text = fs::read_to_string(gateway.data_dir().join("audit.log")).unwrap();
    assert!(!text.contains("hunter2") && !gateway.log().contains("hunter2"));
    let records: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let summary = |record: &Value| {
        json!(["user", "verb", "cluster", "resource", "name", "code"].map(|field| &record[field]))
    };
    let expected = [
        json!(["admin", "create", null, "grants", "ann", 201]),
        json!(["admin", "create", null, "tokens", "ann", 201]),
        json!(["admin", "create", "local", "secrets", "key", 201]),
        json!(["admin", "get", "local", "secrets", "key", 200]),
        json!(["admin", "create", "local", "secrets", "b", 201]),
        json!(["ann", "delete", "local", "secrets", "a\nb", 403]),
        json!([null, "list", "local", "secrets", null, 401]),
    ];
    assert_eq!(Vec::from_iter(records.iter().map(summary)), expected);
    let id = records[2].str_at(&["id"]);
    assert_eq!(created.header("audit-id"), [id]);
    assert!(gateway.log().contains(id));
}

#[tokio::test]
async fn the_audit_log_can_be_neither_misled_nor_flooded() {
    let mut gateway = Gateway::start().await;
    let local = gateway.cluster("local");
    local.post(SECRETS, &json!({"metadata": {"name": "a"}})).await.ok();
    for (query, options) in [("", json!({"dryRun": ["All"]})), ("?dryRun=All", json!({}))] {
        Answer::to(local.request("DELETE", &format!("{SECRETS}/a{query}")).json(&options)).await.ok();
    }
    local.get(&format!("{SECRETS}/a")).await.expect(404);
    local.post(&format!("{SECRETS}?dryRun=%zz"), &json!({"metadata": {"name": "b"}})).await.ok();
    let ann = gateway.user("ann", &[]).await;
    let bob = gateway.user("bob", &[]).await;
    let robot = account(&local, "default", "robot", json!({})).await;
    let namesake = account(&gateway.add_mesos("other").await, "default", "robot", json!({})).await;
    for noisy in [local.with_token("none"), local.with_token(&ann.token), robot] {
        futures_util::future::join_all((0..200).map(|_| noisy.get(SECRETS))).await;
    }
    local.with_token(&bob.token).get(SECRETS).await.expect(403);
    namesake.get(SECRETS).await.expect(403);
    gateway.stop().await;

    let text = fs::read_to_string(gateway.data_dir().join("audit.log")).unwrap();
    let records: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let deletes = records.iter().filter(|record| record["verb"] == "delete");
    assert_eq!(Vec::from_iter(deletes.map(|record| record["dryRun"] == true)), [true, false]);
    assert_eq!(records.iter().find(|record| record["name"] == "b").unwrap().get("dryRun"), None);
    let count = |user: Value| records.iter().filter(|record| record["user"] == user).count();
    // A flood may straddle two minutes.
    assert!([Value::Null, json!("ann")].map(count).iter().all(|count| (60..=120).contains(count)));
    assert_eq!(count(json!("bob")), 1);
    assert!(records.iter().any(|record| record["cluster"] == "other" && record["code"] == 403));
}

#[tokio::test]
pub(crate) async fn metrics_follow_what_happens() {
    let gateway = Gateway::start().await;
    let local = gateway.cluster("local");
    let monitor = gateway.user("prometheus", &["bcs:monitors"]).await;
    gateway.user("ann", &[]).await.get("/metrics").await.expect(403);
    let _watch = local.watch(SECRETS).await;
    let writes = metric(&monitor, "bcs_store_committed_writes_total").await;
    for _ in 0..3 {
        local.post(SECRETS, &json!({"metadata": {"name": "a"}})).await;
    }
    for (series, value) in [
        (r#"bcs_requests_total{driver="mesos",verb="create",code="201"}"#, 1.0),
        (r#"bcs_requests_total{driver="mesos",verb="create",code="409"}"#, 2.0),
        (r#"bcs_request_duration_seconds_count{driver="mesos",verb="create"}"#, 3.0),
        // The Secret, and its trace in the history.
        ("bcs_store_committed_writes_total", writes + 2.0),
        ("bcs_open_streams", 1.0),
        ("bcs_database_up", 1.0),
    ] {
        assert_eq!(metric(&monitor, series).await, value, "{series}");
    }
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn kubernetes_clusters_outlast_the_database_for_the_grace_period() {
    let mut postgres = Postgres::start(&[]).await;
    let upstream = Gateway::start().await;
    let builder = Gateway::builder().database(&postgres.database().await);
    let patient = builder.clone().start().await;
    let keys = patient.data_dir().join("keys");
    let strict =
        builder.flags(&["--database-grace", "1s", "--keys-dir", keys.to_str().unwrap()]).start().await;
    patient.add_kubernetes("far", &upstream.cluster("local")).await;
    let ann = patient.user_with_role("ann", "viewer", "far").await;
    let mut watch = strict.cluster("far").watch(SECRETS).await;

    postgres.crash();
    patient.cluster("local").get(SECRETS).await.expect(503);
    assert_eq!(watch.next().await, None);
    strict.api.get("/readyz").await.expect(503);
    strict.cluster("far").get("/version").await.expect(503);
    strict.api.get("/livez").await.ok();
    until("the outage to show", async || metric(&patient.api, "bcs_database_up").await == 0.0).await;
    patient.api.get("/readyz").await.ok();
    ann.get("/api/v1/namespaces").await.ok();
    ann.get(SECRETS).await.expect(403);

    postgres.restart().await;
    for gateway in [&patient, &strict] {
        let serves =
            async || gateway.api.is_ready().await && gateway.cluster("local").get(SECRETS).await.code == 200;
        until("the recovery", async || serves().await).await;
    }
}
