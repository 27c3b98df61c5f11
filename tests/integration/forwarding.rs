//! The Kubernetes driver: what reaches a cluster, streams and upgrades, and clusters that are sick.

use std::convert::Infallible;

use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, Engine};
use bcs_model::json::ValueExt;
use bcs_tests::{
    Answer, Api, Authority, Gateway, HttpsServer, Reference, Scratch, Tool, Watch, Wire, eventually,
};
use futures_util::{StreamExt, stream};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";

pub(crate) async fn mirror(uri: Uri, headers: HeaderMap) -> Json<Value> {
    let headers = headers.iter().map(|(name, value)| (name.to_string(), json!(value.to_str().unwrap())));
    Json(json!({"url": uri.to_string(), "headers": Value::Object(headers.collect())}))
}

/// Agrees to any protocol, and then sends back what it is sent.
pub(crate) async fn echo_after_upgrade(mut request: Request) -> Response {
    let protocol = request.headers()["upgrade"].clone();
    let upgrade = hyper::upgrade::on(&mut request);
    tokio::spawn(async move {
        let (mut from, mut to) = tokio::io::split(TokioIo::new(upgrade.await.unwrap()));
        tokio::io::copy(&mut from, &mut to).await
    });
    (StatusCode::SWITCHING_PROTOCOLS, [("connection", "Upgrade".parse().unwrap()), ("upgrade", protocol)])
        .into_response()
}

pub(crate) fn at(server: &HttpsServer, prefix: &str) -> Api {
    Api::new(&format!("{}{prefix}", server.url), "cluster-token", &server.ca)
}

#[tokio::test]
async fn a_cluster_gets_the_request_with_the_gateways_credential_alone() {
    let server = HttpsServer::start(Router::new().fallback(mirror), &[]).await;
    let folder = Scratch::default();
    let token_file = format!("rotating={}", folder.write("token", "first\n"));
    let gateway = Gateway::builder().flags(&["--cluster-token-file", &token_file]).start().await;
    let mut wire = Wire::open(&gateway.add_kubernetes("far", &at(&server, "/k8s/c-1")).await).await;
    let sent = [
        "Accept: a/b",
        "X-Remote-User: root",
        "Connection: authorization, x-hop",
        "X-Hop: 1",
        "Audit-Id: mine",
    ];
    wire.begin("GET", "/api/v1/p%6fds?labelSelector=a%3Db", &sent).await;
    let mut seen: Value = serde_json::from_str(&wire.answer().await.1).unwrap();
    assert_ne!(seen.remove_at(&["headers", "audit-id"]).unwrap(), "mine");
    assert!(
        seen.remove_at(&["headers", "user-agent"]).unwrap().as_str().unwrap().starts_with("bcs-gateway/")
    );
    let headers = json!({"accept": "a/b", "authorization": "Bearer cluster-token", "host": format!("127.0.0.1:{}", server.port)});
    assert_eq!(seen, json!({"url": "/k8s/c-1/api/v1/p%6fds?labelSelector=a%3Db", "headers": headers}));

    let rotating = gateway.add_kubernetes("rotating", &at(&server, "")).await;
    let sends =
        async |token: &str| (rotating.get("/").await.ok()["headers"]["authorization"] == token).then_some(());
    sends("Bearer first").await.unwrap();
    folder.write("token", "second");
    eventually("the new token", async || sends("Bearer second").await).await;
}

#[tokio::test]
async fn a_proxied_body_streams_both_ways() {
    let server = HttpsServer::start(Router::new().fallback(async |body: Body| body), &[]).await;
    let gateway = Gateway::start().await;
    let mut wire = Wire::open(&gateway.add_kubernetes("far", &at(&server, "")).await).await;
    wire.begin("POST", "/api/v1/namespaces/a/pods/b/proxy/", &["Transfer-Encoding: chunked"]).await;
    wire.send("4\r\nping\r\n").await;
    assert_eq!(wire.answer().await.0, 200);
    assert_eq!([wire.line().await.unwrap(), wire.line().await.unwrap()], ["4", "ping"]);
}

#[tokio::test]
async fn a_failed_upgrade_opens_no_tunnel_and_a_revoked_one_is_closed() {
    let routes =
        Router::new().route("/exec", any(echo_after_upgrade)).fallback(async || StatusCode::BAD_REQUEST);
    let server = HttpsServer::start(routes, &[]).await;
    let gateway = Gateway::start().await;
    gateway.add_kubernetes("far", &at(&server, "")).await;
    let ann = gateway.user_with_role("ann", "admin", "far").await;
    let upgrade = ["Connection: Upgrade", "Upgrade: SPDY/3.1"];

    let mut wire = Wire::open(&ann).await;
    wire.begin("GET", "/refused", &upgrade).await;
    assert_eq!(wire.answer().await.0, 400);
    wire.token.clear();
    wire.begin("GET", "/api/v1/secrets", &[]).await;
    assert_eq!(wire.answer().await.0, 401);

    let mut wire = Wire::open(&ann).await;
    wire.begin("GET", "/exec", &upgrade).await;
    assert_eq!(wire.answer().await.0, 101);
    wire.send("ping\n").await;
    assert_eq!(wire.line().await.unwrap(), "ping");
    gateway.api.delete("/apis/gateway.bcs.io/v1/grants/ann").await.ok();
    assert_eq!(wire.line().await, None);
}

