//! A kind as one URL serves it, and the way between its stored and served forms.

use std::sync::Arc;

use bcs_model::builtin::{self, Verbs};
use bcs_model::definition::Definition;
use bcs_model::json::ValueExt;
use bcs_model::resource::{Part, Resource, ResourceInfo};
use bcs_model::status::Status;
use bcs_store::{Class, Entry, Keep, Revision};
use serde_json::Value;
use uuid::Uuid;

use crate::fixed::FixedKind;
use crate::webhook::Caller;
use crate::{failure, key, stored};

const CUSTOM_VERBS: Verbs = Verbs {
    create_on_update: false,
    unconditional_update: false,
    delete_returns_object: false,
    orphans_by_default: false,
};

pub(crate) struct Kind {
    /// The version that the URL names.
    pub resource: Arc<Resource>,
    pub api_version: String,
    /// The version that writes are stored at.
    pub storage: Arc<Resource>,
    /// The start of its objects' keys.
    pub prefix: String,
    pub origin: Origin,
    pub verbs: Verbs,
    pub class: Class,
}

pub(crate) enum Origin {
    BuiltIn,
    Defined(Defined),
    Fixed(FixedKind),
}

/// The stored definition that a kind comes from.
#[derive(Clone)]
pub(crate) struct Defined {
    pub definition: Arc<Definition>,
    /// For its conversion webhook.
    pub caller: Caller,
    pub key: Arc<str>,
    pub revision: Revision,
    pub uid: Uuid,
    pub terminating: bool,
}

impl Kind {
    pub(crate) fn new(resource: Arc<Resource>, storage: Arc<Resource>, origin: Origin) -> Self {
        let prefix = key::prefix(&storage.info.group, &storage.info.names.plural);
        let encrypted =
            prefix == key::SECRETS || matches!(&origin, Origin::Fixed(fixed) if fixed.write_only.is_some());
        let short_lived = prefix == key::EVENTS || prefix == "/coordination.k8s.io/leases/";
        Self {
            api_version: resource.info.api_version(),
            verbs: builtin::verbs(&resource.info).unwrap_or(CUSTOM_VERBS),
            class: Class {
                encrypted,
                keep: if encrypted || short_lived { Keep::Nothing } else { Keep::Version },
            },
            resource,
            storage,
            prefix,
            origin,
        }
    }

    pub(crate) fn info(&self) -> &ResourceInfo {
        &self.resource.info
    }

    pub(crate) fn defined(&self) -> Option<&Defined> {
        match &self.origin {
            Origin::Defined(defined) => Some(defined),
            _ => None,
        }
    }

    pub(crate) fn has_conversion_webhook(&self) -> bool {
        self.defined().is_some_and(|defined| defined.definition.converter.is_some())
    }

    pub(crate) fn is_namespace(&self) -> bool {
        self.prefix == key::NAMESPACES
    }

    pub(crate) fn is_definition(&self) -> bool {
        self.prefix == key::DEFINITIONS
    }

    /// Whether an entry's bytes are what a client should see. Every write reads its definition, so an entry
    /// that is newer than the definition was pruned and defaulted by it.
    fn serves_as_stored(&self, entry: &Entry) -> bool {
        stored::has_api_version(&entry.body, &self.api_version)
            && match &self.origin {
                Origin::BuiltIn => true,
                Origin::Defined(defined) => entry.revision > defined.revision,
                Origin::Fixed(_) => false,
            }
    }

    /// The forms of the same objects that have this part, beginning with the one that the URL names.
    pub(crate) fn equivalents(&self, part: Part) -> Vec<Arc<Resource>> {
        let mut versions = match &self.origin {
            Origin::Defined(defined) => defined.definition.versions.clone(),
            Origin::Fixed(_) => Vec::new(),
            Origin::BuiltIn => (builtin::infos().iter())
                .filter(|info| info.names.plural == self.info().names.plural)
                .filter_map(|info| builtin::resource(&info.group, &info.version, &info.names.plural))
                .collect(),
        };
        versions.retain(|version| match part {
            _ if Arc::ptr_eq(version, &self.resource) => false,
            Part::Status => version.info.has_status,
            Part::Scale => version.info.scale.is_some(),
            Part::Main | Part::Finalize => true,
        });
        versions.insert(0, self.resource.clone());
        versions
    }

