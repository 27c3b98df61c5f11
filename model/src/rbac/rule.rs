//! One rule of a role.

use std::fmt;

use serde::{Deserialize, Serialize};

const ANY: &str = "*";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Rule {
    pub verbs: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub api_groups: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resource_names: Vec<String>,
    #[serde(rename = "nonResourceURLs", skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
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

impl Rule {
    /// Verbs and resources are separated by spaces.
    pub(super) fn on_resources(verbs: &str, group: &str, resources: &str) -> Self {
        let api_groups = vec![group.into()];
        Self { verbs: words(verbs), api_groups, resources: words(resources), ..Self::default() }
    }

    pub(super) fn on_paths(verbs: &str, paths: &str) -> Self {
        Self { verbs: words(verbs), paths: words(paths), ..Self::default() }
    }

    /// The rules of `cluster-admin`.
    pub(super) fn everything() -> Vec<Self> {
        vec![Self::on_resources(ANY, ANY, ANY), Self::on_paths(ANY, ANY)]
    }

    pub(super) fn allows(&self, permission: Permission) -> bool {
        let names = |list: &[String], wanted: &str| list.iter().any(|word| word == ANY || word == wanted);
        match permission {
            Permission::Resource { verb, group, resource, name } => {
                let of_any_kind = |(_, subresource)| {
                    self.resources.iter().any(|word| word.strip_prefix("*/") == Some(subresource))
                };
                names(&self.verbs, verb)
                    && names(&self.api_groups, group)
                    && (names(&self.resources, resource) || resource.split_once('/').is_some_and(of_any_kind))
                    && (self.resource_names.is_empty()
                        || self.resource_names.iter().any(|word| Some(word.as_str()) == name))
            }
            Permission::Path { verb, path } => {
                let matches = |pattern: &String| {
                    pattern == path
                        || pattern.ends_with(ANY) && path.starts_with(pattern.trim_end_matches(ANY))
                };
                names(&self.verbs, verb) && self.paths.iter().any(matches)
            }
        }
    }

    /// Every combination of its lists, of which there can be very many.
    pub(super) fn permissions(&self) -> impl Iterator<Item = Permission<'_>> {
        let names = || {
            let listed = self.resource_names.iter().map(|name| Some(name.as_str()));
            listed.chain(self.resource_names.is_empty().then_some(None))
        };
        // Without resources the loop over groups would run and yield nothing, which no limit could end.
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

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(Into::into).collect()
}

impl fmt::Display for Permission<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path { verb, path } => write!(formatter, "{verb:?} on path {path:?}"),
            Self::Resource { verb, group, resource, name } => {
                write!(formatter, "{verb:?} on resource {resource:?} in API group {group:?}")?;
                name.iter().try_for_each(|name| write!(formatter, " named {name:?}"))
            }
        }
    }
}
