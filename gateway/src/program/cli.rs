//! The command line.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bcs_store::{Keyring, Location, Options, Retention};
use clap::{Args, Parser, Subcommand, ValueEnum};
use ipnet::IpNet;

use crate::agent::AgentOptions;
use crate::identity::OidcOptions;
use crate::pipeline::{AuditOptions, LimitOptions};
use crate::routes::fleet::FleetOptions;
use crate::server::TlsOptions;
use crate::support::flags::{duration, https_url, lifetime};

/// One custom-resource API over Kubernetes and Mesos-style clusters. Without a command, serves it.
#[derive(Parser)]
#[command(name = "bcs-gateway", version)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Option<Command>,
    #[command(flatten)]
    pub(crate) state: StateOptions,
    #[command(flatten)]
    pub(crate) serve: ServeOptions,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Run in a Kubernetes cluster, and let a gateway reach it by dialling out to that gateway
    Agent(AgentOptions),
    /// Create and rotate the keys
    #[command(subcommand)]
    Keys(KeysCommand),
    /// Print an administrator's token that lasts 15 minutes. Needs the keys and nothing else
    RecoveryToken,
    /// Copy the database, which may be in use, to a new file. The keys are not in it
    Backup { file: PathBuf },
    /// Fill the database from a backup, or from the bcs.db of a stopped gateway
    Restore {
        file: PathBuf,
        /// Discard what the database holds. Tokens and grants that were revoked since the backup stay revoked
        #[arg(long)]
        replace: bool,
        /// Also bring back the tokens and grants that were revoked since the backup
        #[arg(long, requires = "replace")]
        with_access: bool,
    },
    /// Make every client list again, after the database was put back by other means than `restore`
    AfterRestore,
    /// Create or upgrade the database's tables, for a gateway whose own Postgres role may not. Needs no keys
    Migrate,
    /// Fill a folder for KUBEBUILDER_ASSETS, so that Go tests that use envtest run against this program
    Envtest { dir: PathBuf },
    /// Make room by dropping old history now, and shrink a SQLite file. On SQLite, stop the gateway first
    Compact {
        /// Keep the versions that were replaced or deleted within this time; 0s keeps none. Live objects always stay
        #[arg(long, value_parser = duration, value_name = "TIME")]
        keep_history: Duration,
    },
}

#[derive(Subcommand)]
pub(crate) enum KeysCommand {
    /// Create the keys without starting, as for a Secret that replicas will share
    Init,
    /// Sign new tokens with a new key. Tokens already issued keep working
    RotateSigning,
    /// Drop every signing key but the newest, and so every token that they signed
    RetireSigning,
    /// Add the next encryption key without using it, so that every replica can have it first
    StageEncryption,
    /// Encrypt with the staged key, or else a new one, from the next start
    RotateEncryption,
    /// Move all stored secrets to the current encryption key, and set the earlier keys aside
    RetireEncryption,
}

/// Where the gateway keeps what it knows.
#[derive(Args)]
pub(crate) struct StateOptions {
    /// Holds the keys, the administrator's settings and the SQLite database [default: ~/.bcs]
    #[arg(long, env = "BCS_DATA_DIR", global = true, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// The keys that replicas share [default: keys/ in the data directory]
    #[arg(long, env = "BCS_KEYS_DIR", global = true, value_name = "DIR")]
    keys_dir: Option<PathBuf>,
    /// postgres://… for production and for several replicas [default: SQLite in the data directory]
    #[arg(long, env = "BCS_DATABASE_URL", global = true, hide_env_values = true, value_name = "URL")]
    database_url: Option<String>,
}

impl StateOptions {
    pub(crate) fn data_dir(&self) -> Result<PathBuf> {
        let chosen = self.data_dir.clone().or_else(default_data_dir);
        Ok(std::path::absolute(chosen.context("there is no home directory: pass --data-dir")?)?)
    }

    pub(crate) fn database(&self) -> Result<Location> {
        let Some(url) = &self.database_url else {
            return Ok(Location::Sqlite(self.data_dir()?.join("bcs.db")));
        };
        let is_postgres = matches!(url.split_once("://"), Some(("postgres" | "postgresql", _)));
        ensure!(is_postgres, "--database-url must start with postgres://; leave it out to use SQLite");
        Ok(Location::Postgres(url.clone()))
    }

    /// For reports, which show a forgotten `--database-url` for what it is. It holds no password.
    pub(crate) fn database_name(&self) -> Result<String> {
        Ok(self.database()?.describe()?)
    }

    pub(crate) fn keys_dir(&self) -> Result<PathBuf> {
        match &self.keys_dir {
            Some(folder) => Ok(std::path::absolute(folder)?),
            None => Ok(self.data_dir()?.join("keys")),
        }
    }
}

pub(crate) fn default_data_dir() -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(".bcs"))
}

