//! `diff`: its arguments, and its form that compares two clusters.

use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::{Result, bail};
use bcs_model::object::Identity;
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use serde_json::Value;

use super::{Between, diff_files, diff_fleet, note_left_out, require_namespace, require_whole};
use crate::cli::Session;
use crate::cli::console::Console;
use crate::cli::input::Input;
use crate::diff::{contents, hunks};
use crate::inventory::Inventory;

#[derive(Args)]
pub(in crate::cli) struct Diff {
    #[command(flatten)]
    pub(super) input: Input,
    /// With -f, in every cluster of this fleet; without, compare the fleet's clusters with each other
    #[arg(long, value_name = "NAME")]
    fleet: Option<String>,
    /// The first of two clusters to compare
    #[arg(long, value_name = "ID", requires = "to", conflicts_with_all = ["files", "fleet"])]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    from: Option<String>,
    /// The second
    #[arg(long, value_name = "ID", requires = "from", conflicts_with_all = ["files", "fleet"])]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    to: Option<String>,
    /// Only the objects of this type [default: every type that users make]; with -f, each object must be of it
    #[arg(short = 't', long = "type", value_name = "TYPE")]
    pub(super) type_name: Option<String>,
    /// Go on without the types that you may not list, and the fleet's clusters that are down
    #[arg(long)]
    pub(super) partial: bool,
    /// Also compare the status that controllers write through the status subresource
    #[arg(long, conflicts_with = "files")]
    pub(super) status: bool,
}

pub(in crate::cli) async fn diff(session: &Session, diff: Diff) -> Result<ExitCode> {
    let differs = if !diff.input.files.is_empty() {
        diff_files::run(session, &diff, diff.fleet.as_deref()).await?
    } else if let Some(fleet) = &diff.fleet {
        diff_fleet::run(session, &diff, fleet).await?
    } else if let (Some(from), Some(to)) = (diff.from, diff.to) {
        compare(session, &Between { from, to, type_name: diff.type_name, partial: diff.partial }, diff.status)
            .await?
    } else {
        bail!("say what to compare: -f FILE, --from ID with --to ID, or --fleet NAME");
    };
    Ok(if differs { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// Prints how two clusters differ, and tells whether they do.
async fn compare(session: &Session, between: &Between, status: bool) -> Result<bool> {
    let console = &session.console;
    let (from, to, scope) = between.open(session)?;
    require_namespace(scope, &[&from, &to]).await?;
    let (source, target) = Inventory::read_both(&from, &to, scope).await?;
    require_whole(&[&source, &target], between.partial, console)?;

    let mut all = BTreeSet::from_iter(source.objects.keys().chain(target.objects.keys()));
    all.retain(|identity| !source.cannot_compare(identity) && !target.cannot_compare(identity));
    let mut differing = 0;
    for &identity in &all {
        let ignores_status = !status && (source.has_status(identity) || target.has_status(identity));
        let [old, new] =
            contents([source.objects.get(identity), target.objects.get(identity)], ignores_status);
        if old != new {
            differing += 1;
            print_difference(identity, (&between.from, old.as_ref()), (&between.to, new.as_ref()), console);
        }
    }
    note_left_out(&[&source, &target], console);
    console.note(format_args!("{differing} of {} objects differ", all.len()));
    Ok(differing > 0)
}

/// Each side is a cluster's id, with the object if the cluster has it.
pub(super) fn print_difference(
    identity: &Identity,
    (from, old): (&str, Option<&Value>),
    (to, new): (&str, Option<&Value>),
    console: &Console,
) {
    let Some(new) = new else { return console.line(format_args!("only in {from}: {identity}")) };
    let Some(old) = old else { return console.line(format_args!("only in {to}: {identity}")) };
    if identity.is_secret() {
        return console.line(format_args!("differs, and is not shown: {identity}"));
    }
    console.line(format_args!("--- {from}: {identity}"));
    console.line(format_args!("+++ {to}: {identity}"));
    console.print(&hunks(Some(old), Some(new)));
}
