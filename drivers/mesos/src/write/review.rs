//! A write as the cluster's webhooks and admission policies see it, and the step in which they may refuse it.
//!
//! As in an AdmissionReview, an object that does not exist is null here: the old one of a create, and the new
//! one of a delete.

use std::borrow::Cow;
use std::sync::Arc;

use bcs_model::builtin;
use bcs_model::cel::Inputs;
use bcs_model::json::ValueExt;
use bcs_model::request::Target;
use bcs_model::resource::{Part, Resource};
use bcs_model::status::{Reason, Status};
use bcs_model::webhook::{Attributes, Matching, Operation};
use serde_json::Value;

use super::admit::Change;
use super::attempt::Attempt;
use super::request::Request;
use crate::access::Access;
use crate::configured::Configuration;
use crate::kind::Kind;
use crate::{key, stored};

/// One write, apart from its new object, which mutating webhooks keep changing.
pub(super) struct Reviewed<'a> {
    pub request: &'a Request<'a>,
    pub kind: &'a Kind,
    pub attributes: Attributes<'a>,
    /// The versions at which the objects can be shown, beginning with the request's own.
    pub versions: Vec<Arc<Resource>>,
    pub old: &'a Value,
    /// The stored Namespace that `attributes` names.
    namespace: Option<Value>,
    access: Access<'a>,
}

/// The new and the old object, at the version that one webhook or policy takes.
pub(super) struct Versioned<'a> {
    pub version: Arc<Resource>,
    pub object: Cow<'a, Value>,
    pub old: Cow<'a, Value>,
}

/// The kind that a subresource's requests hold in place of the object.
pub(super) fn own_resource(part: Part) -> Option<&'static Resource> {
    [builtin::scale, builtin::binding, builtin::eviction]
        .into_iter()
        .filter_map(|resource| resource())
        .find(|resource| part.own_kind().is_some_and(|own| own.kind == resource.info.names.kind))
}

impl<'a> Attempt<'a> {
    /// Lets the admission policies, and then the validating webhooks, refuse a write that is ready to be stored.
    pub(super) async fn review(
        &mut self,
        configuration: Option<&Configuration>,
        change: &mut Change<'_>,
    ) -> Result<(), Status> {
        let Some(all) =
            configuration.filter(|all| !all.policies.is_empty() || !all.webhooks.validating.is_empty())
        else {
            return Ok(());
        };
        // This is boxed, so that the future of a write in a cluster with neither stays small.
        let verdict = Box::pin(self.review_change(all, change)).await;
        verdict.map_err(|refusal| self.request.take_refusal(refusal))
    }

    async fn review_change(&mut self, all: &Configuration, change: &mut Change<'_>) -> Result<(), Status> {
        // Allocation comes first, because they must see the object as it will be stored.
        let options = self.request.options;
        let (operation, mut new, mut old) = match change {
            Change::Create { object } => {
                self.hooks.allocate(self, object, None)?;
                (Operation::Create(options), Cow::Borrowed(&**object), Cow::Owned(Value::Null))
            }
            Change::Update { object, existing } => {
                self.hooks.allocate(self, object, Some(&existing.object))?;
                (Operation::Update(options), Cow::Borrowed(&**object), Cow::Borrowed(&existing.object))
            }
            Change::Delete { existing, options } => {
                (Operation::Delete(options), Cow::Owned(Value::Null), Cow::Borrowed(&existing.object))
            }
        };
        if self.part.is_scale() {
            let paths = self.scale_paths()?;
            new = Cow::Owned(paths.view(&new));
            old = Cow::Owned(paths.view(&old));
        }
        let reviewed = self.reviewed(operation, if new.is_null() { &old } else { &new }, &old)?;
        if !self.hooks.bypasses_policies(self.request) {
            self.apply_policies(&all.policies, &reviewed, &new).await?;
        }
        if !self.hooks.bypasses_webhooks(self.request) {
            self.call_validating_webhooks(&all.webhooks.validating, &reviewed, &new).await?;
        }
        Ok(())
    }

