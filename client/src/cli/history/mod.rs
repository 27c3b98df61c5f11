//! `history`, and beside it `changes`, `rollback` and `revert`.

mod changes;
mod undo;

use anyhow::Result;
use bcs_model::gateway::{Operation, Version};
use bcs_model::json::ValueExt;
use clap::Args;
use serde_json::json;

pub(super) use self::changes::{Changes, changes};
pub(super) use self::undo::{Revert, Rollback, revert, rollback};
use super::console::Console;
use super::table::Table;
use super::{Session, write_report};
use crate::api::WriteOptions;
use crate::diff::hunks;
use crate::manifest::Format;
use bcs_model::object::portable::comparable;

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
    /// Remove the object's earlier versions for good; for administrators of the cluster
    // clap waives `requires` if a flag that conflicts with the required one is given, so those are named too.
    #[arg(long, requires = "name", conflicts_with_all = ["output", "all_namespaces"])]
    erase: bool,
    /// With --erase, count the versions and remove none
    #[arg(long, requires = "erase", conflicts_with_all = ["output", "all_namespaces"])]
    dry_run: bool,
}

pub(super) async fn history(session: &Session, history: History) -> Result<()> {
    let api = session.cluster()?;
    let console = &session.console;
    let kind = api.past_or_present_kind_named(&history.type_name).await?;
    let namespace = if history.all_namespaces { None } else { Some(session.namespace()) };
    let objects = api.objects(&kind, namespace);
    if history.erase
        && let Some(name) = &history.name
    {
        let options = WriteOptions { dry_run: history.dry_run, ..WriteOptions::default() };
        let count = objects.erase_history(name, options).await?;
        let versions = if count == 1 { "version" } else { "versions" };
        let remark = write_report::remark(options);
        console.line(format_args!("erased {count} earlier {versions} of {} {name:?}{remark}", kind.plural()));
        return Ok(());
    }
    let versions = match &history.name {
        Some(name) => objects.history(name).await?,
        None => objects.deleted().await?,
    };
    if let Some(format) = history.output {
        console.value(&json!(versions), format);
    } else if history.name.is_some() {
        print_changes(&versions, console);
    } else if versions.is_empty() {
        console.note(format_args!("no deleted {} found", kind.plural()));
    } else {
        print_deletions(&versions, history.all_namespaces && kind.namespaced, console);
    }
    Ok(())
}

/// Prints each version as a heading and a diff against the version before it.
fn print_changes(versions: &[Version], console: &Console) {
    let mut previous: Option<&Version> = None;
    for version in versions {
        let Version { revision, user, time, operation, object, changeset, message, .. } = version;
        let before = match previous {
            Some(previous) if *operation != Operation::Create => Some(&previous.object),
            // A create starts a new object, even if another had its name before.
            _ => None,
        };
        let old = before.map(|before| comparable(before, &[]));
        let new = comparable(object, &[]);
        let begins_deletion = object.is_terminating() && before.is_some_and(|old| !old.is_terminating());
        let what = match operation {
            Operation::Create => "created",
            Operation::Delete => "deleted",
            Operation::Update if begins_deletion => "marked for deletion",
            Operation::Update if before.is_none() => "updated (the version before it is not available)",
            Operation::Update if old.as_ref() == Some(&new) => "updated (only what servers set)",
            Operation::Update => "updated",
        };
        if previous.is_some() {
            console.line("");
        }
        previous = Some(version);
        console.line(format_args!("revision {revision}, {time:.0}, by {user}: {what}"));
        if let Some(id) = changeset {
            console
                .line(format_args!("changeset {id}{}{message}", if message.is_empty() { "" } else { ": " }));
        }
        console.print(&hunks(old.as_ref(), Some(&new)));
    }
}

fn print_deletions(deletions: &[Version], with_namespaces: bool, console: &Console) {
    let mut headings = vec!["Name", "Revision", "Deleted", "By"];
    if with_namespaces {
        headings.insert(0, "Namespace");
    }
    let row = |Version { revision, user, time, object, .. }: &Version| {
        let mut cells =
            vec![object.name().to_owned(), revision.to_string(), format!("{time:.0}"), user.clone()];
        if with_namespaces {
            cells.insert(0, object.namespace().to_owned());
        }
        cells
    };
    console.print(&Table::new(headings).lay_out(deletions.iter().map(row)));
}
