//! Signing in with a browser on this machine: the authorization code flow with PKCE (RFC 7636 and RFC 8252).

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bcs_model::jwt;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use url::Url;

use super::issuer::{Issuer, Refusal, Tokens, https_url};

const PATIENCE: Duration = Duration::from_mins(10);
const MAX_REQUEST_BYTES: u64 = 64 << 10;

/// A login that waits for the browser to come back.
pub(crate) struct BrowserFlow<'a> {
    /// The issuer's page that the user must open.
    pub(crate) url: Url,
    issuer: &'a Issuer,
    listener: TcpListener,
    redirect_uri: String,
    state: String,
    nonce: String,
    verifier: String,
}

impl<'a> BrowserFlow<'a> {
    /// Listens on this port of the loopback address. With 0, it is any free one.
    pub(crate) async fn begin(issuer: &'a Issuer, port: u16) -> Result<Self> {
        let endpoint = issuer.endpoints.authorization_endpoint.as_ref();
        let mut url = https_url(endpoint.context("the issuer has no page to sign in at: use --with-token")?)?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        let listener =
            listener.with_context(|| format!("cannot listen on port {port}: give another --port"))?;
        let redirect_uri = format!("http://{}/callback", listener.local_addr()?);
        let [state, nonce, verifier] = [random_text()?, random_text()?, random_text()?];
        let scope = issuer.scope();
        url.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", &issuer.settings.client_id),
            ("redirect_uri", &redirect_uri),
            ("scope", &scope),
            ("state", &state),
            ("nonce", &nonce),
            ("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes()))),
            ("code_challenge_method", "S256"),
        ]);
        // OpenID Connect gives a refresh token only with the user's express consent.
        if scope.split(' ').any(|scope| scope == "offline_access") {
            url.query_pairs_mut().append_pair("prompt", "consent");
        }
        Ok(Self { url, issuer, listener, redirect_uri, state, nonce, verifier })
    }

    pub(crate) async fn finish(self) -> Result<Tokens> {
        let mut answer = timeout(PATIENCE, self.until_redirected()).await.map_err(|_| {
            anyhow!("nobody signed in within ten minutes; if the browser is on another machine, use --device")
        })??;
        if let Some(error) = answer.remove("error") {
            return Err(Refusal {
                error,
                error_description: answer.remove("error_description").unwrap_or_default(),
            }
            .into());
        }
        let form = [
            ("grant_type", "authorization_code"),
            ("code", answer.get("code").context("the browser came back without a code")?),
            ("redirect_uri", &self.redirect_uri),
            ("code_verifier", &self.verifier),
        ];
        let tokens = self.issuer.ask_for_tokens(&form).await?;
        ensure!(
            jwt::unverified_claims(&tokens.id_token)["nonce"] == self.nonce,
            "the issuer's token is for another login"
        );
        Ok(tokens)
    }

    /// Browsers open connections that they never use, so each is served beside the others.
    async fn until_redirected(&self) -> Result<HashMap<String, String>> {
        let mut visits = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept() => visits.push(self.serve(accepted?.0)),
                Some(visit) = visits.next() => {
                    if let Some(parameters) = visit {
                        return Ok(parameters);
                    }
                }
            }
        }
    }

    /// Answers one request, and returns its parameters if it ends this very login.
    async fn serve(&self, mut socket: TcpStream) -> Option<HashMap<String, String>> {
        let mut lines = BufReader::new((&mut socket).take(MAX_REQUEST_BYTES)).lines();
        let request_line = lines.next_line().await.ok()??;
        while !lines.next_line().await.ok()??.is_empty() {}
        let (_, query) = request_line.split(' ').nth(1)?.split_once('?').unwrap_or_default();
        let parameters: HashMap<_, _> = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();

        let is_ours = parameters.get("state") == Some(&self.state);
        let (status, text) = if is_ours {
            ("200 OK", "You can close this page. bcs-client has the result.")
        } else {
            ("404 Not Found", "This is not the login that bcs-client is waiting for.")
        };
        let head = format!("HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nConnection: close\r\n");
        // The login counts even if the browser has left.
        let _ =
            socket.write_all(format!("{head}Content-Length: {}\r\n\r\n{text}", text.len()).as_bytes()).await;
        if is_ours { Some(parameters) } else { None }
    }
}

fn random_text() -> Result<String> {
    let mut bytes = [0; 32];
    aws_lc_rs::rand::fill(&mut bytes).map_err(|_| anyhow!("the system gave no random bytes"))?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
}
