//! Agents and replicas are killed and stopped under load, with readers that have stopped reading.
//!
//! The cluster is a stand-in, because it has to count how often each write arrives.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::routing::get;
use bcs_tests::{Agent, Answer, Api, Balancer, Gateway, HttpsServer, Wire, setting, until};
use fastrand::Rng;
use futures_util::future::join_all;
use futures_util::stream;
use tokio::time::sleep;

use crate::agents::changed;
use crate::forwarding::at;
use crate::observability::metric;

const MAPS: &str = "/api/v1/namespaces/a/configmaps";
const LOG: &str = "/api/v1/namespaces/a/pods/b/log";
/// The promise: after a fault, every replica that is up serves the cluster again within this time.
const RECOVERY: Duration = Duration::from_secs(2);
const STALLED_READERS: usize = 12;

#[derive(Default)]
struct Cluster {
    /// How often each write has arrived, by its body.
    arrivals: Mutex<HashMap<String, u32>>,
    log_chunks: AtomicUsize,
}

#[derive(Clone, Copy, Debug)]
enum Fault {
    KillHolder,
    StopHolder,
    /// The only agent is killed, and started again.
    KillAgent,
    /// A second agent starts, and the first is killed.
    KillOneOfTwoAgents,
    StopOneOfTwoAgents,
}

async fn write(State(cluster): State<Arc<Cluster>>, body: String) -> &'static str {
    *cluster.arrivals.lock().unwrap().entry(body).or_default() += 1;
    // A fault now finds writes that have arrived and have no answer yet.
    sleep(Duration::from_millis(30)).await;
    "{}"
}

async fn endless_log(State(cluster): State<Arc<Cluster>>) -> Body {
    Body::from_stream(stream::repeat_with(move || {
        cluster.log_chunks.fetch_add(1, Ordering::Relaxed);
        Ok::<_, Infallible>(Bytes::from_static(&[b'x'; 16 << 10]))
    }))
}

/// Sends writes that all differ, and notes each one's code. A write without an answer has none.
async fn write_forever(api: &Api, writer: usize, codes: &Mutex<HashMap<String, Option<u16>>>) {
    for number in 0.. {
        let body = format!("{writer}-{number}");
        let code =
            Answer::try_to(api.request("POST", MAPS).body(body.clone())).await.ok().map(|answer| answer.code);
        codes.lock().unwrap().insert(body, code);
        if code != Some(200) {
            sleep(Duration::from_millis(20)).await;
        }
    }
}

/// Waits until these replicas all take a write, and returns how long that took.
async fn until_served(apis: impl Iterator<Item = &Api>) -> Duration {
    let start = Instant::now();
    let takes_a_write = async |api: &Api| {
        Answer::try_to(api.request("PUT", "/api").body("")).await.is_ok_and(|answer| answer.code == 200)
    };
    join_all(apis.map(|api| until("service", async move || takes_a_write(api).await))).await;
    start.elapsed()
}

async fn tunnels_at(replica: &Gateway) -> f64 {
    metric(&replica.api, r#"bcs_cluster_agents{cluster="far"}"#).await
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Postgres"]
async fn killed_agents_and_replicas_repeat_no_write_and_service_returns() {
    let cluster = Arc::new(Cluster::default());
    let routes = Router::new()
        .route(MAPS, axum::routing::post(write))
        .route(LOG, get(endless_log))
        .fallback(async || "{}");
    let server = HttpsServer::start(routes.with_state(cluster.clone()), &[]).await;
    let upstream = at(&server, "");
    let first = Gateway::on_postgres().await;
    let (second, third) = tokio::join!(first.replica(), first.replica());
    let mut replicas = [first, second, third];
    let apis = Vec::from_iter(replicas.iter().map(|replica| replica.cluster("far")));
    let balancer = Balancer::start(&replicas).await;
    let config = changed(&replicas[0].add_for_agents("far", "").await, "gateway", &balancer.url);
    let mut agent = Agent::connect(&config, &upstream).await;
    until_served(apis.iter()).await;

    // Readers stop reading at every replica, until the cluster can send them nothing more. Requests must still pass,
    // and before the gateway gives those readers up.
    let mut stalled = Vec::new();
    for api in apis.iter().cycle().take(STALLED_READERS) {
        let mut wire = Wire::open(api).await;
        wire.begin("GET", &format!("{LOG}?follow=true"), &[]).await;
        assert_eq!(wire.answer().await.0, 200);
        stalled.push(wire);
    }
    until("the logs to back up", async || {
        let before = cluster.log_chunks.load(Ordering::Relaxed);
        sleep(Duration::from_millis(300)).await;
        cluster.log_chunks.load(Ordering::Relaxed) == before
    })
    .await;
    assert!(until_served(apis.iter()).await < RECOVERY);
    drop(stalled);

    let codes = Mutex::default();
    let writers = join_all(
        apis.iter().cycle().take(9).enumerate().map(|(writer, api)| write_forever(api, writer, &codes)),
    );
    let torment = async {
        use Fault::*;
        let mut faults = [KillHolder, StopHolder, KillAgent, KillOneOfTwoAgents, StopOneOfTwoAgents];
        let mut random = Rng::with_seed(setting("SEED", 4));
        random.shuffle(&mut faults);
        let mut slowest = Duration::ZERO;
        for fault in faults.into_iter().cycle().take(setting("FAULTS", 10)) {
            // A tunnel that ends at once counts as part of the outage before it.
            sleep(Duration::from_millis(random.u64(1000..1300))).await;
            let held = join_all(replicas.iter().map(tunnels_at)).await;
            let holder = held.iter().position(|tunnels| *tunnels > 0.0).unwrap();
            let mut down = None;
            match fault {
                KillHolder => replicas[*down.insert(holder)].kill(),
                StopHolder => _ = replicas[*down.insert(holder)].stop().await,
                KillAgent => agent.restart(),
                KillOneOfTwoAgents => agent = Agent::connect(&config, &upstream).await,
                StopOneOfTwoAgents => {
                    let mut first = std::mem::replace(&mut agent, Agent::connect(&config, &upstream).await);
                    first.process.signal("TERM");
                    assert!(first.process.wait().await.success());
                }
            }
            let up = apis.iter().enumerate().filter(|(index, _)| Some(*index) != down);
            let outage = until_served(up.map(|(_, api)| api)).await;
            assert!(outage < RECOVERY, "{fault:?} took {outage:?}");
            slowest = slowest.max(outage);
            if let Some(down) = down {
                assert!(!replicas[down].log().contains("panicked"));
                replicas[down].restart().await;
            }
        }
        slowest
    };
    let slowest = tokio::select! {
        slowest = torment => slowest,
        _ = writers => panic!("writers never stop"),
    };

    let arrivals = cluster.arrivals.lock().unwrap();
    let codes = codes.into_inner().unwrap();
    assert_eq!(arrivals.iter().find(|(_, times)| **times > 1), None);
    for (write, code) in &codes {
        match code {
            Some(200) => assert!(arrivals.contains_key(write), "{write} was acknowledged and never arrived"),
            Some(503) => assert!(!arrivals.contains_key(write), "{write} was refused and yet arrived"),
            Some(504) | None => {}
            Some(other) => panic!("{write} got {other}"),
        }
    }
    let count = |code| codes.values().filter(|other| **other == Some(code)).count();
    assert!(count(504) > 0, "no fault met a write in flight");
    println!(
        "{} writes, {} refused, {} of unknown outcome; service was back within {slowest:?}",
        count(200),
        count(503),
        count(504)
    );
}
