//! Deleting an object, after a look at what goes with it.

use std::collections::BTreeMap;

use bcs_client::{Error, WriteOptions, item, printable};
use bcs_model::gateway::{ChangesetId, ItemOperation};
use bcs_model::json::ValueExt;
use bcs_model::object::Identity;
use bcs_model::status::{Reason, Status};
use maud::{Markup, html};
use serde_json::json;

use super::object::Target;
use super::related::{graph_around, unseen};
use crate::html::{Tone, badge, count, hidden, input, message_field, notice, object_name};
use crate::registered::Registered;
use crate::view::View;
use crate::visit::{Reply, WRITE};

const MOST_NAMED: usize = 100;

pub(crate) async fn show(view: &View<'_>, target: &Target) -> Result<Reply, Error> {
    if view.visit.head.is_post() {
        return delete(view, target).await;
    }
    let object = target.get(view).await?;
    submit(view, target, object.uid(), WriteOptions { dry_run: true, ..WRITE }).await?;
    let ((graph, coverage), has_history) =
        tokio::join!(graph_around(view, &object), target.has_history(view));
    let taken = graph.deleted_with_root();
    let driver = view.visit.clusters_in(&view.place).await?.first().and_then(Registered::driver);
    let loses_secrets =
        driver.is_none_or(|driver| driver.is_remote()) && taken.iter().any(|identity| identity.is_secret());
    let body = html! {
        p { "This deletes " strong { (printable(&target.identity.to_string())) } " in the cluster " strong { (view.place.name()) } "." }
        @if !taken.is_empty() { (taken_along(view, &taken)) }
        @else if coverage.gaps.is_empty() && coverage.forbidden.is_empty() { p { "Nothing else goes with it." } }
        @else { p { "Nothing else was found that goes with it." } }
        (unseen(&coverage))
        @if has_history && loses_secrets { (notice(Tone::Warning, "In Kubernetes, Secrets are not recorded, so an undo cannot bring those back.")) }
        @else if has_history { p.muted { "It can be undone from the timeline, as far as the cluster's history holds what goes." } }
        @else { (notice(Tone::Warning, "It has no history, so this cannot be undone.")) }
        form.panel method="post" action=(view.visit.head.link()) {
            (view.visit.form_token())
            (hidden("uid", object.uid()))
            @if target.identity.is_definition_or_namespace() { (input("Type its name to confirm", "name", "", "")) }
            (message_field(""))
            div.actions { button.danger.primary { "Delete" } a.button href=(target.link(view)) { "Cancel" } }
        }
    };
    Ok(target.action(view, "Delete", body).into())
}

fn taken_along(view: &View, taken: &[&Identity]) -> Markup {
    let mut by_kind = BTreeMap::<&str, usize>::new();
    for identity in taken {
        *by_kind.entry(&identity.kind).or_default() += 1;
    }
    html! {
        section.card {
            h3 {
                "It takes " (count(taken.len(), "object")) " with it "
                @for (kind, number) in by_kind { (badge(Tone::Plain, format!("{number} {kind}"))) " " }
            }
            ul.names {
                @for identity in taken.iter().take(MOST_NAMED) {
                    li {
                        (object_name(identity, &view.place.object(identity)))
                        @if identity.is_definition_or_namespace() { " " (badge(Tone::Warning, "with all that it holds")) }
                    }
                }
                @if taken.len() > MOST_NAMED { li.muted { "and " (taken.len() - MOST_NAMED) " more" } }
            }
        }
    }
}

async fn delete(view: &View<'_>, target: &Target) -> Result<Reply, Error> {
    let form = &view.visit.form;
    if target.identity.is_definition_or_namespace() && form.get("name") != target.identity.name {
        return Err(Status::bad_request(format!(
            "nothing was deleted: type the name {} to confirm",
            target.identity.name
        ))
        .into());
    }
    let changeset = match submit(view, target, form.get("uid"), WRITE).await {
        Err(error) if error.is(Reason::Conflict) => {
            let message = format!(
                "nothing was deleted, since it is no longer the object that this page was about: load the page again ({error})"
            );
            return Err(Status::new(Reason::Conflict, message).into());
        }
        changeset => changeset?,
    };
    // The history is where to bring it back from.
    let has_history = target.has_history(view).await;
    let next = match changeset {
        Some(id) if has_history => target.link(view).join("history").with("saved", id),
        _ => {
            view.place.list(&target.kind).with("namespace", &target.identity.namespace).with("deleted", true)
        }
    };
    Ok(view.visit.done("Deleted", &next))
}

/// The uid keeps a later object of the same name from being deleted in place of the one that was looked at.
async fn submit(
    view: &View<'_>,
    target: &Target,
    uid: &str,
    options: WriteOptions,
) -> Result<Option<ChangesetId>, Error> {
    let Identity { kind, namespace, name, .. } = &target.identity;
    let metadata = json!({"namespace": namespace, "name": name, "uid": uid});
    let object = json!({"apiVersion": target.kind.api_version(), "kind": kind, "metadata": metadata});
    let api = view.api_for_writing()?;
    let answer = api.submit(vec![item(ItemOperation::Delete, &object)?], options, false).await?;
    let refusal = answer.result.items.iter().find_map(|item| item.refusal());
    if let Some(failure) = refusal.or(answer.failure) {
        return Err(failure.into());
    }
    view.visit.warn_of(&answer.result);
    Ok(answer.result.changeset)
}
