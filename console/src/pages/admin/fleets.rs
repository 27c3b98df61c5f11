//! Adding fleets, and changing their selectors.

use bcs_client::Error;
use bcs_model::gateway::{EVERY_CLUSTER, Fleet, FleetSpec, NewMetadata, Selector};
use bcs_model::status::Status;
use bcs_model::text::a_few;
use maud::html;

use super::{create, form, get, link, list_page, replace_spec, subpage, version_field};
use crate::html::{Page, input, table};
use crate::links::Place;
use crate::pages::overview::selector_text;
use crate::visit::{Reply, Visit};

pub(super) async fn list(visit: &Visit) -> Result<Page, Error> {
    let mut rows = Vec::new();
    for Fleet { metadata, spec } in visit.gateway.own().list_own::<FleetSpec>().await? {
        let members = visit.gateway.members(&metadata.name).await?;
        let edit = link::<FleetSpec>().join(&metadata.name);
        let is_built_in = metadata.name == EVERY_CLUSTER;
        rows.push(html! {
            tr {
                td.name { a href=(Place::Fleet(metadata.name.clone()).link()) { (metadata.name) } }
                td { @if is_built_in { span.muted { "every cluster" } } @else { span.label { (selector_text(&spec.selector)) } } }
                td { @if members.is_empty() { span.muted { "none" } } @else { (a_few(&members)) } }
                td.links { @if !is_built_in { a href=(edit) { "Edit" } a href=(edit.join("remove")) { "Remove" } } }
            }
        });
    }
    let content = table(&["Fleet", "Selector", "Members", "Actions"], html! { @for row in rows { (row) } });
    Ok(list_page::<FleetSpec>("Add a fleet", content))
}

/// Without a name, it adds a fleet.
pub(super) async fn edit(visit: &Visit, name: Option<&str>) -> Result<Reply, Error> {
    if visit.head.is_post() {
        // An empty selector would give the fleet's grants on every cluster, which a forgotten field must not do.
        let text = visit.form.given("selector").ok_or_else(|| {
            Status::bad_request("give a selector, such as env=prod; the fleet all has every cluster")
        })?;
        let spec = FleetSpec { selector: Selector::parse(text).map_err(Status::bad_request)? };
        match name {
            Some(name) => replace_spec(visit, name, &spec).await?,
            None => {
                create(visit, &spec, NewMetadata::named(&visit.form.get("name").to_lowercase())).await?;
            }
        }
        return Ok(visit.done("Saved", &link::<FleetSpec>()));
    }

    let stored: Option<Fleet> = match name {
        Some(name) => Some(get::<FleetSpec, _>(visit, name).await?),
        None => None,
    };
    let selector = stored.as_ref().map(|fleet| selector_text(&fleet.spec.selector)).unwrap_or_default();
    let fields = html! {
        @if let Some(fleet) = &stored { (version_field(&fleet.metadata)) } @else { (input("Name", "name", "", "prod")) }
        (input("Selector over the clusters' labels", "selector", &selector, "env=prod,region in (east,west)"))
        p.muted { "A grant on the fleet applies to each cluster that the selector matches, now or later." }
    };
    Ok(subpage::<FleetSpec>(name.unwrap_or("Add a fleet"), form::<FleetSpec>(visit, "Save", fields)).into())
}
