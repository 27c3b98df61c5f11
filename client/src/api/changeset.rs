//! Changesets: making separate writes one, and the requests that carry many writes.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bcs_model::gateway::{
    CHANGESET_HEADER, CHANGESET_KEY_HEADER, CHANGESET_MESSAGE_HEADER, Changeset, ChangesetId, ChangesetItem,
    ChangesetResult, ForkRequest, Forked, ItemOperation, check_message,
};
use bcs_model::status::Status;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Method, Request, RequestBuilder, Response};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use uuid::Uuid;

use super::{Api, Gateway, WriteOptions, refusal};
use crate::error::Error;

/// A Kubernetes cluster takes thousands of writes one by one, and the answer comes after the last.
const PATIENCE: Duration = Duration::from_secs(3600);

/// A changeset that writes can join.
pub(super) struct OpenChangeset {
    headers: HeaderMap,
    /// The gateway tells the id with the first write.
    id: OnceLock<ChangesetId>,
}

/// What became of a changeset, a revert or a rollback.
#[derive(Debug)]
pub struct ChangesetAnswer {
    /// What became of each object or, after a failure, would have.
    pub result: ChangesetResult,
    /// Why it was refused as a whole. The message says what that has left behind.
    pub failure: Option<Status>,
}

impl OpenChangeset {
    pub(super) fn label(&self, request: &mut Request) {
        request.headers_mut().extend(self.headers.clone());
    }

    pub(super) fn note(&self, response: &Response) {
        let id = response.headers().get(CHANGESET_HEADER).and_then(|id| id.to_str().ok()?.parse().ok());
        if let Some(id) = id {
            self.id.get_or_init(|| id);
        }
    }
}

impl Gateway {
    /// The same gateway, with all its writes in one new changeset. The message may be empty.
    pub fn in_changeset(mut self, message: &str) -> Result<Self, Error> {
        check_message(message)?;
        let mut headers = HeaderMap::new();
        for (name, text) in
            [(CHANGESET_KEY_HEADER, &*Uuid::new_v4().to_string()), (CHANGESET_MESSAGE_HEADER, message)]
        {
            let value = HeaderValue::try_from(utf8_percent_encode(text, NON_ALPHANUMERIC).to_string());
            headers.insert(name, value.map_err(|error| Status::bad_request(error.to_string()))?);
        }
        self.changeset = Some(Arc::new(OpenChangeset { headers, id: OnceLock::new() }));
        Ok(self)
    }

    /// The id of the changeset from [`Gateway::in_changeset`], once it has had a write.
    pub fn changeset(&self) -> Option<ChangesetId> {
        self.changeset.as_ref()?.id.get().copied()
    }
}

impl Api {
    /// Makes all the writes or none, and creates the namespaces that they lack. With `includes_objects` the answer has each
    /// object before and after.
    pub async fn submit(
        &self,
        items: Vec<ChangesetItem>,
        options: WriteOptions,
        includes_objects: bool,
    ) -> Result<ChangesetAnswer, Error> {
        let request = self.request(Method::POST, &["changesets"])?.query(&options.query());
        let request = request.query(&[("createNamespaces", true), ("includeObjects", includes_objects)]);
        self.call_for_changeset(request.json(&Changeset { message: String::new(), items })).await
    }

    /// Makes a Mesos-style cluster with the objects of this one.
    pub async fn fork(&self, fork: &ForkRequest) -> Result<Forked, Error> {
        let response =
            self.gateway.exchange(self.request(Method::POST, &["forks"])?.json(fork), PATIENCE).await?;
        let code = response.status();
        let body = response.bytes().await.map_err(|error| self.gateway.failure(error))?;
        if code.is_success() { Ok(serde_json::from_slice(&body)?) } else { Err(refusal(code, &body).into()) }
    }

    /// It fails only if the request did not get as far as its objects.
    pub(crate) async fn call_for_changeset(&self, request: RequestBuilder) -> Result<ChangesetAnswer, Error> {
        let response = self.gateway.exchange(request, PATIENCE).await?;
        let code = response.status();
        let body = response.bytes().await.map_err(|error| self.gateway.failure(error))?;
        if code.is_success() {
            return Ok(ChangesetAnswer { result: serde_json::from_slice(&body)?, failure: None });
        }
        let failure = refusal(code, &body);
        match serde_json::from_slice::<ChangesetResult>(&body) {
            Ok(result) if !result.items.is_empty() => Ok(ChangesetAnswer { result, failure: Some(failure) }),
            _ => Err(failure.into()),
        }
    }
}

/// One write of a changeset. An apply takes over the fields of other managers, as it does alone.
pub fn item(operation: ItemOperation, object: &Value) -> Result<ChangesetItem, Error> {
    let force = operation == ItemOperation::Apply;
    Ok(ChangesetItem { operation, object: to_raw_value(object)?, force, if_exists: false })
}

/// Parses an item's object from before or after its write.
pub fn object_in(text: Option<&RawValue>) -> Result<Option<Value>, Error> {
    text.map(|text| super::parse_answer(text.get().as_bytes())).transpose()
}
