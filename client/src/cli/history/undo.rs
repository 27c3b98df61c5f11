//! `rollback` and `revert`. The gateway does their work.

use anyhow::{Result, anyhow, bail, ensure};
use bcs_model::gateway::{ChangesetId, ChangesetResult, ItemOutcome, ItemResult};
use bcs_model::status::{Reason, Status};
use clap::Args;

use crate::api::{Api, ChangesetAnswer, WriteOptions};
use crate::cli::Session;
use crate::cli::changeset::{self, Message};
use crate::cli::console::Console;
use crate::cli::fleet_writes::FleetWrite;
use crate::cli::write_report::{Line, Lines, remark};
use crate::error::Error;
use crate::history::UndoOptions;
use crate::write::Outcome;

#[derive(Args)]
pub(in crate::cli) struct Rollback {
    /// "crd", or a kind's singular, plural, short name or kind, with .GROUP where two groups share it
    #[arg(short = 't', long = "type", value_name = "TYPE")]
    type_name: String,
    /// The object's name
    #[arg(short, long)]
    name: String,
    /// A revision that `history` shows [default: the one before the last change or deletion]
    #[arg(long, value_name = "REVISION")]
    to: Option<u64>,
    /// Go on although stored fields, or fields of the earlier version, would be lost
    #[arg(long)]
    force: bool,
    /// Have the cluster check everything, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Bring back what can be, where by default nothing is unless everything can be
    #[arg(long)]
    partial: bool,
    #[command(flatten)]
    message: Message,
}

#[derive(Args)]
pub(in crate::cli) struct Revert {
    /// The id that a write has printed, or that `changes` shows
    changeset: ChangesetId,
    /// In every cluster of this fleet, in place of --clusterid
    #[arg(long, value_name = "NAME")]
    fleet: Option<String>,
    /// Have the cluster check everything, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Go on although objects have changed since, or stored fields would be lost
    #[arg(long)]
    force: bool,
    /// Undo what can be, where by default nothing is unless everything can be
    #[arg(long)]
    partial: bool,
    /// Let a definition or namespace that the changeset created take the objects that came later
    #[arg(long)]
    purge: bool,
    #[command(flatten)]
    message: Message,
}

pub(in crate::cli) async fn rollback(
    session: &Session,
    Rollback { type_name, name, to, force, dry_run, partial, message }: Rollback,
) -> Result<()> {
    let api = message.begin(session.cluster()?)?;
    let kind = match api.kind_named(&type_name).await {
        Err(Error::UnknownType { .. }) => {
            let definition = api.deleted_kind_named(&type_name).await?.plural().to_string();
            bail!("the definition is gone; `bcs-client rollback -t crd -n {definition}` brings it back")
        }
        kind => kind?,
    };
    let options = UndoOptions { dry_run, force, partial, ..UndoOptions::default() };
    let answer = api.objects(&kind, Some(session.namespace())).rollback(&name, to, options).await;
    let result = accepted(answer).map_err(|error| explain(error, &session.console))?;

    let mut lines = report(&result, dry_run);
    let is_rolled_back = |item: &ItemResult| {
        item.outcome == ItemOutcome::Updated && item.identity().is_of(&kind) && item.name == name
    };
    if let Some(index) = result.items.iter().position(is_rolled_back)
        && let Some(revision) = result.revision
    {
        let text = format!(
            "{} rolled back to revision {revision}{}",
            result.items[index].identity(),
            remark(as_write(dry_run))
        );
        lines.0[index] = Line::Done { text, outcome: Outcome::Updated };
    }
    print(&lines, &api, dry_run, &session.console);
    Ok(())
}

pub(in crate::cli) async fn revert(
    session: &Session,
    Revert { changeset: id, fleet, dry_run, force, partial, purge, message }: Revert,
) -> Result<()> {
    let console = &session.console;
    let api = message.begin(session.cluster_or_fleet(fleet.as_deref())?)?;
    let options = UndoOptions { dry_run, force, partial, purge, includes_objects: false };
    let Some(fleet) = &fleet else {
        let result = accepted(api.revert(id, options).await).map_err(|error| explain(error, console))?;
        print(&report(&result, dry_run), &api, dry_run, console);
        return Ok(());
    };

    let in_member = async |api: &Api, WriteOptions { dry_run, .. }| match accepted(
        api.revert(id, UndoOptions { dry_run, ..options }).await,
    ) {
        Ok(result) => report(&result, dry_run),
        Err(error) if error.has_cause("NoSuchChangeset") => Lines::default(),
        Err(error) if error.has_cause("NoHistory") && partial => {
            Lines(vec![Line::Warning(format!("left out: {error}"))])
        }
        Err(error) if error.has_cause("NoHistory") => Lines::failure(
            Status::new(Reason::NotFound, format!("{error}. --partial reverts in the other clusters")).into(),
        ),
        Err(error) if error.has_cause("CannotBeUndone") => Lines::failure(
            Status::new(Reason::Conflict, format!("{error}. --partial undoes the rest")).into(),
        ),
        Err(error) => Lines::failure(error),
    };
    let write = FleetWrite { console, gateway: &api.gateway, fleet, options: as_write(dry_run), partial };
    ensure!(
        write.run(in_member).await?,
        "no cluster of the fleet has anything to undo of the changeset {id}"
    );
    Ok(())
}

fn as_write(dry_run: bool) -> WriteOptions {
    WriteOptions { dry_run, ..WriteOptions::default() }
}

fn accepted(answer: Result<ChangesetAnswer, Error>) -> Result<ChangesetResult, Error> {
    let ChangesetAnswer { result, failure } = answer?;
    let Some(mut failure) = failure else { return Ok(result) };
    let refusal = result.items.iter().find_map(ItemResult::refusal);
    if let Some(Error::UnknownFields(paths)) =
        refusal.map(|refusal| Error::from(refusal).naming_unknown_fields())
    {
        let advice = format!(
            "that version has fields that its kind now lacks: {}; --force leaves them out",
            paths.join(", ")
        );
        failure.message = format!("{failure}. In short, {advice}");
    }
    Err(failure.into())
}

/// Prints each thing that cannot be undone, and returns what is left to say.
fn explain(error: Error, console: &Console) -> anyhow::Error {
    let problems = Vec::from_iter(error.causes().iter().filter(|cause| cause.reason == "CannotBeUndone"));
    // The message names the first.
    problems.iter().skip(1).for_each(|problem| console.error(&problem.message));
    if problems.is_empty() {
        return error.into();
    }
    if error.is(Reason::Forbidden) {
        return anyhow!(
            "{error}. --partial undoes the rest, and an administrator of the cluster can finish with the same command"
        );
    }
    anyhow!("{error}. --partial undoes the rest")
}

/// A line for each item, in their order, and then the warnings.
fn report(result: &ChangesetResult, dry_run: bool) -> Lines {
    let mut lines = Lines::default();
    for item in &result.items {
        lines.done(&item.identity().to_string(), item.outcome.into(), as_write(dry_run));
    }
    let warnings = result.warnings.iter().chain(result.items.iter().flat_map(|item| &item.warnings));
    lines.0.extend(warnings.cloned().map(Line::Warning));
    lines.0.extend(result.left_out.iter().map(|why| Line::Warning(format!("left out: {why}"))));
    lines
}

fn print(lines: &Lines, api: &Api, dry_run: bool, console: &Console) {
    lines.print(console, "");
    if lines.has_changes() && !dry_run {
        changeset::print_id(&api.gateway, console);
    }
}
