//! What a refusal says. The words depend on the request and on the caller's own grants alone, so they are the same
//! for a cluster that does not exist as for one that the caller may not use.

use bcs_model::builtin;
use bcs_model::gateway::Role;
use bcs_model::rbac::{Action, Verdict};
use bcs_model::status::{Reason, Status};
use bcs_model::user::User;
use jiff::Timestamp;

use super::{Authoriser, roles};
use crate::registry::{ADMINS, Cluster};
use crate::support::flags::shell_word;

/// Why the authoriser has refused an action in a cluster that exists. It fails if the cluster cannot be read.
pub(super) async fn in_cluster(
    authoriser: Authoriser<'_>,
    action: &Action<'_>,
    cluster: &Cluster,
) -> Result<Status, Status> {
    let user = authoriser.user;
    let id = &cluster.id.name;
    if let Some(account) = &user.account {
        let Some(objects) = authoriser.objects_of_own_cluster(account, cluster).await? else {
            return Ok(foreign_account());
        };
        if !account.still_exists(&objects, Timestamp::now()) {
            let why = "the token's service account, or the object that it is bound to, has been deleted";
            return Ok(unauthorized(why));
        }
        return Ok(no_binding(user, action, id));
    }
    if user.is_judged_by_rbac() {
        return Ok(no_binding(user, action, id));
    }
    // If the caller is an editor here, the cluster has no CRD for this resource.
    if authoriser.decide_by_grants(cluster, action) == Verdict::AllowedIfCustom {
        return Ok(lacks_role(user, action, id, Needed::for_built_in(action)));
    }
    Ok(no_grant(user, action, id))
}

pub(super) fn foreign_account() -> Status {
    unauthorized("a service account's token is valid only in the cluster that issued it")
}

pub(super) fn outside_own_cluster(user: &User) -> Status {
    match &user.only_cluster {
        Some(id) => unauthorized(&format!("this token is valid only in the cluster {id:?}")),
        None if user.is_of_test_cluster => Status::no_such_path(),
        None if user.impersonated_by.is_some() => Status::new(
            Reason::Forbidden,
            format!("User {:?} has rights only in a cluster: use one's URL", user.name),
        ),
        None => foreign_account(),
    }
}

fn unauthorized(why: &str) -> Status {
    Status::new(Reason::Unauthorized, format!("Unauthorized: {why}"))
}

pub(super) fn no_binding(account: &User, action: &Action, cluster: &str) -> Status {
    let place = match action {
        Action::Administer => whole_cluster(cluster),
        _ => format!(
            "the cluster {cluster:?}: no role binding allows it; \
             a role with this verb and resource would, once it is bound to the account"
        ),
    };
    forbidden(account, action, &place)
}

pub(super) fn no_grant(user: &User, action: &Action, cluster: &str) -> Status {
    lacks_role(user, action, cluster, Needed::for_action(action))
}

pub(super) fn no_grant_on_fleet(user: &User, action: &Action, fleet: &str) -> Status {
    let advice = advice(user, action, Needed::for_action(action), &format!("--fleet {}", shell_word(fleet)));
    forbidden(user, action, &format!("the fleet {fleet:?}: no grant allows it; {advice}"))
}

fn lacks_role(user: &User, action: &Action, cluster: &str, needed: Needed) -> Status {
    let flag = format!("--clusterid {}", shell_word(cluster));
    let place = match action {
        Action::Administer => whole_cluster(cluster) + &how_to_grant(user, &Role::Admin, &flag),
        _ => format!("the cluster {cluster:?}: no grant allows it; {}", advice(user, action, needed, &flag)),
    };
    forbidden(user, action, &place)
}

fn whole_cluster(cluster: &str) -> String {
    format!("the cluster {cluster:?}: that needs the role admin on the whole cluster")
}

/// The least role that would allow a refused action.
enum Needed {
    Role(Role),
    /// Asking the cluster whether the resource is a custom one would tell a stranger what the cluster holds.
    RoleIfCustom(Role),
    AdminOfWholeCluster,
}

impl Needed {
    fn for_action(action: &Action) -> Self {
        // A definition's API group has a dot in it, and is not one of Kubernetes' own.
        let may_be_custom = action
            .target()
            .is_some_and(|target| target.group.contains('.') && !builtin::is_reserved(target.qualified()));
        Self::from(roles::least_role(action, may_be_custom))
    }

    fn for_built_in(action: &Action) -> Self {
        Self::from(roles::least_role(action, false))
    }

    fn from(least: Option<(Role, Verdict)>) -> Self {
        match least {
            Some((role, Verdict::AllowedIfCustom)) => Self::RoleIfCustom(role),
            Some((role, _)) => Self::Role(role),
            None => Self::AdminOfWholeCluster,
        }
    }
}

/// Names the role that is needed, and the command that grants it. `place_flag` names the cluster or the fleet.
fn advice(user: &User, action: &Action, needed: Needed, place_flag: &str) -> String {
    let namespace = roles::grant_namespace(action);
    let (role, condition) = match needed {
        Needed::Role(role) => (role, ""),
        Needed::RoleIfCustom(role) => (role, " if this is a custom resource"),
        // That grant would lift every limit on its holder, so no command is offered for pasting.
        Needed::AdminOfWholeCluster => {
            return format!(
                "the role admin would on the whole cluster, where it allows everything. A member of {ADMINS} can \
                 allow just this with an AccessRole"
            );
        }
    };
    let flags = match namespace {
        Some(namespace) => format!("{place_flag} -ns {}", shell_word(namespace)),
        None => place_flag.to_owned(),
    };
    format!("the role {role} would{condition}{}", how_to_grant(user, &role, &flags))
}

fn how_to_grant(user: &User, role: &Role, flags: &str) -> String {
    let name = shell_word(&user.name);
    format!(". A member of {ADMINS} gives it with: bcs-client grant --user {name} --role {role} {flags}")
}

/// A 403 in the words of Kubernetes' own refusals, which people and scripts already know. `place` ends the message.
pub(super) fn forbidden(user: &User, action: &Action, place: &str) -> Status {
    let name = &user.name;
    match action {
        // Only a request to erase history is refused with this action.
        Action::Administer => {
            Status::new(Reason::Forbidden, format!("User {name:?} cannot erase history in {place}"))
        }
        Action::Path { verb, path } => {
            let verb = verb_for_message(verb);
            Status::new(
                Reason::Forbidden,
                format!("forbidden: User {name:?} cannot {verb} path {path:?} in {place}"),
            )
        }
        Action::Resource(action) => {
            let target = &*action.target;
            let scope = match &target.namespace {
                Some(namespace) => format!("in the namespace {namespace:?}"),
                None => "at the cluster scope".to_owned(),
            };
            let why = format!(
                "User {name:?} cannot {} resource {:?} in API group {:?} {scope} of {place}",
                verb_for_message(action.verb),
                action.resource(),
                target.group
            );
            Status::forbidden(target.qualified(), target.name.as_deref().unwrap_or_default(), why)
        }
    }
}

/// An HTTP method that Kubernetes has no verb for has the empty one.
fn verb_for_message(verb: &str) -> &str {
    if verb.is_empty() { "use" } else { verb }
}
