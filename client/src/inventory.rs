//! What clusters hold: what `diff` compares, what `copy` writes and verifies, and what `dump` saves.

use std::collections::{BTreeMap, BTreeSet};

use bcs_model::definition::stored_kind;
use bcs_model::json::ValueExt;
use bcs_model::resource::ResourceInfo;
use bcs_model::status::{Reason, Status};
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use serde_json::Value;

use crate::api::{Api, Kinds, Selection};
use crate::error::{Error, found};
use crate::kinds::{self, type_meta};
use bcs_model::object::system::{is_system_kind, is_system_object};
use bcs_model::object::{Identity, STATUS, assigned};

const CONCURRENT_LISTS: usize = 8;

/// Which objects count. The default is those of every kind, less what the cluster makes for itself.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scope<'a> {
    /// Only the objects of this type, which may be a built-in one.
    pub type_name: Option<&'a str>,
    /// Only the objects in this namespace.
    pub namespace: Option<&'a str>,
}

/// Makes of an object what an inventory keeps of it. It is also told whether the kind has the `status` subresource.
pub type Reduce<'a> = &'a (dyn Fn(Value, bool) -> Value + Sync);

const WHOLE: Reduce = &|object, _| object;

/// One cluster's objects in a scope.
#[derive(Clone, Default)]
pub struct Inventory {
    /// The objects that users made and that are not being deleted, without the values that the cluster assigned.
    pub objects: BTreeMap<Identity, Value>,
    /// The objects whose deletion has begun.
    pub terminating: Vec<Identity>,
    /// The objects that the cluster made for itself.
    pub system_objects: BTreeSet<Identity>,
    /// The kinds that were not listed, because the cluster makes all their objects. Each is a plural.
    pub system_kinds: BTreeSet<String>,
    /// What could not be read, each with the reason. Unless this is empty, objects may be missing.
    pub gaps: Vec<String>,
    kinds: Vec<ResourceInfo>,
    unread_kinds: Vec<ResourceInfo>,
    /// The definitions whose objects a built-in kind has taken over.
    superseded: BTreeSet<Identity>,
}

impl Inventory {
    /// Reads one cluster.
    pub async fn read(api: &Api, scope: Scope<'_>) -> Result<Self, Error> {
        Self::of_kinds(api, scope).await?.fill(api, scope, WHOLE).await
    }

    /// Reads one cluster, and does not ask it for Secrets.
    pub async fn read_without_secrets(api: &Api, scope: Scope<'_>) -> Result<Self, Error> {
        let mut inventory = Self::of_kinds(api, scope).await?;
        inventory.kinds.retain(|kind| kind.plural() != kinds::secrets().plural());
        inventory.fill(api, scope, WHOLE).await
    }

    /// Reads two clusters, at the same versions where both serve them. One of them may lack the scope's type.
    pub async fn read_both(from: &Api, to: &Api, scope: Scope<'_>) -> Result<(Self, Self), Error> {
        let source = Self::of_kinds(from, scope).await;

        // A short word might mean another kind in the second cluster, so it is asked for the first one's full name.
        let full_name = match &source {
            Ok(source) if scope.type_name.is_some() => {
                source.kinds.first().map(|kind| kind.plural().to_string())
            }
            _ => None,
        };
        let type_name = full_name.as_deref().or(scope.type_name);
        let target = Self::of_kinds(to, Scope { type_name, ..scope }).await;
        let (source, mut target) = match (source, target) {
            (Err(Error::UnknownType { .. }), Ok(target)) => (Self::default(), target),
            (Ok(source), Err(Error::UnknownType { .. })) => (source, Self::default()),
            (source, target) => (source?, target?),
        };

        target.adopt_versions(to, &source).await?;
        tokio::try_join!(source.fill(from, scope, WHOLE), target.fill(to, scope, WHOLE))
    }

    /// Reads a cluster that may lack the scope's type, at the versions of `model` where it serves them.
    pub async fn read_like(
        api: &Api,
        scope: Scope<'_>,
        model: &Self,
        reduce: Reduce<'_>,
    ) -> Result<Self, Error> {
        let mut inventory = match Self::of_kinds(api, scope).await {
            Err(Error::UnknownType { .. }) => Self::default(),
            inventory => inventory?,
        };
        inventory.adopt_versions(api, model).await?;
        inventory.fill(api, scope, reduce).await
    }

