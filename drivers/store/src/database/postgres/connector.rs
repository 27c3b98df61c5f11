//! Finds the primary among a URL's hosts, and opens a session on it that the store can rely on.

use std::env;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::future::BoxFuture;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, PgConnection, Row};
use tokio::time::Instant;

use super::host_error::HostError;
use super::parameters::{Parameters, invalid};
use super::tls::{Mode, Tls};
use super::tls_relay;
use crate::database::pool::Connect;
use crate::{Error, WriteObstacle};

const DEFAULT_PORT: u16 = 5432;

/// Sets what the store relies on, where the server's defaults differ, and asks what kind of server it is. These
/// are not startup options, because PgBouncer refuses those.
///
/// At a stricter isolation level, a commit that has waited for a cluster's row fails instead of going on. The
/// level is named here too, since a standby refuses any query at `serializable`.
///
/// On a large table the planner overestimates short reads, and with `jit` it would compile each one, at great cost.
///
/// `client_connection_check_interval` makes the server end a statement whose connection has been closed, which is
/// what becomes of one whose caller has left. Servers before version 14, and those on some systems, refuse it.
const SET_UP_SESSION: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SELECT pg_is_in_recovery(), current_setting('transaction_read_only') = 'on',
        CASE WHEN current_setting('default_transaction_isolation') <> 'read committed'
            THEN set_config('default_transaction_isolation', 'read committed', false) END,
        CASE WHEN current_setting('synchronous_commit') = 'off'
            THEN set_config('synchronous_commit', 'on', false) END,
        set_config('jit', 'off', false);
    DO $$ BEGIN PERFORM set_config('client_connection_check_interval', '100ms', false);
        EXCEPTION WHEN OTHERS THEN NULL; END $$;
    COMMIT";

/// Opens connections to the database that a URL names.
pub(in crate::database) struct Connector {
    hosts: Vec<Host>,
    /// The host that answered last. It is tried first, so that a dead one before it delays only one connection.
    last_good: AtomicUsize,
    tls: Arc<Tls>,
    time_per_host: Duration,
    target: Target,
}

/// What a server must be for a connection to stay on it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Target {
    Any,
    Primary,
    ReadWrite,
}

struct Host {
    /// A host name, an address, or the folder of a Unix socket. The certificate must hold it.
    name: String,
    /// From `hostaddr`, in place of looking the name up.
    address: Option<IpAddr>,
    port: u16,
    options: PgConnectOptions,
}

/// Every host was passed over, each for the reason given.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.join("; "))]
struct NoHost(Vec<String>);

impl Connector {
    /// Unless the URL has a `connect_timeout`, its hosts share `timeout`.
    pub(in crate::database) fn new(url: &str, timeout: Duration) -> Result<Self, Error> {
        let parameters =
            Parameters::read(url, |name| Some(env::var_os(name)?.to_string_lossy().into_owned()))?;
        let hosts = hosts(&parameters)?;
        let seconds: i32 = match parameters.get("connect_timeout") {
            Some(text) => {
                text.trim().parse().map_err(|_| invalid("connect_timeout must be whole seconds"))?
            }
            None => 0,
        };
        // As in libpq, a number below 1 sets no limit of its own.
        let time_per_host = if seconds > 0 {
            Duration::from_secs(seconds.unsigned_abs().into())
        } else {
            timeout / hosts.len() as u32
        };
        let target = match parameters.get("target_session_attrs") {
            Some("read-write") => Target::ReadWrite,
            Some("primary") => Target::Primary,
            _ if hosts.len() > 1 => Target::Primary,
            _ => Target::Any,
        };
        let tls = Arc::new(Tls::new(&parameters)?);
        Ok(Self { hosts, last_good: AtomicUsize::new(0), tls, time_per_host, target })
    }

    /// Passes over standbys even if the URL allows them.
    pub(super) fn primary_only(mut self) -> Self {
        if self.target == Target::Any {
            self.target = Target::Primary;
        }
        self
    }

    /// The hosts and the database as a URL, with no user or password.
    pub(in crate::database) fn describe(&self) -> String {
        let places: Vec<String> = self.hosts.iter().map(Host::describe).collect();
        let database = self.hosts.first().and_then(|host| host.options.get_database());
        format!("postgres://{}/{}", places.join(","), database.unwrap_or_default())
    }

