//! The steps of a request to the console.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::response::Response;
use bcs_client::Error;
use bcs_model::status::{Reason, Status};
use http::Method;

use crate::host::Host;
use crate::html::{FORM_TOKEN, failure_page};
use crate::request::{Head, Parameters};
use crate::session::Session;
use crate::sign_in::{self, SignIn};
use crate::transport::too_busy;
use crate::turns::Turns;
use crate::visit::Visit;
use crate::{response, routes};

/// An object of the largest size, twice over, and percent-encoded.
const MAX_FORM_BYTES: usize = 12 << 20;
/// A page that only reads is given up after this long. A write is waited for.
const READ_TIMEOUT: Duration = Duration::from_secs(60);

/// What all requests to the console share.
#[derive(Default)]
pub struct Console {
    turns: Turns,
    sign_in: SignIn,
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
        if let Some(found) = session {
            session = found.kept_fresh(&host).await?;
        }
        let Some(session) = session else { return Ok(sign_in::ask_for(&head)) };
        let caller = match host.identify(session.token()).await {
            Err(refusal) if refusal.reason == Reason::Unauthorized => {
                return Ok(session.end(&*host, sign_in::after_refusal(&*host, &head, &refusal)).await?);
            }
            caller => caller?,
        };

        // Waiting for a change takes no turn. It is a watch, and the gateway limits it as one.
        let mut _turn = None;
        if !routes::is_wait_for_change(&head) {
            _turn = Some(self.turns.take(caller.user()).await?);
        }

        let mut form = Parameters::default();
        let mut _room = None;
        if head.is_post() {
            let announced = body.size_hint().upper().map_or(MAX_FORM_BYTES, |bytes| bytes as usize);
            _room = bcs_limits::take_transit(announced.min(MAX_FORM_BYTES)).map_err(too_busy)?;
            form = Parameters::read(body, MAX_FORM_BYTES).await?;
            if !session.is_own_form_token(form.get(FORM_TOKEN)) {
                return Ok(sign_in::after_form_of_another_session(&session, caller.user()));
            }
        }

        // Parsing answers, comparing and rendering can be long, so all of a page is made off the async workers.
        let visit = Visit::new(host, caller, session, head, form)?;
        let making = bcs_limits::aside(Box::pin(routes::answer(&visit)));
        if visit.head.is_post() {
            return Ok(making.await.map_err(too_busy)?);
        }
        match tokio::time::timeout(READ_TIMEOUT, making).await {
            Ok(response) => Ok(response.map_err(too_busy)?),
            Err(_) => {
                Err(Status::new(Reason::Timeout, "the page took over a minute: narrow it down, or try again")
                    .into())
            }
        }
    }
}
