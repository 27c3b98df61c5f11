//! Which versions a caller may see, for the routes that read the history of many kinds and namespaces at once.

use std::collections::HashMap;

use bcs_mesos::Key;
use bcs_model::builtin::NAMESPACES;
use bcs_model::rbac::Action;
use bcs_model::request::Target;
use bcs_model::status::Status;
use jiff::Timestamp;

use super::PastAccess;
use crate::drivers::Since;

/// Whether a caller may see a version.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Sight {
    /// They may not read the object.
    Denied,
    /// It had been replaced before their right began.
    TooEarly,
    Allowed,
}

/// Asks about each collection once.
pub(crate) struct PastRights<'a> {
    pub(crate) access: PastAccess<'a>,
    /// Since when the caller may list a collection, by its group, plural and namespace.
    lists: HashMap<(String, String, Option<String>), Since>,
}

impl<'a> PastRights<'a> {
    pub(crate) fn new(access: PastAccess<'a>) -> Self {
        Self { access, lists: HashMap::new() }
    }

    /// Whether the caller could have found an object by a list at this time.
    pub(crate) async fn sight_by_list(&mut self, object: Key<'_>, time: Timestamp) -> Result<Sight, Status> {
        let mut sight = sight_of(self.list_since(object, None).await?, time);
        if sight != Sight::Allowed && object.namespace.is_some() {
            sight = sight.max(sight_of(self.list_since(object, object.namespace).await?, time));
        }
        // A grant on a namespace lets its holder read that Namespace, and no other.
        if sight != Sight::Allowed && object.resource() == NAMESPACES {
            sight = sight.max(self.sight_by_get(object, time).await?);
        }
        Ok(sight)
    }

    /// Whether the caller could have read an object at this time, by a list or by its name.
    pub(crate) async fn sight(&mut self, object: Key<'_>, time: Timestamp) -> Result<Sight, Status> {
        match self.sight_by_list(object, time).await? {
            Sight::Allowed => Ok(Sight::Allowed),
            sight => Ok(sight.max(self.sight_by_get(object, time).await?)),
        }
    }

    async fn sight_by_get(&self, object: Key<'_>, time: Timestamp) -> Result<Sight, Status> {
        Ok(sight_of(self.access.since(&Action::on("get", &object.target())).await?, time))
    }

    async fn list_since(&mut self, object: Key<'_>, namespace: Option<&str>) -> Result<Since, Status> {
        let collection = (object.group.to_owned(), object.plural.to_owned(), namespace.map(String::from));
        if let Some(known) = self.lists.get(&collection) {
            return Ok(*known);
        }
        let target = Target { namespace: collection.2.clone(), name: None, ..object.target() };
        let since = self.access.since(&Action::on("list", &target)).await?;
        self.lists.insert(collection, since);
        Ok(since)
    }
}

fn sight_of(since: Since, time: Timestamp) -> Sight {
    match since {
        Since::Never => Sight::Denied,
        Since::Time(since) if since > time => Sight::TooEarly,
        Since::Time(_) | Since::Always => Sight::Allowed,
    }
}
