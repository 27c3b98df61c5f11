//! A replica that holds no tunnel serves the cluster all the same.

use std::sync::Arc;

use axum::Router;
use bcs_model::json::ValueExt;
use bcs_tests::{Agent, Authority, Balancer, Database, Gateway, HttpsServer, Scratch, free_port, until};
use serde_json::json;
use tokio::sync::Notify;

use super::{PODS, changed, check_streams, follow_log, stand_in};
use crate::cluster_status::until_status;
use crate::forwarding::at;
use crate::observability::metric;

const AGENTS: &str = r#"bcs_cluster_agents{cluster="far"}"#;

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_hop_carries_streams_whatever_certificate_clients_are_shown() {
    let files = Scratch::default();
    let authority = Authority::default();
    let identity = authority.server(&["127.0.0.1"]);
    let holder = Gateway::builder()
        .database(&Database::fresh().await)
        .flags(&[
            "--tls-cert-file",
            &files.write("crt", identity.certificate),
            "--tls-key-file",
            &files.write("key", identity.key),
        ])
        .flags(&["--tls-ca-file", &files.write("ca", authority.pem())])
        .start()
        .await;
    let (other, server) = tokio::join!(holder.replica(), stand_in());
    let agent = Agent::connect(&holder.add_for_agents("far", "").await, &at(&server, "")).await;
    let status = until_status(&other, "far", "Ready").await;
    assert!(status["lastSeen"].is_string(), "{status}");
    check_streams(&other.cluster("far")).await;
    assert_eq!([metric(&holder.api, AGENTS).await, metric(&other.api, AGENTS).await], [1.0, 0.0]);

    let mut log = follow_log(&other.cluster("far")).await;
    drop(agent);
    log.chunk().await.unwrap_err();
    until_status(&other, "far", "NoAgent").await;
    other.cluster("far").post(PODS, &json!({})).await.expect(503);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_replica_that_cannot_be_reached_is_named_in_the_log() {
    let closed = format!("127.0.0.1:{}", free_port());
    let holder = Gateway::builder()
        .database(&Database::fresh().await)
        .flags(&["--replica-address", &closed])
        .start()
        .await;
    let (other, server) = tokio::join!(holder.replica(), stand_in());
    let _agent = Agent::connect(&holder.add_for_agents("far", "").await, &at(&server, "")).await;
    let blames_replica = async || {
        other.cluster("far").get(PODS).await.expect(503).str_at(&["message"]).contains("the replica")
    };
    until("the lease", blames_replica).await;
    assert!(other.log().contains(&closed) && other.log().contains("--replica-address"), "{}", other.log());
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_write_in_flight_outlasts_the_shutdown_of_its_agent_and_of_the_replica_between() {
    let [arrived, released] = [(); 2].map(|()| Arc::new(Notify::new()));
    let signals = (arrived.clone(), released.clone());
    let slow = async move || {
        signals.0.notify_one();
        signals.1.notified().await;
        "done"
    };
    let server =
        HttpsServer::start(Router::new().route(PODS, axum::routing::post(slow)).fallback(async || "{}"), &[])
            .await;
    let holder = Gateway::on_postgres().await;
    let other = holder.replica().await;
    let mut replicas = [holder, other];
    let balancer = Balancer::start(&replicas).await;
    let config = changed(&replicas[0].add_for_agents("far", "").await, "gateway", &balancer.url);
    let mut agent = Agent::connect(&config, &at(&server, "")).await;
    let cluster = replicas[1].cluster("far");
    until("the hop", async || cluster.get("/api").await.code == 200).await;

    let body = json!({});
    let stop_holder = async {
        arrived.notified().await;
        replicas[0].process.signal("TERM");
        until("the agent to move", async || metric(&replicas[1].api, AGENTS).await == 1.0).await;
        cluster.get("/api").await.ok();
        released.notify_one();
    };
    assert_eq!(tokio::join!(cluster.post(PODS, &body), stop_holder).0.ok(), "done");
    assert!(replicas[0].process.wait().await.success());

    let stop_agent = async {
        arrived.notified().await;
        agent.process.signal("TERM");
        agent.process.prints("shutting down\n").await;
        until("the agent to take no more", async || cluster.get("/api").await.code == 503).await;
        released.notify_one();
    };
    assert_eq!(tokio::join!(cluster.post(PODS, &body), stop_agent).0.ok(), "done");
    assert!(agent.process.wait().await.success());
}
