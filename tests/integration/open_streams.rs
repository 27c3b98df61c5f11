//! What ends an open watch, log or exec session, and what its caller is told.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::http::StatusCode;
use axum::routing::{any, get};
use axum::{Json, Router};
use bcs_model::json::ValueExt;
use bcs_tests::{Api, Gateway, HttpsServer, Reference, Tool, Watch, passing_health_checks, until};
use futures_util::{StreamExt, stream};
use serde_json::json;
use tokio::sync::Notify;

use crate::identity::command;
use crate::oidc::issuer::{Issuer, Key, now};
use crate::revocation::{bind, signed_again, user_with_token};
use crate::service_accounts::account;
use crate::widgets::gone;

const OWN: &str = "/apis/gateway.bcs.io/v1";
const MAPS: &str = "/api/v1/namespaces/default/configmaps";
/// Long enough to open a few streams on a busy machine.
const BRIEF_SECONDS: i64 = 5;

/// Checks that a watch's next event is its last, and says why.
pub(crate) async fn assert_refused(mut watch: Watch, code: u16, cause: &str) {
    let event = watch.event().await;
    assert!(event["type"] == "ERROR" && event["object"]["code"] == code, "{event}");
    assert!(event["object"].str_at(&["message"]).contains(cause), "{event}");
    assert_eq!(watch.next().await, None);
}

async fn wait_for_expiry(caller: &Api) {
    let has_expired = async || caller.get("/apis").await.body.str_at(&["message"]).contains("has expired");
    until("the token to expire", async || has_expired().await).await;
}

#[tokio::test]
async fn a_revocation_ends_a_long_running_request_that_has_no_answer_yet() {
    let arrived = Arc::new(Notify::new());
    let arrival = arrived.clone();
    let silent = Router::new().fallback(async move || {
        arrival.notify_one();
        std::future::pending::<()>().await
    });
    let (gateway, server) =
        tokio::join!(Gateway::start(), HttpsServer::start(passing_health_checks(silent), &[]));
    gateway.add_kubernetes("far", &Api::new(&server.url, "any", &server.ca)).await;
    for (user, path) in [("ann", "proxy/report"), ("bob", "log")] {
        let caller = gateway.user_with_role(user, "admin", "far").await;
        let path = format!("/api/v1/namespaces/default/pods/a/{path}");
        let revoke = async {
            arrived.notified().await;
            gateway.api.delete(&format!("{OWN}/grants/{user}")).await.ok();
        };
        tokio::join!(caller.get(&path), revoke).0.expect(403);
    }
}

/// Waits until the gateway has looked at every open stream again, which it has once it ends a newer one.
async fn wait_for_recheck(gateway: &Gateway) {
    let name = format!("sentinel-{}", fastrand::u32(..));
    let watch = gateway.user_with_role(&name, "viewer", "local").await.watch("/api/v1/pods").await;
    gateway.api.delete(&format!("{OWN}/tokens/{name}")).await.ok();
    assert_refused(watch, 401, "revoked").await;
}

async fn assert_all_see_a_change(cluster: &Api, watches: &mut [Watch]) {
    let created = cluster.post(MAPS, &json!({"metadata": {"generateName": "map-"}})).await.ok();
    for watch in watches {
        let event = watch.event().await;
        assert_eq!(event["object"].name(), created.name(), "{event}");
    }
}

