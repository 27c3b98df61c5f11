//! Writing objects that were stored elsewhere, so that they are as they were: what `copy` does.
//!
//! Nothing is kept between runs: the next one reads from the objects what is left to do.

mod volumes;
mod writer;

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::fmt::{self, Display};

use bcs_model::admission::pod_security_refusal;
use bcs_model::json::ValueExt;
use bcs_model::resource::ResourceInfo;
use bcs_model::status::{Reason, Status};
use serde_json::Value;

use self::writer::RestoreWriter;
use crate::api::{Api, WriteOptions};
use crate::error::Error;
use crate::write::owners::Owners;
use crate::write::passes::Passes;
use bcs_model::object::{Identity, Rank};

const CONCURRENT_OBJECTS: usize = 32;
/// Kubernetes establishes definitions one by one, and each is waited for only so long.
const CONCURRENT_DEFINITIONS: usize = 4;

/// Writes stored objects to a cluster, with their status, owners and field managers. Fill it in and call
/// [`Restore::run`].
#[derive(Clone, Copy)]
pub struct Restore<'a> {
    /// The cluster.
    pub api: &'a Api,
    /// Whether an object that exists and differs is replaced.
    pub overwrite: bool,
    /// How to write.
    pub options: WriteOptions,
}

/// What became of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RestoreOutcome {
    /// It is new.
    Created,
    /// It existed and was overwritten.
    Replaced,
    /// It existed, and got the status or the owners that an earlier run did not get to.
    Completed,
    /// It already was as it should be.
    Unchanged,
    /// It exists and differs, and was left alone.
    Differs,
    /// A dry run could not check it, because it did not write its definition, its ServiceAccount or its class.
    Unchecked,
}

impl Display for RestoreOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Created => "created",
            Self::Replaced => "replaced",
            Self::Completed => "completed",
            Self::Unchanged => "unchanged",
            Self::Differs => "left as it is",
            Self::Unchecked => "not checked: what it needs is not written yet",
        })
    }
}

/// The report on one object.
pub struct Restored {
    /// The object.
    pub identity: Identity,
    /// How it went.
    pub result: Result<RestoreOutcome, Error>,
    /// Its owners that are neither in the cluster nor written with it. It no longer names them.
    pub missing_owners: Vec<Identity>,
}

/// The kinds of a run's objects.
#[derive(Default)]
struct Kinds {
    /// The cluster's answer for each type. It is `None` for one that the cluster does not serve.
    served: HashMap<TypeMeta, Option<ResourceInfo>>,
    /// The kinds whose definitions a dry run has passed and not stored. Their objects cannot be checked.
    unstored: HashSet<GroupKind>,
    /// The labels of the namespaces that a dry run has passed and not stored, by name.
    unstored_namespaces: HashMap<String, Value>,
}

#[derive(PartialEq, Eq, Hash)]
struct TypeMeta {
    api_version: String,
    kind: String,
}

#[derive(PartialEq, Eq, Hash)]
struct GroupKind {
    group: String,
    kind: String,
}

impl Restore<'_> {
    /// Writes stored objects, and reports on each. A refused object holds back only its dependents. A failure
    /// that [`Error::is_fatal`] ends the run.
    pub async fn run(&self, objects: &[Value], mut report: impl FnMut(Restored)) -> Result<(), Error> {
        let mut conclude = |position: usize, result: Result<RestoreOutcome, Error>, owners: &Owners| {
            let result = match result {
                Err(error) if error.is_fatal() => return Err(error),
                result => result.map_err(Error::naming_unknown_fields),
            };
            let object = &objects[position];
            report(Restored {
                identity: Identity::of(object),
                result,
                missing_owners: owners.missing_owners_of(object),
            });
            Ok(())
        };
        let owners = Owners::look_up(self.api, objects, false).await?;
        let waves = owners.waves(objects, |object| Rank::of(&Identity::of(object)));
        let mut passes = Passes::new(objects, owners);
        let mut writer = RestoreWriter { restore: self, objects, kinds: Kinds::default() };
        for wave in waves {
            // Kinds are looked up wave by wave, since an earlier wave may have defined them.
            for &position in &wave {
                writer.kinds.look_up(self.api, &objects[position]).await?;
            }
            let has_definitions =
                wave.iter().any(|&position| Identity::of(&objects[position]).is_definition());
            let concurrency = if has_definitions { CONCURRENT_DEFINITIONS } else { CONCURRENT_OBJECTS };

            let mut unstored = Vec::new();
            let conclude_first = |position: usize, result: Result<RestoreOutcome, Error>, owners: &Owners| {
                if self.options.dry_run
                    && matches!(result, Ok(RestoreOutcome::Created | RestoreOutcome::Replaced))
                {
                    unstored.push(&objects[position]);
                }
                conclude(position, result, owners)
            };
            passes.write_group(&writer, wave, concurrency, conclude_first).await?;
            for object in unstored {
                writer.kinds.note_unstored(object);
            }
        }
        passes.finish(&writer, CONCURRENT_OBJECTS, conclude).await
    }
}

impl Kinds {
    async fn look_up(&mut self, api: &Api, object: &Value) -> Result<(), Error> {
        if let Entry::Vacant(entry) = self.served.entry(TypeMeta::of(object)) {
            entry.insert(api.served_kind_of(object).await?);
        }
        Ok(())
    }

    fn of(&self, object: &Value) -> Option<&ResourceInfo> {
        self.served.get(&TypeMeta::of(object))?.as_ref()
    }

    /// Notes an object that a dry run would have written. Only a definition or a namespace matters to later objects.
    fn note_unstored(&mut self, object: &Value) {
        if Identity::of(object).is_definition() {
            let group = object.str_at(&["spec", "group"]).into();
            let kind = object.str_at(&["spec", "names", "kind"]).into();
            self.unstored.insert(GroupKind { group, kind });
        } else if Identity::of(object).is_namespace() {
            self.unstored_namespaces.insert(object.name().into(), object["metadata"]["labels"].clone());
        }
    }

    /// Refuses a Pod that its namespace would refuse. The cluster cannot tell a dry run that, since it lacks the labels.
    fn check_pod_security(&self, object: &Value) -> Result<(), Error> {
        if let Some(labels) = self.unstored_namespaces.get(object.namespace())
            && Identity::of(object).is("", "Pod")
            && let Some(why) = pod_security_refusal(labels, object)
        {
            return Err(Status::new(Reason::Forbidden, why).into());
        }
        Ok(())
    }

    fn has_unstored_definition(&self, object: &Value) -> bool {
        let Identity { group, kind, .. } = Identity::of(object);
        self.unstored.contains(&GroupKind { group, kind })
    }
}

impl TypeMeta {
    fn of(object: &Value) -> Self {
        Self { api_version: object.str_at(&["apiVersion"]).into(), kind: object.str_at(&["kind"]).into() }
    }
}
