//! The connection to a gateway.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::Context;
use axum::body::Body;
use bcs_model::gateway::{FleetMembers, Object, Spec};
use bcs_model::json::ValueExt;
use bcs_model::status::{Reason, Status, warning_text};
use bcs_net::{CertificateFault, Proxy};
use futures_util::future::BoxFuture;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue, WARNING};
use reqwest::{Client, Method, Request, RequestBuilder, Response, StatusCode, redirect};
use serde::Deserialize;
use tokio::time::{sleep, timeout};
use url::Url;

use super::changeset::OpenChangeset;
use super::{Api, Selection, Target};
use crate::error::Error;
use crate::login::Login;
use crate::settings::Settings;
use crate::text::USER_AGENT;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than the minute after which Kubernetes itself gives up on a request that is not a watch.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(150);
/// A watch may be quiet for ever, so HTTP/2 pings tell whether the gateway is still there. These are kubectl's times.
const PING_INTERVAL: Duration = Duration::from_secs(30);
const PING_TIMEOUT: Duration = Duration::from_secs(15);
const THROTTLED_TRIES: u32 = 10;
const USUAL_PAUSE: Duration = Duration::from_secs(1);
/// A 429 that asks for more than this is reported, and not waited out.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// Answers requests in place of the network, for a caller in the gateway's own process. It adds the credential.
pub type Transport =
    Arc<dyn Fn(http::Request<Body>) -> BoxFuture<'static, http::Response<Body>> + Send + Sync>;

/// A gateway, as one caller. Clones share their connections.
#[derive(Clone)]
pub struct Gateway {
    http: Client,
    /// The client for watches and changesets, which may be silent for longer than [`SILENCE_TIMEOUT`].
    patient: Client,
    /// If there is one, the clients only build the requests.
    transport: Option<Transport>,
    root: Url,
    /// With a login, each request gets its token as it is sent, since the token may expire while a command runs.
    login: Option<Login>,
    /// The proxy's address without its password, for error messages.
    proxy_address: Option<String>,
    /// The changeset that every write joins. Without one, each write is a changeset of its own.
    pub(super) changeset: Option<Arc<OpenChangeset>>,
    on_warning: Arc<dyn Fn(&str) + Send + Sync>,
}

