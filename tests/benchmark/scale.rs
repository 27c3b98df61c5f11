//! The gateway on Postgres with many clusters, many definitions and many objects.

use std::time::Duration;

use bcs_tests::{Api, Gateway};
use serde_json::json;

use crate::connection::Connection;
use crate::load::{self, latencies, median};
use crate::objects::{self, DEFINITIONS};

/// How many creates are timed for one figure.
const PROBES: usize = 501;

pub(crate) async fn clusters() {
    const CLUSTERS: usize = 10_000;
    let gateway = Gateway::on_postgres().await;
    let before = load::memory(&gateway.process);
    let kib_each = || (load::memory(&gateway.process) - before) * 1024.0 / CLUSTERS as f64;
    let create = async |connection: &mut Connection, number| {
        let metadata = json!({"name": format!("c{number}")});
        let cluster = json!({"apiVersion": "gateway.bcs.io/v1", "kind": "Cluster", "metadata": metadata, "spec": {"driver": "mesos"}});
        connection.post("/apis/gateway.bcs.io/v1/clusters", cluster.to_string()).await;
    };
    let created = latencies(&gateway.api, CLUSTERS, create).await;
    println!("{CLUSTERS} clusters: created in {}, and {:.1} KiB each at rest.", spread(&created), kib_each());
    let first_use = async |connection: &mut Connection, number| {
        connection.get(&format!("/clusters/c{number}/api/v1/namespaces/default")).await;
    };
    let used = latencies(&gateway.api, CLUSTERS, first_use).await;
    println!(
        "Their first requests: {}, and {:.1} KiB each while all are in memory.",
        spread(&used),
        kib_each()
    );
}

pub(crate) async fn definitions() {
    const MANY: usize = 1000;
    let gateway = Gateway::on_postgres().await;
    let api = gateway.cluster("local");
    objects::define_widgets(&api).await;
    objects::create_widgets(&api, 0..1).await;
    let probe = async |prefix| {
        let get = latencies(&api, 1001, async |connection, _| objects::get_widget(connection, 0).await).await;
        format!(
            "a get takes {:.2} ms and a create {:.2} ms",
            median(&get),
            create_latency(&api, prefix).await
        )
    };
    println!("With 1 definition {}.", probe("few").await);
    let define = async |connection: &mut Connection, number| {
        connection.post(DEFINITIONS, objects::definition(&format!("Kind{number}")).to_string()).await;
    };
    let defined = latencies(&api, MANY, define).await;
    println!("With {MANY} more, created in {}, {}.", spread(&defined), probe("many").await);
}

pub(crate) async fn growth() {
    const LISTS: usize = 50;
    let gateway = Gateway::on_postgres().await;
    let api = gateway.cluster("local");
    objects::define_widgets(&api).await;
    println!(
        "| Objects | One create | Full list | Memory | Peak during {LISTS} lists at once |\n|--:|--:|--:|--:|--:|"
    );
    let mut count = 0;
    for size in [10_000, 50_000, 100_000] {
        objects::create_widgets(&api, count..size - PROBES).await;
        let create = create_latency(&api, &format!("at{size}-")).await;
        count = size;
        let list = async |connection: &mut Connection| objects::list_widgets(connection, "", size).await;
        let list_time = median(&latencies(&api, 5, async |connection, _| list(connection).await).await);
        let memory = load::memory(&gateway.process);

        // Sample the memory for as long as many lists run at once.
        let mut peak = memory;
        let sample = async {
            loop {
                peak = peak.max(load::memory(&gateway.process));
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        let lists = load::all((0..LISTS).map(async |_| list(&mut Connection::open(&api).await).await));
        tokio::select! { _ = lists => {}, _ = sample => {} }
        println!("| {size} | {create:.2} ms | {list_time:.0} ms | {memory:.0} MiB | {peak:.0} MiB |");
    }
}

/// The median time of one client's create.
async fn create_latency(api: &Api, prefix: &str) -> f64 {
    let create =
        async |connection: &mut Connection, number| objects::create_widget(connection, prefix, number).await;
    median(&latencies(api, PROBES, create).await)
}

/// The median and the 99th percentile of sorted times.
fn spread(sorted: &[f64]) -> String {
    format!("{:.1} ms (99th percentile {:.1} ms)", median(sorted), load::percentile_99(sorted))
}
