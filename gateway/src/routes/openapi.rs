//! The description of the gateway's own routes, served at `/openapi.json` and committed in `openapi/`.
//!
//! The schemas are derived from the types in `bcs_model::gateway`. The routes are listed here, and
//! `tests/integration/openapi/routes.rs` compares them with what a running gateway serves.
//!
//! What a cluster serves below `/clusters/{id}` depends on its definitions, so each cluster describes that
//! itself, at `/clusters/{id}/openapi/v3`.

mod operation;

use bcs_model::gateway::{
    self, AccessRoleSpec, Changes, Changeset, ChangesetResult, ClusterSpec, ConsoleLink, DelegationSpec,
    FleetMembers, FleetSpec, ForkRequest, Forked, GROUP, GrantSpec, History, LoginOptions, Spec, TokenSpec,
    TokenStatus, VERSION,
};
use bcs_model::json::ValueExt;
use bcs_model::status::Status;
use serde_json::{Value, json};
use utoipa::OpenApi;
use utoipa::openapi::path::HttpMethod::{Delete, Get, Patch, Post, Put};
use utoipa::openapi::security::{HttpAuthScheme, HttpBuilder, SecurityScheme};
use utoipa::openapi::{InfoBuilder, Paths};

use self::operation::{ANY_OBJECT, BCS, Operation, TOKEN_SCHEME};

const LIST_PARAMETERS: &[&str] =
    &["labelSelector", "fieldSelector", "limit", "continue", "watch", "resourceVersion"];
const WRITE_PARAMETERS: &[&str] = &["dryRun", "fieldManager", "fieldValidation"];
const JSON_TYPES: &[&str] = &["application/json"];
const OBJECT_TYPES: &[&str] = &["application/json", "application/yaml"];
const PATCH_TYPES: &[&str] =
    &["application/merge-patch+json", "application/json-patch+json", "application/apply-patch+yaml"];

/// The bodies that are not objects. The derive also collects the types that these refer to.
#[derive(OpenApi)]
#[openapi(components(schemas(
    Status,
    Changes,
    Changeset,
    ChangesetResult,
    ForkRequest,
    Forked,
    History,
    FleetMembers,
    LoginOptions,
    ConsoleLink,
    TokenStatus
)))]
struct Answers;

pub(crate) fn document() -> Value {
    let mut api = Answers::openapi();
    api.info = InfoBuilder::new()
        .title("bcs-gateway")
        .version(env!("CARGO_PKG_VERSION"))
        .description(Some(env!("CARGO_PKG_DESCRIPTION")))
        .build();
    let bearer = HttpBuilder::new().scheme(HttpAuthScheme::Bearer).bearer_format("JWT").build();
    api.components.get_or_insert_default().add_security_scheme(TOKEN_SCHEME, SecurityScheme::Http(bearer));

    let paths = &mut api.paths;
    add_service_routes(paths);
    add_own_kinds(paths);
    add_discovery_routes(paths);
    add_review_routes(paths);
    add_cluster_routes(paths);
    add_fleet_routes(paths);
    add_history_routes(paths);
    add_changeset_routes(paths);

    let mut document = json!(api);
    let schemas = &mut document["components"]["schemas"];
    schemas.set_at(&[ANY_OBJECT], json!({"type": "object", "description": "Any Kubernetes object."}));
    schemas.set_at(&["Status", "properties", "status"], json!({"type": "string", "enum": ["Failure"]}));
    add_schemas::<AccessRoleSpec>(schemas);
    add_schemas::<ClusterSpec>(schemas);
    add_schemas::<DelegationSpec>(schemas);
    add_schemas::<FleetSpec>(schemas);
    add_schemas::<GrantSpec>(schemas);
    add_schemas::<TokenSpec>(schemas);
    // A Token's status is never stored, so its definition has none.
    schemas.set_at(&[TokenSpec::KIND, "properties", "status"], reference("TokenStatus"));
    document
}

/// Adds the schema that a kind's definition enforces, and the schema of its lists.
fn add_schemas<S: Spec>(schemas: &mut Value) {
    schemas.set_at(&[S::KIND], gateway::schema::<S>());
    let list = json!({
        "type": "object",
        "required": ["items"],
        "properties": {"items": {"type": "array", "items": reference(S::KIND)}},
    });
    schemas.set_at(&[&list_of(S::KIND)], list);
}

fn reference(schema: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{schema}")})
}

fn list_of(kind: &str) -> String {
    format!("{kind}List")
}

