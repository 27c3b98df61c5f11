//! Objects as response bodies, in the form that the caller asked for.

use axum::body::Body;
use bcs_model::accept::{Encoding, RowObject};
use bcs_model::json::ValueExt;
use bcs_model::resource::{Part, Resource, ScalePaths};
use bcs_model::status::{Reason, Status};
use bcs_model::{builtin, codec};
use bcs_store::Entry;
use http::Response;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::accept::{Form, Wanted};
use super::respond;
use crate::key::Key;
use crate::kind::{Kind, Served, Use};
use crate::output::Output;
use crate::{cost, failure, stored};

pub(super) const JSON: &str = "application/json";
pub(super) const YAML: &str = "application/yaml";

pub(super) fn text(value: &Value, encoding: Encoding) -> String {
    match encoding {
        Encoding::Json => format!("{value}\n"),
        Encoding::Yaml => codec::to_yaml(value),
    }
}

fn media_type(encoding: Encoding) -> &'static str {
    if encoding == Encoding::Json { JSON } else { YAML }
}

pub(super) fn value(value: &Value, encoding: Encoding) -> Response<Body> {
    respond(media_type(encoding), text(value, encoding))
}

/// The JSON that a function writes, as a value.
pub(super) fn parsed(write: impl FnOnce(&mut Output) -> Result<(), Status>) -> Result<Value, Status> {
    let mut json = Output::default();
    write(&mut json)?;
    serde_json::from_slice(&Vec::from_iter(json).concat()).map_err(failure::internal)
}

/// What [`object`] will do with an object.
pub(super) fn purpose(part: Part, wanted: Wanted) -> Use {
    if part.is_scale() { Use::Parse } else { wanted.purpose() }
}

/// One object, or its `Scale`.
pub(super) fn object(
    kind: &Kind,
    Served { entry, room }: Served,
    part: Part,
    wanted: Wanted,
) -> Result<Response<Body>, Status> {
    if part.is_scale()
        && let Some(paths) = &kind.info().scale
    {
        return Ok(value(&scale(paths, &entry, wanted.form)?, wanted.encoding));
    }
    let mut out = Output::default();
    if wanted.encoding == Encoding::Json {
        out.expect(entry.body.len().min(cost::LARGE_BYTES) + 48);
        append_object(&mut out, kind, &entry, wanted.form, true)?;
        out.push("\n");
    } else {
        out.push(codec::to_yaml(&parsed(|json| append_object(json, kind, &entry, wanted.form, true))?));
    }
    out.keep(room);
    Ok(respond(media_type(wanted.encoding), out.into_body()))
}

/// An object that only a dry run has created, and that therefore has no `resourceVersion`.
pub(super) async fn unstored_object(
    kind: &Kind,
    body: &[u8],
    wanted: Wanted,
) -> Result<Response<Body>, Status> {
    let room = cost::reserve(&[body]).await?;
    cost::before_parsing(body).await?;
    let object = kind.to_served(stored::decode_body(body)?).await?;
    let mut out = Output::default();
    out.push(text(&reshaped(&kind.resource, object, wanted.form, true), wanted.encoding));
    out.keep(room);
    Ok(respond(media_type(wanted.encoding), out.into_body()))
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

/// Appends a served object. As a table it has one row, under headings that a watch sends only once.
pub(super) fn append_object(
    out: &mut Output,
    kind: &Kind,
    entry: &Entry,
    form: Form,
    headings: bool,
) -> Result<(), Status> {
    match form {
        Form::Whole => stored::append(out, entry, true),
        Form::Metadata(api_version) => append_metadata(out, entry, api_version)?,
        Form::Table(api_version, row_object) => {
            let mut table =
                table_head(&kind.resource, entry.revision.to_string().into(), api_version, headings)
                    .to_string();
            // The rows take the place of the closing brace.
            table.pop();
            out.push(table + r#","rows":["#);
            append_row(out, kind, entry, api_version, row_object, Timestamp::now())?;
            out.push("]}");
        }
    }
    Ok(())
}

/// Appends a served object's metadata, as a `PartialObjectMetadata`.
pub(super) fn append_metadata(out: &mut Output, entry: &Entry, api_version: &str) -> Result<(), Status> {
    for text in [r#"{"apiVersion":""#, api_version, r#"","kind":"PartialObjectMetadata","#] {
        out.push(text);
    }
    stored::append_metadata(out, entry)?;
    out.push("}");
    Ok(())
}

/// Appends a served object's row in a table. Only the fields that its cells need are parsed.
pub(super) fn append_row(
    out: &mut Output,
    kind: &Kind,
    entry: &Entry,
    api_version: &str,
    row_object: RowObject,
    now: Timestamp,
) -> Result<(), Status> {
    let mut sources = stored::project(entry, &kind.cell_sources)?;
    if let Some(key) = Key::parse(&entry.key) {
        sources.set_at(&["metadata", "name"], key.name);
    }
    if kind.prints_version {
        sources.set_at(&["metadata", "resourceVersion"], entry.revision.to_string());
    }
    out.push(r#"{"cells":"#);
    serde_json::to_writer(&mut *out, &kind.resource.strategy.cells(&sources, now))
        .map_err(failure::internal)?;
    out.push(r#","object":"#);
    match row_object {
        RowObject::None => out.push("null"),
        RowObject::Metadata => append_metadata(out, entry, api_version)?,
        RowObject::Whole => stored::append(out, entry, true),
    }
    out.push("}");
    Ok(())
}

/// A table of one object, without its row.
fn table_head(resource: &Resource, version: Value, api_version: &str, headings: bool) -> Value {
    json!({
        "kind": "Table", "apiVersion": api_version, "metadata": {"resourceVersion": version},
        "columnDefinitions": if headings { Some(resource.strategy.columns()) } else { None },
    })
}

/// An object that is not stored: whole, as its metadata alone, or as a table of one row.
pub(super) fn reshaped(resource: &Resource, object: Value, form: Form, headings: bool) -> Value {
    match form {
        Form::Whole => object,
        Form::Metadata(api_version) => metadata_only(object, api_version),
        Form::Table(api_version, row_object) => {
            let mut table =
                table_head(resource, object["metadata"]["resourceVersion"].clone(), api_version, headings);
            table["rows"] = vec![row(resource, object, api_version, row_object)].into();
            table
        }
    }
}

fn metadata_only(mut object: Value, api_version: &str) -> Value {
    let mut partial = json!({"kind": "PartialObjectMetadata", "apiVersion": api_version});
    partial["metadata"] = object["metadata"].take();
    partial
}

/// The object's row in a table.
fn row(resource: &Resource, object: Value, api_version: &str, row_object: RowObject) -> Value {
    let mut row = json!({"cells": resource.strategy.cells(&object, Timestamp::now())});
    row["object"] = match row_object {
        RowObject::None => Value::Null,
        RowObject::Metadata => metadata_only(object, api_version),
        RowObject::Whole => object,
    };
    row
}
