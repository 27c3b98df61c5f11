//! `bcs.conf`: where the gateway is, who the caller is, and the default cluster and namespace.

mod exported;

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use bcs_files::documents::{self, Format};
use bcs_model::json::Object;
use bcs_net::Trust;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use url::Url;

use self::exported::Exported;
use crate::login::Login;
use crate::private_file;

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
    /// What `bcs-client login` has left beside the file. For its own gateway, it takes the place of `bcs_token`.
    #[serde(skip)]
    pub(crate) login: Option<Login>,
    /// Other programs' keys, which a rewrite keeps.
    #[serde(flatten)]
    others: Object,
}

/// The cluster and the namespace that a command line names.
#[derive(Clone, Copy, Default)]
pub(crate) struct Defaults<'a> {
    pub clusterid: Option<&'a str>,
    pub namespace: Option<&'a str>,
}

impl Defaults<'_> {
    fn apply_to(self, clusterid: &mut String, namespace: &mut String) {
        if let Some(given) = self.clusterid {
            given.clone_into(clusterid);
        }
        if let Some(given) = self.namespace {
            given.clone_into(namespace);
        }
    }
}

impl Settings {
    /// The user's own file, or the machine's when only that one exists.
    ///
    /// Files are never mixed, so one file's token cannot go to another file's server.
    pub fn default_file() -> PathBuf {
        let own = Self::own_file();
        if own.exists() || !Path::new(SYSTEM_FILE).exists() { own } else { SYSTEM_FILE.into() }
    }

    /// The file that is the user's alone, whether or not it exists.
    pub(crate) fn own_file() -> PathBuf {
        env::home_dir().map_or_else(|| SYSTEM_FILE.into(), |home| home.join(".bcs/bcs.conf"))
    }

    /// The gateway's URL.
    pub(crate) fn url(&self) -> Result<Url> {
        let address = self.apiserver.trim();
        let address = if address.contains("://") { address.to_owned() } else { format!("https://{address}") };
        let url = Url::parse(&address).with_context(|| format!("the apiserver {address:?} is not a URL"))?;
        ensure!(url.scheme() == "https", "the apiserver {address:?} must start with https://");
        Ok(url)
    }

    /// Whom to trust as the gateway.
    pub(crate) fn trust(&self) -> Result<Trust> {
        match self.ca_file.as_str() {
            "" => Ok(Trust::System),
            file => Trust::from_file(file.as_ref()).with_context(|| format!("cannot use the CA file {file}")),
        }
    }

    /// The certificates of the CA file as a kubeconfig holds them, without anything else that the file has.
    pub(crate) fn authority_data(&self) -> Result<Option<String>> {
        Ok(self.trust()?.to_pem().map(|pem| BASE64_STANDARD.encode(pem)))
    }

    /// The login, if it is for the gateway that these settings name. Its token goes to no other.
    pub(crate) fn login(&self) -> Option<&Login> {
        self.login.as_ref().filter(|login| self.url().is_ok_and(|url| login.is_for(&url)))
    }

    /// Makes a file name the gateway that its user has logged in to. If it named another, that one's token and defaults
    /// go, and this returns where the earlier file has been kept.
    pub(crate) fn switch_gateway(file: &Path, gateway: &Self) -> Result<Option<PathBuf>> {
        let mut settings = if file.exists() { Self::read(file)? } else { Self::default() };
        let mut kept = None;
        if !settings.apiserver.is_empty() && settings.url().ok() != gateway.url().ok() {
            // It may be somebody's only copy of their token for the other gateway.
            let copy = (0..)
                .map(|count| file.with_added_extension(format!("before-login-{count}")))
                .find(|copy| !copy.exists());
            let copy = kept.insert(copy.context("there is no free name for a copy")?);
            fs::copy(file, &copy).with_context(|| format!("cannot write {}", copy.display()))?;
            settings = Self { others: settings.others, ..Self::default() };
        }
        settings.apiserver.clone_from(&gateway.apiserver);
        settings.ca_file.clone_from(&gateway.ca_file);
        settings.write(file).with_context(|| format!("cannot write {}", file.display()))?;
        Ok(kept)
    }

