//! Makes an account for the gateway in a cluster. This calls the cluster directly, with the user's own credential.

use std::time::Duration;

use anyhow::{Context as _, Result, anyhow};
use axum::body::{Body, to_bytes};
use axum::http::{Method, Request, StatusCode, header};
use bcs_files::Context;
use bcs_kubernetes::ApiServer;
use bcs_model::codec;
use bcs_model::gateway::{ACCOUNT_TOKEN_LIFETIME, Readiness};
use bcs_model::json::ValueExt;
use bcs_model::request::ApiRequest;
use bcs_model::status::Status;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::{NAMESPACE, account_objects};
use crate::api::{FIELD_MANAGER, refusal};
use crate::text::USER_AGENT;

pub(super) const ACCOUNT: &str = "bcs-gateway";
/// A token that the gateway renews must last at least this long, so that the gateway can be down for a long weekend.
const SHORTEST_LIFETIME: SignedDuration = SignedDuration::from_hours(7 * 24);
/// How long the cluster's token controller may take to fill a Secret.
const TOKEN_CONTROLLER_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_ANSWER_BYTES: usize = 4 << 20;

/// The making of one account.
pub(crate) struct AccountSetup<'a> {
    context: &'a Context,
    server: ApiServer,
    /// The objects that have been written, in order.
    pub(crate) written: Vec<Written>,
}

pub(crate) struct Written {
    object: Value,
    /// Whether it did not exist before.
    pub(crate) is_new: bool,
}

/// The account's token.
pub(crate) struct Issued {
    pub(crate) token: String,
    /// Whether it expires. If so, the gateway renews it.
    pub(crate) expires: bool,
}

impl<'a> AccountSetup<'a> {
    /// `id` is what errors call the cluster.
    pub(crate) fn new(id: &str, context: &'a Context) -> Result<Self> {
        let server = ApiServer::new(id, &context.endpoint, &context.credentials, None);
        let server = server.map_err(|error| anyhow!("the kubeconfig has a setting that {error}"))?;
        Ok(Self { context, server, written: Vec::new() })
    }

    /// Makes the account, or takes the one that an earlier run made, and gets a token for it.
    pub(crate) async fn make(&mut self) -> Result<Issued> {
        for object in account_objects(ACCOUNT) {
            self.apply(object).await?;
        }
        let path = format!("/api/v1/namespaces/{NAMESPACE}/serviceaccounts/{ACCOUNT}/token");
        let request = json!({"spec": {"expirationSeconds": ACCOUNT_TOKEN_LIFETIME.as_secs()}});
        let (_, issued) = self.call(Method::POST, &path, Some(&request)).await?;
        let expires: Timestamp =
            issued.str_at(&["status", "expirationTimestamp"]).parse().context("it issues no token")?;
        if expires.duration_since(Timestamp::now()) >= SHORTEST_LIFETIME {
            return Ok(Issued { token: issued.str_at(&["status", "token"]).into(), expires: true });
        }
        // Managed clusters commonly cut such tokens down to a day or two. The token in a Secret has no expiry.
        let token = self.token_in_secret().await?.with_context(|| {
            format!(
                "it issues no token that lasts beyond {expires}, and no token controller fills a Secret with one, so an \
                 outage would lock the gateway out; add it with --agent"
            )
        })?;
        Ok(Issued { token, expires: false })
    }

    async fn token_in_secret(&mut self) -> Result<Option<String>> {
        let annotations = json!({"kubernetes.io/service-account.name": ACCOUNT});
        let secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "type": "kubernetes.io/service-account-token",
            "metadata": {"name": ACCOUNT, "namespace": NAMESPACE, "annotations": annotations},
        });
        let path = path_of(&secret);
        self.apply(secret).await?;
        let polling = async {
            loop {
                let (_, secret) = self.call(Method::GET, &path, None).await?;
                match codec::base64(secret.str_at(&["data", "token"])) {
                    Some(token) if !token.is_empty() => return Ok(String::from_utf8(token)?),
                    _ => sleep(Duration::from_millis(200)).await,
                }
            }
        };
        timeout(TOKEN_CONTROLLER_TIMEOUT, polling).await.ok().transpose()
    }

    /// Deletes what this run has created, and returns what is still there. The namespace stays, since its slow deletion
    /// would make the next attempt fail.
    pub(crate) async fn undo(&self) -> Vec<String> {
        let mut left = Vec::new();
        for written in self.written.iter().rev().filter(|written| written.is_new) {
            if written.object["kind"] == "Namespace"
                || self.call(Method::DELETE, &path_of(&written.object), None).await.is_err()
            {
                left.push(written.title());
            }
        }
        left
    }

    async fn apply(&mut self, object: Value) -> Result<()> {
        let path = format!("{}?fieldManager={FIELD_MANAGER}", path_of(&object));
        let (code, _) = self.call(Method::PATCH, &path, Some(&object)).await?;
        self.written.push(Written { object, is_new: code == StatusCode::CREATED });
        Ok(())
    }

    /// A `PATCH` is a server-side apply.
    async fn call(&self, method: Method, url: &str, body: Option<&Value>) -> Result<(StatusCode, Value)> {
        let media_type =
            if method == Method::PATCH { "application/apply-patch+yaml" } else { "application/json" };
        let mut request = Request::builder().method(method).uri(url);
        request = request.header(header::USER_AGENT, USER_AGENT).header(header::CONTENT_TYPE, media_type);
        for (name, value) in &self.context.impersonation {
            request = request.header(name, value);
        }
        let request = request.body(body.map_or_else(Body::empty, |body| body.to_string().into()))?;
        let api = ApiRequest::parse(request.method().as_str(), request.uri().path(), request.uri().query())?;
        let response = self.server.forward(&api, request).await.map_err(|failure| from_here(&failure))?;
        let code = response.status();
        let bytes = to_bytes(response.into_body(), MAX_ANSWER_BYTES).await?;
        if !code.is_success() {
            return Err(refusal(code, &bytes).into());
        }
        Ok((code, serde_json::from_slice(&bytes)?))
    }
}

/// The forwarder's words are the gateway's. Here it is this machine that has failed.
fn from_here(failure: &Status) -> anyhow::Error {
    match Readiness::behind(failure) {
        Some((Readiness::CredentialRefused, _)) => {
            anyhow!("it refuses the kubeconfig's credential; sign in to it again")
        }
        Some((_, why)) => anyhow!("from this machine, {why}"),
        None => anyhow!("{failure}"),
    }
}

impl Written {
    /// Such as `serviceaccount/bcs-system/bcs-gateway`.
    pub(crate) fn title(&self) -> String {
        let kind = self.object.str_at(&["kind"]).to_lowercase();
        match self.object["roleRef"]["name"].as_str() {
            Some(role) => format!("{kind}/{} (to {role})", self.object.name()),
            None if self.object.namespace().is_empty() => format!("{kind}/{}", self.object.name()),
            None => format!("{kind}/{NAMESPACE}/{}", self.object.name()),
        }
    }
}

fn path_of(object: &Value) -> String {
    let api_version = object.str_at(&["apiVersion"]);
    let root = if api_version == "v1" { "api" } else { "apis" };
    let scope =
        if object.namespace().is_empty() { String::new() } else { format!("namespaces/{NAMESPACE}/") };
    format!("/{root}/{api_version}/{scope}{}s/{}", object.str_at(&["kind"]).to_lowercase(), object.name())
}
