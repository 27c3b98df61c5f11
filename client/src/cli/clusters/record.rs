//! The flags that turn a Kubernetes cluster's record on and off.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use bcs_model::gateway::{Changes, Record};
use bcs_model::json::ValueExt;
use bcs_model::status::Reason;
use clap::Args;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::api::Gateway;
use crate::cli::console::Console;

/// How long the first listing of the cluster is waited for.
const TIME_TO_BEGIN: Duration = Duration::from_secs(120);
const POLL_PAUSE: Duration = Duration::from_millis(200);

#[derive(Args)]
pub(super) struct RecordFlags {
    /// Keep a Kubernetes cluster's history, or with =false stop; Secrets are never recorded
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    record: Option<bool>,
    /// Also record these noisy types, such as pods,nodes
    #[arg(long, requires = "record", value_name = "PLURAL.GROUP", value_delimiter = ',')]
    record_include: Vec<String>,
    /// Do not record these types
    #[arg(long, requires = "record", value_name = "PLURAL.GROUP", value_delimiter = ',')]
    record_exclude: Vec<String>,
}

impl RecordFlags {
    pub(super) fn is_given(&self) -> bool {
        self.record.is_some()
    }

    /// What becomes of a Cluster's `spec.record`. A bare `--record` keeps the types that it has.
    pub(super) fn setting(&self, cluster: &Value) -> Result<Value> {
        let stored = &cluster["spec"]["record"];
        let names_types = !self.record_include.is_empty() || !self.record_exclude.is_empty();
        ensure!(self.record != Some(false) || !names_types, "--record=false takes no types");
        let without_empty =
            |types: &[String]| types.iter().filter(|name| !name.is_empty()).cloned().collect();
        Ok(match self.record {
            Some(false) => Value::Null,
            Some(true) if names_types || stored.is_null() => {
                json!(Record {
                    include: without_empty(&self.record_include),
                    exclude: without_empty(&self.record_exclude)
                })
            }
            Some(true) | None => stored.clone(),
        })
    }

    /// Waits until a new record has begun, so that whatever the user does next is in it.
    pub(super) async fn follow(
        &self,
        gateway: &Gateway,
        cluster: &Value,
        is_reachable: bool,
        console: &Console,
    ) -> Result<()> {
        if self.record != Some(true) {
            return Ok(());
        }
        if !is_reachable {
            console.note("its record begins once the cluster answers");
            return Ok(());
        }
        let api = gateway.cluster(cluster.name());
        let deadline = Instant::now() + TIME_TO_BEGIN;
        loop {
            let request = api.request(Method::GET, &["changes"])?.query(&[("since", "0s"), ("limit", "1")]);
            match api.call::<Changes>(request).await {
                Ok(feed) if feed.gaps.iter().all(|gap| gap.until.is_some()) => return Ok(()),
                Err(error) if !error.is(Reason::NotFound) => return Err(error.into()),
                _ if Instant::now() < deadline => sleep(POLL_PAUSE).await,
                _ => bail!(
                    "the setting is stored, but not every type is being recorded yet; `bcs-client changes` names the gaps"
                ),
            }
        }
    }
}
