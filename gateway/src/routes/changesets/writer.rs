//! One write of a changeset: authorised, guarded and audited as if it had been sent alone.

use std::collections::HashMap;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::Request;
use bcs_limits::Permit;
use bcs_mesos::too_busy;
use bcs_model::builtin::NAMESPACES;
use bcs_model::codec;
use bcs_model::gateway::{ItemOutcome, ItemResult};
use bcs_model::json::ValueExt;
use bcs_model::object::portable::is_unchanged;
use bcs_model::object::{Identity, RESOURCE_VERSION, bare_namespace};
use bcs_model::rbac::Action;
use bcs_model::request::Target;
use bcs_model::resource::ResourceInfo;
use bcs_model::status::{AuditAnnotations, Cause, Reason, Status};
use http::{HeaderMap, Uri};
use parking_lot::Mutex;
use serde_json::Value;
use serde_json::value::to_raw_value;
use tokio_util::sync::CancellationToken;
use url::form_urlencoded::Serializer;

use super::Context;
use super::established::{check_names, until_served};
use super::kinds::Kinds;
use super::put_back::Journal;
use super::remote_plan::Unchecked;
use crate::access::{self, Authoriser, Place};
use crate::drivers::Driver;
use crate::protocol::{Call, json, key_of, path_of};
use crate::routes::bindings;
use crate::routes::guard::Guard;

/// The most that a changeset's objects may come to, before and after together.
const MOST_BYTES: usize = 128 << 20;
/// Memory is taken from the caller's share in steps of this size.
const BYTES_PER_PERMIT: usize = 256 << 10;
/// A webhook that is down would otherwise be waited for once for every item.
const MOST_INTERNAL_ERRORS: usize = 3;

/// Makes the audit record of one write.
pub(crate) type Auditor = Arc<dyn Fn(&AuditedWrite) + Send + Sync>;

/// One write as the audit log needs it.
pub(crate) struct AuditedWrite {
    pub(crate) call: Arc<Call>,
    pub(crate) method: http::Method,
    pub(crate) uri: Uri,
    pub(crate) name: String,
    pub(crate) code: u16,
    pub(crate) annotations: AuditAnnotations,
    pub(crate) is_dry_run: bool,
}

/// What a writer's writes are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// They are staged, and will commit as one.
    Staging,
    /// They are dry runs of writes that will be made in order.
    Planning,
    /// Each is made at once.
    InOrder,
    /// They undo the caller's own writes, and so need no rights.
    PuttingBack,
}

/// How an object is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::routes) enum Method {
    Create,
    Apply { force: bool },
    Update,
    MergePatch,
    Delete,
}

/// The options of a write.
#[derive(Clone, Copy)]
pub(in crate::routes) struct Settings<'a> {
    pub(in crate::routes) manager: &'a str,
    /// The parameter `fieldValidation`.
    pub(in crate::routes) validation: &'a str,
    /// Whether a missing namespace is created, for a caller who could have that done on BCS's route.
    pub(in crate::routes) creates_namespace: bool,
}

/// A write that has passed.
#[derive(Default)]
pub(in crate::routes) struct Written {
    /// The object as it now is, unless it is gone.
    pub(in crate::routes) after: Option<Value>,
    pub(in crate::routes) warnings: Vec<String>,
    pub(super) overridden: Vec<Cause>,
    pub(super) is_unchecked: bool,
}

/// What a run has done besides its items.
#[derive(Default)]
pub(super) struct Tally {
    /// The writes that have not been audited yet, since it is not known what becomes of them.
    pub(super) audited: Vec<AuditedWrite>,
    pub(super) journal: Journal,
    pub(super) created_namespaces: Vec<String>,
    pub(super) room: Vec<Permit>,
    bytes: usize,
    bytes_with_room: usize,
    internal_errors: usize,
    has_stopped: bool,
}

/// Makes the writes of one run of a script.
pub(in crate::routes) struct Writer<'a> {
    context: &'a Context,
    /// The cluster as this run's earlier writes have left it.
    driver: &'a dyn Driver,
    mode: Mode,
    abandoned: &'a CancellationToken,
    kinds: Kinds,
    /// The uids of the objects that this run has written, by path.
    uids: Mutex<HashMap<String, String>>,
    tally: Mutex<Tally>,
}

impl Written {
    /// The outcome for an object that needs no write.
    pub(in crate::routes) fn of(object: Value) -> Self {
        Self { after: Some(object), ..Self::default() }
    }
}

pub(super) fn abandoned() -> Status {
    Status::new(Reason::ServiceUnavailable, "the caller has left")
}

