//! Keeps a definition that goes back from pruning the objects that do not go back with it.

use std::collections::HashSet;

use bcs_mesos::{Key, too_busy};
use bcs_model::impact::{Impact, lost_fields};
use bcs_model::object::Identity;
use bcs_model::status::Status;
use bcs_model::text::a_few;
use jiff::Timestamp;
use serde_json::Value;

use super::plan::{Plan, Problem, Undo};
use crate::access::Sight;
use crate::drivers::Pages;
use crate::protocol::DEFINITIONS;

/// How many objects that a definition does not fit are listed.
const MOST_INCOMPATIBILITIES: usize = 1000;

impl Plan<'_> {
    /// Checks each definition that goes back against the stored objects that do not go back with it.
    pub(super) async fn spare_stored_fields(&mut self) -> Result<(), Status> {
        let planned = HashSet::<_>::from_iter(self.steps.iter().map(|step| step.identity.clone()));
        let driver = &*self.context.cluster.driver;
        for index in (0..self.steps.len()).rev() {
            let step = &self.steps[index];
            let Undo::Restore { earlier, .. } = &step.undo else { continue };
            if !step.identity.is_definition() {
                continue;
            }
            let name = step.identity.name.clone();
            let Some(present) = driver.get_if_served(&format!("{DEFINITIONS}/{name}")).await? else {
                continue;
            };
            let earlier = self.archive.read([earlier.clone()]).expect(earlier).await?;
            bcs_limits::step_aside().await.map_err(too_busy)?;
            let impact = match Impact::between(&present, &earlier) {
                Ok(impact) => impact,
                Err(why) => {
                    self.cannot_check(index, &name, &why.message);
                    continue;
                }
            };
            self.warnings.extend(impact.warnings);

            let mut incompatibilities = Vec::new();
            let mut may_list = true;
            for check in &impact.checks {
                let key = Key {
                    group: &check.source.group,
                    plural: &check.source.names.plural,
                    namespace: None,
                    name: "",
                };
                may_list &= self.rights.sight_by_list(key, Timestamp::MAX).await? == Sight::Allowed;
                if may_list {
                    let note = |object: Value| {
                        if !planned.contains(&Identity::of(&object)) {
                            incompatibilities.extend(check.of(&object, Timestamp::now()));
                        }
                    };
                    Pages::new(driver, &check.source, None).for_each(note).await?;
                }
            }
            incompatibilities.sort();
            self.warnings
                .extend(incompatibilities.iter().take(MOST_INCOMPATIBILITIES).map(ToString::to_string));
            let lost = lost_fields(&incompatibilities);
            if !may_list {
                self.cannot_check(index, &name, "you may not list them");
            } else if !lost.is_empty() && !self.options.force {
                let identity = self.steps.remove(index).identity;
                self.problems.push(Problem::conflict(format!(
                    "{identity}: it would drop stored fields: {}; --force loses them",
                    a_few(&lost)
                )));
            }
        }
        Ok(())
    }

    fn cannot_check(&mut self, step: usize, name: &str, why: &str) {
        let text = format!("the stored {name} cannot be checked: {why}");
        if self.options.force {
            self.warnings.push(text);
        } else {
            self.steps.remove(step);
            self.problems.push(Problem::conflict(text + "; --force goes on without knowing"));
        }
    }
}
