//! The console's URLs. Every text in one is percent-encoded here, and nowhere else.

use std::fmt::{self, Display};

use bcs_model::gateway::{ChangesetId, EVERY_CLUSTER, Moment};
use bcs_model::json::ValueExt;
use bcs_model::names;
use bcs_model::object::Identity;
use bcs_model::resource::ResourceInfo;
use bcs_model::status::{Reason, Status};
use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

/// The path below which the console is served.
pub const ROOT: &str = "/console";
/// Stands in an object's URL for the namespace that it lacks. No namespace has this name.
pub(crate) const NO_NAMESPACE: &str = "-";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':').remove(b'@');

/// A URL of the console, without its host.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Link {
    path: String,
    query: Vec<(String, String)>,
}

impl Link {
    /// The page with these segments below the console's root.
    pub(crate) fn to(segments: &[&str]) -> Self {
        segments
            .iter()
            .fold(Self { path: ROOT.into(), query: Vec::new() }, |link, segment| link.join(segment))
    }

    pub(crate) fn join(mut self, segment: &str) -> Self {
        self.path.push('/');
        self.path.extend(utf8_percent_encode(segment, ESCAPED));
        self
    }

    /// Sets a parameter, or with an empty value removes it.
    pub(crate) fn with(mut self, name: &str, value: impl Display) -> Self {
        self.query.retain(|(other, _)| other != name);
        let value = value.to_string();
        if !value.is_empty() {
            self.query.push((name.into(), value));
        }
        self
    }

    pub(crate) fn path(&self) -> &str {
        &self.path
    }
}

impl Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path)?;
        if self.query.is_empty() {
            return Ok(());
        }
        write!(f, "?{}", form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.query).finish())
    }
}

/// What a page shows objects of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// A cluster, by its id.
    Cluster(String),
    /// A cluster as it was at that time.
    Past(String, Timestamp),
    /// A fleet, by its name.
    Fleet(String),
}

impl Place {
    pub(crate) fn every_cluster() -> Self {
        Self::Fleet(EVERY_CLUSTER.into())
    }

    /// Reads `ID` or `ID@TIME`. An age becomes a time, so that all the links of a page lead to the same moment.
    pub(crate) fn parse_cluster(segment: &str) -> Result<Self, Status> {
        match segment.split_once('@') {
            None => Ok(Self::Cluster(checked_name(segment)?)),
            Some((id, time)) => {
                Ok(Self::Past(checked_name(id)?, time.parse::<Moment>()?.resolve(Timestamp::now())?))
            }
        }
    }

    pub(crate) fn parse_fleet(segment: &str) -> Result<Self, Status> {
        checked_name(segment).map(Self::Fleet)
    }

    /// The cluster's id or the fleet's name.
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Cluster(name) | Self::Past(name, _) | Self::Fleet(name) => name,
        }
    }

    pub(crate) fn is_fleet(&self) -> bool {
        matches!(self, Self::Fleet(_))
    }

    /// Whether it is one cluster as it is now, which is the only place to write to.
    pub(crate) fn is_present_cluster(&self) -> bool {
        matches!(self, Self::Cluster(_))
    }

    /// The same place as it is now.
    pub(crate) fn present(&self) -> Self {
        match self {
            Self::Past(id, _) => Self::Cluster(id.clone()),
            other => other.clone(),
        }
    }

    pub(crate) fn link(&self) -> Link {
        match self {
            Self::Cluster(id) => Link::to(&["clusters", id]),
            Self::Past(id, time) => Link::to(&["clusters", &format!("{id}@{time}")]),
            Self::Fleet(name) => Link::to(&["fleets", name]),
        }
    }

    pub(crate) fn timeline(&self) -> Link {
        self.present().link().join("timeline")
    }

    pub(crate) fn changeset(&self, id: ChangesetId) -> Link {
        self.present().link().join("changesets").join(&id.to_string())
    }

    pub(crate) fn list(&self, kind: &ResourceInfo) -> Link {
        self.link().join("kinds").join(&kind.plural().to_string())
    }

    /// An object's page. It is named by its kind, which changes and owner references tell, and not by its plural.
    pub(crate) fn object(&self, Identity { group, kind, namespace, name }: &Identity) -> Link {
        let dot = if group.is_empty() { "" } else { "." };
        let namespace = if namespace.is_empty() { NO_NAMESPACE } else { namespace };
        self.link()
            .join("kinds")
            .join(&format!("{}{dot}{group}", kind.to_lowercase()))
            .join(namespace)
            .join(name)
    }
}

/// The identity of an object whose JSON may not say its kind, as in a table's row.
pub(crate) fn identity_in(kind: &ResourceInfo, object: &Value) -> Identity {
    Identity::named(kind, object.name()).in_namespace(object.namespace())
}

fn checked_name(name: &str) -> Result<String, Status> {
    let name = name.to_ascii_lowercase();
    if !names::dns_subdomain(&name).is_empty() {
        return Err(Status::new(
            Reason::NotFound,
            format!("{name:?} cannot be the name of a cluster or a fleet"),
        ));
    }
    Ok(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_segment_and_a_value_one_parameter() {
        let link = Link::to(&["a/b?c#d\\", "<i>"]).with("q", "x&y=z").with("empty", "");
        assert_eq!(link.to_string(), "/console/a%2Fb%3Fc%23d%5C/%3Ci%3E?q=x%26y%3Dz");
    }
}
