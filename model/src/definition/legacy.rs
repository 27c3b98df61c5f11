//! The older forms of a definition: BCS's `v4` and `apiextensions.k8s.io/v1beta1`.
//!
//! Both have the same fields. They are converted at the door, so no driver ever sees them.

use serde_json::{Value, json};

use crate::field::{FieldError, Path};
use crate::json::{Object, ValueExt};
use crate::status::{Qualified, Status};

const KIND: Qualified = Qualified { group: "apiextensions.k8s.io", name: "CustomResourceDefinition" };
const CURRENT: &str = "apiextensions.k8s.io/v1";
const BCS: &str = "v4";
const KEEP_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";
const INT_OR_STRING: &str = "x-kubernetes-int-or-string";

/// Settings that once applied to every version: their names in `spec`, and in a version.
const SHARED: [(&str, &str); 4] = [
    ("validation", "schema"),
    ("subresources", "subresources"),
    ("additionalPrinterColumns", "additionalPrinterColumns"),
    ("selectableFields", "selectableFields"),
];

/// Whether an object is a definition, in any of the forms that [`upgrade`] takes.
pub fn is_definition(object: &Value) -> bool {
    object.str_at(&["kind"]) == KIND.name && (object.str_at(&["apiVersion"]) == CURRENT || is_old(object))
}

fn is_old(definition: &Value) -> bool {
    matches!(definition.str_at(&["apiVersion"]), BCS | "apiextensions.k8s.io/v1beta1")
}

/// Converts an older definition to `apiextensions.k8s.io/v1`, and returns warnings for its author.
///
/// A definition in any form is refused, with the right name, unless it is called `<plural>.<group>`.
/// Other faults are left for the driver to find.
pub fn upgrade(definition: &mut Value) -> Result<Vec<String>, Status> {
    let mut errors = Vec::from_iter(check_name(definition));
    let mut warnings = Vec::new();
    if is_old(definition) {
        definition.set_at(&["apiVersion"], CURRENT);
        if let Some(spec) = definition.get_mut("spec").and_then(Value::as_object_mut) {
            upgrade_spec(spec, &mut errors, &mut warnings);
        }
    }
    if errors.is_empty() { Ok(warnings) } else { Err(Status::invalid(KIND, definition.name(), &errors)) }
}

/// Shows a current definition in the `v4` form. [`upgrade`] turns that back into the same definition.
pub fn present(definition: &mut Value) {
    definition.set_at(&["apiVersion"], BCS);
    let first = definition.items_at(&["spec", "versions"]).first().and_then(|version| version.get("name"));
    if let Some(name) = first.cloned() {
        definition.set_at(&["spec", "version"], name);
        definition.set_at(&["spec", "preserveUnknownFields"], false);
    }
}

fn check_name(definition: &Value) -> Option<FieldError> {
    let plural = definition.str_at(&["spec", "names", "plural"]);
    let group = definition.str_at(&["spec", "group"]);
    let right = format!("{plural}.{group}");
    (!plural.is_empty() && !group.is_empty() && definition.name() != right).then(|| {
        let detail = format!("must be {right:?}, which is spec.names.plural+\".\"+spec.group");
        FieldError::invalid("metadata.name", definition.name(), detail)
    })
}

fn take(object: &mut Object, key: &str) -> Option<Value> {
    object.remove(key).filter(|value| !value.is_null() && *value != "" && *value != json!([]))
}

fn upgrade_spec(spec: &mut Object, errors: &mut Vec<FieldError>, warnings: &mut Vec<String>) {
    let scope = take(spec, "scope").unwrap_or_else(|| "Namespaced".into());
    spec.insert("scope".into(), scope);
    if let Some(conversion) = spec.get_mut("conversion") {
        upgrade_conversion(conversion);
    }

    let named = take(spec, "version");
    let only = named.as_ref().map(|name| json!([{"name": name, "served": true, "storage": true}]));
    let Some(mut versions) = take(spec, "versions").or(only) else { return };
    if let Some(name) = named.filter(|name| !versions.items_at(&[]).iter().any(|v| v["name"] == *name)) {
        errors.push(FieldError::invalid("spec.version", name, "must be one of spec.versions"));
    }

    let shared = SHARED.map(|(from, to)| (from, to, take(spec, from)));
    let keep_unknown = take(spec, "preserveUnknownFields") != Some(false.into());
    let listed = versions.as_array_mut().into_iter().flatten();
    for (index, version) in listed.enumerate().filter(|(_, version)| version.is_object()) {
        let path = format!("spec.versions[{index}]");
        for (from, to, value) in &shared {
            match (value, version.at(&[to])) {
                (Some(value), None) => version.set_at(&[to], value.clone()),
                (Some(_), Some(_)) => {
                    let detail = format!("may not be given together with spec.{from}");
                    errors.push(FieldError::forbidden(format!("{path}.{to}"), detail));
                }
                (None, _) => {}
            }
        }
        upgrade_version(version, &Path::new(&path), &mut Repairs { keep_unknown, warnings });
    }
    spec.insert("versions".into(), versions);
}

