//! Where a cluster is and how the gateway proves itself there, under a kubeconfig's names.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Uri;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::Deserialize;

/// An API server's address and identity.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Endpoint {
    /// An `https` URL, which may have a path.
    pub server: String,
    /// PEM in base64. When empty, the system's roots are trusted.
    pub certificate_authority_data: String,
    /// The name to expect in the server's certificate, if not the URL's host.
    pub tls_server_name: String,
    /// Accept any certificate.
    #[serde(rename = "insecureSkipTLSVerify")]
    pub insecure_skip_tls_verify: bool,
    /// Act as each caller, so that the cluster's own RBAC and audit apply too.
    pub impersonate: bool,
}

/// The gateway's credential on a cluster. It has no `Debug`, so that it cannot reach a log.
#[derive(Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Credentials {
    /// A bearer token.
    pub token: String,
    /// PEM in base64.
    pub client_certificate_data: String,
    /// PEM in base64.
    pub client_key_data: String,
    /// A file that holds a token and is read again as it changes. No request can set it.
    #[serde(skip)]
    pub token_file: Option<PathBuf>,
}

/// Settings that can never work. The messages quote no value, and a retry makes no sense.
#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    /// [`Endpoint::server`] is malformed.
    #[error("must be an https:// URL without a user, query or fragment")]
    Server,
    /// [`Endpoint::certificate_authority_data`] is malformed.
    #[error("must be PEM certificates, encoded in base64")]
    Authority,
    /// [`Endpoint::tls_server_name`] is malformed.
    #[error("must be a DNS name or an IP address")]
    ServerName,
    /// [`Credentials::token`] cannot be sent.
    #[error("must be one line of text")]
    Token,
    /// The client certificate or its key is missing or malformed, or they are no pair.
    #[error("clientCertificateData and clientKeyData must be a certificate and its key, as PEM in base64")]
    ClientCertificate,
}

impl Endpoint {
    /// All that decides who receives the gateway's credentials, as one text. It is stored, so its form must stay.
    pub fn server_identity(&self) -> String {
        let Self {
            server,
            certificate_authority_data,
            tls_server_name,
            insecure_skip_tls_verify,
            impersonate: _,
        } = self;
        format!("{server}\n{tls_server_name}\n{insecure_skip_tls_verify}\n{certificate_authority_data}")
    }

    pub(crate) fn server_url(&self) -> Result<Uri, SettingsError> {
        let is_plain = !self.server.contains(['@', '?', '#']);
        let url = self.server.parse::<Uri>().ok();
        url.filter(|url| is_plain && url.scheme_str() == Some("https")).ok_or(SettingsError::Server)
    }

    fn roots(&self) -> Result<Option<Vec<Vec<u8>>>, SettingsError> {
        if self.certificate_authority_data.is_empty() {
            return Ok(None);
        }
        let pem = BASE64_STANDARD.decode(&self.certificate_authority_data).unwrap_or_default();
        let roots: Result<Vec<_>, _> =
            CertificateDer::pem_slice_iter(&pem).map(|root| root.map(|der| der.to_vec())).collect();
        roots.ok().filter(|roots| !roots.is_empty()).map(Some).ok_or(SettingsError::Authority)
    }

    pub(crate) fn tls(&self, credentials: &Credentials) -> Result<rustls::ClientConfig, SettingsError> {
        use kube::client::ConfigExt;

        let mut config = kube::Config::new(self.server_url()?);
        config.accept_invalid_certs = self.insecure_skip_tls_verify;
        config.root_cert = if self.insecure_skip_tls_verify { Some(Vec::new()) } else { self.roots()? };
        let anonymous = config.rustls_client_config().map_err(|_| SettingsError::Authority)?;
        if credentials.client_certificate_data.is_empty() && credentials.client_key_data.is_empty() {
            return Ok(anonymous);
        }
        config.auth_info.client_certificate_data = Some(credentials.client_certificate_data.clone());
        config.auth_info.client_key_data = Some(credentials.client_key_data.clone().into());
        config.rustls_client_config().map_err(|_| SettingsError::ClientCertificate)
    }
}
