//! From an HTTP request to the verb that answers it.

mod accept;
mod describe;
mod filter;
mod kinds;
mod list;
mod listing;
mod mutate;
mod openapi;
mod render;
mod selection;
mod unstored;
mod watch;

use axum::body::Body;
use bcs_model::gateway::ChangesetLabel;
use bcs_model::options::parse_resource_version;
use bcs_model::request::{ApiRequest, Target, Verb};
use bcs_model::resource::Part;
use bcs_model::status::{Status, warning_header};
use bcs_model::user::User;
use http::header::{CONTENT_TYPE, WARNING};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response};

use self::accept::Wanted;
pub use self::describe::GIT_VERSION;
use self::unstored::Unstored;
use crate::open::InUse;
use crate::{failure, key};

/// The most warning text in one answer. Proxies and clients refuse an answer whose headers are too large.
const MAX_WARNING_BYTES: usize = 4096;

/// A request for objects.
struct Call<'a> {
    cluster: &'a InUse,
    request: &'a ApiRequest,
    target: &'a Target,
    user: &'a User,
    headers: &'a HeaderMap,
    changeset: Option<&'a ChangesetLabel>,
}

/// Answers a request that has been authorised.
pub(crate) async fn answer(
    cluster: InUse,
    request: &ApiRequest,
    user: &User,
    message: Request<Body>,
) -> Result<Response<Body>, Status> {
    let (head, body) = message.into_parts();
    request.check_timeout()?;
    let Some(target) = &request.target else {
        return Box::pin(describe::answer(&cluster, request, &head.headers)).await;
    };
    if !cluster.is_past() {
        kinds::before_request(&cluster, request.verb, target).await?;
    }
    let call = Call {
        cluster: &cluster,
        request,
        target,
        user,
        headers: &head.headers,
        changeset: head.extensions.get(),
    };
    if let Some(unstored) = Unstored::named_by(target)
        && !cluster.is_reserved()
    {
        return Box::pin(call.answer_unstored(unstored, body)).await;
    }
    // The other verbs' futures are large, and boxing them keeps a get from paying for that.
    match request.verb {
        Verb::Get => call.get().await,
        Verb::List => Box::pin(call.list()).await,
        Verb::Watch => Box::pin(call.watch()).await,
        Verb::Create | Verb::Update | Verb::Patch => Box::pin(call.write(body)).await,
        Verb::Delete => Box::pin(call.delete(body)).await,
        Verb::DeleteCollection => Box::pin(call.delete_collection(body)).await,
        Verb::Other => Err(failure::method_not_allowed()),
    }
}

impl Call<'_> {
    async fn get(&self) -> Result<Response<Body>, Status> {
        let at = parse_resource_version(self.request.query.text("resourceVersion"))?;
        let snapshot = self.cluster.snapshot(at).await?;
        let kind = self.cluster.catalog.resolve_in(&snapshot, self.target).await?;
        let part = kind.part(self.target)?;
        if let Part::Subresource(subresource) = part
            && !subresource.verbs.contains(&Verb::Get)
        {
            return Err(failure::method_not_allowed());
        }
        let wanted = self.wanted(false)?;
        let name = self.target.name.as_deref().unwrap_or_default();
        let warnings = kind.info().deprecation.as_slice();
        let Some(entry) = snapshot.get(&key::under(&kind.prefix, self.target.namespace.as_deref(), name))
        else {
            return Err(Status {
                warnings: warnings.to_vec(),
                ..Status::not_found(kind.info().plural(), name)
            });
        };
        let served = kind.serve(entry.clone(), render::purpose(part, wanted)).await?;
        Ok(with_warnings(render::object(&kind, served, part, wanted)?, warnings))
    }

    fn wanted(&self, is_list: bool) -> Result<Wanted, Status> {
        Wanted::negotiate(self.headers, &self.request.query, is_list)
    }
}

/// A header's text, which is empty if the header is missing or is not text.
fn header(headers: &HeaderMap, name: HeaderName) -> &str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

fn respond(content_type: &'static str, body: impl Into<Body>) -> Response<Body> {
    let mut response = Response::new(body.into());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

/// Adds as many of the warnings as fit, each as a `Warning` header.
pub(crate) fn with_warnings(mut response: Response<Body>, warnings: &[String]) -> Response<Body> {
    let mut room = MAX_WARNING_BYTES;
    for text in warnings {
        let Some(left) = room.checked_sub(text.len()) else { break };
        room = left;
        if let Ok(value) = HeaderValue::from_bytes(warning_header(text).as_bytes()) {
            response.headers_mut().append(WARNING, value);
        }
    }
    response
}
