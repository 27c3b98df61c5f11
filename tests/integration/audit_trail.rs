//! Nothing that a viewer or a stranger can do pushes the record of an action out of the audit log.

use std::fs;

use axum::Router;
use axum::http::StatusCode;
use bcs_model::json::ValueExt;
use bcs_tests::{Answer, Api, Gateway, HttpsServer, eventually};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use crate::fleets::add_dead;
use crate::service_accounts::account;

const MAPS: &str = "/api/v1/namespaces/default/configmaps";
const ROTATE_AT_BYTES: usize = 256 << 20;

/// Reads whole lines only, because the gateway may be writing.
pub(crate) fn records(gateway: &Gateway, file: &str) -> Vec<Value> {
    let text = fs::read_to_string(gateway.data_dir().join(file)).unwrap_or_default();
    let lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    lines.map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// A path whose record is as long as one can be, since JSON spells each of its characters in six.
fn long_path() -> String {
    let part = "%01".repeat(1024);
    format!("/apis/{part}/v1/namespaces/{part}/{part}/{part}")
}

async fn repeat(times: usize, caller: &Api, method: &str, path: &str, code: u16) {
    let send = async |_| drop(Answer::to(caller.request(method, path)).await.expect(code));
    stream::iter(0..times).for_each_concurrent(16, send).await;
}

#[tokio::test]
async fn refusals_and_inquiries_never_rotate_a_log_that_is_nearly_full() {
    let mut gateway = Gateway::start().await;
    let viewer = gateway.user_with_role("ann", "viewer", "local").await;
    let editor = gateway.user_with_role("bob", "editor", "local").await;
    editor.post(MAPS, &json!({"metadata": {"name": "a"}})).await.ok();
    let robot = account(&gateway.cluster("local"), "default", "robot", json!({})).await;
    add_dead(&gateway, "dead").await;
    let stranded = gateway.user_with_role("cy", "editor", "dead").await;
    gateway.stop().await;

    // A hole in the file stands for earlier actions, and leaves room for 10 kB more.
    let log = gateway.data_dir().join("audit.log");
    let rotated = gateway.data_dir().join("audit.log.1");
    let file = fs::OpenOptions::new().append(true).open(&log).unwrap();
    file.set_len((ROTATE_AT_BYTES - 10_000) as u64).unwrap();
    std::io::Write::write_all(&mut &file, b"\n").unwrap();

    // The second run must not take the first one's refusals for actions.
    for _ in 0..2 {
        gateway.restart().await;
        let fleet = gateway.api.with_token(&viewer.token).under("/fleets/all");
        repeat(70, &fleet, "POST", &long_path(), 405).await;
        repeat(70, &fleet, "GET", "/api/v1/secrets", 403).await;
        repeat(70, &viewer.with_token("none"), "POST", &long_path(), 401).await;
        repeat(70, &editor, "POST", MAPS, 400).await;
        repeat(70, &stranded, "DELETE", MAPS, 503).await;
        repeat(70, &editor, "DELETE", &format!("{MAPS}/missing"), 404).await;
        repeat(70, &editor, "DELETE", &format!("{MAPS}/a?dryRun=All"), 200).await;
        repeat(70, &viewer, "GET", &format!("/history{MAPS}/a"), 200).await;
        let own_cluster = "/apis/gateway.bcs.io/v1/clusters/local/anything";
        repeat(70, &gateway.api.with_token(&viewer.token), "GET", own_cluster, 403).await;
        repeat(70, &robot, "GET", "/healthz", 200).await;
        gateway.stop().await;
        assert!(!rotated.exists());
    }

    gateway.restart().await;
    for _ in 0..50 {
        editor.post(MAPS, &json!({"metadata": {"generateName": "real-"}})).await.ok();
    }
    gateway.stop().await;
    assert!(rotated.exists());
}

#[tokio::test]
async fn what_exceeds_its_share_of_the_log_is_kept_beside_it() {
    let mut gateway = Gateway::start().await;
    let viewer = gateway.user_with_role("ann", "viewer", "local").await;
    gateway.cluster("local").post(MAPS, &json!({"metadata": {"name": "a"}})).await.ok();
    repeat(200, &gateway.api.with_token(&viewer.token), "POST", "/fleets/all/api/v1/pods", 405).await;
    gateway.stop().await;
    let count = |file| records(&gateway, file).iter().filter(|record| record["code"] == 405).count();
    // The run may straddle two minutes.
    assert!((60..=120).contains(&count("audit.log")));
    assert_eq!(count("audit.log") + count("audit.log.refusals"), 200);

    let filler = |class| format!("{{\"path\":\"{}\",\"class\":\"{class}\"}}\n", "x".repeat(17 << 20));
    fs::write(gateway.data_dir().join("audit.log"), filler("refusal") + &filler("inquiry")).unwrap();
    gateway.restart().await;
    viewer.get(&format!("/history{MAPS}/a")).await.ok();
    viewer.delete(&format!("{MAPS}/a")).await.expect(403);
    gateway.cluster("local").delete(&format!("{MAPS}/a")).await.ok();
    gateway.stop().await;
    let last = ["audit.log", "audit.log.inquiries", "audit.log.refusals"].map(|file| {
        let record = records(&gateway, file).pop().unwrap();
        json!([record["user"], record["verb"], record["class"]])
    });
    let expected =
        json!([["admin", "delete", "action"], ["ann", "get", "inquiry"], ["ann", "delete", "refusal"]]);
    assert_eq!(json!(last), expected);
}

#[tokio::test]
async fn writes_of_unknown_outcome_stay_in_the_log_during_a_flood() {
    let (arrived, mut arrivals) = tokio::sync::mpsc::channel(1);
    let hang = async move || {
        arrived.send(()).await.unwrap();
        std::future::pending::<()>().await;
    };
    let routes = Router::new()
        .route(&format!("{MAPS}/hangs"), axum::routing::delete(hang))
        .route(&format!("{MAPS}/late"), axum::routing::delete(async || StatusCode::GATEWAY_TIMEOUT))
        .fallback(async || StatusCode::CONFLICT);
    let server = HttpsServer::start(routes, &[]).await;
    let gateway = Gateway::start().await;
    let far = gateway.add_kubernetes("far", &Api::new(&server.url, "token", &server.ca)).await;

    repeat(130, &far, "POST", MAPS, 409).await;
    far.delete(&format!("{MAPS}/late")).await.expect(504);
    let hanging = format!("{MAPS}/hangs");
    tokio::select! {
        answer = far.delete(&hanging) => panic!("{answer:?}"),
        _ = arrivals.recv() => {}
    }
    let deletes = eventually("both records", async || {
        let all = records(&gateway, "audit.log");
        let deletes = Vec::from_iter(all.into_iter().filter(|record| record["verb"] == "delete"));
        (deletes.len() == 2).then_some(deletes)
    })
    .await;
    let summary = Vec::from_iter(deletes.iter().map(|record| json!([record["code"], record["class"]])));
    assert_eq!(json!(summary), json!([[504, "action"], [499, "action"]]));
}

#[tokio::test]
async fn a_namespace_that_a_bcs_route_creates_has_its_own_record() {
    let mut gateway = Gateway::start().await;
    let definition = json!({
        "apiVersion": "v4", "kind": "CustomResourceDefinition", "metadata": {"name": "lamps.example.com"},
        "spec": {"group": "example.com", "version": "v1", "scope": "Namespaced", "names": {"kind": "Lamp", "plural": "lamps"}},
    });
    let post = async |caller: &Api, path: &str, body: &Value| {
        let request = caller.request("POST", &format!("/bcsapi/v4/scheduler/mesos/{path}"));
        Answer::to(request.header("BCS-ClusterID", "local").json(body)).await
    };
    post(&gateway.api, "customresourcedefinitions", &definition).await.ok();
    let ann = gateway.api.with_token(&gateway.user_with_role("ann", "editor", "local").await.token);
    for name in ["first", "second"] {
        let lamp = json!({"apiVersion": "example.com/v1", "kind": "Lamp", "metadata": {"name": name}});
        post(&ann, "customresources/example.com/v1/namespaces/shop/lamps", &lamp).await.ok();
    }
    gateway.stop().await;

    let mut anns = records(&gateway, "audit.log");
    anns.retain(|record| record["user"] == "ann");
    let summary =
        |record: &Value| json!(["verb", "cluster", "resource", "name", "code"].map(|field| &record[field]));
    let expected = [
        json!(["create", "local", "namespaces", "shop", 201]),
        json!(["create", "local", "lamps", "first", 201]),
        json!(["create", "local", "lamps", "second", 201]),
    ];
    assert_eq!(Vec::from_iter(anns.iter().map(summary)), expected);
    assert_eq!(anns[0].str_at(&["id"]), anns[1].str_at(&["id"]));
}

#[tokio::test]
async fn a_crash_loses_no_record_of_an_acknowledged_write() {
    let mut gateway = Gateway::start().await;
    for round in 0..3 {
        let name = format!("map-{round}");
        gateway.cluster("local").post(MAPS, &json!({"metadata": {"name": name}})).await.ok();
        gateway.kill();
        assert!(records(&gateway, "audit.log").iter().any(|record| record["name"] == name), "{name}");
        gateway.restart().await;
    }
}

#[tokio::test]
async fn the_log_says_who_was_given_what_and_what_was_taken_back() {
    let mut gateway = Gateway::start().await;
    let client = gateway.client();
    let token = client.run("token create --user ann --group shop").await.ok();
    client.run("cluster add spare --driver mesos").await.ok();
    for cluster in ["local", "spare"] {
        client.run(&format!("grant --user ann --role editor --clusterid {cluster}")).await.ok();
    }
    client.run("revoke --user ann --role editor --clusterid local").await.ok();
    client.run("cluster remove spare").await.ok();
    client.run("token revoke --user ann").await.ok();
    gateway.stop().await;

    let mut story = Vec::new();
    for record in records(&gateway, "audit.log") {
        assert!(!record.to_string().contains(token.trim()));
        for change in record.items_at(&["access"]) {
            story.push(format!(
                "{} {}",
                record.str_at(&["verb"]),
                change.as_str().unwrap().split_once(": ").unwrap().1
            ));
        }
    }
    let expected = [
        r#"create of user "ann" in the groups ["shop"]"#,
        r#"create user "ann" as editor on cluster local"#,
        r#"create user "ann" as editor on cluster spare"#,
        r#"delete user "ann" as editor on cluster local"#,
        r#"delete user "ann" as editor on cluster spare"#,
        r#"delete of user "ann" in the groups ["shop"]"#,
    ];
    assert_eq!(story, expected);
}
