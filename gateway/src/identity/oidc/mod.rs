//! ID tokens from OpenID Connect issuers.

mod claims;
mod client;
mod key_set;
mod keys;
mod settings;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use bcs_model::gateway::{LoginIssuer, LoginOptions};
use bcs_model::json::ValueExt;
use bcs_net::Trust;
use serde_json::Value;

pub(super) use self::claims::Identity;
use self::client::IssuerClient;
use self::key_set::KeySet;
use self::keys::{Algorithm, PublicKey};
pub(crate) use self::settings::OidcOptions;
use self::settings::Settings;
use super::Refusal;

/// All the issuers that the gateway trusts.
pub(super) struct Issuers(Vec<Arc<Issuer>>);

struct Issuer {
    settings: Settings,
    keys: KeySet,
    /// The certificates of its `ca_file`, as PEM in base64.
    authority: Option<String>,
}

/// The key that has signed a token, with the issuer that published it.
#[derive(Clone)]
pub(super) struct PublishedKey {
    issuer: Arc<Issuer>,
    key: PublicKey,
}

/// A JWT taken apart. Nothing in it has been checked.
struct Unverified<'a> {
    header: Value,
    claims: Value,
    /// The text that the signature covers.
    message: &'a str,
    signature: Vec<u8>,
}

impl<'a> Unverified<'a> {
    fn parse(token: &'a str) -> Option<Self> {
        let decode = |part| BASE64_URL_SAFE_NO_PAD.decode(part).ok();
        let (message, signature) = token.rsplit_once('.')?;
        let (header, claims) = message.split_once('.')?;
        Some(Self {
            header: serde_json::from_slice(&decode(header)?).ok()?,
            claims: serde_json::from_slice(&decode(claims)?).ok()?,
            message,
            signature: decode(signature)?,
        })
    }

    fn key_id(&self) -> &str {
        self.header.str_at(&["kid"])
    }
}

impl Issuers {
    pub(super) fn start(options: &OidcOptions) -> Result<Self> {
        options.issuers()?.into_iter().map(Issuer::start).collect::<Result<_>>().map(Self)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|issuer| issuer.settings.name.as_str())
    }

    pub(super) fn login_options(&self) -> LoginOptions {
        let offered = self.0.iter().filter(|issuer| issuer.settings.is_for_login);
        LoginOptions { issuers: offered.map(|issuer| issuer.for_login()).collect() }
    }

    /// Returns whom the token names, and the key that signed it. Only the issuer that it names is asked.
    pub(super) async fn verify(&self, token: &str) -> Result<(Identity, PublishedKey), Refusal> {
        let token = Unverified::parse(token).ok_or_else(|| Refusal::invalid("it is not a signed JWT"))?;
        let Some(issuer) = self.0.iter().find(|issuer| claims::is_from(&token.claims, &issuer.settings.url))
        else {
            let known = self.0.iter().map(|issuer| &issuer.settings);
            let known = Vec::from_iter(
                known.map(|known| format!("{} is {:?}", known.name_of("issuer-url"), known.url)),
            );
            let named = token.claims.str_at(&["iss"]);
            return Err(Refusal::invalid(format!("its issuer is {named:?}, and {}", known.join(", and "))));
        };
        let (identity, key) = issuer.verify(&token).await?;
        Ok((identity, PublishedKey { issuer: issuer.clone(), key }))
    }
}

impl PublishedKey {
    /// Whether the issuer still publishes this key, under any id.
    pub(super) fn is_still_published(&self) -> bool {
        self.issuer.keys.current().is_some_and(|keys| keys.iter().any(|published| published.key == self.key))
    }

    /// Waits until the issuer has been asked for its keys again.
    pub(super) async fn ask_issuer_again(&self) {
        self.issuer.keys.refresh().await;
    }
}

impl Issuer {
    fn start(settings: Settings) -> Result<Arc<Self>> {
        let mut trust = Trust::System;
        if let Some(file) = &settings.ca_file {
            let unusable = || format!("cannot use {} {}", settings.name_of("ca-file"), file.display());
            trust = Trust::from_file(file).with_context(unusable)?;
        }
        // The file itself is not served, since it may hold a key too.
        let authority = trust.to_pem().map(|pem| BASE64_STANDARD.encode(pem));
        let keys = KeySet::follow(settings.url.clone(), IssuerClient::new(trust));
        Ok(Arc::new(Self { settings, keys, authority }))
    }

    fn for_login(&self) -> LoginIssuer {
        let settings = &self.settings;
        LoginIssuer {
            name: settings.name.clone(),
            url: settings.url.clone(),
            client_id: settings.audience.clone(),
            public_client_secret: settings.public_client_secret.clone(),
            scopes: settings.scopes.clone(),
            certificate_authority_data: self.authority.clone(),
        }
    }

    async fn verify(&self, token: &Unverified<'_>) -> Result<(Identity, PublicKey), Refusal> {
        let algorithm = self.algorithm_of(token).map_err(Refusal::invalid)?;
        let key = match self.find_signer(token, algorithm) {
            Ok(key) => key,
            // The issuer may have a new key, and may have given it an old key's id.
            Err(_) => {
                self.keys.refresh().await;
                self.find_signer(token, algorithm)?
            }
        };
        let identity = claims::identity(&token.claims, &self.settings);
        Ok((identity.map_err(|cause| Refusal::Claims(cause.to_string()))?, key))
    }

    /// Refuses what no key of the issuer's could make good, so that it causes no call to the issuer.
    fn algorithm_of(&self, token: &Unverified) -> Result<Algorithm> {
        ensure!(token.header["crit"].is_null(), "its header names extensions in \"crit\"");
        let name = token.header.str_at(&["alg"]);
        let allowed = self.settings.algorithms.iter().find(|algorithm| algorithm.name == name);
        let lacking =
            || format!("its algorithm is {name:?}, which {} lacks", self.settings.name_of("algorithms"));
        allowed.copied().with_context(lacking)
    }

    /// Tries each key that has the token's key id, or every key if the token names none.
    fn find_signer(&self, token: &Unverified, algorithm: Algorithm) -> Result<PublicKey, Refusal> {
        let keys = self.keys.current().ok_or(Refusal::IssuerUnreachable)?;
        let id = token.key_id();
        let candidates = Vec::from_iter(keys.iter().filter(|published| id.is_empty() || published.id == id));
        if candidates.is_empty() {
            return Err(Refusal::UnknownKey {
                cause: format!("the OIDC issuer has no usable key with the id {id:?}"),
            });
        }
        for published in candidates {
            if published.key.has_signed(token.message.as_bytes(), &token.signature, algorithm) {
                return Ok(published.key.clone());
            }
        }
        Err(Refusal::invalid(format!(
            "no key of the OIDC issuer's fits its signature (its key id is {id:?})"
        )))
    }
}
