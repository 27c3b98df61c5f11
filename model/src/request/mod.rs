//! A Kubernetes request's method and URL, parsed once, so that what is authorised is what is served.

mod query;

use percent_encoding::percent_decode_str;

pub use self::query::Query;
use crate::go;
use crate::status::{Qualified, Status};

/// What a request does, in the words of Kubernetes' authorisation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "Kubernetes' own verbs")]
pub enum Verb {
    Get,
    List,
    Watch,
    Create,
    Update,
    Patch,
    Delete,
    DeleteCollection,
    /// A method that is none of these, or the old `/proxy/` prefix.
    Other,
}

impl Verb {
    /// The verb as an RBAC rule spells it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Get => "get",
            Self::List => "list",
            Self::Watch => "watch",
            Self::Create => "create",
            Self::Update => "update",
            Self::Patch => "patch",
            Self::Delete => "delete",
            Self::DeleteCollection => "deletecollection",
            Self::Other => "",
        }
    }

    /// Whether the verb changes nothing.
    pub fn is_read(self) -> bool {
        matches!(self, Self::Get | Self::List | Self::Watch)
    }
}

/// The object or collection that a path names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Target {
    /// Empty for the core group.
    pub group: String,
    /// Such as `v1`.
    pub version: String,
    /// `None` for a cluster-scoped object, a Namespace included, and for all namespaces.
    pub namespace: Option<String>,
    /// Such as `secrets`.
    pub plural: String,
    /// `None` for a collection.
    pub name: Option<String>,
    /// Such as `status`.
    pub subresource: Option<String>,
    /// The segments after the subresource, as in a proxy path.
    pub rest: Vec<String>,
}

impl Target {
    /// The Namespace of this name.
    pub fn of_namespace(name: &str) -> Self {
        Self { version: "v1".into(), plural: "namespaces".into(), name: Some(name.into()), ..Self::default() }
    }

    /// The plural with its group.
    pub fn qualified(&self) -> Qualified<'_> {
        Qualified { group: &self.group, name: &self.plural }
    }
}

/// A request to one cluster's API.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ApiRequest {
    /// What it does.
    pub verb: Verb,
    /// The decoded segments of its path.
    pub segments: Vec<String>,
    /// The object or collection that it is about; `None` for discovery, `/version` and other paths that name no resource.
    pub target: Option<Target>,
    /// Its parameters.
    pub query: Query,
}

impl ApiRequest {
    /// Parses a path relative to the cluster, such as `/api/v1/namespaces`, with its raw query.
    pub fn parse(method: &str, path: &str, query: Option<&str>) -> Result<Self, Status> {
        let segments = decode_segments(path)?;
        let query = Query::parse(query.unwrap_or_default());
        let by_method = match method {
            "GET" | "HEAD" => Verb::Get,
            "POST" => Verb::Create,
            "PUT" => Verb::Update,
            "PATCH" => Verb::Patch,
            "DELETE" => Verb::Delete,
            _ => Verb::Other,
        };
        let words: Vec<&str> = segments.iter().map(String::as_str).collect();
        let Some((prefix, target)) = parse_target(&words) else {
            return Ok(Self { verb: by_method, segments, target: None, query });
        };
        let verb = match prefix {
            Some("watch") if by_method == Verb::Get => Verb::Watch,
            Some(_) => Verb::Other,
            None if target.name.is_some() => by_method,
            None => collection_verb(by_method, &query),
        };
        Ok(Self { verb, segments, target: Some(target), query })
    }

    /// The subresource that the path names, such as `status`.
    pub fn subresource(&self) -> Option<&str> {
        self.target.as_ref()?.subresource.as_deref()
    }

    /// Whether the API server only relays the request, so that its body is no API object.
    pub fn reaches_a_workload(&self) -> bool {
        matches!(self.subresource(), Some("exec" | "attach" | "portforward" | "proxy"))
    }

    /// Whether it runs a command or opens a port, whatever its method is.
    pub fn opens_a_session(&self) -> bool {
        matches!(self.subresource(), Some("exec" | "attach" | "portforward"))
    }

    /// Refuses a `timeout` parameter that is not a duration.
    pub fn check_timeout(&self) -> Result<(), Status> {
        match self.query.get("timeout") {
            Some(text)
                if !text.is_empty() && !self.is_long_running() && go::duration_nanos(text).is_none() =>
            {
                Err(Status::bad_request(format!(
                    "invalid timeout specified in the request URL - time: invalid duration {text:?}"
                )))
            }
            _ => Ok(()),
        }
    }

    /// Whether Kubernetes gives the request no deadline.
    pub fn is_long_running(&self) -> bool {
        self.verb == Verb::Watch
            || self.reaches_a_workload()
            || self.subresource() == Some("log")
            || matches!(&self.segments[..], [debug, pprof, ..] if debug == "debug" && pprof == "pprof")
    }
}

/// What a method means on a collection, given what it means on one object.
fn collection_verb(by_method: Verb, query: &Query) -> Verb {
    match by_method {
        Verb::Get if query.flag("watch") => Verb::Watch,
        Verb::Get => Verb::List,
        Verb::Delete => Verb::DeleteCollection,
        other => other,
    }
}

/// Splits and decodes a path, refusing the forms that two servers might read differently.
pub fn decode_segments(path: &str) -> Result<Vec<String>, Status> {
    let inner = path.strip_prefix('/').unwrap_or(path);
    if inner.is_empty() {
        return Ok(Vec::new());
    }
    let decode = |segment| {
        let refuse = |what| Err(Status::bad_request(format!("the path {path:?} contains {what}")));
        let Ok(decoded) = percent_decode_str(segment).decode_utf8() else {
            return refuse("bytes that are not UTF-8");
        };
        match &*decoded {
            "" => refuse("an empty segment"),
            "." | ".." => refuse("a dot segment"),
            text if text.contains('/') => refuse("an encoded slash"),
            _ => Ok(decoded.into_owned()),
        }
    };
    inner.strip_suffix('/').unwrap_or(inner).split('/').map(decode).collect()
}

/// Returns the target, after the old `watch` or `proxy` prefix if there is one.
fn parse_target<'a>(segments: &[&'a str]) -> Option<(Option<&'a str>, Target)> {
    let (group, version, rest) = match segments {
        ["api", version, rest @ ..] => ("", version, rest),
        ["apis", group, version, rest @ ..] => (*group, version, rest),
        _ => return None,
    };
    let (prefix, rest) = match rest {
        [prefix @ ("watch" | "proxy"), rest @ ..] => (Some(*prefix), rest),
        _ => (None, rest),
    };
    let (namespace, rest) = match rest {
        ["namespaces", _] | ["namespaces", _, "status" | "finalize", ..] => (None, rest),
        ["namespaces", namespace, rest @ ..] => (Some((*namespace).to_owned()), rest),
        _ => (None, rest),
    };
    let mut rest = rest.iter().map(|&segment| segment.to_owned());
    let target = Target {
        group: group.to_owned(),
        version: (*version).to_owned(),
        namespace,
        plural: rest.next()?,
        name: rest.next(),
        subresource: rest.next(),
        rest: rest.collect(),
    };
    Some((prefix, target))
}
