//! `cluster update`.

use anyhow::{Result, bail, ensure};
use bcs_model::json::ValueExt;
use clap::Args;
use serde_json::{Value, json};

use super::endpoint::{EndpointFlags, explain_impersonation};
use super::record::RecordFlags;
use crate::api::{Collection, MERGE_PATCH, WriteOptions};
use crate::cli::console::Console;
use crate::joining::ClusterWrite;

#[derive(Args)]
pub(in crate::cli) struct Update {
    /// The cluster's id
    id: String,
    /// Set a label, or with KEY- remove it; may be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = label_change)]
    labels: Vec<(String, Option<String>)>,
    #[command(flatten)]
    endpoint: EndpointFlags,
    /// Act as each caller there, or with =false stop doing so
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    impersonate: Option<bool>,
    #[command(flatten)]
    record: RecordFlags,
}

fn label_change(text: &str) -> Result<(String, Option<String>), &'static str> {
    match text.split_once('=') {
        Some((key, value)) => Ok((key.into(), Some(value.into()))),
        None => Ok((text.strip_suffix('-').ok_or("expected KEY=VALUE, or KEY- to remove it")?.into(), None)),
    }
}

impl Update {
    pub(super) async fn run(self, clusters: Collection<'_>, console: &Console) -> Result<()> {
        self.write(clusters, console).await?;
        if self.impersonate == Some(true) {
            explain_impersonation(console);
        }
        if self.record.is_given() {
            let cluster = clusters.get(&self.id.to_lowercase()).await?;
            let is_ready = cluster["status"]["conditions"][0]["status"] != "False";
            self.record.follow(&clusters.api.gateway, &cluster, is_ready, console).await?;
        }
        Ok(())
    }

    async fn write(&self, clusters: Collection<'_>, console: &Console) -> Result<()> {
        let id = self.id.to_lowercase();
        let changes_access = self.endpoint.is_given() || self.impersonate.is_some() || self.record.is_given();
        ensure!(
            changes_access || !self.labels.is_empty(),
            "say what to change: --label, --kubeconfig, --agent, --impersonate or --record"
        );
        let before = clusters.get(&id).await?;
        let endpoint = &before["spec"]["kubernetes"];
        if changes_access && endpoint.is_null() {
            bail!("cluster {id:?} is Mesos-style, so only its labels can change");
        }
        for (key, _) in self.labels.iter().filter(|(_, value)| value.is_none()) {
            if before.at(&["metadata", "labels", key]).is_none() {
                console.warning(&format!("cluster {id:?} has no label {key:?}"));
            }
        }

        if !self.endpoint.is_given() {
            let patched =
                clusters.patch(&[&id], MERGE_PATCH, &self.patch(&before)?, WriteOptions::default()).await?;
            let is_same = ["spec", "metadata"].iter().all(|part| patched[part] == before[part]);
            console.line(format_args!("cluster/{id} {}", if is_same { "unchanged" } else { "updated" }));
            return Ok(());
        }
        let mut base = before.clone();
        base.set_at(&["spec", "record"], self.record.setting(&before)?);
        for (key, value) in &self.labels {
            base.put_at(&["metadata", "labels", key], value.as_deref().map(Value::from).as_ref());
        }
        let write = ClusterWrite { clusters, id: &id, base, replaces: Some(&before) };
        let cluster = self
            .endpoint
            .store(&write, self.impersonate.unwrap_or(endpoint["impersonate"] == true), console)
            .await?;
        console.line(format_args!("cluster/{id} updated"));
        if let Some(was) = endpoint["server"].as_str()
            && let Some(is) = cluster["spec"]["kubernetes"]["server"].as_str()
            && was != is
        {
            console.note(format_args!("its server was {was}, and is now {is}"));
        }
        self.endpoint.report(&cluster, console);
        let now = &cluster["spec"]["kubernetes"];
        if ["agent", "serviceAccount"].iter().any(|way| now[way] != endpoint[way]) {
            super::explain_cleanup(clusters, endpoint, console).await?;
        }
        Ok(())
    }

    fn patch(&self, before: &Value) -> Result<Value> {
        let mut patch = json!({});
        for (key, value) in &self.labels {
            patch.set_at(&["metadata", "labels", key], json!(value));
        }
        if let Some(impersonate) = self.impersonate {
            patch.set_at(&["spec", "kubernetes", "impersonate"], impersonate);
        }
        if self.record.is_given() {
            // A merge patch keeps a list that it does not name, so an empty one is sent as null.
            let mut record = self.record.setting(before)?;
            if record.is_object() {
                record = json!({"include": record["include"], "exclude": record["exclude"]});
            }
            patch.set_at(&["spec", "record"], record);
        }
        Ok(patch)
    }
}
