//! `grant`, `revoke` and `grants`.

use anyhow::{Result, bail};
use bcs_model::gateway::{
    ClusterSpec, DelegationSpec, FleetSpec, GrantSpec, GrantTarget, NewMetadata, Role, Spec,
};
use bcs_model::json::ValueExt;
use clap::{ArgGroup, Args};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::connection::Connection;
use super::console::Console;
use super::{Session, list, tokens};
use crate::api::{Api, Collection, Selection, WriteOptions};
use crate::error::found;

#[derive(Args)]
#[command(group = ArgGroup::new("holder").required(true))]
pub(super) struct Terms {
    /// The user who holds the role
    #[arg(long, group = "holder", value_name = "NAME")]
    user: Option<String>,
    /// The group whose members hold the role
    #[arg(long, group = "holder", value_name = "NAME")]
    group: Option<String>,
    /// viewer (reads all but Secrets), editor (also writes custom resources), developer (also writes workloads), admin,
    /// or the name of an AccessRole
    #[arg(long, value_name = "ROLE")]
    role: String,
    /// Every cluster of this fleet, in place of --clusterid
    #[arg(long, value_name = "NAME")]
    fleet: Option<String>,
}

#[derive(Args)]
pub(super) struct NewGrant {
    #[command(flatten)]
    terms: Terms,
    /// How long the grant lasts, such as 8h or 30d [default: until it is revoked]
    #[arg(long, value_parser = tokens::seconds, value_name = "TIME")]
    ttl: Option<i64>,
}

impl Terms {
    /// Exported defaults play no part: who may do what should be on the command line for all to read.
    fn into_spec(self, flags: &Connection) -> Result<GrantSpec> {
        let spec = GrantSpec {
            user: self.user,
            group: self.group,
            role: self.role.to_lowercase().into(),
            cluster: flags.clusterid.as_deref().map(str::to_lowercase),
            fleet: self.fleet.as_deref().map(str::to_lowercase),
            namespaces: if flags.namespaces.is_empty() { None } else { Some(flags.namespaces.clone()) },
            expires: None,
        };
        if spec.target().is_none() {
            bail!("give either --clusterid or --fleet");
        }
        Ok(spec)
    }
}

pub(super) async fn grant(
    session: &Session,
    flags: &Connection,
    NewGrant { terms, ttl }: NewGrant,
) -> Result<()> {
    let api = session.gateway()?.own();
    let kind = GrantSpec::resource_info();
    let mut spec = terms.into_spec(flags)?;
    spec.expires =
        ttl.map(|seconds| Timestamp::from_second(Timestamp::now().as_second() + seconds)).transpose()?;
    let grants = api.objects(&kind, None);
    let mut existing = grants_like(grants, &spec).await?;
    existing
        .retain(|held| held.spec.end() > Timestamp::now() && listed(&spec).all(|wanted| held.lists(wanted)));

    if let Some(held) = existing.iter().find(|held| held.spec.end() >= spec.end()) {
        // Grants only add, so a second one with an expiry would end nothing.
        if held.spec.end() > spec.end() {
            let until = held.spec.expires.map_or("it is revoked".into(), |expires| expires.to_string());
            bail!(
                "grant/{} gives that already, until {until}; to make it end sooner, revoke it first",
                held.object.name()
            );
        }
        // The dry run needs the right to grant, as a change would.
        grants.replace(&held.object, WriteOptions::default().dry()).await?;
        session.console.line(format_args!("grant/{} unchanged", held.object.name()));
        return Ok(());
    }
    if let Some(StoredGrant { mut object, .. }) =
        existing.into_iter().find(|held| held.spec.namespaces == spec.namespaces)
    {
        object["spec"] = json!(spec);
        grants.replace(&object, WriteOptions::default()).await?;
        session.console.line(format_args!("grant/{} extended{}", object.name(), until(&spec)));
        return Ok(());
    }
    // The target must exist. A grant on a misspelt name would apply to whatever takes that name later.
    if let Some(target) = spec.target() {
        let (target_kind, name) = match target {
            GrantTarget::Cluster(id) => (ClusterSpec::resource_info(), id),
            GrantTarget::Fleet(name) => (FleetSpec::resource_info(), name),
        };
        api.objects(&target_kind, None).get(name).await?;
    }

    let grant = spec.manifest(NewMetadata::generated(&format!("{}-", spec.role)));
    let created = grants.create(&grant, WriteOptions::default()).await?;
    session.console.line(format_args!("grant/{} created{}", created.name(), until(&spec)));
    Ok(())
}

