//! One changeset, with the diff of each of its changes.

use std::collections::BTreeSet;

use bcs_client::{ChangeFilter, Error, printable};
use bcs_model::gateway::{Change, ChangesetId, Operation};
use bcs_model::resource::ResourceInfo;
use bcs_model::status::{Reason, Status};
use bcs_model::text::a_few;
use http::StatusCode;
use jiff::{SignedDuration, Timestamp};
use maud::{Markup, html};

use super::feed::{self, author, blind_spots, describe, pager};
use super::history::diff_of;
use crate::failure::status_of;
use crate::html::{Page, Tone, empty, moment, notice};
use crate::links::Place;
use crate::view::{View, may};

const PAGE_SIZE: usize = 20;
const ABOUT_THE_SAME_TIME: SignedDuration = SignedDuration::from_mins(10);
const MOST_CHANGES_ELSEWHERE: usize = 1000;

pub(crate) async fn show(view: &View<'_>, id: ChangesetId) -> Result<Page, Error> {
    // The changes of nothing but a status count, since a changeset may have no others.
    let filter = ChangeFilter { changeset: Some(id), status: true, ..ChangeFilter::default() };
    let after = view.visit.query().given("continue");
    let changes = feed::read(&view.api, &filter, PAGE_SIZE, after, &|changes| !changes.is_empty()).await?;
    let pager = pager(&view.visit.head.link(), &changes, "Look further back");
    let title = format!("Changeset {id}");
    let Some(latest) = changes.items.first() else {
        let why = html! { "It changed nothing more that you may see, or it has left the history. " a href=(view.place.timeline()) { "Go to the timeline" } "." };
        let page = Page::new(title, html! { (blind_spots(&changes)) (empty("No changes", why)) (pager) });
        return Ok(page.below("Timeline", view.place.timeline()).with_code(if after.is_some() {
            StatusCode::OK
        } else {
            StatusCode::NOT_FOUND
        }));
    };

    let mut cards = Vec::new();
    let mut may_revert = false;
    for change in &changes.items {
        let kind = kind_of(view, change).await;
        if let Ok(kind) = &kind {
            may_revert = may_revert || may_undo(view, kind, change).await;
        }
        let diff = match kind {
            Ok(kind) => diff(view, &kind, change).await,
            Err(error) => Err(error),
        };
        cards.push(html! {
            section.card {
                h3 { (describe(change, view.place.is_fleet())) }
                (diff.unwrap_or_else(|error| html! { p.muted.inset { "No diff: " (status_of(&error)) } }))
            }
        });
    }

    let past = |time| Place::Past(latest.cluster.clone(), time).link();
    let first_there = changes.items.iter().rfind(|change| change.cluster == latest.cluster).unwrap_or(latest);
    let body = html! {
        (elsewhere(view, latest).await)
        @if !changes.unrecorded_clusters.is_empty() {
            (notice(Tone::Warning, &format!("It may also have changed {}, of which there is no record.", a_few(&changes.unrecorded_clusters))))
        }
        dl.facts {
            @if !latest.message.is_empty() { dt { "Message" } dd { (printable(&latest.message)) } }
            dt { "By" } dd { (author(&view.place, latest)) }
            dt { "At" } dd { (moment(latest.time)) }
            dt { "The past" }
            dd.links {
                @if changes.next.is_none() { a href=(past(first_there.time - SignedDuration::from_micros(1))) { (latest.cluster) " just before" } }
                a href=(past(latest.time)) { (latest.cluster) " just after" }
            }
        }
        @for card in cards { (card) }
        (pager)
    };
    // A revert in a fleet needs all its members, so a changeset that is known in only one can be reverted there too.
    let is_in_one = changes.items.iter().all(|change| change.cluster == latest.cluster);
    let actions = html! {
        @if may_revert && view.place.is_fleet() && is_in_one {
            a.button href=(Place::Cluster(latest.cluster.clone()).changeset(id).join("revert")) { "Revert only in " (latest.cluster) }
        }
        @if may_revert { a.button.primary href=(view.place.changeset(id).join("revert")) { "Revert" } }
    };
    Ok(Page::new(title, body).below("Timeline", view.place.timeline()).with_actions(actions))
}

/// On one cluster's page, names the other clusters that got the same changeset at about the same time.
async fn elsewhere(view: &View<'_>, change: &Change) -> Markup {
    let everywhere = view.visit.widest_place();
    if view.place.is_fleet() || !everywhere.is_fleet() {
        return Markup::default();
    }
    let until = change.time + ABOUT_THE_SAME_TIME;
    let filter = ChangeFilter {
        changeset: Some(change.changeset),
        since: Some((change.time - ABOUT_THE_SAME_TIME).to_string()),
        until: if until < Timestamp::now() { Some(until.to_string()) } else { None },
        ..ChangeFilter::default()
    };
    let changes = view
        .visit
        .api(&everywhere)
        .page_of_changes(&filter, MOST_CHANGES_ELSEWHERE, None)
        .await
        .unwrap_or_default();
    let others = BTreeSet::from_iter(
        changes.items.iter().map(|other| &other.cluster).filter(|id| **id != change.cluster),
    );
    html! {
        @if !others.is_empty() {
            p.notice.info {
                "It also changed " (a_few(&others)) ". This page shows and reverts only its part in " (change.cluster) ". "
                a href=(everywhere.changeset(change.changeset)) { "See it in all clusters" }
            }
        }
    }
}

/// The kind may have gone since, with its CRD.
async fn kind_of(view: &View<'_>, change: &Change) -> Result<ResourceInfo, Error> {
    let identity = change.identity();
    match view.kind_of(&identity) {
        Some(kind) => Ok(kind.clone()),
        None => {
            view.check_answers()?;
            let cluster = view.visit.gateway.cluster(&change.cluster);
            cluster.deleted_kind_named(&format!("{}.{}", identity.kind, identity.group)).await
        }
    }
}

async fn may_undo(view: &View<'_>, kind: &ResourceInfo, change: &Change) -> bool {
    let verb = match change.operation {
        Operation::Create => "delete",
        Operation::Update => "update",
        Operation::Delete => "create",
    };
    may(&view.visit.gateway.cluster(&change.cluster), verb, kind, &change.namespace, &change.name).await
}

async fn diff(view: &View<'_>, kind: &ResourceInfo, change: &Change) -> Result<Markup, Error> {
    let cluster = view.visit.gateway.cluster(&change.cluster);
    let history = cluster.objects(kind, Some(&change.namespace)).read_history(&[&change.name]).await?;
    let index = history.items.iter().position(|version| version.revision == change.revision);
    let index = index.ok_or_else(|| Status::new(Reason::NotFound, "this version is not in the history"))?;
    Ok(diff_of(&history.items, index))
}
