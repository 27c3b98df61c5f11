//! Which kinds a cluster serves. It is derived from the stored definitions, so a new one is served at once.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, OnceLock, Weak};

use aws_lc_rs::digest;
use bcs_model::builtin;
use bcs_model::definition::{self, Definition};
use bcs_model::json::ValueExt;
use bcs_model::names::split_api_version;
use bcs_model::request::Target;
use bcs_model::resource::{Resource, ResourceInfo};
use bcs_model::status::Status;
use bcs_store::{Entry, Revision, Snapshot, Transaction};
use parking_lot::{Mutex, RwLock};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::kind::{Defined, DefinitionDigest, Kind, Origin};
use crate::rewrites::Rewrites;
use crate::webhook::Caller;
use crate::{cost, failure, key, stored};

/// The built-in resources, definitions included.
pub(crate) fn built_in() -> &'static [ResourceInfo] {
    static ALL: LazyLock<Vec<ResourceInfo>> =
        LazyLock::new(|| builtin::infos().iter().chain([&definition::resource().info]).cloned().collect());
    &ALL
}

/// The compiled form of one of [`built_in`].
fn built_in_resource(info: &ResourceInfo) -> Option<Arc<Resource>> {
    let definitions = definition::resource();
    if info.group == definitions.info.group {
        return Some(definitions);
    }
    builtin::resource(&info.group, &info.version, &info.names.plural)
}

/// Which version of a kind is wanted.
#[derive(Clone, Copy)]
pub(crate) enum Version<'a> {
    /// The one with this name, if it is served.
    Served(&'a str),
    /// The one that objects are stored at, even if it is not served.
    Storage,
}

fn is_kind_of(info: &ResourceInfo, target: &Target) -> bool {
    info.names.plural == target.plural && info.group == target.group
}

/// The built-in kind that a target names, compiled on first use.
fn built_in_kind(target: &Target, version: Version) -> Option<Arc<Kind>> {
    static KINDS: LazyLock<Vec<OnceLock<Option<Arc<Kind>>>>> =
        LazyLock::new(|| built_in().iter().map(|_| OnceLock::new()).collect());
    let is_wanted_version = |info: &ResourceInfo| match version {
        Version::Served(name) => info.version == name,
        Version::Storage => builtin::stored_as(info).is_none(),
    };
    let (info, kind) = built_in()
        .iter()
        .zip(&*KINDS)
        .find(|(info, _)| is_kind_of(info, target) && is_wanted_version(info))?;
    let compile = || {
        let resource = built_in_resource(info)?;
        let storage = builtin::stored_as(info).unwrap_or_else(|| resource.clone());
        Some(Arc::new(Kind::new(resource, storage, Origin::BuiltIn)))
    };
    kind.get_or_init(compile).clone()
}

/// The compiled definitions that some cluster is using, so that clusters with the same definition share one.
#[derive(Clone, Default)]
pub(crate) struct Compiled(Arc<Mutex<HashMap<DefinitionDigest, Weak<Definition>>>>);

impl Compiled {
    fn get(&self, digest: &DefinitionDigest, entry: &Entry) -> Result<Arc<Definition>, Status> {
        if let Some(shared) = self.0.lock().get(digest).and_then(Weak::upgrade) {
            return Ok(shared);
        }
        let compiled = Arc::new(Definition::compile(&stored::decode(entry)?).map_err(failure::internal)?);
        let mut all = self.0.lock();
        // This is also the time to forget the definitions that have been dropped.
        all.retain(|_, definition| definition.upgrade().is_some());
        all.insert(digest.clone(), Arc::downgrade(&compiled));
        Ok(compiled)
    }
}

fn digest_of(definition: &Value) -> DefinitionDigest {
    let content = format!("{}{}", definition["spec"], definition["status"]["acceptedNames"]);
    DefinitionDigest(digest::digest(&digest::SHA256, content.as_bytes()).as_ref().into())
}

/// A definition that is stored in more bytes than this has schemas that may take long to walk.
const LARGE_DEFINITION_BYTES: usize = 8 << 10;

/// What the revisions of a definition share for as long as only its metadata and its conditions change.
struct Generation {
    uid: String,
    number: Value,
    digest: DefinitionDigest,
    /// The earliest of those revisions that this replica has seen.
    since: Revision,
    compiled: OnceCell<Result<CompiledGeneration, Status>>,
}