#[tokio::test]
async fn no_kind_of_token_ends_a_watch_by_expiring_and_each_can_still_be_revoked() {
    let key = Key::new("ES256", "one");
    let issuer = Issuer::start(&[&key]).await;
    let gateway = issuer.gateway().start().await;
    let local = gateway.cluster("local");
    for user in ["ann", "oidc:bob", "oidc:cat"] {
        let grant = json!({"user": user, "role": "viewer", "cluster": "local"});
        gateway.create("Grant", user.trim_start_matches("oidc:"), grant).await.ok();
    }
    bind(&local, "robot", "view").await;
    let robot =
        account(&gateway.user_with_role("dan", "admin", "local").await, "default", "robot", json!({})).await;
    let recovery = local.with_token(command(&gateway, "recovery-token").await.trim());

    let expires = now() + BRIEF_SECONDS;
    let signed_in = |user| local.with_token(&key.sign(&issuer.claims(json!({"sub": user, "exp": expires}))));
    let callers = [
        user_with_token(&gateway, "ann", json!({"user": "ann", "expirationSeconds": BRIEF_SECONDS})).await,
        signed_in("bob"),
        signed_in("cat"),
        signed_again(&gateway, &robot, json!({"exp": expires})),
        signed_again(&gateway, &recovery, json!({"exp": expires})),
    ];
    let mut watches = Vec::new();
    for caller in &callers {
        watches.push(caller.watch(MAPS).await);
    }
    for caller in &callers {
        wait_for_expiry(caller).await;
    }
    wait_for_recheck(&gateway).await;
    assert_all_see_a_change(&local, &mut watches).await;

    gateway.client().run("token revoke --user ann").await.ok();
    assert_refused(watches.remove(0), 401, "has been revoked").await;
    gateway.api.delete(&format!("{OWN}/grants/bob")).await.ok();
    assert_refused(watches.remove(0), 403, "oidc:bob").await;
    // The first token of the new key makes the gateway fetch the keys.
    let successor = Key::new("ES256", "one");
    issuer.publish(&[&successor]);
    gateway.api.with_token(&successor.sign(&issuer.claims(json!({})))).get("/apis").await.ok();
    assert_refused(watches.remove(0), 401, "retired; sign in to the OIDC issuer again").await;
    gateway.client().run("token revoke --user dan").await.ok();
    assert_refused(watches.remove(0), 401, "the user who asked for it").await;
    command(&gateway, "keys rotate-signing").await;
    command(&gateway, "keys retire-signing").await;
    assert_refused(watches.remove(0), 401, "retired").await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn another_replicas_upkeep_spares_the_records_that_open_watches_stand_on() {
    let gateway = Gateway::on_postgres().await;
    let local = gateway.cluster("local");
    bind(&local, "robot", "view").await;
    let robot = account(&local, "default", "robot", json!({})).await;

    // No Mesos-style cluster issues a token for under ten minutes, so another cluster's tokens lend their records.
    let status = json!({"status": {"token": "opaque", "expirationTimestamp": "2020-01-01T00:00:00Z"}});
    let server =
        HttpsServer::start(Router::new().fallback(async move || (StatusCode::CREATED, Json(status))), &[])
            .await;
    for id in ["far", "farther"] {
        let cluster = gateway.add_kubernetes(id, &Api::new(&server.url, "token", &server.ca)).await;
        account(&cluster, "default", "robot", json!({})).await;
    }
    let delegations = gateway.api.get(&format!("{OWN}/delegations")).await.ok();
    let expired =
        delegations.items_at(&["items"]).iter().filter(|record| record["spec"]["driver"] == "kubernetes");
    let [used, unused] = Vec::from_iter(expired)[..] else { panic!("{delegations}") };
    let robot =
        signed_again(&gateway, &robot, json!({"delegation": {"name": used.name(), "uid": used.uid()}}));

    gateway.create("Grant", "", json!({"user": "ann", "role": "viewer", "cluster": "local"})).await.ok();
    let brief = json!({"user": "ann", "expirationSeconds": BRIEF_SECONDS});
    user_with_token(&gateway, "unused", brief.clone()).await;
    let ann = user_with_token(&gateway, "ann", brief).await;
    let mut watches = vec![ann.watch(MAPS).await, robot.watch(MAPS).await];
    wait_for_expiry(&ann).await;

    // A start deletes what has expired.
    let other = gateway.replica().await;
    gone(&other.api, &format!("{OWN}/tokens/unused")).await;
    gone(&other.api, &format!("{OWN}/delegations/{}", unused.name())).await;
    wait_for_recheck(&gateway).await;
    assert_all_see_a_change(&local, &mut watches).await;
    ann.get(MAPS).await.expect(401);

    other.client().run("token revoke --user ann").await.ok();
    assert_refused(watches.remove(0), 401, "has been revoked").await;
    other.api.delete(&format!("{OWN}/delegations/{}", used.name())).await.ok();
    assert_refused(watches.remove(0), 401, "has been revoked").await;
}

#[tokio::test]
async fn a_fleets_watch_takes_up_members_after_its_token_has_expired() {
    let gateway = Gateway::start().await;
    gateway.create("Grant", "", json!({"user": "ann", "role": "viewer", "fleet": "all"})).await.ok();
    let ann =
        user_with_token(&gateway, "ann", json!({"user": "ann", "expirationSeconds": BRIEF_SECONDS})).await;
    let fleet = gateway.api.under("/fleets/all").with_token(&ann.token);
    let mut watches = vec![fleet.watch(&format!("{MAPS}?allowWatchBookmarks=true")).await];
    wait_for_expiry(&ann).await;
    fleet.get(MAPS).await.expect(401);

    assert_all_see_a_change(&gateway.add_mesos("late").await, &mut watches).await;
    gateway.api.delete(&format!("{OWN}/tokens/ann")).await.ok();
    assert_refused(watches.remove(0), 401, "has been revoked").await;
}

#[tokio::test]
async fn a_watch_that_is_revoked_in_the_middle_of_an_event_finishes_only_that_event() {
    // Every piece ends in the middle of an event.
    let events = async || {
        let pieces = stream::repeat("\"ADDED\"}\n{\"type\":").then(async |piece| {
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
            piece
        });
        let body = Body::from_stream(stream::iter(["{\"type\":"]).chain(pieces).map(Ok::<_, Infallible>));
        ([("content-type", "application/json")], body)
    };
    let server = HttpsServer::start(Router::new().fallback(events), &[]).await;
    let gateway = Gateway::start().await;
    gateway.add_kubernetes("far", &Api::new(&server.url, "token", &server.ca)).await;
    let mut watch = gateway.user_with_role("ann", "viewer", "far").await.watch(MAPS).await;
    gateway.api.delete(&format!("{OWN}/tokens/ann")).await.ok();
    let mut event = watch.event().await;
    while event == json!({"type": "ADDED"}) {
        event = watch.event().await;
    }
    assert_eq!(event["object"]["code"], 401, "{event}");
    assert_eq!(watch.next().await, None);
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn an_oidc_tokens_watch_outlasts_it_as_on_kube_apiserver() {
    let key = Key::new("RS256", "one");
    let issuer = Issuer::start(&[&key]).await;
    let reference = issuer.reference(&[], &key.sign(&issuer.claims(json!({})))).await;
    let binding = json!({
        "metadata": {"name": "ann"}, "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "User", "name": "oidc:ann"}],
    });
    reference.api().post("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", &binding).await.ok();
    let gateway = issuer.gateway().start().await;
    let cluster = gateway.add_kubernetes("real", &reference.api()).await;
    gateway.create("Grant", "", json!({"user": "oidc:ann", "role": "viewer", "cluster": "real"})).await.ok();

    let token = key.sign(&issuer.claims(json!({"exp": now() + BRIEF_SECONDS})));
    let direct = reference.api().with_token(&token);
    let mut watches = [direct.watch(MAPS).await, cluster.with_token(&token).watch(MAPS).await];
    wait_for_expiry(&cluster.with_token(&token)).await;
    until("kube-apiserver to refuse it", async || direct.get(MAPS).await.code == 401).await;
    wait_for_recheck(&gateway).await;
    assert_all_see_a_change(&cluster, &mut watches).await;
}

/// Makes a pod `shell` whose log has one line so far, and whose `exec` never ends. The `Notify` tells of an `exec`.
async fn pod_on_a_kubelet(cluster: &Api) -> (HttpsServer, Arc<Notify>) {
    let log =
        async || Body::from_stream(stream::iter([Ok::<_, Infallible>("a line\n")]).chain(stream::pending()));
    let began = Arc::new(Notify::new());
    let beginning = began.clone();
    let exec = async move || {
        beginning.notify_one();
        std::future::pending::<()>().await
    };
    let routes = Router::new().route("/containerLogs/default/shell/main", get(log));
    let kubelet = HttpsServer::start(routes.route("/exec/default/shell/main", any(exec)), &[]).await;
    let status = json!({
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet.port}},
    });
    cluster.post("/api/v1/nodes", &json!({"metadata": {"name": "stand-in"}, "status": status})).await.ok();
    let spec = json!({"nodeName": "stand-in", "containers": [{"name": "main", "image": "none"}]});
    let pod = json!({"metadata": {"name": "shell"}, "spec": spec});
    cluster.post("/api/v1/namespaces/default/pods", &pod).await.ok();
    (kubelet, began)
}

