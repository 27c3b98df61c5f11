//! One user's excess is refused, and nobody else notices.

use std::convert::Infallible;

use axum::Router;
use axum::body::{Body, Bytes};
use bcs_tests::{
    Answer, Api, Gateway, HttpsServer, PATIENCE, Wire, eventually, passing_health_checks, until,
};
use futures_util::stream;
use serde_json::json;

const MAPS: &str = "/api/v1/namespaces/default/configmaps";

/// A request that the gateway has let in, and whose body never comes.
async fn unfinished(api: &Api) -> Wire {
    let mut wire = Wire::open(api).await;
    wire.begin("POST", MAPS, &["Content-Length: 10", "Expect: 100-continue"]).await;
    assert_eq!(wire.answer().await.0, 100);
    wire
}

async fn passes_again(api: &Api, path: &str) {
    let passes = async || api.request("GET", path).send().await.unwrap().error_for_status().ok();
    eventually("the place to be given back", passes).await;
}

#[tokio::test]
async fn watches_and_requests_are_counted_per_user() {
    let flags = ["--max-watches-per-user", "2", "--max-requests-per-user", "2", "--client-timeout", "10m"];
    let gateway = Gateway::builder().flags(&flags).start().await;
    gateway.add_mesos("other").await;
    let ann = gateway.user("ann", &["bcs:admins"]).await;
    let local = ann.under("/clusters/local");
    let other = ann.under("/clusters/other");

    let watches = [local.watch(MAPS).await, other.watch(MAPS).await];
    let refused = local.get(&format!("{MAPS}?watch=1")).await;
    assert_eq!((refused.code, refused.header("retry-after")), (429, vec!["1".to_owned()]));

    drop(watches);
    passes_again(&local, &format!("{MAPS}?watch=1")).await;

    let first = unfinished(&local).await;
    local.get(MAPS).await.expect(429);
    let mut disguised = Wire::open(&local).await;
    disguised.begin("GET", MAPS, &["Connection: Upgrade", "Upgrade: x"]).await;
    assert_eq!(disguised.answer().await.0, 429);
    let _second = unfinished(&other).await;
    ann.get("/apis").await.expect(429);
    gateway.cluster("local").get(MAPS).await.ok();
    gateway.cluster("local").watch(MAPS).await;

    drop(first);
    passes_again(&local, MAPS).await;
}

#[tokio::test]
async fn a_request_counts_while_its_cluster_is_asked_whether_it_may_pass() {
    let (asked, mut questions) = tokio::sync::mpsc::channel(1);
    let hang = async move || {
        asked.send(()).await.unwrap();
        std::future::pending::<()>().await
    };
    let slow = HttpsServer::start(passing_health_checks(Router::new().fallback(hang)), &[]).await;
    let gateway = Gateway::builder().flags(&["--max-requests-per-user", "2"]).start().await;
    gateway.add_kubernetes("slow", &Api::new(&slow.url, "token", &slow.ca)).await;
    let ann = gateway.user_with_role("ann", "editor", "slow").await;
    let widget = "/apis/example.com/v1/namespaces/default/widgets/a";
    let mut waiting = Wire::open(&ann).await;
    waiting.begin("DELETE", widget, &[]).await;
    tokio::time::timeout(PATIENCE, questions.recv()).await.unwrap();
    ann.delete(widget).await.expect(429);
}

#[tokio::test]
async fn an_answer_counts_until_it_has_been_read() {
    let gateway = Gateway::builder().flags(&["--max-requests-per-user", "2"]).start().await;
    let local = gateway.cluster("local");
    let ann = gateway.user_with_role("ann", "viewer", "local").await;
    let map = json!({"metadata": {"generateName": "a"}, "data": {"a": "x".repeat(1_000_000)}});
    // More than an HTTP/2 client lets the server send unasked.
    for _ in 0..3 {
        until("a place", async || local.post(MAPS, &map).await.code == 201).await;
    }
    let unread = ann.request("GET", MAPS).send().await.unwrap();
    ann.get("/version").await.expect(429);
    assert!(unread.bytes().await.unwrap().len() > 3_000_000);
    passes_again(&ann, "/version").await;
}

#[tokio::test]
async fn a_body_over_the_limit_is_refused_however_it_is_sent() {
    let gateway = Gateway::start().await;
    let local = gateway.cluster("local");
    let chunks = stream::iter(vec![Ok::<_, Infallible>(vec![b' '; 1 << 20]); 4]);
    Answer::to(local.request("POST", MAPS).body(reqwest::Body::wrap_stream(chunks))).await.expect(413);

    let mut wire = Wire::open(&local).await;
    wire.begin("POST", MAPS, &["Content-Length: 999999999999", "Expect: 100-continue"]).await;
    assert_eq!(wire.answer().await.0, 413);
}

