//! The gateway's API description, compared with what a running gateway serves.

use bcs_model::json::ValueExt;
use bcs_tests::{Answer, Gateway, until};
use serde_json::{Value, json};

use super::DEFINITIONS;

const METHODS: [&str; 5] = ["get", "post", "put", "patch", "delete"];
const OWN: &str = "/apis/gateway.bcs.io/v1";
const CORE: &str = "/api/v1/namespaces/default";

/// A gateway with an object named `sample` of every sort that a described path can name.
struct Site {
    gateway: Gateway,
    document: Value,
    /// Only the gateway writes delegations, so it chose this name.
    delegation: String,
    changeset: String,
}

impl Site {
    async fn start() -> Self {
        let gateway = Gateway::start().await;
        let local = gateway.cluster("local");
        local.post(DEFINITIONS, &definition("Lamp", "Namespaced")).await.ok();
        local.post(DEFINITIONS, &definition("Grid", "Cluster")).await.ok();
        for path in ["/apis/example.com/v1/namespaces/default/lamps", "/apis/example.com/v1/grids"] {
            local.post(path, &new_object(path, "sample")).await.ok();
            // A rollback needs an earlier version.
            let relabel = local
                .request("PATCH", &format!("{path}/sample"))
                .header("content-type", "application/merge-patch+json");
            Answer::to(relabel.body(r#"{"metadata": {"labels": {"a": "b"}}}"#)).await.ok();
        }
        for plural in ["accessroles", "clusters", "fleets", "grants", "tokens"] {
            let path = format!("{OWN}/{plural}");
            gateway.api.post(&path, &new_object(&path, "sample")).await.ok();
        }

        // A Secret goes with its owner, so that it can be brought back.
        let owner =
            local.post(&format!("{CORE}/configmaps"), &json!({"metadata": {"name": "owner"}})).await.ok();
        let reference = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner.uid()});
        let secret = json!({"metadata": {"name": "sample", "ownerReferences": [reference]}});
        local.post(&format!("{CORE}/secrets"), &secret).await.ok();
        local.delete(&format!("{CORE}/configmaps/owner")).await.ok();
        let secret = format!("{CORE}/secrets/sample");
        until("the Secret to go", async || local.get(&secret).await.code == 404).await;

        // Asking for a service account's token makes a delegation.
        local.post(&format!("{CORE}/serviceaccounts"), &json!({"metadata": {"name": "robot"}})).await.ok();
        local.post(&format!("{CORE}/serviceaccounts/robot/token"), &json!({"spec": {}})).await.ok();
        let delegation =
            gateway.api.get(&format!("{OWN}/delegations")).await.ok()["items"][0].name().to_owned();

        let document = gateway.api.get("/openapi.json").await.ok();
        let changeset = local.get("/changes?resource=lamps.example.com").await.ok()["items"][0]
            .str_at(&["changeset"])
            .to_owned();
        Self { gateway, document, delegation, changeset }
    }

    fn templates(&self) -> impl Iterator<Item = &str> {
        self.document["paths"].as_object().unwrap().keys().map(String::as_str)
    }

    fn operation(&self, method: &str, template: &str) -> Option<&Value> {
        self.document.at(&["paths", template, method])
    }

    /// Fills in a path's parameters so that it names something that exists.
    fn path(&self, template: &str) -> String {
        let plural = match template {
            _ if template.contains(OWN) => "grants",
            _ if template.contains("{namespace}") => "lamps",
            _ => "grids",
        };
        let name = match template {
            _ if template.contains("/delegations/") => self.delegation.as_str(),
            _ if template.contains("/customresourcedefinitions/") => "grids.example.com",
            _ => "sample",
        };
        let mut path = template.to_owned();
        for (parameter, value) in [
            ("{id}", "local"),
            ("{time}", "0s"),
            ("{changeset}", &self.changeset),
            ("{fleet}", "all"),
            ("{scheduler}", "mesos"),
            ("{path}", "version"),
            ("{group}", "example.com"),
            ("{version}", "v1"),
            ("{namespace}", "default"),
            ("{plural}", plural),
            ("{name}", name),
        ] {
            path = path.replace(parameter, value);
        }
        assert!(!path.contains('{'), "this test has no value for a parameter of {template}");
        path
    }

