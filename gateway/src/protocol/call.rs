//! What a request's URL asks for. It is parsed here, once, so that what is authorised is what is served.

use std::sync::Arc;

use bcs_model::gateway::{CLUSTERS, ChangesetId, Moment};
use bcs_model::request::{ApiRequest, Verb};
use bcs_model::status::{Reason, Status};
use http::{HeaderMap, Method, Uri, header};
use percent_encoding::percent_decode_str;

pub(crate) const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const CLUSTER_HEADER: &str = "bcs-clusterid";

/// A page that needs no token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PublicPage<'a> {
    Livez,
    Readyz,
    /// Where people sign in.
    Login,
    OpenApi,
    /// The API reference, with the part of the path that follows `/docs`.
    Docs(&'a str),
}

impl<'a> PublicPage<'a> {
    pub(crate) fn parse(method: &Method, path: &'a str) -> Option<Self> {
        if !matches!(*method, Method::GET | Method::HEAD) {
            return None;
        }
        match path {
            "/livez" => Some(Self::Livez),
            "/readyz" => Some(Self::Readyz),
            "/login" => Some(Self::Login),
            "/openapi.json" => Some(Self::OpenApi),
            _ => below(path, "/docs").map(Self::Docs),
        }
    }
}

/// Whether a path is one of the console's, which has its own way to authenticate.
pub(crate) fn is_for_console(path: &str) -> bool {
    below(path, bcs_console::ROOT).is_some()
}

/// Whose API a call is for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    /// The gateway's own resources, and `/metrics`.
    Gateway,
    /// A cluster, by its id in lower case.
    Cluster(String),
    /// A fleet, by its name.
    Fleet(String),
}

/// The conventions that a call follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    Kubernetes,
    /// BCS's route for definitions, which also takes their older forms.
    BcsDefinitions,
    /// BCS's route for custom resources.
    BcsObjects,
    /// The call is about the earlier versions of what its path names.
    History,
    /// The call reads the cluster as it was at that time.
    Past(Moment),
    /// The feed of a cluster's or a fleet's changes.
    Changes,
    /// Several writes in one request.
    Changeset,
    /// Undoes a changeset.
    Revert(ChangesetId),
    /// Makes a new cluster out of this one.
    Fork,
}

/// A request to one Kubernetes API, whichever route it came by.
#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub(crate) scope: Scope,
    pub(crate) dialect: Dialect,
    /// Relative to the scope.
    pub(crate) uri: Uri,
    pub(crate) api: Arc<ApiRequest>,
    /// Whether the caller asks to switch protocols.
    pub(crate) upgrade: bool,
}

impl Call {
    pub(crate) fn parse(method: &Method, uri: &Uri, headers: &HeaderMap) -> Result<Self, Status> {
        let Route { scope, mut dialect, prefix, mut rest } = Route::parse(uri.path(), headers)?;
        if dialect == Dialect::Kubernetes
            && let Some(object_path) = below(rest, "/history")
        {
            dialect = Dialect::History;
            rest = object_path;
        }

        // Put the URL together as the cluster will see it, and parse that.
        if prefix.is_empty() && rest.is_empty() {
            rest = "/";
        }
        let relative = match uri.query() {
            Some(query) => [prefix, rest, "?", query].concat(),
            None => [prefix, rest].concat(),
        };
        let uri = Uri::try_from(relative).map_err(|error| Status::bad_request(error.to_string()))?;
        let api = Arc::new(ApiRequest::parse(method.as_str(), uri.path(), uri.query())?);
        if dialect == Dialect::History {
            check_history_verb(&scope, &api)?;
        } else if dialect == Dialect::Kubernetes && api.target.is_none() && scope != Scope::Gateway {
            dialect = dialect_of_own_path(&scope, &api)?;
        } else if matches!(dialect, Dialect::Past(_)) && !matches!(api.verb, Verb::Get | Verb::List) {
            let message =
                "the past cannot be changed or watched: leave the @ and the time out of the cluster's URL";
            return Err(Status::new(Reason::MethodNotAllowed, message));
        }
        // No server upgrades a list, and the header must not pass one off as a stream.
        let upgrade = headers.contains_key(header::UPGRADE) && api.verb != Verb::List;
        Ok(Self { scope, dialect, uri, api, upgrade })
    }

