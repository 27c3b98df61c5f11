//! What a 403 says. The words depend on the request and on the caller's own grants alone, so they are the same
//! for a cluster that does not exist as for one that the caller may not use.

use bcs_model::builtin;
use bcs_model::request::ApiRequest;
use bcs_model::status::{Reason, Status};
use bcs_model::user::User;

use super::role::{self, Need};
use super::{ADMINS, Role};

/// `is_editor` says that the caller already holds the role `editor` there.
pub(super) fn no_grant(user: &User, api: &ApiRequest, cluster: &str, is_editor: bool) -> Status {
    let advice = advice(user, api, &format!("--clusterid {}", shell_word(cluster)), is_editor);
    forbidden(user, api, &format!("the cluster {cluster:?}: no grant allows it; {advice}"))
}

pub(super) fn no_grant_on_fleet(user: &User, api: &ApiRequest, fleet: &str) -> Status {
    let advice = advice(user, api, &format!("--fleet {}", shell_word(fleet)), false);
    forbidden(user, api, &format!("the fleet {fleet:?}: no grant allows it; {advice}"))
}

pub(super) fn may_not_erase(user: &User, cluster: &str) -> Status {
    let mut message = format!(
        "User {:?} cannot erase history in the cluster {cluster:?}: that needs the role admin on the whole cluster",
        user.name
    );
    if user.account.is_none() {
        message += &how_to_grant(user, Role::Admin, &format!("--clusterid {}", shell_word(cluster)));
    }
    Status::new(Reason::Forbidden, message)
}

/// The least role that allows a request. `reach` is the flag that names the cluster or the fleet.
fn advice(user: &User, api: &ApiRequest, reach: &str, is_editor: bool) -> String {
    let (role, condition) = match Need::of(api) {
        Need::Acquaintance => (Role::Viewer, ""),
        Need::Role(role) => (role, ""),
        Need::EditorIfCustom(target) => {
            if is_editor || !target.group.contains('.') || builtin::is_reserved(target.qualified()) {
                (Role::Admin, "")
            } else {
                (Role::Editor, " if this is a custom resource")
            }
        }
    };
    let reach = match role::namespace_of(api) {
        Some(namespace) => format!("{reach} -ns {}", shell_word(namespace)),
        None => reach.to_owned(),
    };
    format!("the role {role} would{condition}{}", how_to_grant(user, role, &reach))
}

fn how_to_grant(user: &User, role: Role, reach: &str) -> String {
    let name = shell_word(&user.name);
    format!(". A member of {ADMINS} gives it with: bcs-client grant --user {name} --role {role} {reach}")
}

/// An administrator will paste the command, and the names in it are the caller's text.
fn shell_word(text: &str) -> String {
    if text.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.:@".contains(letter)) {
        return text.to_owned();
    }
    format!("'{}'", text.replace(char::is_control, "?").replace('\'', r"'\''"))
}

/// In the words of Kubernetes' own refusals, which people and scripts already know.
pub(super) fn forbidden(user: &User, api: &ApiRequest, place: &str) -> Status {
    let verb = Some(api.verb.as_str()).filter(|verb| !verb.is_empty()).unwrap_or("use");
    let place = match &user.account {
        Some(_) => {
            format!("{place}; a role with this verb and resource would, once it is bound to the account")
        }
        None => place.to_owned(),
    };
    let Some(target) = &api.target else {
        let path = format!("/{}", api.segments.join("/"));
        let message = format!("forbidden: User {:?} cannot {verb} path {path:?} in {place}", user.name);
        return Status::new(Reason::Forbidden, message);
    };
    let resource = match &target.subresource {
        Some(subresource) => format!("{}/{subresource}", target.plural),
        None => target.plural.clone(),
    };
    let scope = match &target.namespace {
        Some(namespace) => format!("in the namespace {namespace:?}"),
        None => "at the cluster scope".to_owned(),
    };
    let group = &target.group;
    let why = format!(
        "User {:?} cannot {verb} resource {resource:?} in API group {group:?} {scope} of {place}",
        user.name
    );
    Status::forbidden(target.qualified(), target.name.as_deref().unwrap_or_default(), why)
}
