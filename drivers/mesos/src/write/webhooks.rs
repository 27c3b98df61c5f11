//! The two steps of the admission chain that call a cluster's webhooks.

use std::borrow::Cow;

use bcs_model::ownership;
use bcs_model::resource::Write;
use bcs_model::status::Status;
use bcs_model::webhook::admission::{self, Review, Verdict};
use bcs_model::webhook::{Operation, Webhook};
use futures_util::future::join_all;
use serde_json::Value;
use uuid::Uuid;

use super::admit::Change;
use super::attempt::Attempt;
use super::review::{Reviewed, Versioned, own_resource};
use crate::configured::Configuration;

/// More warnings than this from one webhook would not fit in an answer's headers.
const MAX_WARNINGS: usize = 256;

impl Attempt<'_> {
    /// Lets the mutating webhooks change what a create or an update asks for, or refuse any write.
    pub(super) async fn call_mutating_webhooks(
        &mut self,
        configuration: Option<&Configuration>,
        change: &mut Change<'_>,
    ) -> Result<(), Status> {
        let webhooks = configuration.map_or(&[][..], |all| &all.webhooks.mutating);
        if webhooks.is_empty() || self.hooks.bypasses_webhooks(self.request) {
            return Ok(());
        }
        // This is boxed, so that the future of a write in a cluster without webhooks stays small.
        Box::pin(self.mutate(webhooks, change)).await.map_err(|refusal| self.request.take_refusal(refusal))
    }

    /// Lets the validating webhooks refuse a write that is otherwise ready to be stored.
    pub(super) async fn call_validating_webhooks(
        &mut self,
        webhooks: &[Webhook],
        reviewed: &Reviewed<'_>,
        object: &Value,
    ) -> Result<(), Status> {
        Dispatcher { reviewed, warnings: self.warnings }.validate(webhooks, object).await
    }

    async fn mutate(&mut self, webhooks: &[Webhook], change: &mut Change<'_>) -> Result<(), Status> {
        let options = self.request.options;
        match change {
            Change::Create { object } => {
                self.mutate_object(webhooks, Operation::Create(options), object, None).await
            }
            Change::Update { object, existing } => {
                let mut old = Cow::Borrowed(&existing.object);
                if self.part.is_scale() {
                    old = Cow::Owned(self.editable_scale(&old)?);
                }
                self.mutate_object(webhooks, Operation::Update(options), object, Some(&old)).await
            }
            Change::Delete { existing, options } => {
                let old = &existing.object;
                let reviewed = &self.reviewed(Operation::Delete(options), old, old)?;
                Dispatcher { reviewed, warnings: self.warnings }.mutate(webhooks, &mut Value::Null).await
            }
        }
    }

    async fn mutate_object(
        &mut self,
        webhooks: &[Webhook],
        operation: Operation<'_>,
        object: &mut Value,
        old: Option<&Value>,
    ) -> Result<(), Status> {
        // Kubernetes' own mutating plugins come before the webhooks, which therefore see what they add.
        self.kind.resource.strategy.preset(object, &Write { old, part: self.part, now: self.now });

        let sent = object.clone();
        let reviewed = &self.reviewed(operation, &sent, old.unwrap_or(&Value::Null))?;
        Dispatcher { reviewed, warnings: self.warnings }.mutate(webhooks, object).await?;
        self.was_mutated = *object != sent;

        // A webhook may neither spoil the record of field owners, nor make this another object.
        if let Some(warning) = ownership::keep_readable(&sent, object) {
            self.warnings.push(warning);
        }
        self.check_identity(object)
    }
}

/// Sends one write to the webhooks whose rules match it.
struct Dispatcher<'a> {
    reviewed: &'a Reviewed<'a>,
    warnings: &'a mut Vec<String>,
}

