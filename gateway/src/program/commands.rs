//! What `bcs-gateway` does other than serve. docs/operations.md says when to use each.

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use bcs_store::{Comparison, Copied, Error, IfUsed, Location, Options, Retention, Store, WriteObstacle};

use super::cli::{Command, KeysCommand, StateOptions};
use super::envtest;
use crate::identity::Signer;
use crate::keys::{Keys, SecretFile};
use crate::support::files;
use crate::{agent, registry};

const REVOKE_AGAIN: &str = "tokens and grants that were revoked since then work again. Check `bcs-client token list` and `bcs-client grants`, \
    and revoke again.";

pub(crate) async fn run(command: Command, state: &StateOptions) -> Result<()> {
    let report = match command {
        Command::Agent(options) => return agent::run(options).await,
        Command::RecoveryToken => {
            let signer = Signer::new(&SecretFile::signing(&state.keys_dir()?).read()?)?;
            println!("{}", signer.issue_for_recovery()?);
            return Ok(());
        }
        Command::Keys(command) => change_keys(command, state).await?,
        Command::Backup { file } => {
            let copied = describe(bcs_store::backup(&state.database()?, &file).await?);
            let from = state.database_name()?;
            let to = file.display();
            format!("Wrote {copied} from {from} to {to}. Restoring it takes the keys folder too.")
        }
        Command::Restore { file, replace, with_access } => {
            let if_used = if replace { IfUsed::Replace } else { IfUsed::Refuse };
            restore(&file, if_used, with_access, state).await?
        }
        Command::AfterRestore => {
            let store = open_store(&Keys::existing(&state.keys_dir()?)?, state, Retention::default()).await?;
            store.raise_revisions().await?;
            store.close().await;
            format!(
                "Every watch on {} now ends with 410, and its client lists again.\n\
                 The gateway cannot know what was revoked after the copy was made: {REVOKE_AGAIN}",
                state.database_name()?
            )
        }
        Command::Migrate => {
            let database = state.database()?;
            ensure!(
                matches!(database, Location::Postgres(_)),
                "pass --database-url: SQLite is migrated at each start"
            );
            bcs_store::migrate(&database).await?;
            format!("The tables in {} are in this release's format.", state.database_name()?)
        }
        Command::Envtest { dir } => return envtest::install(&dir),
        Command::Compact { keep_history } => compact(keep_history, state).await?,
    };
    eprintln!("{report}");
    Ok(())
}

async fn change_keys(command: KeysCommand, state: &StateOptions) -> Result<String> {
    let folder = state.keys_dir()?;
    let keys = match command {
        KeysCommand::Init => Keys::open(&folder)?,
        _ => Keys::existing(&folder)?,
    };
    Ok(match command {
        KeysCommand::Init => format!("The keys are in {}.", folder.display()),
        KeysCommand::RotateSigning => {
            keys.signing.rotate()?;
            "New tokens are signed with a new key. Earlier ones work until `keys retire-signing`.".into()
        }
        KeysCommand::RetireSigning => format!("Earlier signing keys retired: {}.", keys.signing.retire()?),
        KeysCommand::StageEncryption => {
            keys.encryption.stage()?;
            "The next key is staged. Restart every replica, then run `keys rotate-encryption`.".into()
        }
        KeysCommand::RotateEncryption => {
            keys.encryption.rotate()?;
            "A new key encrypts from the next start. Restart every replica, then run `keys retire-encryption`.".into()
        }
        KeysCommand::RetireEncryption => retire_encryption(&keys, state).await?,
    })
}

async fn retire_encryption(keys: &Keys, state: &StateOptions) -> Result<String> {
    let store = open_store(keys, state, Retention::default()).await?;
    let rewritten = store.reencrypt().await?;
    // A second pass finds something only if a running replica has just written with an earlier key.
    let stragglers = store.reencrypt().await?;
    store.close().await;
    ensure!(stragglers == 0, "a replica still encrypts with an earlier key: restart it, then run this again");
    Ok(match keys.encryption.retire()? {
        (0, _) => "There is no earlier encryption key.".into(),
        (count, file) => format!(
            "Values encrypted again in {}: {rewritten}. Earlier keys retired: {count}. \
            Move {} to where the backups that need them are kept.",
            state.database_name()?,
            file.display()
        ),
    })
}

