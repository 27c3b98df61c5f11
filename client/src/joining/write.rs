//! Storing how the gateway reaches a Kubernetes cluster.

use bcs_model::gateway::{ClusterSpec, Credentials, DriverKind, Endpoint};
use bcs_model::json::ValueExt;
use reqwest::Method;
use serde_json::{Value, json};

use crate::api::{Collection, WriteOptions};
use crate::error::Error;

/// The write of one Cluster.
pub struct ClusterWrite<'a> {
    /// The gateway's clusters.
    pub clusters: Collection<'a>,
    /// The cluster's id.
    pub id: &'a str,
    /// The object. Of its spec, only the record and the quota are kept.
    pub base: Value,
    /// The stored object that it replaces, if any.
    pub replaces: Option<&'a Value>,
}

/// How far a write goes.
#[derive(Clone, Copy)]
pub struct Mode {
    /// Whether nothing is stored.
    pub dry_run: bool,
    /// Whether the gateway tries the settings first.
    pub check: bool,
}

impl ClusterWrite<'_> {
    /// Creates or replaces the Cluster, and returns it.
    pub async fn send(
        &self,
        endpoint: Endpoint,
        credentials: Credentials,
        mode: Mode,
    ) -> Result<Value, Error> {
        let mut object = self.base.clone();
        let driver = DriverKind::Kubernetes;
        object["spec"] = json!(ClusterSpec {
            driver,
            kubernetes: Some(endpoint),
            credentials: Some(credentials),
            ..ClusterSpec::MESOS
        });
        for kept in ["record", "quota"] {
            object.put_at(&["spec", kept], self.base.at(&["spec", kept]));
        }
        let mut query = WriteOptions { dry_run: mode.dry_run, ..WriteOptions::default() }.query();
        if mode.check {
            query.push(("check", "true"));
        }
        let (method, rest) =
            if self.replaces.is_some() { (Method::PUT, &[self.id][..]) } else { (Method::POST, &[][..]) };
        let api = self.clusters.api;
        loop {
            let request = api.request(method.clone(), &self.clusters.path(rest))?.query(&query).json(&object);
            let outcome = api.call(request).await;
            let Some(stored) = self.replaces else { return outcome };
            if !outcome.as_ref().is_err_and(Error::is_version_conflict) {
                return outcome;
            }
            // The gateway changes the status and renews the token by itself. Any other change is somebody's work.
            let latest = self.clusters.get(self.id).await?;
            let parts: [&[&str]; 4] =
                [&["spec"], &["metadata", "uid"], &["metadata", "labels"], &["metadata", "annotations"]];
            if parts.iter().any(|part| latest.at(part) != stored.at(part)) {
                return outcome;
            }
            object["metadata"]["resourceVersion"] = latest["metadata"]["resourceVersion"].clone();
        }
    }
}
