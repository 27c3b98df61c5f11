//! The webhook behind `$webhook`. The path picks what it does.

use axum::routing::{MethodRouter, post};
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, Engine};
use bcs_model::json::ValueExt;
use serde_json::{Value, json};

pub(super) fn routes() -> Router {
    Router::new()
        .route("/allow", review(|_| json!({"allowed": true})))
        .route("/deny", review(|_| json!({"allowed": false, "status": {"message": "not today"}})))
        .route("/annotate", review(annotate))
        .route("/convert", review(convert))
}

/// Answers an AdmissionReview or a ConversionReview with what `respond` makes of its request.
fn review(respond: fn(&Value) -> Value) -> MethodRouter {
    post(async move |Json(review): Json<Value>| {
        let mut response = respond(&review["request"]);
        response["uid"] = review["request"]["uid"].clone();
        Json(json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response}))
    })
}

/// Leaves the operation in an annotation.
fn annotate(request: &Value) -> Value {
    let patch =
        json!([{"op": "add", "path": "/metadata/annotations", "value": {"seen": request["operation"]}}]);
    json!({"allowed": true, "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(patch.to_string())})
}

/// Moves `spec.v1` to `spec.v2` and so on: each version keeps its value under its own name.
fn convert(request: &Value) -> Value {
    let version = |api_version: &str| api_version.rsplit('/').next().unwrap_or_default().to_owned();
    let wanted = request.str_at(&["desiredAPIVersion"]);
    let mut objects = request.items_at(&["objects"]).to_vec();
    for object in &mut objects {
        let value = object.remove_at(&["spec", &version(object.str_at(&["apiVersion"]))]);
        object.put_at(&["spec", &version(wanted)], value.as_ref());
        object["apiVersion"] = wanted.into();
    }
    json!({"convertedObjects": objects, "result": {"status": "Success"}})
}
