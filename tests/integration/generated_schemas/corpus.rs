//! Real projects' definitions and objects: each as it is, and each object spoiled in several ways.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use bcs_model::codec;
use bcs_model::definition::legacy;
use bcs_model::json::ValueExt;
use bcs_tests::repository;
use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::values;

const MUTATIONS_OF_AN_OBJECT: usize = 3;

pub(super) struct Project {
    definitions: Vec<Value>,
    objects: Vec<Value>,
}

/// The folders of `../shared/corpus`, or the examples where there is none.
pub(super) fn projects() -> Vec<Project> {
    let corpus = repository().join("../shared/corpus");
    let folders = if corpus.is_dir() {
        entries(&corpus).into_iter().filter(|entry| entry.is_dir()).collect()
    } else {
        ["load-balancer", "log-collection", "probe", "visitors"]
            .map(|name| repository().join("examples").join(name))
            .to_vec()
    };
    let projects: Vec<_> = folders.iter().map(|folder| Project::read(folder)).collect();
    let definitions: usize = projects.iter().map(|project| project.definitions.len()).sum();
    let objects: usize = projects.iter().map(|project| project.objects.len()).sum();
    let source =
        if corpus.is_dir() { "../shared/corpus" } else { "examples/, as there is no ../shared/corpus" };
    _ = writeln!(std::io::stderr(), "{definitions} definitions and {objects} objects from {source}");
    projects
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    entries.sort();
    entries
}

fn documents(path: &Path) -> Vec<Value> {
    let parse = match path.extension().and_then(|extension| extension.to_str()) {
        _ if path.is_dir() => return entries(path).iter().flat_map(|entry| documents(entry)).collect(),
        Some("json") => codec::json_documents,
        Some("yaml" | "yml") => codec::yaml_documents,
        _ => return Vec::new(),
    };
    let parsed = parse(&fs::read_to_string(path).unwrap())
        .unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    parsed.into_iter().map(|document| document.value).collect()
}

impl Project {
    fn read(folder: &Path) -> Self {
        let (mut definitions, objects): (Vec<_>, _) = documents(folder)
            .into_iter()
            .partition(|document| document["kind"] == "CustomResourceDefinition");
        for definition in &mut definitions {
            // BCS's own samples misname theirs.
            let name = format!(
                "{}.{}",
                definition.str_at(&["spec", "names", "plural"]),
                definition.str_at(&["spec", "group"])
            );
            definition["metadata"]["name"] = name.into();
            legacy::upgrade(definition).unwrap();
        }
        Self { definitions, objects }
    }

    /// One case for the definitions and one for the objects of each kind.
    pub(super) fn cases(&self, random: &mut Rng) -> Value {
        let mut cases = Map::new();
        let mut placed = 0;
        for definition in &self.definitions {
            let (kind, mut spec) = (&definition["spec"]["names"]["kind"], definition["spec"].clone());
            spec.remove_at(&["group"]);
            let mut steps = vec![
                json!({"post": "$customresourcedefinitions?dryRun=All", "body": definition}),
                json!({"define": {"kind": kind, "spec": spec}, "pick": [".status"]}),
            ];
            for (index, object) in
                self.objects.iter().enumerate().filter(|(_, object)| object["kind"] == *kind)
            {
                steps.extend(trials(random, &spec, object, &format!("o{index}")));
                placed += 1;
            }
            cases.insert(definition.name().into(), steps.into());
        }
        assert_eq!(placed, self.objects.len(), "an object has no definition");
        json!({"cases": cases})
    }
}

/// The object moves to the case's own group and namespace.
fn trials(random: &mut Rng, spec: &Value, object: &Value, name: &str) -> Vec<Value> {
    let mut object = object.clone();
    let version = object.str_at(&["apiVersion"]).rsplit('/').next().unwrap().to_owned();
    object.remove_at(&["apiVersion"]);
    object.remove_at(&["metadata", "namespace"]);
    let collection = format!("${}@{version}", spec.str_at(&["names", "plural"]));
    let served = spec.items_at(&["versions"]).iter().find(|served| served["name"] == version);
    let schema = served.map_or(&Value::Null, |served| &served["schema"]["openAPIV3Schema"]);
    let mut steps = vec![json!({"post": format!("{collection}?dryRun=All"), "body": object})];
    for _ in 0..MUTATIONS_OF_AN_OBJECT {
        steps.push(json!({"post": format!("{collection}?dryRun=All"), "body": values::mutated(random, &object, schema)}));
    }
    object["metadata"]["name"] = name.into();
    steps.push(json!({"post": collection, "body": object}));
    for _ in 0..MUTATIONS_OF_AN_OBJECT {
        let patch = values::merge_patch(&object, &values::mutated(random, &object, schema));
        steps.push(json!({"merge": format!("{collection}/{name}"), "body": patch}));
    }
    steps
}
