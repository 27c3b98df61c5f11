//! Who is calling.
//!
//! A token's signature is checked once and remembered. Whether it still stands, which expiry,
//! revocation and a retired key can change, is asked on every request and while a stream is open.

mod oidc;
mod signer;

use std::collections::HashMap;
use std::sync::Arc;

use arc_swap::ArcSwap;
use bcs_model::status::{Reason, Status};
use bcs_model::user::User;
use http::{HeaderMap, header};
use jiff::Timestamp;
use parking_lot::RwLock;

use self::oidc::{Oidc, Verified};
pub(crate) use self::oidc::{OidcOptions, PREFIX as OIDC_PREFIX};
pub(crate) use self::signer::Signer;
use crate::keys::SecretFile;
use crate::registry::kinds::Reference;
use crate::registry::{Asker, Records};
use crate::{access, reload};

const MAX_REMEMBERED_TOKENS: usize = 10_000;

/// The bearer of a token whose signature is good.
pub(crate) struct Caller {
    pub(crate) user: Arc<User>,
    /// In Unix seconds.
    expires: i64,
    key_id: String,
    origin: Origin,
}

enum Origin {
    /// Stands while its `Token` object does.
    Issued(Reference),
    Recovery,
    /// Stands while its `Delegation` does, and its service account, which only that account's cluster can tell.
    /// A token that was issued under storage format 1 names no `Delegation`, and must work until it expires.
    Account(Option<Reference>),
    Oidc {
        issued: Option<Timestamp>,
    },
}

impl Caller {
    /// When an OIDC issuer vouched for the caller's groups.
    pub(crate) fn signed_in(&self) -> Option<Timestamp> {
        match self.origin {
            Origin::Oidc { issued } => issued,
            _ => None,
        }
    }

    /// Whose revocation is to end a service account's token that this caller asks for.
    pub(crate) fn as_asker(&self) -> Asker<'_> {
        match &self.origin {
            Origin::Issued(token) => Asker::User { name: &self.user.name, token: Some(token) },
            Origin::Account(Some(delegation)) => Asker::Account(delegation),
            Origin::Account(None) | Origin::Recovery | Origin::Oidc { .. } => {
                Asker::User { name: &self.user.name, token: None }
            }
        }
    }

    fn how_to_renew(&self) -> String {
        if let Some(account) = &self.user.account {
            return format!(
                "get a new one with `kubectl create token {} -n {}`",
                account.name, account.namespace
            );
        }
        match self.origin {
            Origin::Oidc { .. } => "sign in to the OIDC issuer again".into(),
            Origin::Recovery => "make another with `bcs-gateway recovery-token`".into(),
            _ if access::is_admin(&self.user) => "another administrator can run `bcs-client token create`, \
                and whoever holds the keys `bcs-gateway recovery-token`"
                .into(),
            _ => "ask an administrator for a new one, from `bcs-client token create`".into(),
        }
    }
}

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("the request has no bearer token")]
    Missing,
    #[error("the token is not valid")]
    Invalid,
    #[error("the token is signed by a key that is unknown or retired")]
    UnknownKey,
    #[error("the token has expired: it was valid until {until}; {next_step}")]
    Expired { until: Timestamp, next_step: String },
    #[error("the token has been revoked with the tokens of the user who asked for it; {next_step}")]
    AskerRevoked { next_step: String },
    #[error("the token has been revoked; {next_step}")]
    Revoked { next_step: String },
    #[error("the OIDC issuer cannot be reached")]
    IssuerUnreachable,
}

impl From<jsonwebtoken::errors::Error> for Refusal {
    fn from(_: jsonwebtoken::errors::Error) -> Self {
        Self::Invalid
    }
}

impl From<Refusal> for Status {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::IssuerUnreachable => Status::new(Reason::ServiceUnavailable, refusal.to_string()),
            _ => Status::new(Reason::Unauthorized, format!("Unauthorized: {refusal}")),
        }
    }
}

pub(crate) struct Authenticator {
    signer: Arc<ArcSwap<Signer>>,
    oidc: Option<Arc<Oidc>>,
    verified: RwLock<HashMap<Box<str>, Arc<Caller>>>,
}

impl Authenticator {
    pub(crate) fn start(signing: SecretFile, oidc: &OidcOptions) -> anyhow::Result<Self> {
        let signer = reload::follow("the signing keys", move || signing.read(), |keys| Signer::new(keys))?;
        Ok(Self { signer, oidc: Oidc::start(oidc)?, verified: RwLock::default() })
    }

    pub(crate) fn signer(&self) -> Arc<Signer> {
        self.signer.load_full()
    }

    /// Who signed for the request. [`Self::confirm`] says whether that still counts.
    pub(crate) async fn identify(&self, headers: &HeaderMap) -> Result<Arc<Caller>, Status> {
        let token = bearer(headers).ok_or(Refusal::Missing)?;
        if let Some(caller) = self.verified.read().get(token) {
            return Ok(caller.clone());
        }
        // Boxed, so that every request's future need not have room for a call to the issuer.
        let caller = Arc::new(Box::pin(self.verify(token)).await?);
        let mut verified = self.verified.write();
        if verified.len() >= MAX_REMEMBERED_TOKENS {
            verified.clear();
        }
        verified.insert(token.into(), caller.clone());
        Ok(caller)
    }

    async fn verify(&self, token: &str) -> Result<Caller, Refusal> {
        let header = jsonwebtoken::decode_header(token)?;
        let key_id = header.kid.clone().unwrap_or_default();
        if header.alg != signer::ALGORITHM {
            let oidc = self.oidc.as_ref().ok_or(Refusal::Invalid)?;
            let Verified { user, issued, expires } = oidc.verify(&header, token).await?;
            return Ok(Caller { user: Arc::new(user), expires, key_id, origin: Origin::Oidc { issued } });
        }
        let claims = self.signer.load().verify(&key_id, token)?;
        let named = User { name: claims.sub, groups: claims.groups, account: None };
        let (user, origin) = match (claims.account, claims.token) {
            (Some(account), _) => (account.into_user(), Origin::Account(claims.delegation)),
            (None, Some(name)) => (named, Origin::Issued(Reference { name, uid: claims.jti })),
            (None, None) => (named, Origin::Recovery),
        };
        Ok(Caller { user: Arc::new(user), expires: claims.exp, key_id, origin })
    }

    pub(crate) fn confirm(&self, caller: &Caller, records: &Records) -> Result<(), Status> {
        let key_stands = match caller.origin {
            Origin::Oidc { .. } => self.oidc.as_ref().is_some_and(|oidc| oidc.has_key(&caller.key_id)),
            _ => self.signer.load().has_key(&caller.key_id),
        };
        let refusal = match &caller.origin {
            _ if !key_stands => Refusal::UnknownKey,
            _ if Timestamp::now().as_second() >= caller.expires => Refusal::Expired {
                until: Timestamp::from_second(caller.expires).unwrap_or_default(),
                next_step: caller.how_to_renew(),
            },
            Origin::Issued(Reference { name, uid })
                if records.token(name).is_none_or(|token| token.metadata.uid != *uid) =>
            {
                Refusal::Revoked { next_step: caller.how_to_renew() }
            }
            Origin::Account(Some(Reference { name, uid }))
                if records.delegation(name).is_none_or(|delegation| delegation.metadata.uid != *uid) =>
            {
                Refusal::AskerRevoked { next_step: caller.how_to_renew() }
            }
            _ => return Ok(()),
        };
        Err(refusal.into())
    }
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}
