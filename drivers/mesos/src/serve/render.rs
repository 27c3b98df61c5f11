//! Objects and lists as response bodies, in the form that the caller asked for.

use std::sync::Arc;

use axum::body::Body;
use bcs_model::resource::{Part, Resource, ScalePaths};
use bcs_model::status::{Reason, Status};
use bcs_model::{builtin, codec};
use bcs_store::Entry;
use bytes::Bytes;
use http::Response;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::accept::{Encoding, Form, RowObject, Wanted};
use super::respond;
use crate::kind::{Kind, Origin};
use crate::{failure, stored};

pub(super) const JSON: &str = "application/json";
const YAML: &str = "application/yaml";

/// A list goes out in pieces of about this size, so that it is never whole in memory.
pub(super) const CHUNK_BYTES: usize = 64 << 10;

pub(super) fn value(value: &Value, encoding: Encoding) -> Response<Body> {
    match encoding {
        Encoding::Json => respond(JSON, format!("{value}\n")),
        Encoding::Yaml => respond(YAML, codec::to_yaml(value)),
    }
}

fn encoded(json: Vec<u8>, encoding: Encoding) -> Result<Response<Body>, Status> {
    match encoding {
        Encoding::Json => Ok(respond(JSON, json)),
        Encoding::Yaml => Ok(value(&serde_json::from_slice(&json).map_err(failure::internal)?, encoding)),
    }
}

/// One stored object, or its `Scale`.
pub(super) async fn object(
    kind: &Kind,
    entry: Arc<Entry>,
    part: Part,
    wanted: Wanted,
) -> Result<Response<Body>, Status> {
    let mut entry = [entry];
    kind.present(&mut entry).await?;
    let [entry] = entry;
    if let (Part::Scale, Some(paths)) = (part, &kind.info().scale) {
        return Ok(value(&scale(paths, &entry, wanted.form)?, wanted.encoding));
    }
    let mut json = Vec::with_capacity(entry.body.len() + 48);
    append_object(&mut json, kind, &entry, wanted.form, true)?;
    json.push(b'\n');
    encoded(json, wanted.encoding)
}

fn scale(paths: &ScalePaths, entry: &Entry, form: Form) -> Result<Value, Status> {
    let object = stored::decode(entry)?;
    if paths.wanted(&object).is_none() {
        let why = format!("the spec replicas field {:?} does not exist", paths.spec_replicas_path);
        let message = format!("Internal error occurred: {why}");
        return Err(Status::new(Reason::InternalError, message).because("", "", why));
    }
    let resource = builtin::scale().ok_or_else(Status::no_such_path)?;
    Ok(reshaped(resource, paths.view(&object), form, true))
}

/// Appends a presented object. As a table it has one row, under headings that a watch sends only once.
pub(super) fn append_object(
    out: &mut Vec<u8>,
    kind: &Kind,
    entry: &Entry,
    form: Form,
    headings: bool,
) -> Result<(), Status> {
    if let Form::Whole = form {
        stored::append(out, entry, true);
        return Ok(());
    }
    let value = reshaped(&kind.resource, stored::decode(entry)?, form, headings);
    serde_json::to_writer(out, &value).map_err(failure::internal)
}

pub(super) fn reshaped(resource: &Resource, object: Value, form: Form, headings: bool) -> Value {
    match form {
        Form::Whole => object,
        Form::Metadata(api_version) => metadata_only(object, api_version),
        Form::Table(api_version, row_object) => json!({
            "kind": "Table", "apiVersion": api_version,
            "metadata": {"resourceVersion": object["metadata"]["resourceVersion"]},
            "columnDefinitions": headings.then(|| resource.strategy.columns()),
            "rows": [row(resource, object, api_version, row_object)],
        }),
    }
}

