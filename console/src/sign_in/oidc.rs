//! Signing in at an OIDC issuer, as the same public client that `bcs-client login` is.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::response::Response;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bcs_client::login::{CodeFlow, Issuer, Saved};
use bcs_model::gateway::LoginIssuer;
use bcs_model::status::{Reason, Status};
use jiff::SignedDuration;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::admit;
use crate::host::Host;
use crate::links::Link;
use crate::request::{Head, own_link};
use crate::response::redirect;
use crate::session::Cookie;

const COOKIE: Cookie = Cookie("sign-in");
const TIME_AT_ISSUER: SignedDuration = SignedDuration::from_mins(10);
/// Anybody can come back with a code, and each is a call to the issuer. They queue, so that none is shut out.
const CALLS_AT_ONCE: usize = 16;
const PATIENCE: Duration = Duration::from_secs(20);
const DISCOVERY_LIFETIME: Duration = Duration::from_mins(5);
/// A longer URL to return to would not fit into the cookie.
const MAX_NEXT_BYTES: usize = 2000;

pub(super) struct Oidc {
    calls: Semaphore,
    /// The issuers by name, each with the time of its discovery.
    known: Mutex<HashMap<String, (Instant, Arc<Issuer>)>>,
}

/// A sign-in that waits for the browser to come back. The browser keeps it, so any replica can finish it.
#[derive(Serialize, Deserialize)]
struct Pending {
    issuer: String,
    flow: CodeFlow,
    next: String,
}

impl Default for Oidc {
    fn default() -> Self {
        Self { calls: Semaphore::new(CALLS_AT_ONCE), known: Mutex::default() }
    }
}

impl Oidc {
    pub(super) async fn begin(&self, host: &dyn Host, head: &Head, next: &Link) -> Result<Response, Status> {
        let settings = issuer_named(host, head.query.get("issuer"))?;
        let issuer = self.discover(&settings).await?;
        let (flow, url) = CodeFlow::begin(&issuer, callback(head)?).map_err(unavailable)?;
        let mut next = next.to_string();
        if next.len() > MAX_NEXT_BYTES {
            next.clear();
        }
        let pending = json!(Pending { issuer: settings.name, flow, next }).to_string();
        Ok(COOKIE.set(redirect(url), &BASE64_URL_SAFE_NO_PAD.encode(pending), TIME_AT_ISSUER))
    }

    pub(super) async fn finish(&self, host: &dyn Host, head: &Head) -> Result<Response, Status> {
        let answer = HashMap::from_iter(head.query.pairs());
        let Some(pending) = pending_in(head).filter(|pending| pending.flow.is_answered_by(&answer)) else {
            let message = "this browser began no such sign-in at this address within the last ten minutes: sign in again";
            return Err(Status::new(Reason::Unauthorized, message));
        };
        let settings = issuer_named(host, &pending.issuer)?;
        let issuer = self.discover(&settings).await?;
        let _turn = self.turn().await?;
        let tokens = pending.flow.finish(&issuer, answer).await;
        let tokens = tokens.map_err(|error| Status::new(Reason::Unauthorized, format!("{error:#}")))?;
        let login = Saved::issued(&head.gateway_url()?, settings, tokens);
        Ok(COOKIE.clear(admit(host, head, login, &own_link(&pending.next)).await?))
    }

    async fn discover(&self, settings: &LoginIssuer) -> Result<Arc<Issuer>, Status> {
        let known = self.known.lock().get(&settings.name).cloned();
        if let Some((since, issuer)) = known
            && since.elapsed() < DISCOVERY_LIFETIME
        {
            return Ok(issuer);
        }
        let _turn = self.turn().await?;
        let issuer = Arc::new(Issuer::discover(settings.clone()).await.map_err(unavailable)?);
        self.known.lock().insert(settings.name.clone(), (Instant::now(), issuer.clone()));
        Ok(issuer)
    }

    async fn turn(&self) -> Result<SemaphorePermit<'_>, Status> {
        match tokio::time::timeout(PATIENCE, self.calls.acquire()).await {
            Ok(Ok(turn)) => Ok(turn),
            _ => {
                Err(Status::new(Reason::TooManyRequests, "too many people are signing in at once: try again"))
            }
        }
    }
}

fn pending_in(head: &Head) -> Option<Pending> {
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(COOKIE.read(&head.headers)?).ok()?).ok()
}

fn callback(head: &Head) -> Result<String, Status> {
    Ok(format!(
        "{}{}",
        head.gateway_url()?.as_str().trim_end_matches('/'),
        Link::to(&["sign-in", "callback"])
    ))
}

fn issuer_named(host: &dyn Host, name: &str) -> Result<LoginIssuer, Status> {
    let issuer = host.login_options().issuers.into_iter().find(|issuer| issuer.name == name);
    issuer.ok_or_else(|| Status::new(Reason::NotFound, "the gateway has no such issuer to sign in at"))
}

fn unavailable(error: anyhow::Error) -> Status {
    Status::new(Reason::ServiceUnavailable, format!("{error:#}"))
}
