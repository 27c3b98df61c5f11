//! Running a [`Restore`] with a line for each object and a progress bar.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::changeset;
use super::console::Console;
use super::write_report::remark;
use crate::restore::{Restore, RestoreOutcome, Restored};
use bcs_model::object::Identity;

/// How a run went.
#[derive(Default)]
pub(super) struct RestoreSummary {
    /// The objects that exist and differ, which the caller reports.
    pub differing: Vec<Identity>,
    /// For each object that was written without some of its owners, those owners.
    pub missing_owners: BTreeMap<Identity, Vec<Identity>>,
    failed: usize,
    total: usize,
}

impl RestoreSummary {
    pub(super) fn ensure_none_failed(&self) -> Result<()> {
        let Self { failed, total, differing, .. } = self;
        let besides = if differing.is_empty() {
            String::new()
        } else {
            format!(", and {} more differ", differing.len())
        };
        ensure!(
            *failed == 0,
            "{failed} of {total} objects failed{besides}; the same command takes up what is left"
        );
        Ok(())
    }
}

pub(super) async fn run(
    restore: Restore<'_>,
    objects: &[Value],
    console: &Console,
) -> Result<RestoreSummary> {
    let progress = console.progress(objects.len(), "objects");
    let mut summary = RestoreSummary { total: objects.len(), ..RestoreSummary::default() };
    let mut has_changed = false;
    let report = |Restored { identity, result, missing_owners }| {
        progress.inc(1);
        match result {
            Err(error) => {
                summary.failed += 1;
                console.error(format_args!("{identity}: {error}"));
            }
            Ok(RestoreOutcome::Differs) => summary.differing.push(identity),
            Ok(outcome) => {
                has_changed |= outcome != RestoreOutcome::Unchanged;
                console.line(format_args!("{identity} {outcome}{}", remark(restore.options)));
                for owner in &missing_owners {
                    let api = restore.api;
                    console.warning(&format!("{identity} loses its owner {owner}, which is not in {api}"));
                }
                if !missing_owners.is_empty() {
                    summary.missing_owners.insert(identity, missing_owners);
                }
            }
        }
    };
    let outcome = restore.run(objects, report).await;
    if has_changed {
        changeset::print_id(&restore.api.gateway, console);
    }
    outcome.context("stopped early; the same command takes up what is left")?;
    Ok(summary)
}
