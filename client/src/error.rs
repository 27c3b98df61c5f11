//! Why a call to the gateway failed.

use bcs_model::status::{Reason, Status};

/// A failed call. Its message may hold the server's text, which is not yet safe for a terminal.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The server said no.
    #[error(transparent)]
    Refused(#[from] Status),
    /// The request was never sent, so it can be tried again.
    #[error("cannot connect to the gateway at {gateway}: {cause}")]
    Unreachable {
        /// Its URL.
        gateway: String,
        /// The innermost cause.
        cause: String,
    },
    /// The answer did not arrive whole.
    #[error("the gateway's answer was lost, so a write may or may not have happened: {0}")]
    Interrupted(String),
    /// The answer is not what the Kubernetes API sends.
    #[error("cannot read the gateway's answer: {0}")]
    Garbled(#[from] serde_json::Error),
    /// The cluster serves no such type.
    #[error("{place} has no type {name:?}; `bcs-client list -t crd` shows its definitions")]
    UnknownType {
        /// Such as `cluster "local"`.
        place: String,
        /// What was asked for.
        name: String,
    },
    /// Several groups have a type of this name.
    #[error("the type {name:?} is ambiguous: say {}", .choices.join(" or "))]
    AmbiguousType {
        /// What was asked for.
        name: String,
        /// Its meanings, each as `plural.group`.
        choices: Vec<String>,
    },
}

impl Error {
    /// Whether the server refused for this reason.
    pub fn is(&self, reason: Reason) -> bool {
        matches!(self, Self::Refused(status) if status.reason == reason)
    }

    /// Whether a request about any other object would fail too.
    pub fn is_general(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::Interrupted(_))
            || self.is(Reason::Unauthorized)
            || self.is(Reason::ServiceUnavailable)
            || self.lacks(crate::kinds::GATEWAY_GROUP, "clusters")
    }

    /// Whether the request failed because its namespace does not exist.
    pub(crate) fn lacks_namespace(&self) -> bool {
        self.lacks("", "namespaces")
    }

    fn lacks(&self, group: &str, plural: &str) -> bool {
        let Self::Refused(Status { reason: Reason::NotFound, details: Some(details), .. }) = self else {
            return false;
        };
        details.kind == plural && details.group == group
    }
}

/// Turns "not found" into `None`.
pub(crate) fn found<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.is(Reason::NotFound) => Ok(None),
        result => result.map(Some),
    }
}
