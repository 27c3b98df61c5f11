//! Finding, before a definition or a namespace is deleted, the objects that would be deleted with it.

use std::collections::HashSet;

use bcs_model::definition::stored_kind;
use bcs_model::json::ValueExt;
use bcs_model::resource::ResourceInfo;
use bcs_model::status::Status;
use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use serde_json::Value;

use crate::api::{Api, Kinds};
use crate::error::{Error, found};
use crate::kinds;
use bcs_model::object::system::{is_system_kind, is_system_object};
use bcs_model::object::{Identity, OWNERS};

const CONCURRENT_LISTS: usize = 8;

/// An object that a definition or namespace holds.
struct Held {
    identity: Identity,
    /// Its owners, each under the object's own namespace, since a reference does not say whether its owner has one.
    owners: Vec<Identity>,
}

impl Api {
    /// The users' objects that would be deleted with `holder`, a definition or a namespace. Any other object holds
    /// none. The `named` objects and their dependents are left out, since the user means to delete those.
    ///
    /// If the objects cannot be listed it fails, or with `purge` only warns.
    pub async fn deleted_with(
        &self,
        holder: &Identity,
        named: &HashSet<Identity>,
        purge: bool,
    ) -> Result<Vec<Identity>, Error> {
        let mut held = match self.held_by(holder).await {
            Err(error) if error.is_fatal() => return Err(error),
            Err(error) if purge => {
                self.gateway.warn(&format!("cannot tell what {holder} takes with it: {error}"));
                return Ok(Vec::new());
            }
            Err(error) => return Err(Error::Unchecked { cause: error.into(), flag: "--purge" }),
            Ok(held) => held,
        };

        // Do as the garbage collector would: take out the named objects, then those whose owners are all taken out,
        // and so on. What remains would go only because of `holder`.
        let mut intended = named.clone();
        loop {
            let is_intended = |identity: &Identity| {
                intended.contains(identity) || intended.contains(&identity.clone().without_namespace())
            };
            let goes_anyway = |held: &mut Held| {
                is_intended(&held.identity)
                    || (!held.owners.is_empty() && held.owners.iter().all(is_intended))
            };
            let next = Vec::from_iter(held.extract_if(.., goes_anyway).map(|held| held.identity));
            if next.is_empty() {
                break;
            }
            intended.extend(next);
        }
        let mut unintended = Vec::from_iter(held.into_iter().map(|held| held.identity));
        unintended.sort();
        Ok(unintended)
    }

    /// The objects in a definition or a namespace that users made and that are not being deleted yet.
    async fn held_by(&self, holder: &Identity) -> Result<Vec<Held>, Error> {
        let namespace = if holder.is_definition() { None } else { Some(holder.name.as_str()) };
        let all = Mutex::new(Vec::new());
        let note = |object: Value| {
            if !object.is_terminating() && !is_system_object(&object, jiff::Timestamp::now()) {
                let owners = object.items_at(OWNERS).iter();
                let owners =
                    owners.map(|owner| Identity::of_owner(owner).in_namespace(object.namespace())).collect();
                all.lock().push(Held { identity: Identity::of(&object), owners });
            }
        };
        let kinds = self.kinds_held_by(holder).await?;
        let api = self.without_warnings();
        let lists = Vec::from_iter(kinds.iter().map(|kind| {
            let objects = api.objects(kind, namespace);
            async move { found(objects.for_each(note).await).map(drop) }
        }));
        stream::iter(lists).buffer_unordered(CONCURRENT_LISTS).try_collect::<()>().await?;
        Ok(all.into_inner())
    }

    async fn kinds_held_by(&self, holder: &Identity) -> Result<Vec<ResourceInfo>, Error> {
        if !holder.is_definition_or_namespace() {
            return Ok(Vec::new());
        }
        let holder_kind = if holder.is_definition() { kinds::definitions() } else { kinds::namespaces() };
        let live = found(self.objects(&holder_kind, None).get(&holder.name).await)?;
        let Some(live) = live else { return Ok(Vec::new()) };
        if live.is_terminating() || self.is_superseded(&live).await? {
            return Ok(Vec::new());
        }
        if holder.is_definition() {
            let unserved =
                || Status::bad_request("no version of it is served, so its objects cannot be listed");
            return Ok(vec![stored_kind(&live).ok_or_else(unserved)?]);
        }
        let Kinds { mut kinds, unavailable } = self.stored_kinds().await?;
        if let Some(api_version) = unavailable.first() {
            return Err(Status::bad_request(format!("{api_version} does not answer")).into());
        }
        kinds.retain(|kind| kind.namespaced && !is_system_kind(kind));
        Ok(kinds)
    }
}
