//! Writing a kubeconfig for the gateway.

use std::{env, path};

use anyhow::{Context, Result};
use bcs_model::gateway::GATEWAY_CONTEXT;
use serde_json::{Value, json};

use crate::api::Gateway;
use crate::settings::Settings;

/// The name of the one user in a kubeconfig for the gateway.
const USER: &str = "gateway";
/// The newest version of the plugin protocol that kubectl 1.20 has too.
pub(crate) const EXEC_VERSION: &str = "client.authentication.k8s.io/v1beta1";

/// A kubeconfig for the caller, with a context for each cluster and one for the gateway's own resources.
pub fn for_clusters(gateway: &Gateway, settings: &Settings, ids: &[&str]) -> Result<Value> {
    let authority = settings.authority_data()?;
    let mut apis = Vec::from_iter(ids.iter().map(|id| (*id, gateway.cluster(id))));
    if !ids.contains(&GATEWAY_CONTEXT) {
        apis.push((GATEWAY_CONTEXT, gateway.own()));
    }
    let mut clusters = Vec::new();
    let mut contexts = Vec::new();
    for (name, api) in &apis {
        let mut cluster = json!({"server": api.url()});
        if let Some(authority) = &authority {
            cluster["certificate-authority-data"] = json!(authority);
        }
        clusters.push(json!({"name": name, "cluster": cluster}));
        let mut context = json!({"cluster": name, "user": USER});
        if !settings.namespace.is_empty() {
            context["namespace"] = json!(settings.namespace);
        }
        contexts.push(json!({"name": name, "context": context}));
    }
    let default = ids.iter().find(|id| id.eq_ignore_ascii_case(&settings.clusterid));
    Ok(json!({
        "apiVersion": "v1", "kind": "Config", "clusters": clusters, "contexts": contexts,
        "current-context": default.or(ids.first()).unwrap_or(&GATEWAY_CONTEXT),
        "users": [{"name": USER, "user": user(settings)?}],
    }))
}

/// After a login, kubectl asks this program for the token.
fn user(settings: &Settings) -> Result<Value> {
    let Some(login) = settings.login() else { return Ok(json!({"token": settings.bcs_token.trim()})) };
    let program = env::current_exe().context("cannot tell where bcs-client is")?;
    let config = path::absolute(login.settings_file())?;
    // The gateway is named, so that the token of a later login to another one is never sent to this one.
    let arguments = ["credential", "--config", &config.to_string_lossy(), "--apiserver", &settings.apiserver];
    Ok(json!({"exec": {
        "apiVersion": EXEC_VERSION,
        "command": program.to_string_lossy(),
        "args": arguments,
        "interactiveMode": "Never",
        "installHint": "bcs-client has moved: write this file again with `bcs-client kubeconfig`",
    }}))
}
