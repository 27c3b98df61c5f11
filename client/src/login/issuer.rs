//! The calls that a public OAuth client makes to an OpenID Connect issuer.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use bcs_model::gateway::LoginIssuer;
use bcs_net::{Proxy, Trust};
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Method, RequestBuilder, Response, redirect};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;
use url::form_urlencoded::Serializer;

use crate::text::USER_AGENT;

const CALL_TIMEOUT: Duration = Duration::from_secs(15);
/// Asked for where the gateway names no scopes, as far as the issuer offers them.
const USUAL_SCOPES: [&str; 4] = ["profile", "email", "groups", "offline_access"];

/// An issuer whose endpoints are known.
pub struct Issuer {
    pub(super) settings: LoginIssuer,
    pub(super) endpoints: Endpoints,
}

/// The part of the issuer's discovery document that a login needs.
#[derive(Deserialize)]
pub(super) struct Endpoints {
    issuer: String,
    pub(super) authorization_endpoint: Option<String>,
    pub(super) device_authorization_endpoint: Option<String>,
    token_endpoint: Option<String>,
    revocation_endpoint: Option<String>,
    scopes_supported: Option<Vec<String>>,
}

/// What an issuer gives at the end of a flow.
#[derive(Deserialize)]
pub struct Tokens {
    #[serde(default)]
    pub(super) id_token: String,
    pub(super) refresh_token: Option<String>,
}

/// An OAuth error, as the issuer words it.
#[derive(Debug, Deserialize, thiserror::Error)]
#[error("the issuer refuses: {error}{}", if error_description.is_empty() { String::new() } else { format!(" ({error_description})") })]
pub(super) struct Refusal {
    pub(super) error: String,
    #[serde(default)]
    pub(super) error_description: String,
}

impl Issuer {
    /// Reads its discovery document.
    pub async fn discover(settings: LoginIssuer) -> Result<Self> {
        let url = format!("{}/.well-known/openid-configuration", settings.url.trim_end_matches('/'));
        let endpoints: Endpoints = read(send(request(&settings, Method::GET, &url)?).await?).await?;
        ensure!(
            endpoints.issuer == settings.url,
            "the issuer {} calls itself {:?}",
            settings.url,
            endpoints.issuer
        );
        Ok(Self { settings, endpoints })
    }

    /// The value of the parameter `scope`.
    pub(super) fn scope(&self) -> String {
        let mut scopes = vec!["openid"];
        let offered = self.endpoints.scopes_supported.as_deref();
        if self.settings.scopes.is_empty() {
            let is_offered = |scope: &&str| {
                offered.map_or(*scope != "groups", |offered| offered.iter().any(|other| other == scope))
            };
            scopes.extend(USUAL_SCOPES.into_iter().filter(is_offered));
        } else {
            scopes.extend(self.settings.scopes.iter().map(String::as_str).filter(|scope| *scope != "openid"));
        }
        scopes.join(" ")
    }

    /// The answer may lack an ID token, and still replace the refresh token.
    pub(super) async fn refresh(&self, refresh_token: &str) -> Result<Tokens> {
        self.call_token_endpoint(&[("grant_type", "refresh_token"), ("refresh_token", refresh_token)]).await
    }

    pub(super) async fn revoke(&self, refresh_token: &str) -> Result<()> {
        let Some(url) = &self.endpoints.revocation_endpoint else { return Ok(()) };
        self.post(url, &[("token", refresh_token), ("token_type_hint", "refresh_token")]).await.map(drop)
    }

    pub(super) async fn ask_for_tokens(&self, form: &[(&str, &str)]) -> Result<Tokens> {
        let tokens = self.call_token_endpoint(form).await?;
        ensure!(!tokens.id_token.is_empty(), "the issuer gave no ID token");
        Ok(tokens)
    }

    async fn call_token_endpoint(&self, form: &[(&str, &str)]) -> Result<Tokens> {
        let url = self.endpoints.token_endpoint.as_ref().context("the issuer has no token endpoint")?;
        read(self.post(url, form).await?).await
    }

    /// Sends a form, in this client's name.
    pub(super) async fn post(&self, url: &str, fields: &[(&str, &str)]) -> Result<Response> {
        let secret = self.settings.public_client_secret.as_deref().map(|secret| ("client_secret", secret));
        let fields =
            fields.iter().copied().chain([("client_id", self.settings.client_id.as_str())]).chain(secret);
        let form = Serializer::new(String::new()).extend_pairs(fields).finish();
        let request = request(&self.settings, Method::POST, url)?;
        send(request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form)).await
    }
}

/// The endpoints may be on different hosts, so each call has its own connection and choice of proxy.
fn request(settings: &LoginIssuer, method: Method, url: &str) -> Result<RequestBuilder> {
    let url = https_url(url)?;
    let trust = Trust::from_base64(settings.certificate_authority_data.as_deref().unwrap_or_default())?;
    let client = bcs_net::client(trust.client_config(None), USER_AGENT, Proxy::from_environment(&url)?);
    let client = client.timeout(CALL_TIMEOUT).redirect(redirect::Policy::none()).build()?;
    Ok(client.request(method, url).header(ACCEPT, "application/json"))
}

/// Refuses any other scheme, since such a URL gets tokens or is handed to the browser.
pub(super) fn https_url(text: &str) -> Result<Url> {
    Url::parse(text)
        .ok()
        .filter(|url| url.scheme() == "https")
        .with_context(|| format!("the issuer names {text:?}, which is no https:// URL"))
}

/// Returns a successful answer. An OAuth error becomes a [`Refusal`].
async fn send(request: RequestBuilder) -> Result<Response> {
    let response = request.send().await.map_err(|error| {
        let host = error.url().map(Url::authority).unwrap_or_default();
        anyhow!("the issuer at {host} cannot be reached: {}", bcs_net::explain(&error))
    })?;
    let code = response.status();
    if code.is_success() {
        return Ok(response);
    }
    let url = response.url().clone();
    Err(match response.json::<Refusal>().await {
        Ok(refusal) if code.is_server_error() => {
            anyhow!("the issuer answers {code} at {url}: {}", refusal.error)
        }
        Ok(refusal) => refusal.into(),
        Err(_) => anyhow!("the issuer answers {code} at {url}"),
    })
}

/// The parser's own message is left out, because it might quote a token.
pub(super) async fn read<T: DeserializeOwned>(response: Response) -> Result<T> {
    let url = response.url().clone();
    response.json().await.ok().with_context(|| format!("the issuer's answer at {url} cannot be read"))
}
