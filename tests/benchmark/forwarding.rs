//! What the Kubernetes driver adds to a request that it only forwards.

use bcs_tests::{Api, Gateway, Reference};

use crate::connection::Connection;
use crate::load::{self, A_WHILE, Turn, latencies, median};
use crate::objects::{self, WIDGETS};
use crate::watchers::Watcher;

const OBJECTS: usize = 100;
const WATCHES: usize = 2000;
const ROUNDS: usize = 5;

pub(crate) async fn run() {
    let reference = Reference::start_with_etcd(&[], &[]).await;
    let direct = reference.api();
    let gateway = Gateway::start().await;
    let forwarded = gateway.add_kubernetes("upstream", &direct).await;
    objects::define_widgets(&direct).await;
    objects::create_widgets(&direct, 0..OBJECTS).await;

    // The two take turns, because kube-apiserver's own speed drifts.
    let (mut added, mut shares) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        added.push(get_latency(&forwarded).await - get_latency(&direct).await);
        shares.push(100.0 * get_rate(&forwarded).await / get_rate(&direct).await);
    }
    added.sort_by(f64::total_cmp);
    shares.sort_by(f64::total_cmp);
    println!("Forwarding adds {:.2} ms to the median get (rounds: {added:.2?}).", median(&added));
    println!("It keeps {:.0}% of direct throughput (rounds: {shares:.0?}).", median(&shares));

    let before = get_latency(&forwarded).await;
    let version = objects::resource_version(&direct.get(&format!("{WIDGETS}/w{}", OBJECTS - 1)).await.bytes);
    let mut watches = Vec::new();
    for _ in 0..WATCHES {
        watches.push(Watcher::open(&forwarded, version).await);
    }
    let after = get_latency(&forwarded).await;
    println!("A forwarded get takes {before:.2} ms, and {after:.2} ms with {} watches open.", watches.len());
}

async fn get_latency(api: &Api) -> f64 {
    median(
        &latencies(api, 1001, async |connection, number| {
            objects::get_widget(connection, number % OBJECTS).await
        })
        .await,
    )
}

async fn get_rate(api: &Api) -> f64 {
    let get = async |connection: &mut Connection, turn: Turn| {
        objects::get_widget(connection, turn.number % OBJECTS).await
    };
    load::rate(api, A_WHILE, get).await
}
