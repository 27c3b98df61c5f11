//! The built-in kinds, a few related ones to a file.

pub(super) mod config;
pub(super) mod namespace;

use super::kind::Kind;

/// In the order that discovery lists them.
pub(super) const ALL: &[&Kind] =
    &[&config::CONFIG_MAP, &namespace::NAMESPACE, &config::SECRET, &config::SERVICE_ACCOUNT];
