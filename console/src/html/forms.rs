//! The fields of forms.

use maud::{Markup, html};

/// The name of the field that shows a form to be of the session's own pages.
pub(crate) const FORM_TOKEN: &str = "form-token";

pub(crate) fn hidden(name: &str, value: &str) -> Markup {
    html! { input type="hidden" name=(name) value=(value); }
}

pub(crate) fn input(label: &str, name: &str, value: &str, example: &str) -> Markup {
    html! {
        label.field { span { (label) } input name=(name) value=(value) placeholder=(example) autocomplete="off" spellcheck="false"; }
    }
}

/// Each choice is a value with its label. A chosen value that is none of them is offered too, so that it is not lost.
pub(crate) fn select(label: &str, name: &str, chosen: &str, choices: &[(String, String)]) -> Markup {
    html! {
        label.field {
            span { (label) }
            select name=(name) {
                @for (value, text) in choices { option value=(value) selected[value == chosen] { (text) } }
                @if !chosen.is_empty() && choices.iter().all(|(value, _)| value != chosen) {
                    option value=(chosen) selected { (chosen) }
                }
            }
        }
    }
}

pub(crate) fn checkbox(label: &str, name: &str, is_checked: bool) -> Markup {
    html! { label.check { input type="checkbox" name=(name) value="true" checked[is_checked]; span { (label) } } }
}

/// The field for a changeset's message.
pub(crate) fn message_field(message: &str) -> Markup {
    input("Why, for the timeline (optional)", "message", message, "")
}
