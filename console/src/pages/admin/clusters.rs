//! Adding clusters, and changing their labels and how they are reached.

use std::collections::BTreeMap;

use bcs_client::joining::{ClusterWrite, Mode, why_not_to_hand_over};
use bcs_client::{Error, MERGE_PATCH};
use bcs_files::Kubeconfig;
use bcs_model::gateway::{ClusterSpec, Credentials, Endpoint, NewMetadata, Spec};
use bcs_model::json::ValueExt;
use bcs_model::status::Status;
use maud::{Markup, html};
use serde_json::{Value, json};

use super::{NEW, form, get, link, list_page, subpage};
use crate::failure::bad_input;
use crate::html::{Page, checkbox, empty, health, hidden, input, labels, table};
use crate::links::Place;
use crate::pages::overview::fork_remark;
use crate::registered::Registered;
use crate::request::Parameters;
use crate::visit::{Reply, Visit, WRITE};

pub(super) async fn list(visit: &Visit) -> Result<Page, Error> {
    let clusters = visit.clusters().await?;
    let rows = html! {
        @for cluster in &clusters {
            tr {
                td.name { a href=(link::<ClusterSpec>().join(cluster.id())) { (cluster.id()) } }
                td { (health(&cluster.status)) }
                td { (reached_by(cluster)) (fork_remark(cluster)) }
                td { @if cluster.endpoint().is_some() && !cluster.is_recorded() { span.muted { "not recorded" } } @else { "kept" } }
                td { (labels(&cluster.labels)) }
            }
        }
    };
    let content = if clusters.is_empty() {
        empty("No clusters", html! { a href=(link::<ClusterSpec>().join(NEW)) { "Add one" } " to begin." })
    } else {
        table(&["Cluster", "Health", "Served by", "History", "Labels"], rows)
    };
    Ok(list_page::<ClusterSpec>("Add a cluster", html! { div #live { (content) } }).updated_regularly())
}

fn reached_by(cluster: &Registered) -> &str {
    match cluster.endpoint() {
        None => "The gateway",
        Some(endpoint) if endpoint.agent => "Kubernetes, through agents",
        Some(endpoint) => &endpoint.server,
    }
}

pub(super) async fn add(visit: &Visit) -> Result<Reply, Error> {
    if !visit.head.is_post() {
        let fields = html! {
            (input("Id", "id", "", "prod-east"))
            (input("Labels, which decide its fleets", "labels", "", "env=prod, region=east"))
            fieldset {
                legend { "What serves it" }
                (way("mesos", "The gateway itself: a Mesos-style cluster", true))
                (way("kubeconfig", "Kubernetes, which the gateway reaches with a kubeconfig", false))
                (way("agent", "Kubernetes, through agents that dial out from it, as from behind NAT", false))
            }
            (kubeconfig_fields())
            div.for-kubernetes { (kubernetes_options(true, false)) }
        };
        return Ok(subpage::<ClusterSpec>("Add a cluster", form::<ClusterSpec>(visit, "Add", fields)).into());
    }

    let form = &visit.form;
    let id = form.get("id").to_lowercase();
    let mut base =
        ClusterSpec::MESOS.manifest(NewMetadata::named(&id).with_labels(parse_labels(form, "labels")?));
    let own = visit.gateway.own();
    let kind = ClusterSpec::resource_info();
    let clusters = own.objects(&kind, None);
    match endpoint_in(form)? {
        None => _ = clusters.create(&base, WRITE).await?,
        Some((endpoint, credentials)) => {
            if form.has("record") {
                base.set_at(&["spec", "record"], json!({}));
            }
            let write = ClusterWrite { clusters, id: &id, base, replaces: None };
            write.send(endpoint, credentials, Mode { dry_run: false, check: true }).await?;
        }
    }
    let next = if form.get("way") == "agent" {
        link::<ClusterSpec>().join(&id).join("agent")
    } else {
        Place::Cluster(id).link()
    };
    Ok(visit.done("Added", &next))
}

pub(super) async fn update(visit: &Visit, id: &str) -> Result<Reply, Error> {
    let stored: Value = get::<ClusterSpec, _>(visit, id).await?;
    if visit.head.is_post() {
        save(visit, &stored).await?;
        return Ok(visit.done("Saved", &link::<ClusterSpec>()));
    }

    let cluster = Registered::new(&stored);
    let labels =
        Vec::from_iter(cluster.labels.iter().map(|(key, value)| format!("{key}={value}"))).join(", ");
    let fields = html! {
        (hidden("labels-before", &labels))
        (input("Labels, which decide its fleets", "labels", &labels, "env=prod, region=east"))
        @if let Some(endpoint) = cluster.endpoint() {
            fieldset {
                legend { "How the gateway reaches it" }
                (way("keep", "As it does now", true))
                (way("kubeconfig", "With a new kubeconfig", false))
                @if !endpoint.agent { (way("agent", "Through agents that dial out from it, once you have installed one", false)) }
            }
            (kubeconfig_fields())
            @if cluster.is_recorded() { (hidden("record-before", "true")) }
            @if endpoint.impersonate { (hidden("impersonate-before", "true")) }
            (kubernetes_options(cluster.is_recorded(), endpoint.impersonate))
        }
    };
    let here = link::<ClusterSpec>().join(id);
    let body = html! {
        dl.facts { dt { "Health" } dd { (health(&cluster.status)) } dt { "Served by" } dd { (reached_by(&cluster)) (fork_remark(&cluster)) } }
        (form::<ClusterSpec>(visit, "Save", fields))
    };
    let actions = html! {
        a.button href=(cluster.place().link()) { "Browse" }
        @if cluster.endpoint().is_some() { a.button href=(here.clone().join("agent")) { "Install an agent" } }
        a.button.danger href=(here.join("remove")) { "Remove" }
    };
    Ok(subpage::<ClusterSpec>(cluster.id(), body).with_actions(actions).into())
}

/// Writes only what the form has changed, so that what somebody else has changed since it was opened stays.
async fn save(visit: &Visit, stored: &Value) -> Result<(), Error> {
    let form = &visit.form;
    let mut patch = json!({});
    let before = parse_labels(form, "labels-before")?;
    let after = parse_labels(form, "labels")?;
    for key in before.keys().chain(after.keys()).filter(|key| before.get(*key) != after.get(*key)) {
        patch.set_at(&["metadata", "labels", key], json!(after.get(key)));
    }
    if form.has("record") != form.has("record-before") {
        patch.set_at(&["spec", "record"], if form.has("record") { json!({}) } else { Value::Null });
    }
    if form.has("impersonate") != form.has("impersonate-before") {
        patch.set_at(&["spec", "kubernetes", "impersonate"], form.has("impersonate"));
    }

    let own = visit.gateway.own();
    let kind = ClusterSpec::resource_info();
    let clusters = own.objects(&kind, None);
    let Some((mut endpoint, credentials)) = endpoint_in(form)? else {
        return clusters.patch(&[stored.name()], MERGE_PATCH, &patch, WRITE).await.map(drop);
    };
    let mut base = stored.clone();
    bcs_model::patch::merge(&mut base, &patch);
    endpoint.impersonate = base["spec"]["kubernetes"]["impersonate"] == true;
    let write = ClusterWrite { clusters, id: stored.name(), base, replaces: Some(stored) };
    write.send(endpoint, credentials, Mode { dry_run: false, check: true }).await.map(drop)
}

/// The new way to a Kubernetes cluster, if the form gives one.
fn endpoint_in(form: &Parameters) -> Result<Option<(Endpoint, Credentials)>, Status> {
    let impersonate = form.has("impersonate");
    match form.get("way") {
        "agent" => return Ok(Some((Endpoint::of_agents(impersonate), Credentials::default()))),
        "kubeconfig" => {}
        "mesos" | "keep" | "" => return Ok(None),
        other => return Err(Status::bad_request(format!("{other:?} is no way to reach a cluster"))),
    }
    let kubeconfig = Kubeconfig::pasted(form.verbatim("kubeconfig")).map_err(bad_input)?;
    // A kubeconfig's current context is easily another cluster, to which all the grants would then lead.
    if !form.has("context") && kubeconfig.has_several_contexts() {
        return Err(Status::bad_request("the kubeconfig has several contexts: name the one that you mean"));
    }
    let mut context = kubeconfig.context(form.given("context")).map_err(bad_input)?;
    if let Some(why) = why_not_to_hand_over(&context) {
        return Err(Status::bad_request(format!(
            "the kubeconfig's credential {why}, so the gateway cannot keep it: `bcs-client cluster add` and `cluster update` make the gateway an account with it, or else choose agents"
        )));
    }
    context.endpoint.impersonate = impersonate;
    Ok(Some((context.endpoint, context.credentials)))
}

fn parse_labels(form: &Parameters, name: &str) -> Result<BTreeMap<String, String>, Status> {
    let label = |word: String| match word.split_once('=') {
        Some((key, value)) => Ok((key.to_owned(), value.to_owned())),
        None => Err(Status::bad_request(format!("{word:?} is not a label: write KEY=VALUE, without spaces"))),
    };
    form.words(name).into_iter().map(label).collect()
}

fn way(value: &str, label: &str, is_chosen: bool) -> Markup {
    html! { label.check { input type="radio" name="way" value=(value) checked[is_chosen]; span { (label) } } }
}

fn kubeconfig_fields() -> Markup {
    html! {
        div.for-kubeconfig {
            label.field {
                span { "Kubeconfig, as from " code { "kubectl config view --minify --flatten" } }
                textarea name="kubeconfig" rows="8" spellcheck="false" autocomplete="off" wrap="off" {}
            }
            (input("Its context, if it has several", "context", "", ""))
            p.muted { "The gateway tries it before saving. For a kubeconfig that signs in by a plugin, use " code { "bcs-client cluster add" } "." }
        }
    }
}

fn kubernetes_options(records: bool, impersonates: bool) -> Markup {
    html! {
        (checkbox("Record its changes, for history, the timeline and undo", "record", records))
        (checkbox("Act there as each caller, who then needs rights in its own RBAC too, as does bcs:admins", "impersonate", impersonates))
    }
}
