//! `kubectl create token`: a POST to a ServiceAccount's `token`.

use std::ops::RangeInclusive;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::account::find;
use super::{Account, Bound, Stored};
use crate::field::FieldError;
use crate::json::{self, ValueExt};
use crate::names::split_api_version;
use crate::request::{ApiRequest, Verb};
use crate::status::{Qualified, Status};

const KIND: Qualified = Qualified { group: "authentication.k8s.io", name: "TokenRequest" };
const DEFAULT_SECONDS: i64 = 3600;
const ALLOWED_SECONDS: RangeInclusive<i64> = 600..=1 << 32;

/// A request for a token that has passed all checks.
#[derive(Debug)]
pub struct TokenRequest {
    /// Whose token it is.
    pub account: Account,
    /// Who should accept it. Empty leaves that to the signer.
    pub audiences: Vec<String>,
    /// When it was asked for.
    pub issued: Timestamp,
    lifetime: SignedDuration,
    reference: Option<Reference>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    audiences: Option<Vec<String>>,
    expiration_seconds: Option<i64>,
    bound_object_ref: Option<Reference>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Reference {
    api_version: String,
    kind: String,
    name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    uid: String,
}

impl TokenRequest {
    /// The namespace and name of the account whose token a request asks for, if it asks for one.
    pub fn made_by(api: &ApiRequest) -> Option<(&str, &str)> {
        let target = api.target.as_ref()?;
        let is_account =
            target.group.is_empty() && target.version == "v1" && target.plural == "serviceaccounts";
        let is_token = target.subresource.as_deref() == Some("token") && target.rest.is_empty();
        if !is_account || !is_token || api.verb != Verb::Create {
            return None;
        }
        Some((target.namespace.as_deref()?, target.name.as_deref()?))
    }

    /// Checks a body against the objects that it names.
    pub fn check(
        cluster: &impl Stored,
        cluster_uid: String,
        (namespace, name): (&str, &str),
        body: &Value,
        now: Timestamp,
    ) -> Result<Self, Status> {
        let spec = read_spec(body, namespace)?;
        let uid = require(cluster, "serviceaccounts", namespace, name)?.uid().to_owned();
        if !["", name].contains(&body.name()) {
            let why = "must match the service account name if specified";
            return Err(Status::invalid(
                KIND,
                name,
                &[FieldError::invalid("metadata.name", body.name(), why)],
            ));
        }
        if !body.uid().is_empty() && body.uid() != uid {
            let why = format!(
                "the UID in the token request ({}) does not match the UID of the service account ({uid})",
                body.uid()
            );
            return Err(Status::conflict(KIND, name, why));
        }
        let seconds = spec.expiration_seconds.unwrap_or(DEFAULT_SECONDS);
        if !ALLOWED_SECONDS.contains(&seconds) {
            let why = if seconds < *ALLOWED_SECONDS.start() {
                "may not specify a duration less than 10 minutes"
            } else {
                "may not specify a duration larger than 2^32 seconds"
            };
            return Err(Status::invalid(
                KIND,
                "",
                &[FieldError::invalid("spec.expirationSeconds", seconds, why)],
            ));
        }
        let bound =
            spec.bound_object_ref.as_ref().map(|to| to.resolve(cluster, namespace, name)).transpose()?;
        Ok(Self {
            account: Account {
                cluster: cluster_uid,
                namespace: namespace.into(),
                name: name.into(),
                uid,
                bound,
            },
            audiences: spec.audiences.unwrap_or_default(),
            issued: now,
            lifetime: SignedDuration::from_secs(seconds),
            reference: spec.bound_object_ref,
        })
    }

    /// When the token ends.
    pub fn expires(&self) -> Timestamp {
        self.issued.checked_add(self.lifetime).unwrap_or(Timestamp::MAX)
    }

    /// The object that hands the token over.
    pub fn answer(&self, token: &str) -> Value {
        let Account { name, namespace, uid, .. } = &self.account;
        json!({
            "apiVersion": "authentication.k8s.io/v1", "kind": KIND.name,
            "metadata": {"name": name, "namespace": namespace, "uid": uid, "creationTimestamp": json::time(self.issued)},
            "spec": {
                "audiences": self.audiences, "expirationSeconds": self.lifetime.as_secs(),
                "boundObjectRef": self.reference,
            },
            "status": {"token": token, "expirationTimestamp": json::time(self.expires())},
        })
    }
}

impl Reference {
    fn resolve(&self, cluster: &impl Stored, namespace: &str, account: &str) -> Result<Bound, Status> {
        let Self { api_version, kind, name, uid } = self;
        if api_version.contains('/') || !["Node", "Pod", "Secret"].contains(&kind.as_str()) {
            let (group, version) = split_api_version(api_version);
            let why = format!("cannot bind token to object of type {group}/{version}, Kind={kind}");
            return Err(Status::bad_request(why));
        }
        let plural = format!("{}s", kind.to_lowercase());
        let object = require(cluster, &plural, namespace, name)?;
        if kind == "Pod" && object.str_at(&["spec", "serviceAccountName"]) != account {
            return Err(Status::bad_request(format!(
                "cannot bind token for serviceaccount {account:?} to pod running with different serviceaccount name."
            )));
        }
        if !uid.is_empty() && uid != object.uid() {
            let why = format!(
                "the UID in the bound object reference ({uid}) does not match the UID in record. \
                 The object might have been deleted and then recreated"
            );
            return Err(Status::conflict(Qualified { group: "", name: kind }, name, why));
        }
        Ok(Bound { plural, name: name.clone(), uid: object.uid().into() })
    }
}

fn read_spec(body: &Value, namespace: &str) -> Result<Spec, Status> {
    if !body.is_object() || !["", KIND.name].contains(&body.str_at(&["kind"])) {
        return Err(Status::bad_request("the body is not a TokenRequest"));
    }
    if !["", namespace].contains(&body.namespace()) {
        return Err(Status::bad_request(
            "the namespace of the provided object does not match the namespace sent on the request",
        ));
    }
    let spec = body.at(&["spec"]).map_or_else(|| Ok(Spec::default()), Spec::deserialize);
    spec.map_err(|error| Status::bad_request(format!("the TokenRequest's spec cannot be read: {error}")))
}

fn require(cluster: &impl Stored, plural: &str, namespace: &str, name: &str) -> Result<Value, Status> {
    find(cluster, plural, namespace, name)
        .ok_or_else(|| Status::not_found(Qualified { group: "", name: plural }, name))
}
