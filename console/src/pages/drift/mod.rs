//! Drift: a matrix of objects by a fleet's members, and the diff behind each cell.

mod compare;

use std::collections::BTreeMap;

use bcs_client::diff::compared;
use bcs_client::{Error, Scope, found, kinds, printable};
use bcs_model::object::Identity;
use bcs_model::text::a_few;
use maud::{Markup, html};

use self::compare::{Cell, Matrix};
use super::object::Target;
use crate::failure::too_busy;
use crate::host::Listable;
use crate::html::{self, Page, Tone, badge, checkbox, count, empty, notice};
use crate::links::{Link, NO_NAMESPACE, Place};
use crate::registered::Registered;
use crate::view::{View, kind_filter, namespace_filter};

const PAGE_SIZE: usize = 100;

pub(crate) async fn matrix(view: &View<'_>) -> Result<Page, Error> {
    let query = view.visit.query();
    let members = view.visit.clusters_in(&view.place).await?;
    if members.len() < 2 {
        let next_step = html! {
            "Drift compares a fleet's clusters, and this one has " (count(members.len(), "cluster")) " that you may use. "
            @if view.visit.caller.is_administrator() { a href=(Link::to(&["admin", "clusters"])) { "Add or label a cluster" } "." }
        };
        return Ok(Page::new("Drift", empty("Nothing to compare", next_step)));
    }

    // Somebody whose rights end at namespaces begins in their first.
    let namespaces = view.namespaces().await;
    let offers_all = view.listable(&kinds::definitions()) == Listable::Everywhere;
    let namespace = match query.given("namespace") {
        None if !offers_all => namespaces.iter().flatten().next().map(String::as_str),
        given => given,
    };
    let has_namespaces =
        query.given("kind").is_none_or(|word| view.kind_named(word).is_ok_and(|kind| kind.namespaced));
    let scope =
        Scope { type_name: query.given("kind"), namespace: if has_namespaces { namespace } else { None } };
    let matrix = Matrix::read(view.visit, &members, scope).await;

    let skipped: usize = query.get("skip").parse().unwrap_or(0);
    let mut shown = Vec::new();
    let mut total = 0;
    let mut differing = 0;
    let mut wanted = 0;
    for (identity, cells) in matrix.rows() {
        bcs_limits::pace().await.map_err(too_busy)?;
        let differs = cells.iter().any(|cell| !matches!(cell, Cell::Variant(0) | Cell::Unknown));
        total += 1;
        differing += usize::from(differs);
        if differs || query.has("all") {
            wanted += 1;
            if wanted > skipped && shown.len() < PAGE_SIZE {
                shown.push(row(view, &members, identity, &cells));
            }
        }
    }

    let here = view.visit.head.link();
    let read = matrix.members.iter().filter(|member| member.is_ok()).count();
    let body = html! {
        form.filters action=(here.path()) {
            (kind_filter(view, query.get("kind")))
            (namespace_filter(namespaces.as_ref(), namespace.unwrap_or_default(), offers_all))
            (checkbox("Also those that agree", "all", query.has("all")))
            button { "Compare" }
        }
        (unread(&members, &matrix))
        @if !shown.is_empty() { (grid(&members, &matrix, &shown)) }
        @else if wanted > 0 { (empty("This page is past the end", html! { "Fewer objects differ now. Go to the first page." })) }
        @else if read < 2 { (empty("Nothing was compared", html! { "Fewer than two members could be read." })) }
        @else if total == 0 { (empty("No objects", html! { "Choose another kind or namespace, or apply files with " code { "bcs-client apply --fleet " (view.place.name()) } "." })) }
        @else { (empty("No drift", html! { "The " (read) " members that were read agree. " a href=(here.clone().with("all", true)) { "Show all objects" } "." })) }
        nav.pager {
            @if read >= 2 { span.muted { (differing) " of " (count(total, "object")) " differ" } }
            @if skipped > 0 { a.button href=(here.clone().with("skip", "")) { "First page" } }
            @if wanted > skipped.saturating_add(PAGE_SIZE) { a.button rel="next" href=(here.with("skip", skipped + PAGE_SIZE)) { "Next page" } }
        }
    };
    Ok(Page::new("Drift", body))
}

