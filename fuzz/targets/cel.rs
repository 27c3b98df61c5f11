//! A CEL expression, parsed, checked and run: first without types, and then as a CRD's rule with its cost estimate.

#![no_main]

use std::sync::Arc;

use bcs_model::cel::{self, Validator};
use bcs_model::field::Path;
use bcs_model::schema::Schema;
use serde_json::json;

libfuzzer_sys::fuzz_target!(|source: &str| {
    // These are the fields that the conformance cases' rules read.
    let object = json!({
        "text": "héllo wörld", "count": 7, "ratio": 2.5, "flag": true, "port": 80, "share": "50%",
        "numbers": [3, 1, i64::MIN], "words": ["a", "", "a"], "labels": {"app": "web"}, "owner": {"name": "ann"},
    });
    if cel::try_condition(source, &object).is_none() {
        return;
    }

    let text = json!({"type": "string", "maxLength": 40});
    let schema = json!({
        "type": "object",
        "x-kubernetes-validations": [{"rule": source}],
        "properties": {
            "text": text, "missing": text,
            "count": {"type": "integer"}, "ratio": {"type": "number"}, "flag": {"type": "boolean"},
            "port": {"x-kubernetes-int-or-string": true}, "share": {"x-kubernetes-int-or-string": true},
            "numbers": {"type": "array", "items": {"type": "integer"}},
            "words": {"type": "array", "maxItems": 9, "items": text},
            "labels": {"type": "object", "maxProperties": 9, "additionalProperties": text},
            "owner": {"type": "object", "properties": {"name": text, "age": {"type": "integer"}}},
        },
    });
    let schema = Arc::new(Schema::parse(&schema).unwrap());
    if cel::check(&schema, &Path::Root, &[]).is_empty() {
        Validator::compile(&schema).unwrap().validate(&object, Some(&json!({"count": 6})), &Path::Root);
    }
});