impl<'a> Writer<'a> {
    pub(super) fn new(
        context: &'a Context,
        driver: &'a dyn Driver,
        mode: Mode,
        abandoned: &'a CancellationToken,
    ) -> Self {
        Self {
            context,
            driver,
            mode,
            abandoned,
            kinds: Kinds::default(),
            uids: Mutex::default(),
            tally: Mutex::default(),
        }
    }

    pub(super) fn finish(self) -> Tally {
        self.tally.into_inner()
    }

    /// Whether the writes commit as one. If not, a deletion cannot be put back whole, so a script makes those last.
    pub(in crate::routes) fn is_atomic(&self) -> bool {
        self.context.is_atomic()
    }

    /// Whether the script is to leave its remaining items unchecked.
    pub(in crate::routes) fn has_stopped(&self) -> bool {
        self.tally.lock().has_stopped
    }

    /// A script calls this for each item that it gives up.
    pub(in crate::routes) fn note_refusal(&self, refusal: &Status) {
        let mut tally = self.tally.lock();
        tally.internal_errors += usize::from(refusal.reason == Reason::InternalError);
        tally.has_stopped |= self.mode == Mode::InOrder
            || matches!(refusal.code, 429 | 503 | 504)
            || tally.bytes > MOST_BYTES
            || tally.internal_errors >= MOST_INTERNAL_ERRORS;
    }

    /// The resource of a kind at this version. With `any_version`, another will do if that is not served.
    pub(in crate::routes) async fn kind(
        &self,
        api_version: &str,
        kind: &str,
        any_version: bool,
    ) -> Result<Option<ResourceInfo>, Status> {
        let cluster = &*self.context.cluster.driver;
        if any_version {
            self.kinds.at_any(cluster, api_version, kind).await
        } else {
            self.kinds.at(cluster, api_version, kind).await
        }
    }

    /// Whether the gateway allows the caller a verb on a target.
    pub(in crate::routes) async fn may(&self, verb: &str, target: &Target) -> Result<bool, Status> {
        let authoriser = Authoriser::new(&self.context.records, &self.context.caller.user);
        Ok(self.mode == Mode::PuttingBack
            || authoriser.allows(Place::Cluster(&self.context.cluster), &Action::on(verb, target)).await?)
    }

    /// Refuses a write that the caller may not make. Call it before reading anything for that write.
    pub(in crate::routes) async fn authorise(&self, method: Method, target: &Target) -> Result<(), Status> {
        let mut audited = self.describe(method, target, "")?;
        let verdict = self.check_rights(&audited.call).await;
        if let Err(refusal) = &verdict {
            audited.code = refusal.code;
            self.audit(audited);
        }
        verdict
    }

    /// An object as the run's writes have left it. This checks no right, so the caller must not be shown it unless they
    /// [may](Self::may) get it.
    pub(in crate::routes) async fn peek(&self, target: &Target) -> Result<Option<Value>, Status> {
        let answer =
            self.driver.call_as(&self.context.caller.user, http::Method::GET, &path_of(target), None).await;
        match async { self.parse(json::successful_body(answer?).await?) }.await {
            Err(refusal) if refusal.code == 404 => Ok(None),
            object => object.map(Some),
        }
    }

    /// The uid of an object, if this run has written it.
    pub(super) fn uid_of_written(&self, target: &Target) -> Option<String> {
        self.uids.lock().get(&key_of(target)).cloned()
    }

    /// Makes one write. `before` is the object as [`Self::peek`] has just shown it.
    pub(in crate::routes) async fn write(
        &self,
        method: Method,
        target: &Target,
        body: Bytes,
        settings: Settings<'_>,
        before: Option<&Value>,
    ) -> Result<Written, Status> {
        bcs_limits::pace().await.map_err(too_busy)?;
        if self.abandoned.is_cancelled() {
            return Err(abandoned());
        }
        let (mut audited, mut outcome) = self.send(method, target, body.clone(), settings).await?;
        if let Err(refusal) = &outcome
            && refusal.is_missing(NAMESPACES)
            && settings.creates_namespace
            && let Some(namespace) = &target.namespace
        {
            self.create_namespace(namespace, target, settings).await?;
            (audited, outcome) = self.send(method, target, body, settings).await?;
        }

        // Note the write before anything else can fail, so that it is audited and can be put back.
        let mut object = Target { subresource: None, ..target.clone() };
        if let Ok(Written { after: Some(after), .. }) = &outcome
            && method != Method::Delete
        {
            after.name().clone_into(&mut audited.name);
            object.name = Some(after.name().to_owned());
            self.uids.lock().insert(key_of(&object), after.uid().to_owned());
        }
        self.audit(audited);
        if self.mode == Mode::InOrder {
            self.tally.lock().journal.note(method, &object, before, &outcome);
        }

        let mut written = outcome?;
        if method == Method::Delete {
            written.after = self
                .peek(target)
                .await?
                .filter(|left| before.is_none_or(|before| before.uid() == left.uid()));
        } else if let Some(after) = &written.after
            && Identity::of(after).is_definition()
        {
            check_names(after)?;
            if self.mode == Mode::InOrder {
                until_served(self.driver, &self.context.caller.user, &object, after).await?;
            }
            self.kinds.define(after).await;
        }
        Ok(written)
    }

