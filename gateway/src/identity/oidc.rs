//! ID tokens from an OpenID Connect issuer.

mod client;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bcs_model::user::User;
use jiff::Timestamp;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, Header, Validation};
use parking_lot::RwLock;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;

use self::client::IssuerClient;
use super::Refusal;

/// Keeps an issuer from naming one of the gateway's own users or groups, or one of Kubernetes'.
pub(crate) const PREFIX: &str = "oidc:";
const REFRESH_INTERVAL: Duration = Duration::from_secs(300);
/// Tokens with made-up key ids cannot make the gateway ask the issuer more often than this.
const MIN_FETCH_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Clone, clap::Args)]
pub(crate) struct OidcOptions {
    /// Accept ID tokens from this issuer, spelled as in their `iss` claim
    #[arg(long, env = "BCS_OIDC_ISSUER_URL", requires = "oidc_audience", value_name = "URL")]
    oidc_issuer_url: Option<String>,
    /// The audience that they must name, usually the client id
    #[arg(long, env = "BCS_OIDC_AUDIENCE", requires = "oidc_issuer_url", value_name = "NAME")]
    oidc_audience: Option<String>,
    /// The algorithms that may sign them
    #[arg(long, env = "BCS_OIDC_ALGORITHMS", default_value = "RS256,ES256", value_delimiter = ',')]
    #[arg(value_parser = asymmetric, value_name = "NAMES")]
    oidc_algorithms: Vec<Algorithm>,
    /// The claim that names the user
    #[arg(long, env = "BCS_OIDC_USERNAME_CLAIM", default_value = "sub", value_name = "CLAIM")]
    oidc_username_claim: String,
    /// The claim that lists the user's groups
    #[arg(long, env = "BCS_OIDC_GROUPS_CLAIM", default_value = "groups", value_name = "CLAIM")]
    oidc_groups_claim: String,
    /// The authority of the issuer's certificate [default: the system's]
    #[arg(long, env = "BCS_OIDC_CA_FILE", requires = "oidc_issuer_url", value_name = "FILE")]
    oidc_ca_file: Option<PathBuf>,
}

fn asymmetric(name: &str) -> Result<Algorithm> {
    let algorithm: Algorithm = name.parse()?;
    ensure!(
        algorithm.family() != AlgorithmFamily::Hmac,
        "an issuer's keys are public, so HMAC proves nothing"
    );
    Ok(algorithm)
}

pub(super) struct Oidc {
    options: OidcOptions,
    issuer: String,
    client: IssuerClient,
    /// By key id, which is empty where the issuer gives none. `None` until the issuer has answered once.
    keys: RwLock<Option<Vec<(String, DecodingKey)>>>,
    last_fetch: Mutex<Option<Instant>>,
}

/// What a token with a good signature says.
pub(super) struct Verified {
    pub(super) user: User,
    pub(super) issued: Option<Timestamp>,
    /// In Unix seconds.
    pub(super) expires: i64,
}

impl Oidc {
    /// Fetches the issuer's keys in the background: an issuer that is down does not stop the gateway.
    pub(super) fn start(options: &OidcOptions) -> Result<Option<Arc<Self>>> {
        let Some(issuer) = options.oidc_issuer_url.clone() else { return Ok(None) };
        crate::cli::https_url(&issuer).context("--oidc-issuer-url")?;
        let client = IssuerClient::new(options.oidc_ca_file.as_deref())?;
        let (keys, last_fetch) = Default::default();
        let oidc = Arc::new(Self { options: options.clone(), issuer, client, keys, last_fetch });
        let refresher = oidc.clone();
        tokio::spawn(async move {
            loop {
                refresher.refresh().await;
                tokio::time::sleep(REFRESH_INTERVAL).await;
            }
        });
        Ok(Some(oidc))
    }

    pub(super) fn has_key(&self, id: &str) -> bool {
        self.keys.read().iter().flatten().any(|(known, _)| known == id)
    }

    pub(super) async fn verify(&self, header: &Header, token: &str) -> Result<Verified, Refusal> {
        if !self.options.oidc_algorithms.contains(&header.alg) {
            return Err(Refusal::Invalid);
        }
        let key_id = header.kid.as_deref().unwrap_or_default();
        if !self.has_key(key_id) {
            self.refresh().await;
        }
        let mut validation = Validation::new(header.alg);
        validation.set_required_spec_claims(&["exp", "iss", "aud"]);
        validation.set_issuer(&[&self.issuer]);
        validation.set_audience(self.options.oidc_audience.as_slice());
        validation.validate_nbf = true;
        // `Authenticator::confirm` checks the expiry on every request.
        validation.validate_exp = false;

        let keys = self.keys.read();
        let mut keys = keys.as_ref().ok_or(Refusal::IssuerUnreachable)?.iter();
        let (_, key) = keys.find(|(id, _)| id == key_id).ok_or(Refusal::UnknownKey)?;
        let claims: Value = jsonwebtoken::decode(token, key, &validation)?.claims;
        let seconds = |claim| claims.get(claim).and_then(Value::as_f64).map(|seconds| seconds as i64);
        Ok(Verified {
            user: self.user_in(&claims).ok_or(Refusal::Invalid)?,
            issued: seconds("iat").and_then(|seconds| Timestamp::from_second(seconds).ok()),
            expires: seconds("exp").ok_or(Refusal::Invalid)?,
        })
    }

    fn user_in(&self, claims: &Value) -> Option<User> {
        let prefixed =
            |name: &Value| name.as_str().filter(|name| !name.is_empty()).map(|name| [PREFIX, name].concat());
        let claim = &self.options.oidc_username_claim;
        if claim == "email" && claims.get("email_verified").is_some_and(|verified| verified != true) {
            return None;
        }
        let groups = match claims.get(&self.options.oidc_groups_claim) {
            Some(Value::Array(groups)) => groups.iter().filter_map(prefixed).collect(),
            one => one.and_then(prefixed).into_iter().collect(),
        };
        Some(User { name: prefixed(claims.get(claim)?)?, groups, account: None })
    }

    async fn refresh(&self) {
        let mut last_fetch = self.last_fetch.lock().await;
        if last_fetch.is_some_and(|at| at.elapsed() < MIN_FETCH_INTERVAL) {
            return;
        }
        match self.fetch_keys().await {
            Ok(keys) => *self.keys.write() = Some(keys),
            Err(error) => tracing::error!("cannot fetch the OIDC issuer's keys: {error:#}"),
        }
        *last_fetch = Some(Instant::now());
    }

    async fn fetch_keys(&self) -> Result<Vec<(String, DecodingKey)>> {
        #[derive(Deserialize)]
        struct Discovery {
            issuer: String,
            jwks_uri: String,
        }
        #[derive(Deserialize)]
        struct KeySet {
            keys: Vec<Value>,
        }
        let url = format!("{}/.well-known/openid-configuration", self.issuer.trim_end_matches('/'));
        let discovery: Discovery = self.client.get(&url).await?;
        ensure!(discovery.issuer == self.issuer, "it calls itself {:?}", discovery.issuer);
        // A key of a type that we cannot use must not hide the others.
        let usable = |key| {
            let jwk: Jwk = serde_json::from_value(key).ok()?;
            Some((jwk.common.key_id.clone().unwrap_or_default(), DecodingKey::from_jwk(&jwk).ok()?))
        };
        Ok(self
            .client
            .get::<KeySet>(&discovery.jwks_uri)
            .await?
            .keys
            .into_iter()
            .filter_map(usable)
            .collect())
    }
}
