//! Sessions. One holds the token that its visitor signed in with, and is worth no more than that token: the gateway
//! checks it on every request, so the session ends with it.
//!
//! They are in the database, and not in the cookie, so that signing out ends one for good, a link works only once, and
//! an issuer's token of any length fits.

mod cookies;
mod ticket;

use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::body::Bytes;
use axum::response::Response;
use bcs_client::login::{Saved, is_refusal};
use bcs_model::jwt;
use bcs_model::status::{Reason, Status};
use bcs_model::user::User;
use http::HeaderMap;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::json;

pub(crate) use self::cookies::Cookie;
pub use self::cookies::remove_cookies;
use self::ticket::{Purpose, Ticket};
use crate::host::Host;

const COOKIE: Cookie = Cookie("session");
/// Longer than a renewal's calls to the issuer can take.
const RENEWAL_TIME: SignedDuration = SignedDuration::from_secs(35);
const RENEWAL_POLL: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub(crate) struct Session {
    ticket: Ticket,
    content: Content,
    /// The content as it is stored.
    sealed: Bytes,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Content {
    login: Saved,
    /// Until this time one request is renewing the token. An issuer may end a login whose refresh token comes twice.
    renewing_until: Option<Timestamp>,
}

impl Session {
    /// Begins a session, and gives the response its cookie.
    pub(crate) async fn begin(
        host: &dyn Host,
        user: &User,
        login: Saved,
        response: Response,
    ) -> Result<Response, Status> {
        let ticket = store(host, Purpose::Cookie, user, login).await?;
        Ok(COOKIE.set(response, &ticket.to_string(), Purpose::Cookie.lifetime()))
    }

    /// Returns the code of a new link.
    pub(crate) async fn make_link(host: &dyn Host, user: &User, login: Saved) -> Result<String, Status> {
        Ok(store(host, Purpose::Link, user, login).await?.to_string())
    }

    /// Uses a link up. Returns its login, unless it is unknown, has expired or has been used.
    pub(crate) async fn redeem_link(host: &dyn Host, code: &str) -> Result<Option<Saved>, Status> {
        let Some(ticket) = Ticket::parse(Purpose::Link, code) else { return Ok(None) };
        let Some(link) = Self::load(host, ticket).await else { return Ok(None) };
        let is_first = host.replace_session(&link.ticket.key(), &link.sealed, None).await?;
        Ok(if is_first { Some(link.content.login) } else { None })
    }

    /// Whether a link is of another user than this session.
    pub(crate) fn would_change_user(&self, code: &str) -> bool {
        Ticket::parse(Purpose::Link, code).is_some_and(|link| link.key().owner != self.ticket.key().owner)
    }

    /// The session that a request's cookie names, if there is one.
    pub(crate) async fn of(host: &dyn Host, headers: &HeaderMap) -> Option<Self> {
        Self::load(host, Ticket::parse(Purpose::Cookie, COOKIE.read(headers)?)?).await
    }

    async fn load(host: &dyn Host, ticket: Ticket) -> Option<Self> {
        let sealed = host.session(&ticket.key()).await?;
        let content = serde_json::from_slice(&ticket.open(&sealed)?).ok()?;
        Some(Self { ticket, content, sealed })
    }

    pub(crate) fn token(&self) -> &str {
        &self.content.login.token
    }

    pub(crate) fn form_token(&self) -> String {
        self.ticket.form_token()
    }

    pub(crate) fn is_own_form_token(&self, token: &str) -> bool {
        verify_slices_are_equal(token.as_bytes(), self.form_token().as_bytes()).is_ok()
    }

    /// The session with an issuer's token renewed, if that is due. It is `None` if the session has ended meanwhile.
    pub(crate) async fn kept_fresh(mut self, host: &Arc<dyn Host>) -> Result<Option<Self>, Status> {
        while (self.content.login.is_due() || self.has_expired()) && self.content.login.can_be_renewed() {
            let now = Timestamp::now();
            if self.content.renewing_until.is_some_and(|until| until > now) {
                if !self.has_expired() {
                    break;
                }
                tokio::time::sleep(RENEWAL_POLL).await;
            } else if self.save(&**host, Some(now + RENEWAL_TIME)).await? {
                // The new refresh token must be saved even if the browser leaves, so this is a task of its own.
                return tokio::spawn(self.renew(host.clone())).await.unwrap_or(Ok(None));
            }
            let Some(latest) = Self::load(&**host, self.ticket).await else { return Ok(None) };
            self = latest;
        }
        Ok(Some(self))
    }

    /// Whether the gateway would refuse the token as too old, now or within the moment that a page takes.
    fn has_expired(&self) -> bool {
        let expires = jwt::time(&jwt::unverified_claims(self.token()), "exp");
        expires.is_some_and(|time| time <= Timestamp::now() + SignedDuration::from_secs(1))
    }

    async fn renew(mut self, host: Arc<dyn Host>) -> Result<Option<Self>, Status> {
        let outcome = self.content.login.renew().await;
        if !self.save(&*host, None).await? {
            return Ok(None);
        }
        // After a failure the old token serves to its end. The session then ends, unless the issuer is merely down.
        if let Err(error) = outcome {
            tracing::warn!("cannot renew the token of a session of the console: {error:#}");
            if self.has_expired() && !is_refusal(&error) {
                return Err(Status::new(
                    Reason::ServiceUnavailable,
                    format!("your token cannot be renewed for now: {error:#}"),
                ));
            }
        }
        Ok(Some(self))
    }

    /// Stores the content, unless another request has changed it. Tells whether it did.
    async fn save(&mut self, host: &dyn Host, renewing_until: Option<Timestamp>) -> Result<bool, Status> {
        self.content.renewing_until = renewing_until;
        let sealed = self.ticket.seal(json!(self.content).to_string().into())?;
        let old = std::mem::replace(&mut self.sealed, sealed.clone());
        host.replace_session(&self.ticket.key(), &old, Some(sealed)).await
    }

    /// Ends the session on every replica, and has the response clear its cookie.
    pub(crate) async fn end(mut self, host: &dyn Host, response: Response) -> Result<Response, Status> {
        while !host.replace_session(&self.ticket.key(), &self.sealed, None).await? {
            let Some(latest) = Self::load(host, self.ticket.clone()).await else { break };
            self = latest;
        }
        // The refresh token is gone with the session, so nobody can use it even if the issuer is not reached.
        tokio::spawn(async move { self.content.login.revoke().await });
        Ok(COOKIE.clear(response))
    }
}

async fn store(host: &dyn Host, purpose: Purpose, user: &User, login: Saved) -> Result<Ticket, Status> {
    let ticket = Ticket::new(purpose, user)?;
    let sealed = ticket.seal(json!(Content { login, renewing_until: None }).to_string().into())?;
    host.add_session(&ticket.key(), sealed).await?;
    Ok(ticket)
}
