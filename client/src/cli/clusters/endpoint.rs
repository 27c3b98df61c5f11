//! How the gateway is to reach a Kubernetes cluster: what `cluster add` and `cluster update` share.

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use bcs_files::{Context, Kubeconfig, Source};
use bcs_model::gateway::{Credentials, Endpoint, Readiness};
use bcs_model::json::ValueExt;
use bcs_model::status::{Reason, Status};
use clap::Args;
use serde_json::Value;

use crate::cli::console::Console;
use crate::error::Error;
use crate::joining::account::AccountSetup;
use crate::joining::{self, ClusterWrite, Mode, why_not_to_hand_over};

#[derive(Args)]
pub(super) struct EndpointFlags {
    /// How to reach a Kubernetes cluster [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context [default: its current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// Make an account for the gateway there, and keep the kubeconfig's credential here [default: if that is short-lived]
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    service_account: Option<bool>,
    /// Reach it through agents that dial out from it, as from behind NAT
    #[arg(long, conflicts_with_all = ["kubeconfig", "context", "service_account"])]
    agent: bool,
    /// Store the settings although the gateway may not be able to use them
    #[arg(long)]
    no_check: bool,
}

impl EndpointFlags {
    /// Whether the gateway has just reached the cluster with these settings.
    pub(super) fn is_checked(&self) -> bool {
        !self.agent && !self.no_check
    }

    pub(super) fn is_given(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some() || self.service_account.is_some() || self.agent
    }

    /// Stores the cluster with these settings, and returns it.
    pub(super) async fn store(
        &self,
        write: &ClusterWrite<'_>,
        impersonate: bool,
        console: &Console,
    ) -> Result<Value> {
        let mode = Mode { dry_run: false, check: !self.no_check };
        if self.agent {
            return write
                .send(Endpoint::of_agents(impersonate), Credentials::default(), mode)
                .await
                .map_err(with_advice);
        }
        let kubeconfig = Kubeconfig::load(self.kubeconfig.as_deref())?;
        let mut context = kubeconfig.context(self.context.as_deref())?;
        // A kubeconfig's current context is easily another cluster, to which all the grants would then lead.
        let is_named =
            self.context.is_some() || (self.kubeconfig.is_some() && !kubeconfig.has_several_contexts());
        if let Some(stored) = write.replaces
            && !is_named
            && stored["spec"]["kubernetes"]["server"] != context.endpoint.server
        {
            bail!(
                "the kubeconfig's current context leads to {}, which is not how cluster {:?} is reached now; name the context that you mean with --context",
                context.endpoint.server,
                write.id
            );
        }
        context.endpoint.impersonate = impersonate;
        let obstacle = why_not_to_hand_over(&context);
        if self.service_account.unwrap_or(obstacle.is_some()) {
            if let Some(why) = obstacle {
                console.note(format_args!(
                    "the kubeconfig's credential {why}, so it stays here and the gateway gets an account"
                ));
            }
            return store_with_account(write, &context, mode, console).await;
        }
        if !context.impersonation.is_empty() {
            bail!(
                "the kubeconfig's user impersonates another, which the gateway would not do; give --service-account"
            );
        }
        write.send(context.endpoint, context.credentials, mode).await.map_err(with_advice)
    }

    /// Says what is left to do, or to know, about a cluster that has been stored.
    pub(super) fn report(&self, cluster: &Value, console: &Console) {
        let id = cluster.name();
        let is_new = cluster["metadata"]["generation"] == 1;
        if self.agent && is_new {
            console.note(format_args!("next, install its agent with your own context for it: bcs-client cluster agent {id} --image IMAGE | kubectl --context CONTEXT apply -f -"));
        } else if !self.agent && self.kubeconfig.is_none() {
            console.note(format_args!(
                "its API server is {}",
                cluster.str_at(&["spec", "kubernetes", "server"])
            ));
        }
    }
}

