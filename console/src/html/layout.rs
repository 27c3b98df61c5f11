//! What is around every page.

use axum::response::{Html, IntoResponse, Response};
use bcs_client::Error;
use bcs_model::status::Reason;
use http::StatusCode;
use maud::{DOCTYPE, Markup, html};

use super::parts::{Tone, moment, notice};
use crate::failure::{code_of, status_of};
use crate::links::{Link, Place};
use crate::response::asset_link;

/// What a handler has to show.
pub(crate) struct Page {
    title: String,
    body: Markup,
    code: StatusCode,
    /// The links that lead here from the overview.
    trail: Vec<(String, Link)>,
    /// The buttons beside the title.
    actions: Markup,
    /// The place that it belongs to, with the menu of its kinds.
    place: Option<(Place, Markup)>,
    updates: Updates,
    /// Whether it only says why a request failed. The script shows that above the form that was sent, and keeps the form.
    is_failure: bool,
}

/// When the script loads the page's `#live` part again.
enum Updates {
    Never,
    Regularly,
    /// Whenever a request for this link returns.
    After(Link),
}

/// What the layout shows of a visit.
pub(crate) struct Frame<'a> {
    pub(crate) user: &'a str,
    pub(crate) is_administrator: bool,
    pub(crate) widest_place: Place,
    pub(crate) here: Link,
    pub(crate) warnings: Vec<String>,
    pub(crate) form_token: Markup,
}

impl Page {
    pub(crate) fn new(title: impl Into<String>, body: Markup) -> Self {
        Self {
            title: title.into(),
            body,
            code: StatusCode::OK,
            trail: Vec::new(),
            actions: Markup::default(),
            place: None,
            updates: Updates::Never,
            is_failure: false,
        }
    }

    pub(crate) fn with_code(self, code: StatusCode) -> Self {
        Self { code, ..self }
    }

    pub(crate) fn is_forbidden(&self) -> bool {
        self.code == StatusCode::FORBIDDEN
    }

    pub(crate) fn followed_by(self, more: Markup) -> Self {
        Self { body: html! { (self.body) (more) }, ..self }
    }

    /// Adds a step to the end of the trail.
    pub(crate) fn below(mut self, title: &str, link: Link) -> Self {
        self.trail.push((title.into(), link));
        self
    }

    pub(crate) fn with_actions(self, actions: Markup) -> Self {
        Self { actions, ..self }
    }

    pub(crate) fn updated_regularly(self) -> Self {
        Self { updates: Updates::Regularly, ..self }
    }

    pub(crate) fn updated_after(self, wait: Option<Link>) -> Self {
        Self { updates: wait.map_or(Updates::Never, Updates::After), ..self }
    }

    pub(crate) fn in_place(mut self, place: &Place, menu: Markup) -> Self {
        self.trail.insert(0, (place.name().into(), place.link()));
        Self { place: Some((place.clone(), menu)), ..self }
    }

