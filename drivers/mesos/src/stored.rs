//! The bytes of a stored object. This is part of the storage format.
//!
//! They are JSON without `resourceVersion`, which is the entry's revision, in a fixed order:
//! `{"apiVersion":…,"kind":…,"metadata":{"labels":{…},…},…}`. Nothing before the end of the labels can need
//! an escape, so a list selects by label and serves each object without parsing any.

use std::io::Write as _;

use bcs_model::json::ValueExt;
use bcs_model::status::Status;
use bcs_store::Entry;
use bytes::Bytes;
use memchr::{memchr, memchr_iter, memmem};
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::Value;

use crate::failure;
use crate::output::Output;
use crate::projection::{self, Projection};

const API_VERSION: &[u8] = br#"{"apiVersion":""#;
const METADATA: &[u8] = br#""metadata":{"#;
const LABELS: &[u8] = br#""labels":{"#;

/// Encodes a validated object.
pub(crate) fn encode(object: &Value) -> Result<Bytes, Status> {
    let mut bytes = Vec::with_capacity(2048);
    let ordered = Ordered { fields: object, first: &["apiVersion", "kind", "metadata"], is_root: true };
    serde_json::to_writer(&mut bytes, &ordered).map_err(failure::internal)?;
    // It will stay in memory for long, so it gets an allocation of its exact size.
    Ok(Bytes::copy_from_slice(&bytes))
}

/// The object, with its `resourceVersion`.
pub(crate) fn decode(entry: &Entry) -> Result<Value, Status> {
    let mut object = decode_body(&entry.body)?;
    object.set_at(&["metadata", "resourceVersion"], entry.revision.to_string());
    Ok(object)
}

/// The object, without a `resourceVersion`.
pub(crate) fn decode_body(body: &[u8]) -> Result<Value, Status> {
    serde_json::from_slice(body).map_err(failure::internal)
}

/// Some fields of the object. They do not include its `resourceVersion`.
pub(crate) fn project(entry: &Entry, projection: &Projection) -> Result<Value, Status> {
    projection.read(&entry.body).ok_or_else(|| damaged(entry))
}

/// Appends the object's JSON, with its `resourceVersion`. `with_type` includes its `apiVersion` and `kind`.
pub(crate) fn append(out: &mut Output, entry: &Entry, with_type: bool) {
    let (head, rest) = split(&entry.body);
    if with_type {
        out.push(head);
    } else {
        out.push("{");
        out.push(METADATA);
    }
    append_version(out, entry);
    out.share(&entry.body, rest);
}

/// Appends the field `metadata` with its value, which gets the object's `resourceVersion`.
pub(crate) fn append_metadata(out: &mut Output, entry: &Entry) -> Result<(), Status> {
    let opening_brace = split(&entry.body).0.len().saturating_sub(1);
    let metadata = projection::take_value(&mut &entry.body[opening_brace..]);
    let fields = metadata.and_then(|metadata| metadata.strip_prefix(b"{")).ok_or_else(|| damaged(entry))?;
    out.push(METADATA);
    append_version(out, entry);
    out.share(&entry.body, fields);
    Ok(())
}

fn append_version(out: &mut Output, entry: &Entry) {
    // Writing to memory cannot fail.
    let _ = write!(out, r#""resourceVersion":"{}","#, entry.revision);
}

fn damaged(entry: &Entry) -> Status {
    failure::internal(format!("{} is not a stored object", entry.key))
}

/// The start of the bodies of one kind at one version, up to the first field of their metadata.
pub(crate) fn head(api_version: &str, kind: &str) -> Vec<u8> {
    [API_VERSION, api_version.as_bytes(), br#"","kind":""#, kind.as_bytes(), br#"","#, METADATA].concat()
}

/// Whether the object was stored at this version.
pub(crate) fn has_api_version(body: &[u8], api_version: &str) -> bool {
    let rest = body.strip_prefix(API_VERSION).and_then(|rest| rest.strip_prefix(api_version.as_bytes()));
    rest.is_some_and(|rest| rest.starts_with(b"\""))
}

/// The object's labels with their values, read in place.
pub(crate) fn labels(body: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let rest = split(body).1.strip_prefix(LABELS).unwrap_or_default();
    let labels = &rest[..memchr(b'}', rest).unwrap_or(0)];
    // Between the quotes, names and values alternate.
    let mut strings = labels.split(|byte| *byte == b'"').skip(1).step_by(2);
    std::iter::from_fn(move || Some((strings.next()?, strings.next()?)))
}

/// The value of one of the object's labels.
pub(crate) fn label<'a>(body: &'a [u8], key: &str) -> Option<&'a str> {
    str::from_utf8(labels(body).find(|(name, _)| *name == key.as_bytes())?.1).ok()
}

/// False only if the object has no field of this name, at any depth. It saves parsing most objects.
pub(crate) fn may_have(body: &[u8], field: &str) -> bool {
    memmem::find(body, field.as_bytes()).is_some()
}

/// Whether the object's deletion has begun.
pub(crate) fn is_terminating(entry: &Entry) -> Result<bool, Status> {
    Ok(may_have(&entry.body, "deletionTimestamp") && decode(entry)?.is_terminating())
}

/// Splits a body after its second opening brace, which is the one that opens the metadata.
pub(crate) fn split(body: &[u8]) -> (&[u8], &[u8]) {
    body.split_at(memchr_iter(b'{', body).nth(1).map_or(0, |brace| brace + 1))
}

/// Serialises an object or its metadata, beginning with the fields named in `first`.
struct Ordered<'a> {
    fields: &'a Value,
    first: &'static [&'static str],
    is_root: bool,
}

impl Serialize for Ordered<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let first = self.first.iter().filter_map(|&name| Some((name, self.fields.get(name)?)));
        let others =
            self.fields.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value));
        let mut map = serializer.serialize_map(None)?;
        for (name, value) in first.chain(others.filter(|(name, _)| !self.first.contains(name))) {
            if self.is_root && name == "metadata" {
                map.serialize_entry(name, &Ordered { fields: value, first: &["labels"], is_root: false })?;
            } else if self.is_root || name != "resourceVersion" {
                map.serialize_entry(name, value)?;
            }
        }
        map.end()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn labels_and_version_are_found_whatever_else_the_object_holds() {
        let decoy = json!({"metadata": {"labels": {"a": "decoy", "z": "decoy"}}});
        let metadata = json!({"annotations": {"a": "{\"}"}, "labels": {"a": "b", "b": ""}, "name": "n"});
        let mut object = json!({"Aardvark": decoy, "apiVersion": "g/v1", "kind": "K", "metadata": metadata});
        object["metadata"]["resourceVersion"] = "7".into();
        let entry = Entry { key: "/g/ks/n".into(), revision: 7, body: encode(&object).unwrap() };

        assert_eq!(["a", "b", "z"].map(|key| label(&entry.body, key)), [Some("b"), Some(""), None]);
        assert_eq!(["g/v1", "g/v"].map(|version| has_api_version(&entry.body, version)), [true, false]);
        assert_eq!(split(&entry.body).0, head("g/v1", "K"));

        let mut out = Output::default();
        out.push("[");
        append(&mut out, &entry, true);
        out.push(",{");
        append_metadata(&mut out, &entry).unwrap();
        out.push("}]");
        let served: Value = serde_json::from_slice(&Vec::from_iter(out).concat()).unwrap();
        assert_eq!(served, json!([object, {"metadata": object["metadata"]}]));
    }
}
