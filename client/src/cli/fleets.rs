//! `fleet`, and writes with `--fleet`.

use std::process::ExitCode;

use anyhow::{Result, anyhow, bail, ensure};
use bcs_model::selector::LabelSelector;
use bcs_model::status::Reason;
use clap::Subcommand;
use clap::builder::NonEmptyStringValueParser;
use futures_util::{StreamExt, stream};
use serde_json::json;

use super::files::remark;
use super::{Session, list};
use crate::kinds::gateway_kind;
use crate::manifest::Manifest;
use crate::{Action, Api, Batch, Error, Outcome, WriteOptions};

const CONCURRENT_CLUSTERS: usize = 16;

#[derive(Subcommand)]
pub(super) enum Command {
    /// Name the clusters whose labels match a selector, now and later
    Add {
        /// The fleet's name
        name: String,
        /// Such as env=prod or "region in (east,west)"; may be repeated, and all must match
        #[arg(short = 'l', long, required = true, value_parser = NonEmptyStringValueParser::new())]
        selector: Vec<String>,
    },
    /// List the fleets
    List(list::View),
    /// Print the ids of a fleet's clusters that you may use
    Members {
        /// The fleet's name
        name: String,
    },
    /// Remove a fleet and the grants on it; its clusters are not touched
    Remove {
        /// The fleet's name
        name: String,
    },
}

pub(super) async fn run(session: &Session, command: Command) -> Result<()> {
    let (gateway, kind, console) = (session.gateway()?, gateway_kind("Fleet"), &session.console);
    let api = gateway.own();
    let fleets = api.objects(&kind, None);
    match command {
        Command::Add { name, selector } => {
            let selector = LabelSelector::parse(&selector.join(",")).and_then(|parsed| parsed.to_json());
            let (name, spec) =
                (name.to_lowercase(), json!({"selector": selector.map_err(|why| anyhow!(why))?}));
            let fleet = json!({"apiVersion": kind.api_version(), "kind": "Fleet", "metadata": {"name": name}, "spec": spec});
            fleets.create(&fleet, WriteOptions::default()).await?;
            console.line(format_args!("fleet/{name} added"));
        }
        Command::List(view) => list::show(fleets, &view, console).await?,
        Command::Members { name } => gateway.members(&name).await?.iter().for_each(|id| console.line(id)),
        Command::Remove { name } => {
            fleets.delete(&name.to_lowercase(), WriteOptions::default()).await?;
            console.line(format_args!("fleet/{} removed", name.to_lowercase()));
        }
    }
    Ok(())
}

/// What became of one object in one cluster.
enum Line {
    Done(String),
    /// There was nothing to delete.
    Absent(String),
    Failed(String),
}

/// How a command went across the clusters.
#[derive(Default)]
struct Summary {
    failed: Vec<String>,
    did_anything: bool,
}

/// The clusters of a fleet, fixed for the length of a command.
struct Members<'a> {
    session: &'a Session,
    clusters: Vec<(String, Api)>,
}

/// Runs a batch in every cluster. What stores objects must first pass a dry run in all of them.
pub(super) async fn write(
    session: &Session,
    fleet: &str,
    batch: Batch<'_>,
    manifests: &[Manifest],
) -> Result<ExitCode> {
    let members = Members::of(session, fleet).await?;
    if !matches!(batch.action, Action::Delete | Action::Clean) && !batch.options.dry_run {
        let rehearsal = Batch { options: WriteOptions { dry_run: true, ..batch.options }, ..batch };
        let summary = members.run(rehearsal, manifests, false).await;
        if !summary.failed.is_empty() {
            bail!("the dry run {}; nothing was changed", members.blame(&summary));
        }
    }
    // An object need not be in every cluster to be deleted from the fleet.
    let action = if batch.action == Action::Delete { Action::Clean } else { batch.action };
    let summary = members.run(Batch { action, ..batch }, manifests, true).await;
    ensure!(summary.failed.is_empty(), members.blame(&summary));
    ensure!(
        summary.did_anything || batch.action != Action::Delete,
        "no cluster of the fleet has these objects"
    );
    Ok(ExitCode::SUCCESS)
}

