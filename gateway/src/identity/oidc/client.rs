//! Fetches an OpenID Connect issuer's documents.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use bcs_net::{GATEWAY_USER_AGENT, Proxy, Trust};
use rustls::ClientConfig;
use serde::de::DeserializeOwned;
use url::Url;

const FETCH_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct IssuerClient {
    tls: ClientConfig,
}

impl IssuerClient {
    pub(super) fn new(trust: Trust) -> Self {
        Self { tls: trust.client_config(None) }
    }

    /// Fetches are minutes apart and may go to different hosts, so each has its own connection and choice of proxy.
    pub(super) async fn get<T: DeserializeOwned>(&self, url: &str) -> Result<T> {
        let url = Url::parse(url).with_context(|| format!("{url:?} is not a URL"))?;
        let proxy = Proxy::from_environment(&url)?;
        let route = match &proxy {
            Some(proxy) => format!("{url} through the proxy {}", proxy.address()),
            None => url.to_string(),
        };
        let client = bcs_net::client(self.tls.clone(), GATEWAY_USER_AGENT, proxy);
        let request = client.timeout(FETCH_TIMEOUT).build()?.get(url);
        let response =
            request.send().await.map_err(|error| anyhow!("{route}: {}", bcs_net::explain(&error)))?;
        Ok(response.error_for_status()?.json().await?)
    }
}
