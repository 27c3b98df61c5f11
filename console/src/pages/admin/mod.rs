//! The pages for administrators. The API enforces those rights, and the check here only hides the pages.
//!
//! A form that is refused comes back as a failure, which the script shows above the form.

mod agent;
mod clusters;
mod fleets;
pub(super) mod grants;
mod removal;
mod tokens;

use bcs_client::Error;
use bcs_model::gateway::{ClusterSpec, FleetSpec, GrantSpec, Metadata, NewMetadata, Spec, TokenSpec};
use bcs_model::json::ValueExt;
use bcs_model::object::RESOURCE_VERSION;
use bcs_model::status::{Reason, Status};
use jiff::{SignedDuration, Span, SpanRelativeTo};
use maud::{Markup, html};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::failure::no_such_page;
use crate::html::{Page, hidden, tabs};
use crate::links::Link;
use crate::response::redirect;
use crate::visit::{Reply, Visit, WRITE};

/// Stands in a URL for the name of an object that is yet to be made. No object has this name.
const NEW: &str = "-";

pub(crate) async fn route(visit: &Visit, rest: &[&str]) -> Result<Reply, Error> {
    if !visit.caller.is_administrator() {
        return Err(Status::new(Reason::Forbidden, "these pages are for the group bcs:admins").into());
    }
    match *rest {
        [] => Ok(Reply::Other(redirect(link::<ClusterSpec>()))),
        ["clusters"] => Ok(clusters::list(visit).await?.into()),
        ["clusters", NEW] => clusters::add(visit).await,
        ["clusters", id] => clusters::update(visit, id).await,
        ["clusters", id, "agent"] => agent::install(visit, id).await,
        ["clusters", id, "remove"] => removal::remove::<ClusterSpec>(visit, id).await,
        ["fleets"] => Ok(fleets::list(visit).await?.into()),
        ["fleets", name] => fleets::edit(visit, existing(name)).await,
        ["fleets", name, "remove"] => removal::remove::<FleetSpec>(visit, name).await,
        ["grants"] => Ok(grants::list(visit).await?.into()),
        ["grants", name] => grants::edit(visit, existing(name)).await,
        ["grants", name, "remove"] => removal::remove::<GrantSpec>(visit, name).await,
        ["tokens"] => Ok(tokens::list(visit).await?.into()),
        ["tokens", NEW] => tokens::add(visit).await,
        ["tokens", name, "remove"] => removal::remove::<TokenSpec>(visit, name).await,
        _ => Err(no_such_page()),
    }
}

fn existing(name: &str) -> Option<&str> {
    if name == NEW { None } else { Some(name) }
}

/// The list of one of the gateway's own kinds.
fn link<S: Spec>() -> Link {
    Link::to(&["admin", S::RESOURCE.name])
}

/// That list's page.
fn list_page<S: Spec>(add: &str, content: Markup) -> Page {
    let links = [
        ("Clusters", link::<ClusterSpec>()),
        ("Fleets", link::<FleetSpec>()),
        ("Grants", link::<GrantSpec>()),
        ("Tokens", link::<TokenSpec>()),
    ];
    let body = html! { (tabs(&links, &format!("{}s", S::KIND))) (content) };
    Page::new("Administration", body)
        .with_actions(html! { a.button.primary href=(link::<S>().join(NEW)) { (add) } })
}

/// A page that is reached from that list.
fn subpage<S: Spec>(title: &str, body: Markup) -> Page {
    Page::new(title, body).below(&format!("{}s", S::KIND), link::<S>())
}

/// A form that is sent to its own page.
fn form<S: Spec>(visit: &Visit, button: &str, fields: Markup) -> Markup {
    html! {
        form.panel method="post" action=(visit.head.link()) {
            (visit.form_token())
            (fields)
            div.actions { button.primary { (button) } a.button href=(link::<S>()) { "Cancel" } }
        }
    }
}

async fn get<S: Spec, T: DeserializeOwned>(visit: &Visit, name: &str) -> Result<T, Error> {
    let own = visit.gateway.own();
    own.get(&own.objects(&S::resource_info(), None).path(&[name])).await
}

async fn create<S: Spec>(visit: &Visit, spec: &S, metadata: NewMetadata) -> Result<Value, Error> {
    visit.gateway.own().objects(&S::resource_info(), None).create(&spec.manifest(metadata), WRITE).await
}

/// The hidden field that makes [`replace_spec`] fail if the object has changed since the form was opened.
fn version_field(stored: &Metadata) -> Markup {
    hidden("version", stored.resource_version.as_deref().unwrap_or_default())
}

async fn replace_spec<S: Spec>(visit: &Visit, name: &str, spec: &S) -> Result<(), Error> {
    let mut object: Value = get::<S, _>(visit, name).await?;
    object.set_at(RESOURCE_VERSION, visit.form.get("version"));
    object["spec"] = json!(spec);
    match visit.gateway.own().objects(&S::resource_info(), None).replace(&object, WRITE).await {
        Err(error) if error.is_version_conflict() => {
            let message = "nothing was saved, since somebody else has changed it after you opened this page: look at it in another tab";
            Err(Status::new(Reason::Conflict, message).into())
        }
        outcome => outcome.map(drop),
    }
}

/// Reads a length of time such as `8h` or `90d`.
fn lifetime(text: &str) -> Result<SignedDuration, Status> {
    match text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours())) {
        Ok(lifetime) if lifetime.is_positive() => Ok(lifetime),
        _ => Err(Status::bad_request(format!("{text:?} is not a length of time such as 8h or 90d"))),
    }
}

/// Choices whose labels are their values.
fn choices<'a>(values: impl IntoIterator<Item = &'a str>) -> Vec<(String, String)> {
    values.into_iter().map(|value| (value.to_owned(), value.to_owned())).collect()
}
