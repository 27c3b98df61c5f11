//! Creating an object, and its namespace if that is missing.

use bcs_model::json::ValueExt;
use bcs_model::status::{Reason, Status};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, RequestBuilder};
use serde_json::Value;

use crate::api::{Api, Collection, WriteOptions};
use crate::error::{Error, found};
use crate::kinds;
use bcs_model::object::{RESOURCE_VERSION, bare_namespace};

/// On BCS's route to custom resources, these segments stand in place of `apis`.
const BCS_ROUTE: [&str; 5] = ["bcsapi", "v4", "scheduler", "mesos", "customresources"];

/// The two verbs that can create an object. An apply also changes one that exists.
#[derive(Clone, Copy)]
pub(super) enum Verb {
    Create,
    Apply,
}

impl Verb {
    /// The HTTP method, and the segments that follow the collection's path.
    fn route(self, object: &Value) -> (Method, Vec<&str>) {
        match self {
            Self::Create => (Method::POST, Vec::new()),
            Self::Apply => (Method::PATCH, vec![object.name()]),
        }
    }

    fn with_body(self, request: RequestBuilder, object: &Value, options: WriteOptions) -> RequestBuilder {
        let media_type = match self {
            Self::Create => "application/json",
            Self::Apply => "application/apply-patch+yaml",
        };
        request.query(&options.query()).header(CONTENT_TYPE, media_type).json(object)
    }
}

impl Collection<'_> {
    /// The request that sends an object to this collection.
    pub(super) fn request_to(
        &self,
        verb: Verb,
        object: &Value,
        options: WriteOptions,
    ) -> Result<RequestBuilder, Error> {
        let (method, rest) = verb.route(object);
        Ok(verb.with_body(self.api.request(method, &self.path(&rest))?, object, options))
    }

    /// Creates an object, and its namespace if that is missing. Returns the object as stored.
    pub async fn add(&self, object: &Value, options: WriteOptions) -> Result<Value, Error> {
        self.add_by(Verb::Create, &as_new(object), options).await
    }

    pub(super) async fn add_by(
        &self,
        verb: Verb,
        object: &Value,
        options: WriteOptions,
    ) -> Result<Value, Error> {
        let send = async || self.api.call(self.request_to(verb, object, options)?).await;
        let result = send().await;
        let Some(namespace) = self.namespace else { return result };
        if !result.as_ref().is_err_and(Error::lacks_namespace) {
            return result;
        }

        // The namespace is missing, so create it and try again.
        match self.api.add_namespace(namespace, options).await {
            Ok(()) if options.dry_run => self.dry_run_in_default_namespace(verb, object, options).await,
            Ok(()) => send().await,
            // BCS's route serves only kinds with an API group.
            Err(refusal) if refusal.is(Reason::Forbidden) && !self.kind.group.is_empty() => {
                self.add_on_bcs_route(verb, object, options).await
            }
            Err(refusal) => Err(refusal),
        }
    }

    /// On BCS's route the gateway itself creates a missing namespace. That serves a caller who may write in the
    /// namespace but may not create it.
    async fn add_on_bcs_route(
        &self,
        verb: Verb,
        object: &Value,
        options: WriteOptions,
    ) -> Result<Value, Error> {
        let (method, rest) = verb.route(object);
        let mut path = self.path(&rest);
        path.splice(..1, BCS_ROUTE);
        let request = self.api.gateway.own().request(method, &path)?;
        let request = request.header("BCS-ClusterID", self.api.cluster_id().unwrap_or_default());
        match self.api.call(verb.with_body(request, object, options)).await {
            Err(error) if options.dry_run && error.lacks_namespace() => {
                let advice = "your dry run cannot do without it; a real write with --clusterid creates it";
                Err(Status::bad_request(format!("{error}, and {advice}")).into())
            }
            result => result,
        }
    }

    /// A dry run creates no namespace, so it has the object checked in the one that always exists.
    async fn dry_run_in_default_namespace(
        &self,
        verb: Verb,
        object: &Value,
        options: WriteOptions,
    ) -> Result<Value, Error> {
        let default = Collection { namespace: Some("default"), ..*self };
        let mut moved = object.clone();
        moved.remove_at(&["metadata", "namespace"]);
        // If an unrelated object of that name is there, an apply would be merged into it. A create is checked by
        // itself, and only then refused as a duplicate.
        let verb = match verb {
            Verb::Apply if found(default.get(object.name()).await)?.is_none() => Verb::Apply,
            _ => Verb::Create,
        };
        match self.api.call::<Value>(default.request_to(verb, &moved, options)?).await {
            Err(error) if !error.is(Reason::AlreadyExists) && !is_by_namespace_policy(&error) => Err(error),
            _ => Ok(object.clone()),
        }
    }
}

/// A file saved from `inspect` has the version and the uid of an earlier object of its name. This drops them.
pub(super) fn as_new(object: &Value) -> Value {
    let mut object = object.clone();
    object.remove_at(RESOURCE_VERSION);
    object.remove_at(&["metadata", "uid"]);
    object
}

/// Whether a valid object was refused by its namespace's quota, LimitRange or Pod Security level, which says nothing of
/// another namespace. Only the words tell.
fn is_by_namespace_policy(refusal: &Error) -> bool {
    const WORDS: [&str; 5] =
        ["exceeded quota: ", "failed quota: ", " usage per ", " ratio per ", "violates PodSecurity"];
    let message = refusal.to_string();
    // The quota of a whole Mesos-style cluster holds for every namespace.
    refusal.is(Reason::Forbidden)
        && WORDS.iter().any(|words| message.contains(words))
        && !message.contains("spec.quota.")
}

impl Api {
    /// Creates a namespace. It is no error if someone else has just done so.
    async fn add_namespace(&self, name: &str, options: WriteOptions) -> Result<(), Error> {
        let namespace = bare_namespace(name);
        match self.objects(&kinds::namespaces(), None).create(&namespace, options).await {
            Err(error) if !error.is(Reason::AlreadyExists) => Err(error),
            _ => Ok(()),
        }
    }
}
