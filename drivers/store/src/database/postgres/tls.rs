//! TLS to Postgres, as libpq's `sslmode` and its files describe it.
//!
//! sqlx's own TLS cannot do that. It trusts the system's roots besides `sslrootcert`, so `verify-ca` would accept
//! any web site's certificate, and it refuses the certificates that the Postgres manual has users make. It also
//! takes no stream or TLS settings from its caller. So the handshake is made here, and sqlx reaches the encrypted
//! stream through a Unix socket within this process.

use std::net::SocketAddr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs, io};

use bcs_net::LibpqVerifier;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, SupportedProtocolVersion, version};
use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, PgConnection};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UnixListener};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

use super::connector::HostError;
use super::parameters::{Parameters, invalid};
use crate::Error;

/// The message with which a client asks Postgres for TLS: its length, and a code.
const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f];

/// libpq's `sslmode`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

/// The TLS parameters. Their files are read for each connection, so a renewed certificate needs no restart.
pub(super) struct Tls {
    pub(super) mode: Mode,
    sslrootcert: Option<String>,
    sslcert: Option<PathBuf>,
    sslkey: Option<PathBuf>,
    sends_certificate: bool,
    sends_host_name: bool,
    versions: Vec<&'static SupportedProtocolVersion>,
}

impl Tls {
    pub(super) fn new(parameters: &Parameters) -> Result<Self, Error> {
        let uses_system_roots = parameters.get("sslrootcert") == Some("system");
        let mode = match parameters.get("sslmode") {
            Some("verify-full") => Mode::VerifyFull,
            None if uses_system_roots => Mode::VerifyFull,
            Some(_) if uses_system_roots => {
                return Err(invalid(
                    "sslrootcert=system needs sslmode=verify-full, since anyone can get a certificate from those authorities",
                ));
            }
            Some("verify-ca") => Mode::VerifyCa,
            Some("require") => Mode::Require,
            Some("allow") => Mode::Allow,
            Some("disable") => Mode::Disable,
            _ => Mode::Prefer,
        };
        let mut versions = Vec::new();
        if parameters.get("ssl_max_protocol_version") != Some("TLSv1.2") {
            versions.push(&version::TLS13);
        }
        if parameters.get("ssl_min_protocol_version") != Some("TLSv1.3") {
            versions.push(&version::TLS12);
        }
        if versions.is_empty() {
            return Err(invalid("ssl_min_protocol_version is above ssl_max_protocol_version"));
        }
        Ok(Self {
            mode,
            sslrootcert: parameters.get("sslrootcert").map(str::to_owned),
            sslcert: parameters.get("sslcert").map(PathBuf::from),
            sslkey: parameters.get("sslkey").map(PathBuf::from),
            sends_certificate: parameters.get("sslcertmode") != Some("disable"),
            sends_host_name: parameters.get("sslsni") != Some("0"),
            versions,
        })
    }

    fn client_config(&self, host: &str) -> Result<ClientConfig, String> {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let verifier = LibpqVerifier {
            authorities: self.authorities()?,
            host: (self.mode == Mode::VerifyFull).then(|| host.to_owned()),
            algorithms: provider.signature_verification_algorithms,
        };
        let identity = self.identity(&provider)?;
        let builder = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&self.versions)
            .map_err(|error| error.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match identity {
            Some(identity) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))),
            None => builder.with_no_client_auth(),
        };
        config.enable_sni = self.sends_host_name;
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(config)
    }

    /// The certificates to check the server's against. As in libpq, a root file turns the check on in any mode.
    fn authorities(&self) -> Result<Option<Vec<CertificateDer<'static>>>, String> {
        let system = || rustls_native_certs::load_native_certs().certs;
        let authorities = match (self.sslrootcert.as_deref(), default_file("root.crt"), self.mode) {
            (Some("system"), ..) | (None, None, Mode::VerifyFull) => system(),
            (Some(file), ..) => certificates("sslrootcert", Path::new(file))?,
            (None, Some(file), _) => certificates("~/.postgresql/root.crt", &file)?,
            (None, None, Mode::VerifyCa) => {
                return Err(
                    "sslmode=verify-ca needs sslrootcert=FILE; for the system's authorities, use verify-full"
                        .into(),
                );
            }
            (None, None, _) => return Ok(None),
        };
        if default_file("root.crl").is_some() {
            return Err(
                "the gateway cannot honour the revocation list ~/.postgresql/root.crl: remove it".into()
            );
        }
        Ok(Some(authorities))
    }

    /// The client's certificate and key, if it has them.
    fn identity(&self, provider: &CryptoProvider) -> Result<Option<CertifiedKey>, String> {
        if !self.sends_certificate {
            return Ok(None);
        }
        let chain = match (&self.sslcert, default_file("postgresql.crt")) {
            (Some(file), _) => certificates("sslcert", file)?,
            (None, Some(file)) => certificates("~/.postgresql/postgresql.crt", &file)?,
            (None, None) => return Ok(None),
        };
        let file = self.sslkey.clone().or_else(|| default_file("postgresql.key"));
        let file = file.ok_or("the client's certificate has no key: add sslkey=FILE")?;
        let metadata = fs::metadata(&file).map_err(|error| format!("cannot read sslkey: {error}"))?;
        // A key that root owns may be shared with the gateway through its group.
        let forbidden = if metadata.uid() == 0 { 0o037 } else { 0o077 };
        if metadata.mode() & forbidden != 0 {
            return Err("others can read sslkey: give it mode 0600, or 0640 if root owns it".into());
        }
        let key = PrivateKeyDer::from_pem_file(&file)
            .map_err(|error| format!("cannot read sslkey, which must be PEM and not encrypted: {error}"))?;
        let key = provider
            .key_provider
            .load_private_key(key)
            .map_err(|error| format!("cannot use sslkey: {error}"))?;
        Ok(Some(CertifiedKey::new(chain, key)))
    }
}

