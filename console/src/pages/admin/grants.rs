//! Giving and changing grants.

use bcs_client::{Error, printable};
use bcs_model::gateway::{
    AccessRoleSpec, FleetSpec, Grant, GrantSpec, GrantTarget, NewMetadata, Role, Subject,
};
use bcs_model::status::Status;
use jiff::Timestamp;
use maud::{Markup, html};

use super::{
    NEW, choices, create, form, get, lifetime, link, list_page, replace_spec, subpage, version_field,
};
use crate::html::{Page, Tone, badge, empty, input, moment, select, table};
use crate::links::Place;
use crate::request::Parameters;
use crate::visit::{Reply, Visit};

pub(super) async fn list(visit: &Visit) -> Result<Page, Error> {
    let mut grants = visit.gateway.own().list_own::<GrantSpec>().await?;
    grants.sort_by_key(|Grant { spec, .. }| (spec.group.clone(), spec.user.clone()));
    let content = if grants.is_empty() {
        empty(
            "No grants",
            html! { "Only administrators may do anything yet. " a href=(link::<GrantSpec>().join(NEW)) { "Give somebody a role" } "." },
        )
    } else {
        grant_table(&grants, true)
    };
    Ok(list_page::<GrantSpec>("Add a grant", content))
}

pub(in crate::pages) fn grant_table(grants: &[Grant], has_actions: bool) -> Markup {
    let rows = html! {
        @for Grant { metadata, spec } in grants {
            tr {
                td.name {
                    @match spec.subject() {
                        Some(Subject::User(name)) => { span.kind { "User" } " " (printable(name)) }
                        Some(Subject::Group(name)) => { span.kind { "Group" } " " (printable(name)) }
                        None => {}
                    }
                }
                td { (badge(Tone::Info, spec.role.name())) }
                td {
                    @match spec.target() {
                        Some(GrantTarget::Cluster(id)) => { span.kind { "Cluster" } " " a href=(Place::Cluster(id.into()).link()) { (id) } }
                        Some(GrantTarget::Fleet(name)) => { span.kind { "Fleet" } " " a href=(Place::Fleet(name.into()).link()) { (name) } }
                        None => {}
                    }
                }
                td {
                    @for name in spec.namespaces.iter().flatten() { span.label { (name) } }
                    @if spec.namespaces.is_none() { span.muted { "the whole cluster" } }
                }
                td.short { @if let Some(expires) = spec.expires { (moment(expires)) } @else { span.muted { "never" } } }
                @if has_actions {
                    @let edit = link::<GrantSpec>().join(&metadata.name);
                    td.links { a href=(edit) { "Edit" } a href=(edit.join("remove")) { "Revoke" } }
                }
            }
        }
    };
    let headings = ["To", "Role", "On", "Namespaces", "Expires", "Actions"];
    table(if has_actions { &headings } else { &headings[..5] }, rows)
}

/// Without a name, it adds a grant.
pub(super) async fn edit(visit: &Visit, name: Option<&str>) -> Result<Reply, Error> {
    if visit.head.is_post() {
        let spec = spec_in(&visit.form)?;
        match name {
            Some(name) => replace_spec(visit, name, &spec).await?,
            None => {
                create(visit, &spec, NewMetadata::generated("grant-")).await?;
            }
        }
        return Ok(visit.done("Saved", &link::<GrantSpec>()));
    }

    let stored: Option<Grant> = match name {
        Some(name) => Some(get::<GrantSpec, _>(visit, name).await?),
        None => None,
    };
    let values = match &stored {
        Some(grant) => values_of(&grant.spec),
        None => Parameters::from([("subject", visit.query().get("user").to_owned())]),
    };
    let fields = html! {
        @if let Some(grant) = &stored { (version_field(&grant.metadata)) }
        (fields(visit, &values).await?)
    };
    let title = if name.is_some() { "Edit a grant" } else { "Add a grant" };
    Ok(subpage::<GrantSpec>(title, form::<GrantSpec>(visit, "Save", fields)).into())
}

async fn fields(visit: &Visit, values: &Parameters) -> Result<Markup, Error> {
    let own = visit.gateway.own();
    let custom_roles = own.list_own::<AccessRoleSpec>().await?;
    let built_in_roles = Role::BUILT_IN;
    let roles = built_in_roles
        .iter()
        .map(Role::name)
        .chain(custom_roles.iter().map(|role| role.metadata.name.as_str()));
    let mut targets = Vec::new();
    for cluster in visit.clusters().await? {
        targets.push((format!("cluster/{}", cluster.id()), format!("Cluster {}", cluster.id())));
    }
    for fleet in own.list_own::<FleetSpec>().await? {
        targets.push((format!("fleet/{}", fleet.metadata.name), format!("Fleet {}", fleet.metadata.name)));
    }
    Ok(html! {
        (select("To a", "subject-kind", values.get("subject-kind"), &choices(["user", "group"])))
        (input("Named", "subject", values.get("subject"), "ann, or oidc:platform"))
        (select("Role", "role", values.get("role"), &choices(roles)))
        p.muted { "A viewer reads all but Secrets. An editor also writes custom resources, ConfigMaps and Services. A developer also writes workloads. An admin does everything." }
        (select("On", "target", values.get("target"), &targets))
        (input("Only in the namespaces", "namespaces", values.get("namespaces"), "shop, team-*; empty for the whole cluster"))
        (input("Expires after, or at", "expires", values.get("expires"), "8h, or 2027-01-31T18:00:00Z; empty for never"))
    })
}

fn values_of(spec: &GrantSpec) -> Parameters {
    let target = match spec.target() {
        Some(GrantTarget::Cluster(id)) => format!("cluster/{id}"),
        Some(GrantTarget::Fleet(name)) => format!("fleet/{name}"),
        None => String::new(),
    };
    Parameters::from([
        ("subject-kind", if spec.group.is_some() { "group" } else { "user" }.to_owned()),
        ("subject", spec.group.clone().or(spec.user.clone()).unwrap_or_default()),
        ("role", spec.role.name().to_owned()),
        ("target", target),
        ("namespaces", spec.namespaces.as_deref().unwrap_or_default().join(", ")),
        ("expires", spec.expires.map(|time| time.to_string()).unwrap_or_default()),
    ])
}

fn spec_in(form: &Parameters) -> Result<GrantSpec, Status> {
    let subject = form.given("subject").ok_or_else(|| Status::bad_request("name the user or the group"))?;
    let subject_if = |kind| if form.get("subject-kind") == kind { Some(subject.to_owned()) } else { None };
    let target_after = |prefix| form.get("target").strip_prefix(prefix).map(str::to_owned);
    Ok(GrantSpec {
        user: subject_if("user"),
        group: subject_if("group"),
        role: Role::from(form.get("role").to_owned()),
        cluster: target_after("cluster/"),
        fleet: target_after("fleet/"),
        // A field with nothing but commas gives an empty list, which is refused, and not the whole cluster.
        namespaces: if form.has("namespaces") { Some(form.words("namespaces")) } else { None },
        expires: form.moment("expires").as_deref().map(end_of).transpose()?,
    })
}

fn end_of(text: &str) -> Result<Timestamp, Status> {
    let now = Timestamp::now();
    let end = match text.parse::<Timestamp>() {
        Ok(time) => Ok(time),
        Err(_) => Timestamp::from_second(now.as_second().saturating_add(lifetime(text)?.as_secs())),
    };
    end.ok()
        .filter(|end| *end > now)
        .ok_or_else(|| Status::bad_request(format!("{text:?} is in the past, or too far ahead")))
}
