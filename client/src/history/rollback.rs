//! Going back to an earlier version, with ordinary writes that the cluster checks as the caller's.

use bcs_model::json::ValueExt;
use bcs_model::resource::ResourceInfo;
use bcs_model::status::{Reason, Status};
use serde_json::Value;

use super::{Operation, Version, taken};
use crate::portable::{Identity, OWNERS, STATUS, comparable, unstamped};
use crate::{Collection, Error, WriteOptions};

/// How often a write starts over because someone else wrote between its read and its write.
const RACES: u32 = 20;

/// What it takes to bring an object back to one of its versions.
pub struct Rollback {
    /// That version.
    pub revision: u64,
    /// Whose.
    pub identity: Identity,
    /// The version, if an object of that name exists and says something else. See [`Collection::revert`].
    pub revert: Option<Value>,
    /// For a [`Restore`](crate::Restore): the object if it was deleted since, and what it took with it.
    pub deleted: Vec<Value>,
}

impl Collection<'_> {
    /// Plans the way back to a revision, or else to before the last change or deletion.
    pub async fn rollback(&self, name: &str, revision: Option<u64>) -> Result<Rollback, Error> {
        let versions = self.history(name).await?;
        let live =
            versions.last().filter(|last| last.operation != Operation::Delete).map(|last| &last.object);
        if let Some(held) = live.filter(|live| live.is_terminating()) {
            let why = "is still being deleted; it can be brought back once its finalizers have let it go";
            return Err(Status::new(Reason::Conflict, format!("{} {why}", Identity::of(held))).into());
        }
        let content = |object: &Value| comparable(object, kept_by_revert(self.kind));
        let now = live.map(content);
        let is_wanted = |version: &Version| match revision {
            Some(revision) => version.revision == revision,
            None => version.operation == Operation::Delete || Some(content(&version.object)) != now,
        };
        let through_wanted = versions.iter().rposition(is_wanted).and_then(|last| versions.get(..=last));
        let Some(Version { revision, object, .. }) = through_wanted.and_then(before_deletion) else {
            let lacking = revision.map_or("earlier version that differs".into(), |n| format!("revision {n}"));
            let message = format!("the history of {} {name:?} has no {lacking}", self.kind.plural());
            return Err(Status::new(Reason::NotFound, message).into());
        };

        let mut object = object.clone();
        if self.api.served_kind_of(&object).await?.is_none() {
            let (old, new) = (object.str_at(&["apiVersion"]), self.kind.api_version());
            self.api.gateway.warn(&format!("{old} is not served, so the object is written as {new}"));
            object.set_at(&["apiVersion"], new);
        }
        let identity = Identity::of(&object);
        let revert = now.is_some_and(|now| now != content(&object)).then(|| object.clone());
        let mut deleted = Vec::new();
        if live.is_none_or(|live| live.uid() != object.uid()) {
            if identity.is_home() {
                deleted = taken::with(self.api, &object, &versions).await?;
            }
            deleted.extend(revert.is_none().then_some(object));
        }
        Ok(Rollback { revision: *revision, identity, revert, deleted })
    }

    /// Makes an existing object say what an earlier version said, and returns it as stored.
    pub async fn revert(&self, earlier: &Value, options: WriteOptions) -> Result<Value, Error> {
        let kind = self.api.kind_of(earlier).await?;
        let objects = self.api.objects(&kind, self.namespace);
        let mut races_left = RACES;
        loop {
            let (live, mut object) = (objects.get(earlier.name()).await?, unstamped(earlier));
            for path in kept_by_revert(&kind).iter().chain([&["metadata", "resourceVersion"].as_slice()]) {
                object.put_at(path, live.at(path));
            }
            match objects.replace(&object, options).await {
                Err(error) if error.is(Reason::Conflict) && races_left > 0 => races_left -= 1,
                stored => return stored,
            }
        }
    }
}

/// What controllers have put on a live object describes the present, which a rollback does not change.
fn kept_by_revert(kind: &ResourceInfo) -> &'static [&'static [&'static str]] {
    const FINALIZERS: &[&str] = &["metadata", "finalizers"];
    if kind.has_status { &[FINALIZERS, OWNERS, STATUS] } else { &[FINALIZERS, OWNERS] }
}

/// The last of these versions or, if its object was being deleted by then, the last one before that began.
fn before_deletion(versions: &[Version]) -> Option<&Version> {
    let uid = versions.last()?.object.uid();
    let life = versions.iter().filter(|version| version.object.uid() == uid);
    let is_whole =
        |version: &&Version| version.operation != Operation::Delete && !version.object.is_terminating();
    life.clone().rfind(is_whole).or_else(|| life.clone().next())
}