pub(super) async fn revoke(session: &Session, flags: &Connection, terms: Terms) -> Result<()> {
    let api = session.gateway()?.own();
    let kind = GrantSpec::resource_info();
    let revoked = terms.into_spec(flags)?;
    let grants = api.objects(&kind, None);
    let (matching, others): (Vec<_>, Vec<_>) =
        grants_like(grants, &revoked).await?.into_iter().partition(|held| {
            listed(&revoked).any(|namespace| held.lists(namespace)) || revoked.namespaces.is_none()
        });
    if matching.is_empty() {
        bail!("no grant says that: see `bcs-client grants`");
    }
    if let Some(namespace) =
        listed(&revoked).find(|namespace| !matching.iter().any(|held| held.lists(namespace)))
    {
        bail!("no such grant names {namespace:?}, so nothing was revoked: see `bcs-client grants`");
    }
    for held in matching.iter().chain(&others) {
        let remaining = GrantSpec { namespaces: Some(held.without(&revoked)), ..held.spec.clone() };
        if let Some(namespace) = listed(&revoked).find(|namespace| remaining.covers(Some(namespace))) {
            bail!(
                "grant/{} also gives that in {namespace:?}, by a pattern, so nothing was revoked: revoke the pattern too",
                held.object.name()
            );
        }
    }
    for held in matching {
        // A grant that names further namespaces stays, for those.
        let remaining = held.without(&revoked);
        let mut object = held.object;
        if remaining.is_empty() {
            found(grants.delete(object.name(), WriteOptions::default()).await)?;
            session.console.line(format_args!("grant/{} revoked", object.name()));
        } else {
            object.set_at(&["spec", "namespaces"], remaining);
            grants.replace(&object, WriteOptions::default()).await?;
            session.console.line(format_args!("grant/{} narrowed", object.name()));
        }
    }
    if let Some(user) = &revoked.user
        && revoked.role == Role::Admin
    {
        warn_of_delegations(&api, &session.console, user).await?;
    }
    Ok(())
}

async fn warn_of_delegations(api: &Api, console: &Console, user: &str) -> Result<()> {
    let delegations = api.list_own::<DelegationSpec>().await?;
    if delegations.iter().any(|delegation| delegation.spec.user == user) {
        console.warning(&format!(
            "the service-account tokens that this user asked for need no grant: \
             `bcs-client token revoke --user {user}` ends them"
        ));
    }
    Ok(())
}

pub(super) async fn list(session: &Session, view: list::View) -> Result<()> {
    let api = session.gateway()?.own();
    let kind = GrantSpec::resource_info();
    list::show(api.objects(&kind, None), &view, &session.console).await
}

/// Prints the grants that went with a cluster or a fleet, from the answer to its deletion.
pub(super) fn list_revoked(console: &Console, status: &Value) {
    for cause in status.items_at(&["details", "causes"]) {
        let object = cause.str_at(&["field"]);
        if object.starts_with("grant/") {
            console.line(format_args!("{object} revoked: {}", cause.str_at(&["message"])));
        }
    }
}

/// A stored grant. The whole object is kept, so that writing it back loses none of its metadata.
struct StoredGrant {
    object: Value,
    spec: GrantSpec,
}

impl StoredGrant {
    /// Whether it names this very namespace or pattern.
    fn lists(&self, namespace: &str) -> bool {
        listed(&self.spec).any(|own| own == namespace)
    }

    /// Its namespaces, apart from those that another grant names.
    fn without(&self, revoked: &GrantSpec) -> Vec<String> {
        listed(&self.spec)
            .filter(|own| !listed(revoked).any(|other| other == *own))
            .map(str::to_owned)
            .collect()
    }
}

fn listed(grant: &GrantSpec) -> impl Iterator<Item = &str> {
    grant.namespaces.iter().flatten().map(String::as_str)
}

fn until(grant: &GrantSpec) -> String {
    grant.expires.map(|expires| format!(", until {expires}")).unwrap_or_default()
}

/// The grants with the same parties and role as `wanted`, which name namespaces if it does.
async fn grants_like(grants: Collection<'_>, wanted: &GrantSpec) -> Result<Vec<StoredGrant>> {
    let mut matching = Vec::new();
    for object in grants.list(&Selection::default()).await?.items {
        // A grant that cannot be read, such as one of a later version, is not the one that was asked for.
        let Ok(spec) = GrantSpec::deserialize(&object["spec"]) else { continue };
        let has_same_scope = spec.namespaces.is_some() == wanted.namespaces.is_some();
        if has_same_scope && spec.role == wanted.role && spec.parties() == wanted.parties() {
            matching.push(StoredGrant { object, spec });
        }
    }
    Ok(matching)
}
