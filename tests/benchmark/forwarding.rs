//! What the Kubernetes driver adds to a request that it only forwards.

use std::time::Duration;

use bcs_tests::{Api, Gateway, Reference};

use crate::connection::Connection;
use crate::load::{self, Call, Until, median, sorted};
use crate::objects::{self, WIDGETS};
use crate::watchers::Watcher;

pub(crate) const OBJECTS: usize = 100;
const WATCHES: usize = 2000;
const ROUNDS: usize = 5;

pub(crate) async fn run() {
    let reference = Reference::start_with_etcd(&[], &[]).await;
    let direct = reference.api();
    let gateway = Gateway::start().await;
    let forwarded = gateway.add_kubernetes("upstream", &direct).await;
    objects::define_widgets(&direct).await;
    objects::create_widgets(&direct, 0..OBJECTS).await;

    let mut added = Vec::new();
    let mut shares = Vec::new();
    for _ in 0..ROUNDS {
        let (through, straight) = get_latencies(&forwarded, &direct).await;
        added.push(through - straight);
        shares.push(share_of_throughput(&forwarded, &direct).await);
    }
    let added = sorted(added);
    let shares = sorted(shares);
    println!("Forwarding adds {:.2} ms to the median get (rounds: {added:.2?}).", median(&added));
    println!("It keeps {:.0}% of direct throughput (rounds: {shares:.0?}).", median(&shares));

    let version = objects::resource_version(&direct.get(&format!("{WIDGETS}/w{}", OBJECTS - 1)).await.bytes);
    let mut watches = Vec::new();
    for _ in 0..WATCHES {
        watches.push(Watcher::open(&forwarded, version).await);
    }
    let (through, straight) = get_latencies(&forwarded, &direct).await;
    println!("With {} watches open it adds {:.2} ms to {straight:.2} ms.", watches.len(), through - straight);
}

/// The median get through the gateway, and the median direct one. The two alternate, because kube-apiserver's own
/// speed drifts.
pub(crate) async fn get_latencies(forwarded: &Api, direct: &Api) -> (f64, f64) {
    let mut forwarded = Connection::open(forwarded).await;
    let mut direct = Connection::open(direct).await;
    let mut forwarded_times = Vec::new();
    let mut direct_times = Vec::new();
    for number in 0..1001 {
        forwarded_times.push(load::milliseconds(objects::get_widget(&mut forwarded, number % OBJECTS)).await);
        direct_times.push(load::milliseconds(objects::get_widget(&mut direct, number % OBJECTS)).await);
    }
    (median(&sorted(forwarded_times)), median(&sorted(direct_times)))
}

/// The percentage of direct throughput that forwarding keeps. These two alternate as well.
async fn share_of_throughput(forwarded: &Api, direct: &Api) -> f64 {
    let mut ours = 0.0;
    let mut theirs = 0.0;
    for _ in 0..4 {
        ours += get_rate(forwarded).await;
        theirs += get_rate(direct).await;
    }
    100.0 * ours / theirs
}

async fn get_rate(api: &Api) -> f64 {
    let get = async |connection: &mut Connection, call: Call| {
        objects::get_widget(connection, call.number % OBJECTS).await
    };
    load::rate(api, Until::Elapsed(Duration::from_secs(1)), get).await
}
