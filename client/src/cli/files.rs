//! `create`, `update`, `apply`, `clean` and `delete`.

use std::collections::HashSet;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use bcs_model::status::Reason;
use clap::Args;
use serde_json::json;

use super::Session;
use super::changeset::{self, Message};
use super::console::Console;
use super::fleet_writes::FleetWrite;
use super::input::{self, Input};
use super::write_report::{Line, Lines};
use crate::api::{Api, WriteOptions};
use crate::batch::{Action, Batch, Progress, Report};
use crate::error::Error;
use crate::manifest::Manifest;
use crate::write::{Effect, Outcome};
use bcs_model::object::{Identity, title};

#[derive(Args)]
pub(super) struct Files {
    #[command(flatten)]
    input: Input,
    /// The objects' type; with files, each object must be of it
    #[arg(short = 't', long = "type", value_name = "TYPE")]
    type_name: Option<String>,
    /// Write all the objects or none, in each cluster
    #[arg(long)]
    atomic: bool,
    #[command(flatten)]
    message: Message,
    /// Have the cluster check everything, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// In every cluster of this fleet, in place of --clusterid
    #[arg(long, value_name = "NAME")]
    fleet: Option<String>,
    /// Pass over the fleet's clusters that are down, or that you may not write to
    #[arg(long, requires = "fleet")]
    partial: bool,
    /// Let a deleted definition or namespace take objects that the files do not name
    #[arg(long)]
    purge: bool,
}

#[derive(Args)]
pub(super) struct Delete {
    /// The object's name
    #[arg(short, long, requires = "type_name", conflicts_with = "files", required_unless_present = "files")]
    name: Option<String>,
    /// Accepted for BCS's scripts. It changes nothing: a deletion does not wait for a workload's pods anyway
    #[arg(long = "enforce", value_name = "0|1")]
    _enforce: Option<String>,
    #[command(flatten)]
    from: Files,
}

impl Files {
    fn options(&self) -> WriteOptions {
        WriteOptions { dry_run: self.dry_run, ..self.input.options() }
    }

    fn fleet_write<'a>(&self, session: &'a Session, api: &'a Api, fleet: &'a str) -> FleetWrite<'a> {
        let console = &session.console;
        FleetWrite { console, gateway: &api.gateway, fleet, options: self.options(), partial: self.partial }
    }
}

pub(super) async fn write(session: &Session, action: Action, files: Files) -> Result<ExitCode> {
    let console = &session.console;
    let manifests = files.input.read(console)?;
    let api = files.message.begin(session.cluster_or_fleet(files.fleet.as_deref())?)?;
    let batch = Batch {
        api: &api,
        action,
        namespace: session.namespace(),
        options: files.options(),
        purge: files.purge,
    };
    let manifests = input::check(session, batch, manifests, files.type_name.as_deref()).await?;

    let Some(fleet) = &files.fleet else { return run(batch, &manifests, files.atomic, console).await };

    // An object need not be in every cluster to be deleted from the fleet.
    let batch = Batch { action: if action.deletes() { Action::Clean } else { action }, ..batch };
    let in_member = async |api: &Api, options| {
        run_in_member(Batch { api, options, ..batch }, &manifests, files.atomic).await
    };
    let did_anything = files.fleet_write(session, &api, fleet).run(in_member).await?;
    ensure!(did_anything || action != Action::Delete, "no cluster of the fleet has these objects");
    Ok(ExitCode::SUCCESS)
}

