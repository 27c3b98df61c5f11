//! The authoriser's verdict on a whole request: where it may go, or why it may not.

use std::sync::Arc;

use bcs_model::gateway::{CLUSTERS, FLEETS};
use bcs_model::rbac::Action;
use bcs_model::request::{ApiRequest, Target, Verb};
use bcs_model::status::{Reason, Status};
use bcs_model::user::User;

use super::{Authoriser, Place, refusal, roles};
use crate::protocol::{Call, Dialect, Scope};
use crate::registry::{ADMINS, Cluster, MONITORS, Records};

/// Where an authorised call goes.
pub(crate) enum Destination {
    Cluster(Arc<Cluster>),
    /// A cluster's list of definitions, for a caller who may see only their names.
    DefinitionNames(Arc<Cluster>),
    /// A cluster's list of namespaces, for a caller who may see only those that their grants name.
    OwnNamespaces(Arc<Cluster>),
    /// A fleet, by its name.
    Fleet(String),
    /// The gateway's own resources.
    Registry,
    Metrics,
}

pub(crate) async fn authorise(
    records: Arc<Records>,
    user: &User,
    call: &Call,
) -> Result<Destination, Status> {
    let authoriser = Authoriser::new(&records, user);
    match &call.scope {
        Scope::Cluster(id) if user.only_cluster.as_ref().is_none_or(|only| only == id) => {
            authorise_in_cluster(authoriser, id, call).await
        }
        Scope::Cluster(_) => Err(refusal::outside_own_cluster(user)),
        Scope::Gateway | Scope::Fleet(_) if user.belongs_to_one_cluster() => {
            Err(refusal::outside_own_cluster(user))
        }
        Scope::Gateway => Box::pin(authorise_on_gateway(authoriser, call)).await,
        Scope::Fleet(name) => authorise_in_fleet(authoriser, name, &call.api),
    }
}

async fn authorise_in_cluster(
    authoriser: Authoriser<'_>,
    id: &str,
    call: &Call,
) -> Result<Destination, Status> {
    if call.dialect == Dialect::Fork && !authoriser.administers(Place::Gateway) {
        return Err(Status::new(
            Reason::Forbidden,
            format!("a fork is a new cluster, and making one is for the group {ADMINS}"),
        ));
    }
    let mut action = action_to_enter(call);
    let cluster = match authoriser.records.cluster(id) {
        Ok(Some(cluster)) => cluster,
        Ok(None) | Err(_) if authoriser.user.account.is_some() => return Err(refusal::foreign_account()),
        Ok(None) if authoriser.administers(Place::Gateway) => return Err(Status::not_found(CLUSTERS, id)),
        // To anyone else, a cluster that does not exist looks like one that they may not use.
        Ok(None) => return Err(refusal::no_grant(authoriser.user, &action, id)),
        Err(failure) => return Err(failure),
    };
    let mut is_allowed = authoriser.allows(Place::Cluster(&cluster), &action).await?;
    // Over a WebSocket, `exec` is a GET. A role that may `get` everything must not run commands by that.
    if is_allowed
        && call.api.verb == Verb::Get
        && call.api.opens_a_session()
        && !authoriser.user.is_judged_by_rbac()
        && let Some(target) = &call.api.target
    {
        action = Action::on("create", target);
        is_allowed = authoriser.allows(Place::Cluster(&cluster), &action).await?;
    }
    // An administrator who asks what somebody may do gets an answer even if that is nothing.
    if is_allowed || (authoriser.user.impersonated_by.is_some() && roles::is_self_review(&action)) {
        return Ok(Destination::Cluster(cluster));
    }
    if call.dialect == Dialect::Kubernetes && lists_own_namespaces(authoriser, &cluster, &action) {
        return Ok(Destination::OwnNamespaces(cluster));
    }
    if call.looks_up_types() && authoriser.may_see(&cluster) {
        return Ok(Destination::DefinitionNames(cluster));
    }
    let refusal = Box::pin(refusal::in_cluster(authoriser, &action, &cluster)).await?;
    Err(refusal)
}

/// What a caller must be allowed for a call to a cluster to begin.
fn action_to_enter(call: &Call) -> Action<'_> {
    match (call.dialect, call.api.verb, &call.api.target) {
        (Dialect::History, Verb::Delete, _) => Action::Administer,
        // A rollback reads the object's history. Each of its writes is authorised by itself.
        (Dialect::History, Verb::Create, Some(target)) => Action::on("get", target),
        // These routes authorise each object that they show or write, so they need only what discovery does.
        (Dialect::Changes | Dialect::Changeset | Dialect::Revert(_), ..) => {
            Action::Path { verb: "get", path: "/api".into() }
        }
        _ => Action::of(&call.api),
    }
}

/// Whether this is a list of namespaces by somebody who has some of their own.
pub(crate) fn lists_own_namespaces(authoriser: Authoriser, cluster: &Cluster, action: &Action) -> bool {
    let Action::Resource(asked) = action else { return false };
    let Target { group, plural, namespace, subresource, .. } = &*asked.target;
    (asked.verb, group.as_str(), plural.as_str()) == ("list", "", "namespaces")
        && namespace.is_none()
        && subresource.is_none()
        && authoriser.namespace_grants(cluster).next().is_some()
}

async fn authorise_on_gateway(authoriser: Authoriser<'_>, call: &Call) -> Result<Destination, Status> {
    let action = Action::of(&call.api);
    if !authoriser.allows(Place::Gateway, &action).await? {
        let group = if is_for_metrics(&call.api) { MONITORS } else { ADMINS };
        let place = format!("the gateway: that is for the group {group}");
        return Err(refusal::forbidden(authoriser.user, &action, &place));
    }
    if call.dialect != Dialect::History {
        return Ok(if is_for_metrics(&call.api) { Destination::Metrics } else { Destination::Registry });
    }
    // Others get the gateway's own objects filtered and redacted, and earlier versions are neither.
    if !authoriser.administers(Place::Gateway) {
        let message = format!("the history of the gateway's own resources is for the group {ADMINS}");
        return Err(Status::new(Reason::Forbidden, message));
    }
    Ok(Destination::Registry)
}

/// Any grant on any member lets a caller in. The request to each member is then authorised on its own.
fn authorise_in_fleet(authoriser: Authoriser, name: &str, api: &ApiRequest) -> Result<Destination, Status> {
    if authoriser.administers(Place::Gateway) {
        if authoriser.records.members(name).is_none() {
            return Err(Status::not_found(FLEETS, name));
        }
    } else if authoriser.visible_members(name).next().is_none() {
        return Err(refusal::no_grant_on_fleet(authoriser.user, &Action::of(api), name));
    }
    Ok(Destination::Fleet(name.to_owned()))
}

/// Whether a call changes something, reads history, or reads what a viewer may not.
pub(crate) fn is_privileged(call: &Call) -> bool {
    if matches!(call.dialect, Dialect::History | Dialect::Past(_)) {
        return true;
    }
    if is_for_metrics(&call.api) {
        return false;
    }
    !roles::is_for_viewers(&Action::of(&call.api))
}

fn is_for_metrics(api: &ApiRequest) -> bool {
    api.verb == Verb::Get && api.segments == ["metrics"]
}
