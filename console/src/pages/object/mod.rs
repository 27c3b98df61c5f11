//! An object: its metadata, conditions, events and YAML.

mod events;
mod target;

use std::collections::BTreeMap;

use bcs_client::{Error, Selection, Shape, printable};
use bcs_model::codec;
use bcs_model::gateway::ChangesetId;
use bcs_model::json::ValueExt;
use bcs_model::object::{FINALIZERS, Identity, MANAGED_FIELDS, OWNERS};
use bcs_model::status::Reason;
use http::StatusCode;
use jiff::Timestamp;
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::Value;

pub(crate) use self::target::Target;
use super::live;
use crate::html::{
    Page, Tone, ago, badge, check_is_showable, empty, labels, masked, notice, object_name, table, yaml,
};
use crate::links::Link;
use crate::response;
use crate::view::View;
use crate::visit::Reply;

pub(crate) async fn show(view: &View<'_>, target: &Target) -> Result<Page, Error> {
    // The version to wait from is read first, so that no change falls between it and the object.
    let wait = link_to_wait_at(view, target).await;
    let mut object = match target.get(view).await {
        Err(error) if error.is(Reason::NotFound) => return Ok(missing(view, target).updated_after(wait)),
        object => object?,
    };
    let (events, may_update, may_delete) =
        tokio::join!(events::of(view, &object), target.may(view, "update"), target.may(view, "delete"));

    let has_changeset = view.visit.query().has("saved") && target.has_history(view).await;
    object.remove_at(MANAGED_FIELDS);
    let secret_values =
        if target.identity.is_secret() { secret_values(view, &object) } else { Markup::default() };
    let object = masked(object);
    let content = html! {
        (saved(view, has_changeset))
        div #live {
            (facts(view, &object))
            (secret_values)
            (conditions(&object))
            (events)
            h2 { "YAML " a.aside href=(target.link(view).join("yaml")) { "Download" } }
            (yaml(&object))
        }
    };
    let actions = html! {
        @if may_delete { a.button.danger href=(target.link(view).join("delete")) { "Delete" } }
        @if may_update { a.button.primary href=(target.link(view).join("edit")) { "Edit" } }
        @if !view.place.is_present_cluster() { a.button href=(view.place.present().object(&target.identity)) { "As it is now" } }
    };
    Ok(target.tab(view, "Summary", content).with_actions(actions).updated_after(wait))
}

/// The whole of the YAML that the page shows, as a file.
pub(crate) async fn download(view: &View<'_>, target: &Target) -> Result<Reply, Error> {
    let mut object = masked(target.get(view).await?);
    object.remove_at(MANAGED_FIELDS);
    check_is_showable(&object)?;
    Ok(Reply::Other(response::download("object.yaml", codec::to_yaml(&object))))
}

async fn link_to_wait_at(view: &View<'_>, target: &Target) -> Option<Link> {
    let link = live::link(&view.place, &target.kind, &target.identity.namespace, "")?;
    let name = target.identity.name.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
    let selection =
        Selection { fields: format!("metadata.name={name}"), shape: Shape::Metadata, ..Selection::default() };
    let list = target.collection(view).list(&selection).await.ok()?;
    Some(link.with("fields", selection.fields).with("after", list.resource_version))
}

/// After a write, the URL names its changeset as `saved`. That has a page only if the object has a history.
pub(super) fn saved(view: &View, has_history: bool) -> Markup {
    let Ok(id) = view.visit.query().get("saved").parse::<ChangesetId>() else { return Markup::default() };
    html! { p.notice.good role="status" { "Saved" @if has_history { ", as the changeset " a href=(view.place.changeset(id)) { (id) } } "." } }
}

