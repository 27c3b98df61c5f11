//! A client that honours refusals, for the parts in which the gateway may rightly refuse.

use std::cell::Cell;
use std::time::{Duration, Instant};

use bcs_tests::{Api, PATIENCE};
use bytes::Bytes;
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{RequestBuilder, Response, StatusCode};

use crate::marks::Marks;

/// How often a group of callers was refused.
#[derive(Clone, Default)]
pub(crate) struct Refusals {
    /// The answers with 429.
    pub too_many: Cell<usize>,
    /// The answers with 503.
    pub unavailable: Cell<usize>,
}

/// One client, with an HTTP/2 connection of its own.
pub(crate) struct Caller<'a> {
    pub api: Api,
    pub refusals: &'a Refusals,
    /// After this, a refused request is not sent again.
    pub deadline: Instant,
}

impl<'a> Caller<'a> {
    pub(crate) fn new(api: &Api, refusals: &'a Refusals) -> Self {
        Self { api: Api::new(&api.url, &api.token, &api.ca), refusals, deadline: Instant::now() + PATIENCE }
    }

    /// The same caller, giving up after this long.
    pub(crate) fn lasting(self, time: Duration) -> Self {
        Self { deadline: Instant::now() + time, ..self }
    }

    pub(crate) fn has_time(&self) -> bool {
        Instant::now() < self.deadline
    }

    /// Sends a request until it is not refused. `None` means that the deadline or the request's own timeout came first.
    pub(crate) async fn send(&self, request: RequestBuilder) -> Option<Response> {
        loop {
            let sent = request.try_clone().expect("a body in memory").send();
            let response = match tokio::time::timeout(PATIENCE, sent).await.ok()? {
                Err(error) if error.is_timeout() => return None,
                response => response.expect("an answer"),
            };
            let pause = match response.status() {
                StatusCode::TOO_MANY_REQUESTS => {
                    self.refusals.too_many.update(|count| count + 1);
                    retry_after(&response).expect("Retry-After on a 429")
                }
                StatusCode::SERVICE_UNAVAILABLE => {
                    self.refusals.unavailable.update(|count| count + 1);
                    retry_after(&response).unwrap_or(Duration::from_millis(100))
                }
                _ => return Some(response),
            };
            drop(response);
            tokio::time::sleep_until(self.deadline.min(Instant::now() + pause).into()).await;
            if !self.has_time() {
                return None;
            }
        }
    }

    /// Like [`Self::send`], for a request that must succeed.
    pub(crate) async fn open(&self, request: RequestBuilder) -> Option<Response> {
        let response = self.send(request).await?;
        let url = response.url().clone();
        let status = response.status();
        assert!(status.is_success(), "{url}: {status}: {:.2000}", response.text().await.unwrap_or_default());
        Some(response)
    }

    /// Like [`Self::open`], and reads the whole body.
    pub(crate) async fn call(&self, request: RequestBuilder) -> Option<Bytes> {
        Some(self.open(request).await?.bytes().await.expect("the whole body"))
    }

    pub(crate) async fn get(&self, path: &str) -> Option<Bytes> {
        self.call(self.api.request("GET", path)).await
    }

    pub(crate) async fn post(&self, path: &str, object: impl Into<reqwest::Body>) -> Option<Bytes> {
        self.call(self.api.request("POST", path).header(CONTENT_TYPE, "application/json").body(object)).await
    }

    pub(crate) async fn delete(&self, path: &str) -> Option<Bytes> {
        self.call(self.api.request("DELETE", path)).await
    }
}

fn retry_after(response: &Response) -> Option<Duration> {
    Some(Duration::from_secs(response.headers().get(RETRY_AFTER)?.to_str().ok()?.parse().ok()?))
}

/// Reads a body as it arrives, and counts `mark` in it. `None` means that the request's own timeout came first.
pub(crate) async fn count_marks(mut response: Response, mark: &str) -> Option<usize> {
    let mut marks = Marks::new(mark);
    loop {
        let piece = match response.chunk().await {
            Err(error) if error.is_timeout() => return None,
            piece => piece.expect("the rest of the body"),
        };
        let Some(piece) = piece else { return Some(marks.found) };
        marks.unread.extend_from_slice(&piece);
        marks.count();
    }
}
