//! Where a cluster is and how the gateway proves itself there, under a kubeconfig's names.

use std::path::PathBuf;

use bcs_net::{ClientCertificate, PemError, Proxy, ProxyError, Trust};
use http::Uri;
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
    /// The proxy to go through, without a user or password. When empty, `HTTPS_PROXY` and `NO_PROXY` decide.
    #[serde(rename = "proxyURL")]
    pub proxy_url: String,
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
    /// The user at [`Endpoint::proxy_url`].
    pub proxy_username: String,
    /// That user's password.
    pub proxy_password: String,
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
    #[error("must be PEM certificates, encoded in base64: {0}")]
    Authority(PemError),
    /// [`Endpoint::tls_server_name`] is malformed.
    #[error("must be a DNS name or an IP address")]
    ServerName,
    /// [`Credentials::token`] cannot be sent.
    #[error("must be one line of text")]
    Token,
    /// The client certificate or its key is missing or malformed, or they are no pair.
    #[error(
        "clientCertificateData and clientKeyData must be a certificate and its key, as PEM in base64: {0}"
    )]
    ClientCertificate(PemError),
    /// [`Endpoint::proxy_url`] is malformed, or the gateway's `HTTPS_PROXY` is.
    #[error("{0}")]
    Proxy(#[from] ProxyError),
    /// [`Endpoint::proxy_url`] is served to every administrator, and stored in the clear.
    #[error("must hold no user or password: give them as spec.credentials.proxyUsername and proxyPassword")]
    LoginInProxyUrl,
    /// The gateway's own proxy is not the cluster's to log in to.
    #[error("must be set, since the credentials have a proxyUsername or proxyPassword")]
    LoginWithoutProxy,
}

impl Endpoint {
    /// All that decides who receives the gateway's credentials, as one text. It is stored, so its form must stay.
    pub fn server_identity(&self) -> String {
        let Self {
            server,
            certificate_authority_data,
            tls_server_name,
            insecure_skip_tls_verify,
            proxy_url,
            impersonate: _,
        } = self;
        let identity =
            format!("{server}\n{tls_server_name}\n{insecure_skip_tls_verify}\n{certificate_authority_data}");
        // No server's URL holds a space, so this cannot equal the identity of an endpoint without a proxy.
        if proxy_url.is_empty() { identity } else { format!("{proxy_url} {identity}") }
    }

    pub(crate) fn server_url(&self) -> Result<Uri, SettingsError> {
        let is_plain = !self.server.contains(['@', '?', '#']);
        let url = self.server.parse::<Uri>().ok();
        url.filter(|url| is_plain && url.scheme_str() == Some("https")).ok_or(SettingsError::Server)
    }

    pub(crate) fn tls(&self, credentials: &Credentials) -> Result<rustls::ClientConfig, SettingsError> {
        let trust = if self.insecure_skip_tls_verify {
            Trust::Anyone
        } else {
            Trust::from_base64(&self.certificate_authority_data).map_err(SettingsError::Authority)?
        };
        Ok(trust.client_config(credentials.client_certificate().map_err(SettingsError::ClientCertificate)?))
    }

    pub(crate) fn proxy(&self, credentials: &Credentials) -> Result<Option<Proxy>, SettingsError> {
        let has_login = !credentials.proxy_username.is_empty() || !credentials.proxy_password.is_empty();
        if self.proxy_url.is_empty() {
            if has_login {
                return Err(SettingsError::LoginWithoutProxy);
            }
            let server = url::Url::parse(&self.server).map_err(|_| SettingsError::Server)?;
            return Ok(Proxy::from_environment(&server)?);
        }
        let mut proxy = Proxy::parse(&self.proxy_url)?;
        if proxy.login().is_some() {
            return Err(SettingsError::LoginInProxyUrl);
        }
        if has_login {
            proxy = proxy.with_login(&credentials.proxy_username, &credentials.proxy_password)?;
        }
        Ok(Some(proxy))
    }
}

impl Credentials {
    fn client_certificate(&self) -> Result<Option<ClientCertificate>, PemError> {
        if self.client_certificate_data.is_empty() && self.client_key_data.is_empty() {
            return Ok(None);
        }
        ClientCertificate::from_base64(&self.client_certificate_data, &self.client_key_data).map(Some)
    }
}
