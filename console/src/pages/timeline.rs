//! The changesets of a cluster or a fleet, newest first.

use std::collections::{BTreeSet, HashMap};

use bcs_client::{ChangeFilter, Error, printable};
use bcs_model::gateway::Change;
use bcs_model::status::Reason;
use bcs_model::text::a_few;
use maud::{Markup, html};

use super::feed::{author, blind_spots, describe, pager, read};
use super::place::past_form;
use crate::failure::{code_of, status_of};
use crate::html::{Page, Tone, ago, checkbox, count, empty, input, moment, notice, prose};
use crate::links::{Link, Place};
use crate::view::{View, kind_filter, namespace_filter};

const CHANGES_PER_REQUEST: usize = 100;
/// A page goes on reading until it has this many changesets, so that one large changeset does not fill many pages.
const FEWEST_CHANGESETS: usize = 10;
const NAMED_PER_CHANGESET: usize = 5;

pub(crate) async fn show(view: &View<'_>) -> Result<Page, Error> {
    let query = view.visit.query();
    let given = |name| query.given(name).map(str::to_owned);
    let filter = ChangeFilter {
        since: query.moment("since"),
        until: query.moment("until"),
        resource: given("kind"),
        namespace: given("namespace"),
        user: given("user"),
        changeset: None,
        status: query.has("routine"),
        // Somebody who asks for the writes of `system:apiserver` by name means those too.
        omits_defaults: !query.has("routine") && !query.has("user"),
    };
    let has_enough = |changes: &[Change]| by_changeset(changes).len() >= FEWEST_CHANGESETS;
    let reading = read(&view.api, &filter, CHANGES_PER_REQUEST, query.given("continue"), &has_enough);
    let (changes, namespaces) = tokio::join!(reading, view.namespaces());

    let here = view.visit.head.link();
    let content = match &changes {
        Ok(changes) => html! {
            (blind_spots(changes))
            @if changes.items.is_empty() && changes.next.is_none() { (nothing(view)) }
            ol.timeline { @for changeset in by_changeset(&changes.items) { (entry(&view.place, &changeset)) } }
            (pager(&here, changes, "Older changes"))
        },
        Err(error) if error.is(Reason::NotFound) && view.check_answers().is_ok() => unrecorded(view, error),
        Err(error) => notice(Tone::Bad, &status_of(error).message),
    };
    let body = html! {
        form.filters action=(view.place.timeline()) {
            (input("Since", "since", query.get("since"), "2h, or a time"))
            (input("Until", "until", query.get("until"), "now"))
            (input("Person", "user", query.get("user"), "anybody"))
            (kind_filter(view, query.get("kind")))
            (namespace_filter(namespaces.as_ref(), query.get("namespace"), true))
            (checkbox("Status and defaults too", "routine", filter.status))
            button { "Filter" }
        }
        div #live { (content) }
    };
    let page = Page::new("Timeline", body).with_actions(past_form(&view.place));
    Ok(match changes {
        Ok(_) if query.has("continue") => page,
        Ok(_) => page.updated_regularly(),
        Err(error) => page.with_code(code_of(&status_of(&error))),
    })
}

/// The changes of each changeset. None is empty, and they are in the order of their latest changes.
fn by_changeset(changes: &[Change]) -> Vec<Vec<&Change>> {
    let mut positions = HashMap::new();
    let mut changesets: Vec<Vec<&Change>> = Vec::new();
    for change in changes {
        let position = *positions.entry(change.changeset).or_insert(changesets.len());
        match changesets.get_mut(position) {
            Some(changeset) => changeset.push(change),
            None => changesets.push(vec![change]),
        }
    }
    changesets
}

fn entry(place: &Place, changes: &[&Change]) -> Markup {
    let latest = changes[0];
    let link = place.changeset(latest.changeset);
    html! {
        li {
            div.when { (moment(latest.time)) (author(place, latest)) }
            div.what {
                @if !latest.message.is_empty() { q { (printable(&latest.message)) } }
                ul.names {
                    @for change in changes.iter().take(NAMED_PER_CHANGESET) { li { (describe(change, place.is_fleet())) } }
                    @if changes.len() > NAMED_PER_CHANGESET { li { a href=(link) { "and " (changes.len() - NAMED_PER_CHANGESET) " more" } } }
                }
            }
            a.button.row href=(link) { "Diffs" }
        }
    }
}

/// The latest changesets in brief, for the overview.
pub(super) fn latest(place: &Place, changes: &[Change], most: usize) -> Markup {
    html! {
        ol.panel.latest {
            @for changeset in by_changeset(changes).into_iter().take(most) {
                @let latest = changeset[0];
                li {
                    a href=(place.changeset(latest.changeset)) {
                        @if !latest.message.is_empty() { (printable(&latest.message)) }
                        @else { (latest.kind) " " (printable(&latest.name)) }
                    }
                    small.muted {
                        (printable(&latest.user)) " · " (count(changeset.len(), "change")) " in "
                        (a_few(BTreeSet::from_iter(changeset.iter().map(|change| &change.cluster)))) " · " (ago(Some(latest.time)))
                    }
                }
            }
        }
    }
}

fn nothing(view: &View) -> Markup {
    if view.visit.head.link() == view.place.timeline() {
        return empty(
            "No changes yet",
            html! { "Every write will show up here, with its diff and a way to undo it. " a href=(view.place.link()) { "Browse the kinds" } "." },
        );
    }
    empty("No such changes", html! { a href=(view.place.timeline()) { "Clear the filters" } "." })
}

fn unrecorded(view: &View, why: &Error) -> Markup {
    let next_step = html! {
        (prose(&why.to_string())) ". "
        @if view.visit.caller.is_administrator() { a href=(Link::to(&["admin", "clusters", view.place.name()])) { "Open its settings" } "." }
    };
    empty("No timeline", next_step)
}