/// One of the files that libpq reads without being told to, if it exists.
fn default_file(name: &str) -> Option<PathBuf> {
    Some(env::home_dir()?.join(".postgresql").join(name)).filter(|file| file.exists())
}

fn certificates(parameter: &str, file: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    match CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => Err(format!("{parameter} holds no certificate in PEM")),
        Ok(found) => Ok(found),
        Err(error) => Err(format!("cannot read {parameter}: {error}")),
    }
}

/// Logs in over TLS. `host` is the name that the URL gave for `address`.
pub(super) async fn connect(
    tls: &Arc<Tls>,
    address: SocketAddr,
    host: &str,
    options: &PgConnectOptions,
) -> Result<PgConnection, HostError> {
    let stream = handshake(tls.clone(), address, host.to_owned()).await?;

    // The leading zero makes it an abstract socket, which needs no writable folder and leaves no file.
    let folder = format!("\0bcs-{}", Uuid::new_v4().simple());
    let listener = UnixListener::bind(format!("{folder}/.s.PGSQL.{}", options.get_port()))?;
    let relay = AbortOnDropHandle::new(tokio::spawn(relay(listener, stream)));
    match options.clone().socket(&folder).connect().await {
        Ok(connection) => {
            relay.detach();
            Ok(connection)
        }
        // sqlx saw only that its socket closed. The relay knows why, such as a refusal of our certificate.
        Err(sqlx::Error::Io(closed)) => match tokio::time::timeout(Duration::from_secs(1), relay).await {
            Ok(Ok(Err(cause))) => Err(HostError::Tls(format!("TLS failed: {cause}"))),
            _ => Err(closed.into()),
        },
        Err(error) => Err(error.into()),
    }
}

async fn handshake(
    tls: Arc<Tls>,
    address: SocketAddr,
    host: String,
) -> Result<TlsStream<TcpStream>, HostError> {
    let mut socket = TcpStream::connect(address).await?;
    socket.set_nodelay(true)?;
    socket.write_all(&SSL_REQUEST).await?;
    // Exactly one byte is read, so nothing that was sent in the clear can pass for encrypted.
    match socket.read_u8().await? {
        b'S' => {}
        b'N' => return Err(HostError::NoTls),
        _ => return Err(io::Error::other("it is too busy to answer, or is not Postgres").into()),
    }
    // This name is only announced. The verifier compares the host itself, by libpq's rules.
    let announced = ServerName::try_from(host.clone()).unwrap_or(address.ip().into());
    let config =
        tokio::task::spawn_blocking(move || tls.client_config(&host)).await.map_err(io::Error::other)?;
    let connector = TlsConnector::from(Arc::new(config.map_err(HostError::Tls)?));
    connector.connect(announced, socket).await.map_err(|error| HostError::Tls(explain(&error)))
}

fn explain(error: &io::Error) -> String {
    let Some(rustls::Error::InvalidCertificate(problem)) =
        error.get_ref().and_then(|inner| inner.downcast_ref())
    else {
        return format!("TLS failed: {error}");
    };
    match problem {
        CertificateError::UnknownIssuer | CertificateError::BadSignature => {
            "its certificate is not from a trusted authority: set sslrootcert to a file with the root that signed it".into()
        }
        CertificateError::NotValidForName => {
            "its certificate is for another host, which sslmode=verify-full refuses: use a name that it holds".into()
        }
        problem => format!("its certificate must be replaced: {problem}"),
    }
}

/// Carries one connection's bytes between sqlx and the server, until either side closes.
async fn relay(listener: UnixListener, mut server: TlsStream<TcpStream>) -> io::Result<()> {
    // Any process on this machine can reach an abstract socket, and would log in with our certificate.
    let mut client = loop {
        let (client, _) = listener.accept().await?;
        if client.peer_cred()?.pid() == Some(std::process::id().cast_signed()) {
            break client;
        }
    };
    drop(listener);

    let (mut from_client, mut to_client) = client.split();
    let (mut from_server, mut to_server) = tokio::io::split(&mut server);
    // `copy_bidirectional` would wait for both sides to close, and a server that has vanished never does.
    tokio::select! {
        biased;
        answers = tokio::io::copy(&mut from_server, &mut to_client) => return answers.map(drop),
        statements = tokio::io::copy(&mut from_client, &mut to_server) => statements?,
    };
    tokio::time::timeout(Duration::from_secs(1), to_server.shutdown()).await?
}
