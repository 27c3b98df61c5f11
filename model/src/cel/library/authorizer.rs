//! `authorizer`, with which an admission expression asks what a user may do.

use std::sync::Arc;

use super::SigType::{Bool, Named, Text};
use super::{Function, Signature, define, method};
use crate::cel::error::EvalError;
use crate::cel::price::Price;
use crate::cel::value::Val;
use crate::rbac::{Action, Authoriser};
use crate::request::Target;
use crate::user::User;

pub(in crate::cel) const AUTHORIZER: &str = "kubernetes.authorization.Authorizer";
pub(in crate::cel) const RESOURCE_CHECK: &str = "kubernetes.authorization.ResourceCheck";
const GROUP_CHECK: &str = "kubernetes.authorization.GroupCheck";
const PATH_CHECK: &str = "kubernetes.authorization.PathCheck";
const DECISION: &str = "kubernetes.authorization.Decision";

const NARROWS: &[Signature] = &[method(&[Named(RESOURCE_CHECK), Text], Named(RESOURCE_CHECK))];

/// A question about one user, as far as it has been put together.
#[derive(Clone, Debug)]
pub(in crate::cel) struct Inquiry<'a> {
    authoriser: &'a dyn Authoriser,
    user: Arc<User>,
    stage: Stage,
}

#[derive(Clone, Debug)]
enum Stage {
    Begun,
    Group(String),
    Resource(Target),
    Path(String),
    Decided(bool),
}

impl<'a> From<Inquiry<'a>> for Val<'a> {
    fn from(inquiry: Inquiry<'a>) -> Self {
        Self::Inquiry(inquiry.into())
    }
}

impl<'a> Inquiry<'a> {
    pub(in crate::cel) fn new(authoriser: &'a dyn Authoriser, user: &User) -> Self {
        Self { authoriser, user: user.clone().into(), stage: Stage::Begun }
    }

    pub(in crate::cel) fn about(self, target: &Target) -> Self {
        Self { stage: Stage::Resource(target.clone()), ..self }
    }

    pub(in crate::cel) fn type_name(&self) -> &'static str {
        match self.stage {
            Stage::Begun => AUTHORIZER,
            Stage::Group(_) => GROUP_CHECK,
            Stage::Resource(_) => RESOURCE_CHECK,
            Stage::Path(_) => PATH_CHECK,
            Stage::Decided(_) => DECISION,
        }
    }

    /// How many bytes the next step has to copy.
    pub(super) fn len(&self) -> usize {
        match &self.stage {
            Stage::Begun | Stage::Decided(_) => 0,
            Stage::Group(text) | Stage::Path(text) => text.len(),
            Stage::Resource(Target { group, plural, namespace, name, subresource, .. }) => {
                [namespace, name, subresource]
                    .into_iter()
                    .flatten()
                    .chain([group, plural])
                    .map(String::len)
                    .sum()
            }
        }
    }

    fn at(&self, stage: Stage) -> Val<'a> {
        Self { authoriser: self.authoriser, user: self.user.clone(), stage }.into()
    }

    fn narrowed(
        &self,
        field: fn(&mut Target) -> &mut Option<String>,
        text: &str,
    ) -> Result<Val<'a>, EvalError> {
        let Stage::Resource(mut target) = self.stage.clone() else { return Err(EvalError::NoOverload) };
        *field(&mut target) = Some(text.to_owned()).filter(|text| !text.is_empty());
        Ok(self.at(Stage::Resource(target)))
    }

    fn decide(&self, verb: &str) -> Result<Val<'a>, EvalError> {
        let action = match &self.stage {
            Stage::Resource(target) => Action::on(verb, target),
            Stage::Path(path) => Action::Path { verb, path: path.clone() },
            _ => return Err(EvalError::NoOverload),
        };
        Ok(self.at(Stage::Decided(self.authoriser.allows(&self.user, &action))))
    }

    fn is_allowed(&self) -> Result<bool, EvalError> {
        if let Stage::Decided(is_allowed) = self.stage { Ok(is_allowed) } else { Err(EvalError::NoOverload) }
    }
}

fn not_blank(what: &str, text: &str) -> Result<String, EvalError> {
    if text.trim().is_empty() {
        return Err(EvalError::new(format_args!("{what} must not be empty")));
    }
    Ok(text.to_owned())
}

pub(super) const FUNCTIONS: &[Function] = &[
    define!("serviceAccount", Price::One, &[method(&[Named(AUTHORIZER), Text, Text], Named(AUTHORIZER))], |_|
        [Val::Inquiry(inquiry), Val::Text(namespace), Val::Text(name)] =>
            Inquiry::new(inquiry.authoriser, &User::service_account(namespace, name)).into(),
    ),
    define!("path", Price::One, &[method(&[Named(AUTHORIZER), Text], Named(PATH_CHECK))], |_|
        [Val::Inquiry(inquiry), Val::Text(path)] => inquiry.at(Stage::Path(not_blank("path", path)?)),
    ),
    define!("group", Price::One, &[method(&[Named(AUTHORIZER), Text], Named(GROUP_CHECK))], |_|
        [Val::Inquiry(inquiry), Val::Text(group)] => inquiry.at(Stage::Group(group.to_string())),
    ),
    define!("resource", Price::One, &[method(&[Named(GROUP_CHECK), Text], Named(RESOURCE_CHECK))], |_|
        [Val::Inquiry(inquiry), Val::Text(plural)] => {
            let Stage::Group(group) = inquiry.stage.clone() else { return Err(EvalError::NoOverload) };
            inquiry.at(Stage::Resource(Target { group, plural: not_blank("resource", plural)?, ..Target::default() }))
        },
    ),
    define!("subresource", Price::One, NARROWS, |_|
        [Val::Inquiry(inquiry), Val::Text(text)] => inquiry.narrowed(|target| &mut target.subresource, text)?,
    ),
    define!("namespace", Price::One, NARROWS, |_|
        [Val::Inquiry(inquiry), Val::Text(text)] => inquiry.narrowed(|target| &mut target.namespace, text)?,
    ),
    define!("name", Price::One, NARROWS, |_|
        [Val::Inquiry(inquiry), Val::Text(text)] => inquiry.narrowed(|target| &mut target.name, text)?,
    ),
    // Neither roles nor grants look at selectors.
    define!("fieldSelector", Price::One, NARROWS, |_| [inquiry @ Val::Inquiry(_), Val::Text(_)] => inquiry.clone()),
    define!("labelSelector", Price::One, NARROWS, |_| [inquiry @ Val::Inquiry(_), Val::Text(_)] => inquiry.clone()),
    define!(
        "check",
        Price::Authorisation,
        &[method(&[Named(RESOURCE_CHECK), Text], Named(DECISION)), method(&[Named(PATH_CHECK), Text], Named(DECISION))],
        |_| [Val::Inquiry(inquiry), Val::Text(verb)] => inquiry.decide(verb)?,
    ),
    define!("allowed", Price::One, &[method(&[Named(DECISION)], Bool)], |_|
        [Val::Inquiry(inquiry)] => Val::Bool(inquiry.is_allowed()?),
    ),
    // A decision is made from memory, so it cannot fail, and it comes without a reason.
    define!("errored", Price::One, &[method(&[Named(DECISION)], Bool)], |_| [Val::Inquiry(_)] => Val::Bool(false)),
    define!("error", Price::One, &[method(&[Named(DECISION)], Text)], |_| [Val::Inquiry(_)] => Val::borrowed("")),
    define!("reason", Price::One, &[method(&[Named(DECISION)], Text)], |_| [Val::Inquiry(_)] => Val::borrowed("")),
];
