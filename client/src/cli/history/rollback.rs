//! `rollback`.

use anyhow::{Result, bail, ensure};
use clap::Args;
use serde_json::Value;

use crate::api::{Api, WriteOptions};
use crate::cli::console::Console;
use crate::cli::write_report::{self, Lines};
use crate::cli::{Session, restore_report};
use crate::error::Error;
use crate::history::{self, KeptSecret, MissingOwners, SecretOutcome, Unrestorable};
use crate::object::Identity;
use crate::restore::Restore;
use crate::write::refuse_loss;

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
}

pub(in crate::cli) async fn rollback(
    session: &Session,
    Rollback { type_name, name, to, force, dry_run, partial }: Rollback,
) -> Result<()> {
    let api = session.cluster()?;
    let console = &session.console;
    let kind = match api.kind_named(&type_name).await {
        Err(Error::UnknownType { .. }) => {
            let definition = api.deleted_kind_named(&type_name).await?.plural().to_string();
            bail!("the definition is gone; `bcs-client rollback -t crd -n {definition}` brings it back")
        }
        kind => kind?,
    };
    // Plan the rollback, and stop before any write if a part of it cannot be done.
    let objects = api.objects(&kind, Some(session.namespace()));
    let mut plan = objects.rollback(&name, to).await?;
    plan.preflight(&api).await?;
    report_unrestorable(&plan.unrestorable, partial, console)?;

    // Write the earlier version over the object, if that exists. A definition must first fit its stored objects.
    let identity = &plan.identity;
    let options = WriteOptions { dry_run, strict: !force, force, ..WriteOptions::default() };
    if let Some(earlier) = &plan.revert {
        if identity.is_definition() {
            let changed = objects.revert(earlier, options.dry()).await?;
            let incompatibilities = api.check_stored_objects(&changed, force).await?;
            let mut lines = Lines::default();
            lines.incompatibilities(&incompatibilities, &api);
            lines.print(console, "");
            if !force {
                refuse_loss(&incompatibilities)?;
            }
        }
        let stored = match objects.revert(earlier, options).await.map_err(Error::naming_unknown_fields) {
            Err(Error::UnknownFields(paths)) => {
                bail!(
                    "that version has fields that its kind now lacks: {}; --force leaves them out",
                    paths.join(", ")
                )
            }
            stored => stored?,
        };
        let remark = write_report::remark(options);
        console.line(format_args!("{identity} rolled back to revision {}{remark}", plan.revision));
        if identity.is_definition() && !dry_run {
            api.wait_until_served(stored).await?;
        }
    } else if plan.deleted.is_empty() && plan.secrets.is_empty() && plan.unrestorable.is_empty() {
        console.line(format_args!("{identity} unchanged"));
    }
    Undeletion { api: &api, plan: &plan, options, partial, console }.run().await
}

fn report_unrestorable(unrestorable: &[Unrestorable], partial: bool, console: &Console) -> Result<()> {
    for item in unrestorable {
        if partial {
            console.warning(&format!("left out: {item}"));
        } else {
            console.error(format_args!("{item}"));
        }
    }
    ensure!(
        partial || unrestorable.is_empty(),
        "not everything can be brought back, so nothing was changed; --partial brings back the rest. \
         Where rights are lacking, an administrator of the cluster can finish with the same command"
    );
    Ok(())
}

/// The part of a rollback that creates what was deleted.
struct Undeletion<'a> {
    api: &'a Api,
    plan: &'a history::Rollback,
    options: WriteOptions,
    partial: bool,
    console: &'a Console,
}

impl Undeletion<'_> {
    /// Secrets come back as soon as they have a namespace, before an operator can find its object without them
    /// and make new ones. They get their owners last.
    async fn run(&self) -> Result<()> {
        let (namespaces, others): (Vec<_>, Vec<_>) =
            self.plan.deleted.iter().cloned().partition(|object| Identity::of(object).is_namespace());
        self.restore(&namespaces).await?;

        let mut unfinished = Vec::new();
        for secret in &self.plan.secrets {
            if !self.begin_secret(secret).await? {
                unfinished.push(secret);
            }
        }
        self.restore(&others).await?;

        let mut failed = 0;
        for secret in unfinished {
            match self.finish_secret(secret).await {
                Err(error) if error.is_fatal() => return Err(error.into()),
                Err(error) if error.lacks_namespace() => {
                    let Identity { namespace, .. } = &secret.identity;
                    bail!(
                        "{}: {error}; `bcs-client rollback -t ns -n {namespace}` brings back both",
                        secret.identity
                    );
                }
                Err(error) => {
                    failed += 1;
                    self.console.error(format_args!("{}: {error}", secret.identity));
                }
                Ok(()) => {}
            }
        }
        let total = self.plan.secrets.len();
        ensure!(failed == 0, "{failed} of {total} Secrets failed; the same command takes up what is left");
        Ok(())
    }

    async fn restore(&self, objects: &[Value]) -> Result<()> {
        let restore = Restore { api: self.api, overwrite: false, options: self.options };
        let summary = restore_report::run(restore, objects, self.console).await?;
        summary.ensure_none_failed()?;
        // Someone may have made an object since the preflight check.
        if !self.partial
            && let Some(identity) = summary.differing.first()
        {
            bail!(
                "{identity} exists again and differs, so it was left as it is; --partial goes on without it"
            );
        }
        Ok(())
    }

    /// Creates a Secret before its owners, and returns whether it needs no [`Self::finish_secret`]. A failure is
    /// left for that second attempt to report.
    async fn begin_secret(&self, secret: &KeptSecret) -> Result<bool, Error> {
        if self.options.dry_run {
            return Ok(false);
        }
        match self.api.undelete_secret(secret, MissingOwners::Await, self.options).await {
            Err(error) if error.is_fatal() => Err(error),
            Ok(undeleted) if undeleted.outcome != SecretOutcome::Waiting => {
                self.print(secret, undeleted.outcome);
                Ok(undeleted.missing_owners().is_empty())
            }
            _ => Ok(false),
        }
    }

    /// Gives a Secret its owners, and creates it if the first attempt did not.
    async fn finish_secret(&self, secret: &KeptSecret) -> Result<(), Error> {
        // An owner that was left out may come back with a later run.
        let missing_owners =
            if self.plan.unrestorable.is_empty() { MissingOwners::Drop } else { MissingOwners::Await };
        // A dry run has not written the namespace and the owners that the real one would have by this point.
        let lacks_earlier_writes = self.options.dry_run && !self.plan.deleted.is_empty();
        let undeleted = match self.api.undelete_secret(secret, missing_owners, self.options).await {
            Err(error) if lacks_earlier_writes && error.lacks_namespace() => {
                self.print(secret, SecretOutcome::Created);
                return Ok(());
            }
            undeleted => undeleted?,
        };
        if self.options.dry_run || undeleted.outcome != SecretOutcome::Unchanged {
            self.print(secret, undeleted.outcome);
        }
        if !lacks_earlier_writes {
            for owner in undeleted.missing_owners() {
                self.console.warning(&format!(
                    "{} lacks its owner {owner}, which is not in {}",
                    secret.identity, self.api
                ));
            }
        }
        Ok(())
    }

    fn print(&self, secret: &KeptSecret, outcome: SecretOutcome) {
        self.console.line(format_args!(
            "{} {outcome}{}",
            secret.identity,
            write_report::remark(self.options)
        ));
    }
}
