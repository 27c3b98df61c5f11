//! Who is calling.
//!
//! A token's signature is checked once and remembered. Whether it has been revoked, or its key retired, is asked on
//! every request and while a stream is open. Its expiry is asked only when a request begins, as in Kubernetes.

mod impersonation;
mod oidc;
mod refusals;
mod signer;
mod test_cluster;

use std::collections::HashMap;
use std::sync::Arc;

use arc_swap::ArcSwap;
use bcs_model::gateway::{LoginOptions, Reference, issuer_in};
use bcs_model::status::{Reason, Status};
use bcs_model::user::User;
use http::{HeaderMap, header};
use jiff::Timestamp;
use parking_lot::RwLock;

pub(crate) use self::impersonation::may_impersonate;
pub(crate) use self::oidc::OidcOptions;
use self::oidc::{Identity, Issuers, PublishedKey};
use self::refusals::RefusalLog;
use self::signer::AGENT_AUDIENCE;
pub(crate) use self::signer::{AUDIENCE, Signer};
use crate::keys::SecretFile;
use crate::registry::{Asker, Records, Registry, is_admin};
use crate::support::reload;

const MAX_REMEMBERED_TOKENS: usize = 10_000;
const GROUPS_LEFT_OUT: &str = "the OIDC issuer left the groups out of the token (_claim_names), as issuers do when \
    there are too many, so no grant to a group applies: have it send fewer groups, or get a grant in your own name";
const ENROL_AGAIN: &str = "enrol the agent again, with `bcs-client cluster agent ID`";

/// The bearer of a token whose signature is good.
#[derive(Clone)]
pub(crate) struct Caller {
    pub(crate) user: Arc<User>,
    /// When the token expires, in Unix seconds.
    expires: i64,
    key: SigningKey,
    /// Whom the token is for.
    pub(crate) audiences: Vec<String>,
    origin: Origin,
}

#[derive(Clone)]
enum SigningKey {
    /// One of the gateway's, by its id.
    Own(String),
    Issuers(PublishedKey),
    /// The caller has no token.
    None,
}

/// How a token came about, which decides what revokes it.
#[derive(Clone)]
enum Origin {
    /// It is valid while its `Token` object exists.
    Issued(Reference),
    Recovery,
    /// A client certificate, or no credential at all, in a test control plane.
    TestCluster,
    /// It is valid while its `Delegation` exists. The authoriser also checks that its service account still does.
    /// A token that was issued under storage format 1 names no `Delegation`, and must work until it expires.
    Account(Option<Reference>),
    Oidc {
        issued: Option<Timestamp>,
        lacks_groups: bool,
    },
}

impl Caller {
    /// When an OIDC issuer vouched for the caller's groups.
    pub(crate) fn signed_in(&self) -> Option<Timestamp> {
        match self.origin {
            Origin::Oidc { issued, .. } => issued,
            _ => None,
        }
    }

    /// What the caller must be told with every answer, because they may have fewer rights than they expect.
    pub(crate) fn warning(&self) -> Option<&'static str> {
        match self.origin {
            Origin::Oidc { lacks_groups: true, .. } => Some(GROUPS_LEFT_OUT),
            _ => None,
        }
    }

    /// Keeps the token revocable past its expiry. Call it again and again while a stream is open.
    pub(crate) fn keep_record(&self, registry: &Arc<Registry>, records: &Records) {
        match &self.origin {
            Origin::Issued(reference) => {
                if let Some(token) = records.token(&reference.name) {
                    registry.keep_token(records, &token);
                }
            }
            Origin::Account(Some(reference)) => {
                if let Some(delegation) = records.delegation(&reference.name) {
                    registry.keep_delegation(records, &delegation);
                }
            }
            Origin::Account(None) | Origin::Recovery | Origin::TestCluster | Origin::Oidc { .. } => {}
        }
    }

    /// Whose revocation is to end a service account's token that this caller asks for.
    pub(crate) fn as_asker(&self) -> Asker<'_> {
        let name = &self.user.authenticated().name;
        match &self.origin {
            Origin::Issued(token) => Asker::User { name, token: Some(token) },
            Origin::Account(Some(delegation)) => Asker::Account(delegation),
            Origin::Account(None) | Origin::Recovery | Origin::TestCluster | Origin::Oidc { .. } => {
                Asker::User { name, token: None }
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
            _ if self.audiences == [AGENT_AUDIENCE] => ENROL_AGAIN.into(),
            Origin::Oidc { .. } => "sign in to the OIDC issuer again, as with `bcs-client login`".into(),
            Origin::Recovery => "make another with `bcs-gateway recovery-token`".into(),
            _ if is_admin(self.user.authenticated()) => {
                "another administrator can run `bcs-client token create`, \
                and whoever holds the keys `bcs-gateway recovery-token`"
                    .into()
            }
            _ => "ask an administrator for a new one, from `bcs-client token create`".into(),
        }
    }
}

