//! Issuing and listing tokens.

use bcs_client::{Error, printable};
use bcs_model::gateway::{GrantSpec, NewMetadata, TokenSpec};
use bcs_model::json::ValueExt;
use maud::html;

use super::{NEW, choices, create, form, lifetime, link, list_page, subpage};
use crate::html::{Page, Tone, badge, input, moment, notice, select, table};
use crate::registered::Registered;
use crate::visit::{Reply, Visit};

pub(super) async fn list(visit: &Visit) -> Result<Page, Error> {
    let mut tokens = visit.gateway.own().list_own::<TokenSpec>().await?;
    tokens.sort_by(|one, other| one.spec.user.cmp(&other.spec.user));
    let rows = html! {
        @for token in &tokens {
            tr {
                td.name { (printable(&token.spec.user)) @if token.spec.agent { " " (badge(Tone::Plain, "agent")) } }
                td { @for group in &token.spec.groups { span.label { (printable(group)) } } }
                td { @if let Some(id) = &token.spec.cluster { (id) } @else { span.muted { "any" } } }
                td.short { (moment(token.expires())) }
                td { (token.metadata.name) }
                td.links { a href=(link::<TokenSpec>().join(&token.metadata.name).join("remove")) { "Revoke" } }
            }
        }
    };
    Ok(list_page::<TokenSpec>(
        "Issue a token",
        table(&["User", "Groups", "Cluster", "Expires", "Token", "Actions"], rows),
    ))
}

pub(super) async fn add(visit: &Visit) -> Result<Reply, Error> {
    if !visit.head.is_post() {
        let mut clusters = choices(visit.clusters().await?.iter().map(Registered::id));
        clusters.insert(0, (String::new(), "Any cluster".into()));
        let fields = html! {
            (input("User", "user", "", "ann"))
            (input("Groups, with commas between them", "groups", "", "shop-team; bcs:admins makes an administrator"))
            (input("Valid for", "lifetime", "24h", ""))
            (select("Valid in", "cluster", "", &clusters))
        };
        return Ok(subpage::<TokenSpec>("Issue a token", form::<TokenSpec>(visit, "Issue", fields)).into());
    }

    let form = &visit.form;
    // A group's name may hold spaces.
    let groups = form.get("groups").split(',').map(str::trim).filter(|group| !group.is_empty());
    let spec = TokenSpec {
        user: form.get("user").into(),
        groups: groups.map(str::to_owned).collect(),
        cluster: form.given("cluster").map(str::to_owned),
        agent: false,
        expiration_seconds: lifetime(form.get("lifetime"))?.as_secs(),
    };
    let issued = create(visit, &spec, NewMetadata::generated("token-")).await?;
    let body = html! {
        (notice(Tone::Warning, "Copy it now. It cannot be shown again."))
        pre #token .value { (issued.str_at(&["status", "token"])) }
        p.actions {
            button type="button" data-copy="token" { "Copy" }
            a.button href=(link::<GrantSpec>().join(NEW).with("user", &spec.user)) { "Give this user a role" }
            a.button href=(link::<TokenSpec>()) { "Done" }
        }
    };
    Ok(subpage::<TokenSpec>(&format!("A token for {}", printable(&spec.user)), body).into())
}
