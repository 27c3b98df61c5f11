//! The same workload on kube-apiserver and on the gateway, each from a first start.

use std::cell::Cell;
use std::time::{Duration, Instant};

use bcs_tests::{Api, Gateway, Postgres, Process, Reference};
use clap::ValueEnum;

use crate::connection::Connection;
use crate::load::{self, CONNECTIONS, Call, UNTIL_STEADY, Until, latencies, median};
use crate::objects::{self, ROUTES, WIDGETS};
use crate::report::{Figure, Results, Unit};
use crate::{Arguments, chart, informer, lists, watchers};

const OBJECTS: usize = 10_000;
const SINGLE_CREATES: usize = 501;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Server {
    KubeApiserver,
    Postgres,
    Sqlite,
}

pub(crate) async fn run(arguments: &Arguments) {
    let servers = if arguments.servers.is_empty() { Server::value_variants() } else { &arguments.servers };
    let mut results = Results::default();
    for round in 1..=arguments.rounds {
        for &server in servers {
            eprintln!("round {round}: {server:?}");
            results.add(server, start_and_measure(server, arguments).await);
        }
    }
    results.print();
    if arguments.httproute.is_none() {
        println!("The HTTPRoute row was not run: it needs --httproute.");
    }
    if let Some(file) = &arguments.chart {
        std::fs::write(bcs_tests::repository().join(file), chart::draw(&results.ratios()))
            .expect("write the chart");
    }
}

async fn start_and_measure(server: Server, arguments: &Arguments) -> Vec<Figure> {
    if server == Server::KubeApiserver {
        let start = Instant::now();
        let reference = Reference::start_with_etcd(&[], &[]).await;
        return measure(server, &reference.api(), &reference.server, start.elapsed(), arguments).await;
    }
    let postgres = if server == Server::Postgres { Some(Postgres::start(&[]).await) } else { None };
    let builder = match &postgres {
        Some(postgres) => Gateway::builder().database(&postgres.database().await),
        None => Gateway::builder(),
    };
    let start = Instant::now();
    let gateway = builder.start().await;
    let api = gateway.cluster("local");
    api.get("/api/v1/namespaces/default").await.ok();
    measure(server, &api, &gateway.process, start.elapsed(), arguments).await
}

