//! What the benchmark writes, and how it checks what comes back.

use std::path::Path;
use std::sync::LazyLock;

use bcs_model::codec;
use bcs_model::json::ValueExt;
use bcs_tests::{Api, eventually};
use memchr::memmem;
use serde_json::{Value, json};

use crate::connection::Connection;
use crate::load::{self, Until};
use crate::marks::{self, Marks};

pub(crate) const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
pub(crate) const WIDGETS: &str = "/apis/bench.example.com/v1/namespaces/default/widgets";
pub(crate) const CONFIG_MAPS: &str = "/api/v1/namespaces/default/configmaps";
pub(crate) const ROUTES: &str = "/apis/gateway.networking.k8s.io/v1/namespaces/default/httproutes";

/// What kubectl accepts when it prints a list.
pub(crate) const TABLE: &str = "application/json;as=Table;v=v1;g=meta.k8s.io";

/// A kind whose schema has the usual checks: types, bounds, a pattern, an enum, a default and a keyed list.
pub(crate) fn definition(kind: &str) -> Value {
    let text = json!({"type": "string", "maxLength": 253});
    let port = json!({"type": "object", "required": ["name", "port"], "properties": {
        "name": {"type": "string", "pattern": "^[a-z][a-z0-9-]*$"},
        "port": {"type": "integer", "minimum": 1, "maximum": 65535},
        "protocol": {"type": "string", "enum": ["TCP", "UDP"], "default": "TCP"},
    }});
    let spec = json!({"type": "object", "required": ["image"], "properties": {
        "image": text, "note": text, "node": text, "counter": {"type": "integer", "minimum": 0},
        "env": {"type": "object", "additionalProperties": text},
        "ports": {"type": "array", "items": port, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]},
    }});
    let mut definition = definition_with(kind, spec);
    definition["spec"]["versions"][0]["selectableFields"] = json!([{"jsonPath": ".spec.node"}]);
    definition
}

/// A kind whose `spec` has this schema.
pub(crate) fn definition_with(kind: &str, spec: Value) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.bench.example.com")},
        "spec": {"group": "bench.example.com", "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [{
            "name": "v1", "served": true, "storage": true,
            "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}},
        }]},
    })
}