    /// Makes a request that succeeds if the gateway serves this method on this path. The samples outlast it.
    async fn call(&self, token: &str, method: &str, template: &str) -> Answer {
        let path = self.path(template);
        let api = self.gateway.api.with_token(token);
        let request =
            |method: &str| api.request(&method.to_uppercase(), &path).header("BCS-ClusterID", "local");
        let request = match method {
            "post" if path.ends_with("/revert") => request(method).query(&[("dryRun", "All")]),
            "post" => request(method).json(&new_object(&path, &format!("new-{}", fastrand::u32(..)))),
            "put" => request(method).json(&Answer::to(request("get")).await.body),
            "patch" => request(method).header("content-type", "application/merge-patch+json").body("{}"),
            "delete" => request(method).query(&[("dryRun", "All")]),
            _ => request(method),
        };
        Answer::to(request).await
    }

    async fn call_as_admin(&self, method: &str, template: &str) -> Answer {
        self.call(&self.gateway.api.token, method, template).await
    }

    /// Where a value departs from a schema of the document. A field that the schema does not have counts too.
    fn misfits(&self, schema: &Value, value: &Value, place: &str) -> Vec<String> {
        if let Some(reference) = schema["$ref"].as_str() {
            let target = self.document.pointer(reference.trim_start_matches('#'));
            return self.misfits(target.unwrap_or_else(|| panic!("{reference} is missing")), value, place);
        }
        if let Some(alternatives) = schema["oneOf"].as_array() {
            let verdicts = alternatives.iter().map(|alternative| self.misfits(alternative, value, place));
            return verdicts.min_by_key(Vec::len).unwrap();
        }
        let json_type = json!(type_of(value));
        if schema["type"] != json_type && !schema.items_at(&["type"]).contains(&json_type) {
            return vec![format!("{place} is {value}, and not of the type {}", schema["type"])];
        }
        let mut found = Vec::new();
        if schema["enum"].as_array().is_some_and(|allowed| !allowed.contains(value)) {
            found.push(format!("{place} is {value}, and none of {}", schema["enum"]));
        }
        for name in schema.items_at(&["required"]) {
            if value.get(name.as_str().unwrap()).is_none() {
                found.push(format!("{place} lacks {name}"));
            }
        }
        for item in value.items_at(&[]) {
            found.extend(self.misfits(&schema["items"], item, &format!("{place}[]")));
        }
        for (name, field) in value.as_object().into_iter().flatten() {
            let place = format!("{place}.{name}");
            let is_universal = ["apiVersion", "kind", "metadata"].contains(&name.as_str());
            if let Some(described) = schema.at(&["properties", name]).or(schema.at(&["additionalProperties"]))
            {
                found.extend(self.misfits(described, field, &place));
            } else if schema.at(&["properties"]).is_some() && !is_universal {
                found.push(format!("{place} is not described"));
            }
        }
        found
    }

    /// Where an answer departs from what its operation says about such answers.
    fn misfits_of_answer(&self, operation: &Value, answer: &Answer) -> Vec<String> {
        let response = if answer.code < 300 { "2XX" } else { "default" };
        match operation.at(&["responses", response, "content", "application/json", "schema"]) {
            Some(schema) => self.misfits(schema, &answer.body, operation.str_at(&["operationId"])),
            None => Vec::new(),
        }
    }
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

fn definition(kind: &str, scope: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object"}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.example.com")},
        "spec": {
            "group": "example.com", "scope": scope, "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    })
}

