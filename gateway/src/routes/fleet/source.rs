//! Asking one member.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::response::Response;
use bcs_limits::{Busy, Permit};
use bcs_model::request::Verb;
use bcs_model::status::{Reason, Status};
use futures_util::StreamExt;
use http::{HeaderValue, StatusCode, Uri, header};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::time::{Instant, sleep, timeout};
use url::form_urlencoded::Serializer;

use super::jobs::before_parsing;
use super::member_list::{Form, MemberList};
use super::version::SourceKey;
use super::{FleetRequest, Origin};
use crate::protocol::json;
use crate::registry::Cluster;

/// This is also the pause after a 429 without `Retry-After`.
const SHORTEST_THROTTLED_PAUSE: Duration = Duration::from_secs(1);
const MOST_RELAYED_WARNINGS: usize = 8;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// One member's share of a request: the whole of it, or one namespace that the caller may read.
#[derive(Clone)]
pub(super) struct Source {
    pub fleet: Arc<FleetRequest>,
    pub cluster: Arc<Cluster>,
    pub namespace: Option<String>,
    pub key: SourceKey,
}

/// Which objects of a source to list.
#[derive(Clone)]
pub(super) struct Range {
    /// `None` for the newest.
    pub revision: Option<u64>,
    /// The member's own continue token, which implies a revision.
    pub token: String,
    pub limit: usize,
}

/// A successful answer to a list.
pub(super) enum Listed {
    Whole(MemberList),
    /// The answer passed its cap, and was read only up to there.
    TooLong {
        start: Vec<u8>,
    },
}

/// A successful answer to a get.
pub(super) enum Got {
    Object {
        list: MemberList,
        /// The caller's share of memory that it takes.
        room: Vec<Permit>,
    },
    /// It was not read to its end, which is no failure of the member.
    NoRoom(Busy),
}

impl Source {
    pub(super) fn new(fleet: &Arc<FleetRequest>, cluster: &Arc<Cluster>, namespace: Option<&str>) -> Self {
        Self {
            fleet: fleet.clone(),
            cluster: cluster.clone(),
            namespace: namespace.map(str::to_owned),
            key: SourceKey::of(cluster.id.uid, namespace),
        }
    }

    pub(super) fn id(&self) -> &str {
        &self.cluster.id.name
    }

    /// The segments of the path that describes the requested kind's group and version.
    pub(super) fn group_path(&self) -> Vec<&str> {
        match &self.fleet.api.target {
            Some(target) if target.group.is_empty() => vec!["api", &target.version],
            Some(target) => vec!["apis", &target.group, &target.version],
            None => Vec::new(),
        }
    }

    /// The segments of the caller's path, in this source's namespace.
    pub(super) fn path(&self) -> Vec<&str> {
        let api = &self.fleet.api;
        let Some(target) = &api.target else { return api.segments.iter().map(String::as_str).collect() };
        let mut path = self.group_path();
        if let Some(namespace) = &self.namespace {
            path.extend(["namespaces", namespace]);
        }
        path.push(&target.plural);
        if api.verb == Verb::Get
            && let Some(name) = &target.name
        {
            path.push(name);
        }
        path
    }

    pub(super) fn uri(&self, path: &[&str], query: &[(&str, String)]) -> Result<Uri, Status> {
        let mut url = format!("/clusters/{}", self.id());
        for segment in path {
            url.push('/');
            url.extend(utf8_percent_encode(segment, ESCAPED));
        }
        if !query.is_empty() {
            url = format!("{url}?{}", Serializer::new(String::new()).extend_pairs(query).finish());
        }
        Uri::try_from(url).map_err(|error| Status::bad_request(error.to_string()))
    }

    /// The caller's path and selectors, with further parameters.
    fn selecting(&self, form: Form, mut query: Vec<(&str, String)>) -> Result<Uri, Status> {
        let api = &self.fleet.api;
        let mut fields = api.query.text("fieldSelector").to_owned();
        // Only the old `/watch/` prefix names an object in a watch's path.
        if api.verb == Verb::Watch
            && let Some(target) = &api.target
            && let Some(name) = &target.name
        {
            fields = format!("metadata.name={name},{fields}").trim_end_matches(',').to_owned();
        }
        query.push(("fieldSelector", fields));
        query.push(("labelSelector", api.query.text("labelSelector").to_owned()));
        query.push(("includeObject", form.row_object().to_owned()));
        query.retain(|(_, value)| !value.is_empty());
        self.uri(&self.path(), &query)
    }

    pub(super) async fn get(self, form: Form) -> Result<Got, Status> {
        let uri = self.selecting(form, Vec::new())?;
        let reading = async {
            let mut chunks = self.send(uri, form.media_type()).await?.into_body().into_data_stream();
            let mut json = Vec::new();
            let mut room = Vec::new();
            while let Some(chunk) = chunks.next().await {
                let chunk = chunk.map_err(broken_off)?;
                match bcs_limits::take_transit(chunk.len()) {
                    Ok(permit) => room.extend(permit),
                    Err(busy) => return Ok(Err(busy)),
                }
                json.extend_from_slice(&chunk);
            }
            Ok(Ok((json, room)))
        };
        let (json, room) = match self.in_time(reading).await? {
            Ok(read) => read,
            Err(busy) => return Ok(Got::NoRoom(busy)),
        };
        before_parsing(&json).await?;
        Ok(Got::Object { list: MemberList::of_one(&json, self.id(), form)?, room })
    }

