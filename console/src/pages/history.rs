//! An object's versions as diffs, and the deleted objects of a kind.

use bcs_client::{Error, printable};
use bcs_model::gateway::{History, Operation, Version};
use bcs_model::json::ValueExt;
use bcs_model::object::portable::{comparable, differ_only_in_status};
use bcs_model::resource::ResourceInfo;
use bcs_model::status::Reason;
use maud::{Markup, html};

use super::object::{Target, saved};
use crate::failure::too_busy;
use crate::html::{Page, Tone, ago, badge, difference, empty, moment, notice, operation, prose, table};
use crate::links::{Place, identity_in};
use crate::view::View;

const PAGE_SIZE: usize = 20;

pub(crate) async fn show(view: &View<'_>, target: &Target) -> Result<Page, Error> {
    let History { items: versions, withheld, .. } = match target.history(&view.api).await {
        Err(error) if error.is(Reason::NotFound) => {
            return Ok(target.tab(view, "History", no_history(&error)));
        }
        history => history?,
    };
    let is_deleted = versions.last().is_some_and(|latest| latest.operation == Operation::Delete);
    let may_undo = target.may(view, if is_deleted { "create" } else { "update" }).await;
    let undo = target.link(view).join("undo");

    let before: u64 = view.visit.query().get("before").parse().unwrap_or(u64::MAX);
    let mut older = (0..versions.len()).rev().filter(|index| versions[*index].revision < before);
    let mut cards = Vec::new();
    let mut last_shown = before;
    for index in older.by_ref().take(PAGE_SIZE) {
        bcs_limits::pace().await.map_err(too_busy)?;
        let version = &versions[index];
        last_shown = version.revision;
        let is_latest = index + 1 == versions.len();
        let is_minor = is_of_status(&versions, index);
        let can_return = may_undo
            && !is_latest
            && !is_minor
            && version.operation != Operation::Delete
            && !version.object.is_terminating();
        cards.push(html! {
            details.card open[!is_minor] {
                summary {
                    @if is_minor {
                        @let is_same = versions[index - 1].object["status"] == version.object["status"];
                        (badge(Tone::Plain, if is_same { "field managers" } else { "status" }))
                    }
                    @else if begins_deletion(&versions, index) { (badge(Tone::Bad, "deletion begun")) }
                    @else if finishes_deletion(&versions, index) { (badge(Tone::Bad, "deletion finished")) }
                    @else { (operation(version.operation)) }
                    " by " strong { (printable(&version.user)) } " " span.muted { (moment(version.time)) }
                    @if !version.message.is_empty() { " " q { (printable(&version.message)) } }
                }
                (diff_of(&versions, index))
                p.links.inset {
                    span.muted { "Revision " (version.revision) }
                    @if let Some(id) = version.changeset { a href=(view.place.changeset(id)) { "Changeset" } }
                    @if version.operation != Operation::Delete {
                        a href=(Place::Past(view.place.name().into(), version.time).object(&target.identity)) { "As it was then" }
                    }
                    @if can_return { a href=(undo.clone().with("revision", version.revision)) { "Go back to this version" } }
                }
            }
        });
    }
    let content = html! {
        (saved(view, true))
        @for card in cards { (card) }
        @if older.next().is_some() {
            nav.pager { a.button rel="next" href=(view.visit.head.link().with("before", last_shown)) { "Older versions" } }
        } @else if withheld {
            p.muted { "Versions from before your right to read them began are left out." }
        }
    };
    let has_earlier = is_deleted || (1..versions.len()).any(|index| !is_of_status(&versions, index));
    let actions = html! {
        @if may_undo && has_earlier { a.button.primary href=(undo) { @if is_deleted { "Bring it back" } @else { "Undo the last change" } } }
    };
    Ok(target.tab(view, "History", content).with_actions(actions))
}

fn no_history(why: &Error) -> Markup {
    empty("No history", prose(&why.to_string()))
}

/// The version that a change replaced, if the history has it. A create starts anew, even if its name was used before.
fn replaced(versions: &[Version], index: usize) -> Option<&Version> {
    if versions[index].operation == Operation::Create { None } else { versions[..index].last() }
}

fn is_of_status(versions: &[Version], index: usize) -> bool {
    versions[index].operation == Operation::Update
        && replaced(versions, index)
            .is_some_and(|old| differ_only_in_status(&old.object, &versions[index].object))
}

fn begins_deletion(versions: &[Version], index: usize) -> bool {
    versions[index].operation == Operation::Update
        && versions[index].object.is_terminating()
        && replaced(versions, index).is_some_and(|old| !old.object.is_terminating())
}

/// Its author has removed the last finalizer, and need not be who asked for the deletion.
fn finishes_deletion(versions: &[Version], index: usize) -> bool {
    versions[index].operation == Operation::Delete
        && replaced(versions, index).is_some_and(|old| old.object.is_terminating())
}

/// What one of an object's versions changed.
pub(super) fn diff_of(versions: &[Version], index: usize) -> Markup {
    let version = &versions[index];
    let object = comparable(&version.object, &[]);
    if version.operation == Operation::Delete {
        return difference(Some(object), None);
    }
    let old = replaced(versions, index);
    html! {
        @if begins_deletion(versions, index) { p.muted.inset { "Its deletion began, and waits for finalizers, its contents or a grace period." } }
        @if old.is_none() && version.operation == Operation::Update {
            p.muted.inset { "The version before it is not available, so this is the whole object." }
        }
        (difference(old.map(|old| comparable(&old.object, &[])), Some(object)))
    }
}

pub(crate) async fn deletions(view: &View<'_>, kind: &ResourceInfo) -> Result<Page, Error> {
    let namespace = view.visit.query().given("namespace");
    let content = match view.api.objects(kind, namespace).deleted().await {
        Err(error) if error.is(Reason::NotFound) => no_history(&error),
        Err(error) => notice(Tone::Bad, &error.to_string()),
        Ok(deletions) if deletions.is_empty() => empty(
            "Nothing has been deleted",
            html! { "What is deleted is listed here, for as long as it can be brought back." },
        ),
        Ok(deletions) => {
            let rows = html! {
                @for Version { object, user, time, .. } in deletions.iter().rev() {
                    tr {
                        td.name { a href=(view.place.object(&identity_in(kind, object)).join("history")) { (printable(object.name())) } }
                        td { (object.namespace()) }
                        td { @if object.is_terminating() { span.muted { "see its history" } } @else { (printable(user)) } }
                        td.short { (ago(Some(*time))) }
                    }
                }
            };
            table(&["Name", "Namespace", "By", "Deleted"], rows)
        }
    };
    let list = view.place.list(kind).with("namespace", namespace.unwrap_or_default());
    Ok(Page::new(format!("Deleted {}", kind.names.plural), content).below(&kind.names.kind, list))
}