impl Gateway {
    /// Checks the settings. Nothing is sent until the first call.
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        let root = settings.url()?;
        let mut headers = HeaderMap::new();
        let login = settings.login().cloned();
        if login.is_none() && !settings.bcs_token.is_empty() {
            headers.insert(AUTHORIZATION, bearer(&settings.bcs_token)?);
        }
        let trust = settings.trust()?;
        let mut tls = trust.client_config(None);
        tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        let proxy = Proxy::from_environment(&root)?;
        let builder = || {
            bcs_net::client(tls.clone(), USER_AGENT, proxy.clone())
                .default_headers(headers.clone())
                .redirect(redirect::Policy::none())
                .connect_timeout(CONNECT_TIMEOUT)
        };
        let http = builder().read_timeout(SILENCE_TIMEOUT).build()?;
        let patient = builder()
            .http2_keep_alive_interval(PING_INTERVAL)
            .http2_keep_alive_timeout(PING_TIMEOUT)
            .build()?;
        let proxy_address = proxy.as_ref().map(Proxy::address);
        Ok(Self { patient, login, proxy_address, ..Self::with_client(http, root) })
    }

    /// A gateway in this process. `root` is its URL as users know it.
    pub fn in_process(root: Url, transport: Transport) -> Result<Self, Error> {
        static UNCONNECTED: LazyLock<reqwest::Result<Client>> =
            LazyLock::new(|| Client::builder().tls_certs_only([]).no_proxy().build());
        let client = UNCONNECTED.as_ref().map_err(|error| Error::Interrupted(error.to_string()))?;
        Ok(Self { transport: Some(transport), ..Self::with_client(client.clone(), root) })
    }

    fn with_client(http: Client, root: Url) -> Self {
        Self {
            patient: http.clone(),
            http,
            transport: None,
            root,
            login: None,
            proxy_address: None,
            changeset: None,
            on_warning: Arc::new(|_| {}),
        }
    }

    /// Sets the function that is called with each warning, be it the server's or the library's own.
    pub fn on_warning(self, listener: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { on_warning: Arc::new(listener), ..self }
    }

    /// The API of the gateway's own resources, such as its clusters.
    pub fn own(&self) -> Api {
        Api::new(self.clone(), self.root.clone(), Target::Gateway)
    }

    /// One cluster's API.
    pub fn cluster(&self, id: &str) -> Api {
        Api::new(self.clone(), below(&self.root, ["clusters", id]), Target::Cluster { id: id.to_owned() })
    }

    /// A fleet's read-only API, over all of its clusters that the caller may use.
    pub fn fleet(&self, name: &str) -> Api {
        Api::new(self.clone(), below(&self.root, ["fleets", name]), Target::Fleet { name: name.to_owned() })
    }

    /// The ids of a fleet's clusters that the caller may use.
    pub async fn members(&self, fleet: &str) -> Result<Vec<String>, Error> {
        self.ask_for_members(fleet, &[]).await
    }

    /// The ids of all of a fleet's clusters. It is refused as forbidden if the caller may not use some of them,
    /// except for the fleet `all`, which stands for whatever the caller may use.
    pub async fn all_members(&self, fleet: &str) -> Result<Vec<String>, Error> {
        self.ask_for_members(fleet, &[("complete", "true")]).await
    }

    async fn ask_for_members(&self, fleet: &str, query: &[(&str, &str)]) -> Result<Vec<String>, Error> {
        let request = self.own().request(Method::GET, &["fleets", fleet, "members"])?.query(query);
        let members: FleetMembers = self.own().call(request).await?;
        Ok(members.clusters)
    }

    pub(crate) fn warn(&self, text: &str) {
        (self.on_warning)(text);
    }

    pub(crate) fn request(&self, method: Method, url: Url) -> RequestBuilder {
        self.http.request(method, url)
    }

    /// Sends a request, and fails if it is refused.
    pub(crate) async fn send(&self, request: RequestBuilder) -> Result<Response, Error> {
        let response = self.exchange(request, SILENCE_TIMEOUT).await?;
        let code = response.status();
        if code.is_success() {
            return Ok(response);
        }
        let body = response.bytes().await.map_err(|error| self.failure(error))?;
        Err(refusal(code, &body).into())
    }

    /// Sends a request, and waits so long for its answer to begin. A write is sent again only after a 429, which promises
    /// that nothing was done.
    pub(super) async fn exchange(
        &self,
        request: RequestBuilder,
        patience: Duration,
    ) -> Result<Response, Error> {
        let mut request = request.build().map_err(|error| self.failure(error))?;
        let changeset = if is_write(&request) { self.changeset.as_ref() } else { None };
        if let Some(changeset) = changeset {
            changeset.label(&mut request);
        }
        if let Some(login) = &self.login {
            let token = login.fresh().await.and_then(|saved| bearer(&saved.token));
            let token = token.map_err(|error| Status::new(Reason::Unauthorized, format!("{error:#}")))?;
            request.headers_mut().insert(AUTHORIZATION, token);
        }
        let response = self.send_until_admitted(request, patience).await?;
        if let Some(changeset) = changeset {
            changeset.note(&response);
        }
        for warning in response.headers().get_all(WARNING) {
            self.warn(&warning_text(&String::from_utf8_lossy(warning.as_bytes())));
        }
        Ok(response)
    }

    /// Waits and tries again while the server answers 429, and returns the last answer.
    async fn send_until_admitted(&self, mut request: Request, patience: Duration) -> Result<Response, Error> {
        let client =
            if is_watch(&request) || patience > SILENCE_TIMEOUT { &self.patient } else { &self.http };
        let mut tries = 1;
        loop {
            let copy = request.try_clone();
            let response = timeout(patience, self.send_once(client, request))
                .await
                .map_err(|_| Error::Interrupted(format!("none came within {patience:?}")))??;
            let pause = bcs_net::retry_after(response.headers()).unwrap_or(USUAL_PAUSE);
            let is_throttled = response.status() == StatusCode::TOO_MANY_REQUESTS;
            if !is_throttled || tries >= THROTTLED_TRIES || pause > LONGEST_PAUSE {
                return Ok(response);
            }
            // A request whose body is a stream cannot be sent twice.
            let Some(copy) = copy else { return Ok(response) };
            sleep(pause).await;
            request = copy;
            tries += 1;
        }
    }

    async fn send_once(&self, client: &Client, request: Request) -> Result<Response, Error> {
        let Some(transport) = &self.transport else {
            return bcs_net::send(client, request).await.map_err(|error| self.failure(error));
        };
        let request =
            http::Request::<reqwest::Body>::try_from(request).map_err(|error| self.failure(error))?;
        let response = transport(request.map(Body::new)).await;
        Ok(response.map(|body| reqwest::Body::wrap_stream(body.into_data_stream())).into())
    }

    /// Explains a failure to connect or to read an answer, with advice where there is any.
    pub(crate) fn failure(&self, error: reqwest::Error) -> Error {
        let mut cause = bcs_net::explain(&error);
        if CertificateFault::behind(&error) == Some(CertificateFault::UnknownAuthority) {
            cause += "; give that authority with --ca-file, or as ca_file in the settings. The gateway's own is \
                      keys/ca.crt in its data directory";
        }
        if error.is_connect() {
            if let Some(proxy) = &self.proxy_address {
                cause += &format!(" (through the proxy {proxy}, from HTTPS_PROXY)");
            }
            Error::Unreachable { gateway: self.root.to_string(), cause }
        } else {
            Error::Interrupted(cause)
        }
    }
}

