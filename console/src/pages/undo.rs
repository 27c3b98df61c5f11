//! Rolling one object back, and reverting a changeset. Both show their plan first.

use bcs_client::{Api, ChangesetAnswer, Error, Gateway, UndoOptions};
use bcs_model::gateway::{ChangesetId, ChangesetResult};
use bcs_model::status::Status;
use futures_util::{StreamExt, stream};
use http::StatusCode;
use maud::{Markup, html};

use super::object::Target;
use crate::html::{Page, Tone, checkbox, empty, hidden, message_field, notice, plan, status_of};
use crate::links::{Link, Place};
use crate::request::Parameters;
use crate::view::View;

/// A plan with more objects than this names them, and shows no diffs.
const MOST_DIFFS: usize = 50;
const CLUSTERS_AT_ONCE: usize = 8;
const MOST_CAUSES: usize = 20;

#[derive(Clone, Copy)]
enum Undo<'a> {
    /// To a revision, or else to before the last change.
    Rollback(&'a Target, Option<u64>),
    Revert(ChangesetId),
}

/// What an undo does or would do in one cluster.
struct InCluster {
    id: String,
    result: ChangesetResult,
    failure: Option<Status>,
}

/// What both pages show, and whether the undo is refused.
struct Shown {
    body: Markup,
    code: StatusCode,
    is_done: bool,
}

pub(crate) async fn rollback(view: &View<'_>, target: &Target) -> Result<Page, Error> {
    let revision = view.visit.query().given("revision").map(str::parse).transpose();
    let revision = revision.map_err(|_| Status::bad_request("the revision is not a number"))?;
    let back = target.link(view).join("history");
    let Shown { body, code, is_done } = run(view, Undo::Rollback(target, revision), &back).await?;
    Ok(target.action(view, if is_done { "Rolled back" } else { "Roll back" }, body).with_code(code))
}

pub(crate) async fn revert(view: &View<'_>, id: ChangesetId) -> Result<Page, Error> {
    let Shown { body, code, is_done } = run(view, Undo::Revert(id), &view.place.timeline()).await?;
    let page = Page::new(if is_done { "Reverted" } else { "Revert" }, body).with_code(code);
    Ok(page.below("Timeline", view.place.timeline()).below(&id.to_string(), view.place.changeset(id)))
}

