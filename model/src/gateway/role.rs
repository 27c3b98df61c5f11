//! The role that a grant names.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

/// What a grant allows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Role {
    /// Reads everything but Secrets.
    Viewer,
    /// Also writes custom resources and a few built-in kinds.
    Editor,
    /// Also writes workloads.
    Developer,
    /// On a whole cluster, does everything. In namespaces, also does what Kubernetes' role `admin` allows.
    Admin,
    /// The AccessRole of this name.
    Custom(String),
}

impl Role {
    /// The built-in roles. Each includes those before it.
    pub const BUILT_IN: [Self; 4] = [Self::Viewer, Self::Editor, Self::Developer, Self::Admin];

    /// The role's name in a grant.
    pub fn name(&self) -> &str {
        match self {
            Self::Viewer => "viewer",
            Self::Editor => "editor",
            Self::Developer => "developer",
            Self::Admin => "admin",
            Self::Custom(name) => name,
        }
    }

    /// Whether it certainly allows all that another role does. An AccessRole may change, so it is compared by name.
    pub fn includes(&self, other: &Self) -> bool {
        let rank = |role| Self::BUILT_IN.iter().position(|built_in| built_in == role);
        match (rank(self), rank(other)) {
            (Some(own), Some(others)) => own >= others,
            _ => self == other,
        }
    }
}

impl From<String> for Role {
    fn from(name: String) -> Self {
        Self::BUILT_IN.into_iter().find(|role| role.name() == name).unwrap_or(Self::Custom(name))
    }
}

impl From<Role> for String {
    fn from(role: Role) -> Self {
        role.name().to_owned()
    }
}

impl Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
