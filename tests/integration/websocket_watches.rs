//! Watches over WebSocket, which is how Java's fabric8 client opens every watch.

use bcs_model::json::ValueExt;
use bcs_tests::{Api, Gateway, PATIENCE, Reference, Tool, Wire, installed, repository};
use futures_util::{SinkExt, Stream, StreamExt};
use serde_json::{Value, json};
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::{Error, Message};

use crate::widgets::{self, at, with_widgets};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";

trait Socket: Stream<Item = Result<Message, Error>> + Unpin {}
impl<S: Stream<Item = Result<Message, Error>> + Unpin> Socket for S {}

async fn message(socket: &mut impl Socket) -> Message {
    timeout(PATIENCE, socket.next()).await.unwrap().unwrap().unwrap()
}

async fn event(socket: &mut impl Socket) -> Value {
    let Message::Text(text) = message(socket).await else { panic!("an event is a text message") };
    serde_json::from_str(&text).unwrap()
}

/// Writes through `cluster`, and reads each change as one message from `watched`.
async fn follow(watched: &Api, cluster: &Api, name: &str) {
    let path = format!("{MAPS}?watch=true&fieldSelector=metadata.name={name}");
    cluster.post(MAPS, &json!({"metadata": {"name": name}})).await.ok();
    let mut socket = Wire::open(watched).await.into_websocket(&path).await.unwrap();
    assert_eq!(event(&mut socket).await["type"], "ADDED");

    let text = "line\n访客".repeat(40_000);
    cluster.merge(&format!("{MAPS}/{name}"), &json!({"data": {"text": text}})).await.ok();
    cluster.delete(&format!("{MAPS}/{name}")).await.ok();
    for change in ["MODIFIED", "DELETED"] {
        let event = event(&mut socket).await;
        assert!(event["type"] == change && event["object"]["data"]["text"] == text);
    }
    socket.send(Message::Ping("there?".into())).await.unwrap();
    assert_eq!(message(&mut socket).await, Message::Pong("there?".into()));
}

#[tokio::test]
async fn a_cluster_and_a_fleet_send_each_event_as_one_message() {
    let gateway = Gateway::start().await;
    let local = gateway.cluster("local");
    follow(&local, &local, "of-cluster").await;
    follow(&gateway.api.under("/fleets/all"), &local, "of-fleet").await;
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn kubernetes_does_the_same() {
    let gateway = Gateway::start().await;
    let cluster = gateway.add_kubernetes("k8s", &Reference::shared().await.api()).await;
    follow(&cluster, &cluster, "over-websocket").await;
    follow(&gateway.api.under("/fleets/all"), &cluster, "over-websocket-in-fleet").await;
}

#[tokio::test]
async fn it_is_refused_revoked_and_timed_out_as_any_watch() {
    let gateway = Gateway::start().await;
    let viewer = gateway.user_with_role("ann", "viewer", "local").await;
    let open = async |path: &str| Wire::open(&viewer).await.into_websocket(path).await;
    assert_eq!(open("/api/v1/secrets?watch=true").await.err(), Some(403));
    assert_eq!(open("/apis/example.com/v1/absent?watch=true").await.err(), Some(404));

    let mut brief = open("/api/v1/pods?watch=true&timeoutSeconds=1").await.unwrap();
    assert!(message(&mut brief).await.is_close());

    let mut revoked = open("/api/v1/pods?watch=true").await.unwrap();
    gateway.api.delete("/apis/gateway.bcs.io/v1/grants/ann").await.ok();
    let last = event(&mut revoked).await;
    assert!(last["type"] == "ERROR" && last["object"]["code"] == 403, "{last}");
    assert!(message(&mut revoked).await.is_close());
}

#[tokio::test]
#[ignore = "needs Postgres and fabric8"]
async fn a_fabric8_informer_follows_a_custom_resource() {
    let gateway = Gateway::on_postgres().await;
    let (local, _) = with_widgets(&gateway).await;
    let first = widgets::add(&local, "first", &[]).await;
    let java = Tool::with_kubeconfig(installed("java-with-fabric8"), &local);
    let program = repository().join("tests/fabric8/Informer.java");
    let informer = java.spawn(&format!("'{}' {} Widget", program.display(), first.str_at(&["apiVersion"])));
    informer.prints("synced, with /apis among the paths: true").await;
    informer.prints("added first").await;

    widgets::add(&local, "second", &[]).await;
    local.merge(&at("first"), &json!({"spec": {"size": 7}})).await.ok();
    local.delete(&at("first")).await.ok();
    for line in ["added second", "updated first of size 7", "deleted first of size 7"] {
        informer.prints(line).await;
    }
}
