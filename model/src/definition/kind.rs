//! `CustomResourceDefinition` as a kind that the request pipeline serves.

use std::sync::{Arc, LazyLock};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{check, embedded_defaults, wire};
use crate::custom::count_generation;
use crate::field::FieldError;
use crate::json::ValueExt;
use crate::resource::{Column, FieldPaths, Names, Resource, ResourceInfo, Strategy, Write};

const STORED_VERSIONS: &[&str] = &["status", "storedVersions"];

/// A definition before anything is set: the fields that Kubernetes writes even when they are empty.
static BLANK: LazyLock<Value> = LazyLock::new(|| {
    let names = json!({"kind": "", "plural": ""});
    json!({
        "spec": {"group": "", "names": names, "scope": "", "versions": null},
        "status": {"acceptedNames": names, "conditions": null, "storedVersions": null},
    })
});

/// The `CustomResourceDefinition` kind, with its `status` subresource.
pub fn resource() -> Arc<Resource> {
    static RESOURCE: LazyLock<Arc<Resource>> = LazyLock::new(|| {
        let names = Names {
            plural: "customresourcedefinitions".into(),
            singular: "customresourcedefinition".into(),
            short_names: vec!["crd".into(), "crds".into()],
            kind: "CustomResourceDefinition".into(),
            list_kind: "CustomResourceDefinitionList".into(),
            categories: vec!["api-extensions".into()],
        };
        let info = ResourceInfo {
            group: "apiextensions.k8s.io".into(),
            version: "v1".into(),
            names,
            built_in: true,
            has_status: true,
            ..ResourceInfo::default()
        };
        let column = |name: &str, ty: &str, format: &str, description: &str| Column {
            name: name.into(),
            ty: ty.into(),
            format: format.into(),
            description: description.into(),
            priority: 0,
        };
        let columns = [
            column("Name", "string", "name", "The plural and the group."),
            column("Created At", "date", "", "When the definition was created."),
        ];
        Arc::new(Resource {
            info,
            schema: Arc::new(wire::schema()),
            strategy: Box::new(Definitions { columns }),
        })
    });
    RESOURCE.clone()
}

#[derive(Debug)]
struct Definitions {
    columns: [Column; 2],
}

impl Strategy for Definitions {
    /// A definition holds schemas that nest to any depth, which its own schema cannot describe.
    fn unknown_below_schema(&self, applied: &Value) -> Vec<String> {
        wire::decode(&mut applied.clone()).unwrap_or_default()
    }

    fn normalise(&self, definition: &mut Value) -> Result<Vec<String>, String> {
        let unknown = wire::decode(definition)?;

        // Default the names that follow from the kind.
        let kind = definition.str_at(&["spec", "names", "kind"]).to_owned();
        if !kind.is_empty() {
            fill(definition, &["spec", "names", "singular"], kind.to_lowercase());
            fill(definition, &["spec", "names", "listKind"], kind + "List");
        }

        // Default the conversion, and drop a webhook that states nothing.
        fill(definition, &["spec", "conversion"], json!({"strategy": "None"}));
        let webhook = ["spec", "conversion", "webhook"];
        if let Some(service) =
            definition.at_mut(&webhook).and_then(|webhook| webhook.at_mut(&["clientConfig", "service"]))
        {
            fill(service, &["port"], 443);
        }
        if definition
            .at(&webhook)
            .is_some_and(|webhook| *webhook == json!({"conversionReviewVersions": null}))
        {
            definition.remove_at(&webhook);
        }
        if definition.items_at(STORED_VERSIONS).is_empty() {
            note_storage_version(definition);
        }
        Ok(unknown)
    }

    fn prepare(&self, definition: &mut Value, write: &Write) {
        // A write to `/status` cannot change the spec, and no other write can set the status.
        match write.old {
            Some(old) if write.part.is_status() => definition.put_at(&["spec"], old.get("spec")),
            Some(old) => definition.put_at(&["status"], old.get("status")),
            None => definition.put_at(&["status"], BLANK.get("status")),
        }
        if !write.part.is_status() {
            note_storage_version(definition);
        }
        count_generation(definition, write.old, |new, old| new.get("spec") != old.get("spec"));
    }

    fn validate(&self, definition: &Value, write: &Write) -> Vec<FieldError> {
        if write.part.is_status() {
            check::status(definition)
        } else {
            check::definition(definition, write.old)
        }
    }

    fn reset_by_status(&self) -> FieldPaths {
        &[&["metadata"], &["spec"]]
    }

    fn complete(&self, definition: &mut Value) {
        embedded_defaults::coerce(definition);
    }

    fn warnings(&self, definition: &Value, write: &Write) -> Vec<String> {
        check::warnings(definition, write.old)
    }

    fn blank(&self) -> &Value {
        &BLANK
    }

    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn cells(&self, definition: &Value, _now: Timestamp) -> Vec<Value> {
        vec![definition.name().into(), definition.str_at(&["metadata", "creationTimestamp"]).into()]
    }

    fn cell_sources(&self) -> Option<Vec<Vec<&str>>> {
        Some(vec![vec!["metadata", "name"], vec!["metadata", "creationTimestamp"]])
    }

    /// Its checks compile its patterns and its rules.
    fn is_costly(&self) -> bool {
        true
    }
}

fn fill(value: &mut Value, path: &[&str], default: impl Into<Value>) {
    if value.at(path).is_none() {
        value.set_at(path, default);
    }
}

/// Adds the storage version to `status.storedVersions`.
/// A version stays there until someone says that its objects have been rewritten.
fn note_storage_version(definition: &mut Value) {
    let stored = definition.items_at(STORED_VERSIONS);
    let storage =
        definition.items_at(&["spec", "versions"]).iter().find(|version| version["storage"] == true);
    let Some(storage) = storage else { return };
    let name = &storage["name"];
    if !stored.contains(name) {
        let stored: Value = stored.iter().chain([name]).cloned().collect();
        definition.set_at(STORED_VERSIONS, stored);
    }
}
