//! A kube-rs informer over HTTP/2, as an operator runs one.

use std::cell::Cell;
use std::pin::pin;
use std::time::Instant;

use axum::extract::Request;
use axum::handler::HandlerWithoutStateExt;
use axum::http::{Response, Version};
use bcs_tests::{Api, PATIENCE};
use futures_util::StreamExt;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::runtime::reflector::ObjectRef;
use kube::runtime::reflector::store::Writer;
use kube::runtime::watcher::{Config, Event};
use kube::runtime::{reflector, watcher};

use crate::connection::Connection;
use crate::load::{self, Call, Until};
use crate::objects;

const UPDATES: usize = 1000;
/// No widget has had this counter before, so each patch to it is a change.
const COUNTER: usize = 1_000_000_000;

/// The milliseconds that an informer takes to hold all `count` widgets, and then to see updates as they are made.
pub(crate) async fn time(api: &Api, count: usize) -> f64 {
    let kind = ApiResource::from_gvk(&GroupVersionKind::gvk("bench.example.com", "v1", "Widget"));
    let widgets = kube::Api::<DynamicObject>::default_namespaced_with(client(api), &kind);
    let writer = Writer::new(kind.clone());
    let cache = writer.as_reader();
    let mut events = pin!(reflector(writer, watcher(widgets, Config::default())));
    let mut next_event = async || {
        let event = tokio::time::timeout(PATIENCE, events.next()).await.expect("an event in time");
        event.expect("an informer never ends").expect("an event")
    };

    let sync = load::milliseconds(async { while !matches!(next_event().await, Event::InitDone) {} }).await;
    assert_eq!(cache.len(), count, "objects in the informer's cache");

    // The clock starts at the first patch, so that it leaves out the writers' handshakes.
    let start = Cell::new(Instant::now());
    let patch = async |connection: &mut Connection, Call { number, .. }| {
        if number == 0 {
            start.set(Instant::now());
        }
        objects::patch_widget(connection, number, COUNTER).await;
    };
    let see_updates = async {
        for _ in 0..UPDATES {
            let event = next_event().await;
            assert!(matches!(event, Event::Apply(_)), "{event:?}");
        }
    };
    tokio::join!(load::rate(api, Until::Count(UPDATES), patch), see_updates);
    let updates = start.get().elapsed().as_secs_f64() * 1e3;

    for number in 0..UPDATES {
        let name = ObjectRef::new_with(&format!("w{number}"), kind.clone()).within("default");
        assert_eq!(cache.get(&name).expect("a cached widget").data["spec"]["counter"], COUNTER, "{name}");
    }
    eprintln!("  The informer's sync: {sync:.2}, and its updates: {updates:.2}");
    sync + updates
}

/// kube's own client speaks only HTTP/1.1, so this one sends its requests through `api`. An informer makes only gets.
fn client(api: &Api) -> kube::Client {
    let api = Api::new(&api.url, &api.token, &api.ca);
    let send = move |request: Request| {
        let path = request.uri().path_and_query().expect("a path").as_str();
        let sent = api.request(request.method().as_str(), path).headers(request.headers().clone()).send();
        async move {
            let response = sent.await.expect("an answer");
            assert_eq!(response.version(), Version::HTTP_2);
            Response::from(response)
        }
    };
    kube::Client::new(send.into_service(), "default")
}
