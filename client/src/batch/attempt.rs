//! One attempt at a batch as a changeset: reading its objects, preparing their writes, and sending those.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap, btree_map};

use bcs_model::definition::legacy;
use bcs_model::gateway::{ItemResult, MAX_CHANGESET_BYTES, MAX_CHANGESET_ITEMS};
use bcs_model::json::ValueExt;
use bcs_model::resource::ResourceInfo;
use bcs_model::status::Status;
use futures_util::{StreamExt, stream};
use serde_json::Value;

use super::changeset::Purpose;
use super::portions::portions;
use super::{Action, Batch, CONCURRENT_WRITES, with_owners};
use crate::api::{ChangesetAnswer, WriteOptions};
use crate::error::{Error, found};
use crate::manifest::Manifest;
use crate::write::owners::Owners;
use crate::write::{Outcome, Prepared, Written};

/// One attempt at a batch. An object is known by its position among the manifests.
pub(super) struct Attempt<'a> {
    batch: &'a Batch<'a>,
    purpose: Purpose,
    manifests: &'a [Manifest],
    outlines: &'a [Value],
    /// The order of writing.
    pub order: Vec<usize>,
    /// The objects as the cluster has them. Only an apply and an update read them.
    pub live: HashMap<usize, Value>,
    /// The writes that are still to be sent.
    prepared: HashMap<usize, Prepared>,
    pub results: BTreeMap<usize, Result<Written, Error>>,
    pub created_namespaces: BTreeSet<String>,
    /// The failure of a changeset that had begun to write.
    pub aborted: Option<Status>,
}

impl<'a> Attempt<'a> {
    pub(super) fn new(
        batch: &'a Batch<'a>,
        purpose: Purpose,
        manifests: &'a [Manifest],
        outlines: &'a [Value],
        owners: &Owners,
    ) -> Self {
        Self {
            batch,
            purpose,
            manifests,
            outlines,
            order: batch.groups(outlines, owners).concat(),
            live: HashMap::new(),
            prepared: HashMap::new(),
            results: BTreeMap::new(),
            created_namespaces: BTreeSet::new(),
            aborted: None,
        }
    }

    pub(super) fn has_failed(&self) -> bool {
        self.results.values().any(Result::is_err)
    }

    pub(super) fn has_lost_a_race(&self) -> bool {
        let mut errors = self.results.values().filter_map(|result| result.as_ref().err());
        let is_put_back = |failure: &Status| !failure.has_cause("NotPutBack");
        self.has_failed()
            && errors.all(Error::is_version_conflict)
            && self.aborted.as_ref().is_none_or(is_put_back)
    }

    /// Turns each manifest into a write, or else into a refusal.
    pub(super) async fn prepare(&mut self, owners: &mut Owners) -> Result<(), Error> {
        let kinds = self.read_live().await?;
        for (&position, live) in &self.live {
            owners.expect(&self.outlines[position], live.uid());
        }
        for &position in &self.order {
            let outline = &self.outlines[position];
            if let btree_map::Entry::Vacant(result) = self.results.entry(position) {
                let has_status =
                    kinds.get(&type_of(outline)).and_then(Option::as_ref).is_some_and(|kind| kind.has_status);
                match self.batch.prepare(
                    &self.manifests[position],
                    outline,
                    self.live.get(&position),
                    has_status,
                    owners,
                ) {
                    Ok(prepared) => _ = self.prepared.insert(position, prepared),
                    Err(error) => _ = result.insert(Err(error)),
                }
            }
            owners.expect(outline, self.live.get(&position).map_or("", |live| live.uid()));
        }
        Ok(())
    }