async fn run(view: &View<'_>, undo: Undo<'_>, back: &Link) -> Result<Shown, Error> {
    let visit = view.visit;
    let query = visit.query();
    let options = UndoOptions {
        force: query.has("force"),
        partial: query.has("partial"),
        purge: query.has("purge"),
        ..UndoOptions::default()
    };
    let mut ids = vec![view.place.name().to_owned()];
    if view.place.is_fleet() {
        // Unless a part will do, the fleet must have no members that the visitor cannot see.
        ids = if options.partial {
            visit.gateway.members(&ids[0]).await?
        } else {
            visit.gateway.all_members(&ids[0]).await?
        };
    }

    // Nothing is written anywhere unless the dry run passes everywhere.
    let dry_run = UndoOptions { dry_run: true, ..options };
    let mut plans = undo.in_each(&visit.gateway, ids, dry_run).await;
    if view.place.is_fleet() {
        let lacks =
            |plan: &InCluster, cause| plan.failure.as_ref().is_some_and(|failure| failure.has_cause(cause));
        plans.retain(|plan| !lacks(plan, "NoSuchChangeset"));
        for unrecorded in plans.extract_if(.., |plan| options.partial && lacks(plan, "NoHistory")) {
            visit.warn(format!("Left out: the cluster {} keeps no history.", unrecorded.id));
        }
    }
    let is_refused = plans.iter().any(|plan| plan.failure.is_some());
    let objects: usize = plans.iter().map(|plan| plan.result.items.len()).sum();
    let ids = Vec::from_iter(plans.iter().map(|plan| plan.id.clone()));

    if visit.head.is_post() && !is_refused && objects > 0 {
        if visit.form.get("reviewed") != summary(&plans) {
            visit.warn(
                "Nothing was written, since the plan has changed after you saw it. This is the new one.",
            );
        } else {
            let results = undo.in_each(&visit.gateway_for_writing()?, ids, options).await;
            return done(view, &results, back).await;
        }
    }
    let reviewed = summary(&plans);
    if !is_refused && objects <= MOST_DIFFS {
        plans = undo.in_each(&visit.gateway, ids, UndoOptions { includes_objects: true, ..dry_run }).await;
    }
    let body = html! {
        (describe(view, &plans, false).await?)
        @if is_refused || options.force || options.partial || options.purge { (option_form(view, undo, query)) }
        @if !is_refused && objects == 0 {
            (empty("There is nothing to undo", html! { a href=(back) { "Go back" } "." }))
        } @else if !is_refused {
            form.panel method="post" action=(visit.head.link()) {
                (visit.form_token())
                (hidden("reviewed", &reviewed))
                (message_field(visit.form.get("message")))
                div.actions { button #confirm .primary { "Undo" } a.button href=(back) { "Cancel" } }
            }
        }
    };
    Ok(Shown { body, code: if is_refused { StatusCode::CONFLICT } else { StatusCode::OK }, is_done: false })
}

/// Tells one plan from another: which objects it writes and how, and the revision that it goes back to.
fn summary(plans: &[InCluster]) -> String {
    let mut parts = Vec::new();
    for InCluster { id, result, .. } in plans {
        parts.push(format!("{id} {:?} {}", result.revision, result.left_out.len()));
        parts.extend(result.items.iter().map(|item| format!("{} {:?}", item.identity(), item.outcome)));
    }
    parts.sort();
    crate::session::fingerprint(&Vec::from_iter(parts.iter().map(String::as_str)))
}

async fn done(view: &View<'_>, results: &[InCluster], back: &Link) -> Result<Shown, Error> {
    let has_failed = results.iter().any(|result| result.failure.is_some());
    let is_partial = results.iter().any(|result| !result.result.left_out.is_empty());
    let changeset = results.iter().find_map(|result| result.result.changeset);
    let body = html! {
        @if has_failed { (notice(Tone::Bad, "The undo has failed, wholly or in part. Each cluster's result is below.")) }
        @else if is_partial { (notice(Tone::Warning, "A part has been undone. What was left out is below.")) }
        @else { (notice(Tone::Good, "It has been undone. That is a change too, which you can undo in turn.")) }
        (describe(view, results, true).await?)
        p.actions {
            a.button.primary href=(back) { "Continue" }
            @if let Some(id) = changeset { a.button href=(view.place.changeset(id)) { "See the changeset" } }
        }
    };
    Ok(Shown {
        body,
        code: if has_failed { StatusCode::CONFLICT } else { StatusCode::OK },
        is_done: !has_failed,
    })
}

async fn describe(view: &View<'_>, results: &[InCluster], is_done: bool) -> Result<Markup, Error> {
    let mut sections = Vec::new();
    for InCluster { id, result, failure } in results {
        sections.push(html! {
            @if view.place.is_fleet() { h2 { a href=(Place::Cluster(id.clone()).link()) { (id) } } }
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
    Ok(html! { @for section in sections { (section) } })
}

fn option_form(view: &View, undo: Undo, query: &Parameters) -> Markup {
    html! {
        form.panel action=(view.visit.head.link().path()) {
            h3 { "To go on all the same" }
            @if let Undo::Rollback(_, Some(revision)) = undo { (hidden("revision", &revision.to_string())) }
            (checkbox("Partial: undo the part that can be undone", "partial", query.has("partial")))
            (checkbox("Force: write over later changes, and accept the loss of fields", "force", query.has("force")))
            @if let Undo::Revert(_) = undo {
                (checkbox("Purge: also delete what was put later into a namespace or CRD that goes", "purge", query.has("purge")))
            }
            button { "Plan again" }
        }
    }
}

impl Undo<'_> {
    async fn in_each(self, gateway: &Gateway, ids: Vec<String>, options: UndoOptions) -> Vec<InCluster> {
        let calls = Vec::from_iter(ids.into_iter().map(|id| async move {
            match self.call(&gateway.cluster(&id), options).await {
                Ok(ChangesetAnswer { result, failure }) => InCluster { id, result, failure },
                Err(error) => {
                    InCluster { id, result: ChangesetResult::default(), failure: Some(status_of(&error)) }
                }
            }
        }));
        stream::iter(calls).buffered(CLUSTERS_AT_ONCE).collect().await
    }

    async fn call(self, api: &Api, options: UndoOptions) -> Result<ChangesetAnswer, Error> {
        match self {
            Self::Rollback(target, revision) => {
                api.objects(&target.kind, target.namespace())
                    .rollback(&target.identity.name, revision, options)
                    .await
            }
            Self::Revert(id) => api.revert(id, options).await,
        }
    }
}
