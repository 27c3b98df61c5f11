//! The authorization code flow with PKCE (RFC 7636), wherever the browser comes back to.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, ensure};
use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bcs_model::jwt;
use serde::{Deserialize, Serialize};
use url::Url;

use super::issuer::{Issuer, Refusal, Tokens, https_url};

/// What must be kept while the browser is at the issuer.
#[derive(Serialize, Deserialize)]
pub struct CodeFlow {
    redirect_uri: String,
    state: String,
    nonce: String,
    verifier: String,
}

impl CodeFlow {
    /// Returns the flow, and the issuer's page that the user must open.
    pub fn begin(issuer: &Issuer, redirect_uri: String) -> Result<(Self, Url)> {
        let endpoint = issuer.endpoints.authorization_endpoint.as_ref();
        let mut url = https_url(endpoint.context("the issuer has no page to sign in at: use a token")?)?;
        let [state, nonce, verifier] = [random_text()?, random_text()?, random_text()?];
        let scope = issuer.scope();
        url.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", &issuer.settings.client_id),
            ("redirect_uri", &redirect_uri),
            ("scope", &scope),
            ("state", &state),
            ("nonce", &nonce),
            ("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes()))),
            ("code_challenge_method", "S256"),
        ]);
        // OpenID Connect gives a refresh token only with the user's express consent.
        if scope.split(' ').any(|scope| scope == "offline_access") {
            url.query_pairs_mut().append_pair("prompt", "consent");
        }
        Ok((Self { redirect_uri, state, nonce, verifier }, url))
    }

    /// Whether a browser that has come back with these parameters ends this very flow.
    pub fn is_answered_by(&self, parameters: &HashMap<String, String>) -> bool {
        parameters.get("state") == Some(&self.state)
    }

    /// Trades the code in those parameters for tokens.
    pub async fn finish(self, issuer: &Issuer, mut answer: HashMap<String, String>) -> Result<Tokens> {
        ensure!(self.is_answered_by(&answer), "the issuer's answer is for another login");
        if let Some(error) = answer.remove("error") {
            return Err(Refusal {
                error,
                error_description: answer.remove("error_description").unwrap_or_default(),
            }
            .into());
        }
        let form = [
            ("grant_type", "authorization_code"),
            ("code", answer.get("code").context("the browser came back without a code")?),
            ("redirect_uri", &self.redirect_uri),
            ("code_verifier", &self.verifier),
        ];
        let tokens = issuer.ask_for_tokens(&form).await?;
        ensure!(
            jwt::unverified_claims(&tokens.id_token)["nonce"] == self.nonce,
            "the issuer's token is for another login"
        );
        Ok(tokens)
    }
}

/// 256 random bits, in a form that can stand in a URL or a cookie.
pub fn random_text() -> Result<String> {
    let mut bytes = [0; 32];
    aws_lc_rs::rand::fill(&mut bytes).map_err(|_| anyhow!("the system gave no random bytes"))?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
}
