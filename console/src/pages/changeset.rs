//! One changeset, with the diff of each of its changes.

use std::collections::BTreeSet;

use bcs_client::{ChangeFilter, Error, printable};
use bcs_model::gateway::{Change, ChangesetId, Operation};
use bcs_model::resource::ResourceInfo;
use bcs_model::status::{Reason, Status};
use http::StatusCode;
use jiff::SignedDuration;
use maud::{Markup, html};

use super::feed::{self, author, blind_spots, describe, identity_of, pager};
use super::history::diff_of;
use crate::failure::status_of;
use crate::html::{Page, empty, moment};
use crate::links::Place;
use crate::view::{View, may};

const PAGE_SIZE: usize = 20;

pub(crate) async fn show(view: &View<'_>, id: ChangesetId) -> Result<Page, Error> {
    // The changes of nothing but a status count, since a changeset may have no others.
    let filter = ChangeFilter { changeset: Some(id), status: true, ..ChangeFilter::default() };
    let after = view.visit.query().given("continue");
    let changes = feed::read(&view.api, &filter, PAGE_SIZE, after, &|changes| !changes.is_empty()).await?;
    let pager = pager(&view.visit.head.link(), &changes, "Look further back");
    let title = format!("Changeset {id}");
    let (Some(latest), Some(earliest)) = (changes.items.first(), changes.items.last()) else {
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

    // A changeset that is all in one cluster is reverted there, whatever state the fleet's other members are in.
    let clusters = BTreeSet::from_iter(changes.items.iter().map(|change| &change.cluster));
    let is_whole = after.is_none() && changes.next.is_none();
    let place = if is_whole && clusters.len() == 1 {
        Place::Cluster(latest.cluster.clone())
    } else {
        view.place.clone()
    };
    let before = Place::Past(earliest.cluster.clone(), earliest.time - SignedDuration::from_micros(1));
    let body = html! {
        dl.facts {
            @if !latest.message.is_empty() { dt { "Message" } dd { (printable(&latest.message)) } }
            dt { "By" } dd { (author(&view.place, latest)) }
            dt { "At" } dd { (moment(latest.time)) }
            dt { "The past" }
            dd.links {
                @if changes.next.is_none() { a href=(before.link()) { (earliest.cluster) " just before" } }
                a href=(Place::Past(latest.cluster.clone(), latest.time).link()) { (latest.cluster) " just after" }
            }
        }
        @for card in cards { (card) }
        (pager)
    };
    let actions =
        html! { @if may_revert { a.button.primary href=(place.changeset(id).join("revert")) { "Revert" } } };
    Ok(Page::new(title, body).below("Timeline", view.place.timeline()).with_actions(actions))
}

/// The kind may have gone since, with its CRD.
async fn kind_of(view: &View<'_>, change: &Change) -> Result<ResourceInfo, Error> {
    let identity = identity_of(change);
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
