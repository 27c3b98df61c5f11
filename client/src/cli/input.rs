//! The files that a command takes, read and checked as a whole before anything is written.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};
use bcs_model::definition::legacy;
use bcs_model::json::ValueExt;
use clap::{ArgAction, Args};

use super::Session;
use super::console::Console;
use crate::api::{Api, WriteOptions};
use crate::batch::{Action, Batch};
use crate::error::Error;
use crate::kinds;
use crate::manifest::{self, Format, Manifest, STANDARD_INPUT};

#[derive(Args)]
pub(super) struct Input {
    /// A JSON or YAML file, a folder of them, or - for standard input; may be repeated
    #[arg(short, long = "from-file", visible_alias = "file", value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// What the files hold [default: whichever each document looks like]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// Refuse an object with unknown fields; --strict=false drops them with a warning
    #[arg(
        long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, require_equals = true,
        default_value_t = true, default_missing_value = "true"
    )]
    strict: bool,
    /// Write although stored fields would be lost, or an object has changed since its file was saved
    #[arg(long)]
    force: bool,
}

impl Input {
    pub(super) fn options(&self) -> WriteOptions {
        WriteOptions { strict: self.strict, force: self.force, ..WriteOptions::default() }
    }

    /// All the objects, or an error after every broken file has been reported.
    pub(super) fn read(&self, console: &Console) -> Result<Vec<Manifest>> {
        ensure!(!self.files.is_empty() || !io::stdin().is_terminal(), "give -f FILE, or pipe the objects in");
        let paths = if self.files.is_empty() { &[STANDARD_INPUT.into()] } else { self.files.as_slice() };
        let manifests = manifest::read(paths, self.format).map_err(|errors| refuse(&errors, console))?;
        let names = Vec::from_iter(paths.iter().map(|path| path.display().to_string()));
        ensure!(!manifests.is_empty(), "no objects found in {}", names.join(", "));
        Ok(manifests)
    }
}

/// Checks the objects against each other and against the command line, and returns each once.
pub(super) async fn check(
    session: &Session,
    batch: Batch<'_>,
    mut manifests: Vec<Manifest>,
    type_name: Option<&str>,
) -> Result<Vec<Manifest>> {
    // Deleting an object twice does no harm.
    if !batch.action.deletes() {
        batch.drop_stray_namespaces(&mut manifests).await?;
        manifests = manifest::distinct(manifests, batch.namespace)
            .map_err(|errors| refuse(&errors, &session.console))?;
    }
    for manifest in &manifests {
        check_names(manifest, batch.action, session.given_namespace.as_deref())?;
        check_type(manifest, batch.action, batch.api, type_name).await?;
    }
    Ok(manifests)
}

fn refuse(errors: &[manifest::Error], console: &Console) -> anyhow::Error {
    errors.iter().for_each(|error| console.error(error));
    anyhow!("nothing was changed")
}

/// Checks that an object has the name that the action needs, and that its namespace agrees with `-ns`.
fn check_names(
    Manifest { source, object }: &Manifest,
    action: Action,
    namespace: Option<&str>,
) -> Result<()> {
    ensure!(
        action == Action::Create || !object.name().is_empty(),
        "{source}: the object has no metadata.name, and only `create` can generate one; nothing was changed"
    );
    let own = object.namespace();
    if let Some(given) = namespace
        && !own.is_empty()
        && own != given
    {
        bail!("{source}: the object's namespace is {own:?}, but -ns says {given:?}; nothing was changed");
    }
    Ok(())
}

/// Checks that an object is of the type that `-t` names.
async fn check_type(
    Manifest { source, object }: &Manifest,
    action: Action,
    api: &Api,
    type_name: Option<&str>,
) -> Result<()> {
    let Some(type_name) = type_name else { return Ok(()) };
    let kind = if legacy::is_definition(object) {
        kinds::definitions()
    } else {
        match api.kind_at_any_version(object).await {
            Err(Error::UnknownType { .. }) if action == Action::Clean => return Ok(()),
            kind => kind?,
        }
    };
    ensure!(
        kinds::is_named_by(&kind, type_name),
        "{source}: the object is a {}, but -t says {type_name:?}; nothing was changed",
        kind.kind()
    );
    Ok(())
}
