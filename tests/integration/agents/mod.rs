//! A cluster that is reached through agents: what crosses the tunnel, and what an enrolment allows.

mod installing;
mod isolated;
mod replicas;

use std::convert::Infallible;

use axum::Router;
use axum::body::Body;
use axum::http::StatusCode;
use axum::routing::{any, get};
use bcs_model::codec;
use bcs_model::json::ValueExt;
use bcs_tests::{
    Agent, Answer, Api, Authority, ForwardProxy, Gateway, HttpsServer, Watch, Wire, free_port, until,
};
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use crate::cluster_status::until_status;
use crate::forwarding::{at, echo_after_upgrade, mirror};

const PODS: &str = "/api/v1/namespaces/a/pods";

/// An API server whose Pod `b` echoes, logs one line and then nothing, and otherwise mirrors requests.
pub(crate) async fn stand_in() -> HttpsServer {
    let quiet_log =
        async || Body::from_stream(stream::iter([Ok::<_, Infallible>("1\n")]).chain(stream::pending()));
    let routes = Router::new()
        .route(&format!("{PODS}/b/exec"), any(echo_after_upgrade))
        .route(&format!("{PODS}/b/attach"), any(async || (StatusCode::NOT_FOUND, "no such container")))
        .route(&format!("{PODS}/b/log"), get(quiet_log))
        .route(&format!("{PODS}/b/proxy/"), any(async |body: Body| ([("tunnel-failure", "1")], body)))
        .fallback(mirror);
    HttpsServer::start(routes, &[]).await
}

/// An agent's settings with one of them changed.
pub(crate) fn changed(config: &str, key: &str, value: &str) -> String {
    let mut config = codec::yaml(config.as_bytes()).unwrap().value;
    config[key] = value.into();
    config.to_string()
}

fn token_in(config: &str) -> String {
    codec::yaml(config.as_bytes()).unwrap().value.str_at(&["token"]).to_owned()
}

/// Streams in both directions, and a switch of protocol that is agreed to and one that is not.
async fn check_streams(cluster: &Api) {
    let upgrade = ["Connection: Upgrade", "Upgrade: SPDY/3.1"];
    let mut wire = Wire::open(cluster).await;
    wire.begin("POST", &format!("{PODS}/b/attach"), &upgrade).await;
    assert_eq!(wire.answer().await, (404, "no such container".into()));
    wire.begin("POST", &format!("{PODS}/b/exec"), &upgrade).await;
    assert_eq!(wire.answer().await.0, 101);
    wire.send("ping\n").await;
    assert_eq!(wire.line().await.unwrap(), "ping");

    // The workload's answer has a header of the tunnel's own, which must mean nothing.
    let mut wire = Wire::open(cluster).await;
    wire.begin("POST", &format!("{PODS}/b/proxy/"), &["Transfer-Encoding: chunked"]).await;
    wire.send("4\r\nping\r\n").await;
    assert_eq!(wire.answer().await.0, 200);
    assert_eq!([wire.line().await.unwrap(), wire.line().await.unwrap()], ["4", "ping"]);
}

async fn follow_log(cluster: &Api) -> reqwest::Response {
    let mut log = cluster.request("GET", &format!("{PODS}/b/log?follow=true")).send().await.unwrap();
    assert_eq!(log.chunk().await.unwrap().unwrap(), "1\n");
    log
}

