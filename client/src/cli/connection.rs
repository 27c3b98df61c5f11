//! The flags that every command takes, which override the settings file.

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use clap::{Args, ValueHint};

use crate::settings::{Defaults, Settings};

// An empty value is refused, so that a script's unset variable cannot mean "the default cluster".
#[derive(Args)]
#[command(next_help_heading = "Settings", next_display_order = 100)]
pub(super) struct Connection {
    /// The cluster [default: as exported]
    #[arg(long, global = true, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    pub clusterid: Option<String>,
    /// The namespace, also spelled -ns [default: as exported, or "default"]
    #[arg(long = "namespace", global = true, visible_alias = "ns", value_name = "NAMESPACE")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    pub namespaces: Vec<String>,
    /// The settings file [default: ~/.bcs/bcs.conf, or /var/bcs/bcs.conf]
    #[arg(long, global = true, env = "BCS_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The gateway's URL
    #[arg(long, global = true, value_name = "URL")]
    pub apiserver: Option<String>,
    /// The bearer token
    #[arg(long, global = true)]
    pub token: Option<String>,
    /// The certificates to trust in place of the system's
    #[arg(long, global = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub ca_file: Option<String>,
}

impl Connection {
    pub(super) fn defaults(&self) -> Defaults<'_> {
        Defaults { clusterid: self.clusterid.as_deref(), namespace: self.namespace() }
    }

    /// Only `grant` and `revoke` take more than one.
    pub(super) fn namespace(&self) -> Option<&str> {
        self.namespaces.first().map(String::as_str)
    }

    pub(super) fn apply_to(&self, settings: &mut Settings) {
        for (setting, flag) in [
            (&mut settings.clusterid, &self.clusterid),
            (&mut settings.namespace, &self.namespace().map(str::to_owned)),
            (&mut settings.apiserver, &self.apiserver),
            (&mut settings.bcs_token, &self.token),
            (&mut settings.ca_file, &self.ca_file),
        ] {
            if let Some(value) = flag {
                setting.clone_from(value);
            }
        }
        if self.token.is_some() {
            settings.login = None;
        }
    }
}
