//! The OpenAPI document of a cluster with many large definitions.

use bcs_tests::Api;
use reqwest::header::ACCEPT;
use serde_json::{Map, Value, json};

use super::tenant::Turn;
use crate::caller::{Caller, count_marks};
use crate::objects::{self, DEFINITIONS};

const KINDS: usize = 150;

pub(super) async fn store_definitions(admin: &Api) {
    let spec = large_schema();
    for number in 0..KINDS {
        admin.post(DEFINITIONS, &objects::definition_with(&format!("Kind{number}"), spec.clone())).await.ok();
    }
}

/// About 300 KB, most of it descriptions, as in the definitions that embed a Pod's template.
fn large_schema() -> Value {
    let object = |properties: Map<String, Value>| json!({"type": "object", "properties": properties});
    let description = "It says how the operator runs this part of the workload. ".repeat(3);
    let section = |section| {
        let text = json!({"type": "string", "description": description});
        object((0..35).map(|field| (format!("field{section}x{field}"), text.clone())).collect())
    };
    object((0..40).map(|number| (format!("section{number}"), section(number))).collect())
}

pub(super) async fn get(turn: &Turn<'_>) -> String {
    let get = async |caller: &Caller| {
        let request = caller.api.request("GET", "/openapi/v2").header(ACCEPT, "application/json");
        let schemas = count_marks(caller.open(request).await?, r#""field39x34":"#).await?;
        assert_eq!(schemas, KINDS, "schemas in the document");
        Some(())
    };
    turn.repeat(1, get).await
}
