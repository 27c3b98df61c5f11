//! How long a test control plane takes to start and to stop: envtest's own, and `bcs-gateway envtest`.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::time::Instant;

use bcs_tests::{Scratch, TestControlPlane, Tool, installed};

use crate::load::{median, sorted};

const ROUNDS: usize = 9;

pub(crate) async fn run() {
    let stock = Scratch::default();
    for program in ["etcd", "kube-apiserver"] {
        symlink(installed(program), stock.path().join(program)).expect("link a program");
    }
    let drop_in = Scratch::default();
    let gateway = Tool::new(env!("CARGO_BIN_EXE_gateway-under-test").into());
    gateway.run(&format!("envtest {}", drop_in.path().display())).await.ok();

    println!("| Control plane | Start (range) | Stop |");
    println!("|---|--:|--:|");
    for (name, assets) in [("etcd and kube-apiserver", stock), ("`bcs-gateway envtest`", drop_in)] {
        let mut rounds = Vec::new();
        for _ in 0..ROUNDS {
            rounds.push(start_and_stop(assets.path()).await);
        }
        let starts = sorted(rounds.iter().map(|(start, _)| *start));
        let stop = median(&sorted(rounds.iter().map(|(_, stop)| *stop)));
        let [least, most] = [starts[0], starts[ROUNDS - 1]];
        println!("| {name} | {:.0} ms ({least:.0}–{most:.0}) | {stop:.0} ms |", median(&starts));
    }
}

/// The milliseconds until both programs are healthy, and those from SIGTERM until both have ended.
async fn start_and_stop(assets: &Path) -> (f64, f64) {
    let milliseconds_since = |moment: Instant| moment.elapsed().as_secs_f64() * 1000.0;
    let starting = Instant::now();
    let mut plane = TestControlPlane::start(assets, &[]).await;
    let start = milliseconds_since(starting);
    plane.caller("admin", "system:masters").get("/api/v1/namespaces").await.ok();
    let stopping = Instant::now();
    plane.stop().await;
    (start, milliseconds_since(stopping))
}
