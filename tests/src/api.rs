//! An HTTP client for a Kubernetes API, wherever it is served.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Certificate, Client, ClientBuilder, RequestBuilder, Response};
use serde_json::{Value, json};

use crate::tls::Identity;
use crate::wait::{PATIENCE, eventually};

/// A base URL with the means to call it. Paths are relative to that URL and may carry a query.
#[derive(Clone, Debug)]
pub struct Api {
    /// The base URL, without a trailing slash.
    pub url: String,
    /// The bearer token. An empty one makes the caller anonymous.
    pub token: String,
    /// The PEM certificate that the server is checked against.
    pub ca: String,
    http: Client,
}

fn client_trusting(ca: &str) -> ClientBuilder {
    let roots = Certificate::from_pem_bundle(ca.as_bytes()).expect("a PEM certificate");
    let client = Client::builder().tls_certs_only(roots).no_proxy().user_agent("test");
    client.redirect(reqwest::redirect::Policy::none()).retry(reqwest::retry::never())
}

impl Api {
    /// A client with connections of its own.
    pub fn new(url: &str, token: &str, ca: &str) -> Self {
        let http = client_trusting(ca).build().expect("build an HTTP client");
        Self { url: url.trim_end_matches('/').into(), token: token.into(), ca: ca.into(), http }
    }

    /// A caller who presents this client certificate.
    pub fn with_certificate(&self, identity: &Identity) -> Self {
        let pem = format!("{}{}", identity.certificate, identity.key);
        let identity = reqwest::Identity::from_pem(pem.as_bytes()).expect("a certificate and its key");
        let http = client_trusting(&self.ca).identity(identity).build().expect("build an HTTP client");
        Self { http, ..self.clone() }
    }

    /// The same caller, below `prefix`.
    pub fn under(&self, prefix: &str) -> Self {
        Self { url: format!("{}{prefix}", self.url), ..self.clone() }
    }

    /// Another caller; with an empty token, an anonymous one.
    pub fn with_token(&self, token: &str) -> Self {
        Self { token: token.into(), ..self.clone() }
    }

    /// The port in its URL.
    pub fn port(&self) -> u16 {
        reqwest::Url::parse(&self.url).ok().and_then(|url| url.port()).expect("a URL with a port")
    }

    /// Begins any request. Send it with [`Answer::to`].
    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        let request =
            self.http.request(method.parse().expect("an HTTP method"), format!("{}{path}", self.url));
        if self.token.is_empty() { request } else { request.bearer_auth(&self.token) }
    }

    /// Sends a GET.
    pub async fn get(&self, path: &str) -> Answer {
        Answer::to(self.request("GET", path)).await
    }

    /// Sends a POST with a JSON body.
    pub async fn post(&self, path: &str, body: &Value) -> Answer {
        Answer::to(self.request("POST", path).json(body)).await
    }

    /// Sends a PUT with a JSON body.
    pub async fn put(&self, path: &str, body: &Value) -> Answer {
        Answer::to(self.request("PUT", path).json(body)).await
    }

    /// Reads an object and sends the write that `write` makes of it, again after each conflict. Use it for an object
    /// whose status is written in the background, such as a Cluster.
    pub async fn read_and_write(&self, path: &str, write: impl AsyncFn(Value) -> Answer) -> Answer {
        eventually(&format!("a write to {path} without a conflict"), async || {
            let answer = write(self.get(path).await.ok()).await;
            if answer.code == 409 { None } else { Some(answer) }
        })
        .await
    }

    /// Sends a PATCH with a JSON merge patch.
    pub async fn merge(&self, path: &str, patch: &Value) -> Answer {
        let request = self.request("PATCH", path).header(CONTENT_TYPE, "application/merge-patch+json");
        Answer::to(request.json(patch)).await
    }

    /// Sends a DELETE.
    pub async fn delete(&self, path: &str) -> Answer {
        Answer::to(self.request("DELETE", path)).await
    }

    /// Opens a watch, which must be accepted. This adds `watch=true` to the query.
    pub async fn watch(&self, path: &str) -> Watch {
        let sent = self.request("GET", path).query(&[("watch", "true")]).send();
        let response = tokio::time::timeout(PATIENCE, sent).await.expect("headers in time").expect("connect");
        if !response.status().is_success() {
            panic!("the watch of {path} was refused: {:?}", response.text().await);
        }
        Watch::from(response)
    }

    /// Whether `/readyz` answers 200.
    pub async fn is_ready(&self) -> bool {
        Answer::try_to(self.request("GET", "/readyz")).await.is_ok_and(|answer| answer.code == 200)
    }

    /// A kubeconfig whose one context is this caller at this URL.
    pub fn kubeconfig(&self) -> String {
        let cluster =
            json!({"server": self.url, "certificate-authority-data": BASE64_STANDARD.encode(&self.ca)});
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": self.token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        });
        config.to_string()
    }
}

/// A whole response.
#[derive(Clone, Debug)]
pub struct Answer {
    /// The HTTP code.
    pub code: u16,
    /// Its headers.
    pub headers: HeaderMap,
    /// The body as JSON, or else as one string.
    pub body: Value,
    /// The body as sent.
    pub bytes: Bytes,
}

impl Answer {
    /// Sends a request. Getting no answer fails the test.
    pub async fn to(request: RequestBuilder) -> Self {
        Self::try_to(request).await.expect("an answer")
    }

    /// Sends a request to a server that may be down.
    pub async fn try_to(request: RequestBuilder) -> reqwest::Result<Self> {
        Self::read(request.timeout(PATIENCE).send().await?).await
    }

    pub(crate) async fn read(response: Response) -> reqwest::Result<Self> {
        let code = response.status().as_u16();
        let headers = response.headers().clone();
        let bytes = response.bytes().await?;
        let body = serde_json::from_slice(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into());
        Ok(Self { code, headers, body, bytes })
    }

    /// The body of an answer that must be a success.
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!((200..300).contains(&self.code), "expected a success, got {}: {}", self.code, self.body);
        self.body
    }

    /// The body of an answer that must have this code.
    #[track_caller]
    pub fn expect(self, code: u16) -> Value {
        assert_eq!(self.code, code, "{}", self.body);
        self.body
    }

    /// Every value of one header.
    pub fn header(&self, name: &str) -> Vec<String> {
        let values = self.headers.get_all(name).into_iter();
        values.map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned()).collect()
    }
}

/// A stream of events, one JSON value a line.
#[derive(Debug)]
pub struct Watch {
    response: Response,
    unread: Vec<u8>,
}

impl From<Response> for Watch {
    fn from(response: Response) -> Self {
        Self { response, unread: Vec::new() }
    }
}

impl Watch {
    /// The next event, which must come.
    pub async fn event(&mut self) -> Value {
        self.next().await.expect("an event before the watch ended")
    }

    /// The next event, or `None` once the stream has ended or broken. Endless silence fails the test.
    pub async fn next(&mut self) -> Option<Value> {
        tokio::time::timeout(PATIENCE, self.read()).await.expect("an event or the end of the watch")
    }

    pub(crate) async fn read(&mut self) -> Option<Value> {
        loop {
            if let Some(end) = self.unread.iter().position(|byte| *byte == b'\n') {
                let line: Vec<u8> = self.unread.drain(..=end).collect();
                return Some(serde_json::from_slice(&line).expect("an event in JSON"));
            }
            let Ok(Some(chunk)) = self.response.chunk().await else { return None };
            self.unread.extend(chunk);
        }
    }
}