/// A body that the collection at this path accepts, with as many of its kind's fields as one object can have.
fn new_object(path: &str, name: &str) -> Value {
    let own = |kind: &str, spec: Value| json!({"apiVersion": "gateway.bcs.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec});
    let custom =
        |kind: &str| json!({"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": name}});
    match path.rsplit('/').next().unwrap() {
        "accessroles" => own(
            "AccessRole",
            json!({"rules": [{"verbs": ["get"], "apiGroups": [""], "resources": ["pods"]}]}),
        ),
        "clusters" => own("Cluster", json!({"driver": "mesos"})),
        "fleets" => {
            let requirement = json!({"key": "zone", "operator": "In", "values": ["a"]});
            own("Fleet", json!({"selector": {"matchLabels": {"a": "b"}, "matchExpressions": [requirement]}}))
        }
        "grants" => {
            own("Grant", json!({"user": "ann", "role": "viewer", "fleet": "all", "namespaces": ["a"]}))
        }
        "tokens" => own("Token", json!({"user": "ann", "groups": ["ops"]})),
        "changesets" => {
            json!({"message": "a lamp", "items": [{"operation": "create", "object": custom("Lamp")}]})
        }
        "forks" => json!({"name": name, "ttlSeconds": 600}),
        "lamps" => custom("Lamp"),
        "grids" => custom("Grid"),
        "customresourcedefinitions" => definition("Socket", "Cluster"),
        "selfsubjectaccessreviews" => {
            json!({"spec": {"resourceAttributes": {"verb": "get", "resource": "pods"}}})
        }
        "selfsubjectrulesreviews" => json!({"spec": {"namespace": "default"}}),
        _ => json!({}),
    }
}

#[tokio::test]
async fn every_described_operation_is_served_and_answers_as_described() {
    let site = Site::start().await;
    let mut problems = Vec::new();
    let mut called = 0;
    // A tunnel takes an agent's token and a WebSocket, as the tests in `agents` send.
    for template in site.templates().filter(|template| *template != bcs_tunnel::AGENT_PATH) {
        for method in METHODS {
            let Some(operation) = site.operation(method, template) else { continue };
            called += 1;
            let answer = site.call_as_admin(method, template).await;
            if !(200..300).contains(&answer.code) {
                problems.push(format!("{method} {template} answers {}: {}", answer.code, answer.body));
            }
            problems.extend(site.misfits_of_answer(operation, &answer));

            let to_stranger = site.call("", method, template).await;
            if (to_stranger.code == 401) != operation.get("security").is_some() {
                problems.push(format!("{method} {template} answers {} without a token", to_stranger.code));
            }
            problems.extend(site.misfits_of_answer(operation, &to_stranger));
        }
    }
    assert!(problems.is_empty(), "{problems:#?}");
    assert!(called > 80, "only {called} operations are described");

    // A refusal that names fields has the parts of a Status that a 401 lacks.
    let invalid = site.gateway.create("Grant", "bad", json!({"role": "admin"})).await;
    assert_eq!(invalid.code, 422);
    let create = site.operation("post", &format!("{OWN}/grants")).unwrap();
    assert_eq!(site.misfits_of_answer(create, &invalid), Vec::<String>::new());
}

#[tokio::test]
async fn every_operation_that_is_served_is_described() {
    let site = Site::start().await;
    let api = &site.gateway.api;

    // The candidates are the described paths, and all that the gateway's own discovery leads to.
    let mut templates = Vec::from_iter(site.templates().map(str::to_owned));
    for group in api.get("/apis").await.ok().items_at(&["groups"]) {
        templates.push(format!("/apis/{}", group.str_at(&["name"])));
        for version in group.items_at(&["versions"]) {
            let root = format!("/apis/{}", version.str_at(&["groupVersion"]));
            for resource in api.get(&root).await.ok().items_at(&["resources"]) {
                let (plural, subresource) = split_resource(resource.str_at(&["name"]));
                templates.push(format!("{root}/{plural}"));
                templates.push(format!("{root}/{plural}/{{name}}{subresource}"));
            }
            templates.push(format!("/openapi/v3{root}"));
            templates.push(root);
        }
    }
    assert!(templates.len() > site.templates().count() + 10, "discovery lists too little");
    templates.sort();
    templates.dedup();
    // Which methods a custom resource takes is for its cluster to say, and the conformance cases check that.
    templates.retain(|template| !template.contains("{group}") || template.contains("/history/"));

    let mut undescribed = Vec::new();
    for template in &templates {
        for method in METHODS {
            if site.operation(method, template).is_some() {
                continue;
            }
            let answer = site.call_as_admin(method, template).await;
            if !matches!(answer.code, 404 | 405) {
                undescribed.push(format!("{method} {template} answers {}: {}", answer.code, answer.body));
            }
        }
    }
    assert!(undescribed.is_empty(), "{undescribed:#?}");
}

/// Splits a name such as `pods/status` before its slash.
fn split_resource(name: &str) -> (&str, &str) {
    name.split_at(name.find('/').unwrap_or(name.len()))
}
