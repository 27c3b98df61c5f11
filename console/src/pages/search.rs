//! Finding objects by a part of their name, in every kind and every cluster.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use bcs_client::{Error, printable};
use bcs_model::json::ValueExt;
use bcs_model::object::Identity;
use bcs_model::text::a_few;
use futures_util::{StreamExt, stream};
use maud::html;
use parking_lot::Mutex;

use crate::html::{Page, Tone, count, empty, input, notice, select, table};
use crate::links::Link;
use crate::registered::Registered;
use crate::view::scan;
use crate::visit::Visit;

/// A page takes in no further cluster once it has this many matches, and shows no more than this of one cluster.
const MOST_MATCHES: usize = 200;
/// Nor does it after this long.
const SEARCH_TIME: Duration = Duration::from_secs(5);
const CLUSTERS_AT_ONCE: usize = 2;

/// What one cluster has.
#[derive(Default)]
struct Findings {
    /// The first in order.
    matches: BTreeSet<Identity>,
    count: usize,
    gaps: Vec<String>,
}

pub(crate) async fn show(visit: &Visit) -> Result<Page, Error> {
    let query = visit.query();
    let mut clusters = visit.clusters().await?;
    let mut choices = vec![(String::new(), "All clusters".to_owned())];
    choices.extend(clusters.iter().map(|cluster| (cluster.id().to_owned(), cluster.id().to_owned())));
    let form = html! {
        form.filters action=(Link::to(&["search"])) {
            (input("Part of a name", "q", query.get("q"), ""))
            (select("Cluster", "cluster", query.get("cluster"), &choices))
            button { "Search" }
        }
    };
    let Some(text) = query.given("q").map(str::to_lowercase) else {
        let next_step = html! { "It finds objects of every kind that you may list, in any letter case." };
        return Ok(Page::new("Search", html! { (form) (empty("Type a part of a name", next_step)) }));
    };

    clusters.retain(|cluster| {
        cluster.id() >= query.get("from") && query.given("cluster").is_none_or(|id| id == cluster.id())
    });
    let searched = search(visit, &clusters, &text).await;
    let rest = &clusters[searched.len()..];
    let total: usize = searched.iter().map(|findings| findings.count).sum();
    let rows = html! {
        @for (cluster, findings) in clusters.iter().zip(&searched) {
            @for identity in &findings.matches {
                tr {
                    td.name { a href=(cluster.place().object(identity)) { (printable(&identity.name)) } }
                    td title=(identity.group) { (identity.kind) }
                    td { (identity.namespace) }
                    td { a href=(cluster.place().link()) { (cluster.id()) } }
                }
            }
        }
    };
    let body = html! {
        (form)
        @for (cluster, findings) in clusters.iter().zip(&searched) {
            @if !findings.gaps.is_empty() { (notice(Tone::Bad, &format!("The cluster {} was not searched, or not all of it: {}", cluster.id(), a_few(&findings.gaps)))) }
            @if findings.count > findings.matches.len() {
                (notice(Tone::Info, &format!("The cluster {} has {} matches, of which {MOST_MATCHES} are shown. Type more of the name.", cluster.id(), findings.count)))
            }
        }
        @if total > 0 { (table(&["Name", "Kind", "Namespace", "Cluster"], rows)) }
        @else if rest.is_empty() { (empty("Nothing has such a name", html! { "Try a shorter part. Only the kinds that you may list are searched." })) }
        nav.pager {
            span.muted { (count(total, "object")) " in " (count(searched.iter().filter(|findings| findings.count > 0).count(), "cluster")) }
            @if let Some(next) = rest.first() {
                a.button rel="next" href=(visit.head.link().with("from", next.id())) { "Search on, in " (count(rest.len(), "more cluster")) }
            }
        }
    };
    Ok(Page::new("Search", body))
}

/// The findings of the first few clusters, in their order.
async fn search(visit: &Visit, clusters: &[Registered], text: &str) -> Vec<Findings> {
    let began = Instant::now();
    let searches = Vec::from_iter(clusters.iter().map(|cluster| in_cluster(visit, cluster, text)));
    let mut searches = stream::iter(searches).buffered(CLUSTERS_AT_ONCE);
    let mut all = Vec::new();
    let mut matches = 0;
    while let Some(findings) = searches.next().await {
        matches += findings.matches.len();
        all.push(findings);
        if matches >= MOST_MATCHES || began.elapsed() > SEARCH_TIME {
            break;
        }
    }
    all
}

async fn in_cluster(visit: &Visit, cluster: &Registered, text: &str) -> Findings {
    if let Some(outage) = cluster.outage() {
        return Findings { gaps: vec![format!("it is down ({outage})")], ..Findings::default() };
    }
    let findings = Mutex::new(Findings::default());
    let note = |object: serde_json::Value| {
        if object.name().to_lowercase().contains(text) {
            let mut findings = findings.lock();
            findings.count += 1;
            findings.matches.insert(Identity::of(&object));
            if findings.matches.len() > MOST_MATCHES {
                findings.matches.pop_last();
            }
        }
    };
    let gaps = scan(visit, &cluster.place(), None, &note).await.gaps;
    Findings { gaps, ..findings.into_inner() }
}