async fn measure(
    server: Server,
    api: &Api,
    process: &Process,
    start_up: Duration,
    arguments: &Arguments,
) -> Vec<Figure> {
    let mut figures = Vec::new();
    let mut note = |name, unit, value| {
        eprintln!("  {name}: {value:.2}");
        figures.push(Figure { name, unit, value });
    };
    note("First start to ready", Unit::Milliseconds, start_up.as_secs_f64() * 1e3);
    tokio::time::sleep(Duration::from_secs(2)).await;
    note("Memory, idle", Unit::Mebibytes, load::memory(process));

    objects::define_widgets(api).await;
    if let Some(file) = &arguments.httproute {
        objects::define_routes(api, file).await;
    }
    // kube-apiserver holds creates back while a definition is new.
    tokio::time::sleep(Duration::from_secs(5)).await;
    note("Creates, 64 connections", Unit::PerSecond, objects::create_widgets(api, 0..OBJECTS).await);

    // Read the objects that have just been created.
    let get = async |connection: &mut Connection, call: Call| {
        objects::get_widget(connection, call.number % OBJECTS).await
    };
    note("Gets, 64 connections", Unit::PerSecond, load::rate(api, UNTIL_STEADY, get).await);
    note("List of 10,000", Unit::Milliseconds, lists::whole(api, OBJECTS).await);
    let by_label = lists::selected(api, "labelSelector=shard%3Ds", OBJECTS / 100).await;
    note("Label selector, 100 of 10,000", Unit::Milliseconds, by_label);
    note("Memory with 10,000 objects", Unit::Mebibytes, load::memory(process));

    // Read them in the other ways that real clients do.
    let by_field = lists::selected(api, "fieldSelector=spec.node%3Dn", OBJECTS / 100).await;
    note("Field selector, 100 of 10,000", Unit::Milliseconds, by_field);
    note("List of 10,000 as a Table", Unit::Milliseconds, lists::as_table(api, OBJECTS).await);
    note("List of 10,000, metadata only", Unit::Milliseconds, lists::as_metadata(api, OBJECTS).await);
    note("Page of 500 from 10,000", Unit::Milliseconds, lists::first_page(api).await);

    // Measure the other writes, and then watches.
    let creates = latencies(api, SINGLE_CREATES, async |connection, number| {
        objects::create_widget(connection, "one", number).await
    });
    note("One client's create, median", Unit::Milliseconds, median(&creates.await));
    note("Updates, 64 connections", Unit::PerSecond, update_rate(api).await);
    let patch = async |connection: &mut Connection, call: Call| {
        objects::patch_widget(connection, CONNECTIONS + call.client, OBJECTS + call.number).await;
    };
    note("Merge patches, 64 connections", Unit::PerSecond, load::rate(api, UNTIL_STEADY, patch).await);
    let apply = async |connection: &mut Connection, Call { client, number }| {
        let name = format!("applied{client}");
        let answer =
            connection.apply(&format!("{WIDGETS}/{name}"), objects::widget(&name, number, None)).await;
        objects::check_counter(&answer, number);
    };
    note("Applies, 64 connections", Unit::PerSecond, load::rate(api, UNTIL_STEADY, apply).await);
    if arguments.httproute.is_some() {
        note(
            "HTTPRoute applies, 64 connections",
            Unit::PerSecond,
            load::rate(api, UNTIL_STEADY, apply_route).await,
        );
    }
    note("Events delivered to 200 watchers", Unit::PerSecond, watchers::delivery_rate(api).await);

    // The remaining rows need exactly the first 10,000 objects again.
    objects::delete_widgets(api, "one", SINGLE_CREATES).await;
    objects::delete_widgets(api, "applied", CONNECTIONS).await;
    note("Informer: 10,000, then 1,000 updates", Unit::Milliseconds, informer::time(api, OBJECTS).await);

    // Changes to the definition come last, because they could slow any row after them.
    let annotated = lists::after_annotation(api, OBJECTS).await;
    note("List after annotating the CRD", Unit::Milliseconds, annotated);
    lists::add_default(api).await;
    if server == Server::KubeApiserver {
        // It is still busy with replacing the kind's cache.
        tokio::time::sleep(Duration::from_secs(3)).await;
    }
    note("List after a change of schema", Unit::Milliseconds, lists::with_new_default(api, OBJECTS).await);
    figures
}

/// Each connection replaces one object over and over, from the version in its last answer.
async fn update_rate(api: &Api) -> f64 {
    let versions = vec![Cell::new(0); CONNECTIONS];
    let read = async |connection: &mut Connection, Call { number, .. }| {
        versions[number]
            .set(objects::resource_version(&connection.get(&format!("{WIDGETS}/w{number}")).await));
    };
    load::rate(api, Until::Count(CONNECTIONS), read).await;
    let update = async |connection: &mut Connection, Call { client, number }| {
        let name = format!("w{client}");
        let counter = OBJECTS + number;
        let object = objects::widget(&name, counter, Some(versions[client].get()));
        let answer = connection.put(&format!("{WIDGETS}/{name}"), object).await;
        objects::check_counter(&answer, counter);
        versions[client].set(objects::resource_version(&answer));
    };
    load::rate(api, UNTIL_STEADY, update).await
}

async fn apply_route(connection: &mut Connection, Call { client, number }: Call) {
    let name = format!("route{client}");
    let answer = connection.apply(&format!("{ROUTES}/{name}"), objects::route(&name, number)).await;
    let expected = format!(r#""value":"n{number}""#);
    assert!(memchr::memmem::find(&answer, expected.as_bytes()).is_some(), "{}", answer.escape_ascii());
}