struct CompiledGeneration {
    definition: Arc<Definition>,
    /// One for each of the definition's versions.
    rewrites: Vec<Arc<Rewrites>>,
}

impl Generation {
    /// The number shows that no other spec lay in between, which the digest alone would not.
    fn is_same(&self, other: &Self) -> bool {
        self.uid == other.uid && self.number == other.number && self.digest == other.digest
    }

    async fn compiled(&self, entry: &Entry, shared: &Compiled) -> Result<&CompiledGeneration, Status> {
        let compile = async || {
            cost::step_aside().await?;
            Ok::<_, Status>(shared.get(&self.digest, entry).map(|definition| {
                let rewrites = |version: &Arc<Resource>| {
                    Arc::new(Rewrites::new(&version.info.api_version(), &version.info.names.kind))
                };
                CompiledGeneration {
                    rewrites: definition.versions.iter().map(rewrites).collect(),
                    definition,
                }
            }))
        };
        self.compiled.get_or_try_init(compile).await?.as_ref().map_err(Status::clone)
    }
}

/// One revision of a stored definition, parsed once. Its schemas compile when an object first needs them.
pub(crate) struct ParsedDefinition {
    pub entry: Arc<Entry>,
    /// The definition without its versions, which is enough to settle its names.
    pub summary: Value,
    /// The versions that it serves. There are none until it is established.
    pub served: Vec<ResourceInfo>,
    /// The built-in kind that has taken over its objects, if it was made before that kind was served.
    pub successor: Option<&'static ResourceInfo>,
    pub storage_version: Option<String>,
    generation: Arc<Generation>,
    kinds: OnceLock<Vec<Arc<Kind>>>,
}

impl ParsedDefinition {
    pub(crate) fn read(entry: &Arc<Entry>) -> Result<Self, Status> {
        let definition = stored::decode(entry)?;
        let metadata = &definition["metadata"];
        let spec = &definition["spec"];
        let summary = json!({
            "metadata": {"name": metadata["name"], "deletionTimestamp": metadata["deletionTimestamp"]},
            "spec": {"group": spec["group"], "names": spec["names"], "scope": spec["scope"]},
            "status": definition["status"],
        });
        let generation = Generation {
            uid: definition.uid().to_owned(),
            number: metadata["generation"].clone(),
            digest: digest_of(&definition),
            since: entry.revision,
            compiled: OnceCell::new(),
        };
        let successor = builtin::successor_of(&summary);
        // A write at another version would get round the built-in kind's checks.
        let served = if successor.is_some() { Vec::new() } else { definition::outline(&definition) };
        Ok(Self {
            successor,
            generation: Arc::new(generation),
            storage_version: definition::storage_version(&definition).map(String::from),
            entry: entry.clone(),
            summary,
            served,
            kinds: OnceLock::new(),
        })
    }

    pub(crate) fn group(&self) -> &str {
        self.summary.str_at(&["spec", "group"])
    }

    /// The start of its objects' keys.
    pub(crate) fn prefix(&self) -> String {
        key::prefix(self.group(), self.summary.str_at(&["spec", "names", "plural"]))
    }

    pub(crate) fn is_namespaced(&self) -> bool {
        definition::is_namespaced(&self.summary)
    }

    /// A kind for each of its versions, compiled on first use.
    async fn kinds(&self, catalog: &Catalog) -> Result<&[Arc<Kind>], Status> {
        if let Some(kinds) = self.kinds.get() {
            return Ok(kinds);
        }
        let generation = &self.generation;
        let compiled = Box::pin(generation.compiled(&self.entry, &catalog.compiled)).await?;
        let uid = generation.uid.parse().map_err(failure::internal)?;
        let Definition { versions, storage, .. } = &*compiled.definition;
        let kind = |(version, rewrites): (&Arc<Resource>, &Arc<Rewrites>)| {
            let defined = Defined {
                definition: compiled.definition.clone(),
                digest: generation.digest.clone(),
                caller: catalog.caller.clone(),
                key: self.entry.key.clone(),
                revision: self.entry.revision,
                defines_since: generation.since,
                rewrites: rewrites.clone(),
                is_large: self.entry.body.len() > LARGE_DEFINITION_BYTES,
                uid,
                terminating: self.summary.is_terminating(),
            };
            Arc::new(Kind::new(version.clone(), storage.clone(), Origin::Defined(defined)))
        };
        Ok(self.kinds.get_or_init(|| versions.iter().zip(&compiled.rewrites).map(kind).collect()))
    }
}

