//! Objects of every built-in kind, each with one thing changed: created, patched, and written to `/status`.
//!
//! `samples.yaml` has the objects. Each change is a dry run, so they all start from the same stored object.

use bcs_model::builtin;
use fastrand::Rng;
use serde::Deserialize;
use serde_json::{Value, json};

const CHANGES_PER_SORT: usize = 6;

#[derive(Deserialize)]
struct Samples {
    samples: Vec<Sample>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Sample {
    plural: String,
    object: Value,
    name: Option<String>,
    status: Option<Value>,
    #[serde(default)]
    fixed: Vec<String>,
    #[serde(default)]
    omit: Vec<String>,
}

fn samples() -> Vec<Sample> {
    let mut options = serde_saphyr::Options::default();
    options.strict_booleans = true;
    options.budget = None;
    serde_saphyr::from_str_with_options::<Samples>(include_str!("samples.yaml"), options).unwrap().samples
}

pub(super) fn file(random: &mut Rng) -> Value {
    let case =
        |(index, sample): (usize, &Sample)| (format!("{} {index}", sample.plural), sample.steps(random));
    json!({"cases": samples().iter().enumerate().map(case).collect::<Value>()})
}

impl Sample {
    fn steps(&self, random: &mut Rng) -> Vec<Value> {
        let name = self.name.as_deref().unwrap_or("$id");
        let collection = format!("${}", self.plural);
        let url = format!("{collection}/{name}");
        let step = |verb: &str, url: String, body: Value| json!({verb: url, "body": body, "omit": self.omit, "distinct": true});
        let named = |mut object: Value| {
            object["metadata"]["name"] = name.into();
            object
        };

        let mut steps = Vec::new();
        for _ in 0..CHANGES_PER_SORT {
            steps.push(step(
                "post",
                format!("{collection}?dryRun=All"),
                named(self.changed(random, &self.object)),
            ));
        }
        steps.push(step("post", collection.clone(), named(self.object.clone())));
        for _ in 0..CHANGES_PER_SORT {
            steps.push(step(
                "merge",
                format!("{url}?dryRun=All"),
                merge_patch(&self.object, &self.changed(random, &self.object)),
            ));
        }
        if let Some(status) = &self.status {
            let status = json!({"status": status});
            steps.push(step("merge", format!("{url}/status"), status.clone()));
            for _ in 0..CHANGES_PER_SORT {
                steps.push(step(
                    "merge",
                    format!("{url}/status?dryRun=All"),
                    merge_patch(&status, &self.changed(random, &status)),
                ));
            }
        }
        // A sample whose name is fixed must be gone before the case is played again.
        steps.push(json!({"delete": url, "quiet": true}));
        steps
    }

    /// The object with one part left out, repeated, or replaced by an odd value of its type.
    fn changed(&self, random: &mut Rng, object: &Value) -> Value {
        let mut parts = Vec::new();
        pointers(object, "", &mut parts);
        parts.retain(|part| {
            part != "/metadata"
                && !self
                    .fixed
                    .iter()
                    .any(|fixed| part == fixed || (fixed.ends_with('/') && part.starts_with(fixed)))
        });
        let pointer = random.choice(parts).unwrap();
        let mut object = object.clone();
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        match object.pointer_mut(parent).unwrap() {
            Value::Object(fields) if random.u8(..3) == 0 => drop(fields.remove(&key.replace("~1", "/"))),
            Value::Array(items) if items.len() > 1 && random.u8(..3) == 0 => {
                drop(items.remove(key.parse().unwrap()))
            }
            _ => spoil(random, object.pointer_mut(&pointer).unwrap()),
        }
        object
    }
}

fn pointers(value: &Value, pointer: &str, found: &mut Vec<String>) {
    let fields =
        value.as_object().into_iter().flatten().map(|(name, field)| (name.replace('/', "~1"), field));
    let items =
        value.as_array().into_iter().flatten().enumerate().map(|(index, item)| (index.to_string(), item));
    for (key, part) in fields.chain(items) {
        let pointer = format!("{pointer}/{key}");
        pointers(part, &pointer, found);
        found.push(pointer);
    }
}

fn spoil(random: &mut Rng, value: &mut Value) {
    match value {
        Value::Bool(flag) => *flag = !*flag,
        Value::Number(_) => *value = random.choice([-1, 0, 70_000]).into(),
        Value::String(_) => *value = random.choice(["", "Odd word", "-1", "0", "../x", "7"]).into(),
        Value::Array(items) => items.extend(items.first().cloned()),
        Value::Object(_) | Value::Null => *value = json!({}),
    }
}

fn merge_patch(old: &Value, new: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (old, new) else { return new.clone() };
    let differing = old.iter().filter(|(name, value)| new.get(*name) != Some(value));
    differing.map(|(name, value)| (name, new.get(name).map(|changed| merge_patch(value, changed)))).collect()
}

#[test]
fn every_built_in_kind_has_a_sample() {
    let samples = samples();
    for info in builtin::infos() {
        assert!(samples.iter().any(|sample| sample.plural == info.names.plural), "{}", info.names.plural);
    }
}