    async fn connect_to_any_host(&self) -> Result<PgConnection, Error> {
        let first = self.last_good.load(Ordering::Relaxed);
        let mut problems = Vec::new();
        let mut found_read_only = false;
        for offset in 0..self.hosts.len() {
            let index = (first + offset) % self.hosts.len();
            let host = &self.hosts[index];
            let attempt = tokio::time::timeout(self.time_per_host, self.connect_to_host(host)).await;
            match attempt.unwrap_or(Err(HostError::Silent(self.time_per_host))) {
                Ok(connection) => {
                    self.last_good.store(index, Ordering::Relaxed);
                    return Ok(connection);
                }
                Err(error) => {
                    found_read_only |= matches!(error, HostError::ReadOnly);
                    problems.push(format!("{}: {error}", host.describe()));
                }
            }
        }
        let cause = Arc::new(NoHost(problems));
        Err(if found_read_only {
            Error::Unwritable(WriteObstacle::ReadOnly, cause)
        } else {
            Error::Unavailable(cause)
        })
    }

    async fn connect_to_host(&self, host: &Host) -> Result<PgConnection, HostError> {
        let addresses: Vec<SocketAddr> = match host.address {
            Some(address) => vec![(address, host.port).into()],
            // As in libpq, `sslmode` does not apply to a Unix socket.
            None if host.name.starts_with('/') => return self.set_up(host.options.connect().await?).await,
            None => tokio::net::lookup_host((host.name.as_str(), host.port)).await?.collect(),
        };
        let mut problem = None;
        let started = Instant::now();
        for (tried, &address) in addresses.iter().enumerate() {
            // The addresses share the host's time, so that a silent one leaves some for the rest.
            let share =
                self.time_per_host.saturating_sub(started.elapsed()) / (addresses.len() - tried) as u32;
            let connect = async { self.set_up(self.log_in(host, address).await?).await };
            let attempt = tokio::time::timeout(share, connect).await;
            match attempt.unwrap_or(Err(HostError::Silent(share))) {
                Ok(connection) => return Ok(connection),
                // An I/O error does not replace an earlier problem, which may be a server's more useful answer.
                Err(error) if problem.is_some() && error.is_io() => {}
                Err(error) => problem = Some(error),
            }
        }
        Err(problem.unwrap_or_else(|| std::io::Error::other("the name has no address").into()))
    }

    /// Logs in with or without TLS, as `sslmode` says.
    ///
    /// `allow` and `prefer` try the other way when the server refuses the first. Unlike libpq, this never falls back
    /// to a password in the clear because the server's certificate failed its check.
    async fn log_in(&self, host: &Host, address: SocketAddr) -> Result<PgConnection, HostError> {
        let plain = async || Ok(host.options.clone().host(&address.ip().to_string()).connect().await?);
        let encrypted = async || tls_relay::connect(&self.tls, address, &host.name, &host.options).await;
        match self.tls.mode {
            Mode::Disable => plain().await,
            Mode::Allow => match plain().await {
                Err(refusal) if HostError::is_not_allowed(&refusal) => match encrypted().await {
                    Err(HostError::NoTls) => Err(refusal),
                    outcome => outcome,
                },
                outcome => outcome,
            },
            Mode::Prefer => match encrypted().await {
                Err(HostError::NoTls) => plain().await,
                Err(refusal) if refusal.is_not_allowed() => plain().await.or(Err(refusal)),
                outcome => outcome,
            },
            Mode::Require | Mode::VerifyCa | Mode::VerifyFull => encrypted().await,
        }
    }

    /// Configures a new session, and closes it if its server is not the kind that is wanted.
    async fn set_up(&self, mut connection: PgConnection) -> Result<PgConnection, HostError> {
        let rows = sqlx::raw_sql(SET_UP_SESSION).fetch_all(&mut connection).await?;
        let row = rows.first().ok_or(sqlx::Error::RowNotFound)?;
        let is_standby: bool = row.try_get(0)?;
        let is_read_only: bool = row.try_get(1)?;
        let refusal = match self.target {
            Target::Primary | Target::ReadWrite if is_standby => HostError::Standby,
            Target::ReadWrite if is_read_only => HostError::ReadOnly,
            _ => return Ok(connection),
        };
        let _ = sqlx::Connection::close(connection).await;
        Err(refusal)
    }
}