    /// Fills in what a write came to.
    pub(in crate::routes) async fn report(
        &self,
        result: &mut ItemResult,
        target: &Target,
        before: Option<&Value>,
        written: Written,
    ) -> Result<(), Status> {
        result.outcome = match (before, &written.after) {
            _ if written.is_unchecked => ItemOutcome::Unchecked,
            (None, Some(_)) => ItemOutcome::Created,
            (_, None) => ItemOutcome::Deleted,
            (Some(before), Some(after)) if is_unchanged(before, after) => ItemOutcome::Unchanged,
            (Some(before), Some(after)) if after.is_terminating() && !before.is_terminating() => {
                ItemOutcome::Terminating
            }
            (Some(_), Some(_)) => ItemOutcome::Updated,
        };
        if let Some(after) = &written.after {
            after.name().clone_into(&mut result.name);
            after.str_at(RESOURCE_VERSION).clone_into(&mut result.resource_version);
        }
        result.warnings.extend(written.warnings);
        result.overridden = written.overridden;
        if self.context.includes_objects
            && self.may("get", &Target { name: Some(result.name.clone()), ..target.clone() }).await?
        {
            let as_text =
                |object: Option<&Value>| object.map(to_raw_value).transpose().map_err(json::unreadable);
            result.before = as_text(before)?;
            result.after = as_text(written.after.as_ref())?;
        }
        Ok(())
    }

    /// An apply that may take over fields first tries not to, because only a refusal names their managers.
    async fn send(
        &self,
        method: Method,
        target: &Target,
        body: Bytes,
        settings: Settings<'_>,
    ) -> Result<(AuditedWrite, Result<Written, Status>), Status> {
        if method != (Method::Apply { force: true }) {
            return self.send_once(method, target, body, settings).await;
        }
        let (audited, outcome) =
            self.send_once(Method::Apply { force: false }, target, body.clone(), settings).await?;
        let causes = outcome.as_ref().err().map(Status::causes).unwrap_or_default();
        let overridden =
            Vec::from_iter(causes.iter().filter(|cause| cause.reason == "FieldManagerConflict").cloned());
        if overridden.is_empty() {
            return Ok((audited, outcome));
        }
        let (audited, outcome) = self.send_once(method, target, body, settings).await?;
        Ok((audited, outcome.map(|written| Written { overridden, ..written })))
    }

    async fn send_once(
        &self,
        method: Method,
        target: &Target,
        body: Bytes,
        settings: Settings<'_>,
    ) -> Result<(AuditedWrite, Result<Written, Status>), Status> {
        let mut audited = self.describe(method, target, &query_of(method, settings))?;
        let outcome = match self.check_rights(&audited.call).await {
            Ok(()) => self.call(method, &mut audited, body).await,
            Err(refusal) => Err(refusal),
        };
        if let Err(refusal) = &outcome {
            audited.code = refusal.code;
            audited.annotations = refusal.annotations.clone();
        }
        Ok((audited, outcome))
    }

    /// The write as the request that it would be if it were sent alone.
    fn describe(&self, method: Method, target: &Target, query: &str) -> Result<AuditedWrite, Status> {
        let (http_method, path) = match method {
            Method::Create => (http::Method::POST, path_of(&Target { name: None, ..target.clone() })),
            Method::Apply { .. } | Method::MergePatch => (http::Method::PATCH, path_of(target)),
            Method::Update => (http::Method::PUT, path_of(target)),
            Method::Delete => (http::Method::DELETE, path_of(target)),
        };
        let url = format!("/clusters/{}{path}?{query}", self.context.cluster.id.name);
        let uri = Uri::try_from(url).map_err(|_| Status::bad_request("the object's name is too long"))?;
        let call = Arc::new(Call::parse(&http_method, &uri, &HeaderMap::new())?);
        // An empty name would turn a request for one object into one for all.
        if method != Method::Create && call.api.target.as_ref().is_none_or(|parsed| parsed != target) {
            return Err(Status::bad_request(format!(
                "{:?} cannot be the name of an object",
                target.name.as_deref().unwrap_or_default()
            )));
        }
        let name = target.name.clone().unwrap_or_default();
        Ok(AuditedWrite {
            call,
            method: http_method,
            uri,
            name,
            code: 0,
            annotations: AuditAnnotations::default(),
            is_dry_run: false,
        })
    }

