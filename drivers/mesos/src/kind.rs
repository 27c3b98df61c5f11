//! A kind as one URL serves it, and the way between its stored and served forms.

use std::sync::Arc;

use bcs_limits::Permit;
use bcs_model::builtin::{self, Storage, Verbs};
use bcs_model::definition::{self, Definition};
use bcs_model::json::ValueExt;
use bcs_model::request::Target;
use bcs_model::resource::{Part, Resource, ResourceInfo};
use bcs_model::status::{Reason, Status};
use bcs_model::subresource::{AnsweredBy, Subresource};
use bcs_store::{Class, Entry, Keep, Revision};
use serde_json::Value;
use uuid::Uuid;

use crate::fixed::FixedKind;
use crate::projection::Projection;
use crate::rewrites::Rewrites;
use crate::webhook::Caller;
use crate::{cost, failure, key, stored};

/// One version of a kind, with all that is needed to read and write its objects.
pub(crate) struct Kind {
    /// The version that the URL names.
    pub resource: Arc<Resource>,
    /// The `apiVersion` of that version.
    pub api_version: String,
    /// The version that writes are stored at.
    pub storage: Arc<Resource>,
    /// The start of its objects' keys.
    pub prefix: String,
    pub origin: Origin,
    pub verbs: Verbs,
    /// How the store keeps its objects.
    pub class: Class,
    /// Whether checking or printing even a small object may take long.
    pub is_costly: bool,
    /// Whether it is costly, and yet a write stays on the async workers until it fails the strategy's quick check.
    pub tries_quick_check: bool,
    /// The fields that the cells of its table are made from, besides the name.
    pub cell_sources: Projection,
    /// Whether those include the `resourceVersion`, which is not stored.
    pub prints_version: bool,
    subresources: Vec<&'static Subresource>,
}

/// An object as a URL serves it.
pub(crate) struct Served {
    pub entry: Arc<Entry>,
    /// The memory that was reserved for work on it, if it is large.
    pub room: Option<Permit>,
}

/// What the reader of an object will do with it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Use {
    Send,
    Parse,
}

/// Where a kind comes from.
pub(crate) enum Origin {
    BuiltIn,
    /// It is a custom kind, from a definition that is stored in the cluster.
    Defined(Defined),
    /// It is one of a reserved cluster's kinds, which the program declares.
    Fixed(FixedKind),
}

/// The stored definition that a kind comes from.
#[derive(Clone)]
pub(crate) struct Defined {
    pub definition: Arc<Definition>,
    pub digest: DefinitionDigest,
    /// Calls its conversion webhook.
    pub caller: Caller,
    pub key: Arc<str>,
    pub revision: Revision,
    /// Objects that were written after this revision were pruned and defaulted by what the definition defines now.
    pub defines_since: Revision,
    /// How the older objects are served at this kind's version.
    pub rewrites: Arc<Rewrites>,
    /// Whether its schemas are so large that walking them takes long.
    pub is_large: bool,
    pub uid: Uuid,
    /// Whether the definition is being deleted.
    pub terminating: bool,
}

/// A hash of what a definition defines: its spec and its accepted names.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct DefinitionDigest(pub Box<[u8]>);

