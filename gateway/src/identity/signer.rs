//! The gateway's own tokens: JWTs under HMAC-SHA-256, since nobody else has to verify them.

use anyhow::{Context, Result};
use bcs_model::gateway::{Reference, Token};
use bcs_model::rbac::{Account, TokenRequest};
use jiff::{SignedDuration, Timestamp};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Refusal;
use crate::keys::{Secret, fingerprint};
use crate::registry::ADMINS;

pub(super) const ALGORITHM: Algorithm = Algorithm::HS256;
pub(crate) const AUDIENCE: &str = "bcs-gateway";
/// The audience of an enrolment. No route but that of tunnels takes it.
pub(super) const AGENT_AUDIENCE: &str = "bcs-gateway-agent";
const RECOVERY_USER: &str = "bcs:recovery";
const RECOVERY_LIFETIME: SignedDuration = SignedDuration::from_mins(15);

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Claims {
    pub(super) aud: Vec<String>,
    pub(super) sub: String,
    pub(super) groups: Vec<String>,
    iat: i64,
    pub(super) exp: i64,
    /// The uid of the `Token` object, so that a new object of the same name revives nothing.
    pub(super) jti: Uuid,
    /// That object's name. A recovery token has no object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) token: Option<String>,
    /// The one cluster that a person's token is valid for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) cluster: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) account: Option<Account>,
    /// An account's token ends with this `Delegation`. One from before they were recorded has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) delegation: Option<Reference>,
}

struct Key {
    id: String,
    encoding: EncodingKey,
    decoding: DecodingKey,
}

/// The signing keys, newest first.
pub(crate) struct Signer(Vec<Key>);

impl Signer {
    pub(crate) fn new(secrets: &[Secret]) -> Result<Self> {
        let key = |secret: &Secret| {
            Ok(Key {
                id: fingerprint(secret),
                encoding: EncodingKey::from_secret(secret)?,
                decoding: DecodingKey::from_secret(secret)?,
            })
        };
        secrets.iter().map(key).collect::<Result<_>>().map(Self)
    }

    /// The bearer token of a `Token` object. The same object and key always give the same text.
    pub(crate) fn issue(&self, token: &Token) -> Result<String> {
        self.sign(&Claims {
            aud: vec![if token.spec.agent { AGENT_AUDIENCE } else { AUDIENCE }.into()],
            sub: token.spec.user.clone(),
            groups: token.spec.groups.clone(),
            iat: token.metadata.creation_timestamp.as_second(),
            exp: token.expires().as_second(),
            jti: token.metadata.uid,
            token: Some(token.metadata.name.clone()),
            cluster: token.spec.cluster.as_deref().map(str::to_ascii_lowercase),
            ..Claims::default()
        })
    }

    /// Needs no database, and so cannot be revoked on its own: hence its short life.
    pub(crate) fn issue_for_recovery(&self) -> Result<String> {
        let now = Timestamp::now().as_second();
        self.sign(&Claims {
            aud: vec![AUDIENCE.into()],
            sub: RECOVERY_USER.into(),
            groups: vec![ADMINS.into()],
            iat: now,
            exp: now + RECOVERY_LIFETIME.as_secs(),
            jti: Uuid::new_v4(),
            ..Claims::default()
        })
    }

    /// The token is for the gateway, unless the request names other audiences.
    pub(crate) fn issue_for_account(
        &self,
        request: &mut TokenRequest,
        delegation: Reference,
    ) -> Result<String> {
        if request.audiences.is_empty() {
            request.audiences.push(AUDIENCE.into());
        }
        self.sign(&Claims {
            aud: request.audiences.clone(),
            sub: request.account.user_name(),
            iat: request.issued.as_second(),
            exp: request.expires().as_second(),
            jti: Uuid::new_v4(),
            account: Some(request.account.clone()),
            delegation: Some(delegation),
            ..Claims::default()
        })
    }

    fn sign(&self, claims: &Claims) -> Result<String> {
        let key = self.0.first().context("there is no signing key")?;
        let header = Header { kid: Some(key.id.clone()), ..Header::new(ALGORITHM) };
        Ok(jsonwebtoken::encode(&header, claims, &key.encoding)?)
    }

    pub(super) fn has_key(&self, id: &str) -> bool {
        self.0.iter().any(|key| key.id == id)
    }

    /// The token must be for one of `audiences`.
    pub(super) fn verify(&self, key_id: &str, token: &str, audiences: &[&str]) -> Result<Claims, Refusal> {
        let key = self.0.iter().find(|key| key.id == key_id).ok_or_else(|| Refusal::UnknownKey {
            cause: format!(
                "it is signed with HS256, and the gateway has no signing key with the id {key_id:?}"
            ),
        })?;
        let mut validation = Validation::new(ALGORITHM);
        validation.set_audience(audiences);
        // `Authenticator::confirm` checks the expiry on every request.
        validation.validate_exp = false;
        match jsonwebtoken::decode(token, &key.decoding, &validation) {
            Ok(decoded) => Ok(decoded.claims),
            Err(error) if *error.kind() == ErrorKind::InvalidAudience => {
                Err(Refusal::invalid("the gateway issued it for another audience"))
            }
            Err(_) => {
                Err(Refusal::invalid("it names a signing key of the gateway's, but is not as it was issued"))
            }
        }
    }
}
