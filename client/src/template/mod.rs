//! Starter files, made from a kind's schema.

mod sample;

use bcs_model::codec::{self, to_yaml};
use bcs_model::json::ValueExt;
use bcs_model::resource::ResourceInfo;
use bcs_model::status::Reason;
use bcs_model::{builtin, definition, patch};
use serde_json::{Value, json};

pub use self::sample::Fields;
use self::sample::{is_required, properties, sample};
use crate::api::{Api, group_path};
use crate::error::{Error, found};
use crate::kinds;
use crate::text::printable;

/// A small definition to start from, as YAML.
pub const STARTER_DEFINITION: &str = include_str!("definition.yaml");
const BUILT_IN_STARTERS: &str = include_str!("built_in.yaml");
const DESCRIPTION_WIDTH: usize = 100;

/// A new object of some kind, for its author to fill in.
pub struct Template {
    /// `apiVersion`, `kind` and `metadata`, and the starter of a common built-in kind.
    head: Value,
    /// The schema of all else that an author writes.
    body: Value,
}

impl Template {
    /// The template of a served kind. Built-in kinds have no definition, so theirs is only a head.
    pub async fn fetch(api: &Api, kind: &ResourceInfo, namespace: &str) -> Result<Self, Error> {
        let definition = api.objects(&kinds::definitions(), None).get(&kind.plural().to_string()).await;
        let schema = match found(definition) {
            Err(error) if error.is(Reason::Forbidden) => published_schema(api, kind).await?,
            definition => definition?.and_then(|definition| defined_schema(&definition, kind)),
        };
        Ok(Self::new(kind, namespace, schema.unwrap_or_default()))
    }

    fn new(kind: &ResourceInfo, namespace: &str, mut body: Value) -> Self {
        let name = format!("my-{}", kind.names.kind.to_lowercase());
        let mut head =
            json!({"apiVersion": kind.api_version(), "kind": kind.names.kind, "metadata": {"name": name}});
        if kind.namespaced {
            head["metadata"]["namespace"] = json!(namespace);
        }
        if let Ok(starters) = codec::yaml(BUILT_IN_STARTERS.as_bytes())
            && let Some(starter) = starters.value.get(kind.plural().to_string())
        {
            patch::merge(&mut head, starter);
        }
        for field in ["apiVersion", "kind", "metadata"] {
            body.remove_at(&["properties", field]);
        }
        if kind.has_status || !is_required(&body, "status") {
            body.remove_at(&["properties", "status"]);
        }
        // Few schemas require the spec, but it is what an author came to write.
        if body.at(&["properties", "spec"]).is_some() {
            let required = [body.items_at(&["required"]), &[json!("spec")]].concat();
            body.set_at(&["required"], required);
        }
        body.set_at(&["type"], "object");
        Self { head, body }
    }

    /// The object, with a value that the schema accepts in each of the wanted fields.
    pub fn object(&self, fields: Fields) -> Value {
        let mut object = self.head.clone();
        for (name, schema) in properties(&self.body).filter(|(name, _)| fields.include(&self.body, name)) {
            object[name] = sample(schema, fields);
        }
        object
    }

    /// The same object as YAML, with descriptions, and with the other fields as comments.
    pub fn yaml(&self, fields: Fields) -> String {
        to_yaml(&self.head) + &annotated(&self.body, fields)
    }
}

fn defined_schema(definition: &Value, kind: &ResourceInfo) -> Option<Value> {
    definition::version_schema(definition, &kind.version).cloned()
}

/// The schema from the cluster's OpenAPI document, for a caller who may not read definitions. It is the second choice
/// because Kubernetes takes a moment to publish a new one.
async fn published_schema(api: &Api, kind: &ResourceInfo) -> Result<Option<Value>, Error> {
    if builtin::is_reserved(kind.plural()) {
        return Ok(None);
    }
    let document: Value =
        api.get(&[vec!["openapi", "v3"], group_path(&kind.group, &kind.version)].concat()).await?;
    let own = json!({"group": kind.group, "version": kind.version, "kind": kind.names.kind});
    let Some(schemas) = document["components"]["schemas"].as_object() else { return Ok(None) };
    let is_own = |schema: &&Value| schema.items_at(&["x-kubernetes-group-version-kind"]).contains(&own);
    Ok(schemas.values().find(is_own).cloned())
}

