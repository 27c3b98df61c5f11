//! Replicas that write to one cluster, and steady updates over minutes.

use std::time::Duration;

use bcs_tests::{Database, Gateway};

use crate::connection::Connection;
use crate::load::{self, CONNECTIONS, Call, UNTIL_STEADY, Until};
use crate::objects;

pub(crate) async fn replicas() {
    let first = Gateway::on_postgres().await;
    objects::define_widgets(&first.cluster("local")).await;
    let replicas = [first.replica().await, first.replica().await, first];
    let write = async |(index, replica): (usize, &Gateway)| {
        let prefix = format!("r{index}-");
        let create = async |connection: &mut Connection, call: Call| {
            objects::create_widget(connection, &prefix, call.number).await
        };
        load::rate(&replica.cluster("local"), Until::Elapsed(Duration::from_secs(10)), create).await
    };
    let rates = load::all(replicas.iter().enumerate().map(write)).await;
    println!("Three replicas writing to one cluster: {rates:.0?} creates a second.");
    println!(
        "Three replicas patching one object: {:.0} patches a second in all.",
        hot_object_rate(&replicas).await
    );
}

async fn hot_object_rate(replicas: &[Gateway]) -> f64 {
    objects::create_widgets(&replicas[0].cluster("local"), 0..1).await;
    let write = async |(index, replica): (usize, &Gateway)| {
        let patch = async |connection: &mut Connection, call: Call| {
            // No counter repeats on any replica, so every patch is a change.
            objects::patch_widget(connection, 0, 1 + call.number * replicas.len() + index).await;
        };
        load::rate_over(CONNECTIONS / replicas.len(), &replica.cluster("local"), UNTIL_STEADY, patch).await
    };
    load::all(replicas.iter().enumerate().map(write)).await.iter().sum()
}

pub(crate) async fn steady(minutes: u64) {
    // Each connection has objects of its own, so every patch is a change and none is recomputed.
    const EACH: usize = 16;
    let database = Database::fresh().await;
    // The default of five minutes would leave compaction only half of the run.
    let gateway = Gateway::builder().database(&database).flags(&["--keep-changes", "1m"]).start().await;
    let api = gateway.cluster("local");
    objects::define_widgets(&api).await;
    objects::create_widgets(&api, 0..CONNECTIONS * EACH).await;
    println!("| Minute | Updates | Memory | Changes not yet compacted | Database |\n|--:|--:|--:|--:|--:|");
    for minute in 1..=minutes {
        let patch = async |connection: &mut Connection, Call { client, number }| {
            // The counter never repeats from one minute to the next.
            let counter = number + 1_000_000_000 * minute as usize;
            objects::patch_widget(connection, client * EACH + number % EACH, counter).await;
        };
        let rate = load::rate(&api, Until::Elapsed(Duration::from_secs(60)), patch).await;
        let size = database.sql("select pg_database_size(current_database()) / 1024 / 1024").await;
        let kept = database.sql("select max(revision - swept) from clusters").await;
        let memory = load::memory(&gateway.process);
        let kept = kept.trim();
        let size = size.trim();
        println!("| {minute} | {rate:.0}/s | {memory:.0} MiB | {kept} | {size} MiB |");
    }
}
