//! Who may do what. Nothing is allowed without a grant, and a grant means the same on every driver and route.
//! A service account is the exception: it holds no grant, and has what its cluster's RBAC gives it.

mod account;
mod refusal;
mod review;
mod role;
mod tenure;

use std::sync::Arc;

use bcs_model::request::{ApiRequest, Verb};
use bcs_model::status::{Reason, Status};
use bcs_model::user::User;
use http::HeaderMap;

pub(crate) use self::account::issue_token;
use self::refusal::{forbidden, may_not_erase, no_grant, no_grant_on_fleet};
pub(crate) use self::review::Review;
use self::role::Need;
pub(crate) use self::role::Role;
pub(crate) use self::tenure::{Tenure, past_revision, refusal_of_revision};
use crate::fleet;
use crate::registry::{self, Cluster, Records};
use crate::route::{Call, Dialect, Scope};

/// The gateway's administrators, who may do everything everywhere.
pub(crate) const ADMINS: &str = "bcs:admins";
/// May read `/metrics`.
const MONITORS: &str = "bcs:monitors";

/// Where an authorised call goes.
pub(crate) enum Destination {
    Cluster(Arc<Cluster>),
    /// The definitions of a cluster, of which the caller may see only the outlines.
    Outlines(Arc<Cluster>),
    Fleet(String),
    Registry,
    Metrics,
}

impl Destination {
    pub(crate) fn is_kubernetes(&self) -> bool {
        matches!(self, Self::Cluster(cluster) if cluster.driver.is_kubernetes())
    }

    pub(crate) fn driver_name(&self) -> &'static str {
        match self {
            Self::Cluster(cluster) | Self::Outlines(cluster) => cluster.driver.name(),
            Self::Fleet(_) => "fleet",
            Self::Registry | Self::Metrics => "gateway",
        }
    }
}

pub(crate) fn is_admin(user: &User) -> bool {
    user.groups.iter().any(|group| group == ADMINS)
}

/// Whether a user administers a whole cluster, and so sees all of its history and may erase it.
fn administers(records: &Records, user: &User, cluster: &Cluster) -> bool {
    is_admin(user) || role_in(records, user, cluster, None) == Some(Role::Admin)
}

/// Whether a call changes something, reads history, or reads what a viewer may not.
pub(crate) fn is_privileged(call: &Call) -> bool {
    if call.dialect == Dialect::History {
        return true;
    }
    !is_for_metrics(&call.api)
        && !matches!(Need::of(&call.api), Need::Acquaintance | Need::Role(Role::Viewer))
}

/// Dropping these headers would let `kubectl --as` act with the caller's full rights while seeming not to.
pub(crate) fn refuse_impersonation(headers: &HeaderMap) -> Result<(), Status> {
    match headers.keys().find(|name| name.as_str().starts_with("impersonate-")) {
        Some(name) => {
            Err(Status::new(Reason::Forbidden, format!("the gateway does not accept the {name} header")))
        }
        None => Ok(()),
    }
}

pub(crate) async fn authorise(
    records: Arc<Records>,
    user: &User,
    call: &Call,
) -> Result<Destination, Status> {
    if let (Dialect::History, Verb::Delete, Scope::Cluster(id)) = (call.dialect, call.api.verb, &call.scope) {
        return match records.cluster(id)? {
            Some(cluster) if administers(&records, user, &cluster) => Ok(Destination::Cluster(cluster)),
            None if is_admin(user) => Err(Status::not_found(registry::CLUSTERS, id)),
            _ => Err(may_not_erase(user, id)),
        };
    }
    if let Some(account) = &user.account {
        return Box::pin(account::authorise(&records, user, account, call)).await.map(Destination::Cluster);
    }
    let api = &*call.api;
    if let Scope::Fleet(name) = &call.scope {
        return authorise_fleet(&records, user, api, name);
    }
    let Scope::Cluster(id) = &call.scope else {
        return match (allows_on_gateway(user, api), is_for_metrics(api)) {
            (true, true) => Ok(Destination::Metrics),
            (true, false) => Ok(Destination::Registry),
            (false, is_for_metrics) => {
                let group = if is_for_metrics { MONITORS } else { ADMINS };
                Err(forbidden(user, api, &format!("the gateway: that is for the group {group}")))
            }
        };
    };
    match records.cluster(id)? {
        Some(cluster) if allows(&records, user, &cluster, api).await? => Ok(Destination::Cluster(cluster)),
        Some(cluster) if call.looks_up_types() && may_use(&records, user, &cluster) => {
            Ok(Destination::Outlines(cluster))
        }
        None if is_admin(user) => Err(Status::not_found(registry::CLUSTERS, id)),
        // To anyone else, a cluster that does not exist looks like one that they may not use.
        cluster => {
            let held = cluster.and_then(|cluster| role_in(&records, user, &cluster, role::namespace_of(api)));
            Err(no_grant(user, api, id, held == Some(Role::Editor)))
        }
    }
}

/// Any grant on any member lets a caller in. What they get is decided for each member.
fn authorise_fleet(
    records: &Records,
    user: &User,
    api: &ApiRequest,
    name: &str,
) -> Result<Destination, Status> {
    if is_admin(user) {
        records.members(name).ok_or_else(|| Status::not_found(registry::kinds::FLEETS, name))?;
    } else if fleet::known_members(records, user, name).next().is_none() {
        return Err(no_grant_on_fleet(user, api, name));
    }
    Ok(Destination::Fleet(name.to_owned()))
}

/// Whether a user may know that a cluster exists.
pub(crate) fn may_use(records: &Records, user: &User, cluster: &Cluster) -> bool {
    is_admin(user) || records.grants(user, cluster).next().is_some()
}

async fn allows(records: &Records, user: &User, cluster: &Cluster, api: &ApiRequest) -> Result<bool, Status> {
    if is_admin(user) {
        return Ok(true);
    }
    let held = || role_in(records, user, cluster, role::namespace_of(api));
    Ok(match Need::of(api) {
        Need::Acquaintance => may_use(records, user, cluster),
        Need::Role(needed) => held() >= Some(needed),
        Need::EditorIfCustom(target) => match held() {
            Some(Role::Editor) => Box::pin(cluster.custom_kind(target.qualified())).await?.is_some(),
            other => other == Some(Role::Admin),
        },
    })
}

/// The highest role that a user's grants give in a namespace, or else across the whole cluster.
fn role_in(records: &Records, user: &User, cluster: &Cluster, namespace: Option<&str>) -> Option<Role> {
    records.grants(user, cluster).filter(|grant| grant.covers(namespace)).map(|grant| grant.role).max()
}

/// Everybody may find the clusters that they can use: the registry filters what they get.
fn allows_on_gateway(user: &User, api: &ApiRequest) -> bool {
    let looks_up_clusters = api.target.as_ref().is_some_and(|target| {
        registry::is(target, registry::CLUSTERS) && matches!(api.verb, Verb::Get | Verb::List)
    });
    is_admin(user)
        || looks_up_clusters
        || Need::of(api) == Need::Acquaintance
        || (is_for_metrics(api) && user.groups.iter().any(|group| group == MONITORS))
}

fn is_for_metrics(api: &ApiRequest) -> bool {
    api.verb == Verb::Get && api.segments == ["metrics"]
}
