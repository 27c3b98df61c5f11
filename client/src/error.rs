//! Why a call to the gateway failed.

use bcs_model::status::{Cause, Qualified, Reason, Status};
use bcs_model::text::a_few;

use crate::text::objects;
use bcs_model::object::Identity;

/// A failed call. Its message may hold the server's text, which is not yet safe for a terminal.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The server refused the request with this status.
    #[error(transparent)]
    Refused(#[from] Status),
    /// The request was never sent, so it can be tried again.
    #[error("cannot connect to the gateway at {gateway}: {cause}")]
    Unreachable {
        /// The gateway's URL.
        gateway: String,
        /// The innermost cause.
        cause: String,
    },
    /// The answer did not arrive whole.
    #[error("the gateway's answer was lost, so a write may or may not have happened: {0}")]
    Interrupted(String),
    /// The answer is not what the Kubernetes API sends.
    #[error("cannot read the gateway's answer: {0}")]
    InvalidResponse(#[from] serde_json::Error),
    /// The cluster serves no such type.
    #[error("{place} has no type {name:?}; {}", where_to_look(name))]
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
    /// The kind has no fields at these paths.
    #[error(
        "{}; correct the file, or give --strict=false to drop what is unknown",
        Vec::from_iter(.0.iter().map(|path| format!("unknown field {path:?}"))).join(", ")
    )]
    UnknownFields(Vec<String>),
    /// The file's `resourceVersion` is not the object's, and the file would change the object.
    #[error(
        "the object has been modified since the file was saved from it; inspect it again, or give --force to \
         write over the changes"
    )]
    Outdated,
    /// A changed definition would drop stored fields, which these name with their objects.
    #[error("it would drop stored fields: {}; keep them in the schema, or give --force to lose them", a_few(.0))]
    LosesFields(Vec<String>),
    /// A deletion would take these objects, which the command did not name.
    #[error(
        "deleting it would also delete {} that the files do not name: {}; give --purge to delete them too",
        objects(.0.len()), a_few(.0)
    )]
    DeletesOthers(Vec<Identity>),
    /// What a write would do to other objects could not be found out.
    #[error("cannot check what it would do to other objects: {cause}; {flag} goes on without knowing")]
    Unchecked {
        /// The failure of the check.
        cause: Box<Error>,
        /// The flag that lets the write go ahead without the check.
        flag: &'static str,
    },
}

impl Error {
    /// Whether the server refused for this reason.
    pub fn is(&self, reason: Reason) -> bool {
        matches!(self, Self::Refused(status) if status.reason == reason)
    }

    /// The fields that the server blames.
    pub fn causes(&self) -> &[Cause] {
        match self {
            Self::Refused(status) => status.causes(),
            _ => &[],
        }
    }

    /// Whether one of the causes has this reason.
    pub(crate) fn has_cause(&self, reason: &str) -> bool {
        matches!(self, Self::Refused(status) if status.has_cause(reason))
    }

    /// Whether a write was refused because the object is no longer at the `resourceVersion` that it was read at.
    pub fn is_version_conflict(&self) -> bool {
        // A conflict that the client itself raises has no details. One between field managers has causes.
        let Self::Refused(Status { reason: Reason::Conflict, details: Some(details), .. }) = self else {
            return false;
        };
        details.causes.is_empty()
    }

    /// Adds to the message if it says that the object of this name was not found.
    pub(crate) fn extended_if_missing(mut self, name: &str, addition: &str) -> Self {
        if let Self::Refused(Status { reason: Reason::NotFound, details: Some(details), message, .. }) =
            &mut self
            && details.name == name
        {
            message.push_str(addition);
        }
        self
    }

    /// Gives a refusal of unknown fields the same words, whichever server and verb it came from.
    pub fn naming_unknown_fields(self) -> Self {
        let Self::Refused(status) = &self else { return self };
        let Some((_, faults)) = status.message.split_once("strict decoding error: ") else { return self };
        let path = |fault: &str| serde_json::from_str(fault.strip_prefix("unknown field ")?).ok();
        match faults.split(", ").map(path).collect() {
            Some(paths) => Self::UnknownFields(paths),
            // Some fault is of another sort, so the server's own message is kept.
            None => self,
        }
    }

    /// Whether a request about any other object would fail too, so that a command should stop: the gateway or the
    /// cluster cannot be reached, the token is refused, or the cluster is unknown.
    pub fn is_fatal(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::Interrupted(_))
            || self.is(Reason::Unauthorized)
            || self.is(Reason::ServiceUnavailable)
            || self.is_missing(bcs_model::gateway::GROUP, "clusters")
    }

    /// Whether the request failed because its namespace does not exist.
    pub(crate) fn lacks_namespace(&self) -> bool {
        self.is_missing("", "namespaces")
    }

    /// Whether the server did not find an object of this resource.
    fn is_missing(&self, group: &str, plural: &str) -> bool {
        matches!(self, Self::Refused(status) if status.is_missing(Qualified { group, name: plural }))
    }
}

/// Turns "not found" into `None`.
pub fn found<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.is(Reason::NotFound) => Ok(None),
        result => result.map(Some),
    }
}

fn where_to_look(type_name: &str) -> &'static str {
    if type_name.contains(bcs_model::gateway::GROUP) {
        "it is one of the gateway's own, so use `kubectl --context gateway`"
    } else {
        "`bcs-client list -t crd` shows its definitions"
    }
}
