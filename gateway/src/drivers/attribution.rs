//! Finds out which change a write to a recorded cluster has made, and leaves a note of who made it.

use axum::extract::Request;
use axum::response::Response;
use bcs_mesos::Trace;
use bcs_model::builtin::NAMESPACES;
use bcs_model::gateway::{ChangesetLabel, Operation};
use bcs_model::json::ValueExt;
use bcs_model::object::RESOURCE_VERSION;
use bcs_model::options::DeleteOptions;
use bcs_model::request::{ApiRequest, Target, Verb};
use bcs_model::status::Status;
use bcs_model::user::User;
use http::{HeaderValue, Method, StatusCode, header};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{AuthorNote, Driver, NotedChange, NotedWrite, Recorded, build_request};
use crate::protocol::{json, path_of};

const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadata;v=v1;g=meta.k8s.io,application/json";

/// One write that the record is to name its caller for.
pub(super) struct Attribution<'a> {
    driver: &'a dyn Driver,
    recorded: &'a Recorded,
    api: &'a ApiRequest,
    target: &'a Target,
    user: &'a User,
    label: Option<ChangesetLabel>,
}

impl<'a> Attribution<'a> {
    /// `None` for a request that changes no object, and for a lone write to a kind that is not recorded.
    pub(super) fn of(
        driver: &'a dyn Driver,
        recorded: &'a Recorded,
        api: &'a ApiRequest,
        user: &'a User,
        request: &Request,
    ) -> Option<Self> {
        let target = api.target.as_ref()?;
        let label = request.extensions().get::<ChangesetLabel>().cloned();
        let writes = match api.verb {
            Verb::Create => target.subresource.is_none(),
            Verb::Update | Verb::Patch | Verb::Delete | Verb::DeleteCollection => !api.reaches_a_workload(),
            Verb::Get | Verb::List | Verb::Watch | Verb::Other => false,
        };
        if writes && (label.is_some() || recorded.kinds.covers(target.qualified())) {
            return Some(Self { driver, recorded, api, target, user, label });
        }
        None
    }

    /// Makes the write with `forward`. The caller gets the cluster's answer even if no note can be left.
    pub(super) async fn around<F>(
        self,
        mut request: Request,
        forward: impl FnOnce(Request) -> F,
    ) -> Result<Response, Status>
    where
        F: Future<Output = Result<Response, Status>>,
    {
        if self.is_dry_run(&mut request).await {
            return forward(request).await;
        }
        let mut writes = Vec::new();
        let mut was_fully_recorded = false;
        let mut response = if self.api.verb == Verb::DeleteCollection {
            json::accept_plain(&mut request);
            json::rewrite(forward(request).await?, |list| {
                writes.extend(list.items_at(&["items"]).iter().filter_map(|object| self.deletion_of(object)));
                Ok(())
            })
            .await?
        } else {
            // An answer does not say whether the write has changed anything, so the object is read before it.
            let before = self.read_metadata().await;
            if before.as_ref().is_some_and(|before| !before.is_terminating()) {
                was_fully_recorded = self.deletes_fully_recorded_namespace().await;
            }
            request.headers_mut().remove(header::ACCEPT_ENCODING);
            let (head, body) = forward(request).await?.into_parts();
            if !head.status.is_success() {
                return Ok(Response::from_parts(head, body));
            }
            bcs_limits::stop_refusing();
            let body = json::collect(body).await?;
            let after = json::decode_as(&json::media_type(&head.headers), &body).await.ok();
            writes.extend(match (before, after) {
                (_, Some(after)) if head.status == StatusCode::CREATED => version_of(&after)
                    .map(|version| self.noted(&after, NotedChange::To(version), Operation::Create)),
                (Some(before), _) if self.api.verb == Verb::Delete => self.deletion_of(&before),
                (Some(before), Some(after)) => self.change_between(&before, &after),
                _ => Some(self.unknown_change()),
            });
            Response::from_parts(head, body.into())
        };

        let is_noted = self.note(writes, was_fully_recorded).await;
        if !is_noted && let Some(label) = &self.label {
            let warning = format!(
                "the write is made, but the record may lack it in the changeset {}, and a revert would then miss it",
                label.id
            );
            json::add_warnings(response.headers_mut(), &[warning]);
        }
        Ok(response)
    }

