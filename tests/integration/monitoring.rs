//! What docs/operations.md says of metrics and of an outage, beyond what `observability` shows.

use std::collections::BTreeSet;
use std::fs;

use bcs_tests::{Api, Database, Gateway, Postgres, repository, until};
use regex::Regex;
use serde_json::json;
use sqlx::{Connection, PgConnection};

use crate::observability::metric;

const CONFIG_MAPS: &str = "/api/v1/namespaces/default/configmaps";

async fn comes_to(api: &Api, series: &str, is_reached: impl Fn(f64) -> bool) {
    until(series, async || is_reached(metric(api, series).await)).await;
}

#[tokio::test]
async fn the_manual_lists_every_metric() {
    let gateway = Gateway::start().await;
    gateway.add_kubernetes("itself", &gateway.cluster("local")).await;
    gateway.add_for_agents("far", "").await;
    crate::cluster_status::until_status(&gateway, "itself", "Ready").await;

    let names = |pattern: &str, text: &str| -> BTreeSet<String> {
        Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
    };
    let page = gateway.api.get("/metrics").await.ok();
    let served = names(r"(?m)^bcs_(\w+?)(?:_bucket|_sum|_count)?[ {]", page.as_str().unwrap());
    let manual = fs::read_to_string(repository().join("docs/operations.md")).unwrap();
    assert_eq!(served, names(r"`([a-z]+_\w+)[`{]", manual.split_once("| Series").unwrap().1));
}

#[tokio::test]
async fn a_watcher_that_stops_reading_shows_as_lag() {
    let gateway = Gateway::start().await;
    let local = gateway.cluster("local");
    let watch = local.watch(CONFIG_MAPS).await;
    let batches = "bcs_store_commit_batches_total";
    let before = metric(&gateway.api, batches).await;
    let mut writes = 0.0_f64;
    // Another connection, since the watch fills its own.
    let other = Api::new(&gateway.api.url, &gateway.api.token, &gateway.api.ca);
    let large = json!({"metadata": {"generateName": "a"}, "data": {"a": "x".repeat(500_000)}});
    while metric(&other, "bcs_store_watch_lag").await < 2.0 {
        assert!(writes < 100.0, "no buffer is that large");
        other.under("/clusters/local").post(CONFIG_MAPS, &large).await.ok();
        writes += 1.0;
    }
    assert!(metric(&other, batches).await >= before + writes);
    drop(watch);
    comes_to(&other, "bcs_store_watch_lag", |lag| lag == 0.0).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_transaction_that_blocks_compaction_shows_as_backlog_and_by_its_age() {
    let database = Database::fresh().await;
    let gateway = Gateway::builder().database(&database).flags(&["--keep-changes", "0s"]).start().await;
    let local = gateway.cluster("local");
    let secrets = "/api/v1/namespaces/default/secrets";
    local.post(secrets, &json!({"metadata": {"name": "a"}})).await.ok();
    let mut blocker = PgConnection::connect(&database.url).await.unwrap();
    sqlx::raw_sql("BEGIN; SELECT FROM log FOR SHARE").execute(&mut blocker).await.unwrap();
    local.delete(&format!("{secrets}/a")).await.ok();

    let signs = ["bcs_store_compaction_backlog", "bcs_store_oldest_snapshot_seconds"];
    for series in signs {
        comes_to(&gateway.api, series, |level| level > 0.0).await;
    }
    blocker.close().await.unwrap();
    for series in signs {
        comes_to(&gateway.api, series, |level| level == 0.0).await;
    }
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn watches_and_cached_reads_outlast_the_database_and_no_replica_starts_without_it() {
    let mut postgres = Postgres::start(&[]).await;
    let builder = Gateway::builder().database(&postgres.database().await);
    let gateway = builder.clone().start().await;
    let local = gateway.cluster("local");
    let object = json!({"metadata": {"name": "a"}});
    let mut watch = local.watch(&format!("{CONFIG_MAPS}?fieldSelector=metadata.name=a")).await;

    postgres.crash();
    // A connection in recent use is not tested first, and a write sent down it is of unknown outcome.
    tokio::time::sleep(std::time::Duration::from_millis(300)).await;
    comes_to(&gateway.api, "bcs_database_up", |up| up == 0.0).await;
    local.get(&format!("{CONFIG_MAPS}?resourceVersion=0")).await.ok();
    gateway.create("Fleet", "new", json!({"selector": {}})).await.expect(503);
    local.post(CONFIG_MAPS, &object).await.expect(503);
    assert!(builder.try_start().await.unwrap_err().contains("the database is unavailable"));

    postgres.restart().await;
    until("a write", async || local.post(CONFIG_MAPS, &object).await.code == 201).await;
    assert_eq!(watch.event().await["type"], "ADDED");
}