/// Deletes an object wherever it is. `remove` does so in one cluster, and says how it went.
pub(super) async fn delete(
    session: &Session,
    fleet: &str,
    name: &str,
    remove: impl AsyncFn(&Api) -> Result<String, Error>,
) -> Result<()> {
    let members = Members::of(session, fleet).await?;
    let in_one = async |api: &Api| match remove(api).await {
        Ok(report) => vec![Line::Done(report)],
        Err(error) if error.is(Reason::NotFound) || matches!(error, Error::UnknownType { .. }) => {
            vec![Line::Absent(format!("{name} {}", Outcome::Absent))]
        }
        Err(error) => vec![Line::Failed(error.to_string())],
    };
    let summary = members.each(in_one, true).await;
    ensure!(summary.failed.is_empty(), members.blame(&summary));
    ensure!(summary.did_anything, "no cluster of the fleet has {name:?} of that type");
    Ok(())
}

impl<'a> Members<'a> {
    async fn of(session: &'a Session, fleet: &str) -> Result<Self> {
        let gateway = session.fleet(fleet)?.gateway;
        let ids = gateway.members(fleet).await?;
        ensure!(!ids.is_empty(), "the fleet {fleet:?} has no clusters");
        Ok(Self { session, clusters: ids.iter().map(|id| (id.clone(), gateway.cluster(id))).collect() })
    }

    async fn run(&self, batch: Batch<'_>, manifests: &[Manifest], shows_results: bool) -> Summary {
        let progress = self.session.console.progress(manifests.len() * self.clusters.len());
        let in_one = async |api: &Api| {
            let mut lines = Vec::new();
            let note = |report: crate::Report| {
                progress.inc(1);
                let said = |outcome| format!("{} {outcome}{}", report.title, remark(batch.options));
                lines.push(match &report.result {
                    Ok(outcome @ Outcome::Absent) => Line::Absent(said(outcome)),
                    Ok(outcome) => Line::Done(said(outcome)),
                    Err(error) => {
                        Line::Failed(format!("{}: {}: {error}", report.manifest.source, report.title))
                    }
                });
            };
            Batch { api, ..batch }.run(manifests, note).await;
            if let untried @ 1.. = manifests.len() - lines.len() {
                lines.push(Line::Failed(format!("{untried} more objects were not tried")));
            }
            lines
        };
        self.each(in_one, shows_results).await
    }

    /// Works in several clusters at once, and reports on them in order. Failures are always shown.
    async fn each(&self, work: impl AsyncFn(&Api) -> Vec<Line>, shows_results: bool) -> Summary {
        let console = &self.session.console;
        let mut summary = Summary::default();
        let mut reports =
            stream::iter(&self.clusters).map(|(_, api)| work(api)).buffered(CONCURRENT_CLUSTERS);
        for (id, _) in &self.clusters {
            let lines = reports.next().await.unwrap_or_default();
            summary.did_anything |= lines.iter().any(|line| matches!(line, Line::Done(_)));
            summary
                .failed
                .extend(lines.iter().any(|line| matches!(line, Line::Failed(_))).then(|| id.clone()));
            for line in lines {
                match line {
                    Line::Failed(text) => console.error(format_args!("{id}: {text}")),
                    Line::Done(text) | Line::Absent(text) if shows_results => {
                        console.line(format_args!("{id}: {text}"));
                    }
                    Line::Done(_) | Line::Absent(_) => {}
                }
            }
        }
        summary
    }

    fn blame(&self, Summary { failed, .. }: &Summary) -> String {
        format!("failed in {} of {} clusters: {}", failed.len(), self.clusters.len(), failed.join(", "))
    }
}
