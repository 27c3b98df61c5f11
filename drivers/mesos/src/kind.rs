//! A kind as one URL serves it, and the way between its stored and served forms.

use std::sync::Arc;

use bcs_model::builtin::{self, Verbs};
use bcs_model::definition::Definition;
use bcs_model::json::ValueExt;
use bcs_model::resource::{Resource, ResourceInfo};
use bcs_model::status::Status;
use bcs_store::{Class, Entry, Revision};
use serde_json::Value;
use uuid::Uuid;

use crate::fixed::FixedKind;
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
    pub key: Arc<str>,
    pub revision: Revision,
    pub uid: Uuid,
    pub terminating: bool,
}

impl Kind {
    pub(crate) fn new(resource: Arc<Resource>, storage: Arc<Resource>, origin: Origin) -> Self {
        let prefix = key::prefix(&storage.info.group, &storage.info.names.plural);
        let encrypted =
            prefix == "//secrets/" || matches!(&origin, Origin::Fixed(fixed) if fixed.write_only.is_some());
        let short_lived = prefix == key::EVENTS || prefix == "/coordination.k8s.io/leases/";
        Self {
            api_version: resource.info.api_version(),
            verbs: builtin::verbs(&resource.info).unwrap_or(CUSTOM_VERBS),
            class: Class { encrypted, history: !encrypted && !short_lived },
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

    /// Replaces each entry that needs it by one that holds the object as this URL serves it.
    pub(crate) async fn present(&self, entries: &mut [Arc<Entry>]) -> Result<(), Status> {
        for entry in entries.iter_mut().filter(|entry| !self.serves_as_stored(entry)) {
            let body = stored::encode(&self.read(entry).await?)?;
            *entry = Arc::new(Entry { key: entry.key.clone(), revision: entry.revision, body });
        }
        Ok(())
    }

    /// The object as this URL serves it.
    pub(crate) async fn read(&self, entry: &Entry) -> Result<Value, Status> {
        let mut object = stored::decode(entry)?;
        if self.serves_as_stored(entry) {
            return Ok(object);
        }
        let written_at = match &self.origin {
            Origin::BuiltIn => None,
            Origin::Fixed(_) => Some(&self.storage),
            Origin::Defined(Defined { definition, .. }) => {
                definition.versions.iter().find(|version| object["apiVersion"] == version.info.api_version())
            }
        };
        if let Some(resource) = written_at {
            resource.strategy.normalise(&mut object).map_err(failure::internal)?;
        }
        if let Origin::Fixed(FixedKind { write_only: Some(path), .. }) = &self.origin {
            object.remove_at(path);
        }
        self.convert(&mut object, &self.resource).await?;
        object.set_at(&["kind"], self.info().names.kind.as_str());
        Ok(object)
    }

    /// Brings a validated object to the storage version, with that version's defaults.
    pub(crate) async fn to_storage(&self, object: &mut Value) -> Result<(), Status> {
        if !Arc::ptr_eq(&self.resource, &self.storage) {
            self.convert(object, &self.storage).await?;
            self.storage.strategy.normalise(object).map_err(failure::internal)?;
        }
        Ok(())
    }

    async fn convert(&self, object: &mut Value, to: &Resource) -> Result<(), Status> {
        let api_version = to.info.api_version();
        match &self.origin {
            _ if object["apiVersion"] == api_version => {}
            Origin::BuiltIn => builtin::convert(object, &to.info),
            Origin::Defined(_) | Origin::Fixed(_) => {
                object.set_at(&["apiVersion"], api_version);
                to.schema.prune_resource(object);
            }
        }
        Ok(())
    }
}
