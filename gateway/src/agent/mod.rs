//! The agent. It keeps a tunnel open to the gateway, and passes what arrives on it to its own API server.
//!
//! The cluster's credential never leaves the agent, and no request can make it call any other server.

mod cluster;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use bcs_model::gateway::AgentConfig;
use bcs_net::{CertificateFault, Proxy, Trust};
use bcs_tunnel::{AGENT_PATH, Connection, DialError, Dialer, Server, upgrade};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::cluster::OwnCluster;
use crate::support::flags::https_url;
use crate::support::process;

const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// A tunnel that ends sooner does not count as the end of an outage.
const SETTLED_AFTER: Duration = Duration::from_secs(1);
const REPEAT_ERRORS_AFTER: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub(crate) struct AgentOptions {
    /// What `bcs-client cluster agent ID -o config` has printed. It is read again for each new tunnel
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// How to reach the cluster's API server [default: as the Pod's own service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context [default: its current one]
    #[arg(long, value_name = "NAME", requires = "kubeconfig")]
    context: Option<String>,
    /// A file that exists only while the agent is connected, for a readiness probe
    #[arg(long, value_name = "FILE")]
    ready_file: Option<PathBuf>,
}

struct Agent {
    options: AgentOptions,
    cluster: Arc<OwnCluster>,
    stop: CancellationToken,
    /// The tunnel in use, and earlier ones that are finishing their requests.
    tunnels: TaskTracker,
}

/// Runs until a signal comes. Settings that can never work end it at once, and anything else is tried again.
pub(crate) async fn run(options: AgentOptions) -> Result<()> {
    process::survive_hangups()?;
    process::allow_all_open_files();
    let asked_to_stop = process::until_asked_to_stop()?;
    let config = read_config(&options.config)?;
    dialer(&config).with_context(|| unusable(&options.config))?;
    let location =
        cluster::Location { kubeconfig: options.kubeconfig.clone(), context: options.context.clone() };
    let cluster = cluster::follow(config.cluster, location).await?;

    let agent = Agent { options, cluster, stop: CancellationToken::new(), tunnels: TaskTracker::new() };
    tokio::select! {
        () = agent.stay_connected() => {}
        () = asked_to_stop => tracing::info!("shutting down"),
    }
    agent.set_ready(false);
    agent.stop.cancel();
    agent.tunnels.close();
    agent.tunnels.wait().await;
    Ok(())
}

impl Agent {
    async fn stay_connected(&self) {
        let mut outage_began = Instant::now();
        let mut last_error: Option<(String, Instant)> = None;
        loop {
            self.set_ready(false);
            match self.dial().await {
                Ok(connection) => {
                    last_error = None;
                    let opened = Instant::now();
                    self.serve(connection).await;
                    if opened.elapsed() >= SETTLED_AFTER {
                        outage_began = Instant::now();
                    }
                }
                Err(error) => {
                    let message = format!("{error:#}");
                    let is_known = |(known, at): &(String, Instant)| {
                        *known == message && at.elapsed() < REPEAT_ERRORS_AFTER
                    };
                    if !last_error.as_ref().is_some_and(is_known) {
                        tracing::error!("{message}. Trying again");
                        last_error = Some((message, Instant::now()));
                    }
                }
            }
            // The pause is a small share of the outage so far. Its random part spreads out agents that failed together.
            let pause = (outage_began.elapsed() / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            sleep(pause.mul_f64(0.25 + 0.75 * fastrand::f64())).await;
        }
    }

    async fn dial(&self) -> Result<Connection> {
        let config = read_config(&self.options.config)?;
        let dialer = dialer(&config).with_context(|| unusable(&self.options.config))?;
        let mut route = format!("the gateway at {}", config.gateway);
        if let Some(proxy) = &dialer.proxy {
            route += &format!(" through the proxy {}", proxy.address());
        }
        let connection = dialer
            .dial()
            .await
            .map_err(|error| anyhow!("no tunnel to {route}: {error}{}", advice(&error)))?;
        tracing::info!(cluster = config.cluster, "connected to {route}");
        Ok(connection)
    }

    /// Returns when another tunnel is needed. This one may still be finishing its requests then.
    async fn serve(&self, connection: Connection) {
        let server = Server { stop: self.stop.clone(), ..Server::default() };
        let gateway_is_leaving = server.peer_is_leaving.clone();
        let cluster = self.cluster.clone();
        let serving = self.tunnels.spawn(server.serve(connection, move |api, request| {
            let cluster = cluster.clone();
            upgrade::relay(request, move |request| async move { cluster.forward(&api, request).await })
        }));
        self.set_ready(true);
        match gateway_is_leaving.run_until_cancelled(serving).await {
            None => tracing::info!("the gateway's replica is shutting down"),
            Some(Ok(Err(error))) => tracing::warn!("the tunnel broke: {}", bcs_net::explain(&error)),
            Some(_) => tracing::info!("the tunnel was closed"),
        }
    }

    fn set_ready(&self, is_ready: bool) {
        let Some(file) = &self.options.ready_file else { return };
        if is_ready == file.exists() {
            return;
        }
        if let Err(error) = if is_ready { fs::write(file, "") } else { fs::remove_file(file) } {
            tracing::error!(%error, "cannot change --ready-file {}", file.display());
        }
    }
}

fn read_config(file: &Path) -> Result<AgentConfig> {
    bcs_files::documents::settings(file).with_context(|| unusable(file))
}

fn unusable(file: &Path) -> String {
    format!("cannot use --config {}, which `bcs-client cluster agent ID -o config` prints", file.display())
}

fn dialer(config: &AgentConfig) -> Result<Dialer> {
    let url = https_url(&format!("{}{AGENT_PATH}", config.gateway.trim().trim_end_matches('/')))
        .context("gateway")?;
    let authority = config.certificate_authority_data.as_deref().unwrap_or_default();
    let trust = Trust::from_base64(authority).context("certificateAuthorityData")?;
    let proxy = match &config.proxy_url {
        Some(proxy_url) => Some(Proxy::parse(proxy_url).context("proxyURL")?),
        None => Proxy::from_environment(&url)?,
    };
    Ok(Dialer { url, token: config.token.clone(), tls: trust.client_config(None), proxy, address: None })
}

fn advice(error: &DialError) -> &'static str {
    match error {
        DialError::Certificate(CertificateFault::UnknownAuthority) => {
            "; put that authority into certificateAuthorityData, also if it is that of a proxy which inspects TLS"
        }
        DialError::Certificate(CertificateFault::OtherName) => {
            "; start the gateway with that name in --tls-name"
        }
        _ => "",
    }
}
