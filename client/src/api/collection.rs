//! The verbs on one object: get, create, replace, patch and delete. Each is one request.

use bcs_model::json::ValueExt;
use bcs_model::resource::ResourceInfo;
use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use serde_json::{Value, json};

use super::{Api, group_path};
use crate::error::Error;

/// The name under which `managedFields` records what users' files set.
pub(crate) const FIELD_MANAGER: &str = "bcs-client";
/// The media type of a JSON merge patch, for [`Collection::patch`].
pub const MERGE_PATCH: &str = "application/merge-patch+json";

/// The objects of one kind, in one namespace or in all. Get one from [`Api::objects`].
#[derive(Clone, Copy)]
pub struct Collection<'a> {
    pub(crate) api: &'a Api,
    pub(crate) kind: &'a ResourceInfo,
    pub(crate) namespace: Option<&'a str>,
}

/// How a write is made.
#[derive(Clone, Copy, Debug)]
pub struct WriteOptions {
    /// Check everything and store nothing.
    pub dry_run: bool,
    /// Refuse unknown fields, which is the default. Without it they are dropped with a warning.
    pub strict: bool,
    /// Go on although stored fields would be lost, or the object has changed since its file was saved.
    pub force: bool,
    /// The field manager that `managedFields` records for the write.
    pub manager: &'static str,
}

impl Default for WriteOptions {
    fn default() -> Self {
        Self { dry_run: false, strict: true, force: false, manager: FIELD_MANAGER }
    }
}

impl WriteOptions {
    /// The same options for a dry run.
    pub(crate) fn dry(self) -> Self {
        Self { dry_run: true, ..self }
    }

    pub(crate) fn query(self) -> Vec<(&'static str, &'static str)> {
        let mut query = vec![("fieldManager", self.manager)];
        if self.dry_run {
            query.push(("dryRun", "All"));
        }
        if self.strict {
            query.push(("fieldValidation", "Strict"));
        }
        query
    }
}

impl<'a> Collection<'a> {
    /// The segments of the collection's path, followed by `rest`.
    pub fn path(&self, rest: &[&'a str]) -> Vec<&'a str> {
        let mut path = group_path(&self.kind.group, &self.kind.version);
        if let Some(namespace) = self.namespace {
            path.extend(["namespaces", namespace]);
        }
        path.push(&self.kind.names.plural);
        path.extend(rest);
        path
    }

    /// Reads one object.
    pub async fn get(&self, name: &str) -> Result<Value, Error> {
        self.api.get(&self.path(&[name])).await.map_err(|error| self.with_location(error, name))
    }

    /// Stores a new object, and returns it as stored.
    pub async fn create(&self, object: &Value, options: WriteOptions) -> Result<Value, Error> {
        self.write(Method::POST, &[], object, options).await
    }

    /// Replaces an object, provided that it still has the given `resourceVersion`.
    pub async fn replace(&self, object: &Value, options: WriteOptions) -> Result<Value, Error> {
        self.write(Method::PUT, &[object.name()], object, options).await
    }

    /// Deletes an object; its dependents follow in the background.
    pub async fn delete(&self, name: &str, options: WriteOptions) -> Result<Value, Error> {
        let mut body =
            json!({"apiVersion": "v1", "kind": "DeleteOptions", "propagationPolicy": "Background"});
        if options.dry_run {
            body["dryRun"] = json!(["All"]);
        }
        let request = self.api.request(Method::DELETE, &self.path(&[name]))?.json(&body);
        self.api.call(request).await.map_err(|error| self.with_location(error, name))
    }

    /// Sends an object to the collection's path followed by `rest`, such as its name and `status`.
    pub async fn write(
        &self,
        method: Method,
        rest: &[&str],
        object: &Value,
        options: WriteOptions,
    ) -> Result<Value, Error> {
        self.api.call(self.api.request(method, &self.path(rest))?.query(&options.query()).json(object)).await
    }

    /// Sends a patch of this media type to the collection's path followed by `rest`.
    pub async fn patch(
        &self,
        rest: &[&str],
        media_type: &str,
        patch: &Value,
        options: WriteOptions,
    ) -> Result<Value, Error> {
        let request = self.api.request(Method::PATCH, &self.path(rest))?.query(&options.query());
        self.api.call(request.header(CONTENT_TYPE, media_type).json(patch)).await
    }

    /// Adds the cluster and the namespace to a "not found". The server does not name them, and users easily forget
    /// which defaults they have exported.
    fn with_location(&self, error: Error, name: &str) -> Error {
        if self.api.cluster_id().is_none() {
            return error;
        }
        let plural = self.kind.plural();
        let next_step = match self.namespace {
            Some(_) => format!("`bcs-client list -t {plural} -an` shows every namespace"),
            None => format!("`bcs-client list -t {plural}` shows what is there"),
        };
        error.extended_if_missing(name, &format!(" {}; {next_step}", self.location()))
    }

    /// Says where the collection is, as in `in namespace "shop" of cluster "local"`.
    pub(crate) fn location(&self) -> String {
        match self.namespace {
            Some(namespace) => format!("in namespace {namespace:?} of {}", self.api),
            None => format!("in {}", self.api),
        }
    }
}