fn add_service_routes(paths: &mut Paths) {
    for (path, id, summary) in [
        ("/livez", "livez", "Whether the process serves"),
        ("/readyz", "readyz", "Whether this replica should be sent requests"),
        ("/openapi.json", "openapi", "This document"),
        ("/docs/", "docs", "This document, for a browser"),
    ] {
        Operation::new("Service", Get, path, id, summary).without_token().add_to(paths);
    }
    let summary = "The OIDC issuers at which people sign in";
    Operation::new("Service", Get, "/login", "login", summary)
        .without_token()
        .answers("LoginOptions")
        .add_to(paths);
    let summary = "A link that signs a browser in to the console as the caller";
    Operation::new("Service", Post, "/console/links", "createConsoleLink", summary)
        .answers("ConsoleLink")
        .add_to(paths);
    let summary = "A WebSocket for an agent's tunnel, with its enrolment as the token";
    Operation::new("Service", Get, bcs_tunnel::AGENT_PATH, "openTunnel", summary).add_to(paths);
    let summary = "Prometheus metrics, for bcs:admins and bcs:monitors";
    Operation::new("Service", Get, "/metrics", "metrics", summary).add_to(paths);
}

fn add_own_kinds(paths: &mut Paths) {
    // Clusters, fleets and roles are removed one at a time, and only the gateway writes delegations.
    let clusters = Collection::of::<ClusterSpec>();
    clusters.add_reads(paths);
    clusters.add_writes_with(paths, &["check"]);
    clusters.delete().query(&["purge"]).add_to(paths);
    let status = format!("{}/status", clusters.member());
    Operation::new(clusters.tag, Get, &status, "getClusterStatus", "Read; only the gateway writes a status")
        .answers(clusters.schema)
        .add_to(paths);

    for collection in [Collection::of::<FleetSpec>(), Collection::of::<AccessRoleSpec>()] {
        collection.add_reads(paths);
        collection.add_writes_with(paths, &[]);
        collection.delete().add_to(paths);
    }

    let delegations = Collection::of::<DelegationSpec>();
    delegations.add_reads(paths);
    delegations.add_deletes(paths);

    Collection::of::<GrantSpec>().add_every_verb(paths);
    Collection::of::<TokenSpec>().add_every_verb(paths);
}

/// What kubectl reads before it can manage the gateway's own kinds.
fn add_discovery_routes(paths: &mut Paths) {
    let group = format!("/apis/{GROUP}");
    let resources = format!("{group}/{VERSION}");
    let schemas = format!("/openapi/v3{resources}");
    for (path, id, summary) in [
        ("/version", "getVersion", "The version of Kubernetes whose conventions the gateway follows"),
        ("/api", "getCoreVersions", "The core group, in which the gateway itself has no resources"),
        ("/apis", "getGroups", "The gateway's own API group"),
        (&group, "getGroup", "That group's versions"),
        (&resources, "getResources", "That group's resources"),
        ("/openapi/v2", "getOpenApiV2", "Their schemas, for older kubectls"),
        ("/openapi/v3", "getOpenApiV3Index", "Where their schemas are"),
        (&schemas, "getOpenApiV3", "Their schemas"),
    ] {
        Operation::new("Discovery", Get, path, id, summary).answers(ANY_OBJECT).add_to(paths);
    }
}

/// What `kubectl auth whoami` and `kubectl auth can-i` send. Each cluster answers them too, below its prefix.
fn add_review_routes(paths: &mut Paths) {
    for (group, plural, id, summary) in [
        ("authentication", "selfsubjectreviews", "reviewSelf", "Who the caller is"),
        ("authorization", "selfsubjectaccessreviews", "reviewAccess", "Whether the caller may do one thing"),
        ("authorization", "selfsubjectrulesreviews", "reviewRules", "What the caller may do"),
    ] {
        Operation::new("Reviews", Post, &format!("/apis/{group}.k8s.io/v1/{plural}"), id, summary)
            .takes(ANY_OBJECT, OBJECT_TYPES)
            .answers(ANY_OBJECT)
            .add_to(paths);
    }
}

fn add_cluster_routes(paths: &mut Paths) {
    let summary = "Any path of the cluster's Kubernetes API, with any method";
    Operation::new("Clusters", Get, "/clusters/{id}/{path}", "getInCluster", summary).add_to(paths);
    let summary = "The same, under the prefix that BCS 1.x gave kubectl";
    Operation::new("Clusters", Get, "/tunnels/clusters/{id}/{path}", "getInTunnel", summary).add_to(paths);

    let namespaced = "{group}/{version}/namespaces/{namespace}/{plural}";
    let cluster_scoped = "{group}/{version}/{plural}";
    for (tag, noun, path) in [
        ("Clusters", "NamespacedObject", format!("/clusters/{{id}}/apis/{namespaced}")),
        ("Clusters", "Object", format!("/clusters/{{id}}/apis/{cluster_scoped}")),
        ("BCS", "BcsDefinition", format!("{BCS}/customresourcedefinitions")),
        ("BCS", "BcsNamespacedObject", format!("{BCS}/customresources/{namespaced}")),
        ("BCS", "BcsObject", format!("{BCS}/customresources/{cluster_scoped}")),
    ] {
        Collection { tag, path, noun, schema: ANY_OBJECT, list_schema: ANY_OBJECT.into() }
            .add_every_verb(paths);
    }
}

