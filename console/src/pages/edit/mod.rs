//! The editor, for creating and for changing objects.
//!
//! Whatever goes wrong, the answer is the editor again with the text as it was typed.

mod attempt;
mod merge;
mod problems;

use bcs_client::Error;
use bcs_client::template::{Fields, STARTER_DEFINITION, Template};
use bcs_files::documents;
use bcs_model::codec;
use bcs_model::gateway::{ChangesetResult, ItemResult};
use bcs_model::resource::ResourceInfo;
use http::StatusCode;
use maud::{Markup, html};
use serde_json::Value;

use self::attempt::{Outcome, Plan, attempt, editable, parse};
use self::problems::Problems;
use super::object::Target;
use crate::html::{Page, Tone, hidden, message_field, notice};
use crate::links::{Link, identity_in};
use crate::view::View;
use crate::visit::Reply;

/// What the editor's form holds.
struct Editor {
    text: String,
    /// The JSON of the object that the text began as. A new object has none.
    base: String,
    feedback: Feedback,
}

enum Feedback {
    None,
    /// The text has been rewritten as YAML or as JSON, so the script must take it over.
    Converted,
    Problems(Problems),
    Plan(Plan),
    /// The object has been deleted. The link creates it anew.
    Gone(Link),
}

pub(crate) async fn create(view: &View<'_>, kind: &ResourceInfo) -> Result<Reply, Error> {
    let namespace = view.visit.query().get("namespace");
    let editor = if view.visit.head.is_post() {
        match take_form(view, None).await {
            Ok(editor) => editor,
            Err(result) => return Ok(after_saving(view, &result)),
        }
    } else if identity_in(kind, &Value::Null).is_definition() {
        Editor::new(STARTER_DEFINITION.into(), String::new())
    } else {
        let template =
            Template::fetch(&view.api, kind, if namespace.is_empty() { "default" } else { namespace })
                .await?;
        Editor::new(template.yaml(Fields::Required), String::new())
    };
    let list = view.place.list(kind).with("namespace", namespace);
    let page = Page::new(format!("New {}", kind.names.kind), editor.render(view, &list));
    Ok(page.below(&kind.names.kind, list).with_code(editor.code()).into())
}

pub(crate) async fn update(view: &View<'_>, target: &Target) -> Result<Reply, Error> {
    let editor = if view.visit.head.is_post() {
        match take_form(view, Some(target)).await {
            Ok(editor) => editor,
            Err(result) => return Ok(after_saving(view, &result)),
        }
    } else {
        let object = editable(&target.kind, &target.get(view).await?);
        Editor::new(codec::to_yaml(&object), object.to_string())
    };
    let body = html! {
        @if target.identity.is_secret() {
            p.muted { "A value that you leave as " code { "(hidden)" } " is kept. Write a new one in base64 under " code { "data" } ", or as plain text under " code { "stringData" } "." }
        }
        (editor.render(view, &target.link(view)))
    };
    Ok(target.action(view, "Edit", body).with_code(editor.code()).into())
}

/// Does what the form's button asks for. Returns the editor to show again, or else the result of saving.
async fn take_form(view: &View<'_>, target: Option<&Target>) -> Result<Editor, ChangesetResult> {
    let form = &view.visit.form;
    let typed = form.verbatim("text");
    let text = documents::text(typed.as_bytes()).unwrap_or_else(|_| typed.into());
    let mut editor = Editor::new(text, form.get("base").into());
    editor.feedback = match form.get("action") {
        format @ ("json" | "yaml") => match converted(&editor.text, format == "json") {
            Ok(text) => return Ok(Editor { text, feedback: Feedback::Converted, ..editor }),
            Err(problems) => Feedback::Problems(problems),
        },
        _ => match (attempt(view, target, &editor.text).await, target) {
            (Ok(Outcome::Saved(result)), _) => return Err(result),
            (Ok(Outcome::Planned(plan)), _) => Feedback::Plan(plan),
            (Ok(Outcome::Gone), Some(target)) => Feedback::Gone(view.place.list(&target.kind).join("new")),
            (Ok(Outcome::Gone), None) => Feedback::None,
            (Err(problems), _) => Feedback::Problems(problems),
        },
    };
    Ok(editor)
}

fn converted(text: &str, as_json: bool) -> Result<String, Problems> {
    let write = |object: &Value| if as_json { format!("{object:#}\n") } else { codec::to_yaml(object) };
    Ok(Vec::from_iter(parse(text)?.iter().map(|manifest| write(&manifest.object))).join("---\n"))
}

fn after_saving(view: &View, result: &ChangesetResult) -> Reply {
    view.visit.warn_of(result);
    let first = result.items.first().map(ItemResult::identity);
    let next = first.map_or_else(|| view.place.link(), |identity| view.place.object(&identity));
    view.visit
        .done("Saved", &next.with("saved", result.changeset.map(|id| id.to_string()).unwrap_or_default()))
}

impl Editor {
    fn new(text: String, base: String) -> Self {
        Self { text, base, feedback: Feedback::None }
    }

    fn code(&self) -> StatusCode {
        match self.feedback {
            Feedback::None | Feedback::Converted | Feedback::Plan(_) => StatusCode::OK,
            Feedback::Problems(_) => StatusCode::UNPROCESSABLE_ENTITY,
            Feedback::Gone(_) => StatusCode::CONFLICT,
        }
    }

    fn render(&self, view: &View, cancel: &Link) -> Markup {
        let is_json = self.text.trim_start().starts_with('{');
        html! {
            form.editor method="post" action=(view.visit.head.link()) data-changed[view.visit.head.is_post()] {
                (view.visit.form_token())
                (hidden("base", &self.base))
                div {
                    // A browser drops the first line break in this element, which must not be the text's own.
                    textarea #text name="text" aria-label="The object, as YAML or JSON" spellcheck="false" wrap="off" autocapitalize="off" { "\n" (self.text) }
                    (message_field(view.visit.form.get("message")))
                    div.actions {
                        button #review .primary name="action" value="review" title="Ctrl+Enter" { "Review" }
                        @if is_json { button name="action" value="yaml" { "As YAML" } }
                        @else { button name="action" value="json" title="JSON has no comments" { "As JSON" } }
                        a.button href=(cancel) { "Cancel" }
                    }
                }
                div.feedback data-converted[matches!(self.feedback, Feedback::Converted)] { (self.feedback()) }
            }
        }
    }

    fn feedback(&self) -> Markup {
        html! {
            @match &self.feedback {
                Feedback::None | Feedback::Converted => p.muted { "Review shows here what would change. Nothing is saved before you have seen that." },
                Feedback::Problems(problems) => (problems.render(&self.text)),
                Feedback::Plan(Plan { markup, fingerprint }) => {
                    h2 tabindex="-1" data-focus { "Plan" }
                    (markup)
                    @if let Some(fingerprint) = fingerprint {
                        (hidden("reviewed", fingerprint))
                        button #save .primary name="action" value="save" { "Save" }
                    }
                }
                Feedback::Gone(create) => {
                    (notice(Tone::Warning, "The object has been deleted since you began, so nothing was saved. Your text is still here."))
                    button formaction=(create) name="action" value="review" { "Review it as a new object" }
                }
            }
        }
    }
}
