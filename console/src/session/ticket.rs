//! The text in a session's cookie or in a sign-in link.
//!
//! A ticket names a stored session, and is also the key that encrypts it. The gateway keeps no ticket, so neither the
//! database nor a backup gives anybody a session or the token in it.

use std::fmt::{self, Display};

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use aws_lc_rs::digest::Digest;
use axum::body::Bytes;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bcs_client::login::random_text;
use bcs_model::status::{Reason, Status};
use bcs_model::user::User;
use jiff::{SignedDuration, Timestamp};

use crate::digest::{digest_of, fingerprint};
use crate::host::SessionKey;

/// What a ticket is for. One sort never works as the other.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Cookie,
    Link,
}

impl Purpose {
    pub(super) fn lifetime(self) -> SignedDuration {
        match self {
            Self::Cookie => SignedDuration::from_hours(24),
            Self::Link => SignedDuration::from_mins(1),
        }
    }
}

#[derive(Clone)]
pub(super) struct Ticket {
    purpose: Purpose,
    owner: String,
    expires: Timestamp,
    secret: String,
}

impl Ticket {
    pub(super) fn new(purpose: Purpose, user: &User) -> Result<Self, Status> {
        let (name, cluster) = user.identity();
        let owner = fingerprint(&[name, cluster.unwrap_or_default()]);
        let secret = random_text().map_err(|_| cannot_encrypt())?;
        Ok(Self { purpose, owner, expires: Timestamp::now() + purpose.lifetime(), secret })
    }

    pub(super) fn parse(purpose: Purpose, text: &str) -> Option<Self> {
        let [owner, expires, secret] = Vec::from_iter(text.splitn(3, '.')).try_into().ok()?;
        let expires = Timestamp::from_second(expires.parse().ok()?).ok()?;
        Some(Self { purpose, owner: owner.into(), expires, secret: secret.into() })
    }

    pub(super) fn key(&self) -> SessionKey {
        let id = BASE64_URL_SAFE_NO_PAD.encode(self.derive("id"));
        SessionKey { owner: self.owner.clone(), expires: self.expires, id }
    }

    /// The value that the session's forms carry. A page may show it, since it does not give the ticket away.
    pub(super) fn form_token(&self) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(self.derive("form"))
    }

    pub(super) fn seal(&self, mut content: Vec<u8>) -> Result<Bytes, Status> {
        let nonce =
            self.cipher().and_then(|key| key.seal_in_place_append_tag(Aad::empty(), &mut content).ok());
        Ok([&nonce.ok_or_else(cannot_encrypt)?.as_ref()[..], &content].concat().into())
    }

    pub(super) fn open(&self, sealed: &[u8]) -> Option<Vec<u8>> {
        let (nonce, content) = sealed.split_at_checked(NONCE_LEN)?;
        let nonce = Nonce::try_assume_unique_for_key(nonce).ok()?;
        Some(self.cipher()?.open_in_place(nonce, Aad::empty(), &mut content.to_vec()).ok()?.to_vec())
    }

    fn cipher(&self) -> Option<RandomizedNonceKey> {
        RandomizedNonceKey::new(&AES_256_GCM, self.derive("key").as_ref()).ok()
    }

    fn derive(&self, usage: &str) -> Digest {
        let purpose = match self.purpose {
            Purpose::Cookie => "cookie",
            Purpose::Link => "link",
        };
        digest_of(&[purpose, usage, &self.secret])
    }
}

impl Display for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.owner, self.expires.as_second(), self.secret)
    }
}

fn cannot_encrypt() -> Status {
    Status::new(Reason::InternalError, "the gateway cannot encrypt the session")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_ticket_for_the_same_purpose_opens_a_session() {
        let ticket = Ticket::new(Purpose::Link, &User::default()).unwrap();
        let sealed = ticket.seal(b"token".to_vec()).unwrap();
        let read_as = |purpose| Ticket::parse(purpose, &ticket.to_string()).unwrap();
        assert_eq!(read_as(Purpose::Link).open(&sealed).unwrap(), b"token");
        assert_eq!(read_as(Purpose::Cookie).open(&sealed), None);
        assert_eq!(Ticket::new(Purpose::Link, &User::default()).unwrap().open(&sealed), None);
    }
}
