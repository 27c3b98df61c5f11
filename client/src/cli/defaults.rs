//! `export` and `env`.

use anyhow::{Result, bail, ensure};
use bcs_model::names;
use bcs_model::status::Reason;
use serde_json::Value;

use super::Session;
use super::connection::Connection;
use super::console::Console;
use crate::settings::Settings;

pub(super) async fn export(connection: &Connection, console: &Console) -> Result<()> {
    let Connection { clusterid, config, apiserver, token, ca_file, .. } = connection;
    let namespace = connection.namespace();
    ensure!(
        [apiserver, token, ca_file].iter().all(|flag| flag.is_none()),
        "export saves only --clusterid and -ns; set the others in the file that `bcs-client env` names"
    );
    ensure!(clusterid.is_some() || namespace.is_some(), "give --clusterid, -ns or both");
    if let Some(name) = namespace
        && let Some(problem) = names::dns_label(name).first()
    {
        bail!("the namespace {problem}");
    }
    if let Some(id) = clusterid {
        if let Some(problem) = names::dns_subdomain(&id.to_ascii_lowercase()).first() {
            bail!("the cluster's id {problem}");
        }
        check_cluster(connection, id, console).await?;
    }
    Settings::export(&config.clone().unwrap_or_else(Settings::default_file), connection.defaults())?;
    env(&Session::open(connection, console.clone())?);
    Ok(())
}

/// A mistyped id would otherwise fail every later command. Defaults can still be set while the gateway is down.
async fn check_cluster(connection: &Connection, id: &str, console: &Console) -> Result<()> {
    match is_usable(connection, id, console).await {
        Ok(true) => {}
        Ok(false) => bail!(
            "there is no cluster {id:?} that you may use, so nothing was saved; \
             `bcs-client cluster list` shows yours"
        ),
        Err(error) => console.warning(&format!("the cluster {id:?} was not checked: {error:#}")),
    }
    Ok(())
}

async fn is_usable(connection: &Connection, id: &str, console: &Console) -> Result<bool> {
    let gateway = Session::open(connection, console.clone())?.gateway()?;
    match gateway.cluster(id).get::<Value>(&["version"]).await {
        Ok(_) => Ok(true),
        Err(error) if error.is(Reason::NotFound) || error.is(Reason::Forbidden) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

pub(super) fn env(session: &Session) {
    let Session { file, settings, console, .. } = session;
    console.line(format_args!("CLUSTERID={}", settings.clusterid));
    console.line(format_args!("NAMESPACE={}", session.namespace()));
    console.line(format_args!("APISERVER={}", settings.apiserver));
    console.line(format_args!("BCS_CONFIG={}", file.display()));
}
