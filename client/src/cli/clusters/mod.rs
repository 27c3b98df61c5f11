//! `cluster` and `kubeconfig`.

mod add;
mod agent;
mod endpoint;
mod fork;
mod record;
mod update;

use anyhow::Result;
use bcs_model::gateway::{ClusterSpec, Spec};
use bcs_model::json::ValueExt;
use bcs_model::status::Reason;
use clap::Subcommand;
use reqwest::Method;
use serde_json::Value;

use super::console::Console;
use super::{Session, grants, list};
use crate::api::{Collection, Selection};
use crate::manifest::Format;
use crate::{joining, kubeconfig};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Create a Mesos-style cluster, or register a Kubernetes cluster
    Add(add::Add),
    /// Make a Mesos-style copy of a cluster, now or as it was, for a rehearsal
    Fork(fork::Fork),
    /// Change a cluster's labels, its record, or how the gateway reaches it; its grants stay
    Update(update::Update),
    /// Print what to install in a cluster to run its agents; each call enrols anew
    Agent(agent::Enrol),
    /// List the clusters that you may use, with their status; -o wide says why one is not ready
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

pub(super) async fn run(session: &Session, command: Command) -> Result<()> {
    let api = session.gateway()?.own();
    let kind = ClusterSpec::resource_info();
    let clusters = api.objects(&kind, None);
    match command {
        Command::Add(add) => add.run(clusters, &session.console).await,
        Command::Update(update) => update.run(clusters, &session.console).await,
        Command::Fork(fork) => fork.run(session).await,
        Command::Agent(enrol) => enrol.run(&api, session).await,
        Command::List(view) => list::show(clusters, &view, &session.console).await,
        Command::Remove { id, purge } => remove(session, clusters, &id.to_lowercase(), purge).await,
    }
}

async fn remove(session: &Session, clusters: Collection<'_>, id: &str, purge: bool) -> Result<()> {
    let console = &session.console;
    // If this fails, so does the deletion, which says why.
    let removed = clusters.get(id).await.unwrap_or_default();
    let request = clusters.api.request(Method::DELETE, &clusters.path(&[id]))?;
    let status: Value = clusters.api.call(request.query(&[("purge", purge)])).await?;
    console.line(format_args!("cluster/{id} removed"));
    grants::list_revoked(console, &status);
    explain_cleanup(clusters, &removed["spec"]["kubernetes"], console).await
}

/// Says how to remove from a cluster what was made there for an endpoint that is no longer stored.
async fn explain_cleanup(clusters: Collection<'_>, endpoint: &Value, console: &Console) -> Result<()> {
    if endpoint["agent"] == true {
        console.note(format_args!(
            "to remove its agents, with your own context for it: {}",
            joining::removal_command(true)
        ));
    } else if endpoint["serviceAccount"]["namespace"] == joining::NAMESPACE {
        let server = endpoint.str_at(&["server"]);
        let others = clusters.list(&Selection::default()).await?.items;
        match others.iter().find(|other| other["spec"]["kubernetes"]["server"] == server) {
            Some(other) => console.note(format_args!("cluster/{} has the same server, so leave the gateway's account there", other.name())),
            None => console.note(format_args!(
                "unless another gateway uses the account at {server}, remove it with your own context for that: {}",
                joining::removal_command(false)
            )),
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
    if ids.is_empty() {
        session.console.warning("you have no grant on any cluster, so this has no context for one; `bcs-client whoami` shows the names to grant to");
    }
    let ids = Vec::from_iter(ids.iter().map(String::as_str));
    session.console.value(&kubeconfig::for_clusters(&gateway, &session.settings, &ids)?, Format::Yaml);
    Ok(())
}
