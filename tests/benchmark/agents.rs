//! What a tunnel adds to a request, and what a connected agent costs its gateway.

use std::time::{Duration, Instant};

use axum::body::Body;
use axum::http::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use bcs_model::json::ValueExt;
use bcs_net::Trust;
use bcs_tests::{Agent, Api, Gateway, Reference, until};
use bcs_tunnel::{AGENT_PATH, Dialer, Server};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::connection::Connection;
use crate::forwarding::{OBJECTS, get_latencies};
use crate::load::{self, latencies, median, sorted};
use crate::objects;

const ROUNDS: usize = 5;
const AGENTS: usize = 10_000;

/// The real agent, between the gateway and a real kube-apiserver.
pub(crate) async fn tunnel() {
    let reference = Reference::start_with_etcd(&[], &[]).await;
    let real = reference.api();
    objects::define_widgets(&real).await;
    objects::create_widgets(&real, 0..OBJECTS).await;
    let holder = Gateway::on_postgres().await;
    let other = holder.replica().await;
    let forwarded = holder.add_kubernetes("direct", &real).await;
    let _agent = Agent::connect(&holder.add_for_agents("edge", "").await, &real).await;
    until("the hop", async || other.cluster("edge").get("/version").await.code == 200).await;

    for (way, replica) in [("A tunnel", &holder), ("A hop and a tunnel together", &other)] {
        let mut added = Vec::new();
        for _ in 0..ROUNDS {
            let (through, without) = get_latencies(&replica.cluster("edge"), &forwarded).await;
            added.push(through - without);
        }
        let added = sorted(added);
        println!("{way}: {:.2} ms more than a forwarded get (rounds: {added:.2?}).", median(&added));
    }
}

/// Each agent has its own cluster, enrolment and connection. They are tasks of this process, and answer by themselves.
pub(crate) async fn many() {
    let gateway = Gateway::on_postgres().await;
    let api = &gateway.api;
    let at_start = load::memory(&gateway.process);
    let kib_each = || (load::memory(&gateway.process) - at_start) * 1024.0 / AGENTS as f64;
    let enrolling = stream::iter(0..AGENTS).map(|number| enrol(&gateway, number));
    let tokens: Vec<String> = enrolling.buffer_unordered(32).collect().await;
    until_all_are(api, "NoAgent").await;
    println!("{AGENTS} clusters with an enrolment each: {:.1} KiB each.", kib_each());

    let tls = Trust::from_base64(&BASE64_STANDARD.encode(&api.ca))
        .expect("the gateway's authority")
        .client_config(None);
    let url = format!("{}{AGENT_PATH}", api.url);
    let dial = |token| {
        Dialer { url: url.parse().expect("a URL"), token, tls: tls.clone(), proxy: None, address: None }
            .dial()
    };
    let start = Instant::now();
    let mut agents = JoinSet::new();
    let mut dialling = stream::iter(tokens).map(dial).buffer_unordered(64);
    while let Some(connection) = dialling.next().await {
        let answer = async |_, _| Ok(Response::new(Body::from(r#"{"gitVersion":"v1.34.3"}"#)));
        agents.spawn(Server::default().serve(connection.expect("a tunnel"), answer));
    }
    let connected = start.elapsed();
    until_all_are(api, "Ready").await;
    println!(
        "Their agents connected in {connected:.1?}, and all were shown as ready after {:.1?}.",
        start.elapsed()
    );

    let get = async |connection: &mut Connection, number| {
        _ = connection.get(&format!("/clusters/c{number}/version")).await
    };
    let times = latencies(api, AGENTS, get).await;
    println!(
        "A get from each in turn: {:.2} ms at the median, {:.2} ms at the 99th percentile.",
        median(&times),
        load::percentile_99(&times)
    );

    // This is long enough for two rounds of checks, and for saving when the clusters were seen.
    const REST: Duration = Duration::from_secs(70);
    let busy_before = processor_time(&gateway);
    tokio::time::sleep(REST).await;
    let share = 100.0 * (processor_time(&gateway) - busy_before).as_secs_f64() / REST.as_secs_f64();
    assert!(agents.try_join_next().is_none(), "a tunnel has ended");
    println!(
        "At rest: {:.1} KiB for each cluster with its agent, and {share:.0}% of a core for all.",
        kib_each()
    );
}

async fn enrol(gateway: &Gateway, number: usize) -> String {
    let id = format!("c{number}");
    gateway.create("Cluster", &id, json!({"driver": "kubernetes", "kubernetes": {"agent": true}})).await.ok();
    let token =
        gateway.create("Token", &id, json!({"user": "agent", "cluster": id, "agent": true})).await.ok();
    token.str_at(&["status", "token"]).to_owned()
}

async fn until_all_are(api: &Api, reason: &str) {
    let has_reason = |cluster: &&Value| {
        cluster["spec"]["driver"] == "kubernetes" && cluster["status"]["conditions"][0]["reason"] == reason
    };
    until("every cluster's status", async || {
        tokio::time::sleep(Duration::from_secs(2)).await;
        let clusters = api.get("/apis/gateway.bcs.io/v1/clusters").await.ok();
        clusters.items_at(&["items"]).iter().filter(has_reason).count() == AGENTS
    })
    .await;
}

fn processor_time(gateway: &Gateway) -> Duration {
    const TICK: Duration = Duration::from_millis(10);
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", gateway.process.id()))
        .expect("read the process's times");
    let user_and_system =
        stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<u32>().expect("a number"));
    TICK * user_and_system.sum::<u32>()
}