impl Kind {
    pub(crate) fn new(resource: Arc<Resource>, storage: Arc<Resource>, origin: Origin) -> Self {
        // A write-only field is a secret, so its kind is stored as Secrets are.
        let stored_as = match &origin {
            Origin::Fixed(FixedKind { write_only: Some(_), .. }) => Storage::Confidential,
            _ => builtin::storage(&storage.info),
        };
        let cell_sources = match resource.strategy.cell_sources() {
            // The name is taken from the key. In the object it follows `managedFields`, which is long.
            Some(paths) => Projection::only(paths.into_iter().filter(|path| *path != ["metadata", "name"])),
            None => Projection::without(&["metadata", "managedFields"]),
        };
        let prefix = key::prefix(&storage.info.group, &storage.info.names.plural);
        // The checks of webhook configurations and admission policies compile their expressions.
        let is_costly = resource.strategy.is_costly()
            || prefix.starts_with(key::ADMISSION)
            || matches!(&origin, Origin::Defined(defined) if defined.is_large);
        let tries_quick_check = is_costly
            && matches!(origin, Origin::Defined(_))
            && resource.strategy.has_quick_check()
            && storage.strategy.has_quick_check();
        Self {
            is_costly,
            tries_quick_check,
            prints_version: cell_sources.includes(&["metadata", "resourceVersion"]),
            cell_sources,
            api_version: resource.info.api_version(),
            prefix,
            verbs: builtin::verbs(&resource.info),
            class: match stored_as {
                Storage::Versioned => Class { encrypted: false, keep: Keep::Version },
                Storage::ShortLived => Class { encrypted: false, keep: Keep::Nothing },
                Storage::Confidential => Class { encrypted: true, keep: Keep::Nothing },
            },
            subresources: resource.info.subresources(),
            resource,
            storage,
            origin,
        }
    }

    /// Compiles one of a reserved cluster's kinds.
    pub(crate) fn fixed(mut fixed: FixedKind) -> Result<Arc<Self>, Status> {
        definition::resource().strategy.normalise(&mut fixed.definition).map_err(failure::internal)?;
        let storage = Definition::compile(&fixed.definition).map_err(failure::internal)?.storage;
        Ok(Arc::new(Self::new(storage.clone(), storage, Origin::Fixed(fixed))))
    }

    pub(crate) fn info(&self) -> &ResourceInfo {
        &self.resource.info
    }

    /// The stored definition, if this is a custom kind.
    pub(crate) fn defined(&self) -> Option<&Defined> {
        match &self.origin {
            Origin::Defined(defined) => Some(defined),
            _ => None,
        }
    }

    pub(crate) fn is_built_in(&self) -> bool {
        matches!(self.origin, Origin::BuiltIn)
    }

    /// Whether it comes from a stored definition. A fixed kind is neither custom nor built in.
    pub(crate) fn is_custom(&self) -> bool {
        self.defined().is_some()
    }

    pub(crate) fn has_conversion_webhook(&self) -> bool {
        self.defined().is_some_and(|defined| defined.definition.converter.is_some())
    }

    /// Whether `version`, which must be a version of this kind, is the one that the URL names.
    pub(crate) fn is_at(&self, version: &Resource) -> bool {
        self.info().version == version.info.version && self.info().group == version.info.group
    }

    /// The part of an object that a target names. It fails if the kind has no such URL.
    pub(crate) fn part(&self, target: &Target) -> Result<Part, Status> {
        // Only the collection of a namespaced kind can be named without a namespace.
        let info = self.info();
        let is_well_scoped = match target.namespace {
            Some(_) => info.namespaced,
            None => !info.namespaced || target.name.is_none(),
        };
        let subresource = self
            .subresources
            .iter()
            .find(|subresource| target.subresource.as_deref() == Some(subresource.name));
        if let Some(relayed) =
            subresource.filter(|subresource| is_well_scoped && subresource.answered_by == AnsweredBy::Node)
        {
            let message = format!(
                "{}/{} is not available in a Mesos-style cluster, which passes no requests on to kubelets or Pods",
                info.names.plural, relayed.name
            );
            return Err(Status::with_empty_details(Reason::MethodNotAllowed, message));
        }
        if !is_well_scoped || !target.rest.is_empty() {
            return Err(Status::no_such_path());
        }
        let name = target.name.as_deref().unwrap_or_default();
        if name.contains('%') {
            return Err(Status::bad_request(format!(
                "Name parameter invalid: {name:?}: may not contain '%'"
            )));
        }

        match subresource {
            None if target.subresource.is_none() => Ok(Part::Main),
            Some(subresource) if subresource.answered_by == AnsweredBy::Driver => {
                Ok(Part::Subresource(subresource))
            }
            _ if self.is_custom() => Err(Status::not_found(info.plural(), name)),
            _ => Err(Status::no_such_path()),
        }
    }

