//! A Mesos-style cluster leaves memory when nothing uses it, and only then. These tests drive the driver as a
//! library, on SQLite, with its timers set to milliseconds.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::{Request, StatusCode};
use base64::prelude::{BASE64_STANDARD, Engine};
use bcs_limits::Capacity;
use bcs_mesos::{Cluster, Mesos};
use bcs_model::gateway::Quota;
use bcs_model::request::ApiRequest;
use bcs_model::user::User;
use bcs_store::{ClusterId, Freshness, Keyring, Location, Store};
use bcs_tests::{HttpsServer, PATIENCE, Scratch, until};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::oneshot;
use uuid::Uuid;

const MAPS: &str = "/api/v1/namespaces/default/configmaps";
const CONFIGURATIONS: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";

struct Driver {
    mesos: Mesos,
    store: Store,
    _folder: Scratch,
}

impl Driver {
    async fn start() -> Self {
        let folder = Scratch::default();
        let location = Location::Sqlite(folder.path().join("store.db"));
        let defaults = bcs_store::Options::new(location, Keyring::new([(1, [1; 32])]).unwrap());
        let store = Store::open(bcs_store::Options { timeout: PATIENCE, ..defaults }).await.unwrap();
        let options = bcs_mesos::Options {
            idle_after: Duration::from_millis(20),
            janitor_retry_after: Duration::from_millis(50),
            ..bcs_mesos::Options::default()
        };
        let capacity = Arc::new(Capacity::new(1 << 30).unwrap());
        Self { mesos: Mesos::new(store.clone(), options, capacity), store, _folder: folder }
    }

    fn new_cluster(&self) -> Cluster {
        self.mesos.cluster(new_id(), &Quota::default())
    }

    /// Waits for as long as it takes five other clusters, one after another, to be found idle and unloaded.
    /// A cluster that is still loaded afterwards has had its idle checks, however busy the machine is.
    async fn pass_idle_checks(&self) {
        for _ in 0..5 {
            let other = self.new_cluster();
            other.objects(Freshness::Latest).await.unwrap();
            is_unloaded(&other).await;
        }
    }
}

fn new_id() -> ClusterId {
    ClusterId { uid: Uuid::new_v4(), name: "test".into() }
}

async fn is_unloaded(cluster: &Cluster) {
    until("the cluster to be unloaded", async || !cluster.is_loaded()).await;
}

/// Makes a request that must succeed, and returns the body of its answer unread.
async fn send(cluster: &Cluster, method: &str, url: &str, body: Body) -> Body {
    let request = Request::builder().method(method).uri(url).header("content-type", "application/json");
    let request = request.body(body).unwrap();
    let api = ApiRequest::parse(method, request.uri().path(), request.uri().query()).unwrap();
    let user = User { name: "tester".into(), ..User::default() };
    cluster.call(&api, &user, request).await.unwrap().into_body()
}

async fn read(body: Body) -> Value {
    serde_json::from_slice(&to_bytes(body, 1 << 20).await.unwrap()).unwrap()
}

async fn create(cluster: &Cluster, collection: &str, object: &Value) -> Value {
    read(send(cluster, "POST", collection, object.to_string().into()).await).await
}

async fn list_maps(cluster: &Cluster) -> Value {
    read(send(cluster, "GET", MAPS, Body::empty()).await).await
}

async fn watch_maps(cluster: &Cluster) -> Body {
    send(cluster, "GET", &format!("{MAPS}?watch=true"), Body::empty()).await
}

#[tokio::test(flavor = "multi_thread")]
async fn an_unused_cluster_leaves_memory_and_serves_the_same_afterwards() {
    let driver = Driver::start().await;
    let cluster = driver.new_cluster();
    create(&cluster, MAPS, &json!({"metadata": {"name": "a"}, "data": {"colour": "red"}})).await;
    let before = list_maps(&cluster).await;
    assert_eq!(before["items"][0]["data"]["colour"], "red");

    is_unloaded(&cluster).await;
    let is_freed = || driver.store.statistics().views == 0;
    until("the store to free the cluster's objects", async || is_freed()).await;
    assert_eq!(list_maps(&cluster).await, before);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_watch_keeps_its_cluster_loaded() {
    let driver = Driver::start().await;
    let cluster = driver.new_cluster();
    let mut events = watch_maps(&cluster).await.into_data_stream();
    driver.pass_idle_checks().await;
    assert!(cluster.is_loaded());

    let created = create(&cluster, MAPS, &json!({"metadata": {"name": "a"}})).await;
    let event = tokio::time::timeout(PATIENCE, events.next()).await.unwrap().unwrap().unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&event).unwrap(), json!({"type": "ADDED", "object": created}));

    drop(events);
    is_unloaded(&cluster).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_request_keeps_its_cluster_loaded_until_it_ends() {
    let driver = Driver::start().await;
    let cluster = driver.new_cluster();
    let (send_body, body) = oneshot::channel::<String>();
    let slow_body = Body::from_stream(stream::once(async { Ok::<_, Infallible>(body.await.unwrap()) }));

    let request = send(&cluster, "POST", MAPS, slow_body);
    let check_then_finish = async {
        until("the request to load the cluster", async || cluster.is_loaded()).await;
        driver.pass_idle_checks().await;
        assert!(cluster.is_loaded());
        send_body.send(json!({"metadata": {"name": "a"}}).to_string()).unwrap();
    };
    let (answer, ()) = tokio::join!(request, check_then_finish);
    assert_eq!(read(answer).await["metadata"]["name"], "a");
    is_unloaded(&cluster).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cluster_stays_loaded_until_its_janitor_has_finished() {
    // A webhook that always fails keeps the janitor from deleting any ConfigMap.
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = calls.clone();
    let fail = async move || {
        counter.fetch_add(1, Ordering::Relaxed);
        StatusCode::INTERNAL_SERVER_ERROR
    };
    let server = HttpsServer::start(Router::new().fallback(fail), &[]).await;
    let webhook = json!({
        "name": "guard.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "clientConfig": {"url": server.url, "caBundle": BASE64_STANDARD.encode(&server.ca)},
        "rules": [{"operations": ["DELETE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}],
    });
    let driver = Driver::start().await;
    let cluster = driver.new_cluster();
    create(&cluster, CONFIGURATIONS, &json!({"metadata": {"name": "guard"}, "webhooks": [webhook]})).await;

    // A watch holds the cluster until the janitor has found the garbage. From then on only its work does.
    let watch = watch_maps(&cluster).await;
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "gone"});
    create(&cluster, MAPS, &json!({"metadata": {"name": "garbage", "ownerReferences": [owner]}})).await;
    until("the janitor to try", async || calls.load(Ordering::Relaxed) > 0).await;
    drop(watch);
    driver.pass_idle_checks().await;
    assert!(cluster.is_loaded());

    read(send(&cluster, "DELETE", &format!("{CONFIGURATIONS}/guard"), Body::empty()).await).await;
    is_unloaded(&cluster).await;
    assert_eq!(list_maps(&cluster).await["items"], json!([]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reserved_cluster_is_never_unloaded() {
    let driver = Driver::start().await;
    let reserved = driver.mesos.reserved(new_id(), Vec::new()).unwrap();
    reserved.objects(Freshness::Latest).await.unwrap();
    driver.pass_idle_checks().await;
    assert!(reserved.is_loaded());
}
