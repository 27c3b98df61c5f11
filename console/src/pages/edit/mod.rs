//! The editor, for creating and for changing objects.
//!
//! Whatever goes wrong, the answer is the editor again with the text as it was typed.

mod create;
mod merge;
mod problems;
mod secrets;
mod text;
mod update;

use bcs_client::Error;
use bcs_client::login::random_text;
use bcs_client::template::{Fields, STARTER_DEFINITION, Template};
use bcs_files::documents::{self, Format};
use bcs_model::codec;
use bcs_model::json::ValueExt;
use bcs_model::object::Identity;
use bcs_model::resource::ResourceInfo;
use bcs_model::status::{Reason, Status};
use http::StatusCode;
use maud::{Markup, html};
use serde_json::Value;

use self::problems::Problems;
use self::text::{Outcome, Plan, Saved, parse};
use self::update::editable;
use super::object::Target;
use crate::html::{
    Page, Tone, check_is_showable, checkbox, count, hidden, message_field, notice, object_name,
};
use crate::links::Link;
use crate::view::View;
use crate::visit::Reply;

/// What the editor's form holds.
struct Editor {
    text: String,
    /// The JSON of the object that the text began as. A new object has none.
    base: String,
    /// For the placeholders of a Secret.
    salt: String,
    feedback: Feedback,
}

/// What has become of a form.
enum Submitted {
    Again(Editor),
    Saved(Saved),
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
            Submitted::Again(editor) => editor,
            Submitted::Saved(result) => return Ok(after_saving(view, result)),
        }
    } else if Identity::named(kind, "").is_definition() {
        Editor::new(STARTER_DEFINITION.into())
    } else {
        let template =
            Template::fetch(&view.api, kind, if namespace.is_empty() { "default" } else { namespace })
                .await?;
        Editor::new(template.yaml(Fields::Required))
    };
    let list = view.place.list(kind).with("namespace", namespace);
    let page = Page::new(format!("New {}", kind.names.kind), editor.render(view, &list));
    Ok(page.below(&kind.names.kind, list).with_code(editor.code()).into())
}

pub(crate) async fn update(view: &View<'_>, target: &Target) -> Result<Reply, Error> {
    let editor = if view.visit.head.is_post() {
        match take_form(view, Some(target)).await {
            Submitted::Again(editor) => editor,
            Submitted::Saved(result) => return Ok(after_saving(view, result)),
        }
    } else {
        let stored = target.get(view).await?;
        if !target.may(view, "update").await {
            return Err(Status::new(
                Reason::Forbidden,
                format!("you may read {}, but not change it", target.identity),
            )
            .into());
        }
        let salt = random_text().map_err(|error| Status::new(Reason::InternalError, error.to_string()))?;
        let object = editable(&target.kind, &stored, &salt);
        check_is_showable(&object)?;
        Editor { base: object.to_string(), salt, ..Editor::new(codec::to_yaml(&object)) }
    };
    let body = html! {
        @if target.identity.is_secret() {
            p.muted { "A value that you leave as " code { "(hidden …)" } " is kept. Write a new one in base64 under " code { "data" } ", or as plain text under " code { "stringData" } "." }
        }
        (editor.render(view, &target.link(view)))
    };
    Ok(target.action(view, "Edit", body).with_code(editor.code()).into())
}

/// Does what the form's button asks for.
async fn take_form(view: &View<'_>, target: Option<&Target>) -> Submitted {
    let form = &view.visit.form;
    let typed = form.verbatim("text");
    let mut text = documents::text(typed.as_bytes()).unwrap_or_else(|_| typed.into());
    let feedback = match form.get("action") {
        "json" => convert(&mut text, Format::Json),
        "yaml" => convert(&mut text, Format::Yaml),
        _ => match attempt(view, target, &text).await {
            Ok(Outcome::Saved(result)) => return Submitted::Saved(result),
            Ok(Outcome::Planned(plan)) => Ok(Feedback::Plan(plan)),
            Ok(Outcome::Gone(create)) => Ok(Feedback::Gone(create)),
            Err(problems) => Err(problems),
        },
    };
    let feedback = feedback.unwrap_or_else(Feedback::Problems);
    Submitted::Again(Editor { text, base: form.get("base").into(), salt: form.get("salt").into(), feedback })
}

async fn attempt(view: &View<'_>, target: Option<&Target>, text: &str) -> Result<Outcome, Problems> {
    match target {
        Some(target) => update::attempt(view, target, text).await,
        None => Box::pin(create::attempt(view, text)).await,
    }
}

fn convert(text: &mut String, format: Format) -> Result<Feedback, Problems> {
    let objects = Value::from_iter(parse(text)?.into_iter().map(|manifest| manifest.object));
    check_is_showable(&objects).map_err(Error::from)?;
    let write = |object: &Value| match format {
        Format::Json => format!("{object:#}\n"),
        Format::Yaml => codec::to_yaml(object),
    };
    *text = Vec::from_iter(objects.items_at(&[]).iter().map(write)).join("---\n");
    Ok(Feedback::Converted)
}

fn after_saving(view: &View, Saved { objects, changeset }: Saved) -> Reply {
    if let [only] = &objects[..] {
        let saved = changeset.map(|id| id.to_string()).unwrap_or_default();
        return view.visit.done("Saved", &view.place.object(only).with("saved", saved));
    }
    let body = html! {
        section.card { ul.names { @for object in &objects { li { (object_name(object, &view.place.object(object))) } } } }
        a.button href=(view.place.timeline()) { "See the timeline" }
    };
    Page::new(format!("Saved {}", count(objects.len(), "object")), body).into()
}

impl Editor {
    fn new(text: String) -> Self {
        Self { text, base: String::new(), salt: String::new(), feedback: Feedback::None }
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
                (hidden("salt", &self.salt))
                div {
                    // A browser drops the first line break in this element, which must not be the text's own.
                    div.text { pre #lines aria-hidden="true" {} textarea #text name="text" aria-label="The object, as YAML or JSON" spellcheck="false" wrap="off" autocapitalize="off" { "\n" (self.text) } }
                    @if self.base.is_empty() { (checkbox("Also update those of its objects that exist, as an apply does", "apply", view.visit.form.has("apply"))) }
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
