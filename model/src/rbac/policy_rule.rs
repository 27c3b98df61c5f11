//! One rule of a Kubernetes Role or ClusterRole.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::field::FieldError;

const ANY: &str = "*";

/// Allows every combination of its verbs with its resources, or with its paths. `*` stands for any.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PolicyRule {
    /// Such as get, list, watch, create, update, patch, delete and deletecollection.
    #[serde(default)]
    pub(super) verbs: Vec<String>,
    /// The resources' API groups. The core group is the empty string.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) api_groups: Vec<String>,
    /// Plurals such as pods, and subresources such as pods/log.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) resources: Vec<String>,
    /// Limits the rule to the objects with these names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) resource_names: Vec<String>,
    /// Paths that name no resource, such as /healthz. A rule has these or resources.
    #[serde(rename = "nonResourceURLs", default, skip_serializing_if = "Vec::is_empty")]
    pub(super) paths: Vec<String>,
}

/// The smallest thing that a rule allows. A `*` in it is allowed only by a `*` in the rule.
#[derive(Clone, Copy, Debug)]
pub(super) enum Permission<'a> {
    /// `resource` is a plural, or `plural/subresource`. Without a name it means every object.
    Resource {
        verb: &'a str,
        group: &'a str,
        resource: &'a str,
        name: Option<&'a str>,
    },
    Path {
        verb: &'a str,
        path: &'a str,
    },
}

impl PolicyRule {
    /// A rule for resources of one API group. The verbs and the resources are separated by spaces.
    pub fn on_resources(verbs: &str, group: &str, resources: &str) -> Self {
        let api_groups = vec![group.into()];
        Self { verbs: words(verbs), api_groups, resources: words(resources), ..Self::default() }
    }

    /// A rule for paths that name no resource. The verbs and the paths are separated by spaces.
    pub fn on_paths(verbs: &str, paths: &str) -> Self {
        Self { verbs: words(verbs), paths: words(paths), ..Self::default() }
    }

    /// The rules of `cluster-admin`.
    pub fn everything() -> Vec<Self> {
        vec![Self::on_resources(ANY, ANY, ANY), Self::on_paths(ANY, ANY)]
    }

    /// The rules of a Role or a ClusterRole. One that cannot be read has none.
    pub fn all_of(role: &serde_json::Value) -> Vec<Self> {
        Vec::deserialize(&role["rules"]).unwrap_or_default()
    }

    /// Refuses a rule that could allow nothing, or that mixes resources and paths.
    pub(crate) fn validate(&self, path: &str) -> Vec<FieldError> {
        let mut errors = Vec::new();
        let mut require = |field: &str, values: &[String], example: &str| {
            if values.is_empty() {
                errors.push(FieldError::required(
                    format!("{path}.{field}"),
                    format!("give some, such as {example}"),
                ));
            }
        };
        require("verbs", &self.verbs, "get");
        if self.paths.is_empty() {
            require("apiGroups", &self.api_groups, r#"apps, or "" for the core group"#);
            require("resources", &self.resources, "pods");
        } else if !self.api_groups.is_empty() || !self.resources.is_empty() || !self.resource_names.is_empty()
        {
            let why = "paths and resources need separate rules";
            errors.push(FieldError::forbidden(format!("{path}.nonResourceURLs"), why));
        }
        errors
    }

    pub(super) fn allows(&self, permission: Permission) -> bool {
        match permission {
            Permission::Resource { verb, group, resource, name } => {
                includes(&self.verbs, verb)
                    && includes(&self.api_groups, group)
                    && self.includes_resource(resource)
                    && self.includes_name(name)
            }
            Permission::Path { verb, path } => includes(&self.verbs, verb) && self.includes_path(path),
        }
    }

    /// `*/scale` includes that subresource of every kind.
    fn includes_resource(&self, resource: &str) -> bool {
        if includes(&self.resources, resource) {
            return true;
        }
        let Some((_, subresource)) = resource.split_once('/') else { return false };
        self.resources.iter().any(|listed| listed.strip_prefix("*/") == Some(subresource))
    }

    /// A rule that lists no names includes every object.
    fn includes_name(&self, name: Option<&str>) -> bool {
        self.resource_names.is_empty()
            || self.resource_names.iter().any(|listed| Some(listed.as_str()) == name)
    }

    /// A pattern that ends in `*` includes every path that starts with the rest of it.
    fn includes_path(&self, path: &str) -> bool {
        self.paths.iter().any(|pattern| {
            pattern == path || (pattern.ends_with(ANY) && path.starts_with(pattern.trim_end_matches(ANY)))
        })
    }

    /// Every combination of its lists, of which there can be very many.
    pub(super) fn permissions(&self) -> impl Iterator<Item = Permission<'_>> {
        let names = || {
            // A rule without names gives one permission, which is for every object.
            let count = self.resource_names.len().max(1);
            (0..count).map(|index| self.resource_names.get(index).map(String::as_str))
        };
        // Skip the groups if there are no resources. That loop would yield nothing, so the caller's `take` could not
        // bound it.
        let groups = if self.resources.is_empty() { &[] } else { self.api_groups.as_slice() };
        self.verbs.iter().flat_map(move |verb| {
            let on_resources = groups.iter().flat_map(move |group| {
                self.resources.iter().flat_map(move |resource| {
                    names().map(move |name| Permission::Resource { verb, group, resource, name })
                })
            });
            on_resources.chain(self.paths.iter().map(move |path| Permission::Path { verb, path }))
        })
    }
}

fn includes(listed: &[String], wanted: &str) -> bool {
    listed.iter().any(|word| word == ANY || word == wanted)
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(Into::into).collect()
}

impl fmt::Display for Permission<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path { verb, path } => write!(formatter, "{verb:?} on path {path:?}"),
            Self::Resource { verb, group, resource, name } => {
                write!(formatter, "{verb:?} on resource {resource:?} in API group {group:?}")?;
                if let Some(name) = name {
                    write!(formatter, " named {name:?}")?;
                }
                Ok(())
            }
        }
    }
}