    /// Refuses a write that names no namespace where the kind needs one.
    pub(crate) fn require_namespace(&self, target: &Target) -> Result<(), Status> {
        if !self.info().namespaced || target.namespace.is_some() {
            return Ok(());
        }
        Err(if self.is_custom() { Status::no_such_path() } else { failure::method_not_allowed() })
    }

    /// Whether an entry's bytes are what a client should see. Every write reads its definition, so an entry
    /// that is newer than the definition was pruned and defaulted by it.
    pub(crate) fn serves_as_stored(&self, entry: &Entry) -> bool {
        stored::has_api_version(&entry.body, &self.api_version)
            && match &self.origin {
                Origin::BuiltIn => true,
                Origin::Defined(defined) => {
                    entry.revision > defined.defines_since || defined.rewrites.leaves_alone(entry)
                }
                Origin::Fixed(_) => false,
            }
    }

    /// The versions that serve the same objects and have this part, beginning with the one that the URL names.
    pub(crate) fn equivalents(&self, part: Part) -> Vec<Arc<Resource>> {
        let mut versions = match &self.origin {
            Origin::Defined(defined) => defined.definition.versions.clone(),
            Origin::Fixed(_) => Vec::new(),
            Origin::BuiltIn => (builtin::infos().iter())
                .filter(|info| info.names.plural == self.info().names.plural)
                .filter_map(|info| builtin::resource(&info.group, &info.version, &info.names.plural))
                .collect(),
        };
        versions.retain(|version| !self.is_at(version));
        if let Part::Subresource(subresource) = part {
            versions.retain(|version| version.info.subresources().contains(&subresource));
        }
        versions.insert(0, self.resource.clone());
        versions
    }

    /// The entry that holds the object as this URL serves it. If that or the reader's use of it takes long, the
    /// caller goes on off the async workers.
    pub(crate) async fn serve(&self, entry: Arc<Entry>, purpose: Use) -> Result<Served, Status> {
        if self.needs_no_work(&entry, purpose) {
            return Ok(Served { entry, room: None });
        }
        let room = cost::reserve(&[&entry.body]).await?;
        cost::before_parsing(&entry.body).await?;
        let entry = if self.serves_as_stored(&entry) {
            entry
        } else if let Some(served) = self.rewrites_of(&entry).and_then(|rewrites| rewrites.apply(&entry)) {
            served
        } else {
            Box::pin(self.rewrite(entry)).await?
        };
        if purpose == Use::Parse {
            self.before_parsing(&entry).await?;
        }
        Ok(Served { entry, room })
    }

    /// Whether [`Self::serve`] would return the entry as it is, without waiting for anything.
    pub(crate) fn needs_no_work(&self, entry: &Entry, purpose: Use) -> bool {
        purpose == Use::Send && self.serves_as_stored(entry)
    }

    /// Like [`Self::serve`], for the answer to a write. That may pair a body with the revision of another, as a dry run
    /// does, so nothing that is remembered by revision applies to it.
    pub(crate) async fn serve_answer(&self, answer: Arc<Entry>, purpose: Use) -> Result<Served, Status> {
        if self.rewrites_of(&answer).is_none() {
            return self.serve(answer, purpose).await;
        }
        let room = cost::reserve(&[&answer.body]).await?;
        self.before_parsing(&answer).await?;
        let body = stored::encode(&self.to_served(stored::decode(&answer)?).await?)?;
        Ok(Served {
            entry: Arc::new(Entry { key: answer.key.clone(), revision: answer.revision, body }),
            room,
        })
    }