    pub(super) fn attributes<'d>(
        &self,
        operation: Operation<'d>,
        name: &'d str,
        namespace: Option<&'d str>,
    ) -> Attributes<'d>
    where
        'a: 'd,
    {
        Attributes {
            operation,
            info: self.kind.info(),
            part: self.part,
            name,
            namespace,
            user: self.request.user(),
        }
    }

    /// The name comes from `subject`, which is the new object if there is one.
    pub(super) fn reviewed<'d>(
        &mut self,
        operation: Operation<'d>,
        subject: &'d Value,
        old: &'d Value,
    ) -> Result<Reviewed<'d>, Status>
    where
        'a: 'd,
    {
        let namespace = self.hooks.namespace_for_webhooks(self.request.target, subject);
        let entry = namespace.and_then(|name| self.transaction.get(&key::of_namespace(name)));
        Ok(Reviewed {
            request: self.request,
            kind: self.kind,
            attributes: self.attributes(operation, subject.name(), namespace),
            versions: self.kind.equivalents(self.part),
            old,
            namespace: entry.map(|entry| stored::decode(&entry)).transpose()?,
            access: self.request.cluster.access(self.transaction.snapshot()),
        })
    }
}

impl Request<'_> {
    /// A webhook can refuse with any reason. The janitor would take `NotFound` or `Conflict` to mean that the object has
    /// changed, and would try again without a pause.
    pub(super) fn take_refusal(&self, refusal: Status) -> Status {
        if self.is_by_server() { Status::new(Reason::Forbidden, refusal.message) } else { refusal }
    }
}

impl<'a> Reviewed<'a> {
    /// The objects at the version that these rules take, or `None` if the rules or the selectors leave the write out.
    pub(super) async fn matched_by<'s>(
        &self,
        matching: &Matching,
        object: &'s Value,
    ) -> Result<Option<Versioned<'s>>, Status>
    where
        'a: 's,
    {
        let Some(version) = matching.version(&self.attributes, &self.versions) else { return Ok(None) };
        if !matching.selects(self.namespace_to_select(object), [object, self.old]) {
            return Ok(None);
        }
        let mut object = Cow::Borrowed(object);
        let mut old = Cow::Borrowed(self.old);
        if self.needs_conversion(version) {
            let mut both = vec![object.to_mut(), old.to_mut()];
            both.retain(|object| !object.is_null());
            self.kind.convert(both, version).await?;
        }
        Ok(Some(Versioned { version: version.clone(), object, old }))
    }

    /// The Namespace that a `namespaceSelector` is matched against. An object that is its own namespace is
    /// matched by the labels that it is about to have.
    pub(super) fn namespace_to_select<'s>(&'s self, object: &'s Value) -> Option<&'s Value> {
        let is_own_namespace = self.attributes.namespace.is_some() && !self.kind.info().namespaced;
        if is_own_namespace && self.attributes.part == Part::Main && !object.is_null() {
            return Some(object);
        }
        self.namespace.as_ref()
    }

    /// A subresource's own kind, such as `Scale`, is the same at every version of the object's kind.
    pub(super) fn needs_conversion(&self, version: &Resource) -> bool {
        self.attributes.part.own_kind().is_none() && !self.kind.is_at(version)
    }

    /// Gives `run` what expressions read, without parameters.
    pub(super) fn with_inputs<T>(&self, shown: &Versioned, run: impl FnOnce(Inputs) -> T) -> T {
        let name = Some(self.attributes.name.to_owned()).filter(|name| !name.is_empty());
        run(Inputs {
            object: &shown.object,
            old: &shown.old,
            request: &self.attributes.request(&shown.version.info),
            namespace: match &self.namespace {
                Some(namespace) if self.kind.info().namespaced => namespace,
                _ => &Value::Null,
            },
            parameters: &Value::Null,
            user: self.attributes.user,
            target: &Target { name, ..self.request.target.clone() },
            authoriser: &self.access,
        })
    }
}
