//! Who has which role where.

use std::fmt::{self, Display};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::object::{check_name, check_names, subject_name};
use super::{Column, GRANTS, Object, Role, Spec};
use crate::field::{FieldError, Problem};
use crate::names;
use crate::status::Qualified;

/// A stored grant.
pub type Grant = Object<GrantSpec>;

/// Gives a user or a group a role on a cluster or on a fleet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct GrantSpec {
    /// The user who gets the role. Give this or group.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(min_length = 1)]
    pub user: Option<String>,
    /// The group whose members get the role.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(min_length = 1)]
    pub group: Option<String>,
    /// A viewer reads all but Secrets. An editor also writes custom resources, ConfigMaps, Services, Events
    /// and Leases. A developer also writes workloads. An admin does everything on a whole cluster, and in namespaces
    /// also what Kubernetes' role admin allows. Any other name is that of an AccessRole.
    #[schema(value_type = String)]
    pub role: Role,
    /// The cluster's id. Give this or fleet.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(min_length = 1)]
    pub cluster: Option<String>,
    /// The fleet, whose members may change.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(min_length = 1)]
    pub fleet: Option<String>,
    /// Limits the grant to these namespaces, in which one * stands for any characters, as in team-*. Without it, the
    /// grant covers the whole cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(min_items = 1)]
    pub namespaces: Option<Vec<String>>,
    /// When the grant ends. The gateway deletes it soon afterwards.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires: Option<Timestamp>,
}

/// To whom a grant is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject<'a> {
    /// The user of this name.
    User(&'a str),
    /// Each member of this group.
    Group(&'a str),
}

/// The clusters that a grant is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GrantTarget<'a> {
    /// The cluster with this id, which matches in any letter case.
    Cluster(&'a str),
    /// Each cluster that is in this fleet at the time of a request.
    Fleet(&'a str),
}

/// A grant's subject and target, as a key. Grants with equal parties differ only in what they give.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Parties {
    user: Option<String>,
    group: Option<String>,
    cluster: Option<String>,
    fleet: Option<String>,
}

impl Spec for GrantSpec {
    const KIND: &'static str = "Grant";
    const RESOURCE: Qualified<'static> = GRANTS;
    const COLUMNS: &'static [Column] = &[
        Column::string("User", ".spec.user"),
        Column::string("Group", ".spec.group"),
        Column::string("Role", ".spec.role"),
        Column::string("Cluster", ".spec.cluster"),
        Column::string("Fleet", ".spec.fleet"),
        Column::string("Namespaces", ".spec.namespaces"),
        Column::string("Expires", ".spec.expires"),
    ];

    fn validate(&self, _name: &str) -> Vec<FieldError> {
        let mut errors = Vec::new();
        if self.subject().is_none() {
            errors.push(FieldError::new(Problem::Invalid, "spec", "must have exactly one of user and group"));
        }
        if self.target().is_none() {
            errors.push(FieldError::new(
                Problem::Invalid,
                "spec",
                "must have exactly one of cluster and fleet",
            ));
        }
        if let Some(user) = &self.user {
            errors.extend(check_name("user", user, subject_name));
        }
        if let Some(group) = &self.group {
            errors.extend(check_name("group", group, subject_name));
        }
        errors.extend(check_name("role", self.role.name(), names::dns_subdomain));
        if let Some(cluster) = &self.cluster {
            errors
                .extend(check_name("cluster", cluster, |id| names::dns_subdomain(&id.to_ascii_lowercase())));
        }
        if let Some(fleet) = &self.fleet {
            errors.extend(check_name("fleet", fleet, names::dns_subdomain));
        }
        if let Some(namespaces) = &self.namespaces {
            errors.extend(check_names("namespaces", namespaces, namespace_pattern));
        }
        errors
    }
}

impl GrantSpec {
    /// To whom the grant is given. An invalid grant, with both a user and a group or with neither, is for nobody.
    pub fn subject(&self) -> Option<Subject<'_>> {
        match (&self.user, &self.group) {
            (Some(user), None) => Some(Subject::User(user)),
            (None, Some(group)) => Some(Subject::Group(group)),
            _ => None,
        }
    }

    /// What the grant is on. An invalid grant, with both a cluster and a fleet or with neither, is on nothing.
    pub fn target(&self) -> Option<GrantTarget<'_>> {
        match (&self.cluster, &self.fleet) {
            (Some(cluster), None) => Some(GrantTarget::Cluster(cluster)),
            (None, Some(fleet)) => Some(GrantTarget::Fleet(fleet)),
            _ => None,
        }
    }

    /// To whom the grant is given and on what, for comparing it with other grants.
    pub fn parties(&self) -> Parties {
        Parties {
            user: self.user.clone(),
            group: self.group.clone(),
            cluster: self.cluster.as_deref().map(str::to_ascii_lowercase),
            fleet: self.fleet.clone(),
        }
    }

    /// Whether the grant applies in a namespace. `None` asks about what is outside any one namespace.
    pub fn covers(&self, namespace: Option<&str>) -> bool {
        let Some(listed) = &self.namespaces else { return true };
        namespace.is_some_and(|namespace| listed.iter().any(|pattern| matches(pattern, namespace)))
    }

    /// Whether one of its namespaces is a pattern.
    pub fn has_pattern(&self) -> bool {
        self.namespaces.iter().flatten().any(|listed| listed.contains('*'))
    }

    /// When the grant ends. One without an expiry ends later than any other.
    pub fn end(&self) -> Timestamp {
        self.expires.unwrap_or(Timestamp::MAX)
    }
}

/// A namespace's name, or a pattern in which one `*` stands for any characters.
fn namespace_pattern(pattern: &str) -> Vec<String> {
    if pattern.matches('*').count() > 1 {
        return vec!["must have at most one *".into()];
    }
    names::dns_label(&pattern.replace('*', "x"))
}

/// If `namespace` is itself a pattern, this says whether `pattern` matches all that it matches.
fn matches(pattern: &str, namespace: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => namespace.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => pattern == namespace,
    }
}

/// Such as `group "ops" as viewer on fleet prod in shop, web`, for the audit log and for reports.
impl Display for GrantSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.subject() {
            Some(Subject::User(name)) => write!(f, "user {name:?}")?,
            Some(Subject::Group(name)) => write!(f, "group {name:?}")?,
            None => f.write_str("nobody")?,
        }
        write!(f, " as {} on ", self.role)?;
        match self.target() {
            Some(GrantTarget::Cluster(id)) => write!(f, "cluster {id}")?,
            Some(GrantTarget::Fleet(name)) => write!(f, "fleet {name}")?,
            None => f.write_str("nothing")?,
        }
        if let Some(namespaces) = &self.namespaces {
            write!(f, " in {}", namespaces.join(", "))?;
        }
        if let Some(expires) = self.expires {
            write!(f, " until {expires}")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_names_and_narrower_patterns() {
        for (pattern, namespace, expected) in [
            ("team-*", "team-a", true),
            ("team-*", "team", false),
            ("team-*", "my-team-a", false),
            ("*-dev", "shop-dev", true),
            ("a*a", "a", false),
            ("team-*", "team-a*", true),
            ("team-a*", "team-*", false),
            ("team-a", "team-*", false),
            ("*-dev", "shop-*", false),
        ] {
            assert_eq!(matches(pattern, namespace), expected, "{pattern} and {namespace}");
        }
    }
}
