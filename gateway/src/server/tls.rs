//! The certificate that the gateway presents.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use arc_swap::ArcSwap;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::danger::ClientCertVerifier;
use rustls::server::{ClientHello, ResolvesServerCert, WebPkiClientVerifier};
use rustls::sign::CertifiedKey;
use rustls::{RootCertStore, ServerConfig};
use tokio_rustls::TlsAcceptor;

use crate::drivers::REPLICA_NAME;
use crate::keys::Keys;
use crate::support::{files, reload};

#[derive(clap::Args)]
pub(crate) struct TlsOptions {
    /// A further DNS name or IP address for the generated certificate
    #[arg(long, env = "BCS_TLS_NAME", value_delimiter = ',', value_name = "NAME")]
    tls_name: Vec<String>,
    /// Serve this PEM certificate chain instead of a generated one. Reloaded when it changes
    #[arg(long, env = "BCS_TLS_CERT_FILE", requires = "tls_key_file", value_name = "FILE")]
    tls_cert_file: Option<PathBuf>,
    /// That certificate's key
    #[arg(long, env = "BCS_TLS_KEY_FILE", requires = "tls_cert_file", value_name = "FILE")]
    tls_key_file: Option<PathBuf>,
    /// That certificate's authority, for kubeconfig and bcs.conf [default: the system's]
    #[arg(long, env = "BCS_TLS_CA_FILE", requires = "tls_cert_file", value_name = "FILE")]
    tls_ca_file: Option<PathBuf>,
    /// The authority of the client certificates that a test control plane takes.
    #[arg(skip)]
    pub(crate) client_ca_file: Option<PathBuf>,
}

impl TlsOptions {
    /// What clients should trust, unless it is their system's roots.
    pub(crate) fn authority_file<'a>(&'a self, keys: &'a Keys) -> Option<&'a Path> {
        match self.tls_cert_file {
            Some(_) => self.tls_ca_file.as_deref(),
            None => Some(&keys.authority_file),
        }
    }
}

pub(crate) struct Tls(Arc<ArcSwap<ServerConfig>>);

impl Tls {
    /// A generated certificate is valid for loopback, for `hosts` and for the names in `options`.
    pub(crate) fn start(options: &TlsOptions, keys: &Keys, hosts: &[String]) -> Result<Self> {
        let for_replicas = certified(&keys.authority.issue(vec![REPLICA_NAME.into()])?)?;
        let Some((chain, key)) = options.tls_cert_file.clone().zip(options.tls_key_file.clone()) else {
            let loopback = ["localhost", "127.0.0.1", "::1"].map(String::from);
            let mut names = [&loopback, hosts, &options.tls_name].concat();
            names.sort();
            names.dedup();
            let config = configure(&keys.authority.issue(names)?, &for_replicas, None)?;
            return Ok(Self(Arc::new(ArcSwap::from_pointee(config))));
        };
        let read = move || Ok((files::read(&chain)?, files::read(&key)?));
        let clients = options.client_ca_file.as_deref().map(client_verifier).transpose()?;
        reload::follow("the TLS certificate", read, move |files| {
            configure(files, &for_replicas, clients.clone())
        })
        .map(Self)
    }

    pub(super) fn acceptor(&self) -> TlsAcceptor {
        self.0.load_full().into()
    }
}

fn client_verifier(authority: &Path) -> Result<Arc<dyn ClientCertVerifier>> {
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(files::read(authority)?.as_bytes()) {
        roots.add(certificate?)?;
    }
    let builder = WebPkiClientVerifier::builder_with_provider(
        roots.into(),
        rustls::crypto::aws_lc_rs::default_provider().into(),
    );
    builder
        .allow_unauthenticated()
        .build()
        .with_context(|| format!("{} holds no certificate", authority.display()))
}

/// Other replicas call by an address that no certificate for clients names, so they are shown one of their own.
#[derive(Debug)]
struct Certificates {
    for_clients: Arc<CertifiedKey>,
    for_replicas: Arc<CertifiedKey>,
}

impl ResolvesServerCert for Certificates {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let is_replica = hello.server_name() == Some(REPLICA_NAME);
        Some(if is_replica { &self.for_replicas } else { &self.for_clients }.clone())
    }
}

fn certified((chain, key): &(String, String)) -> Result<Arc<CertifiedKey>> {
    let chain: Result<_, _> = CertificateDer::pem_slice_iter(chain.as_bytes()).collect();
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).context("--tls-key-file holds no PEM key")?;
    let provider = rustls::crypto::aws_lc_rs::default_provider();
    let certified = CertifiedKey::from_der(chain.context("--tls-cert-file is not PEM")?, key, &provider);
    Ok(Arc::new(certified.context("--tls-cert-file and --tls-key-file are not a certificate and its key")?))
}

fn configure(
    for_clients: &(String, String),
    for_replicas: &Arc<CertifiedKey>,
    clients: Option<Arc<dyn ClientCertVerifier>>,
) -> Result<ServerConfig> {
    let certificates =
        Certificates { for_clients: certified(for_clients)?, for_replicas: for_replicas.clone() };
    let mut config =
        ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(clients.unwrap_or_else(WebPkiClientVerifier::no_client_auth))
            .with_cert_resolver(Arc::new(certificates));
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(config)
}