    /// Objects can be compared only at one version, so each kind is read at the model's if it can be.
    async fn adopt_versions(&mut self, api: &Api, model: &Self) -> Result<(), Error> {
        for kind in &mut self.kinds {
            let is_same_kind =
                |other: &&ResourceInfo| other.group == kind.group && other.names.kind == kind.names.kind;
            if let Some(in_model) = model.kinds.iter().find(is_same_kind)
                && in_model.version != kind.version
                && let Some(same_version) = api.served_kind_of(&type_meta(in_model)).await?
            {
                *kind = same_version;
            }
        }
        Ok(())
    }

    /// The kinds that were read.
    pub fn kinds(&self) -> &[ResourceInfo] {
        &self.kinds
    }

    /// An inventory that knows which kinds to list, and has no objects yet.
    async fn of_kinds(api: &Api, scope: Scope<'_>) -> Result<Self, Error> {
        let mut inventory = Self::default();
        if let Some(word) = scope.type_name {
            inventory.kinds.push(named_kind(api, word, scope).await?);
            return Ok(inventory);
        }
        // Custom kinds come from their definitions, which tell the storage version.
        let mut defined = BTreeSet::new();
        let definitions = match api.objects(&kinds::definitions(), None).list(&Selection::default()).await {
            // For somebody whose rights end at a namespace, discovery must do.
            Err(error) if error.is(Reason::Forbidden) && scope.namespace.is_some() => Vec::new(),
            list => list?.items,
        };
        for definition in definitions {
            let name = definition.name();
            if api.is_superseded(&definition).await? {
                inventory.superseded.insert(Identity::of(&definition));
                continue;
            }
            match stored_kind(&definition) {
                Some(kind) => inventory.kinds.push(kind),
                None => inventory.gaps.push(format!("{name} in {api}: no version of it is served")),
            }
            defined.insert(name.to_owned());
        }
        // All other kinds come from discovery.
        let Kinds { kinds, unavailable } = api.stored_kinds().await?;
        for api_version in unavailable {
            inventory.gaps.push(format!("{api_version} in {api}: it does not answer"));
        }
        inventory
            .kinds
            .extend(kinds.into_iter().filter(|kind| !defined.contains(&kind.plural().to_string())));

        // Leave out the kinds that are outside the scope, and those whose objects only a cluster makes.
        inventory.kinds.retain(|kind| kind.namespaced || scope.namespace.is_none());
        let unlisted = inventory.kinds.extract_if(.., |kind| is_system_kind(kind));
        inventory.system_kinds = unlisted.map(|kind| kind.names.plural).collect();
        Ok(inventory)
    }

    /// Lists the objects. A kind that cannot be listed becomes a gap, unless it is the one that the user asked for.
    async fn fill(self, api: &Api, scope: Scope<'_>, reduce: Reduce<'_>) -> Result<Self, Error> {
        let api = api.without_warnings();
        let kinds = self.kinds.clone();
        let inventory = Mutex::new(self);
        let add = |object| inventory.lock().add(object, reduce);
        let lists = Vec::from_iter(kinds.iter().map(|kind| {
            let objects = api.objects(kind, scope.namespace);
            async move { (kind, objects.for_each(add).await) }
        }));
        let mut results = stream::iter(lists).buffered(CONCURRENT_LISTS);
        while let Some((kind, result)) = results.next().await {
            match result {
                Err(error) if scope.type_name.is_none() && !error.is_fatal() => {
                    inventory.lock().gaps.push(format!("{} in {api}: {error}", kind.plural()));
                    inventory.lock().unread_kinds.push(kind.clone());
                }
                result => result?,
            }
        }
        drop(results);
        Ok(inventory.into_inner())
    }

