//! Signing in with a browser on this machine, which comes back to a port on loopback (RFC 8252).

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use url::Url;

use super::code::CodeFlow;
use super::issuer::{Issuer, Tokens};

const PATIENCE: Duration = Duration::from_mins(10);
const MAX_REQUEST_BYTES: u64 = 64 << 10;

/// A login that waits for the browser to come back.
pub(crate) struct BrowserFlow<'a> {
    /// The issuer's page that the user must open.
    pub(crate) url: Url,
    issuer: &'a Issuer,
    listener: TcpListener,
    flow: CodeFlow,
}

impl<'a> BrowserFlow<'a> {
    /// Listens on this port of the loopback address. With 0, it is any free one.
    pub(crate) async fn begin(issuer: &'a Issuer, port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        let listener =
            listener.with_context(|| format!("cannot listen on port {port}: give another --port"))?;
        let redirect_uri = format!("http://{}/callback", listener.local_addr()?);
        let (flow, url) = CodeFlow::begin(issuer, redirect_uri)?;
        Ok(Self { url, issuer, listener, flow })
    }

    pub(crate) async fn finish(self) -> Result<Tokens> {
        let answer = timeout(PATIENCE, self.until_redirected()).await.map_err(|_| {
            anyhow!("nobody signed in within ten minutes; if the browser is on another machine, use --device")
        })??;
        self.flow.finish(self.issuer, answer).await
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

        let is_ours = self.flow.is_answered_by(&parameters);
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
