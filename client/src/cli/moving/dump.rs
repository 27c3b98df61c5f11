//! `dump`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use super::{note_left_out, require_namespace, require_whole};
use crate::cli::Session;
use crate::dump::{self, Dumped};
use crate::inventory::{Inventory, Scope};
use crate::text::objects;

#[derive(Args)]
pub(in crate::cli) struct Dump {
    /// The folder; the files of an earlier dump in it are brought up to date, and no others are touched
    #[arg(long, value_name = "DIR")]
    to: PathBuf,
    /// Only the objects of this type [default: every type that users make]
    #[arg(short = 't', long = "type", value_name = "TYPE")]
    type_name: Option<String>,
    /// Also save the Secrets, unencrypted, in files that only you can read
    #[arg(long)]
    with_secrets: bool,
    /// Go on without the types that you may not list
    #[arg(long)]
    partial: bool,
}

pub(in crate::cli) async fn dump(
    session: &Session,
    Dump { to, type_name, with_secrets, partial }: Dump,
) -> Result<()> {
    let console = &session.console;
    let api = session.cluster()?;
    let scope = Scope { type_name: type_name.as_deref(), namespace: session.given_namespace.as_deref() };
    require_namespace(scope, &[&api]).await?;

    let inventory = if with_secrets {
        Inventory::read(&api, scope).await?
    } else {
        Inventory::read_without_secrets(&api, scope).await?
    };
    ensure!(
        type_name.is_none() || !inventory.kinds().is_empty(),
        "Secrets would be saved unencrypted, so that takes --with-secrets"
    );
    require_whole(&[&inventory], partial, console)?;
    let Dumped { objects: count, written, removed } = dump::Dump { folder: &to, scope }.save(&inventory)?;

    note_left_out(&[&inventory], console);
    if !with_secrets && type_name.is_none() {
        console.note("left out: all secrets; --with-secrets saves them too");
    }
    for identity in &inventory.terminating {
        console.warning(&format!("{identity} is being deleted, and is not saved"));
    }
    console.line(format_args!(
        "saved {} in {}; files written: {written}, removed: {removed}",
        objects(count),
        to.display()
    ));
    Ok(())
}
