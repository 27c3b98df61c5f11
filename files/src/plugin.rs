//! Runs a kubeconfig's exec plugin, as kubectl does.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use bcs_model::gateway::{Credentials, Endpoint};
use bcs_model::json::ValueExt;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

/// The name of the cluster's extension that is meant for plugins.
const EXTENSION: &str = "client.authentication.k8s.io/exec";

#[derive(Deserialize)]
struct ExecCredential {
    status: Issued,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Issued {
    token: Option<String>,
    /// This is PEM, and not base64 as in a kubeconfig. So is the key.
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<Timestamp>,
}

/// Returns the credentials that the plugin prints, and when it says that they expire.
pub(crate) fn run(
    exec: &Value,
    folder: &Path,
    endpoint: &Endpoint,
    cluster: &Value,
) -> Result<(Credentials, Option<Timestamp>)> {
    let name = exec.str_at(&["command"]);
    let is_interactive = exec["interactiveMode"] != "Never" && io::stdin().is_terminal();
    let mut request = json!({"apiVersion": exec["apiVersion"], "kind": "ExecCredential", "spec": {"interactive": is_interactive}});
    if exec["provideClusterInfo"] == true {
        request["spec"]["cluster"] = cluster_info(endpoint, cluster);
    }

    // A bare name is looked for on the PATH, and any other relative path starts at the kubeconfig.
    let mut command = Command::new(if name.contains('/') { folder.join(name) } else { PathBuf::from(name) });
    command.args(exec.items_at(&["args"]).iter().map(|argument| argument.str_at(&[])));
    for variable in exec.items_at(&["env"]) {
        command.env(variable.str_at(&["name"]), variable.str_at(&["value"]));
    }
    command.env("KUBERNETES_EXEC_INFO", request.to_string());
    command.stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() }).stderr(Stdio::inherit());
    let output = command.output().map_err(|error| {
        let hint = exec["installHint"].as_str().unwrap_or("install it, as kubectl needs it too");
        anyhow!("its exec plugin {name:?} cannot be run: {error}; {}", hint.trim())
    })?;
    ensure!(
        output.status.success(),
        "its exec plugin {name:?} failed with {}; see its message above",
        output.status
    );

    // The parser's own message is left out, because it might quote the credential.
    let printed: Option<ExecCredential> = serde_json::from_slice(&output.stdout).ok();
    let issued =
        printed.with_context(|| format!("its exec plugin {name:?} printed no ExecCredential"))?.status;
    let present = |text: Option<String>| text.filter(|text| !text.is_empty());
    let credentials = Credentials {
        token: present(issued.token),
        client_certificate_data: present(issued.client_certificate_data)
            .map(|pem| BASE64_STANDARD.encode(pem)),
        client_key_data: present(issued.client_key_data).map(|pem| BASE64_STANDARD.encode(pem)),
        ..Credentials::default()
    };
    ensure!(
        credentials != Credentials::default(),
        "its exec plugin {name:?} printed no token or certificate"
    );
    Ok((credentials, issued.expiration_timestamp))
}

fn cluster_info(endpoint: &Endpoint, cluster: &Value) -> Value {
    let mut info = json!({});
    for key in ["server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url"] {
        info.put_at(&[key], cluster.at(&[key]));
    }
    if let Some(authority) = &endpoint.certificate_authority_data {
        info["certificate-authority-data"] = json!(authority);
    }
    let extension = cluster.items_at(&["extensions"]).iter().find(|extension| extension["name"] == EXTENSION);
    info.put_at(&["config"], extension.map(|extension| &extension["extension"]));
    info
}
