//! Kubeconfigs: reading one to register a Kubernetes cluster, and writing one for the gateway.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use bcs_model::gateway::{ClusterSpec, Credentials, DriverKind, Endpoint, GATEWAY_CONTEXT};
use bcs_model::json::ValueExt;
use bcs_net::Proxy;
use serde_json::{Value, json};

use crate::api::Gateway;
use crate::manifest;
use crate::settings::Settings;

/// The name of the one user in a kubeconfig for the gateway.
const USER: &str = "gateway";

/// The `spec` of a `Cluster` that reaches what a kubeconfig's context reaches.
///
/// The files that it names are read here, because the gateway opens no path and runs no plugin for a caller.
pub fn cluster_spec(file: &Path, context: Option<&str>) -> Result<ClusterSpec> {
    let read = || {
        let config = manifest::single(&fs::read(file)?, None)?;
        spec(&config, context, file.parent().unwrap_or(file))
    };
    read().with_context(|| format!("cannot use the kubeconfig {}", file.display()))
}

fn spec(config: &Value, context: Option<&str>, folder: &Path) -> Result<ClusterSpec> {
    ensure!(!config.items_at(&["contexts"]).is_empty(), "it has no contexts");
    let context = context.unwrap_or_else(|| config.str_at(&["current-context"]));
    ensure!(!context.is_empty(), "it has no current context; name one with --context");
    let context = entry(config, "context", context)?;
    let cluster = entry(config, "cluster", context.str_at(&["cluster"]))?;
    let user = entry(config, "user", context.str_at(&["user"]))?;

    let mut endpoint = Endpoint {
        server: cluster.str_at(&["server"]).to_owned(),
        certificate_authority_data: inlined(cluster, "certificate-authority", folder)?,
        tls_server_name: setting(cluster, "tls-server-name").map(str::to_owned),
        ..Endpoint::default()
    };
    if let Some(insecure) = cluster.at(&["insecure-skip-tls-verify"]) {
        endpoint.insecure_skip_tls_verify =
            insecure.as_bool().context("its insecure-skip-tls-verify is neither true nor false")?;
    }
    ensure!(user.at(&["as"]).is_none(), "its user impersonates another, which the gateway would not do");
    let mut credentials = credentials(user, folder)?;

    // The proxy's password joins the credentials, which the gateway encrypts and never shows.
    if let Some(proxy_url) = setting(cluster, "proxy-url") {
        let proxy = Proxy::parse(proxy_url).map_err(|error| anyhow!("its proxy-url {error}"))?;
        endpoint.proxy_url = Some(proxy.address());
        if let Some((username, password)) = proxy.login() {
            credentials.proxy_username = Some(username);
            credentials.proxy_password = Some(password);
        }
    }
    Ok(ClusterSpec {
        driver: DriverKind::Kubernetes,
        kubernetes: Some(endpoint),
        credentials: Some(credentials),
        quota: None,
    })
}

/// The text of one of an entry's settings, unless it is missing or empty.
fn setting<'a>(entry: &'a Value, key: &str) -> Option<&'a str> {
    entry[key].as_str().filter(|text| !text.is_empty())
}

/// The body of the named entry among the `contexts`, `clusters` or `users`.
fn entry<'a>(config: &'a Value, what: &str, name: &str) -> Result<&'a Value> {
    let entries = config.items_at(&[&format!("{what}s")]);
    entries.iter().find(|entry| entry["name"] == name).map(|entry| &entry[what]).with_context(|| {
        let names = Vec::from_iter(entries.iter().map(|entry| entry.str_at(&["name"])));
        format!("it has no {what} {name:?}, only {names:?}")
    })
}

/// Like kubectl, the gateway sends a client certificate and a token together if the user has both.
fn credentials(user: &Value, folder: &Path) -> Result<Credentials> {
    let mut credentials = Credentials::default();
    if let Some(certificate) = inlined(user, "client-certificate", folder)? {
        let key =
            inlined(user, "client-key", folder)?.context("its user has a client certificate, but no key")?;
        credentials.client_certificate_data = Some(certificate);
        credentials.client_key_data = Some(key);
    }
    credentials.token = token(user, folder)?;
    if credentials.token.is_none() && credentials.client_certificate_data.is_none() {
        bail!(
            "its user has neither a token nor a client certificate with its key; the gateway runs no \
             exec or auth-provider plugin, so give it a service account's token"
        );
    }
    Ok(credentials)
}