impl<'a> Dispatcher<'a> {
    /// Calls the webhooks in order, each with the object as the previous one left it. A second round calls those
    /// that allow reinvocation, if the object has changed since they saw it.
    async fn mutate(&mut self, webhooks: &[Webhook], object: &mut Value) -> Result<(), Status> {
        // The positions of the webhooks that allow reinvocation, by whether they have seen the object as it is now.
        let mut up_to_date = Vec::new();
        let mut outdated = Vec::new();
        for is_first_round in [true, false] {
            for (index, webhook) in webhooks.iter().enumerate() {
                if !is_first_round && !outdated.contains(&index) {
                    continue;
                }
                let Some(sent) = self.matching(webhook, object).await? else { continue };
                let verdict = self.call(webhook, &sent).await;
                let patch = self.accept(verdict)?;
                if let Some(changed) = self.patched(webhook, sent, patch).await? {
                    *object = changed;
                    outdated.append(&mut up_to_date);
                }
                if webhook.allows_reinvocation() {
                    up_to_date.push(index);
                }
            }
        }
        Ok(())
    }

    /// Calls the webhooks all at once. The caller gets the warnings of all, and the first refusal.
    async fn validate(&mut self, webhooks: &[Webhook], object: &Value) -> Result<(), Status> {
        let mut matched = Vec::new();
        for webhook in webhooks {
            if let Some(sent) = self.matching(webhook, object).await? {
                matched.push((webhook, sent));
            }
        }
        let mut calls = Vec::new();
        for (webhook, sent) in &matched {
            calls.push(self.call(webhook, sent));
        }
        let mut first_refusal = None;
        for verdict in join_all(calls).await {
            if let Err(refusal) = self.accept(verdict) {
                first_refusal.get_or_insert(refusal);
            }
        }
        first_refusal.map_or(Ok(()), Err)
    }

    /// What to send a webhook, or `None` if its rules, selectors or match conditions leave the write out.
    async fn matching<'s>(
        &self,
        webhook: &Webhook,
        object: &'s Value,
    ) -> Result<Option<Versioned<'s>>, Status>
    where
        'a: 's,
    {
        let reviewed = self.reviewed;
        let Some(sent) = reviewed.matched_by(&webhook.matching, object).await? else { return Ok(None) };
        if webhook.has_conditions()
            && !reviewed
                .with_inputs(&sent, |inputs| webhook.conditions_hold(&reviewed.attributes, &inputs))?
        {
            return Ok(None);
        }
        Ok(Some(sent))
    }

    /// Calls a webhook. If that fails, its `failurePolicy` gives the verdict.
    async fn call(&self, webhook: &Webhook, sent: &Versioned<'_>) -> Verdict {
        let uid = Uuid::new_v4().to_string();
        let cluster = self.reviewed.request.cluster;
        let review = Review::new(webhook, &uid);
        let body = review.body(&self.reviewed.attributes, &sent.version.info, [&sent.object, &sent.old]);
        let answer = cluster.catalog.caller.post(&webhook.client_config, body, webhook.timeout()).await;
        let why = match answer.and_then(|answer| review.verdict(&answer)) {
            Ok(verdict) => return verdict,
            Err(why) => format!("failed calling webhook {:?}: {why}", webhook.name),
        };
        let ignored = webhook.ignores_failure();
        tracing::warn!(cluster = cluster.view.id().name, ignored, ?why, "a webhook failed");
        if ignored {
            return Verdict::default();
        }
        Verdict { refusal: Some(admission::failure(why)), ..Verdict::default() }
    }

    /// Passes on a verdict's warnings, and returns its patch unless it refuses the write.
    fn accept(&mut self, Verdict { warnings, refusal, patch }: Verdict) -> Result<Vec<Value>, Status> {
        for warning in warnings.into_iter().take(MAX_WARNINGS) {
            if !warning.is_empty() && !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
        refusal.map_or(Ok(patch), Err)
    }

    /// The object after a patch, back at the request's version. `None` if the patch changes nothing.
    async fn patched(
        &self,
        webhook: &Webhook,
        sent: Versioned<'_>,
        patch: Vec<Value>,
    ) -> Result<Option<Value>, Status> {
        if patch.is_empty() {
            return Ok(None);
        }
        let resource = own_resource(self.reviewed.attributes.part).unwrap_or(&sent.version);
        let mut object = admission::patched(resource, &sent.object, patch).map_err(|why| {
            admission::failure(format!(
                "the patch of admission webhook {:?} cannot be used: {why}",
                webhook.name
            ))
        })?;
        if object == *sent.object {
            return Ok(None);
        }
        if self.reviewed.needs_conversion(&sent.version) {
            let kind = self.reviewed.kind;
            kind.convert(vec![&mut object], &kind.resource).await?;
        }
        Ok(Some(object))
    }
}
