//! The operations of a document. kubectl reads them to map a URL to its kind, and to learn whether a
//! PATCH takes `fieldValidation`, `dryRun` and strategic merge patches.

use serde_json::{Value, json};

use super::Dialect;
use super::schemas::{KIND, SCALE, group_version_kind, list_kind, name};
use crate::json::{Object, ValueExt};
use crate::request::Verb;
use crate::resource::{Part, ResourceInfo};
use crate::subresource::AnsweredBy;
use crate::{builtin, meta};

/// A query parameter's name and type.
type Parameter = (&'static str, &'static str);

const SELECTING: &[Parameter] = &[
    ("labelSelector", "string"),
    ("fieldSelector", "string"),
    ("limit", "integer"),
    ("continue", "string"),
    ("resourceVersion", "string"),
    ("resourceVersionMatch", "string"),
    ("timeoutSeconds", "integer"),
];
const WATCHING: &[Parameter] =
    &[("watch", "boolean"), ("allowWatchBookmarks", "boolean"), ("sendInitialEvents", "boolean")];
const WRITING: &[Parameter] =
    &[("dryRun", "string"), ("fieldManager", "string"), ("fieldValidation", "string")];
const DELETING: &[Parameter] =
    &[("dryRun", "string"), ("gracePeriodSeconds", "integer"), ("propagationPolicy", "string")];

const JSON: &str = "application/json";
/// Custom kinds take all but the last.
const PATCHES: [&str; 4] = [
    "application/apply-patch+yaml",
    "application/json-patch+json",
    "application/merge-patch+json",
    "application/strategic-merge-patch+json",
];

struct Action {
    name: &'static str,
    method: &'static str,
    code: &'static str,
    query: &'static [&'static [Parameter]],
}

const LIST: Action = Action { name: "list", method: "get", code: "200", query: &[SELECTING, WATCHING] };
const CREATE: Action = Action { name: "post", method: "post", code: "201", query: &[WRITING] };
const DELETE_ALL: Action =
    Action { name: "deletecollection", method: "delete", code: "200", query: &[SELECTING, DELETING] };
const GET: Action = Action { name: "get", method: "get", code: "200", query: &[] };
const UPDATE: Action = Action { name: "put", method: "put", code: "200", query: &[WRITING] };
const PATCH: Action =
    Action { name: "patch", method: "patch", code: "200", query: &[WRITING, &[("force", "boolean")]] };
const DELETE: Action = Action { name: "delete", method: "delete", code: "200", query: &[DELETING] };

/// One URL of a resource, with what can be done there.
struct Route {
    path: String,
    part: Part,
    actions: Vec<&'static Action>,
}

fn routes(info: &ResourceInfo) -> Vec<Route> {
    let root = format!("/{}/{}", if info.group.is_empty() { "api" } else { "apis" }, info.api_version());
    let scope = if info.namespaced { "/namespaces/{namespace}" } else { "" };
    let collection = format!("{root}{scope}/{}", info.names.plural);
    let object = format!("{collection}/{{name}}");

    let mut routes = Vec::new();
    if info.namespaced {
        let path = format!("{root}/{}", info.names.plural);
        routes.push(Route { path, part: Part::Main, actions: vec![&LIST] });
    }
    let mut actions = vec![&LIST, &CREATE];
    if builtin::verbs(info).delete_collection {
        actions.push(&DELETE_ALL);
    }
    routes.push(Route { path: collection, part: Part::Main, actions });
    routes.push(Route {
        path: object.clone(),
        part: Part::Main,
        actions: vec![&GET, &UPDATE, &PATCH, &DELETE],
    });
    for subresource in
        info.subresources().into_iter().filter(|subresource| subresource.answered_by != AnsweredBy::Node)
    {
        routes.push(Route {
            path: format!("{object}/{}", subresource.name),
            part: Part::Subresource(subresource),
            actions: subresource.verbs.iter().filter_map(subresource_action).collect(),
        });
    }
    routes
}

fn subresource_action(verb: &Verb) -> Option<&'static Action> {
    match verb {
        Verb::Get => Some(&GET),
        Verb::Create => Some(&CREATE),
        Verb::Update => Some(&UPDATE),
        Verb::Patch => Some(&PATCH),
        _ => None,
    }
}

/// The URLs of one resource, each with its operations.
pub(super) fn of(info: &ResourceInfo, dialect: Dialect) -> Object {
    let mut paths = Object::new();
    for Route { path, part, actions } in routes(info) {
        let mut item: Value =
            actions.iter().map(|action| (action.method, operation(info, action, part, dialect))).collect();
        let variables = path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
        let variables = variables.map(|name| parameter("path", (name, "string"), dialect));
        meta::set_list(&mut item, &["parameters"], variables.collect());
        paths.insert(path, item);
    }
    paths
}

fn parameter(place: &str, (name, ty): (&str, &str), dialect: Dialect) -> Value {
    let mut parameter = json!({"name": name, "in": place, "required": place == "path"});
    parameter.set_at(if dialect == Dialect::V2 { &["type"] } else { &["schema", "type"] }, ty);
    parameter
}

fn operation(info: &ResourceInfo, action: &Action, part: Part, dialect: Dialect) -> Value {
    let anything = json!({});
    let (kind, object) = match part.own_kind() {
        None => {
            (group_version_kind(info, &info.names.kind), dialect.reference(&name(info, &info.names.kind)))
        }
        Some(kind) if part.is_scale() => (json!(kind), dialect.reference(SCALE)),
        // The schemas of other subresources' kinds are not published.
        Some(kind) => (json!(kind), anything.clone()),
    };
    let (accepted, body): (&[&str], _) = match action.method {
        "post" | "put" => (&[JSON, "application/yaml"], &object),
        "patch" if info.built_in => (&PATCHES, &anything),
        "patch" => (&PATCHES[..3], &anything),
        _ => (&[], &anything),
    };
    let answer = match (action.name, action.method) {
        ("list", _) => &dialect.reference(&name(info, &list_kind(info))),
        // The object or a Status, depending on finalizers.
        (_, "delete") => &anything,
        _ => &object,
    };
    let mut parameters: Vec<Value> =
        action.query.iter().copied().flatten().map(|query| parameter("query", *query, dialect)).collect();
    let mut operation = json!({"x-kubernetes-action": action.name, KIND: kind});
    let mut response = json!({"description": "Success"});
    match dialect {
        Dialect::V2 => {
            response.set_at(&["schema"], answer.clone());
            if !accepted.is_empty() {
                operation.set_at(&["consumes"], accepted);
                parameters.push(json!({"name": "body", "in": "body", "required": true, "schema": body}));
            }
        }
        Dialect::V3 => {
            response.set_at(&["content", JSON, "schema"], answer.clone());
            for media_type in accepted {
                operation.set_at(&["requestBody", "content", media_type, "schema"], body.clone());
            }
        }
    }
    operation.set_at(&["responses", action.code], response);
    meta::set_list(&mut operation, &["parameters"], parameters);
    operation
}