/// The message is for the caller. A `cause` is only for the log: whoever sent such a token may be anybody.
#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("the request has no bearer token")]
    Missing,
    #[error("the token is not valid")]
    Invalid { cause: String },
    #[error("the token is signed by a key that is unknown or retired")]
    UnknownKey { cause: String },
    #[error("the token is signed by a key that has been retired; {next_step}")]
    RetiredKey { next_step: String },
    #[error("the OIDC issuer's token is not valid here: {0}")]
    Claims(String),
    #[error("the token has expired: it was valid until {until}; {next_step}")]
    Expired { until: Timestamp, next_step: String },
    #[error("the token has been revoked with the tokens of the user who asked for it; {next_step}")]
    AskerRevoked { next_step: String },
    #[error("the token has been revoked; {next_step}")]
    Revoked { next_step: String },
    #[error("the token is no agent's enrolment at this gateway; {ENROL_AGAIN}")]
    NoEnrolment,
    #[error("the OIDC issuer cannot be reached")]
    IssuerUnreachable,
}

impl Refusal {
    fn invalid(cause: impl ToString) -> Self {
        Self::Invalid { cause: cause.to_string() }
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
    issuers: Issuers,
    verified: RwLock<HashMap<Box<str>, Arc<Caller>>>,
    /// Two logs, so that tokens which anybody can make up do not crowd out those with a good signature.
    unsigned_refusals: RefusalLog,
    signed_refusals: RefusalLog,
}

impl Authenticator {
    pub(crate) fn start(signing: SecretFile, oidc: &OidcOptions) -> anyhow::Result<Self> {
        let signer = reload::follow("the signing keys", move || signing.read(), |keys| Signer::new(keys))?;
        Ok(Self {
            signer,
            issuers: Issuers::start(oidc)?,
            verified: RwLock::default(),
            unsigned_refusals: RefusalLog::default(),
            signed_refusals: RefusalLog::default(),
        })
    }

    pub(crate) fn signer(&self) -> Arc<Signer> {
        self.signer.load_full()
    }

    /// Whom the request's token names, if its signature is good. Call [`Self::confirm`] next, to learn whether the
    /// token is still valid.
    pub(crate) async fn identify(&self, headers: &HeaderMap) -> Result<Arc<Caller>, Status> {
        let token = bearer(headers).ok_or(Refusal::Missing)?;
        let known = self.verified.read().get(token).cloned();
        if let Some(caller) = known {
            if let SigningKey::Issuers(key) = &caller.key
                && !key.is_still_published()
            {
                // The last answer may have come from a replica of the issuer that lags behind.
                Box::pin(key.ask_issuer_again()).await;
            }
            return Ok(caller);
        }
        // Boxed, so that every request's future need not have room for a call to the issuer.
        let caller = Arc::new(
            Box::pin(self.verify(token, &[AUDIENCE])).await.inspect_err(|refusal| self.log(refusal))?,
        );
        let mut verified = self.verified.write();
        if verified.len() >= MAX_REMEMBERED_TOKENS {
            verified.clear();
        }
        verified.insert(token.into(), caller.clone());
        Ok(caller)
    }

    /// The agent whose enrolment the request carries, if its signature is good. Call [`Self::confirm`] next.
    pub(crate) async fn identify_agent(&self, headers: &HeaderMap) -> Result<Caller, Status> {
        let token = bearer(headers).ok_or(Refusal::Missing)?;
        match self.verify(token, &[AGENT_AUDIENCE]).await.inspect_err(|refusal| self.log(refusal)) {
            // A service account's token can be asked for with any audience, so the origin counts too.
            Ok(caller) if matches!(caller.origin, Origin::Issued(_)) => Ok(caller),
            _ => Err(Refusal::NoEnrolment.into()),
        }
    }

    /// What the names of each issuer's users and groups start with, before a colon.
    pub(crate) fn issuer_names(&self) -> Vec<&str> {
        self.issuers.names().collect()
    }

    pub(crate) fn login_options(&self) -> LoginOptions {
        self.issuers.login_options()
    }

    /// Whom a token names that somebody else has been sent, if it is valid and is for one of `audiences`.
    pub(crate) async fn review(
        &self,
        token: &str,
        audiences: &[&str],
        records: &Records,
    ) -> Result<Caller, Status> {
        let caller = self.verify(token, audiences).await?;
        self.confirm(&caller, records)?;
        Ok(caller)
    }