fn missing(view: &View, target: &Target) -> Page {
    let next_step = html! {
        @if view.place.is_present_cluster() {
            "If it has been deleted, its " a href=(target.link(view).join("history")) { "history" } " can bring it back."
        } @else {
            "It did not exist at that time. " a href=(view.place.present().object(&target.identity)) { "See it as it is now" } "."
        }
    };
    let content = html! { div #live { (empty(&format!("There is no {}", printable(&target.identity.to_string())), next_step)) } };
    target.tab(view, "Summary", content).with_code(StatusCode::NOT_FOUND)
}

fn time_at(value: &Value, path: &[&str]) -> Option<Timestamp> {
    value.str_at(path).parse().ok()
}

/// The owner that a reference names. It shares the namespace of its dependent, unless its kind has none.
pub(super) fn owner_of(view: &View, dependent: &Value, reference: &Value) -> Identity {
    let owner = Identity::of_owner(reference);
    if view.kind_of(&owner).is_some_and(|kind| !kind.namespaced) {
        owner
    } else {
        owner.in_namespace(dependent.namespace())
    }
}

fn facts(view: &View, object: &Value) -> Markup {
    let finalizers = Vec::from_iter(object.items_at(FINALIZERS).iter().filter_map(Value::as_str)).join(", ");
    html! {
        @if object.is_terminating() {
            @if finalizers.is_empty() { (notice(Tone::Warning, "It is being deleted.")) }
            @else { (notice(Tone::Warning, &format!("It is being deleted, and waits for the finalizers {finalizers}."))) }
        }
        dl.facts {
            dt { "Kind" } dd { (object.str_at(&["kind"])) " " span.muted { (object.str_at(&["apiVersion"])) } }
            @if !object.namespace().is_empty() { dt { "Namespace" } dd { (object.namespace()) } }
            dt { "Created" } dd { (ago(time_at(object, &["metadata", "creationTimestamp"]))) }
            @if let Ok(own) = BTreeMap::deserialize(&object["metadata"]["labels"]) { dt { "Labels" } dd { (labels(&own)) } }
            @for reference in object.items_at(OWNERS) {
                @let owner = owner_of(view, object, reference);
                dt { "Owner" } dd { (object_name(&owner, &view.place.object(&owner))) }
            }
        }
    }
}

/// The values are shown only in answer to the button, so that no link and no reload of a live page shows them.
fn secret_values(view: &View, secret: &Value) -> Markup {
    if !view.visit.head.is_post() {
        return html! {
            h2 { "Values" }
            form method="post" action=(view.visit.head.link()) { (view.visit.form_token()) button { "Show the values" } }
        };
    }
    let rows = html! {
        @for (key, value) in secret["data"].as_object().into_iter().flatten() {
            @let encoded = value.as_str().unwrap_or_default();
            tr {
                td.name { (key) }
                td {
                    @match codec::base64(encoded).and_then(|bytes| String::from_utf8(bytes).ok()) {
                        Some(text) => { pre.value { "\n" (text) } }
                        None => { (badge(Tone::Plain, "base64")) pre.value { (encoded) } }
                    }
                }
            }
        }
    };
    html! {
        h2 { "Values " a.aside href=(view.visit.head.link()) { "Hide" } }
        (table(&["Key", "Value"], rows))
    }
}

fn conditions(object: &Value) -> Markup {
    let conditions = object.items_at(&["status", "conditions"]);
    let rows = html! {
        @for condition in conditions {
            // Whether True is good depends on the type, and only some types are known to mean that.
            @let is_health = ["Ready", "Available", "Established", "Complete", "Accepted"].contains(&condition.str_at(&["type"]));
            @let tone = match condition.str_at(&["status"]) {
                "True" if is_health => Tone::Good,
                "False" if is_health => Tone::Bad,
                _ => Tone::Plain,
            };
            tr {
                td { (printable(condition.str_at(&["type"]))) }
                td { (badge(tone, condition.str_at(&["status"]))) }
                td { (printable(condition.str_at(&["reason"]))) }
                td.text { (condition.str_at(&["message"])) }
                td.short { (ago(time_at(condition, &["lastTransitionTime"]))) }
            }
        }
    };
    html! { @if !conditions.is_empty() { h2 { "Conditions" } (table(&["Type", "Status", "Reason", "Message", "Since"], rows)) } }
}
