//! Stands in for kube-apiserver: a gateway with one Mesos-style cluster, in a temporary folder.

use std::env;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::{CommandFactory, FromArgMatches};
use ipnet::Ipv4Net;

use super::flags::Flags;
use crate::program::cli::{Cli, LogFormat};
use crate::program::logging;
use crate::program::start::{self, TestCluster};

/// Turns on garbage collection and the emptying of deleted namespaces.
const COLLECT: &str = "BCS_ENVTEST_COLLECT";

/// The flags that envtest passes by default, and that ask for what holds here anyway. `None` stands for any value.
const AS_IT_IS: [(&str, Option<&str>); 9] = [
    ("allow-privileged", Some("true")),
    ("authorization-mode", Some("RBAC")),
    ("disable-admission-plugins", Some("ServiceAccount")),
    ("etcd-servers", None),
    ("insecure-bind-address", None),
    ("insecure-port", Some("0")),
    ("service-account-issuer", None),
    ("service-account-key-file", None),
    ("service-account-signing-key-file", None),
];

pub(super) fn run(mut flags: Flags) -> Result<()> {
    let certificates = PathBuf::from(flags.take("cert-dir").context("--cert-dir is missing")?);
    let port = flags
        .take("secure-port")
        .and_then(|port| port.parse().ok())
        .context("--secure-port must be a port")?;
    let address = SocketAddr::new(loopback(&flags.take("bind-address").unwrap_or_default())?, port);
    let chain = flags.take("tls-cert-file").map_or_else(|| certificates.join("apiserver.crt"), PathBuf::from);
    let key =
        flags.take("tls-private-key-file").map_or_else(|| certificates.join("apiserver.key"), PathBuf::from);
    let client_ca_file = flags.take("client-ca-file").map(PathBuf::from);
    let test = TestCluster {
        service_range: service_range(flags.take("service-cluster-ip-range"))?,
        runs_controllers: collects()?,
    };

    // envtest removes its folder of certificates even if it has had to kill this process.
    let data = tempfile::tempdir_in(&certificates)
        .with_context(|| format!("cannot create a folder in {}", certificates.display()))?;
    let Cli { state, mut serve, .. } = settings(address, data.path(), &chain, &key)?;
    serve.tls.client_ca_file = client_ca_file;
    logging::start(LogFormat::Text, serve.log.clone());
    for (name, value) in flags.remaining() {
        if !AS_IT_IS.iter().any(|(known, only)| *known == name && only.is_none_or(|only| only == value)) {
            tracing::warn!(
                "--{name}={value} has no effect: this is bcs-gateway, standing in for kube-apiserver"
            );
        }
    }
    tokio::runtime::Runtime::new()?.block_on(start::serve(&state, serve, Some(test)))
}

/// The gateway's settings. Its variables are not read: `BCS_DATABASE_URL` must not point a test at real data.
fn settings(address: SocketAddr, data: &Path, chain: &Path, key: &Path) -> Result<Cli> {
    let arguments = [
        "bcs-gateway".to_owned(),
        format!("--listen={address}"),
        format!("--data-dir={}", data.display()),
        format!("--tls-cert-file={}", chain.display()),
        format!("--tls-key-file={}", key.display()),
    ];
    Ok(Cli::from_arg_matches(
        &Cli::command().mut_args(|flag| flag.env(None)).try_get_matches_from(arguments)?,
    )?)
}

/// Where to listen for a host that a test names. Only this machine may reach a test control plane.
pub(super) fn loopback(host: &str) -> Result<IpAddr> {
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) if address.is_loopback() => Ok(address),
        Ok(address) if address.is_unspecified() => Ok(Ipv4Addr::LOCALHOST.into()),
        Err(_) if host.is_empty() || host == "localhost" => Ok(Ipv4Addr::LOCALHOST.into()),
        _ => bail!("a test control plane listens on loopback only, and not on {host}"),
    }
}

fn service_range(ranges: Option<String>) -> Result<Ipv4Net> {
    let ranges = ranges.unwrap_or_else(|| "10.0.0.0/24".into());
    let range = ranges.split(',').find_map(|range| range.parse::<Ipv4Net>().ok());
    let range =
        range.with_context(|| format!("--service-cluster-ip-range={ranges} must hold an IPv4 range"))?;
    ensure!(range.prefix_len() <= 29, "--service-cluster-ip-range={ranges} must hold at least 8 addresses");
    Ok(range.trunc())
}

fn collects() -> Result<bool> {
    match env::var(COLLECT).unwrap_or_default().as_str() {
        "true" | "1" => Ok(true),
        "false" | "0" | "" => Ok(false),
        other => bail!("{COLLECT} must be true or false, and is {other:?}"),
    }
}
