//! From flags to a serving gateway, and back down.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, Result};
use bcs_limits::Capacity;
use bcs_mesos::Mesos;
use bcs_net::Trust;
use http::Method;
use ipnet::Ipv4Net;
use tokio::net::{TcpListener, TcpSocket};
use tokio_util::sync::CancellationToken;
use url::{Host, Url};

use super::cli::{LogFormat, ServeOptions, StateOptions};
use super::memory::{self, MemoryPlan};
use super::welcome::Welcome;
use crate::access::RegisteredGrants;
use crate::identity::Authenticator;
use crate::keys::Keys;
use crate::pipeline::{Audit, Gateway, HostedConsole, Limits, Metrics};
use crate::registry::{self, FIRST_CLUSTER, Registry};
use crate::routes::fleet::Fleets;
use crate::server::{self, Tls};
use crate::support::{files, process};

const ACCEPT_BACKLOG: u32 = 4096;

/// How a test control plane differs from a gateway.
pub(super) struct TestCluster {
    pub(super) service_range: Ipv4Net,
    /// Whether garbage is collected and namespaces are emptied.
    pub(super) runs_controllers: bool,
}

pub(super) async fn serve(
    state: &StateOptions,
    options: ServeOptions,
    test: Option<TestCluster>,
) -> Result<()> {
    process::survive_hangups()?;
    process::allow_all_open_files();
    // A mistake here would otherwise show only when a cluster or a webhook is called.
    bcs_net::Proxy::in_https_proxy()?;
    let data_dir = state.data_dir()?;
    let database = state.database()?;
    let plan = MemoryPlan::new(options.limits.memory_budget)?;
    let capacity = Arc::new(Capacity::new(plan.budget)?);
    let _until_return = capacity.close_on_drop();
    memory::keep_releasing()?;

    // Listen first, because the certificate must name the address, and port 0 is known only now.
    let listener = listen(options.listen).with_context(|| format!("cannot listen on {}", options.listen))?;
    let address = listener.local_addr()?;
    let url = options.advertise_url.clone().map_or_else(|| url_of(address), Ok)?;

    // Open the keys and the database, and create what a first start needs.
    files::create_folder(&data_dir)?;
    let keys = Keys::open(&state.keys_dir()?)?;
    let tls = Tls::start(&options.tls, &keys, &[host_of(&url), host_of(&url_of(address)?)])?;
    let store = keys.open_store(options.retention.store_options(database, keys.encryption.ring()?)).await?;
    let webhook_addresses =
        bcs_mesos::AddressPolicy { allow: options.webhook_allow, deny: options.webhook_deny };
    let mut mesos_options = bcs_mesos::Options {
        webhook_addresses,
        event_lifetime: options.event_ttl,
        memory_for_objects: plan.for_objects,
        ..Default::default()
    };
    if let Some(test) = &test {
        mesos_options.service_range = test.service_range;
        mesos_options.runs_controllers = test.runs_controllers;
        mesos_options.has_kubelets = false;
    }
    let grants = mesos_options.grants.clone();
    let mesos = Mesos::new(store.clone(), mesos_options, capacity.clone());
    let timers = registry::Timers::with_grace(options.database_grace);
    let replicas = Trust::from_file(&keys.authority_file)
        .with_context(|| format!("cannot use {}", keys.authority_file.display()))?
        .client_config(None);
    let registry =
        Registry::open(store.clone(), mesos.clone(), options.cluster_token_file, replicas, timers).await?;
    grants.get_or_init(|| Box::new(RegisteredGrants::new(&registry)));
    let administrator = registry::seed(&registry).await.context("cannot create the first records")?;
    // RBAC judges every caller of a test control plane, so the default roles cannot wait for the first to ask for them.
    if test.is_some() {
        let cluster = registry.records()?.cluster(FIRST_CLUSTER)?.context("the test cluster is missing")?;
        cluster.driver.ask(Method::GET, "/apis/rbac.authorization.k8s.io/v1/clusterroles/view", None).await?;
    }
    let authenticator = Authenticator::start(keys.signing.clone(), &options.oidc)?;

    // Leave the administrator's settings for kubectl and bcs-client in the data directory.
    let token = authenticator.signer().issue(&administrator)?;
    let authority_file = options.tls.authority_file(&keys);
    let welcome = Welcome { data_dir: &data_dir, url: url.as_str().trim_end_matches('/'), authority_file };
    welcome.write_files(&token)?;

    // Put the pipeline together, and start the background work.
    let audit = Audit::start(&options.audit, &data_dir)?;
    let closing = CancellationToken::new();
    let gateway = Arc::new(Gateway {
        authenticator,
        fleets: Fleets::new(registry.clone(), options.fleets, closing.clone()),
        console: HostedConsole {
            console: Default::default(),
            authority_file: authority_file.map(Into::into),
        },
        definition_names: Default::default(),
        registry,
        limits: Limits::new(options.limits, capacity.clone()),
        audit: audit.clone(),
        metrics: Metrics::new(store.clone(), mesos.clone()),
        replica_address: options.replica_address,
        is_test_cluster: test.is_some(),
        draining: false.into(),
        closing,
    });
    gateway.registry.start_following(&gateway.closing);
    let agents = tokio::spawn(gateway.registry.agents().clone().run(gateway.closing.clone()));
    let recordings =
        tokio::spawn(registry::record_clusters(gateway.registry.clone(), capacity, gateway.closing.clone()));
    close_on_signal(gateway.clone(), mesos, options.shutdown_delay)?;
    tracing::info!(%address, memory_budget = plan.budget, version = env!("CARGO_PKG_VERSION"), "serving");
    match options.log_format {
        _ if test.is_some() => {}
        LogFormat::Text => welcome.print(),
        LogFormat::Json => welcome.log(),
    }

    // Serve until a signal comes, and then finish what has been acknowledged.
    server::serve(listener, tls, gateway).await;
    agents.await?;
    recordings.await?;
    store.close().await;
    audit.flush();
    Ok(())
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(ACCEPT_BACKLOG)
}

fn url_of(mut address: SocketAddr) -> Result<Url> {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    Ok(format!("https://{address}").parse()?)
}

fn host_of(url: &Url) -> String {
    match url.host() {
        Some(Host::Ipv6(address)) => address.to_string(),
        _ => url.host_str().unwrap_or_default().to_owned(),
    }
}

fn close_on_signal(gateway: Arc<Gateway>, mesos: Mesos, delay: Duration) -> Result<()> {
    let asked_to_stop = process::until_asked_to_stop()?;
    tokio::spawn(async move {
        asked_to_stop.await;
        tracing::info!("shutting down");
        gateway.draining.store(true, Ordering::Relaxed);
        tokio::time::sleep(delay).await;
        gateway.closing.cancel();
        mesos.shutdown();
    });
    Ok(())
}
