//! What holds of any document. That kubectl reads them is shown by the integration tests.

use serde_json::{Value, json};

use super::{Builder, Format};
use crate::builtin;
use crate::resource::{Names, ResourceInfo, ScalePaths};

type Described<'a> = (&'a ResourceInfo, &'a Value);

fn build(format: Format, resources: &[Described]) -> Vec<u8> {
    let mut builder = Builder::new(format);
    for (info, schema) in resources {
        if info.built_in { builder.add_built_in(info) } else { builder.add(info, (*schema).clone()) }
    }
    builder.finish().concat()
}

fn parsed(format: Format, resources: &[Described]) -> Value {
    let bytes = build(format, resources);
    let document: Value = serde_json::from_slice(&bytes).unwrap();
    assert!(document.to_string().as_bytes() == bytes, "the keys are not sorted and distinct");
    document
}

fn nodes<'a>(value: &'a Value, found: &mut Vec<&'a Value>) {
    found.push(value);
    value.as_array().into_iter().flatten().for_each(|item| nodes(item, found));
    value.as_object().into_iter().flatten().for_each(|(_, field)| nodes(field, found));
}

fn check(resources: &[Described]) {
    let v2 = parsed(Format::V2Json, resources);
    let v3 = parsed(Format::V3, resources);
    for document in [&v2, &v3] {
        let mut all = Vec::new();
        nodes(document, &mut all);
        for reference in all.iter().filter_map(|node| node["$ref"].as_str()) {
            assert!(document.pointer(&reference[1..]).is_some(), "{reference} names nothing");
        }
    }
    // One such node makes kubectl reject the document, and so every file of every kind.
    let mut all = Vec::new();
    nodes(&v2["definitions"], &mut all);
    for node in all {
        assert!(node["type"] != "array" || node["items"].is_object(), "{node}");
        assert!(node.get("nullable").is_none() && node.get("anyOf").is_none(), "{node}");
    }
}

fn random_schema(random: &mut fastrand::Rng, depth: u32) -> Value {
    let mut child = || random_schema(&mut random.fork(), depth + 1);
    let choices = match depth {
        0..3 => vec![
            json!({"type": "array", "items": child()}),
            json!({"type": "object", "additionalProperties": child()}),
            json!({"type": "object", "required": ["a"], "properties": {"a": child(), "b": child()}}),
        ],
        _ => vec![json!({"type": "string"}), json!({"x-kubernetes-int-or-string": true})],
    };
    let mut schema = random.choice(choices).unwrap();
    for flag in ["nullable", "x-kubernetes-preserve-unknown-fields", "x-kubernetes-embedded-resource"] {
        if random.u8(..6) == 0 {
            schema[flag] = true.into();
        }
    }
    schema
}

#[test]
fn any_custom_kind_gives_documents_that_kubectl_can_parse() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..50 {
        let info = ResourceInfo {
            group: "example.com".into(),
            version: "v1".into(),
            names: Names { plural: "widgets".into(), kind: "Widget".into(), ..Names::default() },
            namespaced: random.bool(),
            scale: random.bool().then(ScalePaths::default),
            ..ResourceInfo::default()
        };
        check(&[(&info, &json!({"type": "object", "properties": {"spec": random_schema(&mut random, 0)}}))]);
    }
}

#[test]
fn a_document_may_have_no_resources() {
    check(&[]);
}

#[test]
fn order_matters_only_between_resources_of_one_name() {
    let custom = |position: usize| ResourceInfo { built_in: false, ..builtin::infos()[position].clone() };
    let (first, second) = (&custom(0), &custom(1));
    let old = json!({"description": "old"});
    let new = json!({"description": "new"});
    for format in [Format::V2Json, Format::V2Protobuf, Format::V3] {
        let replaced = build(format, &[(first, &old), (second, &old), (first, &new)]);
        assert!(replaced == build(format, &[(second, &old), (first, &new)]), "{format:?}");
        assert!(replaced != build(format, &[(second, &old), (first, &old)]), "{format:?}");
    }
}

#[test]
fn the_built_in_kinds_give_documents_that_kubectl_can_parse() {
    check(&builtin::infos().iter().map(|info| (info, &Value::Null)).collect::<Vec<_>>());
}