    async fn check_rights(&self, call: &Call) -> Result<(), Status> {
        if self.mode != Mode::PuttingBack {
            access::authorise(self.context.records.clone(), &self.context.caller.user, call).await?;
        }
        Ok(())
    }

    async fn call(&self, method: Method, audited: &mut AuditedWrite, body: Bytes) -> Result<Written, Status> {
        let Context { cluster, caller, label, .. } = self.context;
        let api = &*audited.call.api;
        let mut request = Request::new(body.into());
        *request.method_mut() = audited.method.clone();
        *request.uri_mut() = audited.call.uri.clone();
        request.extensions_mut().insert(label.clone());
        json::accept_plain(&mut request);
        let media_type = match method {
            Method::Apply { .. } => "application/apply-patch+yaml",
            Method::MergePatch => json::MERGE_PATCH,
            Method::Create | Method::Update | Method::Delete => json::MEDIA_TYPE,
        };
        json::set_media_type(request.headers_mut(), media_type);

        let mut warnings = Vec::new();
        if bindings::is_written_by(api) {
            warnings.extend(bindings::warning(cluster, api, &caller.user, &mut request).await);
        }
        let guard = Guard { records: &self.context.records, cluster, driver: self.driver };
        let driver: &dyn Driver = if self.mode == Mode::PuttingBack { self.driver } else { &guard };
        let mut response = driver.call(api, &caller.user, request).await?;
        warnings.extend(json::warnings_in(response.headers()));
        audited.code = response.status().as_u16();
        audited.annotations = response.extensions_mut().remove().unwrap_or_default();
        let is_unchecked = response.extensions().get::<Unchecked>().is_some();
        match json::successful_body(response).await {
            Ok(body) => {
                Ok(Written { after: Some(self.parse(body)?), warnings, overridden: Vec::new(), is_unchecked })
            }
            Err(refusal) => Err(Status { warnings, ..refusal }),
        }
    }

    fn audit(&self, write: AuditedWrite) {
        match self.mode {
            Mode::InOrder | Mode::PuttingBack => (self.context.auditor)(&write),
            Mode::Staging | Mode::Planning => self.tally.lock().audited.push(write),
        }
    }

    /// Parses an object, and counts it against the limit and the caller's share of memory.
    fn parse(&self, text: Bytes) -> Result<Value, Status> {
        // The plan has counted these objects already, and a write that has been made must not fail here.
        if matches!(self.mode, Mode::Staging | Mode::Planning) {
            let mut tally = self.tally.lock();
            tally.bytes += text.len();
            if tally.bytes > MOST_BYTES {
                let message = format!(
                    "the changeset's objects come to more than {} MiB, before and after together: split it",
                    MOST_BYTES >> 20
                );
                return Err(Status::new(Reason::RequestEntityTooLarge, message));
            }
            if tally.bytes - tally.bytes_with_room >= BYTES_PER_PERMIT {
                let permit =
                    bcs_limits::take_transit(tally.bytes - tally.bytes_with_room).map_err(too_busy)?;
                tally.room.extend(permit);
                tally.bytes_with_room = tally.bytes;
            }
        }
        codec::wrapping_json(&text).map_err(json::unreadable)
    }

    async fn create_namespace(
        &self,
        name: &str,
        needed_by: &Target,
        settings: Settings<'_>,
    ) -> Result<(), Status> {
        let target = Target::of_namespace(name);
        let body = Bytes::from(bare_namespace(name).to_string());
        let mut audited = self.describe(Method::Create, &target, &query_of(Method::Create, settings))?;

        // BCS's route creates it for a kind with an API group, unless the caller's right comes from a pattern.
        let authoriser = Authoriser::new(&self.context.records, &self.context.caller.user);
        if needed_by.group.is_empty()
            || authoriser.needs_pattern_for(&self.context.cluster, &Action::on("create", needed_by))
        {
            self.authorise(Method::Create, &target).await?;
        }
        let outcome = self.call(Method::Create, &mut audited, body).await;
        if self.mode == Mode::InOrder {
            self.tally.lock().journal.note(Method::Create, &target, None, &outcome);
        }
        match outcome {
            Err(refusal) if refusal.reason == Reason::AlreadyExists => Ok(()),
            Err(refusal) => Err(refusal),
            Ok(_) => {
                self.audit(audited);
                self.tally.lock().created_namespaces.push(name.to_owned());
                Ok(())
            }
        }
    }
}

fn query_of(method: Method, settings: Settings) -> String {
    let mut query = Serializer::new(String::new());
    if method != Method::Delete {
        query
            .append_pair("fieldManager", settings.manager)
            .append_pair("fieldValidation", settings.validation);
    }
    if method == (Method::Apply { force: true }) {
        query.append_pair("force", "true");
    }
    query.finish()
}