    fn log(&self, refusal: &Refusal) {
        match refusal {
            Refusal::Invalid { cause } | Refusal::UnknownKey { cause } => self.unsigned_refusals.write(cause),
            Refusal::Claims(cause) => self.signed_refusals.write(cause),
            other => self.unsigned_refusals.write(&other.to_string()),
        }
    }

    /// Logs a refusal of [`Self::confirm`] that has become final.
    pub(crate) fn log_refusal(&self, caller: &Caller, refusal: &Status) {
        if refusal.reason == Reason::Unauthorized {
            self.signed_refusals.write(&format!("user {:?}: {}", caller.user.name, refusal.message));
        }
    }

    /// The token must be for one of `audiences`.
    async fn verify(&self, token: &str, audiences: &[&str]) -> Result<Caller, Refusal> {
        if let Ok(header) = jsonwebtoken::decode_header(token)
            && header.alg == signer::ALGORITHM
        {
            return self.verify_own(header.kid.unwrap_or_default(), token, audiences);
        }
        if self.issuers.is_empty() || !audiences.contains(&AUDIENCE) {
            return Err(Refusal::invalid("the gateway did not issue it, and has no --oidc-issuer-url"));
        }
        let (Identity { user, issued, expires, lacks_groups }, key) = self.issuers.verify(token).await?;
        let origin = Origin::Oidc { issued, lacks_groups };
        Ok(Caller {
            user: Arc::new(user),
            expires,
            key: SigningKey::Issuers(key),
            audiences: vec![AUDIENCE.into()],
            origin,
        })
    }

    fn verify_own(&self, key_id: String, token: &str, audiences: &[&str]) -> Result<Caller, Refusal> {
        let claims = self.signer.load().verify(&key_id, token, audiences)?;
        // A release without named issuers may have issued a token for a name that is now an issuer's.
        let issuers = self.issuer_names();
        let is_an_issuers = |name: &String| issuer_in(name).is_some_and(|prefix| issuers.contains(&prefix));
        if is_an_issuers(&claims.sub) || claims.groups.iter().any(is_an_issuers) {
            return Err(Refusal::invalid(
                "the gateway issued it for a name that now belongs to an OIDC issuer",
            ));
        }
        let named =
            User { name: claims.sub, groups: claims.groups, only_cluster: claims.cluster, ..User::default() };
        let (user, origin) = match (claims.account, claims.token) {
            (Some(account), _) => (account.into_user(), Origin::Account(claims.delegation)),
            (None, Some(name)) => (named, Origin::Issued(Reference { name, uid: claims.jti })),
            (None, None) => (named, Origin::Recovery),
        };
        Ok(Caller {
            user: Arc::new(user),
            expires: claims.exp,
            key: SigningKey::Own(key_id),
            audiences: claims.aud,
            origin,
        })
    }

    /// Whether the token may begin a request.
    pub(crate) fn confirm(&self, caller: &Caller, records: &Records) -> Result<(), Status> {
        if Timestamp::now().as_second() >= caller.expires {
            let until = Timestamp::from_second(caller.expires).unwrap_or_default();
            return Err(Refusal::Expired { until, next_step: caller.how_to_renew() }.into());
        }
        self.confirm_not_revoked(caller, records)
    }

    /// Whether a request that the token has begun may go on.
    pub(crate) fn confirm_not_revoked(&self, caller: &Caller, records: &Records) -> Result<(), Status> {
        let is_key_current = match &caller.key {
            SigningKey::Own(id) => self.signer.load().has_key(id),
            SigningKey::Issuers(key) => key.is_still_published(),
            SigningKey::None => true,
        };
        if !is_key_current {
            return Err(Refusal::RetiredKey { next_step: caller.how_to_renew() }.into());
        }
        // A record of the same name with another uid was created later, and does not bring the token back.
        if let Origin::Issued(Reference { name, uid }) = &caller.origin
            && records.token(name).is_none_or(|token| token.metadata.uid != *uid)
        {
            return Err(Refusal::Revoked { next_step: caller.how_to_renew() }.into());
        }
        if let Origin::Account(Some(Reference { name, uid })) = &caller.origin
            && records.delegation(name).is_none_or(|delegation| delegation.metadata.uid != *uid)
        {
            return Err(Refusal::AskerRevoked { next_step: caller.how_to_renew() }.into());
        }
        Ok(())
    }
}

pub(crate) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") { Some(token.trim()) } else { None }
}
