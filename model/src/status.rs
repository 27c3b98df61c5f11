//! The Kubernetes `Status`: the one form that every failure takes on the wire.

use std::collections::{BTreeMap, HashSet};
use std::fmt::{self, Display};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::field::{FieldError, MAX_ERRORS};

/// Why a request failed, in the words that clients match on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names are Kubernetes' own, and `code` gives each one's meaning")]
pub enum Reason {
    BadRequest,
    Unauthorized,
    Forbidden,
    NotFound,
    MethodNotAllowed,
    NotAcceptable,
    AlreadyExists,
    Conflict,
    Expired,
    RequestEntityTooLarge,
    UnsupportedMediaType,
    Invalid,
    TooManyRequests,
    InternalError,
    ServiceUnavailable,
    Timeout,
    /// No reason was given, or one that this list lacks.
    #[default]
    #[serde(other, rename = "")]
    Unknown,
}

impl Reason {
    /// The HTTP code that goes with this reason.
    pub fn code(self) -> u16 {
        match self {
            Self::BadRequest => 400,
            Self::Unauthorized => 401,
            Self::Forbidden => 403,
            Self::NotFound => 404,
            Self::MethodNotAllowed => 405,
            Self::NotAcceptable => 406,
            Self::AlreadyExists | Self::Conflict => 409,
            Self::Expired => 410,
            Self::RequestEntityTooLarge => 413,
            Self::UnsupportedMediaType => 415,
            Self::Invalid => 422,
            Self::TooManyRequests => 429,
            Self::InternalError | Self::Unknown => 500,
            Self::ServiceUnavailable => 503,
            Self::Timeout => 504,
        }
    }
}

/// One contributing cause, usually a field.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Cause {
    /// Such as `FieldValueRequired`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// What is wrong, in words for the user.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The blamed field's path.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub field: String,
}

/// The object that a status is about.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Details {
    /// The object's name.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// Its API group.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub group: String,
    /// Its plural, except under [`Reason::Invalid`], where Kubernetes puts the kind.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub kind: String,
    /// What led to the failure.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<Cause>,
    /// Also sent as `Retry-After`. Never set when a write's outcome is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_after_seconds: Option<u32>,
}

/// A plural or a kind with its group. It displays as `widgets.example.com`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Qualified<'a> {
    /// Empty for the core group.
    pub group: &'a str,
    /// The plural or the kind.
    pub name: &'a str,
}

impl Display for Qualified<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.group {
            "" => f.write_str(self.name),
            group => write!(f, "{}.{group}", self.name),
        }
    }
}

/// A refused or failed request. Its message is for the caller: no SQL, address or secret belongs in it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, ToSchema, thiserror::Error)]
#[schema(description = "The form of every failure, as in Kubernetes.")]
#[error("{message}")]
#[serde(default)]
pub struct Status {
    /// The HTTP code.
    #[schema(required)]
    pub code: u16,
    /// The sort of failure, which programs match on.
    #[schema(value_type = String, example = "NotFound")]
    pub reason: Reason,
    /// What went wrong, in words for the user.
    #[schema(required)]
    pub message: String,
    /// The object concerned.
    pub details: Option<Box<Details>>,
    /// Lets a list whose snapshot has expired go on from the newest state.
    #[serde(skip)]
    pub continue_token: Option<Box<str>>,
    /// Sent beside the body, as `Warning` headers.
    #[serde(skip)]
    pub warnings: Vec<String>,
    /// For the audit log, and not for the caller.
    #[serde(skip)]
    pub annotations: AuditAnnotations,
}

/// What admission has noted about a request, for its audit record.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AuditAnnotations(pub BTreeMap<String, String>);

/// The value of a `Warning` header that clients show to their user. Control characters become spaces.
pub fn warning_header(text: &str) -> String {
    let quoted = text.replace('\\', "\\\\").replace('"', "\\\"").replace(char::is_control, " ");
    format!("299 - \"{quoted}\"")
}

/// The text of a header such as `299 - "old \"v1\" is deprecated"`.
pub fn warning_text(header: &str) -> String {
    let quoted = header.find('"').and_then(|start| serde_json::from_str(header.get(start..)?).ok());
    quoted.unwrap_or_else(|| header.to_owned())
}