#[derive(Args)]
pub(crate) struct ServeOptions {
    /// Where to serve HTTPS. Port 0 picks a free port
    #[arg(long, env = "BCS_LISTEN", default_value = "127.0.0.1:8443", value_name = "ADDRESS")]
    pub(crate) listen: SocketAddr,
    /// The URL to write into kubeconfig and bcs.conf [default: from --listen]
    #[arg(long, env = "BCS_ADVERTISE_URL", value_parser = https_url, value_name = "URL")]
    pub(crate) advertise_url: Option<url::Url>,
    /// Where other replicas reach this one's listener [default: the address at which agents' connections arrive]
    #[arg(long, env = "BCS_REPLICA_ADDRESS", value_name = "ADDRESS")]
    pub(crate) replica_address: Option<SocketAddr>,
    /// Take a Kubernetes cluster's token from a file, which may change while the gateway runs
    #[arg(long, env = "BCS_CLUSTER_TOKEN_FILE", value_delimiter = ',', value_parser = assignment)]
    #[arg(value_name = "ID=FILE")]
    pub(crate) cluster_token_file: Vec<(String, PathBuf)>,
    /// How long to go on with the last known tokens and grants while the database is down
    #[arg(long, env = "BCS_DATABASE_GRACE", default_value = "5m", value_parser = duration)]
    #[arg(value_name = "TIME")]
    pub(crate) database_grace: Duration,
    /// How long to fail /readyz and still serve after SIGTERM, while a load balancer notices
    #[arg(long, env = "BCS_SHUTDOWN_DELAY", default_value = "0s", value_parser = duration)]
    #[arg(value_name = "TIME")]
    pub(crate) shutdown_delay: Duration,
    /// How long a Mesos-style cluster keeps an Event after its last write
    #[arg(long, env = "BCS_EVENT_TTL", default_value = "1h", value_parser = lifetime, value_name = "TIME")]
    pub(crate) event_ttl: Duration,
    /// Call webhooks only at these addresses, such as 10.0.0.0/8 [default: all but link-local ones]
    #[arg(long, env = "BCS_WEBHOOK_ALLOW", value_delimiter = ',', value_parser = range, value_name = "RANGE")]
    pub(crate) webhook_allow: Vec<IpNet>,
    /// Never call webhooks at these addresses, unless a narrower range allows them
    #[arg(long, env = "BCS_WEBHOOK_DENY", value_delimiter = ',', value_parser = range, value_name = "RANGE")]
    pub(crate) webhook_deny: Vec<IpNet>,
    /// What to log on standard error, such as `debug` or `info,bcs_store=trace`
    #[arg(long, env = "BCS_LOG", default_value = "info,sqlx=error", value_name = "FILTER")]
    pub(crate) log: tracing_subscriber::filter::Targets,
    /// The form of log lines
    #[arg(long, env = "BCS_LOG_FORMAT", default_value = "text", value_name = "FORMAT")]
    pub(crate) log_format: LogFormat,
    #[command(flatten, next_help_heading = "Retention")]
    pub(crate) retention: RetentionOptions,
    #[command(flatten, next_help_heading = "TLS")]
    pub(crate) tls: TlsOptions,
    #[command(flatten, next_help_heading = "OIDC")]
    pub(crate) oidc: OidcOptions,
    #[command(flatten, next_help_heading = "Limits")]
    pub(crate) limits: LimitOptions,
    #[command(flatten, next_help_heading = "Limits")]
    pub(crate) fleets: FleetOptions,
    #[command(flatten, next_help_heading = "Audit")]
    pub(crate) audit: AuditOptions,
}

#[derive(Args)]
pub(crate) struct RetentionOptions {
    /// How long a resourceVersion can still start a watch or continue a list
    #[arg(long, env = "BCS_KEEP_CHANGES", default_value = "5m", value_parser = duration)]
    #[arg(value_name = "TIME")]
    keep_changes: Duration,
    /// How long a version stays in an object's history after it was replaced or deleted
    #[arg(long, env = "BCS_KEEP_HISTORY", default_value = "7d", value_parser = duration)]
    #[arg(value_name = "TIME")]
    keep_history: Duration,
    /// The most versions in one object's history, the newest included
    #[arg(long, env = "BCS_KEEP_VERSIONS", default_value_t = 50, value_name = "COUNT")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    keep_versions: u32,
}

impl RetentionOptions {
    pub(crate) fn store_options(&self, location: Location, keys: Keyring) -> Options {
        const SHORTEST_INTERVAL: Duration = Duration::from_millis(250);
        let defaults = Options::new(location, keys);
        Options {
            retention: Retention {
                changes: self.keep_changes,
                history: self.keep_history,
                versions: Some(self.keep_versions),
                ..defaults.retention
            },
            // A short retention means little unless compaction comes round about as often.
            compaction_interval: Some(
                (self.keep_changes / 2).clamp(SHORTEST_INTERVAL, Options::COMPACTION_INTERVAL),
            ),
            ..defaults
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

fn range(text: &str) -> Result<IpNet> {
    let range = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    range.ok().context("expected an IP address, or a range such as 10.0.0.0/8")
}

fn assignment(text: &str) -> Result<(String, PathBuf)> {
    let (id, file) = text.split_once('=').context("expected ID=FILE")?;
    Ok((id.to_ascii_lowercase(), file.into()))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_flag_is_a_variable_and_is_in_the_manual() {
        let manual = include_str!("../../../docs/gateway.md");
        for argument in Cli::command().get_arguments() {
            let flag = argument.get_long().unwrap();
            let variable = format!("BCS_{}", flag.to_uppercase().replace('-', "_"));
            assert_eq!(argument.get_env(), Some(variable.as_ref()));
            assert!(manual.contains(&format!("`--{flag}`")), "docs/gateway.md lacks --{flag}");
        }
    }
}