fn add_fleet_routes(paths: &mut Paths) {
    let summary =
        "Discovery, get, list or watch across the fleet's clusters, as one read-only Kubernetes API";
    Operation::new("Fleets", Get, "/fleets/{fleet}/{path}", "getInFleet", summary)
        .query(LIST_PARAMETERS)
        .add_to(paths);

    let summary = "The ids of the fleet's clusters that the caller may use";
    Operation::new("Fleets", Get, "/fleets/{fleet}/members", "listMembers", summary)
        .query(&["complete"])
        .answers("FleetMembers")
        .add_to(paths);
}

fn add_history_routes(paths: &mut Paths) {
    let versions = |noun: &str, collection: &str| {
        let path = format!("{collection}/{{name}}");
        Operation::new("History", Get, &path, &format!("get{noun}History"), "An object's versions")
            .answers("History")
    };
    let deleted = |noun: &str, collection: &str| {
        let summary = "The objects that were deleted last";
        Operation::new("History", Get, collection, &format!("listDeleted{noun}"), summary).answers("History")
    };
    let erase = |noun: &str, collection: &str| {
        let path = format!("{collection}/{{name}}");
        let summary = "Erase an object's earlier versions; for administrators of the cluster";
        Operation::new("History", Delete, &path, &format!("erase{noun}History"), summary).query(&["dryRun"])
    };

    let rollback = |noun: &str, collection: &str| {
        let summary = "Take an object back to an earlier version, with what was deleted along with it";
        Operation::new(
            "History",
            Post,
            &format!("{collection}/{{name}}"),
            &format!("rollBack{noun}"),
            summary,
        )
        .query(&["revision", "dryRun", "force", "partial"])
        .answers("ChangesetResult")
    };

    let in_cluster = "/clusters/{id}/history/apis/{group}/{version}";
    for (noun, collection) in [
        ("NamespacedObject", format!("{in_cluster}/namespaces/{{namespace}}/{{plural}}")),
        ("Object", format!("{in_cluster}/{{plural}}")),
    ] {
        versions(noun, &collection).add_to(paths);
        deleted(noun, &collection).query(&["deletedWith", "deletedAfter", "continue"]).add_to(paths);
        erase(noun, &collection).add_to(paths);
        rollback(noun, &collection).add_to(paths);
    }

    let own = format!("/history/apis/{GROUP}/{VERSION}/{{plural}}");
    versions("GatewayObject", &own).add_to(paths);
    deleted("GatewayObject", &own).add_to(paths);

    let secrets = "/clusters/{id}/history/api/v1/namespaces/{namespace}/secrets";
    versions("Secret", secrets).add_to(paths);
    erase("Secret", secrets).add_to(paths);
    rollback("Secret", secrets).add_to(paths);

    let summary = "Discovery, get or list in the cluster as it was";
    Operation::new("History", Get, "/clusters/{id}@{time}/{path}", "getInPast", summary).add_to(paths);
    let summary = "Make a Mesos-style copy of the cluster, now or at a time; for bcs:admins";
    Operation::new("History", Post, "/clusters/{id}/forks", "fork", summary)
        .takes("ForkRequest", JSON_TYPES)
        .answers("Forked")
        .add_to(paths);
}

fn add_changeset_routes(paths: &mut Paths) {
    Operation::new(
        "Changesets",
        Post,
        "/clusters/{id}/changesets",
        "submitChangeset",
        "Make several writes, all or none",
    )
    .query(WRITE_PARAMETERS)
    .query(&["includeObjects", "createNamespaces"])
    .takes("Changeset", JSON_TYPES)
    .answers("ChangesetResult")
    .add_to(paths);
    Operation::new(
        "Changesets",
        Post,
        "/clusters/{id}/changesets/{changeset}/revert",
        "revertChangeset",
        "Undo a changeset, as a new one",
    )
    .query(&["dryRun", "includeObjects", "force", "partial", "purge"])
    .answers("ChangesetResult")
    .add_to(paths);
    for (path, id) in
        [("/clusters/{id}/changes", "listChanges"), ("/fleets/{fleet}/changes", "listFleetChanges")]
    {
        Operation::new("Changesets", Get, path, id, "The changes to every kind, newest first, in pages")
            .query(&[
                "since",
                "until",
                "resource",
                "namespace",
                "user",
                "changeset",
                "status",
                "omitDefaults",
                "limit",
                "continue",
            ])
            .answers("Changes")
            .add_to(paths);
    }
}