/// A widget of about 1.2 KB as served. Its `shard` label and its `node` field each have one of 100 values. Only an
/// update gives a `version`.
pub(crate) fn widget(name: &str, counter: usize, version: Option<u64>) -> String {
    static SPEC: LazyLock<String> = LazyLock::new(|| {
        let spec = json!({
            "image": "example.com/shop/checkout:2.41.7",
            "note": "Takes orders from the storefront and hands them to the warehouse, with retries.",
            "env": {"LOG_LEVEL": "info", "QUEUE": "amqp://orders.shop.svc:5672/checkout", "REGION": "ap-guangzhou"},
            "ports": [{"name": "http", "port": 8080}, {"name": "metrics", "port": 9090}],
        });
        // The opening brace is cut off, so that the counter can go in front of these fields.
        spec.to_string().split_off(1)
    });
    let version = match version {
        Some(version) => format!(r#""resourceVersion":"{version}","#),
        None => String::new(),
    };
    let spec = &*SPEC;
    let shard = counter % 100;
    format!(
        r#"{{"apiVersion":"bench.example.com/v1","kind":"Widget","metadata":{{"name":"{name}",{version}"labels":{{"app":"checkout","shard":"s{shard}"}}}},"spec":{{"counter":{counter},"node":"n{shard}",{spec}}}"#
    )
}

/// A route with several rules, matches and filters, so that many of the kind's CEL rules run.
pub(crate) fn route(name: &str, counter: usize) -> String {
    let rule = |path: &str| {
        json!({
            "matches": [
                {"path": {"type": "PathPrefix", "value": path}, "headers": [{"name": "x-canary", "value": "true"}]},
                {"path": {"type": "Exact", "value": format!("{path}/health")}, "method": "GET"},
            ],
            "filters": [{"type": "RequestHeaderModifier", "requestHeaderModifier": {"set": [{"name": "x-counter", "value": format!("n{counter}")}]}}],
            "backendRefs": [{"name": "blue", "port": 8080, "weight": 90}, {"name": "green", "port": 8080, "weight": 10}],
        })
    };
    let spec = json!({
        "parentRefs": [{"name": "edge", "sectionName": "https"}], "hostnames": ["shop.example.com"],
        "rules": [rule("/cart"), rule("/orders"), rule("/search")],
    });
    json!({"apiVersion": "gateway.networking.k8s.io/v1", "kind": "HTTPRoute", "metadata": {"name": name}, "spec": spec}).to_string()
}

pub(crate) async fn define_widgets(api: &Api) {
    define(api, &definition("Widget"), WIDGETS).await;
}

pub(crate) async fn define_routes(api: &Api, file: &Path) {
    let text = std::fs::read(bcs_tests::repository().join(file)).expect("read the HTTPRoute definition");
    define(api, &codec::yaml(&text).expect("a definition in YAML").value, ROUTES).await;
}

pub(crate) async fn define(api: &Api, definition: &Value, collection: &str) {
    api.post(DEFINITIONS, definition).await.ok();
    eventually(definition.name(), async || (api.get(collection).await.code == 200).then_some(())).await;
}

/// Creates the widgets `w{number}`, and returns how many a second.
pub(crate) async fn create_widgets(api: &Api, numbers: std::ops::Range<usize>) -> f64 {
    let create = async |connection: &mut Connection, call: load::Call| {
        create_widget(connection, "w", numbers.start + call.number).await;
    };
    load::rate(api, Until::Count(numbers.len()), create).await
}

pub(crate) async fn create_widget(connection: &mut Connection, prefix: &str, number: usize) {
    check_counter(
        &connection.post(WIDGETS, widget(&format!("{prefix}{number}"), number, None)).await,
        number,
    );
}

/// Reads `w{number}` as it was created.
pub(crate) async fn get_widget(connection: &mut Connection, number: usize) {
    check_counter(&connection.get(&format!("{WIDGETS}/w{number}")).await, number);
}

pub(crate) async fn patch_widget(connection: &mut Connection, number: usize, counter: usize) {
    let patch = format!(r#"{{"spec":{{"counter":{counter}}}}}"#);
    check_counter(&connection.merge(&format!("{WIDGETS}/w{number}"), patch).await, counter);
}

/// Deletes the widgets `{prefix}0`, `{prefix}1` and so on.
pub(crate) async fn delete_widgets(api: &Api, prefix: &str, count: usize) {
    let delete = async |connection: &mut Connection, load::Call { number, .. }| {
        let name = format!("{prefix}{number}");
        check_name(&connection.delete(&format!("{WIDGETS}/{name}")).await, &name);
    };
    load::rate(api, Until::Count(count), delete).await;
}

/// Reads a list as it arrives, and checks that it has this many objects.
pub(crate) async fn list_widgets(connection: &mut Connection, query: &str, expected: usize) {
    list_marked(connection, query, marks::OBJECT, expected).await;
}

/// Like [`list_widgets`], for a list in which each object shows as `mark`.
pub(crate) async fn list_marked(connection: &mut Connection, query: &str, mark: &str, expected: usize) {
    connection.stream(&format!("{WIDGETS}{query}")).await;
    let mut marks = Marks::new(mark);
    while connection.read_more(&mut marks.unread).await.expect("the rest of the list") {
        marks.count();
    }
    assert_eq!(marks.found, expected, "{mark} in the list {query}");
}

pub(crate) fn check_name(object: &[u8], name: &str) {
    let field = format!(r#""name":"{name}""#);
    assert!(memmem::find(object, field.as_bytes()).is_some(), "{name}: {}", object.escape_ascii());
}

pub(crate) fn counter(object: &[u8]) -> Option<usize> {
    number_after(object, marks::OBJECT.as_bytes())?.try_into().ok()
}

pub(crate) fn check_counter(object: &[u8], expected: usize) {
    // A large object would flood the terminal.
    let start = &object[..object.len().min(4096)];
    assert_eq!(counter(object), Some(expected), "{}", start.escape_ascii());
}

pub(crate) fn resource_version(object: &[u8]) -> u64 {
    number_after(object, br#""resourceVersion":""#).expect("a resourceVersion")
}

fn number_after(json: &[u8], key: &[u8]) -> Option<u64> {
    let digits = json[memmem::find(json, key)? + key.len()..].split(|byte| !byte.is_ascii_digit()).next()?;
    str::from_utf8(digits).ok()?.parse().ok()
}
