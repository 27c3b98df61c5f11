//! What each role allows. Roles are allow-lists, because the gateway's credential on a cluster may be able
//! to do anything: whatever is not named here needs `admin`.

use std::fmt::{self, Display};

use bcs_model::request::{ApiRequest, Target, Verb};
use serde::Deserialize;

use super::Review;

/// Each role includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Role {
    Viewer,
    Editor,
    Admin,
}

impl Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Viewer => "viewer",
            Self::Editor => "editor",
            Self::Admin => "admin",
        })
    }
}

/// The built-in resources that an editor may write, by group and plural.
pub(super) const EDITABLE: [(&str, &str); 5] = [
    ("", "configmaps"),
    ("", "services"),
    ("", "events"),
    ("events.k8s.io", "events"),
    ("coordination.k8s.io", "leases"),
];

/// What a request needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Need<'a> {
    /// Any grant on the cluster, whatever its namespaces.
    Acquaintance,
    Role(Role),
    /// `editor` if a definition serves the target, and `admin` if not. Only the cluster knows: a group's
    /// name does not tell a custom resource from an aggregated API.
    EditorIfCustom(&'a Target),
}

impl<'a> Need<'a> {
    pub(super) fn of(api: &'a ApiRequest) -> Self {
        let Some(target) = &api.target else {
            let root = api.segments.first().map(String::as_str);
            let is_discovery = matches!(root, Some("api" | "apis" | "version" | "openapi"));
            return if is_discovery && api.verb == Verb::Get {
                Self::Acquaintance
            } else {
                Self::Role(Role::Admin)
            };
        };
        let resource = (target.group.as_str(), target.plural.as_str());
        // An access review may ask about `*`, which includes Secrets.
        let is_secret = matches!(resource, ("" | "*", "secrets" | "*"));
        match (api.verb, target.subresource.as_deref()) {
            _ if Review::asked_by(api).is_some() => Self::Acquaintance,
            (verb, _) if verb == Verb::Other || is_secret || !target.rest.is_empty() => {
                Self::Role(Role::Admin)
            }
            (verb, None | Some("status" | "scale" | "log")) if verb.is_read() => Self::Role(Role::Viewer),
            (_, None | Some("status" | "scale")) if EDITABLE.contains(&resource) => Self::Role(Role::Editor),
            (_, None | Some("status" | "scale")) => Self::EditorIfCustom(target),
            _ => Self::Role(Role::Admin),
        }
    }
}

/// The namespace whose grants cover a request, if any does. They cover reading the Namespace itself, and
/// no other cluster-scoped call.
pub(super) fn namespace_of(api: &ApiRequest) -> Option<&str> {
    let target = api.target.as_ref()?;
    if target.group.is_empty() && target.plural == "namespaces" {
        return target.name.as_deref().filter(|_| api.verb.is_read());
    }
    target.namespace.as_deref()
}
