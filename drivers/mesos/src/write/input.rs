//! A request's body, and what its media type says it is.

use bcs_model::codec::{self, Decoded};
use bcs_model::protobuf;
use bcs_model::status::{Reason, Status};
use bytes::Bytes;
use serde_json::Value;

const JSON: &str = "application/json";
const YAML: &str = "application/yaml";
const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";

const JSON_PATCH: &str = "application/json-patch+json";
const MERGE_PATCH: &str = "application/merge-patch+json";
const APPLY_PATCH: &str = "application/apply-patch+yaml";
const STRATEGIC_PATCH: &str = "application/strategic-merge-patch+json";

/// It can spell any word so that a search of the bytes does not find it.
const UNICODE_ESCAPE: &str = r"\u";

/// A request's body, not yet decoded.
pub(crate) struct Input {
    /// The `Content-Type` without its parameters, in lower case. A whole object without one is read as JSON.
    pub media_type: String,
    pub bytes: Bytes,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PatchType {
    Json,
    Merge,
    Strategic,
    Apply,
}

impl Input {
    pub(crate) fn json(object: &Value) -> Self {
        Self { media_type: JSON.into(), bytes: object.to_string().into() }
    }

    /// The body, if it is a whole object in JSON.
    pub(super) fn as_json(&self) -> Option<&[u8]> {
        if ["", JSON].contains(&self.media_type.as_str()) { Some(&self.bytes) } else { None }
    }

    /// Whether a patch with this body is a server-side apply.
    pub(crate) fn is_apply(&self) -> bool {
        self.media_type == APPLY_PATCH
    }

    /// Whether the body may stand for far more than its size, through YAML's aliases or a JSON patch's copies.
    pub(super) fn may_expand(&self) -> bool {
        match self.media_type.as_str() {
            YAML | APPLY_PATCH => self.holds("&") && self.holds("*"),
            JSON_PATCH => self.holds("from") || self.holds(UNICODE_ESCAPE),
            _ => false,
        }
    }

    /// Whether a patch may depend on the object's `resourceVersion`, or may be exempt from the quota. The patches in a
    /// group see no final version, and the quota refuses them all together.
    pub(super) fn must_commit_alone(&self) -> bool {
        ["resourceVersion", "finalizers", UNICODE_ESCAPE].iter().any(|text| self.holds(text))
            || self.may_expand()
    }

    fn holds(&self, text: &str) -> bool {
        memchr::memmem::find(&self.bytes, text.as_bytes()).is_some()
    }

    /// The body as a whole object. Only built-in kinds have a protobuf form.
    pub(crate) fn object(&self, built_in: bool) -> Result<Decoded, Status> {
        match self.media_type.as_str() {
            "" | JSON => codec::json(&self.bytes).map_err(|error| unreadable("JSON", error)),
            YAML => codec::yaml(&self.bytes).map_err(|error| unreadable("YAML", error)),
            PROTOBUF if built_in => {
                let value = protobuf::decode(&self.bytes).map_err(|error| unreadable("protobuf", error))?;
                Ok(Decoded { value, duplicates: Vec::new() })
            }
            _ if built_in => Err(unsupported(&[JSON, YAML, PROTOBUF])),
            _ => Err(unsupported(&[JSON, YAML])),
        }
    }

    /// Only built-in kinds have the merge keys that a strategic patch needs.
    pub(super) fn patch_type(&self, built_in: bool) -> Result<PatchType, Status> {
        match self.media_type.as_str() {
            JSON_PATCH => Ok(PatchType::Json),
            MERGE_PATCH => Ok(PatchType::Merge),
            APPLY_PATCH => Ok(PatchType::Apply),
            STRATEGIC_PATCH if built_in => Ok(PatchType::Strategic),
            _ if built_in => Err(unsupported(&[JSON_PATCH, MERGE_PATCH, APPLY_PATCH, STRATEGIC_PATCH])),
            _ => Err(unsupported(&[JSON_PATCH, MERGE_PATCH, APPLY_PATCH])),
        }
    }

    pub(super) fn patch(&self) -> Result<Decoded, Status> {
        if self.is_apply() {
            codec::yaml(&self.bytes).map_err(|error| unreadable("YAML", error))
        } else {
            codec::json(&self.bytes).map_err(|error| unreadable("JSON", error))
        }
    }
}

fn unreadable(format: &str, cause: impl std::fmt::Display) -> Status {
    Status::bad_request(format!("the body cannot be read as {format}: {cause}"))
}

fn unsupported(accepted: &[&str]) -> Status {
    let accepted = accepted.join(", ");
    let message = format!(
        "the body of the request was in an unknown format - accepted media types include: {accepted}"
    );
    Status::new(Reason::UnsupportedMediaType, message)
}
