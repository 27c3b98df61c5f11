//! The agent's way to its own API server, kept current as credentials and certificates are replaced.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use arc_swap::ArcSwap;
use axum::extract::Request;
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use bcs_files::Kubeconfig;
use bcs_kubernetes::ApiServer;
use bcs_model::gateway::{Credentials, Endpoint, Readiness};
use bcs_model::request::ApiRequest;
use bcs_model::status::Status;
use jiff::Timestamp;

use crate::support::files;

/// Where Kubernetes mounts a Pod's token and its cluster's authority.
const POD_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
const REREAD_FILES_AFTER: Duration = Duration::from_secs(5);
/// A plugin is run again when half of its credential's time is left, and at least this often.
const RERUN_PLUGIN_AFTER: Duration = Duration::from_mins(10);

/// Where the agent finds its cluster. Without a kubeconfig, it is the one that its Pod runs in.
#[derive(Clone)]
pub(super) struct Location {
    pub(super) kubeconfig: Option<PathBuf>,
    pub(super) context: Option<String>,
}

/// The cluster that the agent serves.
pub(super) struct OwnCluster {
    id: String,
    api_server: ArcSwap<ApiServer>,
    /// Whether the last request's credential was refused. The log says so once.
    is_refused: AtomicBool,
}

#[derive(PartialEq)]
struct Settings {
    endpoint: Endpoint,
    credentials: Credentials,
}

/// The API server of the cluster that messages call `id`. A later failure to read its settings keeps the last good ones.
pub(super) async fn follow(id: String, location: Location) -> Result<Arc<OwnCluster>> {
    let (mut settings, mut pause) = location.read().await?;
    let api_server = ArcSwap::from_pointee(location.open(&id, &settings)?);
    let cluster = Arc::new(OwnCluster { id, api_server, is_refused: AtomicBool::new(false) });
    let current = cluster.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(pause).await;
            let reload = async {
                let (latest, next_pause) = location.read().await?;
                if latest != settings {
                    current.api_server.store(Arc::new(location.open(&current.id, &latest)?));
                    settings = latest;
                }
                anyhow::Ok(next_pause)
            };
            pause = reload.await.unwrap_or_else(|error| {
                tracing::error!("going on with the cluster's last credentials: {error:#}");
                REREAD_FILES_AFTER
            });
        }
    });
    Ok(cluster)
}

impl OwnCluster {
    /// The forwarder blames a refused credential on the gateway, which here has none.
    pub(super) async fn forward(&self, api: &ApiRequest, request: Request) -> Result<Response, Status> {
        let outcome = self.api_server.load_full().forward(api, request).await;
        let readiness = outcome.as_ref().err().and_then(Readiness::behind).map(|(readiness, _)| readiness);
        let is_refused = readiness == Some(Readiness::CredentialRefused);
        let was_refused = self.is_refused.swap(is_refused, Ordering::Relaxed);
        if !is_refused {
            return outcome;
        }
        let why =
            "its API server refuses the agent's own credential; correct the agent's kubeconfig or account";
        let refusal = Readiness::CredentialRefused.refusal(&self.id, why);
        if !was_refused {
            tracing::error!("{refusal}");
        }
        Err(refusal)
    }
}

impl Location {
    /// The present settings, and when to read them again.
    async fn read(&self) -> Result<(Settings, Duration)> {
        let Self { kubeconfig, context } = self.clone();
        let reading = tokio::task::spawn_blocking(move || match kubeconfig {
            Some(file) => of_kubeconfig(&file, context.as_deref()),
            None => Ok((of_pod()?, REREAD_FILES_AFTER)),
        });
        reading.await?
    }

    fn open(&self, id: &str, Settings { endpoint, credentials }: &Settings) -> Result<ApiServer> {
        let opened = match self.kubeconfig {
            Some(_) => ApiServer::new(id, endpoint, credentials, None),
            // A Pod's `HTTPS_PROXY` is its way out of the cluster, and does not lead to its own API server.
            None => ApiServer::through(None, id, endpoint, credentials, None),
        };
        opened.map_err(|error| anyhow!("the cluster has a setting that {error}"))
    }
}

fn of_kubeconfig(file: &Path, name: Option<&str>) -> Result<(Settings, Duration)> {
    let context = Kubeconfig::load(Some(file))?.context(name)?;
    ensure!(
        context.impersonation.is_empty(),
        "the kubeconfig's user acts as another, which an agent cannot: remove `as`"
    );
    let mut pause = REREAD_FILES_AFTER;
    if context.source == bcs_files::Source::Plugin {
        let left = context.expires.unwrap_or(Timestamp::MAX).duration_since(Timestamp::now());
        pause =
            Duration::try_from(left / 2).unwrap_or_default().clamp(REREAD_FILES_AFTER, RERUN_PLUGIN_AFTER);
    }
    Ok((Settings { endpoint: context.endpoint, credentials: context.credentials }, pause))
}

fn of_pod() -> Result<Settings> {
    let variable = |name| {
        env::var(name)
            .with_context(|| format!("this is no Pod, since it lacks {name}: give --kubeconfig FILE"))
    };
    let host = variable("KUBERNETES_SERVICE_HOST")?;
    let host = if host.contains(':') { format!("[{host}]") } else { host };
    let mounted = |name| {
        files::read(&Path::new(POD_ACCOUNT).join(name)).context("the Pod's service account is not mounted")
    };
    let endpoint = Endpoint {
        server: format!("https://{host}:{}", variable("KUBERNETES_SERVICE_PORT")?),
        certificate_authority_data: Some(BASE64_STANDARD.encode(mounted("ca.crt")?)),
        ..Endpoint::default()
    };
    Ok(Settings {
        endpoint,
        credentials: Credentials { token: Some(mounted("token")?), ..Credentials::default() },
    })
}
