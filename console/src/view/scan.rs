//! Going through the metadata of all that the visitor may list in one cluster.

use std::collections::BTreeSet;
use std::time::Duration;

use bcs_client::{Error, Kinds, Selection, Shape, found, kinds};
use bcs_model::resource::ResourceInfo;
use bcs_model::status::Reason;
use futures_util::{StreamExt, stream};
use serde_json::Value;

use crate::failure::status_of;
use crate::host::Listable;
use crate::links::Place;
use crate::visit::Visit;

const TIME_LIMIT: Duration = Duration::from_secs(20);
const LISTS_AT_ONCE: usize = 4;

/// What a scan has not seen.
#[derive(Default)]
pub(crate) struct Coverage {
    /// The kinds that the visitor may not list, or not everywhere, each as `plural.group`.
    pub(crate) forbidden: BTreeSet<String>,
    /// What could not be read for any other reason, each with that reason.
    pub(crate) gaps: Vec<String>,
}

/// Calls `note` with each object in a namespace, or with `None` in the whole cluster. Events are left out.
pub(crate) async fn scan(
    visit: &Visit,
    cluster: &Place,
    namespace: Option<&str>,
    note: &(dyn Fn(Value) + Sync),
) -> Coverage {
    let mut coverage = Coverage::default();
    match tokio::time::timeout(TIME_LIMIT, read_all(visit, cluster, namespace, note, &mut coverage)).await {
        Ok(Ok(())) => {}
        Ok(Err(error)) => coverage.gaps.push(status_of(&error).message),
        Err(_) => {
            coverage.gaps.push(format!("not all could be read within {} seconds", TIME_LIMIT.as_secs()))
        }
    }
    coverage
}

async fn read_all(
    visit: &Visit,
    cluster: &Place,
    namespace: Option<&str>,
    note: &(dyn Fn(Value) + Sync),
    coverage: &mut Coverage,
) -> Result<(), Error> {
    let api = visit.api(cluster).without_warnings();
    let Kinds { mut kinds, unavailable } = api.stored_kinds().await?;
    kinds.retain(|kind| (kind.namespaced || namespace.is_none()) && !kinds::is_event(kind));
    coverage.gaps.extend(unavailable.iter().map(|api_version| format!("{api_version} does not answer")));

    // Only what may be allowed is asked for, since each refusal would go into the audit log.
    let rights = visit.caller.may_list(cluster, &kinds).await?;
    let mut own_namespaces = BTreeSet::new();
    if namespace.is_none() && rights.contains(&Listable::InNamespaces) {
        match visit.namespaces(&api).await? {
            Some(names) => own_namespaces = names,
            None => coverage.gaps.push("your namespaces could not be listed".into()),
        }
    }
    let mut lists: Vec<(&ResourceInfo, Option<&str>)> = Vec::new();
    for (kind, listable) in kinds.iter().zip(rights) {
        if listable == Listable::Everywhere || (listable == Listable::InNamespaces && namespace.is_some()) {
            lists.push((kind, namespace));
            continue;
        }
        coverage.forbidden.insert(kind.plural().to_string());
        if listable == Listable::InNamespaces {
            lists.extend(own_namespaces.iter().map(|name| (kind, Some(name.as_str()))));
        }
    }

    let selection = Selection { shape: Shape::Metadata, ..Selection::default() };
    let selection = &selection;
    let lists = Vec::from_iter(lists.into_iter().map(|(kind, namespace)| {
        let objects = api.objects(kind, namespace);
        async move { (kind, found(objects.for_each_selected(selection, note).await)) }
    }));
    let mut results = stream::iter(lists).buffer_unordered(LISTS_AT_ONCE);
    while let Some((kind, result)) = results.next().await {
        match result {
            Ok(_) => {}
            Err(error) if error.is_fatal() || error.is(Reason::RequestEntityTooLarge) => return Err(error),
            Err(error) if error.is(Reason::Forbidden) => {
                _ = coverage.forbidden.insert(kind.plural().to_string())
            }
            Err(error) => coverage.gaps.push(format!("{}: {error}", kind.plural())),
        }
    }
    Ok(())
}