/// The fields of an object's schema as YAML with descriptions: first the wanted ones, then the others commented out.
fn annotated(parent: &Value, fields: Fields) -> String {
    let (wanted, others): (Vec<_>, Vec<_>) =
        properties(parent).partition(|(name, _)| fields.include(parent, name));
    let mut text = String::new();
    for (name, schema) in wanted {
        text += &description(schema, "# ");
        let value = sample(schema, fields);
        // An object is written field by field, with descriptions, unless its value is a default or an example.
        let wanted_below =
            properties(schema).map(|(name, _)| name).filter(|name| fields.include(schema, name));
        let follows_schema = value.as_object().is_some_and(|own| own.keys().eq(wanted_below));
        if !follows_schema || properties(schema).next().is_none() {
            text += &to_yaml(&json!({name: value}));
            continue;
        }
        text += &format!("{}:\n", to_yaml(&json!(name)).trim_end());
        if value == json!({}) {
            text += "  {}  # Remove this line when you set a field.\n";
        }
        text += &prefixed(&annotated(schema, fields), "  ");
    }
    for (name, schema) in others {
        text += &description(schema, "## ");
        text += &prefixed(&to_yaml(&json!({name: sample(schema, fields)})), "# ");
    }
    text
}

/// A comment with the first sentence of a field's description and its choices. Control characters are escaped, so
/// that a description cannot break out of the comment.
fn description(schema: &Value, marker: &str) -> String {
    let described = schema.str_at(&["description"]);
    let sentence = described.find(". ").map_or(described, |end| described.split_at(end + 1).0);
    let mut words = Vec::from_iter(sentence.split_whitespace().map(str::to_owned));
    let choices = schema.items_at(&["enum"]);
    if choices.len() > 1 {
        words.push(format!("One of {}.", Vec::from_iter(choices.iter().map(Value::to_string)).join(", ")));
    }
    let mut lines: Vec<String> = Vec::new();
    for word in words.iter().map(|word| printable(word)) {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < DESCRIPTION_WIDTH => *line += &format!(" {word}"),
            _ => lines.push(word),
        }
    }
    prefixed(&lines.join("\n"), marker)
}

fn prefixed(text: &str, prefix: &str) -> String {
    text.lines().map(|line| format!("{prefix}{line}\n")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn template(spec: Value) -> Template {
        let kind = kinds::secrets();
        Template::new(&kind, "team", json!({"properties": {"spec": spec, "status": {"type": "object"}}}))
    }

    #[test]
    fn required_fields_are_set_and_the_others_are_comments() {
        let template = template(json!({"type": "object", "required": ["size"], "properties": {
            "size": {"type": "integer", "minimum": 3, "description": "How many.\u{1b} More\nwords. Unseen."},
            "colour": {"type": "string", "enum": ["red", "blue"]},
        }}));
        let expected = "spec:\n  # How many.\\u{1b} More words.\n  size: 3\n  ## One of \"red\", \"blue\".\n  # colour: red\n";
        assert!(template.yaml(Fields::Required).ends_with(expected), "{}", template.yaml(Fields::Required));
        assert_eq!(template.object(Fields::All)["spec"], json!({"size": 3, "colour": "red"}));
    }

    #[test]
    fn the_yaml_and_the_object_say_the_same() {
        let port = json!({"type": "object", "required": ["on"], "properties": {"on": {"type": "boolean"}}});
        let optional = json!({"type": "object", "properties": {"ports": {"type": "array", "items": port}}});
        let nested =
            json!({"type": "object", "required": ["no", "b"], "properties": {"no": optional, "b": port}});
        for template in [optional, nested, json!({"type": "object"})].map(template) {
            for fields in [Fields::Required, Fields::All] {
                assert_eq!(
                    codec::yaml(template.yaml(fields).as_bytes()).unwrap().value,
                    template.object(fields)
                );
            }
        }
    }
}