#[tokio::test]
async fn a_sick_cluster_is_named_and_the_others_go_on() {
    let gateway = Gateway::start().await;
    let mut upstream = Gateway::start().await;
    let target = upstream.cluster("local");
    let names = |answer: Answer, code, id: &str, cause: &str| {
        assert!(answer.header("retry-after").is_empty());
        let message = answer.expect(code).str_at(&["message"]).to_owned();
        assert!(
            message.contains(id) && message.contains(cause) && !message.contains("127.0.0.1"),
            "{message}"
        );
    };
    let untrusted =
        gateway.add_kubernetes("untrusted", &Api::new(&target.url, "a", &Authority::default().pem())).await;
    names(untrusted.get(MAPS).await, 503, "untrusted", "certificate");
    let locked_out = gateway.add_kubernetes("locked-out", &target.with_token("stale")).await;
    names(locked_out.get(MAPS).await, 503, "locked-out", "credentials");

    let far = gateway.add_kubernetes("far", &target).await;
    far.get(MAPS).await.ok();
    upstream.freeze();
    let map = json!({"metadata": {"name": "a"}});
    let local = gateway.cluster("local");
    let (write, other) = tokio::join!(far.post(MAPS, &map), local.get(MAPS));
    other.ok();
    names(write, 504, "far", "may or may not");
    upstream.kill();
    names(far.post(MAPS, &map).await, 503, "far", "cannot be reached");

    upstream.restart().await;
    far.get(MAPS).await.ok();
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_client_certificate_serves_and_watches_starve_nothing() {
    let gateway = Gateway::start().await;
    let reference = Reference::shared().await;
    let real = reference.api();
    let identity = reference.authority.client("gateway", "system:masters");
    let [ca, certificate, key] =
        [&real.ca, &identity.certificate, &identity.key].map(|pem| BASE64_STANDARD.encode(pem));
    let spec = json!({
        "driver": "kubernetes",
        "kubernetes": {"server": real.url, "certificateAuthorityData": ca, "tlsServerName": "localhost"},
        "credentials": {"clientCertificateData": certificate, "clientKeyData": key},
    });
    gateway.create("Cluster", "real", spec).await.ok();
    let cluster = gateway.cluster("real");
    let mut watches = Vec::new();
    for _ in 0..300 {
        watches.push(cluster.watch(&format!("{MAPS}?fieldSelector=metadata.name=watched")).await);
    }
    cluster.post(MAPS, &json!({"metadata": {"name": "watched"}})).await.expect(201);
    for watch in &mut watches {
        assert_eq!(watch.event().await["type"], "ADDED");
    }
}

pub(crate) async fn container_log(uri: Uri) -> Body {
    let first = stream::once(async { Ok::<_, Infallible>("\"a line\"\n") });
    let follows = uri.query().is_some_and(|query| query.contains("follow=true"));
    Body::from_stream(if follows { first.chain(stream::pending()).boxed() } else { first.boxed() })
}

#[tokio::test]
#[ignore = "needs kube-apiserver and kubectl"]
async fn logs_and_upgrades_reach_a_kubelet() {
    let routes = Router::new()
        .route("/containerLogs/default/shell/main", get(container_log))
        .route("/exec/default/shell/main", any(echo_after_upgrade));
    let kubelet = HttpsServer::start(routes, &[]).await;
    let gateway = Gateway::start().await;
    let cluster = gateway.add_kubernetes("real", &Reference::shared().await.api()).await;
    let status = json!({
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet.port}},
    });
    cluster.post("/api/v1/nodes", &json!({"metadata": {"name": "stand-in"}, "status": status})).await.ok();
    let spec = json!({"nodeName": "stand-in", "containers": [{"name": "main", "image": "none"}]});
    cluster
        .post("/api/v1/namespaces/default/pods", &json!({"metadata": {"name": "shell"}, "spec": spec}))
        .await
        .ok();

    assert_eq!(Tool::kubectl(&cluster).run("logs shell").await.ok(), "\"a line\"\n");
    let pod = "/api/v1/namespaces/default/pods/shell";
    let followed = cluster.request("GET", &format!("{pod}/log?follow=true")).send().await.unwrap();
    assert_eq!(Watch::from(followed).event().await, "a line");

    let spdy = ["Upgrade: SPDY/3.1", "X-Stream-Protocol-Version: v4.channel.k8s.io"];
    let websocket = ["Upgrade: websocket", "Sec-WebSocket-Protocol: v4.channel.k8s.io"];
    for (method, [protocol, version]) in [("POST", spdy), ("GET", websocket)] {
        let mut wire = Wire::open(&cluster).await;
        let exec = format!("{pod}/exec?command=cat&stdin=true&stdout=true");
        wire.begin(method, &exec, &["Connection: Upgrade", protocol, version]).await;
        assert_eq!(wire.answer().await.0, 101, "{protocol}");
        wire.send("ping\n").await;
        assert_eq!(wire.line().await.unwrap(), "ping");
    }
}
