//! `history` and `rollback`.

use anyhow::{Result, bail};
use bcs_model::json::ValueExt;
use clap::Args;
use serde_json::json;

use super::console::Console;
use super::table::Table;
use super::{Session, changes, files, restoring};
use crate::history::{Operation, Version};
use crate::manifest::Format;
use crate::portable::comparable;
use crate::{Error, Restore, WriteOptions};

#[derive(Args)]
pub(super) struct History {
    /// "crd", or a kind's singular, plural, short name or kind; its definition may have been deleted
    #[arg(short = 't', long = "type", value_name = "TYPE")]
    type_name: String,
    /// The object's name [default: list the deleted objects of the type]
    #[arg(short, long)]
    name: Option<String>,
    /// List the deleted objects of every namespace, also spelled -an
    #[arg(long, visible_alias = "an", conflicts_with = "name")]
    all_namespaces: bool,
    /// Print an array of whole versions, oldest first
    #[arg(short, long, visible_alias = "format", ignore_case = true)]
    output: Option<Format>,
}

#[derive(Args)]
pub(super) struct Rollback {
    /// "crd", or a kind's singular, plural, short name or kind, with .GROUP where two groups share it
    #[arg(short = 't', long = "type", value_name = "TYPE")]
    type_name: String,
    /// The object's name
    #[arg(short, long)]
    name: String,
    /// A revision that `history` shows [default: the one before the last change or deletion]
    #[arg(long, value_name = "REVISION")]
    to: Option<u64>,
    /// Have the cluster check everything, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub(super) async fn history(session: &Session, history: History) -> Result<()> {
    let (api, console) = (session.cluster()?, &session.console);
    let kind = match api.kind_named(&history.type_name).await {
        Err(Error::UnknownType { .. }) => api.deleted_kind_named(&history.type_name).await?,
        kind => kind?,
    };
    let objects = api.objects(&kind, Some(session.namespace()).filter(|_| !history.all_namespaces));
    let versions = match &history.name {
        Some(name) => objects.history(name).await?,
        None => objects.deleted().await?,
    };
    match (history.output, history.name) {
        (Some(format), _) => console.value(&json!(versions), format),
        (None, Some(_)) => print_changes(&versions, console),
        (None, None) if versions.is_empty() => {
            console.note(format_args!("no deleted {} found", kind.plural()))
        }
        (None, None) => print_deletions(&versions, history.all_namespaces && kind.namespaced, console),
    }
    Ok(())
}

fn print_changes(versions: &[Version], console: &Console) {
    let mut previous: Option<&Version> = None;
    for version in versions {
        let Version { revision, user, time, operation, object } = version;
        let before = previous.filter(|_| *operation != Operation::Create).map(|previous| &previous.object);
        let (old, new) = (before.map(|before| comparable(before, &[])), comparable(object, &[]));
        let begins_deletion = object.is_terminating() && before.is_some_and(|old| !old.is_terminating());
        let what = match operation {
            Operation::Create => "created",
            Operation::Delete => "deleted",
            Operation::Update if begins_deletion => "marked for deletion",
            Operation::Update if before.is_none() => "updated (earlier versions are no longer kept)",
            Operation::Update if old.as_ref() == Some(&new) => "updated (only what servers set)",
            Operation::Update => "updated",
        };
        if previous.replace(version).is_some() {
            console.line("");
        }
        console.line(format_args!("revision {revision}, {time:.0}, by {user}: {what}"));
        changes::print_diff(console, old.as_ref(), &new);
    }
}

fn print_deletions(deletions: &[Version], with_namespaces: bool, console: &Console) {
    let hidden = usize::from(!with_namespaces);
    let row = |Version { revision, user, time, object, .. }: &Version| {
        let (namespace, name) = (object.namespace().to_owned(), object.name().to_owned());
        let cells = [namespace, name, revision.to_string(), format!("{time:.0}"), user.clone()];
        cells.into_iter().skip(hidden).collect()
    };
    let mut table = Table::new(["Namespace", "Name", "Revision", "Deleted", "By"].iter().skip(hidden));
    console.print(&table.lay_out(deletions.iter().map(row)));
}

pub(super) async fn rollback(
    session: &Session,
    Rollback { type_name, name, to, dry_run }: Rollback,
) -> Result<()> {
    let (api, console) = (session.cluster()?, &session.console);
    let kind = match api.kind_named(&type_name).await {
        Err(Error::UnknownType { .. }) => {
            let definition = api.deleted_kind_named(&type_name).await?.plural().to_string();
            bail!("the definition is gone; `bcs-client rollback -t crd -n {definition}` brings it back")
        }
        kind => kind?,
    };
    let objects = api.objects(&kind, Some(session.namespace()));
    let plan = objects.rollback(&name, to).await?;
    let (identity, options) = (&plan.identity, WriteOptions { dry_run, strict: false });
    if let Some(earlier) = &plan.revert {
        let stored = objects.revert(earlier, options).await?;
        let remark = files::remark(options);
        console.line(format_args!("{identity} rolled back to revision {}{remark}", plan.revision));
        match (identity.is_definition(), dry_run) {
            (true, true) => changes::print_impact(&api, "", &stored, console).await?,
            (true, false) => api.wait_until_served(stored).await?,
            (false, _) => {}
        }
    } else if plan.deleted.is_empty() {
        console.line(format_args!("{identity} unchanged"));
    }
    let tally =
        restoring::run(Restore { api: &api, overwrite: false, options }, &plan.deleted, console).await?;
    for identity in &tally.differing {
        console.warning(&format!("{identity} exists again and differs, so it was left as it is"));
    }
    tally.ensure_none_failed()
}
