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
    let mut kubeconfig = with_user(gateway, settings.authority_data()?.as_deref(), ids, user(settings)?);
    if let Some(default) = ids.iter().find(|id| id.eq_ignore_ascii_case(&settings.clusterid)) {
        kubeconfig["current-context"] = json!(default);
    }
    if !settings.namespace.is_empty() {
        for entry in kubeconfig["contexts"].as_array_mut().into_iter().flatten() {
            entry["context"]["namespace"] = json!(settings.namespace);
        }
    }
    Ok(kubeconfig)
}

/// The same for any `user` entry. `authority` is that of the gateway's certificate, as PEM in base64.
pub fn with_user(gateway: &Gateway, authority: Option<&str>, ids: &[&str], user: Value) -> Value {
    let mut apis = Vec::from_iter(ids.iter().map(|id| (*id, gateway.cluster(id))));
    if !ids.contains(&GATEWAY_CONTEXT) {
        apis.push((GATEWAY_CONTEXT, gateway.own()));
    }
    let mut clusters = Vec::new();
    let mut contexts = Vec::new();
    for (name, api) in &apis {
        let mut cluster = json!({"server": api.url()});
        if let Some(authority) = authority {
            cluster["certificate-authority-data"] = json!(authority);
        }
        clusters.push(json!({"name": name, "cluster": cluster}));
        contexts.push(json!({"name": name, "context": {"cluster": name, "user": USER}}));
    }
    json!({
        "apiVersion": "v1", "kind": "Config", "clusters": clusters, "contexts": contexts,
        "current-context": ids.first().unwrap_or(&GATEWAY_CONTEXT),
        "users": [{"name": USER, "user": user}],
    })
}

/// After a login, kubectl asks this program for the token.
fn user(settings: &Settings) -> Result<Value> {
    let Some(login) = settings.login() else { return Ok(json!({"token": settings.bcs_token.trim()})) };
    let program = env::current_exe().context("cannot tell where bcs-client is")?;
    let config = path::absolute(login.settings_file())?;
    // The gateway is named, so that the token of a later login to another one is never sent to this one.
    let arguments = ["credential", "--config", &config.to_string_lossy(), "--apiserver", &settings.apiserver];
    let hint = "bcs-client has moved: write this file again with `bcs-client kubeconfig`";
    Ok(plugin_user(&program.to_string_lossy(), &arguments, hint))
}

/// A `user` entry whose token comes from a command. kubectl shows the hint if it cannot find that.
pub fn plugin_user(command: &str, arguments: &[&str], hint: &str) -> Value {
    json!({"exec": {
        "apiVersion": EXEC_VERSION,
        "command": command,
        "args": arguments,
        "interactiveMode": "Never",
        "installHint": hint,
    }})
}