    /// Leaves the async workers if printing or rewriting this entry may take long.
    pub(crate) async fn before_parsing(&self, entry: &Entry) -> Result<(), Status> {
        if self.is_costly || cost::is_large(&[&entry.body]) { cost::step_aside().await } else { Ok(()) }
    }

    /// Where the served form of an entry is remembered. Only the objects that are older than the definition qualify,
    /// which bounds their number. A webhook may convert differently each time.
    fn rewrites_of(&self, entry: &Entry) -> Option<&Rewrites> {
        let defined = self.defined()?;
        let needs_webhook =
            self.has_conversion_webhook() && !stored::has_api_version(&entry.body, &self.api_version);
        if entry.revision <= defined.defines_since && !needs_webhook { Some(&defined.rewrites) } else { None }
    }

    async fn rewrite(&self, entry: Arc<Entry>) -> Result<Arc<Entry>, Status> {
        let mut one = [entry];
        self.rewrite_together(&mut one).await?;
        let [entry] = one;
        Ok(entry)
    }

    /// Replaces each entry that needs it by one that holds the object as this URL serves it. A conversion webhook
    /// gets them all in one call. The caller must have reserved the memory for that.
    pub(crate) async fn rewrite_together(&self, entries: &mut [Arc<Entry>]) -> Result<(), Status> {
        let mut outdated: Vec<_> = entries.iter_mut().filter(|entry| !self.serves_as_stored(entry)).collect();
        let mut objects = Vec::with_capacity(outdated.len());
        for entry in &outdated {
            cost::pace().await?;
            self.before_parsing(entry).await?;
            objects.push(self.as_written(stored::decode(entry)?)?);
        }
        let converting = self.convert(objects.iter_mut().collect(), &self.resource);
        if self.has_conversion_webhook() && !outdated.is_empty() {
            bcs_limits::aside(converting).await.map_err(failure::too_busy)??;
        } else {
            converting.await?;
        }
        for (entry, mut object) in outdated.iter_mut().zip(objects) {
            cost::pace().await?;
            self.prune(&mut object);
            let body = stored::encode(&object)?;
            if let Some(rewrites) = self.rewrites_of(entry) {
                rewrites.remember(entry, &body);
            }
            **entry = Arc::new(Entry { key: entry.key.clone(), revision: entry.revision, body });
        }
        Ok(())
    }

    /// The object as this URL serves it.
    pub(crate) async fn read(&self, entry: &Entry) -> Result<Value, Status> {
        let object = stored::decode(entry)?;
        if self.serves_as_stored(entry) {
            return Ok(object);
        }
        self.to_served(object).await
    }

    /// Brings an object from its stored form to the one that this URL serves.
    pub(crate) async fn to_served(&self, stored: Value) -> Result<Value, Status> {
        let mut object = self.as_written(stored)?;
        self.convert(vec![&mut object], &self.resource).await?;
        self.prune(&mut object);
        Ok(object)
    }

    /// Drops what a converted object's old version had and this one has not.
    fn prune(&self, object: &mut Value) {
        if self.is_custom() {
            self.resource.schema.prune_resource(object);
        }
    }

    /// Prunes and defaults a stored object by the version that it was written at, as that version is defined now.
    /// A write-only field is taken out.
    fn as_written(&self, mut object: Value) -> Result<Value, Status> {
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
        if let Origin::Fixed(FixedKind { complete: Some(complete), .. }) = &self.origin {
            complete(&mut object);
        }
        object.set_at(&["kind"], self.info().names.kind.as_str());
        Ok(object)
    }

    /// Brings a validated object to the storage version, with that version's defaults.
    pub(crate) async fn to_storage(&self, object: &mut Value) -> Result<(), Status> {
        if !self.is_at(&self.storage) {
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
            if self.is_built_in() {
                builtin::convert(object, &to.info);
            } else {
                object.set_at(&["apiVersion"], api_version.as_str());
            }
        }
        Ok(())
    }
}
