//! The first page: clusters, fleets and recent changes.

use std::collections::{BTreeMap, BTreeSet};

use bcs_client::{ChangeFilter, Error};
use bcs_model::gateway::{EVERY_CLUSTER, FleetSpec, GrantSpec, Selector};
use bcs_model::status::Reason;
use bcs_model::text::a_few;
use maud::{Markup, html};

use super::{feed, timeline};
use crate::failure::status_of;
use crate::html::{Page, Tone, badge, chart, count, empty, health, labels, moment, notice, table};
use crate::links::{Link, Place};
use crate::registered::Registered;
use crate::visit::Visit;

const CHART_CHANGES: usize = 1000;
const LATEST_CHANGESETS: usize = 5;

pub(crate) async fn show(visit: &Visit) -> Result<Page, Error> {
    let clusters = visit.clusters().await?;
    let is_administrator = visit.caller.is_administrator();
    let add_cluster = Link::to(&["admin", "clusters", "-"]);
    if clusters.is_empty() {
        let next_step = html! {
            @if is_administrator { a href=(add_cluster) { "Add a cluster" } " to begin." }
            @else { "You have no grant on any. Ask an administrator for one: " a href=(Link::to(&["account"])) { "your account" } " shows the names to grant to." }
        };
        return Ok(Page::new("Overview", html! { div #live { (empty("No clusters", next_step)) } })
            .updated_regularly());
    }

    let (fleets, changes) = tokio::join!(fleets(visit, &clusters), recent_changes(visit));
    let down = clusters.iter().filter(|cluster| cluster.outage().is_some()).count();
    let body = html! {
        div #live {
            (changes)
            h2 { "Clusters " small { (clusters.len()) } @if down > 0 { " " (badge(Tone::Bad, format!("{down} down"))) } }
            (cluster_table(&clusters))
            (fleets?)
        }
    };
    let actions = html! { @if is_administrator { a.button href=(add_cluster) { "Add a cluster" } } };
    Ok(Page::new("Overview", body).with_actions(actions).updated_regularly())
}

pub(super) fn cluster_table(clusters: &[Registered]) -> Markup {
    let rows = html! {
        @for cluster in clusters {
            tr {
                td.name { a href=(cluster.place().link()) { (cluster.id()) } (fork_remark(cluster)) }
                td { (health(&cluster.status)) }
                td { (cluster.driver().map_or("", |driver| driver.name())) }
                td.short { (cluster.status.version.as_deref().unwrap_or_default()) }
                td { (labels(&cluster.labels)) }
            }
        }
    };
    table(&["Cluster", "Health", "Driver", "Version", "Labels"], rows)
}

/// Says that a cluster is a fork, and when it will be removed with all that it holds.
pub(super) fn fork_remark(cluster: &Registered) -> Markup {
    html! {
        @if let Some(fork) = cluster.spec.as_ref().and_then(|spec| spec.fork.as_ref()) {
            small.cause { "A fork of " (fork.of) @if let Some(end) = fork.expires { ", which is deleted at " (moment(end)) } }
        }
    }
}

/// A fleet's selector as people type it.
pub(super) fn selector_text(selector: &Selector) -> String {
    selector.compile().map(|selector| selector.to_string()).unwrap_or_default()
}

async fn fleets(visit: &Visit, clusters: &[Registered]) -> Result<Markup, Error> {
    if !visit.widest_place().is_fleet() {
        return Ok(Markup::default());
    }
    // Only administrators may list fleets. Others know those that their grants name, without the selectors.
    let own = visit.gateway.own();
    let mut selectors = BTreeMap::from([(EVERY_CLUSTER.to_owned(), String::new())]);
    if visit.caller.is_administrator() {
        let fleets = own.list_own::<FleetSpec>().await?;
        selectors.extend(
            fleets.into_iter().map(|fleet| (fleet.metadata.name, selector_text(&fleet.spec.selector))),
        );
    } else {
        let grants = own.list_own::<GrantSpec>().await?;
        selectors.extend(grants.into_iter().filter_map(|grant| Some((grant.spec.fleet?, String::new()))));
    }

    let down =
        Vec::from_iter(clusters.iter().filter(|cluster| cluster.outage().is_some()).map(Registered::id));
    let mut rows = Vec::new();
    for (name, selector) in selectors {
        // A fleet without any member that the visitor may use is refused.
        let members = match visit.gateway.members(&name).await {
            Err(error) if error.is(Reason::Forbidden) => continue,
            members => members?,
        };
        let down = members.iter().filter(|id| down.contains(&id.as_str())).count();
        let fleet = Place::Fleet(name);
        rows.push(html! {
            tr {
                td.name { a href=(fleet.link()) { (fleet.name()) } }
                td { span title=(a_few(&members)) { (count(members.len(), "cluster")) } @if down > 0 { " " (badge(Tone::Bad, format!("{down} down"))) } }
                td { @if !selector.is_empty() { span.label { (selector) } } }
                td.links { a href=(fleet.timeline()) { "Timeline" } a href=(fleet.link().join("drift")) { "Drift" } }
            }
        });
    }
    Ok(html! {
        h2 { "Fleets " small { (rows.len()) } }
        (table(&["Fleet", "Members", "Selector", "Views"], html! { @for row in rows { (row) } }))
    })
}

async fn recent_changes(visit: &Visit) -> Markup {
    let place = visit.widest_place();
    let filter = ChangeFilter { since: Some("24h".into()), omits_defaults: true, ..ChangeFilter::default() };
    let changes =
        match feed::read(&visit.api(&place), &filter, CHART_CHANGES, None, &|changes| !changes.is_empty())
            .await
        {
            Ok(changes) => changes,
            Err(error) => {
                return notice(
                    Tone::Warning,
                    &format!("Recent changes cannot be read: {}", status_of(&error)),
                );
            }
        };
    let with_gaps = changes.gaps.iter().filter(|gap| gap.lossy || gap.until.is_none());
    let with_gaps = BTreeSet::from_iter(with_gaps.map(|gap| &gap.cluster));
    html! {
        h2 { "Recent changes " a.aside href=(place.timeline()) { "Timeline" } }
        @if changes.items.is_empty() && changes.next.is_none() {
            (empty("No changes to show", html! {
                @if visit.caller.is_administrator() { "There were none in the last 24 hours. " }
                @else { "You see those of the last 24 hours that were made since your access began. " }
                "Open a cluster below to browse its kinds. Every write, from here, from kubectl or from Helm, will show up in this place." }))
        } @else if changes.items.is_empty() {
            p.muted { "None of the latest changes is for you to see. The timeline looks further back." }
        } @else {
            div.split {
                div.panel { (chart(&changes.items, changes.next.is_none(), &place.timeline())) }
                (timeline::latest(&place, &changes.items, LATEST_CHANGESETS))
            }
        }
        @if !changes.unrecorded_clusters.is_empty() {
            p.muted { "Not recorded, and so not counted: " (a_few(&changes.unrecorded_clusters)) "." }
        }
        @if !with_gaps.is_empty() {
            p.muted { "The record of " (a_few(&with_gaps)) " has gaps, so changes may be missing. The timeline says when." }
        }
    }
}