async fn compact(keep_history: Duration, state: &StateOptions) -> Result<String> {
    // The number of versions is not limited here, because the replicas may be set to keep more than the default.
    let defaults = Retention::default();
    let changes = defaults.changes.min(keep_history);
    let retention = Retention { changes, history: keep_history, versions: None, ..defaults };
    let store = open_store(&Keys::existing(&state.keys_dir()?)?, state, retention).await?;
    let mut outcome = store.compact().await;
    if outcome.is_ok() {
        outcome = store.shrink().await;
    }
    store.close().await;
    if let Err(error @ Error::Unwritable(WriteObstacle::Full, _)) = outcome {
        let advice = "compacting needs free space itself; move a SQLite file to a disk that has some, and compact it there";
        return Err(anyhow::Error::new(error).context(advice));
    }
    outcome?;
    Ok(format!("Compacted {}. A lower --keep-history on the gateway keeps it small.", state.database_name()?))
}

/// Restores a backup, lists what stays revoked on standard output, and returns the report.
async fn restore(file: &Path, if_used: IfUsed, with_access: bool, state: &StateOptions) -> Result<String> {
    let keys = Keys::existing(&state.keys_dir()?)?;
    let database = state.database()?;
    if matches!(database, Location::Sqlite(_)) {
        files::create_folder(&state.data_dir()?)?;
    }

    // Unless `--with-access` is given, what was revoked since the backup is revoked in the restored data too.
    let mut revoked = None;
    let keep_revocations = async |comparison: &mut Comparison<'_>| {
        revoked = registry::keep_revocations(comparison).await.map_err(|error| {
            Error::Unsuitable(format!(
                "what it has revoked cannot be read ({error}); --with-access restores without that"
            ))
        })?;
        Ok(())
    };
    let ring = keys.encryption.ring()?;
    let outcome = if with_access {
        bcs_store::restore(file, &database, &keys.identity(), &ring, if_used).await
    } else {
        bcs_store::restore_amended(file, &database, &keys.identity(), &ring, if_used, keep_revocations).await
    };
    let copied = match outcome {
        Err(error @ Error::NotEmpty) => bail!("{error}: pass --replace to discard it"),
        outcome => outcome?,
    };

    // Tell the operator what became of those revocations.
    let access = match revoked {
        None if with_access => format!("Access is as it was at the backup: {REVOKE_AGAIN}"),
        None => format!(
            "This database held nothing of that gateway, so it cannot know what was revoked since the backup: \
             {REVOKE_AGAIN}"
        ),
        Some(lines) if lines.is_empty() => "This database records no revocation since the backup.".into(),
        Some(lines) => {
            // The restore has succeeded, so a closed standard output must not make the command fail.
            let _ = writeln!(std::io::stdout(), "{}", lines.join("\n"));
            "What was revoked since the backup stays so, as listed. --with-access restores all as it was."
                .into()
        }
    };
    let erased = "If versions were erased since the backup, they are in the history again.";
    Ok(format!("{access}\n{erased}\nRestored {} to {}.", describe(copied), state.database_name()?))
}

/// Opens the store for a command. It refuses a database that no gateway has used: that is a mistaken flag, and the
/// command would report success without having touched the real database.
async fn open_store(keys: &Keys, state: &StateOptions, retention: Retention) -> Result<Store> {
    const UNUSED: &str = "no gateway has used this database: check --database-url and --data-dir";
    let database = state.database()?;
    ensure!(!matches!(&database, Location::Sqlite(file) if !file.exists()), UNUSED);
    // Nothing is compacted in the background, because the replicas may be set to keep more than `retention`.
    let options =
        Options { retention, compaction_interval: None, ..Options::new(database, keys.encryption.ring()?) };
    let store = keys.open_store(options).await?;
    ensure!(!store.clusters().await?.is_empty(), UNUSED);
    Ok(store)
}

fn describe(Copied { entries, changes }: Copied) -> String {
    format!("{entries} objects and {changes} changes")
}
