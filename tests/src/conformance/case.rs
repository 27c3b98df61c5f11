//! Case files, parsed.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::kinds::Definition;
use crate::process::repository;

/// One file: definitions, and the cases that share them.
#[derive(Clone, Debug)]
pub struct Suite {
    /// The file's name without `.yaml`.
    pub name: String,
    /// In the order of their names.
    pub cases: Vec<Case>,
    pub(super) definitions: Vec<Definition>,
    /// Whether the reference needs its garbage collector, namespace controller and quota controller.
    pub(super) controllers: bool,
}

/// Steps that are played in order, in a namespace of their own.
#[derive(Clone, Debug)]
pub struct Case {
    /// Unique in its file.
    pub name: String,
    pub(super) steps: Vec<Step>,
    /// All that decides the reference's answers: the steps and the file's definitions.
    pub(super) source: Value,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    /// A place for YAML anchors.
    #[serde(default, rename = "shared")]
    _shared: Value,
    #[serde(default)]
    controllers: bool,
    #[serde(default)]
    definitions: Vec<Value>,
    cases: BTreeMap<String, Vec<Map<String, Value>>>,
}

#[derive(Clone, Debug)]
pub(super) struct Step {
    pub action: Action,
    pub options: Options,
    /// Such as `get $widgets/a`, for reports.
    pub title: String,
}

#[derive(Clone, Debug)]
pub(super) enum Action {
    Request { method: &'static str, content_type: &'static str, path: String },
    Watch { path: String },
    Events { watch: String },
    Define(Definition),
    Pause { seconds: f64 },
}

const JSON: &str = "application/json";
pub(super) const APPLY: &str = "application/apply-patch+yaml";

/// A step's key, with the method and the content type that it stands for.
const REQUESTS: [(&str, &str, &str); 11] = [
    ("get", "GET", JSON),
    ("head", "HEAD", JSON),
    ("options", "OPTIONS", JSON),
    ("post", "POST", JSON),
    ("put", "PUT", JSON),
    ("delete", "DELETE", JSON),
    ("patch", "PATCH", JSON),
    ("merge", "PATCH", "application/merge-patch+json"),
    ("jsonpatch", "PATCH", "application/json-patch+json"),
    ("strategic", "PATCH", "application/strategic-merge-patch+json"),
    ("apply", "PATCH", APPLY),
];

/// A step's other keys. tests/README.md explains each.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Options {
    pub body: Option<Value>,
    pub from: Option<String>,
    pub exact: bool,
    pub raw: Option<String>,
    pub base64: Option<String>,
    pub headers: BTreeMap<String, String>,
    #[serde(rename = "as")]
    pub capture: Option<String>,
    pub until: Option<Value>,
    pub count: Option<usize>,
    pub bookmarks: bool,
    pub quiet: bool,
    pub distinct: bool,
    /// Only a generated step can turn this off.
    #[serde(skip)]
    pub hides_messages: bool,
    pub pick: Vec<String>,
    pub omit: Vec<String>,
    pub differs: Option<String>,
    /// For a step that `differs`: what a Mesos-style cluster answers in place of the reference, by JSON pointer.
    pub ours: BTreeMap<String, Value>,
}

pub(super) fn folder() -> PathBuf {
    repository().join("tests/conformance")
}

impl Suite {
    /// The case files whose names contain any of `filters`, or all of them when there is none.
    pub fn load(filters: &[String]) -> Vec<Self> {
        let mut suites = Vec::new();
        for entry in fs::read_dir(folder()).expect("list the case files") {
            let file = entry.expect("list the case files").file_name().display().to_string();
            let Some(name) = file.strip_suffix(".yaml") else { continue };
            if filters.is_empty() || filters.iter().any(|filter| name.contains(filter)) {
                let text = fs::read_to_string(folder().join(&file)).expect("read a case file");
                suites.push(Self::parse(name, &text).unwrap_or_else(|error| panic!("{file}: {error}")));
            }
        }
        assert!(!suites.is_empty(), "no case file matches {filters:?}");
        suites.sort_by(|a, b| a.name.cmp(&b.name));
        suites
    }

    /// Reads a case file's text.
    pub fn parse(name: &str, yaml: &str) -> Result<Self, String> {
        let mut options = serde_saphyr::Options::default();
        options.strict_booleans = true;
        options.budget = None;
        let file = serde_saphyr::from_str_with_options(yaml, options).map_err(|error| error.to_string())?;
        Self::from_json(name, file)
    }

    /// Reads a case file that a generator has built. Suites played on one server need different names.
    pub fn from_json(name: &str, file: Value) -> Result<Self, String> {
        let file: File = serde_json::from_value(file).map_err(|error| error.to_string())?;
        let definitions = file.definitions.iter().map(|definition| parse(definition.clone()));
        let cases = file.cases.into_iter().map(|(name, steps)| {
            Case::new(&name, steps, &file.definitions).map_err(|error| format!("{name}: {error}"))
        });
        Ok(Self {
            name: name.into(),
            definitions: definitions.collect::<Result<_, _>>()?,
            cases: cases.collect::<Result<_, _>>()?,
            controllers: file.controllers,
        })
    }

    /// Leaves messages out of the comparison in the steps whose titles pass a test. A title is a step's verb and
    /// path, such as `post $widgets`.
    pub fn hide_messages(&mut self, in_step: fn(&str) -> bool) {
        for step in self.cases.iter_mut().flat_map(|case| &mut case.steps) {
            step.options.hides_messages = in_step(&step.title);
        }
    }
}

fn parse<T: serde::de::DeserializeOwned>(value: Value) -> Result<T, String> {
    serde_json::from_value(value).map_err(|error| error.to_string())
}

impl Case {
    fn new(name: &str, mut written: Vec<Map<String, Value>>, definitions: &[Value]) -> Result<Self, String> {
        let steps = written.iter().cloned().map(Step::new).collect::<Result<Vec<_>, _>>()?;
        if steps.is_empty() {
            return Err("a case needs a step".into());
        }
        // Declaring a difference changes nothing that the reference sees, so it needs no new recording.
        written.iter_mut().for_each(|step| step.retain(|key, _| key != "differs" && key != "ours"));
        Ok(Self { name: name.into(), steps, source: serde_json::json!([definitions, written]) })
    }

    /// Whether any step declares a deliberate difference.
    pub fn differs_on_purpose(&self) -> bool {
        self.steps.iter().any(|step| step.options.differs.is_some())
    }
}

impl Step {
    fn new(mut keys: Map<String, Value>) -> Result<Self, String> {
        let mut verbs = REQUESTS.iter().map(|(key, ..)| *key).chain(["watch", "events", "define", "pause"]);
        let (verb, value) = verbs.find_map(|verb| keys.remove_entry(verb)).ok_or("a step needs a verb")?;
        let title = format!("{verb} {}", value.as_str().or(value["kind"].as_str()).unwrap_or_default());
        let action = match REQUESTS.into_iter().find(|(key, ..)| *key == verb) {
            Some((_, method, content_type)) => Action::Request { method, content_type, path: parse(value)? },
            None if verb == "watch" => Action::Watch { path: parse(value)? },
            None if verb == "events" => Action::Events { watch: parse(value)? },
            None if verb == "define" => Action::Define(parse(value)?),
            None => Action::Pause { seconds: parse(value)? },
        };
        let options: Options = parse(keys.into())?;
        if options.differs.is_some() == options.ours.is_empty() {
            return Err("`differs` and `ours` go together".into());
        }
        Ok(Self { action, options, title })
    }
}