/// The built-in resources that are served beside these definitions. A stand-in whose objects have another scope displaces
/// its resource, since only the definition can reach them.
pub(crate) fn built_in_beside(definitions: &[Arc<ParsedDefinition>]) -> impl Iterator<Item = &ResourceInfo> {
    let is_displaced = |info: &ResourceInfo| {
        info.group.contains('.')
            && definitions.iter().any(|parsed| {
                parsed.group() == info.group
                    && parsed.summary["spec"]["names"]["plural"] == info.names.plural
                    && parsed.successor.is_none()
            })
    };
    built_in().iter().filter(move |info| !is_displaced(info))
}

/// The last revision that was asked for of each definition, by its key.
#[derive(Default)]
pub(crate) struct DefinitionCache(RwLock<HashMap<Arc<str>, Arc<ParsedDefinition>>>);

impl DefinitionCache {
    fn cached(&self, entry: &Arc<Entry>) -> Option<Arc<ParsedDefinition>> {
        // The bodies are compared too, because a restore can reuse a revision. That is free for a shared entry.
        self.0.read().get(&entry.key).filter(|parsed| parsed.entry == *entry).cloned()
    }

    /// This may have to parse the definition, so the caller must be off the async workers.
    pub(crate) fn get_blocking(&self, entry: &Arc<Entry>) -> Result<Arc<ParsedDefinition>, Status> {
        if let Some(parsed) = self.cached(entry) {
            return Ok(parsed);
        }
        let mut parsed = ParsedDefinition::read(entry)?;
        let mut all = self.0.write();
        if let Some(earlier) = all.get(&entry.key)
            && earlier.generation.is_same(&parsed.generation)
        {
            parsed.generation = earlier.generation.clone();
        }
        let parsed = Arc::new(parsed);
        let replaced = all.insert(entry.key.clone(), parsed.clone());
        // Freeing a compiled definition takes a while, which readers must not wait for.
        drop(all);
        drop(replaced);
        Ok(parsed)
    }

    async fn get(&self, entry: &Arc<Entry>) -> Result<Arc<ParsedDefinition>, Status> {
        if let Some(parsed) = self.cached(entry) {
            return Ok(parsed);
        }
        cost::before_parsing(&entry.body).await?;
        self.get_blocking(entry)
    }
}

/// Finds the kinds of one cluster.
pub(crate) struct Catalog {
    /// A reserved cluster's kinds. Such a cluster serves no others.
    pub fixed: Option<Arc<[Arc<Kind>]>>,
    pub caller: Caller,
    definitions: DefinitionCache,
    compiled: Compiled,
}

impl Catalog {
    pub(crate) fn new(fixed: Option<Arc<[Arc<Kind>]>>, compiled: Compiled, caller: Caller) -> Self {
        Self { fixed, caller, definitions: DefinitionCache::default(), compiled }
    }

    /// A catalog that knows what this one does. What it learns of other versions of the definitions stays its own.
    pub(crate) fn detached(&self) -> Self {
        let definitions = DefinitionCache(RwLock::new(self.definitions.0.read().clone()));
        Self { definitions, ..Self::new(self.fixed.clone(), self.compiled.clone(), self.caller.clone()) }
    }

    /// The kind that a URL names, as a snapshot defines it.
    pub(crate) async fn resolve_in(&self, snapshot: &Snapshot, target: &Target) -> Result<Arc<Kind>, Status> {
        let version = Version::Served(&target.version);
        if let Some(kind) = self.resolve_undefined(snapshot, target, version).await? {
            return Ok(kind);
        }
        let entry = snapshot.get(&key::of_definition(&target.group, &target.plural));
        self.resolve_defined(&self.definitions, entry.ok_or_else(Status::no_such_path)?, target, version)
            .await
    }

    /// The kind that a write names. Its commit then depends on the kind's definition, if there is one.
    /// A definition that the transaction itself has written is cached in `staged`.
    pub(crate) async fn resolve_for_write(
        &self,
        transaction: &mut Transaction,
        staged: &DefinitionCache,
        target: &Target,
        version: Version<'_>,
    ) -> Result<Arc<Kind>, Status> {
        if let Some(kind) = self.resolve_undefined(transaction.snapshot(), target, version).await? {
            return Ok(kind);
        }
        let entry = transaction.get(&key::of_definition(&target.group, &target.plural));
        let entry = entry.ok_or_else(Status::no_such_path)?;
        let cache = if transaction.is_staged(&entry) { staged } else { &self.definitions };
        self.resolve_defined(cache, &entry, target, version).await
    }