impl Connect<sqlx::Postgres> for Connector {
    fn connect(&self) -> BoxFuture<'_, Result<PgConnection, Error>> {
        Box::pin(self.connect_to_any_host())
    }

    fn connect_timeout(&self) -> Option<Duration> {
        Some(self.time_per_host * self.hosts.len() as u32)
    }
}

impl Host {
    fn describe(&self) -> String {
        if self.name.contains(':') {
            format!("[{}]:{}", self.name, self.port)
        } else {
            format!("{}:{}", self.name, self.port)
        }
    }
}

/// Pairs up the items of `host`, `hostaddr` and `port`. There is always at least one host.
fn hosts(parameters: &Parameters) -> Result<Vec<Host>, Error> {
    let names = parameters.list("host");
    let addresses = parameters.list("hostaddr");
    let ports = parameters.list("port");
    if !names.is_empty() && !addresses.is_empty() && names.len() != addresses.len() {
        return Err(invalid("host and hostaddr must be lists of the same length"));
    }
    let count = names.len().max(addresses.len()).max(1);
    if ports.len() > 1 && ports.len() != count {
        return Err(invalid("give one port, or one for each host"));
    }

    let mut hosts = Vec::new();
    for index in 0..count {
        let port = match item(&ports, if ports.len() == 1 { 0 } else { index }) {
            Some(port) => port.parse().map_err(|_| invalid("a port must be a number up to 65535"))?,
            None => DEFAULT_PORT,
        };
        let address = item(&addresses, index);
        let name = item(&names, index).or(address);
        let address =
            address.map(str::parse).transpose().map_err(|_| invalid("hostaddr must be an IP address"))?;
        let options = session_options(parameters, name, port)?;
        hosts.push(Host { name: name.unwrap_or(options.get_host()).to_owned(), address, port, options });
    }
    Ok(hosts)
}

/// An item of a list. An empty one stands for the default, as a missing one does.
fn item<'a>(list: &[&'a str], index: usize) -> Option<&'a str> {
    list.get(index).copied().filter(|item| !item.is_empty())
}

/// The options with which sqlx logs in. They turn its TLS off, because `tls_relay` provides that. They are parsed
/// from a URL, because only then does sqlx look in `~/.pgpass`.
fn session_options(
    parameters: &Parameters,
    host: Option<&str>,
    port: u16,
) -> Result<PgConnectOptions, Error> {
    // sqlx adds PGOPTIONS to the URL's options by itself, where libpq would take only the URL's.
    let mut options = parameters.get("options");
    match env::var("PGOPTIONS").as_deref() {
        Err(_) | Ok("") => {}
        Ok(inherited) if options == Some(inherited) => options = None,
        Ok(_) => {
            return Err(invalid("it has options, and the variable PGOPTIONS is set too; keep one of them"));
        }
    }
    let user = parameters.get("user").map(str::to_owned);
    let user = user.unwrap_or_else(|| PgConnectOptions::new_without_pgpass().get_username().to_owned());
    let application = parameters.get("application_name").or(parameters.get("fallback_application_name"));

    let mut url = format!("postgres:///?sslmode=disable&port={port}");
    for (name, value) in [
        ("host", host),
        ("user", Some(&user)),
        ("password", parameters.get("password")),
        ("dbname", parameters.get("dbname").or(Some(&user))),
        ("options", options),
        ("application_name", application.or(Some("bcs-gateway"))),
    ] {
        if let Some(value) = value {
            url.push_str(&format!("&{name}={}", utf8_percent_encode(value, NON_ALPHANUMERIC)));
        }
    }
    let options: PgConnectOptions = url.parse().map_err(|error: sqlx::Error| invalid(&error.to_string()))?;
    // PgBouncer refuses `extra_float_digits`, and mixes up unnamed statements, so the cache must stay on.
    Ok(options.extra_float_digits(None).statement_cache_capacity(100))
}