    /// Reads the objects that exist, if the action needs them, and returns the kinds that are served.
    async fn read_live(&mut self) -> Result<HashMap<(&'a str, &'a str), Option<ResourceInfo>>, Error> {
        let Self { batch, outlines, .. } = *self;
        let mut kinds = HashMap::new();
        if !matches!(batch.action, Action::Apply | Action::Update) {
            return Ok(kinds);
        }
        for outline in outlines {
            if let Entry::Vacant(entry) = kinds.entry(type_of(outline)) {
                entry.insert(match batch.api.kind_at_any_version(outline).await {
                    Err(Error::UnknownType { .. }) => None,
                    kind => Some(kind?),
                });
            }
        }

        let read = async |(position, outline): (usize, &Value)| {
            let live = match kinds.get(&type_of(outline)) {
                Some(Some(kind)) => {
                    batch.api.objects(kind, Some(outline.namespace())).get(outline.name()).await.map(Some)
                }
                _ => Ok(None),
            };
            (position, if batch.action == Action::Apply { found(live).map(Option::flatten) } else { live })
        };
        let mut reads =
            stream::iter(outlines.iter().enumerate()).map(read).buffer_unordered(CONCURRENT_WRITES);
        while let Some((position, live)) = reads.next().await {
            match live {
                Ok(live) => self.live.extend(live.map(|live| (position, live))),
                Err(error) if error.is_fatal() => return Err(error),
                Err(error) => _ = self.results.insert(position, Err(error)),
            }
        }
        drop(reads);
        Ok(kinds)
    }

    pub(super) async fn send(&mut self) -> Result<(), Error> {
        let options = self.batch.options;
        if self.purpose != Purpose::Commit {
            for portion in
                portions(&self.unsent(), self.manifests, self.outlines, !self.batch.action.deletes())
            {
                self.send_until_mended(&portion, options).await?;
            }
            return Ok(());
        }

        // Only a dry run shows whether an outdated file would change its object. It also finds the other refusals.
        if options.dry_run || self.has_failed() || self.prepared.values().any(|prepared| prepared.is_outdated)
        {
            self.send_until_mended(&self.unsent(), options.dry()).await?;
            if options.dry_run || self.has_failed() {
                return Ok(());
            }
            self.prepared.retain(|_, prepared| !prepared.is_outdated);
        }
        self.send_until_mended(&self.unsent(), options).await
    }

    fn unsent(&self) -> Vec<usize> {
        self.order.iter().copied().filter(|position| self.prepared.contains_key(position)).collect()
    }

    /// Sends writes, and again while every refusal can be mended. Each round drops at least one field, so this ends.
    async fn send_until_mended(&mut self, positions: &[usize], options: WriteOptions) -> Result<(), Error> {
        loop {
            let mut by_position = self.submit(positions, options).await?;
            let is_cut_short = by_position
                .values()
                .flatten()
                .filter_map(ItemResult::refusal)
                .any(|refusal| Error::from(refusal).is_fatal());
            let mut has_mended = false;
            for position in positions {
                let (Some(prepared), Some(items)) =
                    (self.prepared.get_mut(position), by_position.remove(position))
                else {
                    continue;
                };
                items
                    .iter()
                    .flat_map(|item| &item.warnings)
                    .for_each(|warning| self.batch.api.gateway.warn(warning));
                let result = match (items.iter().find_map(ItemResult::refusal), items.last()) {
                    (Some(refusal), _) => match prepared.mend(refusal.into(), self.batch.api, options) {
                        Ok(()) => {
                            has_mended = true;
                            continue;
                        }
                        Err(error) => {
                            self.batch.explain(error, &self.manifests[*position].object, self.manifests)
                        }
                    },
                    (None, Some(own)) => prepared.conclude(own, self.live.get(position)),
                    (None, None) => continue,
                };
                if !is_cut_short
                    || !result.as_ref().is_ok_and(|written| written.outcome == Outcome::Unchecked)
                {
                    self.results.insert(*position, result);
                }
            }
            if !has_mended {
                return Ok(());
            }
        }
    }

