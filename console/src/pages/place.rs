//! The front page of a cluster or a fleet.

use bcs_client::{Error, kinds};
use bcs_model::status::Reason;
use maud::{Markup, html};

use super::overview::cluster_table;
use crate::failure::{code_of, status_of};
use crate::html::{Page, Tone, empty, notice};
use crate::links::{Link, Place};
use crate::response::redirect;
use crate::view::{View, sections};
use crate::visit::Reply;

pub(crate) async fn show(view: &View<'_>) -> Result<Page, Error> {
    let View { visit, place, .. } = view;
    let clusters = visit.clusters_in(place).await?;
    if clusters.is_empty() && place.is_fleet() {
        let next_step = html! { "No cluster has the labels that it selects. " a href=(Link::to(&["admin", "clusters"])) { "Label a cluster" } " to make it a member." };
        return Ok(Page::new(place.name(), empty("This fleet has no members", next_step)));
    }
    if clusters.is_empty() {
        view.check_answers()?;
    }

    let definitions = kinds::definitions();
    let may_define = view.may("create", &definitions, "", "").await;
    let sections = sections(view);
    let body = html! {
        @if !matches!(place, Place::Past(..)) { (cluster_table(&clusters)) }
        @if let Err(failure) = view.check_answers() {
            (notice(Tone::Bad, &failure.message))
        } @else {
            h2 { "Custom kinds" }
            @if !sections.iter().any(|section| section.is_custom) {
                (empty("No custom kinds", html! {
                    @if may_define { a href=(place.list(&definitions).join("new")) { "Define one" } ", or install a package with kubectl or Helm." }
                    @else { "Those that a cluster's administrator installs will show up here." }
                }))
            }
            @for is_custom in [true, false] {
                @if !is_custom { h2 { "Built-in kinds" } }
                div.sections {
                    @for section in sections.iter().filter(|section| section.is_custom == is_custom) {
                        section {
                            h3 { (section.title) }
                            @for kind in &section.kinds { a href=(place.list(kind)) title=(kind.plural()) { (kind.names.kind) } }
                        }
                    }
                }
            }
        }
    };
    let actions = html! {
        (past_form(place))
        @if visit.caller.is_administrator() && !matches!(place, Place::Past(..)) && *place != Place::every_cluster() {
            a.button href=(Link::to(&["admin", if place.is_fleet() { "fleets" } else { "clusters" }, place.name()])) { "Settings" }
        }
    };
    Ok(Page::new(place.name(), body).with_actions(actions))
}

/// Leads to a cluster as it was. A fleet has no past of its own.
pub(super) fn past_form(place: &Place) -> Markup {
    html! {
        @if !place.is_fleet() {
            form.actions action=(place.present().link().join("past")) {
                input name="at" required size="16" placeholder="2h ago, or a time" aria-label="An age such as 2h, or a time such as 2026-03-02T09:00:00Z";
                button { "Browse the past" }
            }
        }
    }
}

/// Discovery describes the present if a time is out of reach, so a list is tried first.
pub(crate) async fn go_to_past(view: &View<'_>) -> Result<Reply, Error> {
    let moment = view.visit.query().moment("at").unwrap_or_default();
    let reachable = async {
        let past = Place::parse_cluster(&format!("{}@{moment}", view.place.name()))?;
        match view.visit.namespaces(&view.visit.api(&past)).await {
            Err(error) if error.is(Reason::Expired) || error.is(Reason::NotFound) => Err(status_of(&error)),
            _ => Ok(past),
        }
    };
    Ok(match reachable.await {
        Ok(past) => Reply::Other(redirect(past.link())),
        Err(why) => {
            let body = html! { (notice(Tone::Bad, &why.message)) (past_form(&view.place)) };
            Page::new("Browse the past", body).with_code(code_of(&why)).into()
        }
    })
}