/// As in kubectl, `tokenFile` wins, and `token` stands in when that file is missing or empty.
fn token(user: &Value, folder: &Path) -> Result<Option<String>> {
    let inline = user.str_at(&["token"]).trim();
    if let Some(file) = setting(user, "tokenFile") {
        match token_in(folder, file) {
            Ok(token) => return Ok(Some(token)),
            Err(error) if inline.is_empty() => return Err(error),
            Err(_) => {}
        }
    }
    Ok(if inline.is_empty() { None } else { Some(inline.to_owned()) })
}

fn token_in(folder: &Path, file: &str) -> Result<String> {
    let text =
        String::from_utf8(contents(folder, file)?).with_context(|| format!("{file} is not UTF-8 text"))?;
    let token = text.trim_start_matches('\u{feff}').trim();
    ensure!(!token.is_empty(), "its tokenFile {file} is empty");
    Ok(token.to_owned())
}

/// The base64 of `KEY-data`, or of the file that `KEY` names.
fn inlined(entry: &Value, key: &str, folder: &Path) -> Result<Option<String>> {
    if let Some(data) = setting(entry, &format!("{key}-data")) {
        return Ok(Some(data.to_owned()));
    }
    match setting(entry, key) {
        Some(file) => Ok(Some(BASE64_STANDARD.encode(contents(folder, file)?))),
        None => Ok(None),
    }
}

fn contents(folder: &Path, file: &str) -> Result<Vec<u8>> {
    fs::read(folder.join(file)).with_context(|| format!("cannot read {file}"))
}

/// A kubeconfig with the caller's token, a context for each cluster, and one for the gateway's own resources.
pub fn for_clusters(gateway: &Gateway, settings: &Settings, ids: &[&str]) -> Result<Value> {
    let mut authority = None;
    if !settings.ca_file.is_empty() {
        authority = Some(BASE64_STANDARD.encode(contents(Path::new("."), &settings.ca_file)?));
    }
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
        "users": [{"name": USER, "user": {"token": settings.bcs_token.trim()}}],
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONFIG: &str = "
current-context: files
contexts:
- {name: files, context: {cluster: c, user: files}}
- {name: certificate, context: {cluster: c, user: certificate}}
- {name: plugin, context: {cluster: c, user: plugin}}
clusters:
- {name: c, cluster: {server: 'https://k8s.example', certificate-authority: ca.pem, tls-server-name: inner}}
users:
- {name: files, user: {tokenFile: token}}
- {name: certificate, user: {client-certificate-data: Y2VydA==, client-key: ca.pem}}
- {name: plugin, user: {exec: {command: login}}}
";

    fn spec_of(context: Option<&str>) -> Result<Value> {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in [("config", CONFIG), ("ca.pem", "pem"), ("token", "secret\n")] {
            fs::write(folder.path().join(name), text).unwrap();
        }
        Ok(json!(cluster_spec(&folder.path().join("config"), context)?))
    }

    #[test]
    fn files_beside_the_kubeconfig_are_inlined() {
        let kubernetes = json!({"server": "https://k8s.example", "certificateAuthorityData": "cGVt", "tlsServerName": "inner"});
        let expected =
            json!({"driver": "kubernetes", "kubernetes": kubernetes, "credentials": {"token": "secret"}});
        assert_eq!(spec_of(None).unwrap(), expected);
        let credentials = json!({"clientCertificateData": "Y2VydA==", "clientKeyData": "cGVt"});
        assert_eq!(spec_of(Some("certificate")).unwrap()["credentials"], credentials);
    }

    #[test]
    fn plugins_and_unknown_contexts_are_refused() {
        let refusal = |context| format!("{:#}", spec_of(Some(context)).unwrap_err());
        assert!(refusal("plugin").contains("runs no exec"));
        assert!(refusal("typo").contains(r#"no context "typo", only ["files", "certificate", "plugin"]"#));
    }
}