#[tokio::test]
async fn the_cluster_gets_the_request_with_the_agents_credential_and_the_gateways_word_on_the_caller() {
    let (server, gateway) = tokio::join!(stand_in(), Gateway::start());
    let config = gateway.add_for_agents("far", "--impersonate").await;
    let refusal = gateway.cluster("far").get("/version").await.expect(503);
    assert!(refusal.str_at(&["message"]).contains("bcs-client cluster agent far"), "{refusal}");
    until_status(&gateway, "far", "NoAgent").await;
    let _agent = Agent::connect(&config, &at(&server, "/k8s")).await;
    until_status(&gateway, "far", "Ready").await;

    let mut wire = Wire::open(&gateway.user_with_role("ann", "viewer", "far").await).await;
    let sent =
        ["Accept: a/b", "User-Agent: test", "X-Remote-User: root", "Tunnel-Leaving: 1", "Tunnel-Upgrade: x"];
    wire.begin("GET", "/api/v1/p%6fds?labelSelector=a%3Db", &sent).await;
    let mut seen: Value = serde_json::from_str(&wire.answer().await.1).unwrap();
    seen.remove_at(&["headers", "audit-id"]).unwrap();
    let headers = json!({
        "accept": "a/b", "user-agent": "test", "authorization": "Bearer cluster-token", "impersonate-user": "ann",
        "host": format!("127.0.0.1:{}", server.port),
    });
    assert_eq!(seen, json!({"url": "/k8s/api/v1/p%6fds?labelSelector=a%3Db", "headers": headers}));
    assert!(
        !gateway.api.get("/apis/gateway.bcs.io/v1/clusters/far").await.ok().to_string().contains("127.0.0.1")
    );
}

#[tokio::test]
async fn streams_cross_and_callers_who_leave_do_not_end_the_tunnel() {
    let (server, gateway) = tokio::join!(stand_in(), Gateway::start());
    let agent = Agent::connect(&gateway.add_for_agents("far", "").await, &at(&server, "")).await;
    until_status(&gateway, "far", "Ready").await;
    let cluster = gateway.cluster("far");
    check_streams(&cluster).await;

    // These are more than an HTTP/2 server takes at once by default, and more resets than it puts up with.
    let mut kept = follow_log(&cluster).await;
    for _ in 0..4 {
        let own_connection = Api::new(&cluster.url, &cluster.token, &cluster.ca);
        drop(join_all((0..300).map(|_| follow_log(&own_connection))).await);
    }
    let large = Answer::to(cluster.request("GET", PODS).header("x-large", "x".repeat(15_000))).await.ok();
    assert_eq!(large.str_at(&["headers", "x-large"]).len(), 15_000);
    assert_eq!(agent.process.log().matches("connected to").count(), 1, "{}", agent.process.log());

    // A log that merely ended would pass for the whole log.
    drop(agent);
    kept.chunk().await.unwrap_err();
}

#[tokio::test]
async fn an_enrolment_opens_one_clusters_tunnel_and_nothing_else_until_it_is_revoked() {
    let (server, gateway) = tokio::join!(stand_in(), Gateway::start());
    let client = gateway.client();
    let config = gateway.add_for_agents("far", "").await;
    gateway.add_for_agents("other", "").await;
    gateway.create("Grant", "", json!({"user": "bcs:agent:far", "role": "admin", "fleet": "all"})).await.ok();
    let enrolled = gateway.api.with_token(&token_in(&config));
    for path in
        ["/apis", "/clusters/far/version", "/clusters/local/version", "/fleets/all/members", "/agents/hop/x"]
    {
        enrolled.get(path).await.expect(401);
    }
    let robot = crate::service_accounts::account(
        &gateway.cluster("local"),
        "default",
        "robot",
        json!({"audiences": ["bcs-gateway-agent"]}),
    )
    .await;
    for token in [&gateway.api.token, &robot.token] {
        let refusal = gateway.api.with_token(token).get("/agents/tunnel").await.expect(401);
        assert!(refusal.str_at(&["message"]).contains("no agent's enrolment"), "{refusal}");
    }
    assert!(
        enrolled.get("/agents/tunnel").await.expect(400).str_at(&["message"]).contains("pass WebSockets")
    );
    assert!(client.run("cluster agent local").await.failed().contains("needs no agent"));

    // The id in the settings decides nothing, and a further enrolment leaves this one alone.
    let agent = Agent::connect(&changed(&config, "cluster", "other"), &at(&server, "")).await;
    let next = client.run("cluster agent far -o config").await.ok();
    until_status(&gateway, "far", "Ready").await;
    gateway.cluster("other").get("/version").await.expect(503);
    assert!(agent.folder.path().join("ready").exists());

    let mut log = Watch::from(follow_log(&gateway.cluster("far")).await);
    let name = bcs_model::jwt::unverified_claims(&enrolled.token).str_at(&["token"]).to_owned();
    client.run(&format!("token revoke {name}")).await.ok();
    assert_eq!(log.next().await, None);
    agent.process.prints("the token has been revoked; enrol the agent again").await;
    assert!(!agent.folder.path().join("ready").exists());
    gateway.cluster("far").get("/version").await.expect(503);

    // The agent goes on trying, and reads its settings each time.
    agent.folder.write("agent.yaml", next);
    until("the new enrolment", async || gateway.cluster("far").get("/version").await.code == 200).await;
    let removal = client.run("cluster remove far").await;
    assert!(removal.stderr.contains("deployment,secret"), "{removal:?}");
    gateway.add_for_agents("far", "").await;
    until("the agent to be shut out", async || !agent.folder.path().join("ready").exists()).await;
    gateway.cluster("far").get("/version").await.expect(503);
}

