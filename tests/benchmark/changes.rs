//! Changesets, reverts, the past, forks, the feed and a record, on Postgres.

use std::time::{Duration, Instant};

use bcs_model::json::ValueExt;
use bcs_tests::{Answer, Api, Gateway, Postgres, Reference, until};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::connection::Connection;
use crate::load::{self, Call, Until, median, median_time, memory, milliseconds, sorted};
use crate::objects::{self, WIDGETS};

const FORKED: usize = 100_000;
const CLUSTERS: usize = 100;
const CHANGES_PER_CLUSTER: usize = 1000;

pub(crate) async fn run() {
    let postgres = Postgres::start(&[]).await;
    let gateway = async || Gateway::builder().database(&postgres.database().await).start().await;
    changesets(&gateway().await).await;
    fork(&gateway().await).await;
    feed(&gateway().await).await;
    record(&gateway().await).await;
}

/// Creates widgets in one changeset. Returns its id, and the milliseconds of the request.
pub(crate) async fn commit(api: &Api, count: usize) -> (String, f64) {
    let item = |number| {
        format!(
            r#"{{"operation":"create","object":{}}}"#,
            objects::widget(&format!("w{number}"), number, None)
        )
    };
    let body = format!(r#"{{"items":[{}]}}"#, Vec::from_iter((0..count).map(item)).join(","));
    let start = Instant::now();
    let made =
        Answer::to(api.request("POST", "/changesets").header("content-type", "application/json").body(body))
            .await
            .ok();
    let time = start.elapsed().as_secs_f64() * 1e3;
    assert_eq!(made.items_at(&["items"]).iter().filter(|item| item["outcome"] == "created").count(), count);
    (made.str_at(&["changeset"]).to_owned(), time)
}

async fn changesets(gateway: &Gateway) {
    let api = gateway.cluster("local");
    objects::define_widgets(&api).await;
    for count in [1000, 10_000] {
        let mut commits = Vec::new();
        let mut reverts = Vec::new();
        for _ in 0..5 {
            let (id, time) = commit(&api, count).await;
            commits.push(time);
            reverts.push(
                milliseconds(async {
                    _ = api.post(&format!("/changesets/{id}/revert"), &json!({})).await.ok()
                })
                .await,
            );
            assert_eq!(api.get(WIDGETS).await.ok()["items"], json!([]));
        }
        let [commit, revert] = [commits, reverts].map(|times| median(&sorted(times)));
        println!(
            "A changeset of {count}: {commit:.0} ms, and its revert {revert:.0} ms. {:.0} MiB resident.",
            memory(&gateway.process)
        );
    }
}

async fn fork(gateway: &Gateway) {
    let api = gateway.cluster("local");
    objects::define_widgets(&api).await;
    let rate = objects::create_widgets(&api, 0..FORKED).await;
    println!("{FORKED} objects, created at {rate:.0} a second, take {:.0} MiB.", memory(&gateway.process));
    let then = Timestamp::now();
    let patch = async |connection: &mut Connection, Call { number, .. }| {
        objects::patch_widget(connection, number, FORKED + number).await
    };
    load::rate(&api, Until::Count(FORKED / 10), patch).await;

    let past = api.under(&format!("@{then}"));
    let get =
        median_time(async |_| objects::check_counter(&past.get(&format!("{WIDGETS}/w7")).await.bytes, 7))
            .await;
    let list = median(
        &load::latencies(&past, 3, async |connection, _| objects::list_widgets(connection, "", FORKED).await)
            .await,
    );
    println!("From before a tenth of them changed: a get takes {get:.1} ms, and a list {list:.0} ms.");

    for (name, at, counter) in [("now", Value::Null, FORKED + 7), ("then", json!(then), 7)] {
        let time =
            milliseconds(async { _ = api.post("/forks", &json!({"name": name, "at": at})).await.ok() }).await;
        let fork = gateway.cluster(name);
        objects::check_counter(&fork.get(&format!("{WIDGETS}/w7")).await.bytes, counter);
        objects::list_widgets(&mut Connection::open(&fork).await, "", FORKED).await;
        println!(
            "A fork of them as of {name}: {:.1} s. {:.0} MiB resident.",
            time / 1e3,
            memory(&gateway.process)
        );
    }
}

async fn feed(gateway: &Gateway) {
    let viewer = gateway.user("viewer", &[]).await;
    let tenant = gateway.user("tenant", &[]).await;
    gateway.create("Grant", "viewer", json!({"user": "viewer", "role": "viewer", "fleet": "all"})).await.ok();
    gateway
        .create(
            "Grant",
            "tenant",
            json!({"user": "tenant", "role": "viewer", "fleet": "all", "namespaces": ["quiet"]}),
        )
        .await
        .ok();
    for number in 0..CLUSTERS {
        let api = gateway.add_mesos(&format!("c{number}")).await;
        objects::define_widgets(&api).await;
        commit(&api, CHANGES_PER_CLUSTER).await;
    }
    for (who, api, expected) in [
        ("an administrator", &gateway.api, 100),
        ("a viewer", &viewer, 100),
        ("a tenant who may see none of it", &tenant, 0),
    ] {
        let page = async |_| {
            assert_eq!(
                api.get("/fleets/all/changes?since=1h").await.ok().items_at(&["items"]).len(),
                expected
            )
        };
        println!(
            "The last hour's first page over {CLUSTERS} clusters, for {who}: {:.0} ms.",
            median_time(page).await
        );
    }
}

async fn record(gateway: &Gateway) {
    let reference = Reference::start(&[]).await;
    let direct = reference.api();
    objects::define_widgets(&direct).await;
    let api = gateway.add_kubernetes("real", &direct).await;
    gateway.api.merge("/apis/gateway.bcs.io/v1/clusters/real", &json!({"spec": {"record": {}}})).await.ok();
    until("the record to begin", async || api.get("/changes").await.code == 200).await;

    for (prefix, way, writer) in [("direct", "directly", &direct), ("through", "through the gateway", &api)] {
        let create = async |connection: &mut Connection, Call { number, .. }| {
            objects::create_widget(connection, prefix, number).await
        };
        let rate = load::rate(writer, Until::Elapsed(Duration::from_secs(20)), create).await;
        objects::create_widget(&mut Connection::open(&direct).await, &format!("{prefix}-last"), 0).await;
        let last = format!("/history{WIDGETS}/{prefix}-last0");
        let lag =
            milliseconds(until("the last write to be recorded", async || api.get(&last).await.code == 200))
                .await;

        let count = direct.get(WIDGETS).await.ok().items_at(&["items"]).len();
        objects::list_widgets(&mut Connection::open(&api.under("@0s")).await, "", count).await;
        assert_eq!(api.get("/changes?limit=1").await.ok()["gaps"], Value::Null);
        println!(
            "Recording {rate:.0} creates a second, made {way}: it had them all {lag:.0} ms after the last."
        );
    }
}
