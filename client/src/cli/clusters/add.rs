//! `cluster add`.

use anyhow::{Result, ensure};
use bcs_model::gateway::{ClusterSpec, NewMetadata, Spec};
use clap::{Args, ValueEnum};

use super::endpoint::{EndpointFlags, explain_impersonation};
use super::record::RecordFlags;
use crate::api::{Collection, WriteOptions};
use crate::cli::console::Console;
use crate::joining::ClusterWrite;
use bcs_model::json::ValueExt;

#[derive(Args)]
pub(in crate::cli) struct Add {
    /// Such as BCS-K8S-15049; letter case does not matter
    id: String,
    /// What serves the cluster
    #[arg(long, ignore_case = true)]
    driver: Driver,
    /// A label for the cluster; may be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = label)]
    labels: Vec<(String, String)>,
    #[command(flatten)]
    endpoint: EndpointFlags,
    /// Act as each caller there, so that the cluster's own RBAC and audit apply too
    #[arg(long)]
    impersonate: bool,
    #[command(flatten)]
    record: RecordFlags,
}

// The values of `--driver`, with their help texts.
#[derive(Clone, Copy, ValueEnum)]
enum Driver {
    /// The gateway itself, from its database
    Mesos,
    /// A Kubernetes API server
    #[value(alias = "k8s")]
    Kubernetes,
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("expected KEY=VALUE")
}

impl Add {
    pub(super) async fn run(self, clusters: Collection<'_>, console: &Console) -> Result<()> {
        let id = self.id.to_lowercase();
        let metadata = NewMetadata::named(&id).with_labels(self.labels.into_iter().collect());
        let mut base = ClusterSpec::MESOS.manifest(metadata);
        match self.driver {
            Driver::Mesos => {
                ensure!(
                    !self.endpoint.is_given() && !self.impersonate,
                    "--kubeconfig, --agent and the flags around them go with --driver kubernetes"
                );
                ensure!(
                    !self.record.is_given(),
                    "a Mesos-style cluster always keeps its history: leave out --record"
                );
                clusters.create(&base, WriteOptions::default()).await?;
                console.line(format_args!("cluster/{id} added"));
            }
            Driver::Kubernetes => {
                let record = self.record.setting(&base)?;
                base.set_at(&["spec", "record"], record);
                let write = ClusterWrite { clusters, id: &id, base, replaces: None };
                let cluster = self.endpoint.store(&write, self.impersonate, console).await?;
                console.line(format_args!("cluster/{id} added"));
                self.endpoint.report(&cluster, console);
                if self.impersonate {
                    explain_impersonation(console);
                }
                self.record
                    .follow(&clusters.api.gateway, &cluster, self.endpoint.is_checked(), console)
                    .await?;
            }
        }
        Ok(())
    }
}