    /// A fixed or built-in kind. `None` if the target can only be a custom kind.
    async fn resolve_undefined(
        &self,
        snapshot: &Snapshot,
        target: &Target,
        version: Version<'_>,
    ) -> Result<Option<Arc<Kind>>, Status> {
        if let Some(fixed) = &self.fixed {
            return choose(fixed, target, version).map(Some);
        }
        let Some(kind) = built_in_kind(target, version) else { return Ok(None) };
        // Only a group with a dot can have definitions.
        if target.group.contains('.')
            && let Some(stand_in) = snapshot.get(&key::of_definition(&target.group, &target.plural))
            && Box::pin(self.definitions.get(stand_in)).await?.successor.is_none()
        {
            return Ok(None);
        }
        Ok(Some(kind))
    }

    /// The resource that serves a kind. The caller must be off the async workers.
    pub(crate) fn find_kind(
        &self,
        snapshot: &Snapshot,
        api_version: &str,
        kind: &str,
    ) -> Result<Option<ResourceInfo>, Status> {
        let (group, version) = split_api_version(api_version);
        let definitions = self.definitions_blocking(snapshot, Some(group))?;
        let custom = definitions.iter().flat_map(|definition| &definition.served);
        let is_wanted =
            |info: &&ResourceInfo| info.group == group && info.version == version && info.names.kind == kind;
        Ok(built_in_beside(&definitions).chain(custom).find(is_wanted).cloned())
    }

    async fn resolve_defined(
        &self,
        cache: &DefinitionCache,
        entry: &Arc<Entry>,
        target: &Target,
        version: Version<'_>,
    ) -> Result<Arc<Kind>, Status> {
        let definition = cache.get(entry).await?;
        if let Version::Served(name) = version
            && !definition.served.iter().any(|info| info.version == name)
        {
            return Err(Status::no_such_path());
        }
        choose(definition.kinds(self).await?, target, version)
    }

    /// The parsed form of a committed definition. The caller must be off the async workers.
    pub(crate) fn parsed(&self, entry: &Arc<Entry>) -> Result<Arc<ParsedDefinition>, Status> {
        self.definitions.get_blocking(entry)
    }

    /// The definitions of one group, or of all. The caller must be off the async workers.
    pub(crate) fn definitions_blocking(
        &self,
        snapshot: &Snapshot,
        group: Option<&str>,
    ) -> Result<Vec<Arc<ParsedDefinition>>, Status> {
        definitions_in(snapshot, group).map(|entry| self.parsed(entry)).collect()
    }

    /// The definitions of one group, or of all.
    pub(crate) async fn definitions(
        &self,
        snapshot: &Snapshot,
        group: Option<&str>,
    ) -> Result<Vec<Arc<ParsedDefinition>>, Status> {
        let mut all = Vec::new();
        for entry in Vec::from_iter(definitions_in(snapshot, group)) {
            all.push(self.definitions.get(entry).await?);
        }
        Ok(all)
    }

    /// Frees what was derived from a definition that is gone.
    pub(crate) fn forget(&self, key: &str) {
        self.definitions.0.write().remove(key);
    }
}

fn definitions_in<'a>(
    snapshot: &'a Snapshot,
    group: Option<&'a str>,
) -> impl Iterator<Item = &'a Arc<Entry>> {
    let in_group =
        move |entry: &&Arc<Entry>| group.is_none_or(|group| group_of_definition(&entry.key) == group);
    snapshot.range(key::DEFINITIONS, None).filter(in_group)
}

/// The one of these kinds that a target names, at the wanted version.
fn choose(kinds: &[Arc<Kind>], target: &Target, version: Version) -> Result<Arc<Kind>, Status> {
    let is_wanted_version = |kind: &Kind| match version {
        Version::Served(name) => kind.info().version == name,
        Version::Storage => kind.is_at(&kind.storage),
    };
    let wanted = kinds.iter().find(|kind| is_kind_of(kind.info(), target) && is_wanted_version(kind));
    wanted.cloned().ok_or_else(Status::no_such_path)
}

/// The group that the definition with this key adds to.
pub(crate) fn group_of_definition(key: &str) -> &str {
    key.strip_prefix(key::DEFINITIONS).and_then(|name| name.split_once('.')).map_or("", |(_, group)| group)
}
