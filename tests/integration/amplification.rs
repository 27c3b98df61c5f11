//! Requests within the size limit whose handling, done naively, takes gigabytes, hours or the whole stack.

use bcs_model::json::ValueExt;
use bcs_tests::{Answer, Api, Gateway};
use serde_json::{Value, json};

use crate::widgets::{DEFINITION, DEFINITIONS, WIDGETS, at, definition, widget, with_widgets};

const MAPS: &str = "/api/v1/namespaces/team/configmaps";
const RESERVED: &str = "$serde_json::private::RawValue";

/// A cluster whose widgets have this schema for their `spec`.
async fn with_spec(schema: Value) -> (Gateway, Api) {
    let gateway = Gateway::start().await;
    let (api, _) = with_widgets(&gateway).await;
    redefine(&api, "spec", schema).await;
    (gateway, api)
}

async fn redefine(api: &Api, field: &str, schema: Value) {
    let path = format!("/spec/versions/0/schema/openAPIV3Schema/properties/{field}");
    let change = json!([{"op": "add", "path": path, "value": schema}]);
    patch(api, DEFINITION, "json-patch+json", &change).await.ok();
}

fn open() -> Value {
    json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

fn holding(spec: Value) -> Value {
    let mut object = widget("a", 1);
    object["spec"] = spec;
    object
}

fn numbered(count: usize, value: usize) -> Value {
    (0..count).map(|number| (number.to_string(), value)).collect()
}

async fn patch(api: &Api, path: &str, media_type: &str, body: &Value) -> Answer {
    Answer::to(
        api.request("PATCH", path).header("content-type", format!("application/{media_type}")).json(body),
    )
    .await
}

#[track_caller]
fn assert_refused(answer: Answer, code: u16, cause: &str) {
    assert!(answer.bytes.len() < 40 << 20, "{} bytes", answer.bytes.len());
    let message = answer.expect(code).str_at(&["message"]).to_owned();
    assert!(message.contains(cause), "{message:.2000}");
}

#[tokio::test]
async fn the_json_librarys_own_key_is_never_stored_or_followed() {
    let (_gateway, api) = with_spec(open()).await;
    assert_refused(api.post(WIDGETS, &holding(json!({RESERVED: 1}))).await, 400, "reserved");
    let yaml = api.request("POST", MAPS).header("content-type", "application/yaml");
    assert_refused(Answer::to(yaml.body(format!("data:\n  {RESERVED}: x"))).await, 400, "reserved");
    api.post(WIDGETS, &holding(json!({}))).await.ok();
    let add = json!([{"op": "add", "path": format!("/spec/{RESERVED}"), "value": "1"}]);
    assert_refused(patch(&api, &at("a"), "json-patch+json", &add).await, 422, "reserved");

    let nested = (0..200).fold("0".to_owned(), |inner, _| {
        let text = inner.replace('\\', "\\u005c").replace('"', "\\u0022");
        format!(r#"{}{{"{RESERVED}":"{text}"}}{}"#, "[".repeat(110), "]".repeat(110))
    });
    let entry = json!({"operation": "Apply", "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": {format!("v:{nested}"): {}}});
    api.post(MAPS, &json!({"metadata": {"name": "a", "managedFields": [entry]}})).await.ok();
    assert_refused(Answer::to(api.request("DELETE", &at("a")).body(nested)).await, 400, "nested");
    api.delete(&at("a")).await.ok();
}

#[tokio::test]
async fn the_deepest_object_can_be_written_back() {
    let (_gateway, api) = with_spec(open()).await;
    let nested = |levels| holding((0..levels).fold(json!(1), |inner, _| json!({"a": inner})));
    assert_refused(api.post(WIDGETS, &nested(100)).await, 400, "nested");
    let stored = api.post(WIDGETS, &nested(99)).await.ok();
    assert_eq!(api.put(&at("a"), &stored).await.ok(), stored);
}

#[tokio::test]
async fn many_faults_do_not_each_repeat_a_long_text() {
    let words = json!({"type": "array", "items": {"type": "string", "enum": ["x".repeat(100_000)]}});
    let closed = json!({"type": "object", "additionalProperties": {"type": "object"}});
    let fields = json!({"words": words, "closed": closed, "open": open()});
    let (_gateway, api) = with_spec(json!({"type": "object", "properties": fields})).await;
    let long = "k".repeat(1_000_000);

    let refusal = api.post(WIDGETS, &holding(json!({"words": vec!["y"; 500_000]}))).await;
    assert_eq!(refusal.body.items_at(&["details", "causes"]).len(), 1000);
    assert_refused(refusal, 422, "Unsupported value");
    let unknown = holding(json!({"closed": {&long: numbered(100_000, 0)}}));
    assert_refused(
        api.post(&format!("{WIDGETS}?fieldValidation=Strict"), &unknown).await,
        400,
        "unknown field",
    );
    let repeats = format!(r#"{{"{long}":{{{}"a":0}}}}"#, r#""a":0,"#.repeat(250_000));
    assert_refused(Answer::to(api.request("POST", MAPS).body(repeats)).await, 422, "name");

    let mut owners = vec![json!({"controller": true, "name": long})];
    owners.extend((0..35_000).map(|uid| json!({"controller": true, "uid": uid.to_string()})));
    assert_refused(api.post(MAPS, &json!({"metadata": {"ownerReferences": owners}})).await, 422, "Only one");

    for (manager, code) in [(1, 201), (2, 409)] {
        let object = holding(json!({"open": {&long[..500_000]: numbered(50_000, manager)}}));
        let path = format!("{}?fieldManager=m{manager}", at("a"));
        let answer = patch(&api, &path, "apply-patch+yaml", &object).await;
        assert!(answer.code == code && answer.bytes.len() < 4 << 20, "{}", answer.code);
    }
}

#[tokio::test]
async fn defaults_of_defaults_are_bounded() {
    let level = |items, _| json!({"type": "object", "properties": {"a": {"type": "array", "default": vec![json!({}); 10], "items": items}}});
    let (_gateway, api) = with_spec((0..10).fold(json!({"type": "object"}), level)).await;
    assert_refused(api.post(WIDGETS, &holding(json!({}))).await, 400, "its defaults come to more than");
}

#[tokio::test]
async fn an_object_that_gains_too_many_defaults_can_be_read_and_deleted() {
    let (_gateway, api) = with_spec(json!({"type": "array", "items": {"type": "object"}})).await;
    api.post(WIDGETS, &holding(vec![json!({}); 4000].into())).await.ok();
    let item =
        json!({"type": "object", "properties": {"a": {"type": "string", "default": "x".repeat(1000)}}});
    redefine(&api, "spec", json!({"type": "array", "items": item})).await;
    assert_eq!(api.get(WIDGETS).await.ok()["items"][0]["spec"].as_array().unwrap().len(), 4000);
    api.delete(&at("a")).await.ok();
}

#[tokio::test]
async fn a_long_key_is_cut_and_the_path_below_it_is_kept() {
    let (_gateway, api) = with_spec(open()).await;
    let value = json!({"type": "object", "properties": {"ready": {"type": "boolean"}}});
    redefine(&api, "status", json!({"type": "object", "additionalProperties": value})).await;
    api.post(WIDGETS, &holding(json!({}))).await.ok();
    let status = json!({"status": {"k".repeat(400): {"ready": 1}}});
    let refusal = api.merge(&format!("{}/status", at("a")), &status).await.expect(422);
    assert_eq!(refusal["details"]["causes"][0]["field"], format!("status.{}.ready", "k".repeat(320)));
}

#[tokio::test]
async fn a_wide_pattern_on_a_long_text_is_refused_unsearched() {
    let wide = format!("{}[xy]", "p*".repeat(12_500));
    let long = || holding("p".repeat(1_000_000).into());
    let (_gateway, api) = with_spec(json!({"type": "string", "pattern": wide})).await;
    assert_refused(api.post(WIDGETS, &long()).await, 422, "too much work");
    api.post(&format!("{WIDGETS}?dryRun=All"), &holding("ppx".into())).await.ok();

    redefine(&api, "spec", json!({"type": "string", "not": {"pattern": wide}})).await;
    assert_refused(api.post(WIDGETS, &long()).await, 422, "too much work");

    let rule = json!({"rule": "self.matches('p{1000}q{1000}r{1000}s{1000}')"});
    let checked = json!({"type": "string", "maxLength": 1_000_000, "x-kubernetes-validations": [rule]});
    redefine(&api, "spec", checked).await;
    assert_refused(api.post(WIDGETS, &long()).await, 422, "cost");
}

#[tokio::test]
async fn alternatives_do_not_each_keep_a_copy_of_a_long_list() {
    let branches = vec![json!({"enum": [[0]]}); 10_000];
    let (_gateway, api) =
        with_spec(json!({"type": "array", "items": {"type": "integer"}, "anyOf": branches})).await;
    assert_refused(api.post(WIDGETS, &holding(vec![1; 100_000].into())).await, 422, "too much work");
}

#[tokio::test]
async fn a_stored_object_that_is_too_costly_to_check_stays_writable_elsewhere() {
    let (_gateway, api) = with_spec(open()).await;
    api.post(WIDGETS, &holding(json!({"long": "p".repeat(1_000_000), "size": 1}))).await.ok();
    let wide = json!({"type": "string", "pattern": "p*".repeat(12_500)});
    let fields = json!({"long": wide, "size": {"type": "integer", "maximum": 5}});
    redefine(&api, "spec", json!({"type": "object", "properties": fields})).await;

    api.merge(&at("a"), &json!({"spec": {"size": 2}})).await.ok();
    assert_refused(api.merge(&at("a"), &json!({"spec": {"size": 6}})).await, 422, "spec.size");
    assert_refused(
        api.merge(&at("a"), &json!({"spec": {"long": "q".repeat(1_000_000)}})).await,
        422,
        "too much work",
    );
}

#[tokio::test]
async fn patterns_from_an_object_pay_for_their_size() {
    let mut patterns =
        json!({"type": "array", "maxItems": 5000, "items": {"type": "string", "maxLength": 20}});
    patterns["x-kubernetes-validations"] = json!([{"rule": "self.all(pattern, !'a'.matches(pattern))"}]);
    let (_gateway, api) = with_spec(patterns).await;
    let distinct = (0..5000).map(|number| format!(r"\pL{{500}}{number}")).collect();
    assert_refused(api.post(WIDGETS, &holding(distinct)).await, 422, "cost");
    // One pattern for a whole list is the ordinary use, and pays once.
    api.post(WIDGETS, &holding(vec![r"^[\pL\d]{2,63}$"; 5000].into())).await.ok();
}

#[tokio::test]
async fn a_definition_cannot_ask_for_endless_paths_or_names() {
    let gateway = Gateway::start().await;
    let api = gateway.cluster("local");
    let mut deep = definition();
    let mut named = definition();
    let scale =
        json!({"specReplicasPath": format!(".spec{}", ".a".repeat(100)), "statusReplicasPath": ".status.a"});
    deep["spec"]["versions"][0]["subresources"]["scale"] = scale;
    assert_refused(api.post(DEFINITIONS, &deep).await, 422, "more than 100 steps");
    named["spec"]["names"]["shortNames"] = (0..101).map(|number| format!("a{number}")).collect();
    assert_refused(api.post(DEFINITIONS, &named).await, 422, "at most 100 items");
}

#[tokio::test]
async fn long_lists_are_not_compared_item_by_item() {
    let (_gateway, api) = with_spec(open()).await;
    let finalizers = [vec!["a/a"; 200_000], vec!["a/b"; 200_000]].concat();
    api.post(MAPS, &json!({"metadata": {"name": "a", "finalizers": finalizers}})).await.ok();
    api.delete(&format!("{MAPS}/a")).await.ok();
    api.merge(&format!("{MAPS}/a"), &json!({"data": {"a": "b"}})).await.ok();

    let pods = "/api/v1/namespaces/team/pods";
    let container = json!({"name": "a", "image": "a"});
    api.post(pods, &json!({"metadata": {"name": "a"}, "spec": {"containers": [container]}})).await.ok();
    let repeated = json!({"spec": {"containers": vec![container; 101]}});
    assert_refused(
        patch(&api, &format!("{pods}/a"), "strategic-merge-patch+json", &repeated).await,
        400,
        "100 times",
    );
}
