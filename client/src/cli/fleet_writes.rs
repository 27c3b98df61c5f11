//! Writes with `--fleet`: a dry run in every member, and then the real one.

use anyhow::{Result, bail, ensure};
use bcs_model::status::Reason;
use futures_util::{Stream, StreamExt, stream};

use super::changeset;
use super::console::Console;
use super::write_report::{Line, Lines};
use crate::api::Gateway;
use crate::api::{Api, WriteOptions};
use crate::error::Error;
use crate::write::Outcome;

const CONCURRENT_CLUSTERS: usize = 16;

/// A write to all of a fleet's clusters.
pub(super) struct FleetWrite<'a> {
    pub console: &'a Console,
    pub gateway: &'a Gateway,
    pub fleet: &'a str,
    pub options: WriteOptions,
    /// Whether to pass over the members that are down, or that the caller may not write to.
    pub partial: bool,
}

impl FleetWrite<'_> {
    /// Runs `write` in each member, and tells whether any of them had something to do.
    pub(super) async fn run(&self, write: impl AsyncFn(&Api, WriteOptions) -> Lines) -> Result<bool> {
        let console = self.console;
        let members = self.members().await?;
        let total = members.len();

        // Do a dry run everywhere first, so that a write which one member refuses changes none.
        let mut ready = Vec::new();
        let mut summary = FleetSummary::default();
        let mut can_pass_over_failures = true;
        let mut dry_runs = self.in_each(&members, self.options.dry(), &write);
        while let Some((id, lines)) = dry_runs.next().await {
            let reason = reason_to_pass_over(&lines);
            if self.partial
                && let Some(error) = reason
            {
                console.warning(&format!("{id} is passed over: {error}"));
                continue;
            }
            if lines.has_failed() && reason.is_none() {
                can_pass_over_failures = false;
            }
            if self.options.dry_run {
                lines.print(console, &format!("{id}: "));
            } else {
                lines.print_errors(console, &format!("{id}: "));
            }
            summary.add(id, &lines);
            ready.push(id.clone());
        }
        if !summary.failed.is_empty() {
            if can_pass_over_failures && summary.failed.len() < total {
                console
                    .note("--partial passes over the clusters that are down, or that you may not write to");
            }
            bail!("the dry run {}; nothing was changed", summary.describe_failures(total));
        }
        ensure!(!ready.is_empty(), "every cluster of the fleet was passed over; nothing was changed");
        if self.options.dry_run {
            return Ok(summary.did_anything);
        }

        // Write for real in the members that passed.
        let progress = console.progress(ready.len(), "clusters");
        let mut summary = FleetSummary::default();
        let mut writes = self.in_each(&ready, self.options, &write);
        while let Some((id, lines)) = writes.next().await {
            progress.inc(1);
            lines.print(console, &format!("{id}: "));
            summary.add(id, &lines);
        }
        if summary.has_changes {
            changeset::print_id(self.gateway, console);
        }
        ensure!(summary.failed.is_empty(), summary.describe_failures(total));
        Ok(summary.did_anything)
    }

    /// The ids of the clusters, fixed for the length of the command.
    pub(super) async fn members(&self) -> Result<Vec<String>> {
        let Self { console, gateway, fleet, .. } = self;
        let (ids, refusal) = match gateway.all_members(fleet).await {
            // A caller who may use no member at all is refused by the second request too.
            Err(error) if error.is(Reason::Forbidden) => (gateway.members(fleet).await?, Some(error)),
            all => (all?, None),
        };
        ensure!(!ids.is_empty(), "the fleet {fleet:?} has no clusters");
        if let Some(refusal) = refusal {
            ensure!(
                self.partial,
                "{refusal}; nothing was changed. Ask for a grant on the fleet, or give --partial to write to the others"
            );
            console.warning(&format!("{refusal}; they are passed over"));
        }
        Ok(ids)
    }

    /// Works in several clusters at once, and gives their results in order.
    fn in_each<'s>(
        &'s self,
        ids: &'s [String],
        options: WriteOptions,
        write: &'s impl AsyncFn(&Api, WriteOptions) -> Lines,
    ) -> impl Stream<Item = (&'s String, Lines)> {
        let in_one =
            move |id: &'s String| async move { (id, write(&self.gateway.cluster(id), options).await) };
        stream::iter(ids).map(in_one).buffered(CONCURRENT_CLUSTERS)
    }
}

/// Why a member can take no part at all: it is down, or it refuses the caller every object.
pub(super) fn reason_to_pass_over(lines: &Lines) -> Option<&Error> {
    let is_down = |error: &&Error| error.is(Reason::ServiceUnavailable) || error.is(Reason::Timeout);
    let is_forbidden =
        !lines.has(Line::is_success) && lines.errors().all(|error| error.is(Reason::Forbidden));
    if is_forbidden { lines.errors().next() } else { lines.errors().find(is_down) }
}

/// How a run went across the clusters.
#[derive(Default)]
struct FleetSummary {
    failed: Vec<String>,
    /// Whether any object was there, changed or not.
    did_anything: bool,
    has_changes: bool,
}

impl FleetSummary {
    fn add(&mut self, id: &str, lines: &Lines) {
        self.did_anything |=
            lines.has(|line| matches!(line, Line::Done { outcome, .. } if *outcome != Outcome::Absent));
        self.has_changes |= lines.has_changes();
        if lines.has_failed() {
            self.failed.push(id.to_owned());
        }
    }

    fn describe_failures(&self, total: usize) -> String {
        format!("failed in {} of {total} clusters: {}", self.failed.len(), self.failed.join(", "))
    }
}