    /// Whether its path names no cluster, fleet or resource of the gateway's own.
    pub(crate) fn lacks_prefix(&self) -> bool {
        self.scope == Scope::Gateway
            && !matches!(&self.api.segments[..], [apis, group, ..] if apis == "apis" && group == CLUSTERS.group)
    }

    /// Whether this is the list with which BCS's own client looks up a type. It has no selector or other parameter.
    pub(crate) fn looks_up_types(&self) -> bool {
        self.dialect == Dialect::BcsDefinitions && self.api.verb == Verb::List && self.uri.query().is_none()
    }

    /// Whether it makes many writes, each of which is authorised and audited by itself.
    pub(crate) fn makes_a_changeset(&self) -> bool {
        matches!(self.dialect, Dialect::Changeset | Dialect::Revert(_))
            || (self.dialect == Dialect::History && self.api.verb == Verb::Create)
    }

    /// Whether the exchange may stay open for as long as the caller likes.
    pub(crate) fn is_stream(&self) -> bool {
        self.api.verb == Verb::Watch
            || (self.upgrade && self.api.verb.is_read())
            || self.api.reaches_a_workload()
            || (self.api.subresource() == Some("log") && self.api.query.flag("follow"))
    }
}

/// What the start of a path says. The Kubernetes path is `prefix` followed by `rest`.
struct Route<'a> {
    scope: Scope,
    dialect: Dialect,
    prefix: &'static str,
    rest: &'a str,
}

impl<'a> Route<'a> {
    fn parse(path: &'a str, headers: &HeaderMap) -> Result<Self, Status> {
        let kubernetes = |scope, rest| Self { scope, dialect: Dialect::Kubernetes, prefix: "", rest };
        if let Some(rest) = below(path, "/clusters").or_else(|| below(path, "/tunnels/clusters")) {
            let (id, rest) = first_segment(rest);
            let Some((id, time)) = id.split_once('@').or_else(|| id.split_once("%40")) else {
                return Ok(kubernetes(cluster(id)?, rest));
            };
            // kubectl does not show why discovery has failed, so a wrong time is refused only by the request that follows.
            let names_objects = ApiRequest::parse("GET", rest, None).is_ok_and(|api| api.target.is_some());
            let moment = match percent_decode_str(time).decode_utf8_lossy().parse() {
                Err(_) if !names_objects => Moment::Ago(jiff::SignedDuration::ZERO),
                moment => moment?,
            };
            return Ok(Self { dialect: Dialect::Past(moment), ..kubernetes(cluster(id)?, rest) });
        }
        if let Some(rest) = below(path, "/fleets") {
            let (name, rest) = first_segment(rest);
            return Ok(kubernetes(Scope::Fleet(name.to_ascii_lowercase()), rest));
        }
        if let Some(rest) = below(path, "/bcsapi") {
            return Self::parse_bcs(rest, headers);
        }
        Ok(kubernetes(Scope::Gateway, path))
    }

    fn parse_bcs(path: &'a str, headers: &HeaderMap) -> Result<Self, Status> {
        let path = below(path, "/v4/scheduler/mesos").or_else(|| below(path, "/v4/scheduler/k8s"));
        let (collection, rest) = first_segment(path.ok_or_else(Status::no_such_path)?);
        let (dialect, prefix) = match collection {
            "customresourcedefinitions" => (Dialect::BcsDefinitions, DEFINITIONS),
            "customresources" => (Dialect::BcsObjects, "/apis"),
            _ => return Err(Status::no_such_path()),
        };
        Ok(Self { scope: cluster_in_header(headers)?, dialect, prefix, rest })
    }
}

/// The dialect of a path that names no resource. Below a cluster or a fleet, the gateway answers a few of those itself.
fn dialect_of_own_path(scope: &Scope, api: &ApiRequest) -> Result<Dialect, Status> {
    let is_cluster = matches!(scope, Scope::Cluster(_));
    let segments = Vec::from_iter(api.segments.iter().map(String::as_str));
    let (dialect, verb, method) = match segments[..] {
        ["changes"] => (Dialect::Changes, Verb::Get, "GET"),
        ["changesets"] if is_cluster => (Dialect::Changeset, Verb::Create, "POST"),
        ["changesets", id, "revert"] if is_cluster => (Dialect::Revert(id.parse()?), Verb::Create, "POST"),
        ["forks"] if is_cluster => (Dialect::Fork, Verb::Create, "POST"),
        _ => return Ok(Dialect::Kubernetes),
    };
    if api.verb != verb {
        return Err(Status::new(
            Reason::MethodNotAllowed,
            format!("the route {} takes only {method}", segments.join("/")),
        ));
    }
    Ok(dialect)
}

