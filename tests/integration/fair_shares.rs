//! What a request costs counts against its user and its cluster, and their excess falls on nobody else.
//!
//! The benchmark's part `neighbours` measures how long the others wait. Here they only have to get their answers.

use bcs_model::json::ValueExt;
use bcs_tests::{Answer, Api, Database, Gateway, Wire, until};
use futures_util::future::join_all;
use serde_json::{Value, json};
use sqlx::{Connection, PgConnection};

use crate::observability::metric;

const MAPS: &str = "/api/v1/namespaces/default/configmaps";

/// Each sort of memory in flight gets 16 MiB of this budget, and one party half of that.
const SMALL_BUDGET: [&str; 4] = ["--memory-budget", "64MiB", "--client-timeout", "10m"];

async fn of_limit(gateway: &Gateway, series: &str, limit: &str) -> u64 {
    metric(&gateway.api, &format!(r#"bcs_limit_{series}{{limit="{limit}"}}"#)).await as u64
}

fn large_map() -> Value {
    json!({"metadata": {"generateName": "a"}, "data": {"a": "x".repeat(1_000_000)}})
}

/// The same caller, on a connection that nothing else has filled.
fn reconnected(api: &Api) -> Api {
    Api::new(&api.url, &api.token, &api.ca)
}

#[track_caller]
fn assert_busy(answer: Answer, limit: &str) {
    assert_eq!(answer.header("retry-after"), ["1"]);
    let status = answer.expect(429);
    assert!(status.str_at(&["message"]).contains(limit), "{status}");
}

#[tokio::test]
async fn large_bodies_in_flight_count_against_their_sender() {
    let gateway = Gateway::builder().flags(&SMALL_BUDGET).start().await;
    let quiet = gateway.add_mesos("quiet").await;
    let ann = gateway.user_with_role("ann", "editor", "local").await;
    let stored = ann.post(MAPS, &large_map()).await.ok();

    let mut uploads = Vec::new();
    for _ in 0..4 {
        let mut wire = Wire::open(&ann).await;
        wire.begin("POST", MAPS, &["Content-Length: 2000000"]).await;
        wire.send(&" ".repeat(100_000)).await;
        uploads.push(wire);
    }
    until("the uploads to count", async || of_limit(&gateway, "used", "bytes_in_transit").await == 8_000_000)
        .await;
    assert_busy(ann.post(MAPS, &large_map()).await, "bytes_in_transit");
    assert_eq!(of_limit(&gateway, "refusals_total", "bytes_in_transit").await, 1);

    quiet.post(MAPS, &large_map()).await.ok();
    ann.post(MAPS, &json!({"metadata": {"name": "small"}})).await.ok();
    ann.delete(&format!("{MAPS}/{}", stored.name())).await.ok();

    drop(uploads);
    until("the room to come back", async || of_limit(&gateway, "used", "bytes_in_transit").await == 0).await;
    ann.post(MAPS, &large_map()).await.ok();
}

#[tokio::test]
async fn watchers_that_do_not_read_hold_no_more_than_their_share() {
    let gateway = Gateway::builder().flags(&SMALL_BUDGET).start().await;
    let local = gateway.cluster("local");
    let ann = gateway.user_with_role("ann", "viewer", "local").await;
    let mut stalled = Vec::new();
    for _ in 0..40 {
        stalled.push(reconnected(&ann).watch(MAPS).await);
    }
    let mut reader = reconnected(&local).watch(MAPS).await;

    let mut names = Vec::new();
    for _ in 0..20 {
        names.push(local.post(MAPS, &large_map()).await.ok().name().to_owned());
        assert_eq!(Some(reader.event().await["object"].name()), names.last().map(String::as_str));
    }
    let held = of_limit(&gateway, "used", "unsent_bytes").await;
    assert!((1..of_limit(&gateway, "capacity", "unsent_bytes").await).contains(&held), "{held}");

    // They have lost nothing by waiting.
    stalled.truncate(1);
    for name in names {
        assert_eq!(stalled[0].event().await["object"].name(), name);
    }
}

#[tokio::test]
async fn a_history_larger_than_the_budget_for_it_is_sent_whole() {
    let gateway = Gateway::builder().flags(&SMALL_BUDGET).start().await;
    let local = gateway.cluster("local");
    let path = format!("{MAPS}/{}", local.post(MAPS, &large_map()).await.ok().name());
    for count in 1..20 {
        local.merge(&path, &json!({"data": {"count": count.to_string()}})).await.ok();
    }
    let read = async |_| reconnected(&local).get(&format!("/history{path}")).await.ok();
    for history in join_all((0..3).map(read)).await {
        let counts =
            history.items_at(&["items"]).iter().map(|item| item.str_at(&["object", "data", "count"]));
        assert!(counts.skip(1).eq((1..20).map(|count| count.to_string())));
    }
    until("the room to come back", async || of_limit(&gateway, "used", "bytes_in_transit").await == 0).await;
}

#[tokio::test]
async fn a_list_of_an_earlier_revision_counts_the_objects_that_it_keeps_in_memory() {
    let gateway = Gateway::builder().flags(&SMALL_BUDGET).start().await;
    let local = gateway.cluster("local");
    let ann = gateway.user_with_role("ann", "viewer", "local").await;
    for _ in 0..20 {
        local.post(MAPS, &large_map()).await.ok();
    }
    let before = local.get(MAPS).await.ok();
    local.delete(MAPS).await.ok();
    let revision = before.str_at(&["metadata", "resourceVersion"]);
    let earlier = format!("{MAPS}?resourceVersion={revision}&resourceVersionMatch=Exact");

    let unread = reconnected(&ann).request("GET", &earlier).send().await.unwrap();
    assert_busy(ann.get(&earlier).await, "bytes_in_transit");
    assert!(unread.json::<Value>().await.unwrap() == before);
    until("the room to come back", async || ann.get(&earlier).await.code == 200).await;
}

#[tokio::test]
async fn a_fleet_refuses_a_get_whose_answers_pass_the_share_and_leaves_no_member_out() {
    let gateway = Gateway::builder().flags(&SMALL_BUDGET).start().await;
    gateway.create("Fleet", "everything", json!({"selector": {}})).await.ok();
    let mut map = large_map();
    map["metadata"] = json!({"name": "large"});
    let path = format!("/fleets/everything{MAPS}/large");
    gateway.cluster("local").post(MAPS, &map).await.ok();
    assert_eq!(gateway.api.get(&path).await.ok()["data"], map["data"]);

    for number in 0..12 {
        gateway.add_mesos(&format!("c{number}")).await.post(MAPS, &map).await.ok();
    }
    assert_busy(gateway.api.get(&path).await, "bytes_in_transit");
}

#[tokio::test]
async fn over_its_budget_the_gateway_unloads_unused_clusters_and_loses_nothing() {
    let gateway = Gateway::builder().flags(&SMALL_BUDGET).start().await;
    let local = gateway.cluster("local");
    let _watch = local.watch(MAPS).await;
    let unused = gateway.add_mesos("unused").await;
    for _ in 0..50 {
        unused.post(MAPS, &large_map()).await.ok();
    }
    until("the cluster to leave", async || of_limit(&gateway, "used", "object_memory").await < 1 << 20).await;
    assert_eq!(
        metric(&gateway.api, "bcs_store_views").await,
        3.0,
        "the registry, the heartbeats and the watched cluster"
    );
    assert_eq!(unused.get(MAPS).await.ok().items_at(&["items"]).len(), 50);
}

/// Makes reading a change's author wait for the advisory lock 1. Only history reads that, so nothing else is held up.
const GUARD_AUTHORS: &str = "ALTER TABLE log RENAME TO plain_log;
    CREATE FUNCTION guarded(author text) RETURNS text STABLE LANGUAGE plpgsql AS $$ BEGIN
        PERFORM pg_advisory_xact_lock_shared(1); RETURN author;
    END $$;
    CREATE VIEW log AS SELECT revision, version, token, written_at, operation, retention, cluster, key,
        guarded(author) AS author, key_id, cascade_id, body, changeset, message, origin, flags FROM plain_log";

/// The statements of other sessions that wait for a lock in this database.
async fn blocked_statements(database: &Database) -> String {
    let query = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() \
                 AND wait_event_type = 'Lock' AND query LIKE '%author%'";
    database.sql(query).await
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn slow_reads_of_history_take_a_share_of_the_connections_and_end_with_their_callers() {
    let database = Database::fresh().await;
    let flags = ["--queue-timeout", "100ms"];
    let gateway = Gateway::builder().database(&database).flags(&flags).start().await;
    let ann = gateway.user_with_role("ann", "admin", "local").await;
    let history = format!("/history{MAPS}");
    ann.post(MAPS, &json!({"metadata": {"name": "gone"}})).await.ok();
    ann.delete(&format!("{MAPS}/gone")).await.ok();
    database.sql(GUARD_AUTHORS).await;

    let mut locker = PgConnection::connect(&database.url).await.unwrap();
    sqlx::raw_sql("SELECT pg_advisory_lock(1)").execute(&mut locker).await.unwrap();
    let mut callers = Vec::new();
    for _ in 0..2 {
        let mut wire = Wire::open(&ann).await;
        wire.begin("GET", &history, &[]).await;
        callers.push(wire);
    }
    until("the statements to start", async || blocked_statements(&database).await == "2").await;
    assert_busy(ann.get(&history).await, "database_connections");
    assert_busy(ann.get("/changes").await, "database_connections");
    assert_busy(ann.under("@0s").get(MAPS).await, "database_connections");
    assert_busy(ann.post("/changesets/0123456789abcdef/revert", &json!({})).await, "database_connections");
    assert_busy(ann.post(&format!("{history}/gone"), &json!({})).await, "database_connections");

    drop(callers);
    until("the statements to end", async || blocked_statements(&database).await == "0").await;
    locker.close().await.unwrap();
    until("the connections to come back", async || ann.get(&history).await.code == 200).await;
}