    /// Replaces each entry that needs it by one that holds the object as this URL serves it.
    pub(crate) async fn present(&self, entries: &mut [Arc<Entry>]) -> Result<(), Status> {
        let mut outdated: Vec<_> = entries.iter_mut().filter(|entry| !self.serves_as_stored(entry)).collect();
        // A webhook gets them all in one call. Otherwise there is no reason to hold them all parsed.
        for batch in outdated.chunks_mut(if self.has_conversion_webhook() { usize::MAX } else { 1 }) {
            let mut objects =
                batch.iter().map(|entry| self.as_written(entry)).collect::<Result<Vec<_>, _>>()?;
            self.convert(objects.iter_mut().collect(), &self.resource).await?;
            for (entry, mut object) in batch.iter_mut().zip(objects) {
                self.prune(&mut object);
                let body = stored::encode(&object)?;
                **entry = Arc::new(Entry { key: entry.key.clone(), revision: entry.revision, body });
            }
        }
        Ok(())
    }

    /// The object as this URL serves it.
    pub(crate) async fn read(&self, entry: &Entry) -> Result<Value, Status> {
        if self.serves_as_stored(entry) {
            return stored::decode(entry);
        }
        let mut object = self.as_written(entry)?;
        self.convert(vec![&mut object], &self.resource).await?;
        self.prune(&mut object);
        Ok(object)
    }

    /// Drops what a converted object's old version had and this one has not.
    fn prune(&self, object: &mut Value) {
        if let Origin::Defined(_) = self.origin {
            self.resource.schema.prune_resource(object);
        }
    }

    /// The object at the version it was written at, as that version is defined now.
    fn as_written(&self, entry: &Entry) -> Result<Value, Status> {
        let mut object = stored::decode(entry)?;
        let written_at = match &self.origin {
            Origin::BuiltIn => None,
            Origin::Fixed(_) => Some(&self.storage),
            Origin::Defined(Defined { definition, .. }) => {
                definition.versions.iter().find(|version| object["apiVersion"] == version.info.api_version())
            }
        };
        if let Some(resource) = written_at {
            resource.strategy.normalise_stored(&mut object).map_err(failure::internal)?;
        }
        if let Origin::Fixed(FixedKind { write_only: Some(path), .. }) = &self.origin {
            object.remove_at(path);
        }
        object.set_at(&["kind"], self.info().names.kind.as_str());
        Ok(object)
    }

    /// Brings a validated object to the storage version, with that version's defaults.
    pub(crate) async fn to_storage(&self, object: &mut Value) -> Result<(), Status> {
        if !Arc::ptr_eq(&self.resource, &self.storage) {
            self.convert(vec![&mut *object], &self.storage).await?;
            self.storage.strategy.normalise(object).map_err(failure::internal)?;
        }
        Ok(())
    }

    /// Brings objects to another version of this kind, without pruning them.
    pub(crate) async fn convert(&self, mut objects: Vec<&mut Value>, to: &Resource) -> Result<(), Status> {
        let api_version = to.info.api_version();
        objects.retain(|object| object["apiVersion"] != api_version);
        if let Some(Defined { definition, caller, .. }) = self.defined()
            && let Some(converter) = &definition.converter
        {
            Box::pin(caller.convert(converter, &mut objects, &api_version)).await?;
        }
        for object in objects {
            if let Origin::BuiltIn = self.origin {
                builtin::convert(object, &to.info);
            } else {
                object.set_at(&["apiVersion"], api_version.as_str());
            }
        }
        Ok(())
    }
}