#[tokio::test]
async fn an_agent_names_what_keeps_it_out_and_comes_back_through_a_proxy() {
    let (server, mut gateway) =
        tokio::join!(stand_in(), Gateway::builder().flags(&["--tls-name", "gateway.test"]).start());
    let upstream = at(&server, "");
    let config = gateway.add_for_agents("far", "").await;
    let closed = format!("127.0.0.1:{}", free_port());
    let stranger = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, Authority::default().pem());
    for (key, value, cause) in [
        ("gateway", format!("https://{closed}"), "cannot be reached: Connection refused"),
        ("certificateAuthorityData", stranger, "signed by an unknown authority"),
        ("token", "stale".into(), "no agent's enrolment"),
        ("proxyURL", format!("http://{closed}"), "through the proxy"),
    ] {
        let mut agent = Agent::spawn(&changed(&config, key, &value), &upstream, None);
        agent.process.prints(cause).await;
        assert_eq!(agent.process.status(), None, "{key}");
    }
    let mut mistyped = Agent::spawn(&changed(&config, "proxy", "x"), &upstream, None);
    assert!(!mistyped.process.wait().await.success());
    assert!(mistyped.process.log().contains("unknown field `proxy`"));

    // Only the proxy knows the gateway's name.
    let proxy = ForwardProxy::start(None).await;
    let name = format!("gateway.test:{}", gateway.api.port());
    let flags = format!("--gateway-url https://{name} --proxy-url http://me:secret@{}", proxy.address);
    let config = gateway.client().run(&format!("cluster agent far -o config {flags}")).await.ok();
    let agent = Agent::connect(&config, &upstream).await;
    let tunnel = proxy.tunnels().remove(0);
    assert_eq!((tunnel.target, tunnel.login.as_str()), (name, "me:secret"));
    gateway.kill();
    agent.process.prints("Trying again").await;
    gateway.restart().await;
    until("the agent to return", async || gateway.cluster("far").get("/version").await.code == 200).await;
    assert!(!agent.process.log().contains("secret"));

    // An agent whose own credential is refused says so, and so does the status.
    let locked = Gateway::start().await;
    let refused = Agent::connect(
        &gateway.add_for_agents("locked", "").await,
        &locked.cluster("local").with_token("stale"),
    )
    .await;
    refused.process.prints("refuses the agent's own credential").await;
    assert!(until_status(&gateway, "locked", "CredentialRefused").await.to_string().contains("agent's own"));

    drop(server);
    let refusal = gateway.cluster("far").post(PODS, &json!({})).await;
    assert!(refusal.body.str_at(&["message"]).contains("its API server"), "{refusal:?}");
}
