//! Small parts of pages.

use std::collections::BTreeMap;

use bcs_client::printable;
use bcs_model::gateway::{ClusterStatus, Operation, Readiness};
use bcs_model::object::Identity;
use jiff::Timestamp;
use maud::{Markup, Render, html};

use crate::links::Link;

/// The colour of a notice or a badge. Its text always says the same.
#[derive(Clone, Copy)]
pub(crate) enum Tone {
    Plain,
    Info,
    Good,
    Warning,
    Bad,
}

impl Render for Tone {
    fn render_to(&self, class: &mut String) {
        class.push_str(match self {
            Self::Plain => "plain",
            Self::Info => "info",
            Self::Good => "good",
            Self::Warning => "warning",
            Self::Bad => "bad",
        });
    }
}

/// A message of the API as a sentence, with the commands that it quotes set as code.
pub(crate) fn prose(text: &str) -> Markup {
    html! {
        @for (index, part) in text.split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

pub(crate) fn notice(tone: Tone, text: &str) -> Markup {
    let role = if matches!(tone, Tone::Bad) { "alert" } else { "status" };
    // Only a plain word is given a capital, and not a name such as `spec.size`.
    let mut sentence = text.to_owned();
    if text.split(' ').next().is_some_and(|word| word.bytes().all(|letter| letter.is_ascii_lowercase()))
        && let Some(first) = sentence.get_mut(..1)
    {
        first.make_ascii_uppercase();
    }
    html! { p.notice.(tone) role=(role) { (prose(&sentence)) } }
}

pub(crate) fn badge(tone: Tone, text: impl Render) -> Markup {
    html! { span.badge.(tone) { (text) } }
}

pub(crate) fn operation(operation: Operation) -> Markup {
    match operation {
        Operation::Create => badge(Tone::Good, "created"),
        Operation::Update => badge(Tone::Info, "updated"),
        Operation::Delete => badge(Tone::Bad, "deleted"),
    }
}

pub(crate) fn health(status: &ClusterStatus) -> Markup {
    let Some(ready) = status.ready() else { return badge(Tone::Plain, "Not reported") };
    let tone = match ready.reason {
        Readiness::Ready => Tone::Good,
        Readiness::Checking => Tone::Plain,
        _ => Tone::Bad,
    };
    html! {
        (badge(tone, ready.reason.to_string()))
        @if ready.reason != Readiness::Ready && !ready.message.is_empty() { small.cause { (prose(&ready.message)) } }
    }
}

/// What a page says in place of a list that has nothing in it, with what to do next.
pub(crate) fn empty(title: &str, next_step: Markup) -> Markup {
    html! { div.empty { strong { (title) } p { (next_step) } } }
}

/// A table that scrolls by itself on a narrow screen.
pub(crate) fn table(headings: &[&str], rows: Markup) -> Markup {
    html! {
        div.scroll {
            table {
                thead { tr { @for heading in headings { th scope="col" { (heading) } } } }
                tbody { (rows) }
            }
        }
    }
}

pub(crate) fn tabs(links: &[(&str, Link)], current: &str) -> Markup {
    html! {
        nav.tabs aria-label="Sections" {
            @for (title, link) in links { a href=(link) aria-current=[(*title == current).then_some("page")] { (title) } }
        }
    }
}

pub(crate) fn labels(labels: &BTreeMap<String, String>) -> Markup {
    html! { @for (key, value) in labels { span.label { (key) "=" (value) } } }
}

/// An object's kind and name, as a link.
pub(crate) fn object_name(identity: &Identity, link: &Link) -> Markup {
    html! {
        span.kind { (identity.kind) } " "
        a href=(link) {
            @if !identity.namespace.is_empty() { span.namespace { (identity.namespace) "/" } }
            (printable(&identity.name))
        }
    }
}

/// Such as `1 object` or `2 objects`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A time in full. The console speaks UTC throughout, as the API and the audit log do.
pub(crate) fn moment(time: Timestamp) -> Markup {
    html! { time datetime=(time) { (time.strftime("%F %T UTC")) } }
}

/// How long ago something was, with the time in full as its title.
pub(crate) fn ago(time: Option<Timestamp>) -> Markup {
    let Some(time) = time else { return Markup::default() };
    let text = match Timestamp::now().duration_since(time).as_secs() {
        ..60 => "just now".to_owned(),
        seconds @ ..7200 => format!("{} min ago", seconds / 60),
        seconds @ ..172_800 => format!("{} h ago", seconds / 3600),
        seconds => format!("{} days ago", seconds / 86_400),
    };
    html! { time datetime=(time) title=(time.strftime("%F %T UTC")) { (text) } }
}
