//! What creating, updating and deleting one object mean on top of the plain verbs.

use std::fmt::{self, Display};
use std::time::Duration;

use bcs_model::json::ValueExt;
use bcs_model::status::{Reason, Status};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::error::found;
use crate::{Api, Collection, Error, Identity, WriteOptions, kinds};

const RESOURCE_VERSION: &[&str] = &["metadata", "resourceVersion"];
/// What controllers put on an object, and an update keeps unless the file speaks of it.
const KEPT: [&[&str]; 3] = [&["metadata", "finalizers"], &["metadata", "ownerReferences"], &["status"]];
/// What a cluster fills in on some built-in kinds, and then refuses to have removed.
const FILLED_IN: [(&str, &str, &[&str]); 7] = [
    ("batch", "Job", &["spec", "selector"]),
    ("batch", "Job", &["spec", "template", "metadata", "labels", "batch.kubernetes.io/controller-uid"]),
    ("batch", "Job", &["spec", "template", "metadata", "labels", "batch.kubernetes.io/job-name"]),
    ("batch", "Job", &["spec", "template", "metadata", "labels", "controller-uid"]),
    ("batch", "Job", &["spec", "template", "metadata", "labels", "job-name"]),
    ("", "PersistentVolumeClaim", &["spec", "storageClassName"]),
    ("", "PersistentVolumeClaim", &["spec", "volumeName"]),
];
/// How often an update starts over because someone else wrote between its read and its write.
const RACES: u32 = 20;
const POLL_PAUSE: Duration = Duration::from_millis(25);
const SERVING_DEADLINE: Duration = Duration::from_secs(60);
const REMOVAL_DEADLINE: Duration = Duration::from_secs(10);

/// What became of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It is new.
    Created,
    /// It changed.
    Updated,
    /// It already was as the file says.
    Unchanged,
    /// It is gone.
    Deleted,
    /// Its deletion has begun and waits for finalizers, its contents or a grace period.
    Terminating,
    /// It was not there to be deleted.
    Absent,
    /// A dry run could not check it, because its definition is only in the same batch, and was refused.
    Unchecked,
}

impl Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Created => "created",
            Self::Updated => "updated",
            Self::Unchanged => "unchanged",
            Self::Deleted => "deleted",
            Self::Terminating => "terminating",
            Self::Absent => "already absent",
            Self::Unchecked => "not checked: its definition was refused",
        })
    }
}

impl Collection<'_> {
    /// Creates an object, and its namespace if that is missing. Returns the object as stored.
    pub async fn add(&self, object: &Value, options: WriteOptions) -> Result<Value, Error> {
        // A file saved from `inspect` describes an earlier life of the object.
        let mut object = object.clone();
        object.remove_at(RESOURCE_VERSION);
        object.remove_at(&["metadata", "uid"]);
        match (self.create(&object, options).await, self.namespace) {
            (Err(error), Some(namespace)) if error.lacks_namespace() => {
                match self.api.add_namespace(namespace, options).await {
                    Err(refusal) if refusal.is(Reason::Forbidden) && !self.kind.group.is_empty() => {
                        self.create_on_bcs_route(&object, options).await
                    }
                    Err(refusal) => Err(refusal),
                    Ok(()) if options.dry_run => self.rehearse_elsewhere(object, options).await,
                    Ok(()) => self.create(&object, options).await,
                }
            }
            (result, _) => result,
        }
    }

    /// There the gateway creates the namespace, for a caller who may write in it and may not create it.
    async fn create_on_bcs_route(&self, object: &Value, options: WriteOptions) -> Result<Value, Error> {
        let mut path = self.path(&[]);
        path.splice(..1, ["bcsapi", "v4", "scheduler", "mesos", "customresources"]);
        let request = self.api.gateway.own().request(Method::POST, &path)?;
        let request = request.header("BCS-ClusterID", self.api.cluster_id.as_deref().unwrap_or_default());
        match self.api.call(request.query(&options.query()).json(object)).await {
            Err(error) if options.dry_run && error.lacks_namespace() => {
                let advice = "your dry run cannot do without it; a real write with --clusterid creates it";
                Err(Status::bad_request(format!("{error}, and {advice}")).into())
            }
            result => result,
        }
    }

    /// A dry run creates no namespace, so it has the object checked in the one that always exists.
    async fn rehearse_elsewhere(&self, object: Value, options: WriteOptions) -> Result<Value, Error> {
        let mut moved = object.clone();
        moved.remove_at(&["metadata", "namespace"]);
        match (Collection { namespace: Some("default"), ..*self }).create(&moved, options).await {
            Err(error) if !error.is(Reason::AlreadyExists) => Err(error),
            _ => Ok(object),
        }
    }

    /// Makes a stored object say what `wanted` says, keeping the finalizers, owners and status that it
    /// does not mention. A `resourceVersion` in `wanted` is a condition.
    pub async fn update(&self, wanted: &Value, options: WriteOptions) -> Result<(Outcome, Value), Error> {
        let mut races_left = if wanted.str_at(RESOURCE_VERSION).is_empty() { RACES } else { 0 };
        loop {
            let mut live = self.get(wanted.name()).await?;
            match self.replace(&updated(&live, wanted), options).await {
                Err(error) if error.is(Reason::Conflict) && races_left > 0 => races_left -= 1,
                Err(error) => return Err(error),
                Ok(stored) => {
                    // Kubernetes makes a new version just to store defaults that it was serving already.
                    live.put_at(RESOURCE_VERSION, stored.at(RESOURCE_VERSION));
                    return Ok((if stored == live { Outcome::Unchanged } else { Outcome::Updated }, stored));
                }
            }
        }
    }

    /// Updates an object, or creates it if it is missing.
    pub async fn apply(&self, wanted: &Value, options: WriteOptions) -> Result<(Outcome, Value), Error> {
        if let Some(updated) = found(self.update(wanted, options).await)? {
            return Ok(updated);
        }
        match self.add(wanted, options).await {
            Err(error) if error.is(Reason::AlreadyExists) => self.update(wanted, options).await,
            added => Ok((Outcome::Created, added?)),
        }
    }

    /// Deletes an object, and tells whether it is gone or still terminating.
    pub async fn remove(&self, name: &str, options: WriteOptions) -> Result<Outcome, Error> {
        let answer = self.delete(name, options).await?;
        if options.dry_run || !answer.is_terminating() {
            return Ok(Outcome::Deleted);
        }
        // Definitions go within moments, and a script's next step is often to install them again.
        let is_definition = self.kind.names.kind == kinds::definitions().names.kind;
        let deadline = Instant::now() + if is_definition { REMOVAL_DEADLINE } else { Duration::ZERO };
        while found(self.get(name).await)?.is_some_and(|live| live.uid() == answer.uid()) {
            if Instant::now() >= deadline {
                return Ok(Outcome::Terminating);
            }
            sleep(POLL_PAUSE).await;
        }
        Ok(Outcome::Deleted)
    }
}