    /// The page for somebody who is not known to be signed in.
    pub(crate) fn for_stranger(self) -> Response {
        self.document(html! {
            main #main .entrance data-failure[self.is_failure] {
                (brand())
                h1 { (self.title) }
                (self.body)
            }
        })
    }

    pub(crate) fn in_frame(self, frame: &Frame) -> Response {
        let updates = match &self.updates {
            Updates::Never => None,
            Updates::Regularly => Some(String::new()),
            Updates::After(link) => Some(link.to_string()),
        };
        self.document(html! {
            a.skip href="#main" { "Skip to the content" }
            (top_bar(frame))
            div.columns {
                @if let Some((place, menu)) = &self.place {
                    aside {
                        p.place { small { @if place.is_fleet() { "Fleet" } @else { "Cluster" } } strong { (place.name()) } }
                        nav.views aria-label="Views" { (place_links(place, &frame.here)) }
                        nav.kinds aria-label="Kinds" { (menu) }
                    }
                }
                main #main tabindex="-1" data-updates=[updates] data-failure[self.is_failure] {
                    @if let Some((Place::Past(id, time), _)) = &self.place {
                        p.notice.past {
                            "This is " (id) " as it was at " (moment(*time)) ". Nothing can be changed here. "
                            a href=(Place::Cluster(id.clone()).link()) { "Back to the present" }
                        }
                    }
                    (self.heading(frame))
                    div #warnings { @for warning in &frame.warnings { (notice(Tone::Warning, warning)) } }
                    (self.body)
                }
            }
        })
    }

    fn heading(&self, frame: &Frame) -> Markup {
        let trail = Vec::from_iter(
            self.trail
                .iter()
                .filter(|(title, link)| *title != self.title || link.path() != frame.here.path()),
        );
        html! {
            @if !trail.is_empty() {
                nav.trail aria-label="Trail" { @for (title, link) in trail { a href=(link) { (title) } } }
            }
            div.heading {
                h1 { (self.title) }
                @if !matches!(self.updates, Updates::Never) { span #liveness role="status" {} }
                div #actions .actions { (self.actions) }
            }
        }
    }

    fn document(&self, body: Markup) -> Response {
        let place = self.place.as_ref().map(|(place, _)| place.name()).filter(|name| *name != self.title);
        let document = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.title) " · " @if let Some(place) = place { (place) " · " } "BCS" }
                    link rel="icon" href=(asset_link("icon.svg"));
                    link rel="stylesheet" href=(asset_link("console.css"));
                    script src=(asset_link("console.js")) {}
                }
                body { (body) }
            }
        };
        (self.code, Html(document.into_string())).into_response()
    }
}

fn brand() -> Markup {
    html! { a.brand href=(Link::to(&[])) { img src=(asset_link("icon.svg")) alt="" width="22" height="22"; "BCS" } }
}

fn top_bar(frame: &Frame) -> Markup {
    let here = frame.here.path();
    let item = |title: &str, link: Link| {
        let is_current =
            if link == Link::to(&[]) { here == link.path() } else { here.starts_with(link.path()) };
        html! { a href=(link) aria-current=[is_current.then_some("page")] { (title) } }
    };
    html! {
        header {
            (brand())
            nav aria-label="Main" {
                (item("Overview", Link::to(&[])))
                (item("Timeline", frame.widest_place.timeline()))
                @if frame.widest_place.is_fleet() { (item("Drift", frame.widest_place.link().join("drift"))) }
                @if frame.is_administrator { (item("Admin", Link::to(&["admin"]))) }
            }
            form role="search" action=(Link::to(&["search"])) {
                input #search type="search" name="q" placeholder="Search all clusters  ( / )" aria-label="Search all clusters by name" required;
            }
            div.visitor {
                button #theme .quiet type="button" aria-label="Switch between light and dark" title="Light or dark" { "◐" }
                a.user href=(Link::to(&["account"])) title="Your rights and kubeconfig" { (frame.user) }
                form method="post" action=(Link::to(&["sign-out"])) data-native { (frame.form_token) button.quiet { "Sign out" } }
            }
        }
    }
}

fn place_links(place: &Place, here: &Link) -> Markup {
    let mut links = vec![("Kinds", place.link()), ("Timeline", place.timeline())];
    if place.is_fleet() {
        links.push(("Drift", place.link().join("drift")));
    }
    html! {
        @for (title, link) in links {
            a href=(link) aria-current=[(link.path() == here.path()).then_some("page")] { (title) }
        }
    }
}

pub(crate) fn failure_page(error: &Error) -> Page {
    let status = status_of(error);
    let (title, next_step, link) = match status.reason {
        Reason::Unauthorized => ("Not signed in", "Sign in", Link::to(&["sign-in"])),
        Reason::Forbidden => ("Not allowed", "See your rights", Link::to(&["account"])),
        Reason::NotFound => ("Not found", "Go to the overview", Link::to(&[])),
        Reason::ServiceUnavailable | Reason::Timeout => {
            ("Not available", "See how the clusters are", Link::to(&[]))
        }
        _ => ("That did not work", "Go to the overview", Link::to(&[])),
    };
    let body = html! {
        (notice(Tone::Bad, &status.message))
        p { a.button href=(link) { (next_step) } }
    };
    Page { is_failure: true, ..Page::new(title, body).with_code(code_of(&status)) }
}
