//! `diff`, `copy` and `dump`: the commands that take a cluster as a whole.

mod copy;
mod diff;
mod diff_files;
mod diff_fleet;
mod dump;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use bcs_model::names;
use clap::Args;
use clap::builder::NonEmptyStringValueParser;

pub(super) use self::copy::{Copy, copy};
pub(super) use self::diff::{Diff, diff};
pub(super) use self::dump::{Dump, dump};
use super::Session;
use super::console::Console;
use crate::api::Api;
use crate::error::found;
use crate::inventory::{Inventory, Scope};
use crate::kinds;

#[derive(Args)]
struct Between {
    /// The first cluster
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    from: String,
    /// The second cluster
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    to: String,
    /// Only the objects of this type [default: every type that users make]
    #[arg(short = 't', long = "type", value_name = "TYPE")]
    type_name: Option<String>,
    /// Go on without the types that you may not list, or that a cluster cannot serve
    #[arg(long)]
    partial: bool,
}

impl Between {
    /// The two clusters and the scope. Only `-ns` narrows the scope: an exported namespace would do so unnoticed.
    fn open<'a>(&'a self, session: &'a Session) -> Result<(Api, Api, Scope<'a>)> {
        let gateway = session.gateway()?;
        for id in [&self.from, &self.to] {
            ensure!(names::path_segment(id).is_empty(), "{id:?} cannot be a cluster's id");
        }
        let scope =
            Scope { type_name: self.type_name.as_deref(), namespace: session.given_namespace.as_deref() };
        Ok((gateway.cluster(&self.from), gateway.cluster(&self.to), scope))
    }
}

/// Fails if some kind could not be read, or with `--partial` warns. A result for a part of a cluster must not be
/// mistaken for one for the whole.
fn require_whole(inventories: &[&Inventory], partial: bool, console: &Console) -> Result<()> {
    let gaps = Vec::from_iter(inventories.iter().flat_map(|inventory| &inventory.gaps));
    if partial {
        gaps.iter().for_each(|gap| console.warning(&format!("passing over {gap}")));
        return Ok(());
    }
    gaps.iter().for_each(|gap| console.error(format_args!("cannot read {gap}")));
    ensure!(
        gaps.is_empty(),
        "not every type could be read; name one with -t, or give --partial to go on without these"
    );
    Ok(())
}

/// Says what the clusters make for themselves, and so is neither compared nor copied.
fn note_left_out(inventories: &[&Inventory], console: &Console) {
    let mut counts = BTreeMap::<&str, usize>::new();
    for identity in BTreeSet::from_iter(inventories.iter().flat_map(|inventory| &inventory.system_objects)) {
        *counts.entry(&identity.kind).or_default() += 1;
    }
    let mut parts = Vec::from_iter(counts.iter().map(|(kind, count)| format!("{kind} ({count})")));
    let kinds = BTreeSet::from_iter(inventories.iter().flat_map(|inventory| &inventory.system_kinds));
    parts.extend(kinds.iter().map(|plural| format!("all {plural}")));
    if !parts.is_empty() {
        console.note(format_args!("left out, as what a cluster makes for itself: {}", parts.join(", ")));
    }
}

/// Fails unless one of the clusters has the scope's namespace.
///
/// A mistyped namespace would otherwise pass for an empty one, and so for a finished move.
async fn require_namespace(scope: Scope<'_>, in_one_of: &[&Api]) -> Result<()> {
    let Some(name) = scope.namespace else { return Ok(()) };
    for api in in_one_of {
        if found(api.objects(&kinds::namespaces(), None).get(name).await)?.is_some() {
            return Ok(());
        }
    }
    let clusters = Vec::from_iter(in_one_of.iter().map(ToString::to_string));
    bail!("there is no namespace {name:?} in {}", clusters.join(" or "))
}
