//! `diff -f`: what applying files would change, by the clusters' own dry runs.

use anyhow::{Result, ensure};
use bcs_model::object::Identity;
use bcs_model::object::portable::comparable;
use futures_util::{StreamExt, stream};

use super::diff::Diff;
use crate::api::Api;
use crate::batch::{Action, Batch, Progress, Report};
use crate::cli::fleet_writes::{FleetWrite, reason_to_pass_over};
use crate::cli::write_report::{Line, Lines};
use crate::cli::{Session, input};
use crate::diff::{hide_values, hunks};
use crate::manifest::Manifest;
use crate::text::printable;
use crate::write::Outcome;

const CONCURRENT_CLUSTERS: usize = 4;

/// What an apply would do to one cluster.
#[derive(Default)]
struct Plan {
    /// The changes, as lines that are safe to print.
    text: String,
    changes: usize,
    /// The dry run's own report, of which the warnings and the errors are shown.
    lines: Lines,
}

/// Prints the changes, and tells whether there are any.
pub(super) async fn run(session: &Session, diff: &Diff, fleet: Option<&str>) -> Result<bool> {
    let console = &session.console;
    let manifests = diff.input.read(console)?;
    let api = session.cluster_or_fleet(fleet)?;
    let options = diff.input.options().dry();
    let batch =
        Batch { api: &api, action: Action::Apply, namespace: session.namespace(), options, purge: false };
    let manifests = input::check(session, batch, manifests, diff.type_name.as_deref()).await?;
    let Some(fleet) = fleet else {
        let plan = Plan::make(batch, &manifests).await;
        console.print(&plan.text);
        plan.lines.print_problems(console, "");
        ensure!(!plan.lines.has_failed(), "the apply would fail");
        console.note(format_args!("{} of {} objects would change", plan.changes, manifests.len()));
        return Ok(plan.changes > 0);
    };

    // Clusters with the same plan are shown together.
    let members = FleetWrite { console, gateway: &api.gateway, fleet, options, partial: diff.partial }
        .members()
        .await?;
    let in_member =
        async |id| (id, Plan::make(Batch { api: &api.gateway.cluster(id), ..batch }, &manifests).await);
    let mut plans =
        stream::iter(members.iter().map(String::as_str)).map(in_member).buffered(CONCURRENT_CLUSTERS);
    let mut groups: Vec<(String, Vec<&str>)> = Vec::new();
    let mut failed = Vec::new();
    while let Some((id, plan)) = plans.next().await {
        if diff.partial
            && let Some(error) = reason_to_pass_over(&plan.lines)
        {
            console.warning(&format!("{id} is passed over: {error}"));
            continue;
        }
        plan.lines.print_problems(console, &format!("{id}: "));
        if plan.lines.has_failed() {
            failed.push(id);
        } else if let Some((_, ids)) = groups.iter_mut().find(|(text, _)| *text == plan.text) {
            ids.push(id);
        } else {
            groups.push((plan.text, vec![id]));
        }
    }
    for (text, ids) in &groups {
        console.line(format_args!(
            "{} in {}",
            if text.is_empty() { "no change" } else { "changes" },
            ids.join(", ")
        ));
        console.print(text);
    }
    ensure!(
        failed.is_empty(),
        "the apply would fail in {} of {} clusters: {}",
        failed.len(),
        members.len(),
        failed.join(", ")
    );
    ensure!(!groups.is_empty(), "every cluster of the fleet was passed over");
    Ok(groups.iter().any(|(text, _)| !text.is_empty()))
}

impl Plan {
    async fn make(batch: Batch<'_>, manifests: &[Manifest]) -> Self {
        let mut plan = Self::default();
        let mut untried = manifests.len();
        let note = |report| {
            untried -= 1;
            plan.add(report, batch);
        };
        match batch.plan(manifests, note).await {
            Err(error) => plan.lines.0.extend(Lines::failure(error).0),
            Ok(Progress::Ran) if untried > 0 => plan.lines.0.push(Line::Untried(untried)),
            Ok(_) => {}
        }
        plan
    }

    fn add(&mut self, mut report: Report, Batch { api, options, .. }: Batch<'_>) {
        if let Ok(outcome) = report.result
            && outcome != Outcome::Unchanged
        {
            self.changes += 1;
            self.add_change(&mut report, outcome, api);
        }
        let lines = Lines::of(report, api, options);
        for line in &lines.0 {
            if let Line::Detail(text) = line {
                self.add_line(&format!("# {}", text.trim_start()));
            }
        }
        self.lines.0.extend(lines.0);
    }

    fn add_change(&mut self, report: &mut Report, outcome: Outcome, api: &Api) {
        let Some(after) = report.after.take() else {
            return self.add_line(&format!("# {} {outcome}", report.title));
        };
        let identity = Identity::of(&after);
        let mut old = report.before.take().map(|before| comparable(&before, &[]));
        let mut new = comparable(&after, &[]);
        if identity.is_secret() {
            hide_values(old.as_mut(), &mut new);
        }
        if outcome == Outcome::Unchecked {
            api.gateway.warn(&format!("{identity} is {outcome}"));
        }
        self.add_line(&format!("--- {}: {identity}", if old.is_some() { "now" } else { "missing" }));
        self.add_line(&format!("+++ {}: {identity}", report.manifest.source));
        self.text += &hunks(old.as_ref(), Some(&new));
    }

    fn add_line(&mut self, text: &str) {
        self.text += &(printable(text) + "\n");
    }
}
