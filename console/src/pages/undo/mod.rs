//! The pages for rolling one object back, and for reverting a changeset. Both show their plan first.

mod plan;

use bcs_client::{Error, UndoOptions};
use bcs_model::gateway::ChangesetId;
use bcs_model::status::Status;
use bcs_model::text::a_few;
use http::StatusCode;
use maud::{Markup, html};

use self::plan::{InCluster, Plan, Undo};
use super::object::Target;
use crate::html::{Page, Tone, checkbox, empty, hidden, message_field, notice, plan};
use crate::links::Link;
use crate::request::Parameters;
use crate::view::View;

const MOST_CAUSES: usize = 20;

/// The part of the page that a rollback and a revert share.
struct Content {
    body: Markup,
    code: StatusCode,
    is_done: bool,
}

pub(crate) async fn rollback(view: &View<'_>, target: &Target) -> Result<Page, Error> {
    let revision = view.visit.query().given("revision").map(str::parse).transpose();
    let revision = revision.map_err(|_| Status::bad_request("the revision is not a number"))?;
    let back = target.link(view).join("history");
    let Content { body, code, is_done } = run(view, Undo::Rollback(target, revision), &back).await?;
    Ok(target.action(view, if is_done { "Rolled back" } else { "Roll back" }, body).with_code(code))
}

pub(crate) async fn revert(view: &View<'_>, id: ChangesetId) -> Result<Page, Error> {
    let Content { body, code, is_done } = run(view, Undo::Revert(id), &view.place.timeline()).await?;
    let page = Page::new(if is_done { "Reverted" } else { "Revert" }, body).with_code(code);
    Ok(page.below("Timeline", view.place.timeline()).below(&id.to_string(), view.place.changeset(id)))
}

async fn run(view: &View<'_>, undo: Undo<'_>, back: &Link) -> Result<Content, Error> {
    let visit = view.visit;
    let query = visit.query();
    let options = UndoOptions {
        force: query.has("force"),
        partial: query.has("partial"),
        purge: query.has("purge"),
        ..UndoOptions::default()
    };
    let plan = Plan::make(view, undo, options).await?;

    // Nothing is written anywhere unless the dry run passes everywhere, and is the one that the visitor has seen.
    let is_refused = plan.is_refused();
    let has_work = !is_refused && plan.has_changes();
    let reviewed = plan.fingerprint()?;
    if visit.head.is_post() {
        if has_work && visit.form.get("reviewed") == reviewed {
            let results = undo.in_each(&visit.gateway_for_writing()?, plan.ids(), options).await;
            return done(view, &results, &plan.passed_over, back).await;
        }
        visit.warn("Nothing was written, since the plan has changed after you saw it. This is the new one.");
    }
    let body = html! {
        (describe(view, &plan.clusters, &plan.passed_over, false).await?)
        @if is_refused || options.force || options.partial || options.purge { (option_form(view, undo, &plan, query)) }
        @if has_work {
            form.panel method="post" action=(visit.head.link()) {
                (visit.form_token())
                (hidden("reviewed", &reviewed))
                (message_field(visit.form.get("message")))
                div.actions { button.primary { @if let Undo::Revert(_) = undo { "Revert" } @else { "Roll back" } } a.button href=(back) { "Cancel" } }
            }
        } @else if !is_refused {
            (empty("There is nothing to undo", html! { a href=(back) { "Go back" } "." }))
        }
    };
    Ok(Content { body, code: if is_refused { StatusCode::CONFLICT } else { StatusCode::OK }, is_done: false })
}

async fn done(
    view: &View<'_>,
    results: &[InCluster],
    passed_over: &[String],
    back: &Link,
) -> Result<Content, Error> {
    let has_failed = results.iter().any(|result| result.failure.is_some());
    let is_partial =
        !passed_over.is_empty() || results.iter().any(|result| !result.result.left_out.is_empty());
    let changeset = results.iter().find_map(|result| result.result.changeset);
    let body = html! {
        @if has_failed { (notice(Tone::Bad, "The undo has failed, wholly or in part. Each cluster's result is below.")) }
        @else if is_partial { (notice(Tone::Warning, "A part has been undone. What was left out is below.")) }
        @else { (notice(Tone::Good, &format!("It has been undone in {}. That is a change too, which you can undo in turn.", a_few(results.iter().map(|result| &result.id))))) }
        (describe(view, results, passed_over, true).await?)
        p.actions {
            a.button.primary href=(back) { "Continue" }
            @if let Some(id) = changeset { a.button href=(view.place.changeset(id)) { "See the changeset" } }
        }
    };
    Ok(Content {
        body,
        code: if has_failed { StatusCode::CONFLICT } else { StatusCode::OK },
        is_done: !has_failed,
    })
}

async fn describe(
    view: &View<'_>,
    results: &[InCluster],
    passed_over: &[String],
    is_done: bool,
) -> Result<Markup, Error> {
    let mut sections = Vec::new();
    for InCluster { id, result, failure } in results {
        sections.push(html! {
            @if view.place.is_fleet() { h2 { (id) } }
            @if let Some(failure) = failure {
                (notice(Tone::Bad, &failure.message))
                // The message names the first of these.
                @for cause in failure.causes().iter().filter(|cause| cause.reason == "CannotBeUndone").skip(1).take(MOST_CAUSES) {
                    (notice(Tone::Bad, &cause.message))
                }
            }
            (plan(result, is_done && failure.is_none()).await?)
        });
    }
    Ok(html! {
        @for why in passed_over { (notice(Tone::Warning, &format!("Left out: {why}"))) }
        @for section in sections { (section) }
    })
}

fn option_form(view: &View, undo: Undo, plan: &Plan, query: &Parameters) -> Markup {
    html! {
        form.panel action=(view.visit.head.link().path()) {
            h3 { "To go on all the same" }
            @if let Undo::Rollback(_, Some(revision)) = undo { (hidden("revision", &revision.to_string())) }
            (checkbox("Partial: undo the part that can be undone", "partial", query.has("partial")))
            @if query.has("force") || plan.is_refused_without("--force") || plan.has_unknown_fields() {
                (checkbox("Force: write over later changes, and accept the loss of fields", "force", query.has("force")))
            }
            @if query.has("purge") || plan.is_refused_without("--purge") {
                (checkbox("Purge: also delete what was put later into a namespace or CRD that goes", "purge", query.has("purge")))
            }
            button { "Plan again" }
        }
    }
}