impl Api {
    /// Reads the objects of one of the gateway's own kinds. Call it on [`Gateway::own`].
    ///
    /// An object that cannot be read, such as one of a later gateway, is left out with a warning.
    pub async fn list_own<S: Spec>(&self) -> Result<Vec<Object<S>>, Error> {
        let mut objects = Vec::new();
        for item in self.objects(&S::resource_info(), None).list(&Selection::default()).await?.items {
            match Object::deserialize(&item) {
                Ok(object) => objects.push(object),
                Err(_) => {
                    self.gateway.warn(&format!("this client cannot read the {} {:?}", S::KIND, item.name()))
                }
            }
        }
        Ok(objects)
    }
}

fn bearer(token: &str) -> anyhow::Result<HeaderValue> {
    let header = HeaderValue::try_from(format!("Bearer {}", token.trim()));
    let mut header = header.context("the token holds characters that no token has")?;
    header.set_sensitive(true);
    Ok(header)
}

/// The URL with more path segments, each of which is escaped so that it stays one segment.
pub(super) fn below<'a>(url: &Url, segments: impl IntoIterator<Item = &'a str>) -> Url {
    let mut url = url.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

fn is_write(request: &Request) -> bool {
    request.method() != Method::GET && !request.url().query_pairs().any(|(name, _)| name == "dryRun")
}

fn is_watch(request: &Request) -> bool {
    request.url().query_pairs().any(|(name, value)| name == "watch" && value == "true")
}

/// Load balancers, and Kubernetes on an unknown path, answer with plain text in place of a `Status`.
pub(crate) fn refusal(code: StatusCode, body: &[u8]) -> Status {
    if let Ok(status) = serde_json::from_slice::<Status>(body)
        && !status.message.is_empty()
    {
        return status;
    }
    let known = [Reason::Unauthorized, Reason::Forbidden, Reason::NotFound, Reason::ServiceUnavailable];
    let reason = known.into_iter().find(|reason| reason.code() == code.as_u16()).unwrap_or_default();
    let text: String = String::from_utf8_lossy(body).trim().chars().take(200).collect();
    Status { code: code.as_u16(), ..Status::new(reason, format!("the server answered {code}: {text}")) }
}