/// A collection and its members, with Kubernetes' verbs.
struct Collection {
    tag: &'static str,
    path: String,
    /// Such as `Grant`, or `NamespacedObject`. It names the operations.
    noun: &'static str,
    schema: &'static str,
    list_schema: String,
}

impl Collection {
    fn of<S: Spec>() -> Self {
        let path = S::collection_path();
        Self { tag: "Gateway", path, noun: S::KIND, schema: S::KIND, list_schema: list_of(S::KIND) }
    }

    fn add_every_verb(&self, paths: &mut Paths) {
        self.add_reads(paths);
        self.add_writes_with(paths, &[]);
        self.add_deletes(paths);
    }

    fn add_reads(&self, paths: &mut Paths) {
        Operation::new(self.tag, Get, &self.path, &self.id("list"), "List or watch")
            .query(LIST_PARAMETERS)
            .answers(&self.list_schema)
            .add_to(paths);
        Operation::new(self.tag, Get, &self.member(), &self.id("get"), "Read")
            .answers(self.schema)
            .add_to(paths);
    }

    /// A create and a replace also take these query parameters.
    fn add_writes_with(&self, paths: &mut Paths, parameters: &[&str]) {
        let member = self.member();
        for operation in [
            Operation::new(self.tag, Post, &self.path, &self.id("create"), "Create")
                .query(parameters)
                .takes(self.schema, OBJECT_TYPES),
            Operation::new(self.tag, Put, &member, &self.id("replace"), "Replace")
                .query(parameters)
                .takes(self.schema, OBJECT_TYPES),
            Operation::new(self.tag, Patch, &member, &self.id("patch"), "Patch or apply")
                .takes(ANY_OBJECT, PATCH_TYPES),
        ] {
            operation.query(WRITE_PARAMETERS).answers(self.schema).add_to(paths);
        }
    }

    fn add_deletes(&self, paths: &mut Paths) {
        self.delete().add_to(paths);
        Operation::new(self.tag, Delete, &self.path, &self.id("deleteEvery"), "Delete all that are selected")
            .query(&["dryRun", "labelSelector", "fieldSelector"])
            .answers(ANY_OBJECT)
            .add_to(paths);
    }

    fn delete(&self) -> Operation {
        Operation::new(self.tag, Delete, &self.member(), &self.id("delete"), "Delete")
            .query(&["dryRun"])
            .answers(ANY_OBJECT)
    }

    fn member(&self) -> String {
        format!("{}/{{name}}", self.path)
    }

    fn id(&self, verb: &str) -> String {
        format!("{verb}{}", self.noun)
    }
}

#[cfg(test)]
mod tests {
    use crate::protocol::DEFINITIONS;

    /// No request can find a prefix that nothing advertises, so this reads them off the parser's source.
    #[test]
    fn every_prefix_that_is_routed_is_described() {
        let (parser, _tests) = include_str!("../protocol/call.rs").split_once("#[cfg(test)]").unwrap();
        let mut prefixes = Vec::new();
        for after_quote in parser.split("\"/").skip(1) {
            prefixes.push(format!("/{}", after_quote.split('"').next().unwrap()));
        }
        // This one is where a BCS route leads inside a cluster.
        prefixes.retain(|prefix| prefix != DEFINITIONS);
        assert!(prefixes.iter().any(|prefix| prefix == "/fleets"), "the routes are no longer in that file");

        let document = super::document();
        let mut described = Vec::new();
        for path in document["paths"].as_object().unwrap().keys() {
            described.extend(["mesos", "k8s"].map(|scheduler| path.replace("{scheduler}", scheduler)));
        }
        prefixes.retain(|prefix| !described.iter().any(|path| path.contains(prefix)));
        assert!(prefixes.is_empty(), "the API description lacks {prefixes:?}");
    }

    #[test]
    fn the_committed_document_is_the_served_one() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../openapi/gateway.json");
        let served = format!("{:#}\n", super::document());
        if std::env::var_os("UPDATE_OPENAPI").is_some() {
            std::fs::write(path, &served).unwrap();
        }
        let is_current = std::fs::read_to_string(path).unwrap() == served;
        assert!(is_current, "run `UPDATE_OPENAPI=1 cargo test --workspace --lib`, and review the change");
    }
}
