//! Fetches an OpenID Connect issuer's documents.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use serde::de::DeserializeOwned;

use crate::files;

const FETCH_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct IssuerClient(reqwest::Client);

impl IssuerClient {
    /// Trusts only the authorities in `ca_file`, or the system's if there is no file.
    pub(super) fn new(ca_file: Option<&Path>) -> Result<Self> {
        let mut client = reqwest::Client::builder().https_only(true).timeout(FETCH_TIMEOUT);
        if let Some(file) = ca_file {
            client =
                client.tls_certs_only(reqwest::Certificate::from_pem_bundle(files::read(file)?.as_bytes())?);
        }
        Ok(Self(client.build()?))
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, url: &str) -> Result<T> {
        Ok(self.0.get(url).send().await?.error_for_status()?.json().await?)
    }
}
