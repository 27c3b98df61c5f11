//! Signing in with a browser on any machine: the device flow (RFC 8628).

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;
use tokio::time::{sleep, timeout};

use super::issuer::{Issuer, Refusal, Tokens, read};

/// The standard's pause between polls, which is also what an issuer's `slow_down` adds to it.
const USUAL_PAUSE_SECONDS: u64 = 5;

/// A login that waits for the user to enter a code.
#[derive(Deserialize)]
pub(crate) struct DeviceFlow {
    pub(crate) user_code: String,
    /// Google spells it in the second way.
    #[serde(alias = "verification_url")]
    verification_uri: String,
    verification_uri_complete: Option<String>,
    device_code: String,
    expires_in: u64,
    interval: Option<u64>,
}

impl DeviceFlow {
    pub(crate) async fn begin(issuer: &Issuer) -> Result<Self> {
        let endpoint = issuer.endpoints.device_authorization_endpoint.as_ref();
        let url =
            endpoint.context("the issuer has no device flow: leave out --device, or use --with-token")?;
        read(issuer.post(url, &[("scope", &issuer.scope())]).await?).await
    }

    /// The issuer's page that the user must open.
    pub(crate) fn url(&self) -> &str {
        self.verification_uri_complete.as_ref().unwrap_or(&self.verification_uri)
    }

    pub(crate) async fn finish(self, issuer: &Issuer) -> Result<Tokens> {
        let expired = |_| anyhow!("the code has expired: log in again");
        timeout(Duration::from_secs(self.expires_in), self.poll(issuer)).await.map_err(expired)?
    }

    async fn poll(&self, issuer: &Issuer) -> Result<Tokens> {
        let form = [
            ("grant_type", "urn:ietf:params:oauth:grant-type:device_code"),
            ("device_code", &self.device_code),
        ];
        let mut pause = self.interval.unwrap_or(USUAL_PAUSE_SECONDS).max(1);
        loop {
            sleep(Duration::from_secs(pause)).await;
            let error = match issuer.ask_for_tokens(&form).await {
                Ok(tokens) => return Ok(tokens),
                Err(error) => error,
            };
            match error.downcast_ref::<Refusal>().map(|refusal| refusal.error.as_str()) {
                Some("authorization_pending") => {}
                Some("slow_down") => pause += USUAL_PAUSE_SECONDS,
                _ => return Err(error),
            }
        }
    }
}
