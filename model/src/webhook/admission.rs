//! Asking one admission webhook about one write.

use serde::Deserialize;
use serde_json::Value;

use super::envelope::Envelope;
use super::{Question, Webhook};
use crate::field::Path;
use crate::json::ValueExt;
use crate::resource::{Resource, ResourceInfo};
use crate::status::{Reason, Status};
use crate::{codec, meta, patch};

/// One call to a webhook.
pub struct Review<'a> {
    webhook: &'a Webhook,
    envelope: Envelope<'a>,
}

/// What a webhook made of a write.
#[derive(Debug, Default)]
pub struct Verdict {
    /// For the caller, whether or not the write goes ahead.
    pub warnings: Vec<String>,
    /// Why the write may not go ahead.
    pub refusal: Option<Status>,
    /// The operations of a JSON patch.
    pub patch: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Response {
    allowed: Option<bool>,
    #[serde(default)]
    status: Value,
    patch: Option<String>,
    patch_type: Option<String>,
    warnings: Option<Vec<String>>,
}

impl<'a> Review<'a> {
    /// A call that `uid` tells from all others.
    pub fn new(webhook: &'a Webhook, uid: &'a str) -> Self {
        let versions = &webhook.admission_review_versions;
        Self { webhook, envelope: Envelope::new("admission.k8s.io", "AdmissionReview", versions, uid) }
    }

    /// The request's body. The objects are at `version`, and one that does not exist is null.
    pub fn body(&self, question: &Question, version: &ResourceInfo, [object, old]: [&Value; 2]) -> String {
        let mut request = question.request(version);
        (request["object"], request["oldObject"]) = (object.clone(), old.clone());
        self.envelope.seal(request)
    }

    /// Reads the answer. An error here is one that the failure policy decides on.
    pub fn verdict(&self, answer: &[u8]) -> Result<Verdict, String> {
        let response: Response = self.envelope.open(answer)?;
        let encoded = response.patch.unwrap_or_default();
        let is_strict = self.envelope.is_strict();
        match (self.webhook.mutates, encoded.is_empty(), response.patch_type.as_deref()) {
            _ if !is_strict => {}
            (_, true, None) | (true, false, Some("JSONPatch")) => {}
            (true, ..) => return Err("a patch and the patchType JSONPatch must come together".into()),
            (false, ..) => return Err("a validating webhook may not return a patch".into()),
        }
        let mut verdict = Verdict { warnings: response.warnings.unwrap_or_default(), ..Verdict::default() };
        if response.allowed != Some(true) {
            verdict.refusal = Some(self.denial(&response.status));
        } else if self.webhook.mutates && !encoded.is_empty() {
            verdict.patch = operations(&encoded).ok_or("response.patch is not a JSON patch in base64")?;
        }
        Ok(verdict)
    }

    fn denial(&self, given: &Value) -> Status {
        let denied = format!("admission webhook {:?} denied the request", self.webhook.name);
        let message = match [given.str_at(&["message"]), given.str_at(&["reason"])] {
            ["", ""] => format!("{denied} without explanation"),
            ["", why] | [why, _] => format!("{denied}: {why}"),
        };
        let status = Status::deserialize(given).unwrap_or_default();
        Status { code: if (400..600).contains(&status.code) { status.code } else { 400 }, message, ..status }
    }
}

fn operations(encoded: &str) -> Option<Vec<Value>> {
    match codec::json(&codec::base64(encoded)?).ok()?.value {
        Value::Null => Some(Vec::new()),
        Value::Array(operations) => operations.iter().all(Value::is_object).then_some(operations),
        _ => None,
    }
}

/// Applies a webhook's patch, and defaults the result as an object of `resource`. A custom object is not
/// pruned yet: what is unknown at this version may be known at the request's.
pub fn patched(resource: &Resource, object: &Value, operations: Vec<Value>) -> Result<Value, String> {
    if object.is_null() {
        return Err("a delete has no object to change".into());
    }
    let mut patched = object.clone();
    patch::json(&mut patched, &operations.into()).map_err(|status| status.message)?;
    if ["apiVersion", "kind"].iter().any(|name| patched[name] != object[name]) {
        return Err("it changes the apiVersion or the kind".into());
    }
    codec::check_keys(&patched)?;
    if codec::depth(&patched) > codec::depth(object).max(codec::MAX_DEPTH) {
        return Err(format!("the result nests more than {} deep", codec::MAX_DEPTH));
    }
    meta::coerce(patched.make_object().entry("metadata").or_insert(Value::Null), &Path::new("metadata"))?;
    resource.strategy.default_applied(&mut patched)?;
    Ok(patched)
}

/// The answer to a write that a webhook's fault has stopped.
pub fn failure(why: String) -> Status {
    Status::new(Reason::InternalError, format!("Internal error occurred: {why}")).because("", "", why)
}
