//! The three ways in: a pasted token, a link from `bcs-client console`, and an OIDC issuer.

mod oidc;

use axum::Json;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bcs_client::Error;
use bcs_client::login::Saved;
use bcs_model::gateway::ConsoleLink;
use bcs_model::status::{Reason, Status};
use bcs_model::user::User;
use http::header::AUTHORIZATION;
use maud::html;

use self::oidc::Oidc;
use crate::failure::{as_json, code_of};
use crate::host::Host;
use crate::html::{FORM_TOKEN, Page, Tone, failure_page, hidden, notice};
use crate::links::Link;
use crate::request::{Head, Parameters, own_link};
use crate::response::redirect;
use crate::session::Session;

/// A form from somebody who is not signed in holds no more than a token.
const MAX_FORM_BYTES: usize = 64 << 10;

#[derive(Default)]
pub(crate) struct SignIn {
    oidc: Oidc,
}

impl SignIn {
    /// Answers a request for `/sign-in` or a path below it.
    pub(crate) async fn serve(&self, host: &dyn Host, head: &Head, body: Body) -> Result<Response, Error> {
        let next = own_link(head.query.get("next"));
        let outcome = match head.segments()[1..] {
            [] if head.is_post() => with_token(host, head, body, &next).await,
            [] => return Ok(page(host, &next, None).for_stranger()),
            ["link"] => with_link(host, head).await,
            ["oidc"] => self.oidc.begin(host, head, &next).await,
            ["callback"] => self.oidc.finish(host, head).await,
            _ => Err(Status::no_such_path()),
        };
        Ok(outcome.unwrap_or_else(|refusal| page(host, &next, Some(&refusal)).for_stranger()))
    }
}

/// The answer to a request without a session.
pub(crate) fn ask_for(head: &Head) -> Response {
    if head.is_post() {
        let message = "you are signed out, so nothing was done: sign in again in another tab, and then send the form again";
        return failure_page(&Status::new(Reason::Unauthorized, message).into()).for_stranger();
    }
    redirect(Link::to(&["sign-in"]).with("next", head.link()))
}

/// The answer to a request whose session has a token that is no longer valid.
pub(crate) fn after_refusal(host: &dyn Host, head: &Head, refusal: &Status) -> Response {
    if head.is_post() { ask_for(head) } else { page(host, &head.link(), Some(refusal)).for_stranger() }
}

/// The answer to a form without this session's token. The refusal carries the right token, so that the script can send
/// a form again that was opened before the visitor signed in anew. No other site can read it.
pub(crate) fn after_form_of_another_session(session: &Session, user: &User) -> Response {
    let message = format!(
        "the form is from an earlier session, so nothing was done: send it again to act as {}",
        user.name
    );
    let page = failure_page(&Status::new(Reason::Forbidden, message).into());
    page.followed_by(hidden(FORM_TOKEN, &session.form_token())).for_stranger()
}

/// `POST /console/links`, which takes a bearer token as the API does, and no cookie.
pub(crate) async fn make_link(host: &dyn Host, head: &Head) -> Response {
    let link = async {
        if !head.is_post() {
            return Err(Status::new(Reason::MethodNotAllowed, "a link is made with POST"));
        }
        let credential =
            head.headers.get(AUTHORIZATION).and_then(|header| header.to_str().ok()?.split_once(' '));
        let token = credential.map_or("", |(_, token)| token.trim());
        let caller = host.identify(token).await?;
        let code = Session::make_link(host, caller.user(), Saved::pasted(&head.gateway_url()?, token.into()))
            .await?;
        Ok(ConsoleLink { path: Link::to(&["sign-in", "link"]).with("code", code).to_string() })
    };
    link.await.map_or_else(as_json, |link| Json(link).into_response())
}

async fn with_token(host: &dyn Host, head: &Head, body: Body, next: &Link) -> Result<Response, Status> {
    let form = Parameters::read(body, MAX_FORM_BYTES).await?;
    // A token that is copied from a terminal or from a file comes with line breaks or quotes, and has neither itself.
    let pasted = form.get("token");
    let mut token = pasted.strip_prefix("Bearer ").unwrap_or(pasted).to_owned();
    token.retain(|letter| !letter.is_whitespace() && !"\"',\u{feff}".contains(letter));
    admit(host, head, Saved::pasted(&head.gateway_url()?, token), next).await
}

async fn with_link(host: &dyn Host, head: &Head) -> Result<Response, Status> {
    // Somebody could otherwise send a link of their own, and have its reader type secrets in their name.
    let changes_user = Session::of(host, &head.headers)
        .await
        .is_some_and(|session| session.would_change_user(head.query.get("code")));
    if !head.is_post() && (changes_user || head.is_from_another_site() || head.method == http::Method::HEAD) {
        let body = html! {
            form.panel method="post" action=(head.link()) data-native {
                @if changes_user { (notice(Tone::Warning, "This link is for another user than the one who is signed in here.")) }
                p { "It signs you in as whoever made it. Go on only if you made it yourself, with " code { "bcs-client console" } "." }
                button.primary { "Sign in" }
            }
        };
        return Ok(Page::new("Sign in by a link", body).for_stranger());
    }
    let message = "the link has been used, or is over a minute old: run `bcs-client console` again";
    let login = Session::redeem_link(host, head.query.get("code")).await?;
    admit(host, head, login.ok_or_else(|| Status::new(Reason::Unauthorized, message))?, &Link::to(&[])).await
}

/// Begins a session if the token is valid, in place of any that the browser has.
async fn admit(host: &dyn Host, head: &Head, login: Saved, next: &Link) -> Result<Response, Status> {
    let caller = host.identify(&login.token).await?;
    let response = Session::begin(host, caller.user(), login, redirect(next)).await?;
    if let Some(earlier) = Session::of(host, &head.headers).await {
        earlier.end(host, Response::default()).await?;
    }
    Ok(response)
}

fn page(host: &dyn Host, next: &Link, refusal: Option<&Status>) -> Page {
    let issuers = host.login_options().issuers;
    let body = html! {
        @if let Some(refusal) = refusal {
            (notice(Tone::Bad, refusal.message.trim_start_matches("Unauthorized: ")))
        }
        div.panel {
            @for issuer in &issuers {
                a.button.primary.wide href=(Link::to(&["sign-in", "oidc"]).with("issuer", &issuer.name).with("next", next)) {
                    "Sign in at " (issuer.url.trim_start_matches("https://"))
                }
            }
            form method="post" action=(Link::to(&["sign-in"]).with("next", next)) data-native {
                label.field {
                    span { @if issuers.is_empty() { "Paste a token" } @else { "Or paste a token" } }
                    input type="password" name="token" required autocomplete="off" autofocus[issuers.is_empty()];
                }
                button.wide.primary[issuers.is_empty()] { "Sign in" }
            }
        }
        p.muted { "In a terminal, " code { "bcs-client console" } " opens this console signed in. If you have no token, ask an administrator for one." }
    };
    let page = Page::new("Sign in", body);
    match refusal {
        Some(refusal) => page.with_code(code_of(refusal)),
        None => page,
    }
}
