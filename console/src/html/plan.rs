//! What a write would do, or has done, to each object.

use bcs_client::{Error, object_in, printable};
use bcs_model::gateway::{ChangesetResult, ItemOutcome};
use bcs_model::object::portable::comparable;
use maud::{Markup, html};
use serde_json::Value;

use super::code::difference;
use super::parts::{Tone, badge, count, notice};
use crate::failure::too_busy;

const MOST_ITEMS: usize = 500;
/// With more objects than this, each diff is folded.
const MOST_UNFOLDED: usize = 5;

/// One object in a plan.
pub(crate) struct Planned {
    pub(crate) title: String,
    pub(crate) outcome: ItemOutcome,
    /// What else to know about it.
    pub(crate) notices: Markup,
    pub(crate) before: Option<Value>,
    pub(crate) after: Option<Value>,
}

/// A changeset's result, with a diff wherever that holds the objects.
pub(crate) async fn plan(result: &ChangesetResult, is_done: bool) -> Result<Markup, Error> {
    let mut cards = Vec::new();
    for item in result.items.iter().take(MOST_ITEMS) {
        let notices = html! {
            @for warning in &item.warnings { (notice(Tone::Warning, warning)) }
            @if let Some(refusal) = item.refusal() { (notice(Tone::Bad, &refusal.message)) }
        };
        let before = object_in(item.before.as_deref())?;
        let after = object_in(item.after.as_deref())?;
        let planned =
            Planned { title: item.identity().to_string(), outcome: item.outcome, notices, before, after };
        cards.push(planned.card(result.items.len(), is_done).await?);
    }
    let rest = result.items.len() - cards.len();
    Ok(html! {
        @for warning in &result.warnings { (notice(Tone::Warning, warning)) }
        @for why in result.left_out.iter().take(MOST_ITEMS) { (notice(Tone::Warning, &format!("Left out: {why}"))) }
        @for name in &result.created_namespaces { (notice(Tone::Info, &format!("The missing namespace {name} is created too."))) }
        div.cards { @for card in cards { (card) } }
        @if rest > 0 { p.muted { "And " (count(rest, "more object")) "." } }
    })
}

impl Planned {
    /// `among` is the number of objects in the plan.
    pub(crate) async fn card(self, among: usize, is_done: bool) -> Result<Markup, Error> {
        bcs_limits::pace().await.map_err(too_busy)?;
        let (tone, planned, done) = match self.outcome {
            ItemOutcome::Created => (Tone::Good, "create", "created"),
            ItemOutcome::Updated => (Tone::Info, "update", "updated"),
            ItemOutcome::Deleted => (Tone::Bad, "delete", "deleted"),
            ItemOutcome::Terminating => (Tone::Bad, "delete", "being deleted"),
            ItemOutcome::Unchanged | ItemOutcome::Absent => (Tone::Plain, "no change", "unchanged"),
            ItemOutcome::Unchecked => (Tone::Warning, "not checked", "not checked"),
            ItemOutcome::Refused => (Tone::Bad, "refused", "refused"),
        };
        let [before, mut after] = [self.before, self.after].map(|object| Some(comparable(&object?, &[])));
        if matches!(self.outcome, ItemOutcome::Deleted | ItemOutcome::Terminating) {
            after = None;
        }
        let has_diff = !matches!(self.outcome, ItemOutcome::Refused | ItemOutcome::Unchanged)
            && (before.is_some() || after.is_some());
        let title =
            html! { (badge(tone, if is_done { done } else { planned })) " " (printable(&self.title)) };
        Ok(html! {
            @if has_diff {
                details.card open[among <= MOST_UNFOLDED || !self.notices.0.is_empty()] {
                    summary { (title) } (self.notices) (difference(before, after))
                }
            } @else {
                section.card { h3 { (title) } (self.notices) }
            }
        })
    }
}
