//! Reading the feed of changes and showing one, for the timeline and for a changeset's page.

use std::time::{Duration, Instant};

use bcs_client::{Api, ChangeFilter, Error, printable};
use bcs_model::gateway::{Change, Changes, Operation};
use bcs_model::text::a_few;
use maud::{Markup, html};

use crate::html::{Tone, count, notice, object_name, operation};
use crate::links::{Link, Place};

const READING_TIME: Duration = Duration::from_secs(2);
const MOST_CHANGES_PER_PAGE: usize = 1000;
const MOST_GAPS: usize = 3;

/// Reads pages of the feed until there is enough, or the time is up. A page of the feed may be empty and not the last.
pub(super) async fn read(
    api: &Api,
    filter: &ChangeFilter,
    mut limit: usize,
    after: Option<&str>,
    has_enough: &(dyn Fn(&[Change]) -> bool + Sync),
) -> Result<Changes, Error> {
    let began = Instant::now();
    let mut changes = api.page_of_changes(filter, limit, after).await?;
    while changes.next.is_some() && !has_enough(&changes.items) && began.elapsed() < READING_TIME {
        // Many changes in few changesets are read past sooner in larger pages.
        if !changes.items.is_empty() {
            limit = MOST_CHANGES_PER_PAGE.min(2 * limit);
        }
        let page = api.page_of_changes(filter, limit, changes.next.as_deref()).await?;
        changes.items.extend(page.items);
        changes.next = page.next;
    }
    Ok(changes)
}

pub(super) fn pager(here: &Link, changes: &Changes, label: &str) -> Markup {
    html! {
        @if let Some(next) = &changes.next {
            nav.pager { a.button rel="next" href=(here.clone().with("continue", next)) { (label) } }
        }
    }
}

/// Says what the feed cannot know.
pub(super) fn blind_spots(changes: &Changes) -> Markup {
    html! {
        @if !changes.unrecorded_clusters.is_empty() {
            (notice(Tone::Info, &format!("These clusters are not recorded, so their changes are missing: {}.", a_few(&changes.unrecorded_clusters))))
        }
        @for gap in changes.gaps.iter().rev().take(MOST_GAPS) { (notice(Tone::Warning, &gap.to_string())) }
        @if changes.gaps.len() > MOST_GAPS { p.muted { "There are " (count(changes.gaps.len() - MOST_GAPS, "more gap")) "." } }
    }
}

/// What was done to which object. A deleted one leads to its history.
pub(super) fn describe(change: &Change, names_cluster: bool) -> Markup {
    let identity = change.identity();
    let link = Place::Cluster(change.cluster.clone()).object(&identity);
    let link = if change.operation == Operation::Delete { link.join("history") } else { link };
    html! {
        (operation(change.operation)) " " (object_name(&identity, &link))
        @if change.pending { span.muted { " (begun)" } }
        @if names_cluster { span.muted { " in " (change.cluster) } }
    }
}

pub(super) fn author(place: &Place, change: &Change) -> Markup {
    html! {
        a.author href=(place.timeline().with("user", &change.user)) { (printable(&change.user)) }
        @if change.direct { span.muted title="This write bypassed the gateway, so the writer chose this name." { " (direct)" } }
    }
}
