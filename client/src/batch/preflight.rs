//! The check before a batch's first write. It refuses the whole batch if that would destroy stored data which its
//! files do not name: the contents of a deleted definition or namespace, or fields that a changed definition prunes.

use std::collections::{HashMap, HashSet};

use bcs_model::json::ValueExt;
use bcs_model::status::Reason;
use futures_util::{StreamExt, stream};
use serde_json::Value;

use super::{Action, Batch, CONCURRENT_WRITES, Report};
use crate::error::{Error, found};
use crate::kinds;
use crate::manifest::Manifest;
use crate::write::{Effect, Outcome, refuse_loss};
use bcs_model::object::Identity;

pub(super) enum Verdict {
    /// The batch may run. The map has what its definitions and namespaces will do to other objects, by position.
    Allowed(HashMap<usize, Effect>),
    /// The objects at fault have been reported.
    Refused,
}

impl Batch<'_> {
    pub(super) async fn preflight<'m>(
        &self,
        manifests: &'m [Manifest],
        outlines: &[Value],
        report: &mut impl FnMut(Report<'m>),
    ) -> Verdict {
        let named = HashSet::from_iter(outlines.iter().map(Identity::of));
        let holders = (0..outlines.len())
            .filter(|&position| Identity::of(&outlines[position]).is_definition_or_namespace());
        let named = &named;
        let predictions = Vec::from_iter(holders.map(|position| async move {
            let identity = Identity::of(&outlines[position]);
            (position, self.predict(&manifests[position].object, &identity, named).await)
        }));
        let mut predictions = stream::iter(predictions).buffered(CONCURRENT_WRITES);

        // Every object at fault is reported, not only the first.
        let mut predicted = HashMap::new();
        let mut is_refused = false;
        while let Some((position, prediction)) = predictions.next().await {
            let (error, effects) = match prediction {
                Ok(None) => continue,
                Ok(Some(effect)) => match self.permit(&effect) {
                    Ok(()) => {
                        predicted.insert(position, effect);
                        continue;
                    }
                    Err(refusal) => (refusal, vec![effect]),
                },
                Err(error) => (error, Vec::new()),
            };
            let is_fatal = error.is_fatal();
            let manifest = &manifests[position];
            report(Report::refusal(manifest, error, effects));
            is_refused = true;
            if is_fatal {
                break;
            }
        }
        if is_refused { Verdict::Refused } else { Verdict::Allowed(predicted) }
    }

    /// What the batch's action on a definition or a namespace would do to other objects, if anything.
    async fn predict(
        &self,
        object: &Value,
        identity: &Identity,
        named: &HashSet<Identity>,
    ) -> Result<Option<Effect>, Error> {
        if self.action.deletes() {
            let others = self.api.deleted_with(identity, named, self.purge).await?;
            return Ok(if others.is_empty() { None } else { Some(Effect::Cascades(others)) });
        }
        if self.action == Action::Create || !identity.is_definition() {
            return Ok(None);
        }
        let changed = match self.changed_definition(object).await {
            Ok(Some(changed)) => changed,
            Ok(None) => return Ok(None),
            // Someone who may not change the definition may still write the other objects.
            Err(error) if error.is(Reason::Forbidden) => return Ok(None),
            Err(error) => return Err(error.naming_unknown_fields()),
        };
        let incompatibilities = self.api.check_stored_objects(&changed, self.options.force).await?;
        Ok(if incompatibilities.is_empty() { None } else { Some(Effect::Incompatible(incompatibilities)) })
    }

    /// The definition as the cluster would store it, if it exists and its file changes it.
    async fn changed_definition(&self, definition: &Value) -> Result<Option<Value>, Error> {
        if found(self.api.objects(&kinds::definitions(), None).get(definition.name()).await)?.is_none() {
            return Ok(None);
        }
        let mut definition = definition.clone();
        self.upgrade(&mut definition)?;
        let written = Batch { options: self.options.dry(), ..*self }.act(&definition).await?;
        Ok(if written.outcome == Outcome::Updated { Some(written.stored) } else { None })
    }

    /// Refuses an effect that destroys data, unless `--purge` or `--force` allows it.
    fn permit(&self, effect: &Effect) -> Result<(), Error> {
        match effect {
            Effect::Cascades(others) if !self.purge => Err(Error::DeletesOthers(others.clone())),
            Effect::Incompatible(incompatibilities) if !self.options.force => refuse_loss(incompatibilities),
            _ => Ok(()),
        }
    }
}
