//! `export` and `env`.

use anyhow::{Result, bail, ensure};
use bcs_model::names;

use super::Session;
use super::arguments::Connection;
use super::console::Console;
use crate::Settings;

pub(super) fn export(connection: &Connection, console: &Console) -> Result<()> {
    let Connection { clusterid, namespace, config, apiserver, token, ca_file } = connection;
    ensure!(
        [apiserver, token, ca_file].iter().all(|flag| flag.is_none()),
        "export saves only --clusterid and -ns; set the others in the file that `bcs-client env` names"
    );
    ensure!(clusterid.is_some() || namespace.is_some(), "give --clusterid, -ns or both");
    if let Some(problem) = namespace.iter().flat_map(|name| names::dns_label(name)).next() {
        bail!("the namespace {problem}");
    }
    if let Some(problem) =
        clusterid.iter().flat_map(|id| names::dns_subdomain(&id.to_ascii_lowercase())).next()
    {
        bail!("the cluster's id {problem}");
    }
    Settings::edit(&config.clone().unwrap_or_else(Settings::default_file), |settings| {
        settings.clusterid = clusterid.as_ref().unwrap_or(&settings.clusterid).clone();
        settings.namespace = namespace.as_ref().unwrap_or(&settings.namespace).clone();
    })?;
    env(&Session::open(connection, console.clone())?);
    Ok(())
}

pub(super) fn env(session: &Session) {
    let Session { file, settings, console, .. } = session;
    console.line(format_args!("CLUSTERID={}", settings.clusterid));
    console.line(format_args!("NAMESPACE={}", session.namespace()));
    console.line(format_args!("APISERVER={}", settings.apiserver));
    console.line(format_args!("BCS_CONFIG={}", file.display()));
}
