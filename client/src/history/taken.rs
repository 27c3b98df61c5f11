//! What went with a deleted definition or namespace: the objects that it held, and their dependents.

use std::collections::HashSet;

use bcs_model::definition::Definition;
use bcs_model::json::ValueExt;
use bcs_model::resource::ResourceInfo;
use bcs_model::status::{Reason, Status};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use super::{Operation, Version};
use crate::error::found;
use crate::portable::{Identity, OWNERS};
use crate::{Api, Error};

const CONCURRENT_KINDS: usize = 8;

/// `versions` is the history that `home` is from.
pub(super) async fn with(api: &Api, home: &Value, versions: &[Version]) -> Result<Vec<Value>, Error> {
    let is_ending =
        |version: &&Version| version.operation == Operation::Delete || version.object.is_terminating();
    let ending = versions.iter().filter(|version| version.object.uid() == home.uid()).filter(is_ending);
    let revisions = Vec::from_iter(ending.map(|version| version.revision));
    let (Some(&began), Some(&ended)) = (revisions.first(), revisions.last()) else { return Ok(Vec::new()) };

    let mut taken = Vec::new();
    if Identity::of(home).is_definition() {
        taken = objects_of(api, home).await?;
        let mut others = deleted_after(api, began, None).await?;
        let mut owners: HashSet<String> =
            taken.iter().chain([home]).map(|owner| owner.uid().into()).collect();
        loop {
            let is_dependent = |other: &mut Version| {
                other.object.items_at(OWNERS).iter().any(|owner| owners.contains(owner.str_at(&["uid"])))
            };
            let dependents = Vec::from_iter(others.extract_if(.., is_dependent).map(|other| other.object));
            if dependents.is_empty() {
                break;
            }
            owners.extend(dependents.iter().map(|dependent| dependent.uid().into()));
            taken.extend(dependents);
        }
    } else {
        // A slow deletion pushes its own beginning out of the history, and then only its time is known.
        let since = home.str_at(&["metadata", "deletionTimestamp"]).parse::<jiff::Timestamp>().ok();
        let held = deleted_after(api, if since.is_some() { 0 } else { began }, Some(home.name())).await?;
        let went_with_it =
            |held: &Version| held.revision < ended && since.is_none_or(|since| held.time >= since);
        taken.extend(held.into_iter().filter(went_with_it).map(|held| held.object));
    }
    // An operator may have made a dependent again, only for the collector to take that one too.
    let mut seen = HashSet::new();
    taken.retain(|object| seen.insert(Identity::of(object)));
    Ok(taken)
}

/// The objects of every kind that has a history. Asking kind by kind lets the gateway check each as a list.
async fn deleted_after(api: &Api, revision: u64, namespace: Option<&str>) -> Result<Vec<Version>, Error> {
    let kinds = api.all_kinds().await?;
    let read =
        async |kind: &ResourceInfo| match found(api.objects(kind, namespace).deleted_after(revision).await) {
            Err(error) if error.is(Reason::Forbidden) => {
                api.gateway.warn(&format!("you may not list {}, so none are brought back", kind.plural()));
                Ok(None)
            }
            versions => versions,
        };
    let kinds = kinds.iter().filter(|kind| kind.namespaced || namespace.is_none());
    let all: Vec<_> = stream::iter(kinds).map(read).buffered(CONCURRENT_KINDS).try_collect().await?;
    Ok(all.into_iter().flatten().flatten().collect())
}

/// A deleted definition's own objects, as it would serve them: some may be older than its schema.
async fn objects_of(api: &Api, definition: &Value) -> Result<Vec<Value>, Error> {
    let Definition { versions, storage, converter } =
        Definition::compile(definition).map_err(Status::bad_request)?;
    let is_served =
        definition.items_at(&["spec", "versions"]).iter().map(|version| version["served"] == true);
    let mut served = Vec::from_iter(versions.iter().zip(is_served).filter(|(_, is_served)| *is_served));
    served.sort_by_key(|(version, _)| version.info.version != storage.info.version);

    let mut objects = Vec::new();
    for Version { mut object, .. } in api.objects(&storage.info, None).deleted_with(definition.uid()).await? {
        let own = served.iter().find(|(version, _)| object["apiVersion"] == version.info.api_version());
        if let Some((version, _)) = own.or(served.first().filter(|_| converter.is_none())) {
            object.set_at(&["apiVersion"], version.info.api_version());
            object.set_at(&["kind"], version.info.names.kind.as_str());
            // An object that cannot be read at all is left for the cluster to refuse.
            for field in version.strategy.normalise(&mut object).unwrap_or_default() {
                api.gateway
                    .warn(&format!("{}: the definition has no field {field:?}", Identity::of(&object)));
            }
        }
        objects.push(object);
    }
    Ok(objects)
}
