//! Earlier versions as objects, for the code that undoes changes.

use std::sync::Arc;

use bcs_model::options::ReadAt;
use bcs_model::request::Target;
use bcs_model::status::{Qualified, Reason, Status};
use bcs_store::{Bodies, Revision, Version};
use jiff::Timestamp;
use serde_json::Value;

use super::{Located, next_body, no_history, versions_of};
use crate::objects::Objects;
use crate::open::InUse;
use crate::{failure, key, stored, trace};

/// From [`crate::Cluster::archive`]. It checks no rights, and gives out the data of kept Secrets.
pub struct Archive(InUse);

/// Reads the objects of versions, a few at a time.
pub struct ArchivedObjects(Bodies);

impl ArchivedObjects {
    /// The object of the next version that was asked for, which must be this one.
    pub async fn expect(&mut self, version: &Version) -> Result<Value, Status> {
        match self.next().await? {
            Some((read, object)) if read.revision == version.revision => Ok(object),
            _ => Err(Status::new(Reason::Expired, "a version that this needs has just left the history")),
        }
    }

    /// The next version with its object, which has no `resourceVersion`. One that has left the history is passed over.
    pub async fn next(&mut self) -> Result<Option<(Version, Value)>, Status> {
        let Some((version, entry)) = next_body(&mut self.0).await? else { return Ok(None) };
        Ok(Some((version, stored::decode_body(&entry.body)?)))
    }
}

impl Archive {
    pub(crate) fn new(cluster: InUse) -> Self {
        Self(cluster)
    }

    /// Whether this is the record of a Kubernetes cluster.
    pub fn is_record(&self) -> bool {
        self.0.is_record
    }

    /// The versions of the objects that have had a target's name, oldest first, and whether earlier ones than those
    /// that were current at `since` are left out. It fails if there are none.
    pub async fn versions_of(
        &self,
        target: &Target,
        since: Timestamp,
    ) -> Result<(Vec<Version>, bool), Status> {
        let located = Located::by(&self.0, target).await?;
        located.require_history(target)?;
        let mut versions = versions_of(&self.0, &located.key).await?;
        let count = versions.len();
        versions.retain(|version| version.was_current_since(since));
        if versions.is_empty() {
            return Err(no_history(target));
        }
        let is_withheld = versions.len() < count;
        Ok((versions, is_withheld))
    }

    /// All versions under the same key as this one, oldest first.
    pub async fn siblings_of(&self, version: &Version) -> Result<Vec<Version>, Status> {
        versions_of(&self.0, &version.key).await
    }

    /// Whether a record knows that the namespace with this uid held only recorded objects when it was deleted.
    pub async fn was_fully_recorded(&self, namespace_uid: &str) -> Result<bool, Status> {
        Ok(!versions_of(&self.0, &trace::fully_recorded_key(namespace_uid)).await?.is_empty())
    }

    /// The last kept version before each of these, which must be of different objects.
    pub async fn predecessors(&self, versions: &[&Version]) -> Result<Vec<Option<Version>>, Status> {
        let place = |version: &&Version| (Arc::clone(&version.key), version.revision.saturating_sub(1));
        let places = Vec::from_iter(versions.iter().map(place));
        let around = self.0.view.versions_around(&places).await.map_err(failure::from_store)?;
        Ok(around.into_iter().map(|(before, _)| before).collect())
    }

    /// A page of the removals after a revision, of one kind or of all, by key and then by age. `previous` is the last
    /// of the page before.
    pub async fn removals(
        &self,
        resource: Option<Qualified<'_>>,
        after: Revision,
        previous: Option<&Version>,
        most: u32,
    ) -> Result<Vec<Version>, Status> {
        let prefix = resource
            .map_or_else(|| key::OBJECTS.into(), |resource| key::prefix(resource.group, resource.name));
        self.0.view.deleted_by_key(&prefix, after, previous, most).await.map_err(failure::from_store)
    }

    /// A reader of these versions' objects, in the same order.
    pub fn read(&self, versions: impl IntoIterator<Item = Version>) -> ArchivedObjects {
        ArchivedObjects(self.0.view.bodies(versions))
    }

    /// The objects as they are now or, in a record, as they were last seen.
    pub async fn present(&self) -> Result<Objects, Status> {
        self.0.snapshot(ReadAt::Latest).await.map(Objects)
    }

    /// Stops keeping a Secret that has been brought back, so that overwriting or deleting it is final.
    pub async fn forget(&self, removal: Revision) -> Result<(), Status> {
        self.0.view.forget_deletion(removal).await.map_err(failure::from_store)
    }
}
