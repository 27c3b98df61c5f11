//! Certificates, and an HTTPS server for what a test must play itself, such as a webhook.

use std::net::Ipv4Addr;
use std::sync::Arc;

use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

/// A certificate authority.
#[derive(Debug)]
pub struct Authority(CertifiedIssuer<'static, KeyPair>);

/// A certificate and its key, in PEM.
#[derive(Clone, Debug)]
pub struct Identity {
    /// The certificate.
    pub certificate: String,
    /// Its private key.
    pub key: String,
}

impl Identity {
    /// A server's certificate that is its own authority, as `openssl req -x509` makes them.
    pub fn self_signed(name: &str, last_year: i32) -> Self {
        let mut params = CertificateParams::new([name.to_owned()]).expect("a valid host name");
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.not_after = rcgen::date_time_ymd(last_year, 12, 31);
        let key = KeyPair::generate().expect("generate a key");
        Self {
            certificate: params.self_signed(&key).expect("sign a certificate").pem(),
            key: key.serialize_pem(),
        }
    }

    /// Presents the whole chain as it is, even one that rustls would refuse to.
    pub(crate) fn acceptor(&self) -> TlsAcceptor {
        let chain = CertificateDer::pem_slice_iter(self.certificate.as_bytes()).collect::<Result<_, _>>();
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes()).expect("PEM");
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let key = provider.key_provider.load_private_key(key).expect("a usable key");
        let own = SingleCertAndKey::from(CertifiedKey::new(chain.expect("PEM"), key));
        let config =
            rustls::ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let config = config.expect("a provider with TLS").with_no_client_auth();
        TlsAcceptor::from(Arc::new(config.with_cert_resolver(Arc::new(own))))
    }
}

impl Default for Authority {
    fn default() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "test authority");
        let key = KeyPair::generate().expect("generate a key");
        Self(CertifiedIssuer::self_signed(params, key).expect("sign the authority"))
    }
}

impl Authority {
    /// Its certificate in PEM.
    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// A server's identity for these host names and addresses.
    pub fn server(&self, names: &[&str]) -> Identity {
        let names: Vec<String> = names.iter().map(ToString::to_string).collect();
        self.sign(CertificateParams::new(names).expect("valid host names"))
    }

    /// A client's identity, as Kubernetes reads one.
    pub fn client(&self, user: &str, group: &str) -> Identity {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, user);
        params.distinguished_name.push(DnType::OrganizationName, group);
        self.sign(params)
    }

    fn sign(&self, params: CertificateParams) -> Identity {
        let key = KeyPair::generate().expect("generate a key");
        let certificate = params.signed_by(&key, &self.0).expect("sign a certificate").pem();
        Identity { certificate, key: key.serialize_pem() }
    }
}

/// Answers the gateway's checks of a cluster's health ahead of `routes`. They come at any moment, so a stand-in that
/// counts or awaits requests must not see them.
pub fn passing_health_checks(routes: axum::Router) -> axum::Router {
    let definition = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/checks.gateway.bcs.io";
    let answer = axum::routing::get(async || "{}");
    axum::Router::new().route(definition, answer.clone()).route("/version", answer).fallback_service(routes)
}

/// Serves routes over TLS on loopback until it is dropped.
#[derive(Debug)]
pub struct HttpsServer {
    /// Such as `https://127.0.0.1:4321`.
    pub url: String,
    /// The port alone.
    pub port: u16,
    /// The PEM certificate that a caller must trust.
    pub ca: String,
    _task: JoinSet<()>,
}

impl HttpsServer {
    /// Starts with a certificate for `127.0.0.1` and for `other_names`.
    pub async fn start(routes: axum::Router, other_names: &[&str]) -> Self {
        let authority = Authority::default();
        let identity = authority.server(&[&["127.0.0.1"], other_names].concat());
        Self::presenting(routes, &identity, &authority.pem()).await
    }

    /// Starts with this certificate, which `ca` vouches for.
    pub async fn presenting(routes: axum::Router, identity: &Identity, ca: &str) -> Self {
        Self::listen(Ipv4Addr::LOCALHOST, routes, identity, ca).await
    }

    /// Starts on another loopback address than `127.0.0.1`, with a certificate for it.
    pub async fn start_at(address: Ipv4Addr, routes: axum::Router) -> Self {
        assert!(address.is_loopback(), "{address} is not a loopback address");
        let authority = Authority::default();
        let identity = authority.server(&[&address.to_string()]);
        Self::listen(address, routes, &identity, &authority.pem()).await
    }

    async fn listen(address: Ipv4Addr, routes: axum::Router, identity: &Identity, ca: &str) -> Self {
        let acceptor = identity.acceptor();
        let listener = TcpListener::bind((address, 0)).await.expect("listen on loopback");
        let port = listener.local_addr().expect("a bound address").port();
        let mut task = JoinSet::new();
        task.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                let handshake = acceptor.accept(socket);
                let service = TowerToHyperService::new(routes.clone());
                connections.spawn(async move {
                    let stream = TokioIo::new(handshake.await.ok()?);
                    let server = auto::Builder::new(TokioExecutor::new());
                    server.serve_connection_with_upgrades(stream, service).await.ok()
                });
            }
        });
        Self { url: format!("https://{address}:{port}"), port, ca: ca.into(), _task: task }
    }
}
