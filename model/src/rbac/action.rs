//! A request in the terms that rules are written in.

use std::borrow::Cow;

use serde_json::{Value, json};

use crate::field::FieldError;
use crate::json::ValueExt;
use crate::request::{ApiRequest, Target, Verb};
use crate::selector::FieldSelector;
use crate::status::{Qualified, Status};

/// What a caller wants to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action<'a> {
    /// Use a verb on objects.
    Resource(ResourceAction<'a>),
    /// Call a path that names no resource, such as `/version`.
    Path {
        /// The HTTP method, in lower case.
        verb: &'a str,
        /// The path, with its leading slash.
        path: String,
    },
    /// Do what only the role `admin` may, and no Kubernetes verb stands for. Held on a whole cluster, it means reading
    /// and erasing all of the history. Held on the gateway, it means seeing the gateway's own records unfiltered.
    Administer,
}

/// A verb on the objects that a target names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResourceAction<'a> {
    /// This is free text, because roles also know verbs such as `bind`.
    pub verb: &'a str,
    /// The objects, as the request or the review names them.
    pub target: Cow<'a, Target>,
    /// The one name that a list's field selector picks. It lets a rule with `resourceNames` allow a watch.
    selected_name: Option<String>,
    binding_namespace: Option<&'a str>,
}

impl<'a> Action<'a> {
    /// What a request has to be allowed.
    pub fn of(api: &'a ApiRequest) -> Self {
        let Some(target) = &api.target else {
            let verb = match api.verb {
                Verb::Create => "post",
                Verb::Update => "put",
                other => other.as_str(),
            };
            return Self::Path { verb, path: format!("/{}", api.segments.join("/")) };
        };
        let mut action = ResourceAction::new(api.verb.as_str(), target);
        if matches!(api.verb, Verb::List | Verb::Watch)
            && let Some(selector) = api.query.get("fieldSelector")
            && let Ok(selector) = FieldSelector::parse(selector)
        {
            action.selected_name = selector.exact("metadata.name").map(Into::into);
        }
        Self::Resource(action)
    }

    /// A verb on a target, whatever request it is needed for.
    pub fn on(verb: &'a str, target: &'a Target) -> Self {
        Self::Resource(ResourceAction::new(verb, target))
    }

    /// What an access review asks about.
    pub fn reviewed_by(review: &'a Value) -> Result<Self, Status> {
        let resource = review.at(&["spec", "resourceAttributes"]);
        let path = review.at(&["spec", "nonResourceAttributes"]);
        let field = match (resource, path) {
            (Some(asked), None) => return Ok(Self::Resource(ResourceAction::from_attributes(asked))),
            (None, Some(asked)) => {
                return Ok(Self::Path {
                    verb: asked.str_at(&["verb"]),
                    path: asked.str_at(&["path"]).into(),
                });
            }
            (Some(_), Some(_)) => "spec.nonResourceAttributes",
            (None, None) => "spec.resourceAttributes",
        };
        let why = if path.is_some() {
            "cannot be specified in combination with resourceAttributes"
        } else {
            "exactly one of nonResourceAttributes or resourceAttributes must be specified"
        };
        // Kubernetes shows the attributes under their Go names.
        let shown =
            path.map(|asked| json!({"Path": asked.str_at(&["path"]), "Verb": asked.str_at(&["verb"])}));
        let error = FieldError::invalid(field, shown, why);
        Err(Status::invalid(Qualified { group: "authorization.k8s.io", name: "" }, "", &[error]))
    }

    /// The objects that the action is about, if it is about any.
    pub fn target(&self) -> Option<&Target> {
        match self {
            Self::Resource(action) => Some(&action.target),
            Self::Path { .. } | Self::Administer => None,
        }
    }

    /// The namespace whose RoleBindings count. As in Kubernetes, a request for a Namespace is in that namespace.
    pub fn binding_namespace(&self) -> Option<&'a str> {
        match self {
            Self::Resource(action) => action.binding_namespace,
            Self::Path { .. } | Self::Administer => None,
        }
    }
}

impl<'a> ResourceAction<'a> {
    fn new(verb: &'a str, target: &'a Target) -> Self {
        let mut binding_namespace = target.namespace.as_deref();
        if binding_namespace.is_none() && target.plural == "namespaces" {
            binding_namespace = target.name.as_deref();
        }
        Self { verb, target: Cow::Borrowed(target), selected_name: None, binding_namespace }
    }

    fn from_attributes(asked: &'a Value) -> Self {
        let optional = |name| match asked.str_at(&[name]) {
            "" => None,
            text => Some(text),
        };
        let target = Target {
            group: asked.str_at(&["group"]).into(),
            version: asked.str_at(&["version"]).into(),
            namespace: optional("namespace").map(Into::into),
            plural: asked.str_at(&["resource"]).into(),
            name: optional("name").map(Into::into),
            subresource: optional("subresource").map(Into::into),
            rest: Vec::new(),
        };
        Self {
            verb: asked.str_at(&["verb"]),
            target: Cow::Owned(target),
            selected_name: None,
            binding_namespace: optional("namespace"),
        }
    }

    /// The resource as a rule spells it: `pods`, or `pods/log`.
    pub fn resource(&self) -> Cow<'_, str> {
        match &self.target.subresource {
            Some(subresource) => format!("{}/{subresource}", self.target.plural).into(),
            None => self.target.plural.as_str().into(),
        }
    }

    /// The name of the one object that the action is about.
    pub(super) fn name(&self) -> Option<&str> {
        self.target.name.as_deref().or(self.selected_name.as_deref())
    }
}
