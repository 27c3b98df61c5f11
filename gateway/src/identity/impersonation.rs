//! `kubectl --as`, with which an administrator sees what somebody else may do.

use std::sync::Arc;

use bcs_model::status::{Reason, Status};
use bcs_model::user::{ANONYMOUS, AUTHENTICATED, MASTERS, UNAUTHENTICATED, User};
use http::HeaderMap;

use super::Caller;
use crate::registry::{ADMINS, is_admin};

const AS_USER: &str = "impersonate-user";
const AS_GROUP: &str = "impersonate-group";

impl Caller {
    /// The caller that the request acts as, if it asks to act as somebody else. The headers that say so are removed.
    ///
    /// The credential stays the administrator's, so revoking it ends what was begun in the other's name.
    pub(crate) fn impersonating(&self, headers: &mut HeaderMap) -> Result<Option<Arc<Self>>, Status> {
        // Dropping such a header would let `kubectl --as` act with the caller's full rights while seeming not to.
        let mut asked = headers.keys().filter(|name| name.as_str().starts_with("impersonate-")).peekable();
        if asked.peek().is_none() {
            return Ok(None);
        }
        if !may_impersonate(&self.user) {
            let message =
                format!("User {:?} cannot impersonate: that is for the group {ADMINS}", self.user.name);
            return Err(Status::new(Reason::Forbidden, message));
        }
        if let Some(other) = asked.find(|name| *name != AS_USER && *name != AS_GROUP) {
            let message =
                format!("the gateway does not accept the {other} header: give a user and groups alone");
            return Err(Status::new(Reason::Forbidden, message));
        }

        let mut user = named_in(headers)?;
        headers.remove(AS_USER);
        headers.remove(AS_GROUP);
        if self.user.is_of_test_cluster {
            return Ok(Some(Self::of_test_cluster(with_kubernetes_groups(user))));
        }
        user.only_cluster.clone_from(&self.user.only_cluster);
        user.impersonated_by = Some(Box::new(User::clone(&self.user)));
        if user.is_judged_by_rbac() {
            user = with_kubernetes_groups(user);
        }
        Ok(Some(Arc::new(Self { user: Arc::new(user), ..self.clone() })))
    }
}

/// Whether a user may act as others.
pub(crate) fn may_impersonate(user: &User) -> bool {
    if user.is_of_test_cluster { user.is_in(MASTERS) } else { is_admin(user) && !user.is_judged_by_rbac() }
}

fn named_in(headers: &HeaderMap) -> Result<User, Status> {
    let all = |name| {
        headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
    };
    match &Vec::from_iter(all(AS_USER))[..] {
        [name] if !name.is_empty() => {
            Ok(User { name: name.clone(), groups: all(AS_GROUP).collect(), ..User::default() })
        }
        _ => Err(Status::bad_request("impersonation needs exactly one user: give --as")),
    }
}

/// Adds the groups that kube-apiserver gives an impersonated user.
fn with_kubernetes_groups(mut user: User) -> User {
    if let Some((namespace, name)) = user.as_service_account()
        && user.groups.is_empty()
    {
        user.groups = User::service_account(namespace, name).groups;
    }
    let everybody = if user.name == ANONYMOUS { UNAUTHENTICATED } else { AUTHENTICATED };
    if !user.is_in(everybody) {
        user.groups.push(everybody.into());
    }
    user
}
