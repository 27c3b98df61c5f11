//! Objects as YAML, and their differences.

use bcs_client::diff::{hide_values, hunks};
use bcs_client::printable;
use bcs_model::codec;
use bcs_model::object::Identity;
use bcs_model::status::{Reason, Status};
use maud::{Markup, html};
use serde_json::Value;

use super::parts::{Tone, count, notice};

/// A browser takes seconds to lay out more lines than these.
const MOST_YAML_LINES: usize = 10_000;
const MOST_DIFF_LINES: usize = 2000;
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
