//! What two clusters hold, side by side: what `diff` compares, and what `copy` writes and verifies.

use std::collections::{BTreeMap, BTreeSet};

use bcs_model::definition;
use bcs_model::json::ValueExt;
use bcs_model::resource::ResourceInfo;
use bcs_model::status::{Reason, Status};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use crate::error::found;
use crate::portable::Identity;
use crate::{Api, Error, Selection, kinds};

const CONCURRENT_LISTS: usize = 8;
/// Every cluster makes these for itself.
const SYSTEM_NAMESPACES: [&str; 4] = ["default", "kube-node-lease", "kube-public", "kube-system"];

/// Which objects count. The default is all definitions, namespaces and custom resources.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scope<'a> {
    /// Only the objects of this type, which may be a built-in one.
    pub type_name: Option<&'a str>,
    /// Only the objects in this namespace.
    pub namespace: Option<&'a str>,
}

/// One cluster's objects in a scope.
#[derive(Default)]
pub struct Inventory {
    /// Those that are staying.
    pub objects: BTreeMap<Identity, Value>,
    /// Those whose deletion has begun.
    pub terminating: Vec<Identity>,
    kinds: Vec<ResourceInfo>,
}

impl Inventory {
    /// Reads one cluster.
    pub async fn read(api: &Api, scope: Scope<'_>) -> Result<Self, Error> {
        Self::list(api, kinds_in(api, scope).await?, scope).await
    }

    /// Reads two clusters, at the same versions where both serve them. One of them may lack the scope's type.
    pub async fn read_both(from: &Api, to: &Api, scope: Scope<'_>) -> Result<(Self, Self), Error> {
        let ours = kinds_in(from, scope).await;
        // The word might mean another kind in the second cluster, or none.
        let meant = scope.type_name.and(ours.as_ref().ok()).and_then(|kinds| kinds.first());
        let meant = meant.map(|kind| kind.plural().to_string());
        let theirs = kinds_in(to, Scope { type_name: meant.as_deref().or(scope.type_name), ..scope }).await;
        let (ours, mut theirs) = match (ours, theirs) {
            (Err(Error::UnknownType { .. }), Ok(theirs)) => (Vec::new(), theirs),
            (Ok(ours), Err(Error::UnknownType { .. })) => (ours, Vec::new()),
            (ours, theirs) => (ours?, theirs?),
        };
        for kind in &mut theirs {
            let is_twin = |our: &&ResourceInfo| our.group == kind.group && our.names.kind == kind.names.kind;
            if let Some(our) = ours.iter().find(is_twin).filter(|our| our.version != kind.version)
                && let Some(same_version) = to.served_kind_of(&sample(our)).await?
            {
                *kind = same_version;
            }
        }
        tokio::try_join!(Self::list(from, ours, scope), Self::list(to, theirs, scope))
    }

    async fn list(api: &Api, kinds: Vec<ResourceInfo>, scope: Scope<'_>) -> Result<Self, Error> {
        let list = async |kind| api.objects(kind, scope.namespace).list(&Selection::default()).await;
        let pages: Vec<_> = stream::iter(&kinds).map(list).buffered(CONCURRENT_LISTS).try_collect().await?;
        let mut inventory = Self { kinds, ..Self::default() };
        for mut object in pages.into_iter().flat_map(|page| page.items) {
            let identity = Identity::of(&object);
            crate::portable::drop_address(&mut object);
            if object.is_terminating() {
                inventory.terminating.push(identity);
            } else if !(identity.is("", "Namespace") && SYSTEM_NAMESPACES.contains(&object.name())) {
                inventory.objects.insert(identity, object);
            }
        }
        Ok(inventory)
    }

    /// Whether an object's kind keeps its status apart from what its author writes.
    pub fn has_status(&self, identity: &Identity) -> bool {
        self.kinds.iter().any(|kind| kind.has_status && identity.is(&kind.group, &kind.names.kind))
    }

    /// The definitions and namespaces in `from` that these objects need, and that neither they nor `to` have.
    pub async fn missing_homes(&self, from: &Api, to: &Api) -> Result<Vec<Value>, Error> {
        let (definitions, namespaces) = (kinds::definitions(), kinds::namespaces());
        let mut needed = Vec::new();
        for kind in &self.kinds {
            let is_used = self.objects.keys().any(|identity| identity.is(&kind.group, &kind.names.kind));
            if is_used && to.served_kind_of(&sample(kind)).await?.is_none() {
                needed.push((&definitions, kind.plural().to_string()));
            }
        }
        let used = BTreeSet::from_iter(self.objects.keys().map(|identity| &identity.namespace));
        needed
            .extend(used.into_iter().filter(|name| !name.is_empty()).map(|name| (&namespaces, name.clone())));

        let mut homes = Vec::new();
        for (kind, name) in needed {
            let mut home = sample(kind);
            home.set_at(&["metadata", "name"], name.as_str());
            if !self.objects.contains_key(&Identity::of(&home))
                && found(to.objects(kind, None).get(&name).await)?.is_none()
            {
                homes.extend(found(from.objects(kind, None).get(&name).await)?);
            }
        }
        Ok(homes)
    }
}

fn sample(kind: &ResourceInfo) -> Value {
    json!({"apiVersion": kind.api_version(), "kind": kind.names.kind})
}

async fn kinds_in(api: &Api, scope: Scope<'_>) -> Result<Vec<ResourceInfo>, Error> {
    let definitions = kinds::definitions();
    if let Some(word) = scope.type_name {
        let kind = api.kind_named(word).await?;
        if scope.namespace.is_some() && !kind.namespaced {
            return Err(
                Status::bad_request(format!("{} are in no namespace: leave out -ns", kind.plural())).into()
            );
        }
        let definition = match api.objects(&definitions, None).get(&kind.plural().to_string()).await {
            Err(error) if error.is(Reason::NotFound) || error.is(Reason::Forbidden) => None,
            definition => stored_kind(&definition?),
        };
        return Ok(vec![definition.unwrap_or(kind)]);
    }
    let mut kinds = Vec::new();
    for definition in api.objects(&definitions, None).list(&Selection::default()).await?.items {
        match stored_kind(&definition) {
            Some(kind) => kinds.push(kind),
            None => {
                let name = definition.name();
                api.gateway
                    .warn(&format!("{api} serves no version of {name}, so its objects cannot be read"));
            }
        }
    }
    kinds.extend([definitions, kinds::namespaces()]);
    kinds.retain(|kind| kind.namespaced || scope.namespace.is_none());
    Ok(kinds)
}

/// A definition's kind at its storage version, which shows every stored field, or else at any that is served.
pub(crate) fn stored_kind(definition: &Value) -> Option<ResourceInfo> {
    let versions = definition.items_at(&["spec", "versions"]);
    let is_stored = |kind: &ResourceInfo| {
        versions.iter().any(|version| version["storage"] == true && version["name"] == kind.version)
    };
    definition::outline(definition).into_iter().min_by_key(|kind| !is_stored(kind))
}
