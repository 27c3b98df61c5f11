//! What a start leaves for the administrator: settings for kubectl and bcs-client, and commands to try.

use std::env;
use std::io::Write;
use std::path::Path;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use bcs_model::codec;
use bcs_model::json::ValueExt;
use serde_json::{Value, json};

use super::cli;
use crate::registry::FIRST_CLUSTER;
use crate::support::files;

const CLIENT: &str = "bcs-client";
const CLIENT_SETTINGS: &str = "bcs.conf";
const KUBECONFIG: &str = "kubeconfig";
const SAMPLE: &str = "sample.yaml";

pub(crate) struct Welcome<'a> {
    pub(crate) data_dir: &'a Path,
    pub(crate) url: &'a str,
    pub(crate) authority_file: Option<&'a Path>,
}

impl Welcome<'_> {
    /// Runs at every start, because the address, the certificate or the token may have changed.
    pub(crate) fn write_files(&self, token: &str) -> Result<()> {
        files::read_or_create(&self.data_dir.join(SAMPLE), || Ok(include_str!("sample.yaml").into()))?;
        files::replace(&self.data_dir.join(KUBECONFIG), &codec::to_yaml(&self.kubeconfig(token)?))?;
        self.write_client_settings(token)
    }

    fn kubeconfig(&self, token: &str) -> Result<Value> {
        let authority = self.authority_file.map(files::read).transpose()?;
        let authority = authority.map(|pem| Value::from(BASE64_STANDARD.encode(pem)));
        let cluster = |name: &str, server: String| {
            let mut cluster = json!({"name": name, "cluster": {"server": server}});
            cluster.put_at(&["cluster", "certificate-authority-data"], authority.as_ref());
            cluster
        };
        let context = |name: &str| json!({"name": name, "context": {"cluster": name, "user": "admin"}});
        Ok(json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [
                cluster(FIRST_CLUSTER, format!("{}/clusters/{FIRST_CLUSTER}", self.url)),
                cluster("gateway", self.url.to_owned()),
            ],
            "users": [{"name": "admin", "user": {"token": token}}],
            "contexts": [context(FIRST_CLUSTER), context("gateway")],
            "current-context": FIRST_CLUSTER,
        }))
    }

    /// Keeps the defaults that `bcs-client export` has put in the file.
    fn write_client_settings(&self, token: &str) -> Result<()> {
        let path = self.data_dir.join(CLIENT_SETTINGS);
        let before = files::read(&path).unwrap_or_default();
        let mut settings: Value = serde_json::from_str(&before).unwrap_or_default();
        // It may be somebody's only copy of their token for another gateway.
        if !before.is_empty() && settings.str_at(&["bcs_token"]) != token {
            files::replace(&path.with_added_extension("old"), &before)?;
        }
        let authority_file = self.authority_file.map(std::path::absolute).transpose()?;
        settings.set_at(&["apiserver"], self.url);
        settings.set_at(&["bcs_token"], token);
        settings.put_at(&["ca_file"], authority_file.map(serde_json::to_value).transpose()?.as_ref());
        files::replace(&path, &format!("{settings:#}\n"))
    }

    /// Takes the place of [`Self::print`] where a program reads the output.
    pub(crate) fn log(&self) {
        let kubeconfig = self.data_dir.join(KUBECONFIG);
        let client_settings = self.data_dir.join(CLIENT_SETTINGS);
        tracing::info!(
            kubeconfig = %kubeconfig.display(),
            client_settings = %client_settings.display(),
            "bcs-gateway is ready at {}",
            self.url
        );
    }

    pub(crate) fn print(&self) {
        let url = self.url;
        let client = self.client_command();
        let sample = quoted(&self.data_dir.join(SAMPLE));
        let kubeconfig = quoted(&self.data_dir.join(KUBECONFIG));
        // Standard output may be closed, which is no reason to stop serving.
        let _ = writeln!(
            std::io::stdout(),
            "\nbcs-gateway is ready at {url}. In another terminal, try:\n\n  \
             {client} apply -f {sample} --clusterid {FIRST_CLUSTER}\n  \
             {client} list -t greeting --clusterid {FIRST_CLUSTER}\n\n\
             The console is at {url}/console, and this opens it signed in:\n\n  \
             {client} console\n\n\
             If {CLIENT} is not on your PATH: a release has it in bin/, and `cargo install --path client` builds it.\n\
             For kubectl and Helm, set KUBECONFIG={kubeconfig}\nThe API reference is at {url}/docs\n"
        );
    }

    /// How to run bcs-client so that it finds this gateway.
    fn client_command(&self) -> String {
        if cli::default_data_dir().is_some_and(|default| default == self.data_dir)
            && env::var_os("BCS_CONFIG").is_none()
        {
            return CLIENT.into();
        }
        format!("BCS_CONFIG={} {CLIENT}", quoted(&self.data_dir.join(CLIENT_SETTINGS)))
    }
}

/// A path as one word of a POSIX shell.
fn quoted(path: &Path) -> String {
    let text = path.to_string_lossy();
    if text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/._-".contains(&byte)) {
        return text.into_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}