    fn add(&mut self, mut object: Value, reduce: Reduce) {
        let identity = Identity::of(&object);
        if is_system_object(&object, jiff::Timestamp::now()) || self.superseded.contains(&identity) {
            self.system_objects.insert(identity);
        } else if object.is_terminating() {
            self.terminating.push(identity);
        } else {
            assigned::strip(&mut object);
            let kept = reduce(object, self.has_status(&identity));
            self.objects.insert(identity, kept);
        }
    }

    /// Whether another cluster's object cannot be compared with this cluster. That is so if its kind could not be read
    /// here, or if it is Endpoints that a controller maintains here.
    pub fn cannot_compare(&self, identity: &Identity) -> bool {
        self.unread_kinds.iter().any(|kind| identity.is_of(kind))
            || (identity.is("", "Endpoints") && self.system_objects.contains(identity))
    }

    /// Whether an object's kind has the `status` subresource.
    pub fn has_status(&self, identity: &Identity) -> bool {
        self.kinds.iter().any(|kind| kind.has_status && identity.is_of(kind))
    }

    /// Drops the status that describes this cluster and no other: a Pod's address, a Service's load balancer, the
    /// number of ready replicas. Only custom resources, Nodes and finished Jobs and Pods keep theirs.
    pub fn drop_local_status(&mut self) {
        for object in self.objects.values_mut() {
            if assigned::has_local_status(object) {
                object.remove_at(STATUS);
            }
        }
    }

    /// Drops the objects of the kinds that `to` does not serve and that no definition would give it. Returns
    /// those kinds, each as `plural.group`.
    pub async fn drop_unserved(&mut self, from: &Api, to: &Api) -> Result<Vec<String>, Error> {
        let mut unserved = Vec::new();
        for kind in &self.kinds {
            let is_of_kind = |identity: &Identity| identity.is_of(kind);
            if !self.objects.keys().any(is_of_kind) || to.served_kind_of(&type_meta(kind)).await?.is_some() {
                continue;
            }
            let name = kind.plural().to_string();
            if found(from.objects(&kinds::definitions(), None).get(&name).await)?.is_none() {
                self.objects.retain(|identity, _| !is_of_kind(identity));
                unserved.push(name);
            }
        }
        Ok(unserved)
    }

    /// The definitions and namespaces in `from` that these objects need, and that neither they nor `to` have.
    pub async fn missing_prerequisites(&self, from: &Api, to: &Api) -> Result<Vec<Value>, Error> {
        let definitions = kinds::definitions();
        let namespaces = kinds::namespaces();
        let mut needed = Vec::new();
        for kind in &self.kinds {
            let is_used = self.objects.keys().any(|identity| identity.is_of(kind));
            if is_used && to.served_kind_of(&type_meta(kind)).await?.is_none() {
                needed.push((&definitions, kind.plural().to_string()));
            }
        }
        for name in BTreeSet::from_iter(self.objects.keys().map(|identity| &identity.namespace)) {
            if !name.is_empty() {
                needed.push((&namespaces, name.clone()));
            }
        }

        let mut missing = Vec::new();
        for (kind, name) in needed {
            let mut outline = type_meta(kind);
            outline.set_at(&["metadata", "name"], name.as_str());
            if !self.objects.contains_key(&Identity::of(&outline))
                && found(to.objects(kind, None).get(&name).await)?.is_none()
                && let Some(object) = found(from.objects(kind, None).get(&name).await)?
            {
                missing.push(object);
            }
        }
        Ok(missing)
    }
}

/// The kind that a word means, at its storage version if the caller may read its definition.
async fn named_kind(api: &Api, word: &str, scope: Scope<'_>) -> Result<ResourceInfo, Error> {
    let kind = api.kind_named(word).await?;
    if scope.namespace.is_some() && !kind.namespaced {
        return Err(
            Status::bad_request(format!("{} are in no namespace: leave out -ns", kind.plural())).into()
        );
    }
    let stored = match api.objects(&kinds::definitions(), None).get(&kind.plural().to_string()).await {
        Err(error) if error.is(Reason::NotFound) || error.is(Reason::Forbidden) => None,
        Ok(definition) if api.is_superseded(&definition).await? => None,
        definition => stored_kind(&definition?),
    };
    Ok(stored.unwrap_or(kind))
}
