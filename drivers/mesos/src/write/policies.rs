//! Applies the cluster's ValidatingAdmissionPolicies to a write, with the parameters that their bindings name.

use bcs_model::admission::Remarks;
use bcs_model::admission::policy::{Binding, Judgement, ParameterKind, Policy};
use bcs_model::cel::Inputs;
use bcs_model::request::Target;
use bcs_model::resource::ResourceInfo;
use bcs_model::status::Status;
use serde_json::Value;

use super::attempt::Attempt;
use super::review::Reviewed;
use crate::{cost, key, stored};

enum Parameters {
    Found(Vec<Value>),
    /// What is wrong with the binding.
    Misconfigured(&'static str),
}

impl Attempt<'_> {
    pub(super) async fn apply_policies(
        &mut self,
        policies: &[Policy],
        reviewed: &Reviewed<'_>,
        object: &Value,
    ) -> Result<(), Status> {
        let mut judgement = Judgement::default();
        for policy in policies {
            let Some(shown) = reviewed.matched_by(&policy.matching, object).await? else { continue };
            cost::step_aside().await?;
            let parameter_kind = match &policy.parameter_kind {
                None => None,
                Some(ParameterKind { api_version, kind }) => {
                    let found = self.request.cluster.catalog.find_kind(
                        self.transaction.snapshot(),
                        api_version,
                        kind,
                    )?;
                    if found.is_none() {
                        // Another replica may just have defined the kind.
                        self.transaction.range(key::DEFINITIONS);
                        let why = format!(
                            "failed to find resource referenced by paramKind: '{api_version}, Kind={kind}'"
                        );
                        judgement.misconfigured(policy, None, &why);
                        continue;
                    }
                    found
                }
            };
            for binding in &policy.bindings {
                let namespace = reviewed.namespace_to_select(object);
                if !binding.applies(
                    &reviewed.attributes,
                    &reviewed.versions,
                    namespace,
                    [object, reviewed.old],
                ) {
                    continue;
                }
                match self.parameters(parameter_kind.as_ref(), binding).await? {
                    Parameters::Misconfigured(why) => judgement.misconfigured(policy, Some(binding), why),
                    Parameters::Found(all) => {
                        for parameters in &all {
                            cost::pace().await?;
                            reviewed.with_inputs(&shown, |inputs| {
                                policy.judge(binding, &Inputs { parameters, ..inputs }, &mut judgement)
                            });
                        }
                    }
                }
            }
        }
        judgement.conclude(
            &reviewed.attributes,
            Remarks { warnings: self.warnings, annotations: self.annotations },
        )
    }

    /// The objects that a policy is run with, once for each, or what is wrong with the binding. A policy without
    /// parameters is run once, with null.
    async fn parameters(
        &mut self,
        info: Option<&ResourceInfo>,
        binding: &Binding,
    ) -> Result<Parameters, Status> {
        let (Some(info), Some(reference)) = (info, &binding.parameters) else {
            return Ok(Parameters::Found(vec![Value::Null]));
        };
        let namespace = match (
            info.namespaced,
            reference.namespace.as_ref().or(self.request.target.namespace.as_ref()),
        ) {
            (true, None) => {
                return Ok(Parameters::Misconfigured(
                    "cannot use namespaced paramRef in policy binding that matches cluster-scoped resources",
                ));
            }
            (true, Some(namespace)) => Some(namespace.as_str()),
            (false, _) if reference.namespace.is_some() => {
                return Ok(Parameters::Misconfigured(
                    "paramRef.namespace must not be provided for a cluster-scoped `paramKind`",
                ));
            }
            (false, _) => None,
        };
        let target = Target {
            group: info.group.clone(),
            version: info.version.clone(),
            plural: info.names.plural.clone(),
            ..Target::default()
        };
        let kind = self.request.cluster.catalog.resolve_in(self.transaction.snapshot(), &target).await?;
        let entries = match &reference.name {
            Some(name) => Vec::from_iter(self.transaction.get(&key::under(&kind.prefix, namespace, name))),
            None => self.transaction.range(&key::under(&kind.prefix, namespace, "")),
        };
        let mut found = Vec::new();
        for entry in entries
            .iter()
            .filter(|entry| reference.selector.matches(|label| stored::label(&entry.body, label)))
        {
            cost::pace().await?;
            found.push(kind.read(entry).await?);
        }
        if found.is_empty() && reference.is_required {
            return Ok(Parameters::Misconfigured(
                "no params found for policy binding with `Deny` parameterNotFoundAction",
            ));
        }
        Ok(Parameters::Found(found))
    }
}
