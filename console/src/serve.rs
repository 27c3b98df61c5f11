//! The steps of a request to the console.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody, to_bytes};
use axum::extract::Request;
use axum::response::Response;
use bcs_client::Error;
use bcs_limits::{Account, holding};
use bcs_model::status::{Reason, Status};
use http::Method;

use crate::failure::too_busy;
use crate::host::Host;
use crate::html::{FORM_TOKEN, failure_page};
use crate::request::{Head, Parameters};
use crate::session::Session;
use crate::sign_in::{self, SignIn};
use crate::turns::Turns;
use crate::visit::Visit;
use crate::{response, routes};

/// An object of the largest size, twice over, and percent-encoded.
const MAX_FORM_BYTES: usize = 12 << 20;
/// A page that only reads is given up after this long. A write is waited for.
const READ_TIMEOUT: Duration = Duration::from_secs(60);

/// What all requests to the console share.
pub struct Console {
    pages: Turns,
    /// The script's requests that wait until a page is out of date. Each open tab has one.
    waits: Turns,
    sign_in: SignIn,
}

impl Default for Console {
    fn default() -> Self {
        Self {
            pages: Turns::new(4, Duration::from_secs(15)),
            waits: Turns::new(32, Duration::ZERO),
            sign_in: SignIn::default(),
        }
    }
}

impl Console {
    /// Answers a request for [`crate::ROOT`] or any path below it.
    pub async fn serve(&self, host: Arc<dyn Host>, request: Request) -> Response {
        let (parts, body) = request.into_parts();
        let outcome = self.answer(host, Head::new(parts), body).await;
        response::with_safe_headers(outcome.unwrap_or_else(|error| failure_page(&error).for_stranger()))
    }

    async fn answer(&self, host: Arc<dyn Host>, head: Head, body: Body) -> Result<Response, Error> {
        if !matches!(head.method, Method::GET | Method::HEAD | Method::POST) {
            return Err(Status::new(Reason::MethodNotAllowed, "the console takes only GET and POST").into());
        }
        if head.is_post() && head.is_from_another_site() {
            let message = "the form was sent by another site, so nothing was done";
            return Err(Status::new(Reason::Forbidden, message).into());
        }

        // These need no session.
        match head.segments()[..] {
            ["assets", name] => return Ok(response::asset(name, head.query.get("v"))),
            ["links"] => return Ok(sign_in::make_link(&*host, &head).await),
            ["sign-in", ..] => return self.sign_in.serve(&*host, &head, body).await,
            _ => {}
        }

        // Find the session, and check its token.
        let mut session = Session::of(&*host, &head.headers).await;
        // Signing out must work while the issuer is down.
        if head.segments() != ["sign-out"]
            && let Some(found) = session
        {
            session = found.kept_fresh(&host).await?;
        }
        let Some(session) = session else { return Ok(sign_in::ask_for(&head)) };
        let caller = match host.identify(session.token()).await {
            Err(refusal) if refusal.reason == Reason::Unauthorized => {
                return Ok(session.end(&*host, sign_in::after_refusal(&*host, &head, &refusal)).await?);
            }
            caller => caller?,
        };

        let turns = if routes::is_wait_for_change(&head) { &self.waits } else { &self.pages };
        let turn = turns.take(caller.user()).await?;

        let mut form = Parameters::default();
        let mut room = None;
        if head.is_post() {
            let announced = body.size_hint().upper().map_or(MAX_FORM_BYTES, |bytes| bytes as usize);
            room = bcs_limits::take_transit(announced.min(MAX_FORM_BYTES)).map_err(too_busy)?;
            form = Parameters::read(body, MAX_FORM_BYTES).await?;
            if !session.is_own_form_token(form.get(FORM_TOKEN)) {
                return Ok(sign_in::after_form_of_another_session(&session, caller.user()));
            }
        }

        // Parsing answers, comparing and rendering can be long, so all of a page is made off the async workers.
        let is_write = routes::is_write(&head);
        let visit = Visit::new(host, caller, session, head, form)?;
        let making = async move {
            let _held = (turn, room);
            bcs_limits::aside(Box::pin(routes::answer(&visit))).await.map_err(too_busy)
        };
        Ok(if is_write { to_its_end(making).await? } else { within_limits(making).await? })
    }
}

/// A write goes on when the browser leaves, since a revert in a fleet would otherwise stop halfway.
async fn to_its_end(
    making: impl Future<Output = Result<Response, Status>> + Send + 'static,
) -> Result<Response, Status> {
    let task = match Account::current() {
        Some(account) => tokio::spawn(account.run(making)),
        None => tokio::spawn(making),
    };
    let interrupted =
        |_| Status::new(Reason::Timeout, "it was interrupted, so it may or may not have happened");
    task.await.map_err(interrupted)?
}

/// Gives up a page that takes too long. The finished page counts against its visitor's share of memory until it is sent.
async fn within_limits(making: impl Future<Output = Result<Response, Status>>) -> Result<Response, Status> {
    let too_slow =
        |_| Status::new(Reason::Timeout, "the page took over a minute: narrow it down, or try again");
    let (head, body) = tokio::time::timeout(READ_TIMEOUT, making).await.map_err(too_slow)??.into_parts();
    let bytes = to_bytes(body, usize::MAX)
        .await
        .map_err(|error| Status::new(Reason::InternalError, error.to_string()))?;
    let room = bcs_limits::take_transit(bytes.len()).map_err(too_busy)?;
    Ok(Response::from_parts(head, holding(bytes, room).into()))
}