    /// Reads a file, with the defaults in BCS's `bcsenv.conf` if it is a `bcs.conf` that has one beside it. A
    /// relative `ca_file` starts at the file's folder.
    pub fn load(file: &Path) -> Result<Self> {
        Self::load_with(file, Defaults::default())
    }

    /// Like [`Self::load`], with the `given` defaults in place of the saved ones.
    pub(crate) fn load_with(file: &Path, given: Defaults<'_>) -> Result<Self> {
        let mut settings = Self::read(file)?;
        let exported = match Exported::file_beside(file) {
            Some(exported_file) => Exported::read(&exported_file)?,
            None => Exported::default(),
        };
        let choose = |key: &str, given: Option<&str>, own: &str, exported: &str| {
            if let Some(given) = given {
                return Ok(given.to_owned());
            }
            let own = own.trim();
            let exported = exported.trim();
            // There is no telling which file was written last, and a guess could send a deletion to the wrong place.
            ensure!(
                own.is_empty() || exported.is_empty() || own.eq_ignore_ascii_case(exported),
                "the {key} is {own:?} in {}, but {exported:?} in the bcsenv.conf beside it; give --{key}, or \
                 settle it with `bcs-client export --clusterid ID -ns NAMESPACE`",
                file.display()
            );
            Ok(if exported.is_empty() { own } else { exported }.to_owned())
        };
        settings.clusterid = choose("clusterid", given.clusterid, &settings.clusterid, &exported.clusterid)?;
        settings.namespace = choose("namespace", given.namespace, &settings.namespace, &exported.namespace)?;
        if !settings.ca_file.is_empty()
            && let Some(folder) = file.parent()
        {
            settings.ca_file = folder.join(&settings.ca_file).display().to_string();
        }
        settings.login = Login::load(file)?;
        Ok(settings)
    }

    /// Saves defaults. Where BCS's own client shares the settings, they go to `bcsenv.conf`, so that it sees them too.
    pub(crate) fn export(file: &Path, defaults: Defaults<'_>) -> Result<()> {
        let exported_file = if file.exists() { Exported::file_beside(file) } else { None };
        let Some(exported_file) = exported_file else {
            return Self::edit(file, |settings| {
                defaults.apply_to(&mut settings.clusterid, &mut settings.namespace)
            });
        };
        // This refuses to save one default while the files disagree about the other.
        Self::load_with(file, defaults)?;
        let mut exported = Exported::read(&exported_file)?;
        defaults.apply_to(&mut exported.clusterid, &mut exported.namespace);
        exported.write(&exported_file)?;

        // A default that stayed in `bcs.conf` would contradict the new one.
        let mut settings = Self::read(file)?;
        let mut has_changed = false;
        if defaults.clusterid.is_some() && !settings.clusterid.is_empty() {
            settings.clusterid.clear();
            has_changed = true;
        }
        if defaults.namespace.is_some() && !settings.namespace.is_empty() {
            settings.namespace.clear();
            has_changed = true;
        }
        if has_changed {
            settings
                .write(file)
                .with_context(|| format!("cannot remove the earlier default from {}", file.display()))?;
        }
        Ok(())
    }

    /// Changes a file in one step, creating it if need be. Only its owner can read a new file.
    fn edit(file: &Path, change: impl FnOnce(&mut Self)) -> Result<()> {
        let mut settings = if file.exists() { Self::read(file)? } else { Self::default() };
        change(&mut settings);
        settings.write(file).with_context(|| format!("cannot write {}", file.display()))
    }

    pub(crate) fn read(file: &Path) -> Result<Self> {
        let read = || parse(&fs::read(file)?);
        read().with_context(|| format!("cannot read the settings in {}", file.display()))
    }

    fn write(&self, file: &Path) -> Result<()> {
        private_file::replace(file, &(serde_json::to_string_pretty(self)? + "\n"))
    }
}

/// Parses a file that holds one JSON object. A null counts as not set.
fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let value = documents::single(bytes, Some(Format::Json))?;
    let mut fields: Object = serde_json::from_value(value).context("it holds no JSON object")?;
    fields.retain(|_, value| !value.is_null());
    Ok(serde_json::from_value(fields.into())?)
}
