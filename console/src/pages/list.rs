//! The objects of one kind, with the kind's own columns.

use bcs_client::{Error, ObjectList, Selection, Shape, printable};
use bcs_model::gateway::CLUSTER_ANNOTATION;
use bcs_model::json::ValueExt;
use bcs_model::resource::ResourceInfo;
use bcs_model::status::Reason;
use maud::{Markup, html};
use serde_json::Value;

use super::live;
use crate::failure::{code_of, status_of};
use crate::host::Listable;
use crate::html::{Page, Tone, badge, checkbox, count, empty, input, notice, table};
use crate::links::{Link, Place, identity_in};
use crate::view::{View, namespace_filter};

const PAGE_SIZE: usize = 100;
const MOST_CELL_CHARACTERS: usize = 300;
const CLUSTER: &[&str] = &["metadata", "annotations", CLUSTER_ANNOTATION];

/// One page of rows.
struct Rows {
    list: ObjectList,
    /// The value of `continue` for the next page, or nothing.
    next: String,
}

pub(crate) async fn show(view: &View<'_>, kind: &ResourceInfo) -> Result<Page, Error> {
    let query = view.visit.query();
    let namespaces = if kind.namespaced { view.namespaces().await } else { None };
    // A fleet narrows a list to the visitor's namespaces by itself. In a cluster they begin in their first.
    let offers_all = view.place.is_fleet() || view.listable(kind) != Listable::InNamespaces;
    let namespace = match query.given("namespace") {
        _ if !kind.namespaced => None,
        None if !offers_all => namespaces.iter().flatten().next().map(String::as_str),
        given => given,
    };
    let chosen = namespace.unwrap_or_default();
    let namespace_to_create_in = if kind.namespaced { namespace.unwrap_or("default") } else { "" };
    let (rows, may_create) =
        tokio::join!(read(view, kind, namespace), view.may("create", kind, namespace_to_create_in, ""));

    let here = view.visit.head.link();
    let link_below = |segment| view.place.list(kind).join(segment).with("namespace", chosen);
    let create = if may_create { Some(link_below("new")) } else { None };
    let content = match &rows {
        Ok(rows) => html! {
            @if rows.list.items.is_empty() && rows.next.is_empty() { (nothing(view, kind, create.as_ref())) }
            @else { (row_table(view, kind, namespace, &rows.list)) (pager(view, rows)) }
        },
        Err(error) if error.is(Reason::Expired) && query.has("continue") => empty(
            "This page is out of date",
            html! { a href=(here.clone().with("continue", "")) { "Start again from the first page" } "." },
        ),
        Err(error) if error.is(Reason::BadRequest) && query.has("labels") => {
            notice(Tone::Bad, &format!("The labels are no selector such as `app=web,tier!=db`: {error}"))
        }
        Err(error) => notice(Tone::Bad, &status_of(error).message),
    };
    let body = html! {
        @if query.has("deleted") { (notice(Tone::Good, "Deleted. If it is still listed, it waits for finalizers or a grace period.")) }
        form.filters action=(view.place.list(kind)) {
            @if kind.namespaced { (namespace_filter(namespaces.as_ref(), chosen, offers_all)) }
            (input("Labels", "labels", query.get("labels"), "app=web,tier!=db"))
            (checkbox("All columns", "wide", query.has("wide")))
            button { "Filter" }
        }
        div #live { (content) }
    };
    let actions = html! {
        @if view.place.is_present_cluster() && rows.is_ok() { a.button href=(link_below("deleted")) { "Deleted" } }
        @if let Some(create) = &create { a.button.primary href=(create) { "Create" } }
    };
    let page = Page::new(&kind.names.kind, body).with_actions(actions);
    Ok(match rows {
        // Later pages show the moment of the first, so there is nothing to update.
        Ok(_) if query.has("continue") => page,
        Ok(rows) => {
            let wait = live::link(&view.place, kind, chosen, &rows.list.resource_version);
            page.updated_after(wait.map(|wait| wait.with("labels", query.get("labels"))))
        }
        Err(error) => page.with_code(code_of(&status_of(&error))),
    })
}

