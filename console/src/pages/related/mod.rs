//! The tree of an object's owners and dependents.

mod graph;

use std::collections::HashSet;

use bcs_client::{Error, found, printable};
use bcs_model::json::ValueExt;
use bcs_model::object::{Identity, OWNERS};
use bcs_model::text::a_few;
use maud::{Markup, html};
use parking_lot::Mutex;
use serde_json::Value;

use self::graph::Graph;
use super::object::{Target, owner_of};
use crate::html::{Page, Tone, badge, count, empty, notice, object_name};
use crate::view::{Coverage, View, scan};

const MOST_LEVELS: usize = 12;
const MOST_DEPENDENTS: usize = 500;

/// One level above the object.
struct Owners {
    /// The first is the one whose own owners make the next level.
    identities: Vec<Identity>,
    /// Why there is no next level, if that is not known to be empty.
    remark: Option<&'static str>,
}

pub(crate) async fn show(view: &View<'_>, target: &Target) -> Result<Page, Error> {
    let object = target.get(view).await?;
    let (levels, (graph, coverage)) = tokio::join!(owners(view, &object), graph_around(view, &object));
    if levels.is_empty() && graph.dependents_of(object.uid()).is_empty() {
        let next_step =
            html! { "Objects that name it in their " code { "ownerReferences" } " will show up here." };
        let content = html! { (empty("It has no owner and no dependents", next_step)) (unseen(&coverage)) };
        return Ok(target.tab(view, "Owners and dependents", content));
    }

    let mut shown = HashSet::from([object.uid()]);
    let mut tree = html! {
        li {
            span.kind { (target.identity.kind) } " " strong { (printable(&target.identity.name)) }
            (dependents(view, &graph, object.uid(), 0, &mut shown))
        }
    };
    for Owners { identities, remark } in levels {
        tree = html! {
            li {
                @for (index, owner) in identities.iter().enumerate() {
                    @if index > 0 { span.muted { " and " } }
                    (object_name(owner, &view.place.object(owner)))
                    @if let (0, Some(remark)) = (index, remark) { " " (badge(Tone::Warning, remark)) }
                }
                ul { (tree) }
            }
        };
    }
    Ok(target.tab(view, "Owners and dependents", html! { ul.tree { (tree) } (unseen(&coverage)) }))
}

/// Nothing says which objects name an owner, so all that could are read: those of its namespace, or of the whole cluster.
pub(super) async fn graph_around(view: &View<'_>, object: &Value) -> (Graph, Coverage) {
    let graph = Mutex::new(Graph::around(object));
    let namespace = if object.namespace().is_empty() { None } else { Some(object.namespace()) };
    let coverage = scan(view.visit, &view.place, namespace, &|object| graph.lock().add(&object)).await;
    (graph.into_inner(), coverage)
}

/// Says what a graph may lack.
pub(super) fn unseen(coverage: &Coverage) -> Markup {
    html! {
        @if !coverage.gaps.is_empty() { (notice(Tone::Warning, &format!("There may be more, since {}.", a_few(&coverage.gaps)))) }
        @if !coverage.forbidden.is_empty() { p.muted { "There may be more among the kinds that you may not list: " (a_few(&coverage.forbidden)) "." } }
    }
}

/// Follows each object's controller, or else its first owner, upwards.
async fn owners(view: &View<'_>, object: &Value) -> Vec<Owners> {
    let mut levels = Vec::new();
    let mut seen = HashSet::from([object.uid().to_owned()]);
    let mut current = object.clone();
    while levels.len() < MOST_LEVELS {
        let mut references = current.items_at(OWNERS).to_vec();
        references.sort_by_key(|reference| reference["controller"] != true);
        let identities =
            Vec::from_iter(references.iter().map(|reference| owner_of(view, &current, reference)));
        let (Some(reference), Some(first)) = (references.first(), identities.first()) else { break };
        let owner = match view.kind_of(first) {
            Some(kind) => found(view.api.objects(kind, Some(&first.namespace)).get(&first.name).await),
            None => Ok(None),
        };
        let remark = match owner {
            Ok(Some(owner)) if owner.uid() == reference.str_at(&["uid"]) => {
                current = owner;
                if seen.insert(current.uid().to_owned()) { None } else { Some("a cycle") }
            }
            Ok(_) => Some("gone"),
            Err(_) => Some("cannot be read"),
        };
        levels.push(Owners { identities, remark });
        if remark.is_some() {
            break;
        }
    }
    levels
}

/// An object with several owners is shown under the first of them that is reached.
fn dependents<'a>(
    view: &View,
    graph: &'a Graph,
    uid: &str,
    level: usize,
    shown: &mut HashSet<&'a str>,
) -> Markup {
    let mut items = Vec::new();
    let mut left_out = 0;
    for node in graph.dependents_of(uid) {
        if level >= MOST_LEVELS || shown.len() > MOST_DEPENDENTS {
            left_out += 1;
        } else if shown.insert(&node.uid) {
            let name = object_name(&node.identity, &view.place.object(&node.identity));
            items.push(html! { li { (name) (dependents(view, graph, &node.uid, level + 1, shown)) } });
        }
    }
    html! {
        @if !items.is_empty() || left_out > 0 {
            ul { @for item in items { (item) } @if left_out > 0 { li.muted { "and " (count(left_out, "more dependent")) } } }
        }
    }
}