#[tokio::test]
#[ignore = "needs kube-apiserver and kubectl"]
async fn kubectl_and_controllers_outlast_an_expiry_and_notice_a_revocation() {
    let (gateway, reference) = tokio::join!(Gateway::start(), Reference::start(&[]));
    let cluster = gateway.add_kubernetes("real", &reference.api()).await;
    let (_kubelet, exec_began) = pod_on_a_kubelet(&cluster).await;
    let ann = gateway.user_with_role("ann", "admin", "real").await;
    // A controller watches in protobuf.
    let (controller, _home) = Reference::collect_garbage(&ann).await;

    let brief = signed_again(&gateway, &ann, json!({"exp": now() + 2 * BRIEF_SECONDS}));
    let kubectl = Tool::kubectl(&brief);
    let mut watch = kubectl.spawn("get pods --watch");
    let mut logs = kubectl.spawn("logs --follow shell");
    let mut exec = kubectl.spawn("exec shell -- cat");
    let client = Tool::client(&gateway.api.with_token(&brief.token));
    let mut listing = client.spawn("list -t pods --clusterid real --watch");
    watch.prints("shell").await;
    listing.prints("shell").await;
    logs.prints("a line").await;
    tokio::time::timeout(bcs_tests::PATIENCE, exec_began.notified()).await.unwrap();
    wait_for_expiry(&brief).await;
    wait_for_recheck(&gateway).await;
    assert_eq!([watch.status(), logs.status(), exec.status(), listing.status()], [None; 4]);

    gateway.api.delete(&format!("{OWN}/tokens/ann")).await.ok();
    watch.wait().await;
    for process in [&mut logs, &mut exec, &mut listing] {
        assert!(!process.wait().await.success(), "{}", process.log());
    }
    for process in [&watch, &exec, &listing] {
        assert!(process.log().contains("the token has been revoked"), "{}", process.log());
    }
    let was_told = |line: &str| line.contains("watch ended with error") && line.contains("has been revoked");
    until("the controller to be told", async || controller.log().lines().any(was_told)).await;
}

/// Without it, a watcher of a quiet collection would resume from its last event, which may have been compacted.
#[tokio::test]
async fn a_watch_gets_a_bookmark_before_a_shutdown() {
    let mut gateway = Gateway::start().await;
    let local = gateway.cluster("local");
    let quiet = "/api/v1/namespaces/default/secrets";
    let mut wanting = local.watch(&format!("{quiet}?allowWatchBookmarks=true")).await;
    let mut plain = local.watch(quiet).await;
    let map = json!({"metadata": {"name": "elsewhere"}});
    let written = local.post("/api/v1/namespaces/default/configmaps", &map).await.ok();

    assert!(gateway.stop().await.success());
    let mut last = wanting.event().await;
    while let Some(event) = wanting.next().await {
        last = event;
    }
    assert_eq!(last["type"], "BOOKMARK");
    assert_eq!(last["object"]["metadata"]["resourceVersion"], written["metadata"]["resourceVersion"]);
    assert_eq!(plain.next().await, None);
}