fn check_history_verb(scope: &Scope, api: &ApiRequest) -> Result<(), Status> {
    let names_object = matches!(scope, Scope::Cluster(_))
        && api.target.as_ref().is_some_and(|target| target.name.is_some() && target.subresource.is_none());
    if api.verb.is_read() || (names_object && matches!(api.verb, Verb::Create | Verb::Delete)) {
        return Ok(());
    }
    let message =
        "history is read with GET; for one object of a cluster, DELETE erases it and POST rolls it back";
    Err(Status::new(Reason::MethodNotAllowed, message))
}

/// What follows `prefix`, if that ends at a segment's end.
fn below<'a>(path: &'a str, prefix: &str) -> Option<&'a str> {
    path.strip_prefix(prefix).filter(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn first_segment(path: &str) -> (&str, &str) {
    let path = path.strip_prefix('/').unwrap_or(path);
    path.split_at(path.find('/').unwrap_or(path.len()))
}

fn cluster(id: &str) -> Result<Scope, Status> {
    match id {
        "" => Err(Status::new(Reason::NotFound, "the path names no cluster: use /clusters/{id}/…")),
        id => Ok(Scope::Cluster(id.to_ascii_lowercase())),
    }
}

fn cluster_in_header(headers: &HeaderMap) -> Result<Scope, Status> {
    let mut ids = headers.get_all(CLUSTER_HEADER).iter().map(|id| id.to_str().unwrap_or_default());
    match (ids.next(), ids.next()) {
        (Some(id), None) if !id.is_empty() => cluster(id),
        _ => Err(Status::bad_request("one BCS-ClusterID header must name the cluster")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(url: &str) -> Result<Call, Status> {
        let headers = [(CLUSTER_HEADER.parse().unwrap(), "BCS-MESOS-1".parse().unwrap())];
        Call::parse(&Method::GET, &url.parse().unwrap(), &HeaderMap::from_iter(headers))
    }

    #[test]
    fn routes_lead_to_a_scope_and_a_relative_url() {
        let in_header = Some("bcs-mesos-1");
        for (url, id, relative) in [
            ("/clusters/A/api/v1/pods?watch=1", Some("a"), "/api/v1/pods?watch=1"),
            ("/clusters/a", Some("a"), "/"),
            ("/tunnels/clusters/a/version", Some("a"), "/version"),
            ("/bcsapi/v4/scheduler/k8s/customresourcedefinitions", in_header, DEFINITIONS),
            ("/bcsapi/v4/scheduler/mesos/customresources/g/v1/widgets", in_header, "/apis/g/v1/widgets"),
            ("/clustersx/a/api", None, "/clustersx/a/api"),
            ("/api/v1/pods", None, "/api/v1/pods"),
        ] {
            let call = parse(url).unwrap();
            assert_eq!(call.scope, id.map_or(Scope::Gateway, |id| Scope::Cluster(id.into())), "{url}");
            assert_eq!(call.uri, relative);
        }
    }

    #[test]
    fn what_is_forwarded_parses_as_what_was_authorised() {
        let starts = ["/clusters/a", "/tunnels/clusters", "/bcsapi/v4/scheduler/k8s/customresources", "/"];
        let pieces =
            ["/", "/", "api", "v1", "..", ".", "%2e", "%2F", "%73", "%", "?", "watch", ";", "#", "@"];
        let mut random = fastrand::Rng::with_seed(1);
        let mut accepted = 0;
        for _ in 0..20_000 {
            let tail: String = (0..random.usize(..10)).map(|_| random.choice(pieces).unwrap()).collect();
            let Ok(call) = parse(&format!("{}{tail}", random.choice(starts).unwrap())) else { continue };
            accepted += 1;
            assert_eq!(call.uri.authority(), None);
            assert!(call.api.segments.iter().all(|segment| segment != ".." && !segment.contains('/')));
            assert_eq!(parse(&format!("/clusters/b{}", call.uri)).unwrap().api, call.api);
        }
        assert!(accepted > 5_000);
    }
}
