//! Discovery: all that any member serves, with only the verbs that read.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use axum::body::Bytes;
use axum::response::Response;
use bcs_model::json::ValueExt;
use bcs_model::status::Status;
use futures_util::StreamExt;
use http::{HeaderValue, header};
use serde_json::Value;

use super::FleetRequest;
use super::jobs::in_parallel;
use super::member_list::unreadable;
use super::readable::Readable;
use crate::protocol::json;
use crate::registry::Records;

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";
const AGGREGATED_KIND: &str = "APIGroupDiscoveryList";

/// A discovery document that one or more members gave.
struct Distinct {
    bytes: Bytes,
    document: Value,
    members: usize,
}

pub(super) async fn answer(fleet: &Arc<FleetRequest>, records: Arc<Records>) -> Result<Response, Status> {
    let path = Vec::from_iter(fleet.api.segments.iter().map(String::as_str));
    match path[..] {
        ["api" | "apis", ..] | ["openapi", "v3"] => {}
        ["version"] | ["openapi", ..] => return first_answer(fleet, fleet.readable(&records).await).await,
        _ => return Err(Status::no_such_path()),
    }
    if path.len() == 1 && fleet.accepted().iter().any(|range| range.is_json_as(AGGREGATED_KIND, "v2")) {
        let accept = format!("{AGGREGATED},{}", json::MEDIA_TYPE);
        let (documents, warnings) = gather(fleet.readable(&records).await, accept).await?;
        // One member that is too old for this form makes it the legacy form for all.
        if documents.iter().all(|distinct| distinct.document.str_at(&["kind"]) == AGGREGATED_KIND) {
            return Ok(fleet.respond(HeaderValue::from_static(AGGREGATED), merged(documents), &warnings));
        }
    }
    let (documents, warnings) = gather(fleet.readable(&records).await, json::MEDIA_TYPE.into()).await?;
    Ok(fleet.respond_json(merged(documents), &warnings))
}

/// The version and the schemas, which cannot be merged, are those of the first member that has them.
async fn first_answer(
    fleet: &FleetRequest,
    Readable { sources, mut tally }: Readable,
) -> Result<Response, Status> {
    for source in sources {
        let answer = source.read(source.uri(&source.path(), &[])?, &fleet.accept).await;
        if let Some((head, body)) = tally.count(source.id(), answer).map(Response::into_parts) {
            let media_type = head.headers.get(header::CONTENT_TYPE).cloned();
            let room = bcs_limits::take_transit(body.len()).map_err(bcs_mesos::too_busy)?;
            return Ok(fleet.respond(
                media_type.unwrap_or(HeaderValue::from_static(json::MEDIA_TYPE)),
                json::holding(body, room),
                &[],
            ));
        }
    }
    Err(tally.warnings_or_refusal().err().unwrap_or_else(Status::no_such_path))
}

/// The members' documents, and the warnings. Most are alike, and those are parsed once.
async fn gather(
    Readable { sources, mut tally }: Readable,
    accept: String,
) -> Result<(Vec<Distinct>, Vec<String>), Status> {
    let calls = Vec::from_iter(sources.iter().map(|source| {
        let source = source.clone();
        let accept = accept.clone();
        async move { Ok(source.read(source.uri(&source.path(), &[])?, &accept).await?.into_body()) }
    }));
    let mut answers = in_parallel(calls);
    let mut documents = Vec::new();
    for source in &sources {
        let Some(answer) = answers.next().await else { break };
        tally.count(source.id(), answer.and_then(|bytes| add_document(&mut documents, bytes)));
    }
    Ok((documents, tally.warnings_or_refusal()?))
}

fn add_document(documents: &mut Vec<Distinct>, bytes: Bytes) -> Result<(), Status> {
    if let Some(known) = documents.iter_mut().find(|known| known.bytes == bytes) {
        known.members += 1;
        return Ok(());
    }
    let document = serde_json::from_slice(&bytes).map_err(unreadable)?;
    documents.push(Distinct { bytes, document, members: 1 });
    Ok(())
}

/// Clients ask all members for one version of a group, so the one that most of them serve comes first.
fn merged(documents: Vec<Distinct>) -> String {
    // Merge the documents, and count the members that serve each version of each group.
    let mut all = Value::Null;
    let mut served = HashMap::<_, usize>::new();
    for Distinct { mut document, members, .. } in documents {
        merge(&mut all, &document);
        for group in &*groups(&mut document) {
            for version in group.items_at(&["versions"]) {
                let key = (name_of(group).to_owned(), name_of(version).to_owned());
                *served.entry(key).or_default() += members;
            }
        }
    }
    // Order each group's versions by that count, and prefer the first.
    for group in groups(&mut all) {
        let name = name_of(group).to_owned();
        let Some(Value::Array(versions)) = group.get_mut("versions") else { continue };
        versions.sort_by_key(|version| Reverse(served.get(&(name.clone(), name_of(version).to_owned()))));
        if let Some(best) = versions.first().cloned()
            && let Some(preferred) = group.get_mut("preferredVersion")
        {
            *preferred = best;
        }
    }
    all.to_string()
}

/// The groups in a list of either form, or the document itself.
fn groups(document: &mut Value) -> &mut [Value] {
    match ["groups", "items"].into_iter().find(|name| document.get(name).is_some()) {
        Some(name) => document.get_mut(name).and_then(Value::as_array_mut).map_or(&mut [], Vec::as_mut_slice),
        None => std::slice::from_mut(document),
    }
}

/// Adds what is new. Where members disagree, the first one's value is kept.
fn merge(into: &mut Value, from: &Value) {
    let Some(fields) = from.as_object() else { return into.clone_from(from) };
    for (name, value) in fields.iter().filter(|(name, _)| *name != "subresources") {
        let own = into.make_object().entry(name).or_insert(Value::Null);
        match name.as_str() {
            "groups" | "items" | "versions" | "resources" => merge_entries(own, value.items_at(&[])),
            "paths" => merge(own, value),
            "verbs" => *own = reading_verbs(from).cloned().collect(),
            _ if own.is_null() || (name == "freshness" && value == "Current") => own.clone_from(value),
            _ => {}
        }
    }
}

fn merge_entries(into: &mut Value, from: &[Value]) {
    let mut entries = into.as_array_mut().map(std::mem::take).unwrap_or_default();
    for entry in from {
        // A fleet serves no subresource, and no resource that cannot be read.
        let is_subresource = name_of(entry).contains('/');
        let is_readable = entry.get("verbs").is_none() || reading_verbs(entry).next().is_some();
        if is_subresource || !is_readable {
            continue;
        }
        if let Some(known) = entries.iter_mut().find(|known| name_of(known) == name_of(entry)) {
            merge(known, entry);
            continue;
        }
        let mut new = Value::Null;
        merge(&mut new, entry);
        if !new.is_null() {
            entries.push(new);
        }
    }
    *into = entries.into();
}

fn reading_verbs(resource: &Value) -> impl Iterator<Item = &Value> {
    resource
        .items_at(&["verbs"])
        .iter()
        .filter(|verb| matches!(verb.as_str(), Some("get" | "list" | "watch")))
}

/// The name of a group, version or resource, in either form of discovery.
fn name_of(entry: &Value) -> &str {
    let places: [&[&str]; 5] = [&[], &["name"], &["resource"], &["version"], &["metadata", "name"]];
    places.into_iter().map(|place| entry.str_at(place)).find(|name| !name.is_empty()).unwrap_or_default()
}
