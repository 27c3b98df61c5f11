//! What every command starts from: the settings in force, and the gateway, cluster or fleet that they name.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::connection::Connection;
use super::console::Console;
use crate::api::{Api, Gateway};
use crate::login::Saved;
use crate::settings::Settings;
use crate::text::non_empty;

/// The settings of one run, with flags laid over the file, and where its output goes.
pub(super) struct Session {
    pub file: PathBuf,
    pub settings: Settings,
    /// The namespace that the command line itself names.
    pub given_namespace: Option<String>,
    /// Whether the command line itself has `--clusterid`.
    names_a_cluster: bool,
    pub console: Console,
}

impl Session {
    pub(super) fn open(connection: &Connection, console: Console) -> Result<Self> {
        let file = connection.config.clone().unwrap_or_else(Settings::default_file);
        // A file that the user named must exist. The default one need not, since flags can give every setting.
        let is_needed = connection.config.is_some() || file.exists();
        let mut settings =
            if is_needed { Settings::load_with(&file, connection.defaults())? } else { Settings::default() };
        connection.apply_to(&mut settings);
        Ok(Self {
            file,
            settings,
            given_namespace: connection.namespace().map(str::to_owned),
            names_a_cluster: connection.clusterid.is_some(),
            console,
        })
    }

    pub(super) fn gateway(&self) -> Result<Gateway> {
        let file = self.file.display();
        let Settings { apiserver, bcs_token, .. } = &self.settings;
        ensure!(
            !apiserver.is_empty(),
            "no gateway is set in {file}: run `bcs-client login URL`, start bcs-gateway, point $BCS_CONFIG at a bcs.conf, or give --apiserver"
        );
        ensure!(
            !bcs_token.is_empty() || self.settings.login().is_some(),
            "no bcs_token is set in {file}, and no --token is given: run `bcs-client login {apiserver}`"
        );
        let console = self.console.clone();
        Ok(Gateway::new(&self.settings)?.on_warning(move |text| console.warning(text)))
    }

    /// The login to this gateway with a token that is good now, if there is such a login.
    pub(super) async fn fresh_login(&self) -> Result<Option<Saved>> {
        match self.settings.login() {
            Some(login) => login.fresh().await.map(Some),
            None => Ok(None),
        }
    }

    pub(super) fn cluster(&self) -> Result<Api> {
        let gateway = self.gateway()?;
        let id = &self.settings.clusterid;
        ensure!(
            !id.is_empty(),
            "no cluster is chosen: give --clusterid, or set one with `bcs-client export --clusterid ID`"
        );
        ensure!(bcs_model::names::path_segment(id).is_empty(), "{id:?} cannot be a cluster's id");
        Ok(gateway.cluster(id))
    }

    pub(super) fn fleet(&self, name: &str) -> Result<Api> {
        ensure!(!self.names_a_cluster, "give --clusterid or --fleet, not both");
        ensure!(
            !name.is_empty() && bcs_model::names::path_segment(name).is_empty(),
            "{name:?} cannot be a fleet's name"
        );
        Ok(self.gateway()?.fleet(name))
    }

    pub(super) fn cluster_or_fleet(&self, fleet: Option<&str>) -> Result<Api> {
        match fleet {
            Some(name) => self.fleet(name),
            None => self.cluster(),
        }
    }

    pub(super) fn namespace(&self) -> &str {
        non_empty(&self.settings.namespace).unwrap_or("default")
    }
}