pub(super) async fn delete(session: &Session, delete: Delete) -> Result<ExitCode> {
    let Some(name) = &delete.name else { return write(session, Action::Delete, delete.from).await };
    let type_name = delete.from.type_name.as_deref().context("-n needs -t")?;
    let files = &delete.from;
    let namespace = session.namespace();
    let api = files.message.begin(session.cluster_or_fleet(files.fleet.as_deref())?)?;
    let Some(fleet) = &files.fleet else {
        delete_one(&api, type_name, namespace, name, files.options()).await?.print(&session.console, "");
        if !files.dry_run {
            changeset::print_id(&api.gateway, &session.console);
        }
        return Ok(ExitCode::SUCCESS);
    };

    // One word must mean one kind in all of a fleet's clusters.
    let type_name = api.kind_named(type_name).await?.plural().to_string();
    let in_member =
        async |api: &Api, options| match delete_one(api, &type_name, namespace, name, options).await {
            Ok(lines) => lines,
            Err(error) if error.is(Reason::NotFound) || matches!(error, Error::UnknownType { .. }) => {
                let mut lines = Lines::default();
                lines.done(name, Outcome::Absent, options);
                lines
            }
            Err(error) => Lines::failure(error),
        };
    let did_anything = files.fleet_write(session, &api, fleet).run(in_member).await?;
    ensure!(did_anything, "no cluster of the fleet has {name:?} of that type");
    Ok(ExitCode::SUCCESS)
}

/// Deletes one object by name. A definition or a namespace needs no `--purge` here, since naming it means all that it
/// holds. The user is told how many objects that is.
async fn delete_one(
    api: &Api,
    type_name: &str,
    namespace: &str,
    name: &str,
    options: WriteOptions,
) -> Result<Lines, Error> {
    let kind = api.kind_named(type_name).await?;
    let object =
        json!({"apiVersion": kind.api_version(), "kind": kind.names.kind, "metadata": {"name": name}});
    let others = api.deleted_with(&Identity::of(&object), &HashSet::new(), true).await?;
    let outcome = api.objects(&kind, Some(namespace)).remove(name, options).await?;
    let mut lines = Lines::default();
    lines.done(&title(&object), outcome, options);
    if !others.is_empty() {
        lines.effect(&title(&object), &Effect::Cascades(others), api, options);
    }
    Ok(lines)
}

/// Runs a batch with a line for each object and a progress bar.
async fn run(
    batch: Batch<'_>,
    manifests: &[Manifest],
    is_atomic: bool,
    console: &Console,
) -> Result<ExitCode> {
    let total = manifests.len();
    let bar = console.progress(total, "objects");
    let mut reported = 0;
    let mut failed = 0;
    let mut has_changes = false;
    let note = |report: Report| {
        bar.inc(1);
        reported += 1;
        failed += usize::from(report.result.is_err());
        let lines = Lines::of(report, batch.api, batch.options);
        has_changes |= lines.has_changes();
        lines.print(console, "");
    };
    let progress = run_batch(batch, manifests, is_atomic, note).await;
    drop(bar);
    if has_changes && !batch.options.dry_run {
        changeset::print_id(&batch.api.gateway, console);
    }
    let progress = progress?;
    ensure!(progress != Progress::Refused, "nothing was changed");
    if failed == 0 {
        return Ok(ExitCode::SUCCESS);
    }
    // A single object's error has been printed, and needs no summary.
    if total == 1 {
        return Ok(ExitCode::FAILURE);
    }
    let untried = total - reported;
    if untried == 0 {
        bail!("{failed} of {total} objects failed");
    }
    bail!("{failed} of {total} objects failed, and {untried} more were not tried")
}

/// Runs a batch in one cluster of a fleet, whose lines are printed together.
async fn run_in_member(batch: Batch<'_>, manifests: &[Manifest], is_atomic: bool) -> Lines {
    let mut lines = Lines::default();
    let mut untried = manifests.len();
    let note = |report| {
        untried -= 1;
        lines.0.extend(Lines::of(report, batch.api, batch.options).0);
    };
    match run_batch(batch, manifests, is_atomic, note).await {
        Err(error) => lines.0.extend(Lines::failure(error).0),
        Ok(Progress::Ran) if untried > 0 => lines.0.push(Line::Untried(untried)),
        Ok(_) => {}
    }
    lines
}

async fn run_batch<'m>(
    batch: Batch<'_>,
    manifests: &'m [Manifest],
    is_atomic: bool,
    report: impl FnMut(Report<'m>),
) -> Result<Progress, Error> {
    if is_atomic { batch.run_atomically(manifests, report).await } else { batch.run(manifests, report).await }
}