    async fn note(&self, writes: Vec<NotedWrite>, was_fully_recorded: bool) -> bool {
        if writes.is_empty() {
            return true;
        }
        let note = AuthorNote {
            time: Timestamp::now(),
            user: self.user.author().into_owned(),
            label: self.label.clone(),
            group: self.target.group.clone(),
            plural: self.target.plural.clone(),
            writes,
            was_fully_recorded,
        };
        self.recorded.notes.leave(&note).await
    }

    /// Whether this deletes a namespace that is known to hold no objects of the kinds that the record leaves out.
    async fn deletes_fully_recorded_namespace(&self) -> bool {
        if self.api.verb != Verb::Delete || self.target.qualified() != NAMESPACES {
            return false;
        }
        let name = self.target.name.as_deref().unwrap_or_default();
        self.recorded.has_all_of_namespace(self.driver, name).await.unwrap_or(false)
    }

    async fn is_dry_run(&self, request: &mut Request) -> bool {
        if !matches!(self.api.verb, Verb::Delete | Verb::DeleteCollection) {
            return self.api.query.get("dryRun").is_some();
        }
        let Ok(body) = json::decode_optional(request).await else { return false };
        DeleteOptions::parse(body.as_ref(), &self.api.query).is_ok_and(|options| options.dry_run)
    }

    async fn read_metadata(&self) -> Option<Value> {
        self.target.name.as_ref()?;
        let path = path_of(&Target { subresource: None, ..self.target.clone() });
        let (api, mut request) = build_request(Method::GET, &path, None).ok()?;
        request.headers_mut().insert(header::ACCEPT, HeaderValue::from_static(METADATA_ONLY));
        json::outcome(self.driver.call_as_gateway(&api, request).await.ok()?).await.ok()
    }

    /// Stands for a write whose object could not be read before it, or whose answer cannot be read.
    fn unknown_change(&self) -> NotedWrite {
        let Target { namespace, name, .. } = self.target;
        let operation = if self.api.verb == Verb::Delete { Operation::Delete } else { Operation::Update };
        self.noted(
            &json!({"metadata": {"namespace": namespace, "name": name}}),
            NotedChange::Unknown,
            operation,
        )
    }

    fn change_between(&self, before: &Value, after: &Value) -> Option<NotedWrite> {
        let Some(version) = version_of(after) else { return Some(self.unknown_change()) };
        // The update that takes away the last finalizer is answered with the version that the object had before.
        if before.is_terminating()
            && after.items_at(&["metadata", "finalizers"]).is_empty()
            && version_of(before) == Some(version)
        {
            let had_finalizers = !before.items_at(&["metadata", "finalizers"]).is_empty();
            return had_finalizers
                .then(|| self.noted(before, NotedChange::DeletionAfter(version), Operation::Delete));
        }
        if version_of(before)? == version {
            return None;
        }
        Some(self.noted(before, NotedChange::To(version), Operation::Update))
    }

    fn deletion_of(&self, object: &Value) -> Option<NotedWrite> {
        if object.is_terminating() {
            return None;
        }
        Some(self.noted(object, NotedChange::DeletionAfter(version_of(object)?), Operation::Delete))
    }

    fn noted(&self, object: &Value, change: NotedChange, operation: Operation) -> NotedWrite {
        // Only the trace of a create needs the type, and the answer to a create has it.
        let trace = Trace {
            api_version: object.str_at(&["apiVersion"]).into(),
            kind: object.str_at(&["kind"]).into(),
            operation,
            uid: object.uid().into(),
            resource_version: version_of(object),
        };
        let namespace = object["metadata"]["namespace"].as_str().map(String::from);
        NotedWrite { namespace, name: object.name().into(), change, trace }
    }
}

fn version_of(object: &Value) -> Option<u64> {
    object.str_at(RESOURCE_VERSION).parse().ok()
}