fn unread(members: &[Registered], matrix: &Matrix) -> Markup {
    let mut by_cause = BTreeMap::<&str, Vec<&str>>::new();
    let mut gaps = Vec::new();
    for (member, inventory) in members.iter().zip(&matrix.members) {
        match inventory {
            Ok(inventory) => gaps.extend(&inventory.gaps),
            Err(why) => by_cause.entry(why).or_default().push(member.id()),
        }
    }
    html! {
        @for (why, ids) in by_cause { (notice(Tone::Bad, &format!("Not compared: {}, since {why}", a_few(ids)))) }
        @if !gaps.is_empty() {
            details.notice.plain {
                summary { "Kinds that could not be read, as Secrets cannot by a viewer, are not compared" }
                ul { @for gap in gaps.iter().take(PAGE_SIZE) { li { (gap) } } }
            }
        }
    }
}

fn grid(members: &[Registered], matrix: &Matrix, rows: &[Markup]) -> Markup {
    html! {
        div.scroll {
            table.matrix {
                thead {
                    tr {
                        th scope="col" { "Object" }
                        @for (member, inventory) in members.iter().zip(&matrix.members) {
                            th scope="col" {
                                a href=(member.place().link()) title=(member.id()) { (member.id()) }
                                @if inventory.is_err() { " " (badge(Tone::Bad, if member.outage().is_some() { "down" } else { "not read" })) }
                            }
                        }
                    }
                }
                tbody { @for row in rows { (row) } }
            }
        }
        p.muted { "Members with the same letter agree, and A is what most of them have. A cell opens its diff from A." }
    }
}

fn row(view: &View, members: &[Registered], identity: &Identity, cells: &[Cell]) -> Markup {
    let usual =
        cells.iter().position(|cell| *cell == Cell::Variant(0)).map_or("", |index| members[index].id());
    let namespace = if identity.namespace.is_empty() { NO_NAMESPACE } else { &identity.namespace };
    let kind = view.kind_of(identity).map_or_else(|| identity.kind.clone(), |kind| kind.plural().to_string());
    let diff =
        view.place.link().join("drift").join(&kind).join(namespace).join(&identity.name).with("from", usual);
    html! {
        tr {
            th scope="row" { (html::object_name(identity, &Place::Cluster(usual.into()).object(identity))) }
            @for (member, cell) in members.iter().zip(cells) {
                @let diff = diff.clone().with("to", member.id());
                td {
                    @match cell {
                        Cell::Variant(0) => a.cell.same href=(member.place().object(identity)) aria-label={ "The usual in " (member.id()) } { "A" },
                        Cell::Variant(variant) => a.cell.differs href=(diff) aria-label={ "Differs in " (member.id()) } { (letter(*variant)) },
                        Cell::Missing => a.cell.missing href=(diff) aria-label={ "Missing in " (member.id()) } { "missing" },
                        Cell::Unknown => span.cell title="It could not be read" { "?" },
                    }
                }
            }
        }
    }
}

/// A to Z, and then numbers.
fn letter(variant: usize) -> String {
    ('A'..='Z').nth(variant).map_or_else(|| (variant + 1).to_string(), String::from)
}

pub(crate) async fn difference(view: &View<'_>, target: &Target) -> Result<Page, Error> {
    let query = view.visit.query();
    let from = Place::parse_cluster(query.get("from"))?;
    let to = Place::parse_cluster(query.get("to"))?;
    // A fleet's discovery tells no subresources, so the first member is asked for the kind.
    let kind = view.visit.api(&from).kind_named(&target.kind.plural().to_string()).await?;
    let mut sides = Vec::new();
    for place in [&from, &to] {
        let api = view.visit.api(place);
        let object = found(api.objects(&kind, target.namespace()).get(&target.identity.name).await)?;
        sides.push(object.map(|object| compared(&object, kind.has_status)));
    }
    let new = sides.pop().flatten();
    let old = sides.pop().flatten();
    let side = |sign: &str, tone, place: &Place, exists: bool| {
        html! {
            (badge(tone, sign)) " "
            @if exists { a href=(place.object(&target.identity)) { (place.name()) } } @else { (place.name()) " lacks it" }
        }
    };
    let body = html! {
        section.card {
            h3.links { span { (side("−", Tone::Bad, &from, old.is_some())) } span { (side("+", Tone::Good, &to, new.is_some())) } }
            (html::difference(old, new))
        }
    };
    Ok(Page::new(printable(&target.identity.to_string()), body)
        .below("Drift", view.place.link().join("drift")))
}
