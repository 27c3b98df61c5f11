//! The list of definitions for a caller whose grants cover only namespaces.
//!
//! BCS's own client lists the definitions before each command, to turn a type into a path. It needs only their
//! names. The rest may be private, as annotations and the address of a conversion webhook are.

use std::sync::Arc;
use std::time::Instant;

use axum::body::Bytes;
use axum::response::Response;
use bcs_model::definition::legacy;
use bcs_model::status::Status;
use bcs_model::user::User;
use http::Method;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::driver::Driver;
use crate::json;
use crate::route::DEFINITIONS;

/// One definition can take megabytes, so only this many are held at once.
const PAGE_SIZE: usize = 50;

/// Reads one cluster's outlines. The answer is small and costly to make, so only one reading runs at a time, and
/// the callers who wait for it share the next.
#[derive(Debug, Default)]
pub(crate) struct Outlines {
    last: Mutex<Option<Reading>>,
}

#[derive(Debug)]
struct Reading {
    started: Instant,
    /// Set if the cluster is impersonated, where its RBAC gives each caller a verdict of their own.
    only_for: Option<Arc<User>>,
    list: Result<Bytes, Status>,
}

impl Outlines {
    pub(crate) async fn list(&self, driver: &Driver, user: Arc<User>) -> Result<Response, Status> {
        let arrived = Instant::now();
        let is_impersonated = matches!(driver, Driver::Kubernetes(cluster) if cluster.impersonates());
        let only_for = is_impersonated.then(|| user.clone());

        let mut last = self.last.lock().await;
        let reading = match &mut *last {
            // A reading that started before the caller arrived may lack a definition that they know to exist.
            Some(reading) if reading.started > arrived && reading.only_for == only_for => reading,
            last => {
                let started = Instant::now();
                let list = read(driver, user).await;
                last.insert(Reading { started, only_for, list })
            }
        };
        let mut response = Response::new(reading.list.clone()?.into());
        json::set_media_type(response.headers_mut(), json::MEDIA_TYPE);
        Ok(response)
    }
}

async fn read(driver: &Driver, user: Arc<User>) -> Result<Bytes, Status> {
    let mut items = Vec::new();
    let mut url = format!("{DEFINITIONS}?limit={PAGE_SIZE}");
    loop {
        let response = driver.call_as(user.clone(), Method::GET, &url, None).await?;
        let page: Page = json::typed_outcome(response).await?;
        for outline in page.items.into_iter().flatten() {
            let mut item = json!(outline);
            item["kind"] = "CustomResourceDefinition".into();
            legacy::present(&mut item);
            items.push(item);
        }
        if page.metadata.r#continue.is_empty() {
            break;
        }
        let token = utf8_percent_encode(&page.metadata.r#continue, NON_ALPHANUMERIC);
        url = format!("{DEFINITIONS}?limit={PAGE_SIZE}&continue={token}");
    }
    let list =
        json!({"apiVersion": "v4", "kind": "CustomResourceDefinitionList", "metadata": {}, "items": items});
    Ok(list.to_string().into())
}

#[derive(Deserialize)]
struct Page {
    metadata: ListMetadata,
    items: Option<Vec<Outline>>,
}

#[derive(Deserialize)]
struct ListMetadata {
    #[serde(default)]
    r#continue: String,
}

/// All that is shown of a definition. Its other fields are skipped without being built in memory.
#[derive(Deserialize, Serialize)]
struct Outline {
    metadata: Metadata,
    spec: Spec,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    name: String,
    creation_timestamp: Option<String>,
}

#[derive(Deserialize, Serialize)]
struct Spec {
    group: String,
    names: Value,
    scope: String,
    versions: Vec<Version>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Version {
    name: String,
    served: bool,
    storage: bool,
}