/// A list of presented objects.
pub(super) fn list(
    kind: Arc<Kind>,
    metadata: Value,
    entries: Vec<Arc<Entry>>,
    wanted: Wanted,
) -> Result<Response<Body>, Status> {
    let (head, items) = match wanted.form {
        Form::Whole => {
            (json!({"kind": kind.info().names.list_kind, "apiVersion": kind.api_version}), "items")
        }
        Form::Metadata(api_version) => {
            (json!({"kind": "PartialObjectMetadataList", "apiVersion": api_version}), "items")
        }
        Form::Table(api_version, _) => {
            let columns = kind.resource.strategy.columns();
            (json!({"kind": "Table", "apiVersion": api_version, "columnDefinitions": columns}), "rows")
        }
    };
    if entries.is_empty() && matches!(wanted.form, Form::Metadata(_)) {
        let mut list = head;
        (list["metadata"], list[items]) = (metadata, Value::Null);
        return Ok(value(&list, wanted.encoding));
    }
    if wanted.encoding == Encoding::Yaml && !entries.is_empty() {
        let mut head = head;
        head["metadata"] = metadata;
        let item = move |entry: Arc<Entry>| {
            let mut json = Vec::new();
            append_item(&mut json, &kind, &entry, wanted.form)?;
            Ok(codec::to_yaml(&Value::Array(vec![serde_json::from_slice(&json).map_err(failure::internal)?])))
        };
        let head = Ok::<_, Status>(format!("{}{items}:\n", codec::to_yaml(&head)));
        let pieces = std::iter::once(head).chain(entries.into_iter().map(item));
        return Ok(respond(YAML, Body::from_stream(futures_util::stream::iter(pieces))));
    }
    let mut head = head.to_string();
    head.pop();
    let head = format!(r#"{head},"metadata":{metadata},"{items}":["#).into_bytes();
    let is_small = entries.len() < 32;
    let chunks = Chunks { kind, form: wanted.form, entries: entries.into_iter(), pending: Some(head) };
    match wanted.encoding {
        Encoding::Json if !is_small => {
            Ok(respond(JSON, Body::from_stream(futures_util::stream::iter(chunks))))
        }
        encoding => encoded(chunks.collect::<Result<Vec<_>, _>>()?.concat(), encoding),
    }
}

fn append_item(out: &mut Vec<u8>, kind: &Kind, entry: &Entry, form: Form) -> Result<(), Status> {
    match form {
        // Kubernetes leaves the type out of a built-in kind's items.
        Form::Whole => stored::append(out, entry, !matches!(kind.origin, Origin::BuiltIn)),
        Form::Metadata(_) => append_object(out, kind, entry, form, false)?,
        Form::Table(api_version, row_object) => {
            let row = row(&kind.resource, stored::decode(entry)?, api_version, row_object);
            serde_json::to_writer(out, &row).map_err(failure::internal)?;
        }
    }
    Ok(())
}

struct Chunks {
    kind: Arc<Kind>,
    form: Form,
    entries: std::vec::IntoIter<Arc<Entry>>,
    /// What the next chunk starts with; `None` after the last.
    pending: Option<Vec<u8>>,
}

impl Chunks {
    fn fill(&mut self, mut chunk: Vec<u8>) -> Result<Bytes, Status> {
        chunk.reserve(CHUNK_BYTES + CHUNK_BYTES / 8);
        while let Some(entry) = self.entries.next() {
            append_item(&mut chunk, &self.kind, &entry, self.form)?;
            if self.entries.len() > 0 {
                chunk.push(b',');
            }
            if chunk.len() >= CHUNK_BYTES {
                self.pending = Some(Vec::new());
                return Ok(chunk.into());
            }
        }
        chunk.extend_from_slice(b"]}\n");
        Ok(chunk.into())
    }
}

impl Iterator for Chunks {
    type Item = Result<Bytes, Status>;

    fn next(&mut self) -> Option<Self::Item> {
        self.pending.take().map(|start| self.fill(start))
    }
}

fn metadata_only(mut object: Value, api_version: &str) -> Value {
    let mut partial = json!({"kind": "PartialObjectMetadata", "apiVersion": api_version});
    partial["metadata"] = object["metadata"].take();
    partial
}

fn row(resource: &Resource, object: Value, api_version: &str, row_object: RowObject) -> Value {
    let mut row = json!({"cells": resource.strategy.cells(&object, Timestamp::now())});
    row["object"] = match row_object {
        RowObject::None => Value::Null,
        RowObject::Metadata => metadata_only(object, api_version),
        RowObject::Whole => object,
    };
    row
}
