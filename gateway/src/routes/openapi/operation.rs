//! Builds the description of one method on one path.

use utoipa::openapi::path::{HttpMethod, OperationBuilder, Parameter, ParameterBuilder, ParameterIn};
use utoipa::openapi::request_body::RequestBodyBuilder;
use utoipa::openapi::security::SecurityRequirement;
use utoipa::openapi::{Content, Object, Paths, Ref, Required, ResponseBuilder, Type};

/// The prefix of the BCS routes, whose cluster is named in a header.
pub(super) const BCS: &str = "/bcsapi/v4/scheduler/{scheduler}";
/// The name of the schema that every Kubernetes object fits.
pub(super) const ANY_OBJECT: &str = "Object";
/// The name of the security scheme for bearer tokens.
pub(super) const TOKEN_SCHEME: &str = "token";
const JSON: &str = "application/json";

#[must_use = "an operation is described only once it is added to the paths"]
pub(super) struct Operation {
    method: HttpMethod,
    path: String,
    builder: OperationBuilder,
}

impl Operation {
    /// An operation that needs a token and fails with a `Status`. Each `{name}` in the path becomes a parameter.
    pub(super) fn new(tag: &str, method: HttpMethod, path: &str, id: &str, summary: &str) -> Self {
        let mut builder = OperationBuilder::new()
            .tag(tag)
            .operation_id(Some(id))
            .summary(Some(summary))
            .security(SecurityRequirement::new::<_, _, &str>(TOKEN_SCHEME, []))
            .response("2XX", ResponseBuilder::new().description("Success"))
            .response(
                "default",
                ResponseBuilder::new().description("Failure").content(JSON, content("Status")),
            );
        for name in path.split(['/', '@']).filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'))
        {
            builder = builder.parameter(parameter(name, ParameterIn::Path));
        }
        if path.starts_with(BCS) {
            builder = builder.parameter(parameter("BCS-ClusterID", ParameterIn::Header));
        }
        Self { method, path: path.to_owned(), builder }
    }

    pub(super) fn without_token(mut self) -> Self {
        self.builder = self.builder.securities(None::<Vec<SecurityRequirement>>);
        self
    }

    /// Adds optional query parameters.
    pub(super) fn query(mut self, names: &[&str]) -> Self {
        for name in names {
            self.builder = self.builder.parameter(parameter(name, ParameterIn::Query));
        }
        self
    }

    /// Requires a body that fits the named schema, in any of these media types.
    pub(super) fn takes(mut self, schema: &str, media_types: &[&str]) -> Self {
        let mut body = RequestBodyBuilder::new().required(Some(Required::True));
        for media_type in media_types {
            body = body.content(*media_type, content(schema));
        }
        self.builder = self.builder.request_body(Some(body.build()));
        self
    }

    /// Says that a successful answer is JSON that fits the named schema.
    pub(super) fn answers(mut self, schema: &str) -> Self {
        let success = ResponseBuilder::new().description("Success").content(JSON, content(schema));
        self.builder = self.builder.response("2XX", success);
        self
    }

    pub(super) fn add_to(self, paths: &mut Paths) {
        paths.add_path_operation(self.path, vec![self.method], self.builder);
    }
}

fn content(schema: &str) -> Content {
    Content::new(Some(Ref::from_schema_name(schema)))
}

fn parameter(name: &str, place: ParameterIn) -> Parameter {
    let description = match name {
        "id" | "BCS-ClusterID" => Some("The cluster's id, in any letter case"),
        "fleet" => Some("The fleet's name; all always exists"),
        "scheduler" => Some("mesos or k8s; either works for either driver"),
        "path" => Some("Such as version, or api/v1/namespaces"),
        "dryRun" => Some("All: check the request and store nothing"),
        "watch" => Some("true: stream changes after resourceVersion, one JSON event on each line"),
        "deletedWith" => Some("A deleted definition's uid: all that it took with it, as it was before"),
        "deletedAfter" => Some("A revision: all whose deletion began after it, as it was before, in pages"),
        "revision" => {
            Some("The revision to go back to; by default the one before the last change or deletion")
        }
        "time" | "since" | "until" => Some("An RFC 3339 time, or an age such as 2h"),
        "resource" => Some("A kind, as plural.group"),
        "status" => Some("true: also the changes of nothing but a status"),
        "omitDefaults" => Some("true: leave out what a cluster creates for itself"),
        "includeObjects" => Some("true: answer with each object before and after; the default in a dry run"),
        "createNamespaces" => Some("true: create the namespaces that the objects lack"),
        "force" => Some("true: go on although fields would be lost, or an object has changed since"),
        "partial" => Some("true: undo what can be, if not everything can"),
        "complete" => Some("true: answer 403 if the fleet has clusters on which the caller holds no grant"),
        "check" => Some("true: store the Cluster only if the gateway can use it with these settings"),
        "purge" => Some("true: also delete the objects that the cluster, definition or namespace holds"),
        _ => None,
    };
    let required = if place == ParameterIn::Query { Required::False } else { Required::True };
    // The builder takes a parameter to be in the path, and so required, until it is told the place.
    ParameterBuilder::new()
        .name(name)
        .description(description)
        .parameter_in(place)
        .required(required)
        .schema(Some(Object::with_type(Type::String)))
        .build()
}
