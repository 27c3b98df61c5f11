//! The TLS settings for Postgres, as libpq's `sslmode` and its files describe them.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

use bcs_net::LibpqVerifier;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, SupportedProtocolVersion, version};

use super::parameters::{Parameters, invalid};
use crate::Error;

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

    pub(super) fn client_config(&self, host: &str) -> Result<ClientConfig, String> {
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
        Err(error) => Err(format!("cannot read {parameter} at {}: {error}", file.display())),
    }
}