impl Status {
    /// A failure about no object in particular.
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { code: reason.code(), reason, message: message.into(), ..Self::default() }
    }

    /// A failure for which Kubernetes sends `details: {}`. It matters: `kubectl debug` crashes on a 404 without it.
    pub fn with_empty_details(reason: Reason, message: impl Into<String>) -> Self {
        Self { details: Some(Box::default()), ..Self::new(reason, message) }
    }

    /// The request cannot be understood.
    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(Reason::BadRequest, message)
    }

    /// The URL names nothing that is served.
    pub fn no_such_path() -> Self {
        Self::with_empty_details(Reason::NotFound, "the server could not find the requested resource")
    }

    /// The object does not exist.
    pub fn not_found(plural: Qualified, name: &str) -> Self {
        Self::new(Reason::NotFound, format!("{plural} {name:?} not found")).about(plural, name)
    }

    /// The name is taken.
    pub fn already_exists(plural: Qualified, name: &str) -> Self {
        Self::new(Reason::AlreadyExists, format!("{plural} {name:?} already exists")).about(plural, name)
    }

    /// The object is not in the state that the request assumed.
    pub fn conflict(plural: Qualified, name: &str, why: impl Display) -> Self {
        let message = format!("Operation cannot be fulfilled on {plural} {name:?}: {why}");
        Self::new(Reason::Conflict, message).about(plural, name)
    }

    /// The request is understood and not allowed. `name` may be empty.
    pub fn forbidden(plural: Qualified, name: &str, why: impl Display) -> Self {
        let message = match name {
            "" => format!("{plural} is forbidden: {why}"),
            name => format!("{plural} {name:?} is forbidden: {why}"),
        };
        Self::new(Reason::Forbidden, message).about(plural, name)
    }

    /// The object has these field errors.
    pub fn invalid(kind: Qualified, name: &str, errors: &[FieldError]) -> Self {
        let errors = errors.get(..MAX_ERRORS).unwrap_or(errors);
        // The message lists each distinct error once. The causes keep every one.
        let mut seen = HashSet::new();
        let distinct: Vec<String> =
            errors.iter().map(ToString::to_string).filter(|error| seen.insert(error.clone())).collect();
        let listed = match distinct.as_slice() {
            [only] => only.clone(),
            several => format!("[{}]", several.join(", ")),
        };
        let mut status =
            Self::new(Reason::Invalid, format!("{kind} {name:?} is invalid: {listed}")).about(kind, name);
        for error in errors {
            status = status.because(error.problem.reason(), &error.field, error.message());
        }
        status
    }

    /// Names the object concerned.
    pub fn about(mut self, resource: Qualified, name: &str) -> Self {
        let details = self.details.get_or_insert_default();
        details.group = resource.group.into();
        details.kind = resource.name.into();
        details.name = name.into();
        self
    }

    /// What the server blames, if it says.
    pub fn causes(&self) -> &[Cause] {
        self.details.as_ref().map_or(&[], |details| &details.causes)
    }

    /// Whether one of the causes has this reason.
    pub fn has_cause(&self, reason: &str) -> bool {
        self.causes().iter().any(|cause| cause.reason == reason)
    }

    /// Adds a cause.
    pub fn because(mut self, reason: &str, field: &str, message: impl Into<String>) -> Self {
        let cause = Cause { reason: reason.into(), field: field.into(), message: message.into() };
        self.details.get_or_insert_default().causes.push(cause);
        self
    }

    /// Tells the caller that the same request may be sent again.
    pub fn retry_after(mut self, seconds: u32) -> Self {
        self.details.get_or_insert_default().retry_after_seconds = Some(seconds);
        self
    }

    /// Whether it says that an object of this resource was not found.
    pub fn is_missing(&self, resource: Qualified) -> bool {
        let is_about = |details: &Details| details.group == resource.group && details.kind == resource.name;
        self.reason == Reason::NotFound && self.details.as_deref().is_some_and(is_about)
    }

    /// How long the caller is asked to wait before it sends the request again.
    pub fn pause(&self) -> Option<Duration> {
        Some(Duration::from_secs(self.details.as_ref()?.retry_after_seconds?.into()))
    }

    /// The line with which a watch in JSON fails.
    pub fn to_error_event(&self) -> String {
        format!("{}\n", json!({"type": "ERROR", "object": self.to_json()}))
    }

    /// The wire form.
    pub fn to_json(&self) -> Value {
        let mut status = json!({
            "kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure",
            "message": self.message, "code": self.code,
        });
        if self.reason != Reason::Unknown {
            status["reason"] = json!(self.reason);
        }
        if let Some(token) = &self.continue_token {
            status["metadata"] = json!({"continue": token});
        }
        if let Some(details) = &self.details {
            status["details"] = json!(details);
        }
        status
    }
}