async fn read(view: &View<'_>, kind: &ResourceInfo, namespace: Option<&str>) -> Result<Rows, Error> {
    let query = view.visit.query();
    let selection =
        Selection { labels: query.get("labels").into(), shape: Shape::Rows, ..Selection::default() };
    let objects = view.api.objects(kind, namespace);
    if !matches!(view.place, Place::Past(..)) {
        let (list, next) = objects.page(&selection, PAGE_SIZE, query.get("continue")).await?;
        return Ok(Rows { list, next });
    }
    // The past comes in one piece, and never changes, so it is cut into pages by counting.
    let mut list = objects.list(&selection).await?;
    let skipped = query.get("continue").parse::<usize>().unwrap_or(0).min(list.items.len());
    list.items.drain(..skipped);
    let next = if list.items.len() > PAGE_SIZE { (skipped + PAGE_SIZE).to_string() } else { String::new() };
    list.items.truncate(PAGE_SIZE);
    Ok(Rows { list, next })
}

fn row_table(view: &View, kind: &ResourceInfo, namespace: Option<&str>, list: &ObjectList) -> Markup {
    let is_fleet = view.place.is_fleet();
    let shows_namespaces = kind.namespaced && namespace.is_none();
    let is_wide = view.visit.query().has("wide");
    // The name and a fleet's first column, the cluster, are replaced by links.
    let is_shown = |(_, column): &(usize, &Value)| {
        column["name"] != "Name" && (is_wide || column["priority"].as_i64().unwrap_or(0) == 0)
    };
    let columns =
        Vec::from_iter(list.columns.iter().enumerate().skip(usize::from(is_fleet)).filter(is_shown));

    let mut headings = vec!["Name"];
    if is_fleet {
        headings.push("Cluster");
    }
    if shows_namespaces {
        headings.push("Namespace");
    }
    headings.extend(columns.iter().map(|(_, column)| column.str_at(&["name"])));
    let rows = html! {
        @for row in &list.items {
            @let object = &row["object"];
            @let place = if is_fleet { Place::Cluster(object.str_at(CLUSTER).into()) } else { view.place.clone() };
            tr {
                td.name {
                    a href=(place.object(&identity_in(kind, object))) title=(object.name()) { (printable(object.name())) }
                    @if object.is_terminating() { " " (badge(Tone::Warning, "being deleted")) }
                }
                @if is_fleet { td { a href=(place.list(kind).with("namespace", namespace.unwrap_or_default())) { (place.name()) } } }
                @if shows_namespaces { td { a href=(view.place.list(kind).with("namespace", object.namespace())) { (object.namespace()) } } }
                @for (index, _) in &columns { td { (cell(&row["cells"][index])) } }
            }
        }
    };
    table(&headings, rows)
}

fn cell(value: &Value) -> Markup {
    let text = match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let start: String = text.chars().take(MOST_CELL_CHARACTERS).collect();
    html! {
        @if ["<none>", "<unknown>"].contains(&text.as_str()) { span.muted { (text) } }
        @else { (printable(&start)) @if start.len() < text.len() { "…" } }
    }
}

fn pager(view: &View, rows: &Rows) -> Markup {
    let here = view.visit.head.link();
    html! {
        nav.pager aria-label="Pages" {
            span.muted { (count(rows.list.items.len(), "object")) @if !rows.next.is_empty() { " on this page" } }
            @if view.visit.query().has("continue") { a.button href=(here.clone().with("continue", "")) { "First page" } }
            @if !rows.next.is_empty() { a.button rel="next" href=(here.with("continue", &rows.next)) { "Next page" } }
        }
    }
}

fn nothing(view: &View, kind: &ResourceInfo, create: Option<&Link>) -> Markup {
    let next_step = html! {
        @if view.visit.query().has("labels") {
            "None has these labels. " a href=(view.visit.head.link().with("labels", "")) { "Clear the filter" } "."
        } @else if let Some(create) = create {
            a href=(create) { "Create one" } " from a template, or apply your files with kubectl or " code { "bcs-client" } "."
        } @else if kind.namespaced {
            "Choose another namespace or another kind."
        } @else {
            "Choose another kind."
        }
    };
    empty(&format!("No {}", kind.names.plural), next_step)
}