/// Turning impersonation on takes away all rights that the cluster itself does not give.
pub(super) fn explain_impersonation(console: &Console) {
    console.note(
        "each caller now also needs rights in that cluster's own RBAC, and so does the group bcs:admins",
    );
}

async fn store_with_account(
    write: &ClusterWrite<'_>,
    context: &Context,
    mode: Mode,
    console: &Console,
) -> Result<Value> {
    let Credentials { proxy_username, proxy_password, .. } = context.credentials.clone();
    let without_identity = Credentials { proxy_username, proxy_password, ..Credentials::default() };

    // The cluster is touched only once the gateway would take the write and can reach it. With no credential yet, a
    // refusal by the cluster is the best answer that there can be.
    match write.send(context.endpoint.clone(), without_identity.clone(), Mode { dry_run: true, ..mode }).await
    {
        Err(error)
            if !matches!(
                readiness_behind(&error),
                Some(Readiness::CredentialRefused | Readiness::Forbidden)
            ) =>
        {
            return Err(with_advice(error));
        }
        _ => {}
    }

    let mut account = AccountSetup::new(write.id, context)?;
    let issued = match account.make().await {
        Ok(issued) => issued,
        Err(error) => return Err(abandon(&account, cannot_make_account(context, &error)).await),
    };
    let endpoint = Endpoint { service_account: Some(joining::account_name()), ..context.endpoint.clone() };
    let outcome =
        write.send(endpoint, Credentials { token: Some(issued.token), ..without_identity }, mode).await;
    // After any other failure the write may have happened, and the account would then be in use.
    let outcome = match outcome {
        Err(error) if has_stored_nothing(&error) => return Err(abandon(&account, with_advice(error)).await),
        outcome => outcome,
    };
    for written in &account.written {
        let verb = if written.is_new { "created" } else { "kept" };
        console.line(format_args!("{} {verb} in cluster {}", written.title(), write.id));
    }
    if !issued.expires {
        console.note("the cluster lets tokens last only a short time, so the gateway has the one in that Secret, which has no expiry");
    }
    Ok(outcome?)
}

fn cannot_make_account(context: &Context, error: &anyhow::Error) -> anyhow::Error {
    let mut message = format!("cannot make an account for the gateway in the cluster: {error:#}");
    let status = error.downcast_ref::<Status>();
    if status.is_some_and(|status| status.has_cause("NamespaceTerminating")) {
        return anyhow!("{message}; try again once that namespace has gone");
    }
    let is_forbidden = status.is_some_and(|status| status.reason == Reason::Forbidden);
    if is_forbidden {
        message += "; that takes the rights of cluster-admin";
    }
    if is_forbidden && context.source != Source::Plugin {
        message += ". --service-account=false hands the credential over as it is, until it expires";
    }
    anyhow!(message)
}

/// Takes back what was made for an account that will not be used, and adds what is left of it to the error.
async fn abandon(account: &AccountSetup<'_>, error: anyhow::Error) -> anyhow::Error {
    match &account.undo().await[..] {
        [] => error,
        left => anyhow!("{error:#}. Left in the cluster: {}", left.join(", ")),
    }
}

/// A load balancer's 502 or 504 says nothing about the write.
fn has_stored_nothing(error: &Error) -> bool {
    matches!(error, Error::Refused(status) if status.code < 500) || readiness_behind(error).is_some()
}

fn readiness_behind(error: &Error) -> Option<Readiness> {
    let Error::Refused(status) = error else { return None };
    Some(Readiness::behind(status)?.0)
}

fn with_advice(error: Error) -> anyhow::Error {
    let advice = match readiness_behind(&error) {
        None => return error.into(),
        Some(Readiness::Forbidden) => "Or give --service-account with an administrator's kubeconfig",
        Some(Readiness::NoAgent) => "Run this again once an agent has connected",
        Some(Readiness::Unreachable) => {
            "If the gateway cannot reach it, as behind NAT, give --agent in place of the kubeconfig"
        }
        Some(_) => "See whether kubectl works with this kubeconfig",
    };
    anyhow!("{error}. {advice}; --no-check stores it all the same")
}
