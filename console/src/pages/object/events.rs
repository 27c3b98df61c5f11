//! An object's Events.

use std::cmp::Reverse;

use bcs_client::{Selection, kinds, printable};
use bcs_model::json::ValueExt;
use jiff::Timestamp;
use maud::{Markup, html};
use serde_json::Value;

use super::time_at;
use crate::failure::status_of;
use crate::host::Listable;
use crate::html::{Tone, ago, badge, table};
use crate::view::View;

/// The API lists Events by name and not by time, so more are read than are shown.
const MOST_READ: usize = 500;
const MOST_SHOWN: usize = 20;

/// The section on the latest Events. It is left out in the past, which has none, and for those who may not read them.
pub(super) async fn of(view: &View<'_>, object: &Value) -> Markup {
    let kind = kinds::events();
    if !view.place.is_present_cluster() || view.listable(&kind) == Listable::Nowhere {
        return Markup::default();
    }
    // The Events of a cluster-scoped object are in `default`.
    let namespace = if object.namespace().is_empty() { "default" } else { object.namespace() };
    let selection =
        Selection { fields: format!("involvedObject.uid={}", object.uid()), ..Selection::default() };
    let mut events = match view.api.objects(&kind, Some(namespace)).page(&selection, MOST_READ, "").await {
        Ok((list, _)) => list.items,
        Err(error) => {
            return html! { h2 { "Events" } p.muted { "They cannot be read: " (status_of(&error)) } };
        }
    };
    events.sort_by_key(|event| Reverse(last_seen(event)));
    let rows = html! {
        @for event in events.iter().take(MOST_SHOWN) {
            tr {
                td { (badge(if event["type"] == "Warning" { Tone::Warning } else { Tone::Plain }, event.str_at(&["type"]))) }
                td { (printable(event.str_at(&["reason"]))) }
                td.text { (event.str_at(&["message"])) }
                td.short { (event["series"]["count"].as_u64().or(event["count"].as_u64()).unwrap_or(1)) }
                td.short { (ago(last_seen(event))) }
            }
        }
    };
    html! {
        h2 { "Events" @if events.len() > MOST_SHOWN { " " small { "the latest " (MOST_SHOWN) } } }
        @if events.is_empty() { p.muted { "None lately." } }
        @else { (table(&["Type", "Reason", "Message", "Count", "Last seen"], rows)) }
    }
}

fn last_seen(event: &Value) -> Option<Timestamp> {
    let paths: [&[&str]; 4] = [
        &["series", "lastObservedTime"],
        &["lastTimestamp"],
        &["eventTime"],
        &["metadata", "creationTimestamp"],
    ];
    paths.into_iter().find_map(|path| time_at(event, path))
}
