//! The HTTP side of the verbs that write.

use std::num::NonZeroUsize;
use std::sync::Arc;

use axum::body::Body;
use bcs_model::json::ValueExt;
use bcs_model::options::{DeleteOptions, ListOptions, WriteOptions};
use bcs_model::request::{Target, Verb};
use bcs_model::status::{AuditAnnotations, Reason, Status};
use bcs_store::Entry;
use futures_util::{StreamExt, TryStreamExt, stream};
use http::header::{CONTENT_TYPE, USER_AGENT};
use http::{Response, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde_json::json;

use super::accept::Wanted;
use super::{Call, header, kinds, render, with_warnings};
use crate::key::Key;
use crate::projection::Projection;
use crate::write::{Effect, Input, Operation, Request, Written};
use crate::{MAX_BODY_BYTES, cost, failure, janitor};

const MOST_WARNINGS_OF_COLLECTION: usize = 100;

/// Adds a write's warnings for the caller, and its annotations for the gateway's audit log.
fn with_remarks(
    mut response: Response<Body>,
    warnings: &[String],
    annotations: AuditAnnotations,
) -> Response<Body> {
    if !annotations.0.is_empty() {
        response.extensions_mut().insert(annotations);
    }
    with_warnings(response, warnings)
}

impl Call<'_> {
    /// Answers a create, an update or a patch.
    pub(super) async fn write(&self, body: Body) -> Result<Response<Body>, Status> {
        let input = self.input(body).await?;
        let wanted = self.wanted(false)?;
        let verb = self.request.verb;
        let is_apply = verb == Verb::Patch && input.is_apply();
        let options =
            WriteOptions::parse(verb, is_apply, &self.request.query, header(self.headers, USER_AGENT))?;
        let operation = match verb {
            Verb::Create => Operation::Create(&input),
            Verb::Patch => Operation::Patch(&input),
            _ => Operation::Replace(&input),
        };
        let written = Request::new(self.cluster, self.target, self.user, options)
            .in_changeset(self.changeset)
            .run(operation)
            .await?;
        if !options.dry_run {
            kinds::after_commit(self.cluster, &written).await;
        }
        if written.effect == Effect::CarriedOut {
            let status = json!({"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", "code": 201});
            let mut response = render::value(&status, wanted.encoding);
            *response.status_mut() = StatusCode::CREATED;
            return Ok(with_remarks(response, &written.warnings, written.annotations));
        }
        let code = if written.effect == Effect::Created { StatusCode::CREATED } else { StatusCode::OK };
        self.answer_written(written, wanted, code).await
    }

    pub(super) async fn delete(&self, body: Body) -> Result<Response<Body>, Status> {
        let options = self.delete_options(body).await?;
        let wanted = self.wanted(false)?;
        let written = self.delete_one(self.target, &options).await?;
        if written.effect == Effect::Kept {
            let code = if options.wants_accepted { StatusCode::ACCEPTED } else { StatusCode::OK };
            return self.answer_written(written, wanted, code).await;
        }
        if written.kind.verbs.delete_returns_object {
            return self.answer_written(written, wanted, StatusCode::OK).await;
        }

        // Most kinds answer a completed delete with a Status that names the object.
        cost::before_parsing(&written.body).await?;
        let identity = Projection::only([["metadata", "name"], ["metadata", "uid"]]);
        let object = identity.read(&written.body).unwrap_or_default();
        let info = written.kind.info();
        let mut details = json!({"name": object.name(), "kind": info.names.plural, "uid": object.uid()});
        if !info.group.is_empty() {
            details["group"] = info.group.as_str().into();
        }
        let status = json!({"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", "details": details});
        Ok(with_remarks(render::value(&status, wanted.encoding), &written.warnings, written.annotations))
    }

    /// Deletes each object that a list finds, and answers with that list.
    pub(super) async fn delete_collection(&self, body: Body) -> Result<Response<Body>, Status> {
        let options = self.delete_options(body).await?;
        // An `Accept` that cannot be met is refused before anything is deleted.
        self.wanted(true)?;
        // With a limit, a page finds all its objects at once.
        let mut listed = ListOptions::parse(&self.request.query, false)?;
        listed.limit.get_or_insert(NonZeroUsize::MAX);
        let mut page = self.page(&listed).await?;
        // Each delete may wait for working memory, so none may be held meanwhile.
        page.entries.release_working_memory();
        let kind = &page.entries.filter.kind;
        kind.require_namespace(self.target)?;
        if !kind.verbs.delete_collection {
            return Err(failure::method_not_allowed());
        }
        let delete = async |entry: Arc<Entry>| {
            cost::pace().await?;
            let name = Key::parse(&entry.key).map(|key| key.name.to_owned());
            let target = Target { name, ..self.target.clone() };
            match self.delete_one(&target, &options).await {
                Ok(written) => Ok((written.warnings, written.annotations)),
                // Somebody else has deleted it since the list.
                Err(status) if status.reason == Reason::NotFound => Ok(Default::default()),
                Err(status) => Err(status),
            }
        };
        let mut deletions =
            stream::iter(page.entries.found().to_vec()).map(delete).buffer_unordered(janitor::WRITES_AT_ONCE);
        let mut warnings = Vec::new();
        let mut annotations = AuditAnnotations::default();
        while let Some((more_warnings, more_annotations)) = deletions.try_next().await? {
            for warning in more_warnings {
                if warnings.len() < MOST_WARNINGS_OF_COLLECTION && !warnings.contains(&warning) {
                    warnings.push(warning);
                }
            }
            annotations.0.extend(more_annotations.0);
        }
        Ok(with_remarks(self.answer_with(page).await?, &warnings, annotations))
    }

    async fn delete_one(&self, target: &Target, options: &DeleteOptions) -> Result<Written, Status> {
        let write_options = WriteOptions { dry_run: options.dry_run, ..WriteOptions::default() };
        Request::new(self.cluster, target, self.user, write_options)
            .in_changeset(self.changeset)
            .run(Operation::Delete(options))
            .await
    }

    async fn answer_written(
        &self,
        written: Written,
        wanted: Wanted,
        code: StatusCode,
    ) -> Result<Response<Body>, Status> {
        let Written { kind, part, key, body, revision, warnings, annotations, .. } = written;
        let mut response = match revision {
            Some(revision) => {
                let answer = Arc::new(Entry { key, revision, body });
                let served = kind.serve_answer(answer, render::purpose(part, wanted)).await?;
                render::object(&kind, served, part, wanted)?
            }
            None => render::unstored_object(&kind, &body, wanted).await?,
        };
        *response.status_mut() = code;
        Ok(with_remarks(response, &warnings, annotations))
    }

    async fn delete_options(&self, body: Body) -> Result<DeleteOptions, Status> {
        let input = self.input(body).await?;
        if input.bytes.is_empty() {
            return DeleteOptions::parse(None, &self.request.query);
        }
        cost::before_parsing(&input.bytes).await?;
        DeleteOptions::parse(Some(&input.object(true)?.value), &self.request.query)
    }

    /// Reads the whole body, up to the limit on its size.
    pub(super) async fn input(&self, body: Body) -> Result<Input, Status> {
        let collected = Limited::new(body, MAX_BODY_BYTES).collect().await.map_err(|error| {
            if error.is::<LengthLimitError>() {
                let message = format!("Request entity too large: limit is {MAX_BODY_BYTES}");
                return Status::new(Reason::RequestEntityTooLarge, message);
            }
            // The gateway cuts a slow sender short with a status of its own.
            let mut causes =
                std::iter::successors(Some(&*error as &dyn std::error::Error), |error| error.source());
            let status = causes.find_map(|cause| cause.downcast_ref::<Status>()).cloned();
            status.unwrap_or_else(|| Status::bad_request(format!("the body did not arrive whole: {error}")))
        })?;
        let media_type = header(self.headers, CONTENT_TYPE).split(';').next().unwrap_or_default();
        Ok(Input { media_type: media_type.trim().to_ascii_lowercase(), bytes: collected.to_bytes() })
    }
}
