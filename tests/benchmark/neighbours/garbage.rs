//! Loads on a cluster's background work, and how long its other garbage waits meanwhile.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use axum::Router;
use base64::prelude::{BASE64_STANDARD, Engine};
use bcs_model::json::ValueExt;
use bcs_tests::{Api, HttpsServer, until};
use reqwest::StatusCode;
use serde_json::{Value, json};

use super::tenant::{Turn, timed};
use crate::caller::Caller;
use crate::connection::Connection;
use crate::load::{self, Call, Until};
use crate::objects::{self, CONFIG_MAPS, WIDGETS};

const DOOMED_NAMESPACE: &str = "/api/v1/namespaces/doomed";
const DOOMED_WIDGETS: &str = "/apis/bench.example.com/v1/namespaces/doomed/widgets";
const DOOMED_OBJECTS: usize = 50_000;
/// The ConfigMap that owns the widgets which the webhook guards.
const GUARDED_OWNER: &str = "owner-of-widgets";
/// This is more than the cluster deletes at a time.
const GUARDED_OBJECTS: usize = 200;

/// A webhook that accepts calls and never answers.
pub(super) struct SilentWebhook {
    server: HttpsServer,
    calls: Arc<AtomicUsize>,
}

impl SilentWebhook {
    pub(super) async fn start() -> Self {
        let calls = Arc::new(AtomicUsize::new(0));
        let counter = calls.clone();
        let ignore = move || {
            counter.fetch_add(1, Ordering::Relaxed);
            std::future::pending::<()>()
        };
        Self { server: HttpsServer::start(Router::new().fallback(ignore), &[]).await, calls }
    }

    fn calls(&self) -> usize {
        self.calls.load(Ordering::Relaxed)
    }
}

pub(super) async fn fill_namespace(admin: &Api) {
    objects::define_widgets(admin).await;
    admin.post("/api/v1/namespaces", &json!({"metadata": {"name": "doomed"}})).await.ok();
    let create = async |connection: &mut Connection, Call { number, .. }| {
        let widget = objects::widget(&format!("w{number}"), number, None);
        objects::check_counter(&connection.post(DOOMED_WIDGETS, widget).await, number);
    };
    load::rate(admin, Until::Count(DOOMED_OBJECTS), create).await;
}

pub(super) async fn delete_namespace(turn: &Turn<'_>) -> String {
    // An editor may not delete a namespace, so the administrator does. The other garbage is the editor's.
    let admin = Caller::new(&turn.admin, turn.refusals);
    let is_over = Cell::new(false);
    let delete = async {
        objects::check_name(&admin.delete(DOOMED_NAMESPACE).await?, "doomed");
        wait_until_gone(&admin, DOOMED_NAMESPACE).await?;
        let left = admin.get(DOOMED_WIDGETS).await?;
        assert_eq!(objects::counter(&left), None, "a widget outlived its namespace");
        Some(())
    };
    let deletion = async {
        let time = timed(delete).await;
        is_over.set(true);
        time
    };
    let (deletion, other) = tokio::join!(deletion, other_garbage(turn, || is_over.get()));
    format!("the deletion {deletion}; {other}")
}

pub(super) async fn store_guarded_dependents(admin: &Api, webhook: &SilentWebhook) {
    objects::define_widgets(admin).await;
    let owner = admin.post(CONFIG_MAPS, &json!({"metadata": {"name": GUARDED_OWNER}})).await.ok();
    for number in 0..GUARDED_OBJECTS {
        let widget = objects::widget(&format!("w{number}"), number, None);
        let mut widget: Value = serde_json::from_str(&widget).expect("a widget");
        widget["metadata"]["ownerReferences"] = references_to(&owner);
        admin.post(WIDGETS, &widget).await.ok();
    }

    let address = json!({"url": webhook.server.url, "caBundle": BASE64_STANDARD.encode(&webhook.server.ca)});
    let rule = json!({"operations": ["DELETE"], "apiGroups": ["bench.example.com"], "apiVersions": ["v1"], "resources": ["widgets"]});
    let configuration = json!({"metadata": {"name": "silent"}, "webhooks": [{
        "name": "silent.example.com", "clientConfig": address, "rules": [rule],
        "sideEffects": "None", "admissionReviewVersions": ["v1"], "timeoutSeconds": 30,
    }]});
    admin
        .post("/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", &configuration)
        .await
        .ok();
}

pub(super) async fn delete_guarded_dependents(turn: &Turn<'_>, webhook: &SilentWebhook) -> String {
    let caller = turn.caller();
    let earlier_calls = webhook.calls();
    if caller.delete(&format!("{CONFIG_MAPS}/{GUARDED_OWNER}")).await.is_none() {
        return "the owner could not be deleted".into();
    }
    until("a call to the webhook", async || webhook.calls() > earlier_calls).await;

    let start = Instant::now();
    let other = other_garbage(turn, || start.elapsed() > turn.duration).await;
    // The webhook has allowed nothing, so its widgets must still be there.
    if let Some(widget) = caller.get(&format!("{WIDGETS}/w0")).await {
        objects::check_counter(&widget, 0);
    }
    format!("{} calls went unanswered; {other}", webhook.calls() - earlier_calls)
}

/// Makes one piece of garbage after another until `is_over`, and says how long the slowest waited to be collected.
async fn other_garbage(turn: &Turn<'_>, is_over: impl Fn() -> bool) -> String {
    let caller = turn.caller();
    let mut longest = Duration::ZERO;
    loop {
        let Some(wait) = collect_one(&caller).await else { return "other garbage was not collected".into() };
        longest = longest.max(wait);
        if is_over() {
            return format!("other garbage waited at most {} ms", longest.as_millis());
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

/// The time from an owner's deletion until its one dependent is gone.
async fn collect_one(caller: &Caller<'_>) -> Option<Duration> {
    let owner = caller.post(CONFIG_MAPS, json!({"metadata": {"name": "owner"}}).to_string()).await?;
    let owner = serde_json::from_slice(&owner).expect("a ConfigMap");
    let dependent = json!({"metadata": {"name": "dependent", "ownerReferences": references_to(&owner)}});
    objects::check_name(&caller.post(CONFIG_MAPS, dependent.to_string()).await?, "dependent");
    objects::check_name(&caller.delete(&format!("{CONFIG_MAPS}/owner")).await?, "owner");
    let start = Instant::now();
    wait_until_gone(caller, &format!("{CONFIG_MAPS}/dependent")).await?;
    Some(start.elapsed())
}

async fn wait_until_gone(caller: &Caller<'_>, path: &str) -> Option<()> {
    while caller.has_time() {
        let status = caller.send(caller.api.request("GET", path)).await?.status();
        if status == StatusCode::NOT_FOUND {
            return Some(());
        }
        assert_eq!(status, StatusCode::OK, "{path}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    None
}

fn references_to(config_map: &Value) -> Value {
    json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": config_map.name(), "uid": config_map.uid()}])
}
