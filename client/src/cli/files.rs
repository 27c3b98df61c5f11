//! `create`, `update`, `apply`, `clean` and `delete`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use bcs_model::definition::legacy;
use bcs_model::json::ValueExt;
use clap::Args;
use serde_json::json;

use super::console::Console;
use super::{Session, changes, fleets};
use crate::batch::title;
use crate::manifest::{self, Format, Manifest, STANDARD_INPUT};
use crate::{Action, Api, Batch, Error, WriteOptions, kinds};

#[derive(Args)]
pub(super) struct Files {
    /// A JSON or YAML file, a folder of them, or - for standard input; may be repeated
    #[arg(short, long = "from-file", visible_alias = "file", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The objects' type; with files, each object must be of it
    #[arg(short = 't', long = "type", value_name = "TYPE")]
    type_name: Option<String>,
    /// What the files hold [default: whichever each document looks like]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// Have the cluster check everything, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Refuse an object with unknown fields, instead of dropping them with a warning
    #[arg(long)]
    strict: bool,
    /// In every cluster of this fleet, in place of --clusterid
    #[arg(long, value_name = "NAME")]
    fleet: Option<String>,
}

#[derive(Args)]
pub(super) struct Delete {
    /// The object's name
    #[arg(short, long, requires = "type_name", conflicts_with = "files", required_unless_present = "files")]
    name: Option<String>,
    #[command(flatten)]
    from: Files,
}

impl Files {
    fn options(&self) -> WriteOptions {
        WriteOptions { dry_run: self.dry_run, strict: self.strict }
    }

    /// All the objects, or an error after every broken file has been reported.
    fn read(&self, console: &Console) -> Result<Vec<Manifest>> {
        ensure!(!self.files.is_empty() || !io::stdin().is_terminal(), "give -f FILE, or pipe the objects in");
        let paths = if self.files.is_empty() { &[STANDARD_INPUT.into()] } else { self.files.as_slice() };
        match manifest::read(paths, self.format) {
            Ok(manifests) if manifests.is_empty() => {
                let names = Vec::from_iter(paths.iter().map(|path| path.display().to_string()));
                bail!("no objects found in {}", names.join(", "))
            }
            Ok(manifests) => Ok(manifests),
            Err(errors) => {
                errors.iter().for_each(|error| console.error(error));
                bail!("nothing was changed")
            }
        }
    }
}

pub(super) async fn write(session: &Session, action: Action, files: Files) -> Result<ExitCode> {
    let manifests = files.read(&session.console)?;
    let api = session.cluster_or_fleet(files.fleet.as_deref())?;
    for manifest in &manifests {
        check_names(manifest, action, session.given_namespace.as_deref())?;
        check_type(manifest, action, &api, files.type_name.as_deref()).await?;
    }
    let batch = Batch { api: &api, action, namespace: session.namespace(), options: files.options() };
    let outcome = match &files.fleet {
        Some(fleet) => fleets::write(session, fleet, batch, &manifests).await,
        None => run(batch, &manifests, &session.console).await,
    };
    if files.dry_run && matches!(action, Action::Apply | Action::Update) {
        changes::preview(&api, files.fleet.as_deref(), &manifests, &session.console).await?;
    }
    outcome
}

pub(super) async fn delete(session: &Session, delete: Delete) -> Result<ExitCode> {
    let (Some(name), Some(type_name)) = (&delete.name, &delete.from.type_name) else {
        return write(session, Action::Delete, delete.from).await;
    };
    let options = delete.from.options();
    // One word must mean one kind in all of a fleet's clusters.
    let type_name = match &delete.from.fleet {
        Some(fleet) => &session.fleet(fleet)?.kind_named(type_name).await?.plural().to_string(),
        None => type_name,
    };
    let remove = async |api: &Api| -> Result<String, Error> {
        let kind = api.kind_named(type_name).await?;
        let outcome = api.objects(&kind, Some(session.namespace())).remove(name, options).await?;
        let object =
            json!({"apiVersion": kind.api_version(), "kind": kind.names.kind, "metadata": {"name": name}});
        Ok(format!("{} {outcome}{}", title(&object), remark(options)))
    };
    match &delete.from.fleet {
        Some(fleet) => fleets::delete(session, fleet, name, remove).await?,
        None => session.console.line(remove(&session.cluster()?).await?),
    }
    Ok(ExitCode::SUCCESS)
}

/// Runs a batch with a line for each object and a progress bar.
async fn run(batch: Batch<'_>, manifests: &[Manifest], console: &Console) -> Result<ExitCode> {
    let progress = console.progress(manifests.len());
    let (mut done, mut failed) = (0, 0);
    batch
        .run(manifests, |report| {
            progress.inc(1);
            match report.result {
                Ok(outcome) => {
                    done += 1;
                    console.line(format_args!("{} {outcome}{}", report.title, remark(batch.options)));
                }
                Err(error) => {
                    failed += 1;
                    console.error(format_args!("{}: {}: {error}", report.manifest.source, report.title));
                }
            }
        })
        .await;
    drop(progress);
    match (failed, manifests.len() - done - failed) {
        (0, _) => Ok(ExitCode::SUCCESS),
        _ if manifests.len() == 1 => Ok(ExitCode::FAILURE),
        (_, 0) => bail!("{failed} of {} objects failed", manifests.len()),
        (_, untried) => {
            bail!("{failed} of {} objects failed, and {untried} more were not tried", manifests.len())
        }
    }
}

pub(super) fn remark(options: WriteOptions) -> &'static str {
    if options.dry_run { " (dry run)" } else { "" }
}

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
    match namespace {
        Some(given) if !own.is_empty() && own != given => {
            bail!("{source}: the object's namespace is {own:?}, but -ns says {given:?}; nothing was changed")
        }
        _ => Ok(()),
    }
}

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
        kinds::answers_to(&kind, type_name),
        "{source}: the object is a {}, but -t says {type_name:?}; nothing was changed",
        kind.kind()
    );
    Ok(())
}
