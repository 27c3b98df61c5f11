//! `bcs.conf`: where the gateway is, who the caller is, and the default cluster and namespace.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use bcs_model::json::Object;
use serde::{Deserialize, Serialize};

use crate::manifest::{self, Format};

const SYSTEM_FILE: &str = "/var/bcs/bcs.conf";

/// The contents of a `bcs.conf`. An empty or null value counts as not set.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// The gateway's URL. A bare `host:port` means HTTPS.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub apiserver: String,
    /// The caller's bearer token.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub bcs_token: String,
    /// The certificates to trust in place of the system's.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub ca_file: String,
    /// The cluster of commands that name none.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub clusterid: String,
    /// The namespace of commands and objects that name none.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// Other programs' keys, which a rewrite keeps.
    #[serde(flatten)]
    others: Object,
}

impl Settings {
    /// The user's own file, or the machine's when only that one exists.
    ///
    /// Files are never mixed, so one file's token cannot go to another file's server.
    pub fn default_file() -> PathBuf {
        let own = env::home_dir().map(|home| home.join(".bcs/bcs.conf"));
        own.filter(|own| own.exists() || !Path::new(SYSTEM_FILE).exists())
            .unwrap_or_else(|| SYSTEM_FILE.into())
    }

    /// Reads a file. A relative `ca_file` starts at the file's folder.
    pub fn load(file: &Path) -> Result<Self> {
        let mut settings = Self::read(file)?;
        for pasted in [&mut settings.clusterid, &mut settings.namespace] {
            *pasted = pasted.trim().to_owned();
        }
        if let Some(folder) = file.parent().filter(|_| !settings.ca_file.is_empty()) {
            settings.ca_file = folder.join(&settings.ca_file).display().to_string();
        }
        Ok(settings)
    }

    /// Changes a file in one step, creating it if need be. A new file is its owner's alone.
    pub fn edit(file: &Path, change: impl FnOnce(&mut Self)) -> Result<()> {
        let mut settings = if file.exists() { Self::read(file)? } else { Self::default() };
        change(&mut settings);
        settings.write(file).with_context(|| format!("cannot write {}", file.display()))
    }

    fn read(file: &Path) -> Result<Self> {
        let read = || {
            let value = manifest::single(&fs::read(file)?, Some(Format::Json))?;
            let mut fields: Object = serde_json::from_value(value).context("it holds no JSON object")?;
            fields.retain(|_, value| !value.is_null());
            Ok(serde_json::from_value(fields.into())?)
        };
        Result::<Self>::with_context(read(), || format!("cannot read the settings in {}", file.display()))
    }

    fn write(&self, file: &Path) -> Result<()> {
        let file = if file.exists() { file.canonicalize()? } else { std::path::absolute(file)? };
        let folder = file.parent().context("it names no file")?;
        fs::create_dir_all(folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(draft, "{}", serde_json::to_string_pretty(self)?)?;
        if let Ok(metadata) = file.metadata() {
            draft.as_file().set_permissions(metadata.permissions())?;
        }
        draft.as_file().sync_all()?;
        draft.persist(&file)?;
        Ok(())
    }
}