    /// Sends one changeset, and returns the results of each object's items. That of the write itself is the last.
    async fn submit(
        &mut self,
        positions: &[usize],
        options: WriteOptions,
    ) -> Result<HashMap<usize, Vec<ItemResult>>, Error> {
        let mut items = Vec::new();
        let mut late_items = Vec::new();
        for &position in positions {
            let Some(prepared) = self.prepared.get(&position) else { continue };
            items.extend(prepared.items()?.into_iter().map(|item| (position, item)));
            late_items.extend(prepared.late_item()?.map(|item| (position, item)));
        }
        let first_late = items.len();
        let (senders, items): (Vec<_>, Vec<_>) = items.into_iter().chain(late_items).unzip();
        if items.is_empty() {
            return Ok(HashMap::new());
        }
        if items.len() > MAX_CHANGESET_ITEMS
            || items.iter().map(|item| item.object.get().len()).sum::<usize>() > MAX_CHANGESET_BYTES
        {
            return Err(too_large());
        }

        let api = self.batch.api;
        let includes_objects = self.purpose == Purpose::Show || self.batch.action == Action::Update;
        let ChangesetAnswer { result, failure } = api.submit(items, options, includes_objects).await?;
        if self.purpose == Purpose::Commit {
            result.warnings.iter().for_each(|warning| api.gateway.warn(warning));
        }
        self.aborted = if result.changeset.is_some() { failure } else { None };
        self.created_namespaces.extend(result.created_namespaces);

        let mut by_position = HashMap::<usize, Vec<ItemResult>>::new();
        for (index, (position, item)) in senders.into_iter().zip(result.items).enumerate() {
            if index < first_late || item.error.is_some() {
                by_position.entry(position).or_default().push(item);
            }
        }
        Ok(by_position)
    }
}

impl Batch<'_> {
    fn prepare(
        &self,
        manifest: &Manifest,
        outline: &Value,
        live: Option<&Value>,
        has_status: bool,
        owners: &Owners,
    ) -> Result<Prepared, Error> {
        let mut object = with_owners(&manifest.object, outline, owners)?;
        if legacy::is_definition(&object) {
            self.upgrade(&mut object)?;
        }
        // The gateway ignores the namespace of a cluster-scoped object.
        let namespace = self.namespace_of(&object).to_owned();
        object.set_at(&["metadata", "namespace"], namespace);

        let mut prepared = match (self.action, live) {
            (Action::Create, _) => Prepared::create(&object),
            (Action::Apply, _) => Prepared::apply(&object, live, has_status, self.options)?,
            (Action::Update, Some(live)) => Prepared::update(&object, live, self.options),
            (Action::Update, None) => return Err(self.api.unknown_kind(&object)),
            (Action::Delete | Action::Clean, _) => Prepared::delete(&object, self.action == Action::Clean),
        };
        let mut references = owners.references(outline)?;
        if references.has_pending() {
            references.all.iter_mut().for_each(|reference| _ = reference.remove_at(&["uid"]));
            prepared.set_late_owners(references.all);
        }
        Ok(prepared)
    }

    /// Gives the refusal of an unknown kind its usual words, unless it is the fault of a definition in the batch.
    fn explain(&self, error: Error, object: &Value, manifests: &[Manifest]) -> Result<Written, Error> {
        if !error.has_cause("UnknownKind") {
            return Err(error);
        }
        let is_defined = |manifest: &Manifest| {
            manifest.defines(object) && self.upgrade(&mut manifest.object.clone()).is_err()
        };
        if manifests.iter().any(is_defined) {
            return Ok(Written::new(Outcome::Unchecked, Value::Null));
        }
        Err(self.api.unknown_kind(object))
    }
}

fn type_of(object: &Value) -> (&str, &str) {
    (object.str_at(&["apiVersion"]), object.str_at(&["kind"]))
}

pub(super) fn too_large() -> Error {
    let message = format!(
        "one changeset takes at most {MAX_CHANGESET_ITEMS} writes and {} MiB; nothing was changed. Split the files, or leave out --atomic",
        MAX_CHANGESET_BYTES >> 20
    );
    Status::bad_request(message).into()
}
