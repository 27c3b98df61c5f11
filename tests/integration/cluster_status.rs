//! Each cluster says whether it is ready, and why not: in its object, in tables and in the metrics.

use axum::Router;
use axum::routing::get;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bcs_model::json::ValueExt;
use bcs_tests::{Api, Authority, Gateway, HttpsServer, Tool, eventually};
use serde_json::{Value, json};

use crate::observability::metric;

const CLUSTERS: &str = "/apis/gateway.bcs.io/v1/clusters";

/// Waits until a cluster's status has this reason, and returns the status.
pub(crate) async fn until_status(gateway: &Gateway, id: &str, reason: &str) -> Value {
    eventually(&format!("{id} to be {reason}"), async || {
        let status = gateway.api.get(&format!("{CLUSTERS}/{id}")).await.ok()["status"].take();
        (status["conditions"][0]["reason"] == reason).then_some(status)
    })
    .await
}

#[tokio::test]
async fn the_status_follows_the_cluster_and_names_no_address() {
    let (gateway, mut upstream) = tokio::join!(Gateway::start(), Gateway::start());
    let target = upstream.cluster("local");
    let mut changes = gateway.api.watch(&format!("{CLUSTERS}?fieldSelector=metadata.name=far")).await;
    gateway.add_kubernetes("far", &target).await;
    gateway.add_kubernetes("locked", &target.with_token("stale")).await;
    gateway.add_kubernetes("stranger", &Api::new(&target.url, "a", &Authority::default().pem())).await;
    for reason in ["Checking", "Ready"] {
        assert_eq!(changes.event().await["object"]["status"]["conditions"][0]["reason"], reason);
    }
    until_status(&gateway, "locked", "CredentialRefused").await;
    until_status(&gateway, "stranger", "BadCertificate").await;

    let listed = gateway.client().run("cluster list").await.ok();
    let rows = Vec::from_iter(listed.lines().map(|line| Vec::from_iter(line.split_whitespace())));
    let version = target.get("/version").await.ok().str_at(&["gitVersion"]).to_owned();
    assert_eq!(rows[0], ["NAME", "DRIVER", "STATUS", "VERSION", "AGE"]);
    assert_eq!(
        [&rows[1][..4], &rows[2][..4]],
        [["far", "kubernetes", "Ready", &version], ["local", "mesos", "Ready", &version]]
    );
    let ready = until_status(&gateway, "far", "Ready").await;
    let expires = bcs_model::jwt::time(&bcs_model::jwt::unverified_claims(&target.token), "exp").unwrap();
    assert_eq!(ready["credentialExpires"], expires.to_string());
    let series =
        async |name: &str| metric(&gateway.api, &format!(r#"bcs_cluster_{name}{{cluster="far"}}"#)).await;
    assert_eq!(
        [series("up").await, series("credential_expiry_seconds").await],
        [1.0, expires.as_second() as f64]
    );

    upstream.kill();
    let down = changes.event().await["object"]["status"].take();
    assert_eq!(
        (&down["conditions"][0]["reason"], &down["version"]),
        (&json!("Unreachable"), &json!(version))
    );
    assert!(down.str_at(&["lastSeen"]) >= ready.str_at(&["lastSeen"]) && ready["lastSeen"].is_string());
    assert_eq!(series("up").await, 0.0);
    let viewer = gateway.api.with_token(&gateway.user_with_role("ann", "viewer", "far").await.token);
    let wide = Tool::client(&viewer).run("cluster list -o wide").await.ok();
    assert!(
        wide.contains("its API server cannot be reached")
            && !wide.contains("127.0.0.1")
            && !wide.contains("locked"),
        "{wide}"
    );

    // Nobody else writes the status, and a check that finds nothing new writes nothing.
    gateway
        .api
        .merge(&format!("{CLUSTERS}/far/status"), &json!({"status": {"version": "v0"}}))
        .await
        .expect(405);
    let patched =
        gateway.api.merge(&format!("{CLUSTERS}/far"), &json!({"status": {"version": "v0"}})).await.ok();
    assert_eq!(patched["status"]["version"], version);
    upstream.restart().await;
    assert_eq!(changes.event().await["object"]["status"]["conditions"][0]["reason"], "Ready");
    assert_eq!(series("up").await, 1.0);
}

#[tokio::test]
async fn what_a_cluster_says_of_itself_stays_text() {
    let version = json!({"gitVersion": format!("v1\"}} 1\n\u{1b}[2J{}", "9".repeat(1000))}).to_string();
    let routes = Router::new().route("/version", get(async || version)).fallback(async || "{}");
    let (server, gateway) = tokio::join!(HttpsServer::start(routes, &[]), Gateway::start());
    let token = format!("a.{}.c", BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp": 1e300}"#));
    gateway.add_kubernetes("far", &Api::new(&server.url, &token, &server.ca)).await;
    let shown = format!("v112J{}", "9".repeat(59));
    assert_eq!(until_status(&gateway, "far", "Ready").await["version"], shown);
    let series = format!(r#"bcs_cluster_status{{cluster="far",status="Ready",version="{shown}"}}"#);
    assert_eq!(metric(&gateway.api, &series).await, 1.0);
}

#[tokio::test]
#[ignore = "needs kubectl"]
async fn kubectl_shows_the_columns_and_waits_for_an_agent() {
    let (server, gateway) = tokio::join!(crate::agents::stand_in(), Gateway::start());
    let config = gateway.add_for_agents("far", "").await;
    let kubectl = Tool::kubectl(&gateway.api);
    let listed = kubectl.run("get clusters -o wide").await.ok();
    assert!(
        listed.contains("LAST SEEN")
            && listed.contains("NoAgent")
            && listed.contains("no agent is connected"),
        "{listed}"
    );
    let mut waiting = kubectl.spawn("wait --for condition=Ready cluster/far --timeout 100s -v 6");
    waiting.prints("watch=true").await;
    let _agent = bcs_tests::Agent::connect(&config, &crate::forwarding::at(&server, "")).await;
    assert!(waiting.wait().await.success());
}