#[tokio::test]
async fn a_patch_cannot_grow_an_object_without_bound() {
    let gateway = Gateway::start().await;
    let local = gateway.cluster("local");
    let map =
        local.post(MAPS, &json!({"metadata": {"name": "a"}, "data": {"a": "x".repeat(1000)}})).await.ok();
    let doubling =
        (0..40).map(|step| json!({"op": "copy", "from": "/data", "path": format!("/data/{step}")}));
    let endless = vec![json!({"op": "test", "path": "/kind", "value": "ConfigMap"}); 10_001];
    for (patch, code) in [(doubling.collect(), 422), (endless, 413)] {
        let request = local
            .request("PATCH", &format!("{MAPS}/a"))
            .header("content-type", "application/json-patch+json");
        Answer::to(request.json(&patch)).await.expect(code);
    }
    assert_eq!(local.get(&format!("{MAPS}/a")).await.ok(), map);
}

#[tokio::test]
async fn slow_senders_and_slow_readers_are_cut_off() {
    let endless =
        async || Body::from_stream(stream::repeat(Ok::<_, Infallible>(Bytes::from(vec![0; 1 << 16]))));
    let server = HttpsServer::start(Router::new().fallback(endless), &[]).await;
    let gateway =
        Gateway::builder().flags(&["--client-timeout", "3s", "--max-watches-per-user", "1"]).start().await;
    let far = gateway.add_kubernetes("far", &Api::new(&server.url, "token", &server.ca)).await;

    let mut silent = Wire::open(&gateway.api).await;
    let mut headless = Wire::open(&gateway.api).await;
    headless.send("GET /livez HTTP/1.1\r\n").await;
    let mut bodiless = unfinished(&gateway.cluster("local")).await;
    let mut deaf = Wire::open(&far).await;
    deaf.begin("GET", &format!("{MAPS}?watch=1"), &[]).await;
    assert_eq!(deaf.answer().await.0, 200);

    assert_eq!((silent.line().await, headless.line().await), (None, None));
    assert_eq!(bodiless.answer().await.0, 408);
    passes_again(&gateway.cluster("local"), &format!("{MAPS}?watch=1")).await;
}

#[tokio::test]
async fn an_unread_http2_stream_is_reset_and_a_quiet_one_is_not() {
    let endless =
        async || Body::from_stream(stream::repeat(Ok::<_, Infallible>(Bytes::from(vec![0; 1 << 16]))));
    let server = HttpsServer::start(Router::new().fallback(endless), &[]).await;
    let gateway =
        Gateway::builder().flags(&["--client-timeout", "3s", "--max-watches-per-user", "2"]).start().await;
    let far = gateway.add_kubernetes("far", &Api::new(&server.url, "token", &server.ca)).await;
    let local = gateway.cluster("local");
    let watch = format!("{MAPS}?watch=1");

    let mut quiet = local.watch(MAPS).await;
    let deaf = Api::new(&far.url, &far.token, &far.ca).request("GET", &watch).send().await.unwrap();
    assert_eq!(deaf.version(), reqwest::Version::HTTP_2);
    passes_again(&local, &watch).await;
    local.post(MAPS, &json!({"metadata": {"name": "a"}})).await.ok();
    assert_eq!(quiet.event().await["type"], "ADDED");
}

#[tokio::test]
async fn only_a_body_that_is_relayed_to_a_workload_escapes_the_limit() {
    let gateway = Gateway::start().await;
    let huge = ["Content-Length: 999999999999", "Expect: 100-continue", "BCS-ClusterID: local"];
    for (method, path, code) in [
        ("GET", "/apis/gateway.bcs.io/v1/clusters/local/proxy", 404),
        ("POST", "/apis/gateway.bcs.io/v1/clusters/local/proxy", 413),
        ("PATCH", "/bcsapi/v4/scheduler/mesos/customresources/a.io/v1/namespaces/a/as/a/proxy", 413),
    ] {
        let mut wire = Wire::open(&gateway.api).await;
        wire.begin(method, path, &huge).await;
        assert_eq!(wire.answer().await.0, code, "{method} {path}");
    }
}

#[tokio::test]
async fn an_object_cannot_outgrow_the_limit_while_it_is_being_deleted() {
    let gateway = Gateway::start().await;
    let local = gateway.cluster("local");
    let pods = "/api/v1/namespaces/default/pods";
    let metadata = json!({"name": "a", "finalizers": ["example.com/x"]});
    let spec = json!({"containers": [{"name": "a", "image": "a"}]});
    local.post(pods, &json!({"metadata": metadata, "spec": spec})).await.ok();
    local.delete(&format!("{pods}/a")).await.ok();
    for (field, code) in [("message", 200), ("reason", 413)] {
        let patch = json!({"status": {field: "x".repeat(2 << 20)}});
        assert_eq!(local.merge(&format!("{pods}/a/status"), &patch).await.code, code);
    }
}