fn upgrade_conversion(conversion: &mut Value) {
    if let Some(client) = conversion.remove_at(&["webhookClientConfig"]) {
        let versions = conversion.remove_at(&["conversionReviewVersions"]).unwrap_or(json!(["v1beta1"]));
        conversion
            .set_at(&["webhook"], json!({"clientConfig": client, "conversionReviewVersions": versions}));
    }
}

fn upgrade_version(version: &mut Value, path: &Path, repairs: &mut Repairs) {
    let columns = version.get_mut("additionalPrinterColumns").and_then(Value::as_array_mut);
    for column in columns.into_iter().flatten() {
        if let Some(json_path) = column.remove_at(&["JSONPath"]) {
            column.set_at(&["jsonPath"], json_path);
        }
    }
    const SCHEMA: &[&str] = &["schema", "openAPIV3Schema"];
    match version.at_mut(SCHEMA).filter(|schema| !schema.is_null()) {
        None => version.set_at(SCHEMA, json!({"type": "object", KEEP_UNKNOWN: true})),
        Some(schema) => repairs.node(schema, &path.field("schema.openAPIV3Schema"), Place::Root),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Root,
    Below,
}

/// Makes an older schema structural without changing which objects it accepts and keeps.
struct Repairs<'a> {
    keep_unknown: bool,
    warnings: &'a mut Vec<String>,
}

impl Repairs<'_> {
    fn node(&mut self, node: &mut Value, path: &Path, place: Place) {
        let Some(node) = node.as_object_mut() else { return };
        if node.get("type").is_some_and(|ty| ty == "uint") {
            node.insert("type".into(), "integer".into());
            self.warnings
                .push(format!("{path}.type: \"uint\" is not an OpenAPI type and is read as \"integer\""));
        }
        if !["type", KEEP_UNKNOWN, INT_OR_STRING].iter().any(|key| node.contains_key(*key)) {
            let (key, value) = implied_type(node, place);
            node.insert(key.into(), value);
        }
        let is_object = node.get("type").is_some_and(|ty| ty == "object");
        if self.keep_unknown && is_object && !node.contains_key("additionalProperties") {
            node.insert(KEEP_UNKNOWN.into(), true.into());
        }

        let properties = node.get_mut("properties").and_then(Value::as_object_mut);
        for (name, property) in properties.into_iter().flatten() {
            if place != Place::Root || name != "metadata" {
                self.node(property, &path.field("properties").key(name), Place::Below);
            } else if let Some(metadata) = property.as_object_mut() {
                metadata.entry("type").or_insert("object".into());
            }
        }
        for key in ["items", "additionalProperties"] {
            if let Some(child) = node.get_mut(key) {
                self.node(child, &path.field(key), Place::Below);
            }
        }
    }
}

/// The keyword that stands for the `type` which older schemas could leave out.
fn implied_type(node: &Object, place: Place) -> (&'static str, Value) {
    if place == Place::Root || node.contains_key("properties") || node.contains_key("additionalProperties") {
        ("type", "object".into())
    } else if node.contains_key("items") {
        ("type", "array".into())
    } else if node.get("anyOf") == Some(&json!([{"type": "integer"}, {"type": "string"}])) {
        (INT_OR_STRING, true.into())
    } else {
        (KEEP_UNKNOWN, true.into())
    }
}

#[cfg(test)]
mod tests {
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
            assert_eq!(
                version["additionalPrinterColumns"],
                json!([{"name": "Size", "jsonPath": ".spec.size"}])
            );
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
        let twice = json!({"validation": {}, "versions": [{"name": "v1", "schema": {}}]});
        assert!(refusal(definition(BCS, twice)).contains("together with spec.validation"));
    }
}
