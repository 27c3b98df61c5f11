//! `pods/eviction`: a delete that a PodDisruptionBudget can refuse. The budget is spent in the same commit.

use bcs_model::admission::disruption::{self, BUDGETS};
use bcs_model::json::ValueExt;
use bcs_model::meta;
use bcs_model::options::DeleteOptions;
use bcs_model::request::Query;
use bcs_model::status::Status;
use bcs_store::{Class, Keep};
use futures_util::future::BoxFuture;
use serde_json::json;

use crate::write::attempt::{Attempt, Outcome};
use crate::write::plugins::Reader;
use crate::write::request::{Effect, Operation};
use crate::{key, stored};

pub(super) fn evict<'a>(
    attempt: &'a mut Attempt<'_>,
    operation: Operation<'a>,
) -> BoxFuture<'a, Result<Outcome, Status>> {
    Box::pin(async move {
        let eviction = attempt.admit_command(operation).await?;
        let options = DeleteOptions::parse(
            Some(eviction.get("deleteOptions").unwrap_or(&json!({}))),
            &Query::parse(""),
        )?;
        let existing = attempt.existing().await?.ok_or_else(|| attempt.not_found())?;
        attempt.check_preconditions(&options.preconditions, &existing)?;
        let spent = disruption::spend(&mut Reader(attempt.transaction), &existing.object, attempt.now)?;
        if options.dry_run || attempt.request.options.dry_run {
            return Ok(existing.outcome(existing.entry.body.clone(), Effect::CarriedOut));
        }

        if let Some(budget) = spent {
            let key = key::of_object(BUDGETS.group, BUDGETS.name, Some(budget.namespace()), budget.name());
            attempt.transaction.put(
                &key,
                stored::encode(&budget)?,
                Class { encrypted: false, keep: Keep::MinorVersion },
            );
        }
        let mut pod = existing.object.clone();
        let condition = json!({
            "type": "DisruptionTarget", "status": "True", "lastProbeTime": null,
            "reason": "EvictionByEvictionAPI", "message": "Eviction API: evicting",
        });
        meta::set_condition(&mut pod, condition, attempt.now);
        let outcome = attempt.mark_or_remove(&existing, pod, &options).await?;
        Ok(Outcome { effect: Effect::CarriedOut, ..outcome })
    })
}