impl Api {
    async fn add_namespace(&self, name: &str, options: WriteOptions) -> Result<(), Error> {
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        match self.objects(&kinds::namespaces(), None).create(&namespace, options).await {
            Err(error) if !error.is(Reason::AlreadyExists) => Err(error),
            _ => Ok(()),
        }
    }

    /// Waits until discovery lists a stored definition's kind, so that the next command can use it.
    pub async fn wait_until_served(&self, mut definition: Value) -> Result<(), Error> {
        let deadline = Instant::now() + SERVING_DEADLINE;
        while !self.serves(&definition).await? {
            if Instant::now() >= deadline {
                let message = format!("it is stored, but still not served after {SERVING_DEADLINE:?}");
                return Err(Status::new(Reason::Timeout, message).into());
            }
            sleep(POLL_PAUSE).await;
            definition = self.objects(&kinds::definitions(), None).get(definition.name()).await?;
        }
        Ok(())
    }

    async fn serves(&self, definition: &Value) -> Result<bool, Error> {
        let condition = |name: &str, status: &str| {
            let conditions = definition.items_at(&["status", "conditions"]);
            conditions.iter().find(|condition| condition["type"] == name && condition["status"] == status)
        };
        if condition("Established", "True").is_none() {
            let Some(refusal) = condition("NamesAccepted", "False") else { return Ok(false) };
            let message = format!("it is stored, but cannot be served: {}", refusal.str_at(&["message"]));
            return Err(Status::new(Reason::Conflict, message).into());
        }
        let group = definition.str_at(&["spec", "group"]);
        let kind = definition.str_at(&["status", "acceptedNames", "kind"]);
        for version in definition.items_at(&["spec", "versions"]).iter().filter(|v| v["served"] == true) {
            let api_version = format!("{group}/{}", version.str_at(&["name"]));
            match self.kind_of(&json!({"apiVersion": api_version, "kind": kind})).await {
                Err(Error::UnknownType { .. }) => return Ok(false),
                other => other?,
            };
        }
        Ok(true)
    }
}

pub(crate) fn updated(live: &Value, wanted: &Value) -> Value {
    let mut object = wanted.clone();
    if wanted.str_at(RESOURCE_VERSION).is_empty() {
        object.put_at(RESOURCE_VERSION, live.at(RESOURCE_VERSION));
        object.remove_at(&["metadata", "uid"]);
    }
    let identity = Identity::of(wanted);
    let filled_in =
        FILLED_IN.iter().filter(|(group, kind, _)| identity.is(group, kind)).map(|(.., path)| *path);
    for path in KEPT.into_iter().chain(filled_in).filter(|path| wanted.at(path).is_none()) {
        object.put_at(path, live.at(path));
    }
    object
}