    /// A member that lacks the kind answers 404, and counts as empty. One that has the kind at another version says
    /// the same, but its objects would be missing from the list, so that is reported as a failure.
    pub(super) async fn list(&self, form: Form, range: &Range, cap: usize) -> Result<Listed, Status> {
        let answer = self.request_list(form, range, cap).await;
        if let Err(Status { code: 404, .. }) = &answer
            && let Some(target) = &self.fleet.api.target
            && let Ok(Some(kind)) = self.in_time(self.cluster.custom_kind(target.qualified())).await
            && (kind.namespaced || self.namespace.is_none())
        {
            let message = format!("it defines {}, but does not serve {}", target.qualified(), target.version);
            return Err(Status::bad_request(message));
        }
        answer
    }

    async fn request_list(&self, form: Form, range: &Range, cap: usize) -> Result<Listed, Status> {
        let mut query = vec![("limit", range.limit.to_string())];
        if !range.token.is_empty() {
            query.push(("continue", range.token.clone()));
        } else if let Some(revision) = range.revision {
            query.push(("resourceVersion", revision.to_string()));
            query.push(("resourceVersionMatch", "Exact".into()));
        }
        let uri = self.selecting(form, query)?;
        let reading = async { read_up_to(self.send(uri, form.media_type()).await?.into_body(), cap).await };
        let json = self.in_time(reading).await?;
        if json.len() >= cap {
            return Ok(Listed::TooLong { start: json });
        }
        before_parsing(&json).await?;
        let list = MemberList::of_list(&json, self.id())?;
        // Following such a token would never end.
        if !list.token.is_empty() && list.token == range.token {
            return Err(Status::new(Reason::InternalError, "it gave the same continue token twice"));
        }
        Ok(Listed::Whole(list))
    }

    /// The events after a revision, with bookmarks, which keep a quiet member's revision within its history.
    pub(super) async fn watch(&self, form: Form, after: u64) -> Result<Body, Status> {
        let query = vec![
            ("watch", "true".to_owned()),
            ("allowWatchBookmarks", "true".to_owned()),
            ("resourceVersion", after.to_string()),
        ];
        let uri = self.selecting(form, query)?;
        Ok(self.in_time(self.send(uri, form.media_type())).await?.into_body())
    }

    /// Fails if the member does not answer even a request that costs it nothing. Any refusal is an answer.
    pub(super) async fn check_alive(&self) -> Result<(), Status> {
        match self.read(self.uri(&self.group_path(), &[])?, json::MEDIA_TYPE).await {
            Err(outage) if outage.code >= 500 => Err(outage),
            _ => Ok(()),
        }
    }

    /// A whole successful answer.
    pub(super) async fn read(&self, uri: Uri, accept: &str) -> Result<Response<Bytes>, Status> {
        self.in_time(async {
            let (head, body) = self.send(uri, accept).await?.into_parts();
            Ok(Response::from_parts(head, json::collect(body).await?))
        })
        .await
    }

    /// Fails a call that takes longer than `--fleet-member-timeout`.
    async fn in_time<T>(&self, call: impl Future<Output = Result<T, Status>>) -> Result<T, Status> {
        let deadline = self.fleet.shared.options.fleet_member_timeout;
        let late = |_| Status::new(Reason::Timeout, format!("it gave no answer within {deadline:?}"));
        timeout(deadline, call).await.map_err(late)?
    }

    /// Asks again after a 429, which Kubernetes also says while it fills its cache of a kind. If the pause that the
    /// member asks for would outlast the member timeout, the refusal is the answer.
    async fn send(&self, uri: Uri, accept: &str) -> Result<Response, Status> {
        let fleet = &self.fleet;
        let began = Instant::now();
        loop {
            let mut request = Request::new(Body::empty());
            *request.uri_mut() = uri.clone();
            if let Ok(accept) = HeaderValue::from_str(accept) {
                request.headers_mut().insert(header::ACCEPT, accept);
            }

            let Origin { pipeline, caller, peer } = &fleet.origin;
            let response = pipeline.clone().handle_for_fleet(caller.clone(), request, *peer).await;
            if response.status().is_success() {
                return Ok(self.relaying_warnings(response));
            }
            let refusal = refusal_in(response).await;
            let pause = refusal.pause().unwrap_or_default().max(SHORTEST_THROTTLED_PAUSE);
            let is_throttled = refusal.code == StatusCode::TOO_MANY_REQUESTS;
            if !is_throttled || began.elapsed() + pause >= fleet.shared.options.fleet_member_timeout {
                return Err(refusal);
            }
            sleep(pause).await;
        }
    }

    fn relaying_warnings(&self, response: Response) -> Response {
        for warning in response.headers().get_all(header::WARNING) {
            let mut relayed = self.fleet.relayed.lock();
            if relayed.len() < MOST_RELAYED_WARNINGS && !relayed.contains(warning) {
                relayed.push(warning.clone());
            }
        }
        response
    }
}

/// The start of a body, or all of it if it is shorter than `cap`.
async fn read_up_to(body: Body, cap: usize) -> Result<Vec<u8>, Status> {
    let mut chunks = body.into_data_stream();
    let mut bytes = Vec::new();
    while bytes.len() < cap
        && let Some(chunk) = chunks.next().await
    {
        let chunk = chunk.map_err(broken_off)?;
        bytes.extend_from_slice(&chunk[..chunk.len().min(cap - bytes.len())]);
    }
    Ok(bytes)
}

fn broken_off(error: axum::Error) -> Status {
    tracing::warn!(%error, "cannot read a cluster's answer");
    Status::new(Reason::InternalError, "the cluster's answer cannot be read")
}

/// Kubernetes throttles with plain text, so the pause may be in the header alone.
async fn refusal_in(response: Response) -> Status {
    let pause = bcs_net::retry_after(response.headers());
    let refusal = json::outcome(response).await.err().unwrap_or_default();
    match pause {
        Some(pause) => refusal.retry_after(pause.as_secs().try_into().unwrap_or(u32::MAX)),
        None => refusal,
    }
}
