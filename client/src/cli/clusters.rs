//! `cluster` and `kubeconfig`.

use std::path::PathBuf;

use anyhow::{Result, bail};
use bcs_model::gateway::{ClusterSpec, NewMetadata, Spec};
use bcs_model::json::ValueExt;
use bcs_model::status::Reason;
use clap::{Args, Subcommand, ValueEnum};
use reqwest::Method;
use serde_json::Value;

use super::{Session, grants, list};
use crate::api::{Selection, WriteOptions};
use crate::kubeconfig;
use crate::manifest::Format;

#[derive(Subcommand)]
pub(super) enum Command {
    /// Create a Mesos-style cluster, or register a Kubernetes cluster
    Add(Add),
    /// List the clusters that you may use
    List(list::View),
    /// Remove a cluster and the grants on it; a Kubernetes cluster's contents are never touched
    Remove {
        /// The cluster's id
        id: String,
        /// Also destroy the objects of a Mesos-style cluster
        #[arg(long)]
        purge: bool,
    },
}

#[derive(Args)]
pub(super) struct Add {
    /// Such as BCS-K8S-15049; letter case does not matter
    id: String,
    /// What serves the cluster
    #[arg(long, ignore_case = true)]
    driver: Driver,
    /// A label for the cluster; may be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = label)]
    labels: Vec<(String, String)>,
    /// How to reach a Kubernetes cluster; its credentials are sent to the gateway
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context [default: its current one]
    #[arg(long, value_name = "NAME", requires = "kubeconfig")]
    context: Option<String>,
    /// Act as each caller there, so that the cluster's own RBAC and audit apply too
    #[arg(long, requires = "kubeconfig")]
    impersonate: bool,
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
    fn spec(&self) -> Result<ClusterSpec> {
        let mut spec = match (self.driver, &self.kubeconfig) {
            (Driver::Mesos, None) => ClusterSpec::MESOS,
            (Driver::Mesos, Some(_)) => bail!("--kubeconfig goes with --driver kubernetes"),
            (Driver::Kubernetes, None) => bail!("--driver kubernetes needs --kubeconfig FILE"),
            (Driver::Kubernetes, Some(file)) => kubeconfig::cluster_spec(file, self.context.as_deref())?,
        };
        if let Some(endpoint) = &mut spec.kubernetes {
            endpoint.impersonate = self.impersonate;
        }
        Ok(spec)
    }
}

pub(super) async fn run(session: &Session, command: Command) -> Result<()> {
    let api = session.gateway()?.own();
    let kind = ClusterSpec::resource_info();
    let clusters = api.objects(&kind, None);
    match command {
        Command::Add(add) => {
            let id = add.id.to_lowercase();
            let spec = add.spec()?;
            let metadata = NewMetadata::named(&id).with_labels(add.labels.into_iter().collect());
            clusters.create(&spec.manifest(metadata), WriteOptions::default()).await?;
            session.console.line(format_args!("cluster/{id} added"));
        }
        Command::List(view) => list::show(clusters, &view, &session.console).await?,
        Command::Remove { id, purge } => {
            let id = id.to_lowercase();
            let request = api.request(Method::DELETE, &clusters.path(&[&id]))?;
            let status: Value = api.call(request.query(&[("purge", purge)])).await?;
            session.console.line(format_args!("cluster/{id} removed"));
            grants::list_revoked(&session.console, &status);
        }
    }
    Ok(())
}

pub(super) async fn kubeconfig(session: &Session) -> Result<()> {
    let gateway = session.gateway()?;
    let ids =
        match gateway.own().objects(&ClusterSpec::resource_info(), None).list(&Selection::default()).await {
            // A token that is valid for one cluster cannot list clusters.
            Err(error) if error.is(Reason::Unauthorized) && !session.settings.clusterid.is_empty() => {
                session.cluster()?.get::<Value>(&["version"]).await?;
                vec![session.settings.clusterid.clone()]
            }
            clusters => Vec::from_iter(clusters?.items.iter().map(|cluster| cluster.name().to_owned())),
        };
    let ids = Vec::from_iter(ids.iter().map(String::as_str));
    session.console.value(&kubeconfig::for_clusters(&gateway, &session.settings, &ids)?, Format::Yaml);
    Ok(())
}
