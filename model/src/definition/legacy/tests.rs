use super::*;

fn definition(api_version: &str, mut spec: Value) -> Value {
    spec["group"] = json!("example.com");
    spec["names"] = json!({"plural": "widgets", "kind": "Widget"});
    let metadata = json!({"name": "widgets.example.com"});
    json!({"apiVersion": api_version, "kind": KIND.name, "metadata": metadata, "spec": spec})
}

fn upgraded(spec: Value) -> (Value, Vec<String>) {
    let mut definition = definition(BCS, spec);
    let warnings = upgrade(&mut definition).unwrap();
    (definition, warnings)
}

fn refusal(mut definition: Value) -> String {
    upgrade(&mut definition).unwrap_err().message
}

#[test]
fn a_bare_version_becomes_an_open_object() {
    let schema = json!({"openAPIV3Schema": {"type": "object", KEEP_UNKNOWN: true}});
    let versions = json!([{"name": "v2", "served": true, "storage": true, "schema": schema}]);
    let expected = definition(CURRENT, json!({"scope": "Namespaced", "versions": versions}));
    assert_eq!(upgraded(json!({"version": "v2"})), (expected, vec![]));
}

#[test]
fn shared_settings_move_into_every_version() {
    let (definition, _) = upgraded(json!({
        "versions": [{"name": "v1"}, {"name": "v2"}],
        "subresources": {"status": {}},
        "additionalPrinterColumns": [{"name": "Size", "JSONPath": ".spec.size"}],
        "conversion": {"strategy": "Webhook", "webhookClientConfig": {"url": "https://example.com"}},
    }));
    let spec = &definition["spec"];
    for version in [&spec["versions"][0], &spec["versions"][1]] {
        assert_eq!(version["subresources"], json!({"status": {}}));
        assert_eq!(version["additionalPrinterColumns"], json!([{"name": "Size", "jsonPath": ".spec.size"}]));
    }
    assert_eq!(spec.get("subresources"), None);
    assert_eq!(spec["conversion"]["webhook"]["clientConfig"]["url"], "https://example.com");
}

#[test]
fn schemas_keep_unknown_fields_at_every_level() {
    let (definition, warnings) = upgraded(json!({"version": "v1", "validation": {"openAPIV3Schema": {
        "properties": {
            "metadata": {"type": "object"},
            "labels": {"type": "object", "additionalProperties": {"type": "object"}},
            "ports": {"items": {"properties": {"weight": {"type": "uint"}, "anything": {}}}},
        },
    }}}));
    let port = json!({"weight": {"type": "integer"}, "anything": {KEEP_UNKNOWN: true}});
    let expected = json!({"type": "object", KEEP_UNKNOWN: true, "properties": {
        "metadata": {"type": "object"},
        "labels": {"type": "object", "additionalProperties": {"type": "object", KEEP_UNKNOWN: true}},
        "ports": {"type": "array", "items": {"type": "object", KEEP_UNKNOWN: true, "properties": port}},
    }});
    assert_eq!(definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"], expected);
    assert!(matches!(&warnings[..], [only] if only.contains("[ports].items.properties[weight].type")));
}

#[test]
fn a_presented_definition_comes_back_unchanged() {
    let version = |name, schema| json!({"name": name, "schema": {"openAPIV3Schema": schema}});
    let closed = version("v1", json!({"type": "object", "properties": {"spec": {"type": "object"}}}));
    let untyped = version("v2", json!({KEEP_UNKNOWN: true}));
    let current = definition(CURRENT, json!({"scope": "Cluster", "versions": [closed, untyped]}));
    let mut shown = current.clone();
    present(&mut shown);
    assert_eq!((&shown["apiVersion"], &shown["spec"]["version"]), (&json!("v4"), &json!("v1")));
    assert_eq!((upgrade(&mut shown), shown), (Ok(vec![]), current));
}

#[test]
fn a_wrong_name_is_refused_with_the_right_one() {
    for api_version in [BCS, CURRENT] {
        let mut misnamed = definition(api_version, json!({"version": "v1"}));
        misnamed["metadata"]["name"] = json!("widget.example.com");
        assert!(refusal(misnamed).contains("must be \"widgets.example.com\""));
    }
}

#[test]
fn settings_that_contradict_each_other_are_refused() {
    let unlisted = json!({"version": "v2", "versions": [{"name": "v1"}]});
    assert!(refusal(definition(BCS, unlisted)).contains("must be one of spec.versions"));
    let twice = json!({"validation": {}, "versions": [{"name": "v1", "schema": {"openAPIV3Schema": {}}}]});
    assert!(refusal(definition(BCS, twice)).contains("differs from spec.validation"));
}

#[test]
fn a_setting_is_not_copied_into_versions_without_bound() {
    let validation = json!({"openAPIV3Schema": {"description": "x".repeat(100_000)}});
    let spec = json!({"validation": validation, "versions": vec![json!({"name": "v1"}); 10_000]});
    assert_eq!(upgrade(&mut definition(BCS, spec)).unwrap_err().code, 413);
}
