//! Objects as YAML, and their differences.

use bcs_client::diff::{hide_values, hunks};
use bcs_client::{Error, object_in, printable};
use bcs_model::codec;
use bcs_model::gateway::{ChangesetResult, ItemOutcome, ItemResult};
use bcs_model::object::Identity;
use bcs_model::object::portable::comparable;
use bcs_model::status::{Reason, Status};
use maud::{Markup, html};
use serde_json::Value;

use super::parts::{Tone, badge, count, notice};
use crate::failure::too_busy;

/// A browser takes seconds to lay out more lines than these.
const MOST_YAML_LINES: usize = 10_000;
const MOST_DIFF_LINES: usize = 2000;
const MOST_PLAN_ITEMS: usize = 200;
const MAX_INDENTATION_BYTES: usize = 12 << 20;

/// Refuses an object that would grow too large when it is indented. A few MiB that nest deeply can become a GiB.
pub(crate) fn check_is_showable(object: &Value) -> Result<(), Status> {
    if indentation(object, 0) > MAX_INDENTATION_BYTES {
        let message =
            "the object nests too much to be shown as text here; `bcs-client inspect -o json` prints it";
        return Err(Status::new(Reason::RequestEntityTooLarge, message));
    }
    Ok(())
}

/// About how many bytes of a value's YAML or JSON are spaces at the start of lines.
fn indentation(value: &Value, depth: usize) -> usize {
    let own_line = 2 * depth;
    match value {
        Value::Array(items) => {
            own_line + items.iter().map(|item| indentation(item, depth + 1)).sum::<usize>()
        }
        Value::Object(fields) => {
            own_line + fields.values().map(|field| indentation(field, depth + 1)).sum::<usize>()
        }
        Value::String(text) => own_line * (1 + text.matches('\n').count()),
        _ => own_line,
    }
}

/// The object without the values of a Secret.
pub(crate) fn masked(mut object: Value) -> Value {
    if Identity::of(&object).is_secret() {
        hide_values(None, &mut object);
    }
    object
}

pub(crate) fn yaml(object: &Value) -> Markup {
    if let Err(why) = check_is_showable(object) {
        return notice(Tone::Warning, &why.message);
    }
    let text = codec::to_yaml(object);
    html! {
        pre.code tabindex="0" { @for line in text.lines().take(MOST_YAML_LINES) { (yaml_line(&printable(line))) "\n" } }
        (rest_of(&text, MOST_YAML_LINES))
    }
}

/// Colours what looks like a key. A line of a long text may look like one too, which does no harm.
fn yaml_line(line: &str) -> Markup {
    let (indent, rest) = line.split_at(line.len() - line.trim_start_matches([' ', '-']).len());
    match rest.split_once(':') {
        Some((key, value)) if !key.contains(' ') && (value.is_empty() || value.starts_with(' ')) => {
            html! { (indent) b { (key) } ":" (value) }
        }
        _ => html! { (line) },
    }
}

fn rest_of(text: &str, shown: usize) -> Markup {
    let rest = text.lines().skip(shown).count();
    html! { @if rest > 0 { (notice(Tone::Warning, &format!("{} not shown; `bcs-client` prints them all.", count(rest, "more line")))) } }
}

/// The diff that `bcs-client` would print. A Secret's values are hidden.
pub(crate) fn difference(mut old: Option<Value>, mut new: Option<Value>) -> Markup {
    if let Err(why) = [&old, &new].into_iter().flatten().try_for_each(check_is_showable) {
        return notice(Tone::Warning, &why.message);
    }
    if [&old, &new].into_iter().flatten().any(|object| Identity::of(object).is_secret()) {
        hide_values(old.as_mut(), new.as_mut().unwrap_or(&mut Value::Null));
    }
    let text = hunks(old.as_ref(), new.as_ref());
    if text.is_empty() {
        return html! { p.muted.inset { "No difference, apart from what servers set." } };
    }
    html! {
        pre.code.diff tabindex="0" {
            @for line in text.lines().take(MOST_DIFF_LINES) {
                @match line.as_bytes().first() {
                    Some(b'+') => { ins { (line) "\n" } }
                    Some(b'-') => { del { (line) "\n" } }
                    Some(b'@') => { span.hunk { (line) "\n" } }
                    _ => { span { (line) "\n" } }
                }
            }
        }
        (rest_of(&text, MOST_DIFF_LINES))
    }
}

/// What a changeset would do or has done to each object, with a diff wherever the result holds the objects.
pub(crate) async fn plan(result: &ChangesetResult, is_done: bool) -> Result<Markup, Error> {
    let mut items = Vec::new();
    for item in result.items.iter().take(MOST_PLAN_ITEMS) {
        bcs_limits::pace().await.map_err(too_busy)?;
        items.push(plan_item(item, is_done)?);
    }
    let rest = result.items.len() - items.len();
    Ok(html! {
        @for warning in &result.warnings { (notice(Tone::Warning, warning)) }
        @for why in result.left_out.iter().take(MOST_PLAN_ITEMS) { (notice(Tone::Warning, &format!("Left out: {why}"))) }
        @for name in &result.created_namespaces { (notice(Tone::Info, &format!("The missing namespace {name} is created too."))) }
        @for item in items { (item) }
        @if rest > 0 { p.muted { "And " (count(rest, "more object")) "." } }
    })
}

fn plan_item(item: &ItemResult, is_done: bool) -> Result<Markup, Error> {
    let (tone, planned, done) = match item.outcome {
        ItemOutcome::Created => (Tone::Good, "create", "created"),
        ItemOutcome::Updated => (Tone::Info, "update", "updated"),
        ItemOutcome::Deleted => (Tone::Bad, "delete", "deleted"),
        ItemOutcome::Terminating => (Tone::Bad, "delete", "being deleted"),
        ItemOutcome::Unchanged | ItemOutcome::Absent => (Tone::Plain, "no change", "unchanged"),
        ItemOutcome::Unchecked => (Tone::Warning, "not checked", "not checked"),
        ItemOutcome::Refused => (Tone::Bad, "refused", "refused"),
    };
    let before = object_in(item.before.as_deref())?.map(|object| comparable(&object, &[]));
    let mut after = object_in(item.after.as_deref())?.map(|object| comparable(&object, &[]));
    if matches!(item.outcome, ItemOutcome::Deleted | ItemOutcome::Terminating) {
        after = None;
    }
    let has_diff = item.outcome != ItemOutcome::Refused && (before.is_some() || after.is_some());
    Ok(html! {
        section.card {
            h3 { (badge(tone, if is_done { done } else { planned })) " " (printable(&item.identity().to_string())) }
            @for warning in &item.warnings { (notice(Tone::Warning, warning)) }
            @if let Some(refusal) = item.refusal() { (notice(Tone::Bad, &refusal.message)) }
            @if has_diff { (difference(before, after)) }
        }
    })
}
