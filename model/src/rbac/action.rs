//! A request in the terms that rules are written in.

use serde_json::Value;

use crate::field::FieldError;
use crate::json::ValueExt;
use crate::request::{ApiRequest, Target, Verb};
use crate::selector::FieldSelector;
use crate::status::{Qualified, Status};

/// What a caller wants to do. The verb is free text, because roles also know verbs such as `bind`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action<'a> {
    /// A verb on objects.
    Resource(&'a str, Target),
    /// An HTTP method, in lower case, on a path that names no resource.
    Path(&'a str, String),
}

impl<'a> Action<'a> {
    /// What a request has to be allowed.
    pub fn of(api: &ApiRequest) -> Self {
        let Some(mut target) = api.target.clone() else {
            let method = match api.verb {
                Verb::Create => "post",
                Verb::Update => "put",
                other => other.as_str(),
            };
            return Self::Path(method, format!("/{}", api.segments.join("/")));
        };
        target.namespace = Self::namespace_of(&target).map(Into::into);
        // A list of one name is about that object, which lets a rule with `resourceNames` allow a watch.
        if matches!(api.verb, Verb::List | Verb::Watch) && target.name.is_none() {
            let selector = FieldSelector::parse(api.query.text("fieldSelector")).ok();
            target.name = selector.and_then(|selector| selector.exact("metadata.name").map(Into::into));
        }
        Self::Resource(api.verb.as_str(), target)
    }

    /// What a SelfSubjectAccessReview asks about.
    pub fn reviewed_by(review: &'a Value) -> Result<Self, Status> {
        let attributes = |name| review.at(&["spec", name]);
        match (attributes("resourceAttributes"), attributes("nonResourceAttributes")) {
            (Some(asked), None) => {
                let text = |name| asked.str_at(&[name]).to_owned();
                let given = |name| Some(text(name)).filter(|text| !text.is_empty());
                let target = Target {
                    group: text("group"),
                    version: text("version"),
                    namespace: given("namespace"),
                    plural: text("resource"),
                    name: given("name"),
                    subresource: given("subresource"),
                    rest: Vec::new(),
                };
                Ok(Self::Resource(asked.str_at(&["verb"]), target))
            }
            (None, Some(asked)) => Ok(Self::Path(asked.str_at(&["verb"]), asked.str_at(&["path"]).into())),
            (_, path) => {
                let field =
                    if path.is_some() { "spec.nonResourceAttributes" } else { "spec.resourceAttributes" };
                let why = "exactly one of nonResourceAttributes or resourceAttributes must be specified";
                let error = FieldError::invalid(field, path.cloned(), why);
                Err(Status::invalid(Qualified { group: "authorization.k8s.io", name: "" }, "", &[error]))
            }
        }
    }

    /// A Namespace counts as being in itself.
    pub(super) fn namespace_of(target: &Target) -> Option<&str> {
        target.namespace.as_deref().or(target.name.as_deref().filter(|_| target.plural == "namespaces"))
    }

    /// The namespace whose RoleBindings count.
    pub fn namespace(&self) -> Option<&str> {
        match self {
            Self::Resource(_, target) => target.namespace.as_deref(),
            Self::Path(..) => None,
        }
    }
}
