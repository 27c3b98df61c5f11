//! Which issuers the gateway trusts: one from flags, and any number from a file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bcs_model::names;
use serde::Deserialize;

use super::keys::Algorithm;
use crate::support::flags::https_url;

/// The name of the issuer that the flags describe.
const FLAGS_ISSUER: &str = "oidc";
const DEFAULT_ALGORITHMS: &str = "RS256,ES256";
const DEFAULT_USERNAME_CLAIM: &str = "sub";
const DEFAULT_GROUPS_CLAIM: &str = "groups";

#[derive(Clone, clap::Args)]
pub(crate) struct OidcOptions {
    /// Accept ID tokens from this issuer, spelled as in their `iss` claim
    #[arg(long, env = "BCS_OIDC_ISSUER_URL", requires = "oidc_audience", value_name = "URL")]
    oidc_issuer_url: Option<String>,
    /// The audience that they must name, usually the client id
    #[arg(long, env = "BCS_OIDC_AUDIENCE", requires = "oidc_issuer_url", value_name = "NAME")]
    oidc_audience: Option<String>,
    /// The algorithms that may sign them
    #[arg(long, env = "BCS_OIDC_ALGORITHMS", default_value = DEFAULT_ALGORITHMS, value_delimiter = ',')]
    #[arg(value_parser = Algorithm::named, value_name = "NAMES")]
    oidc_algorithms: Vec<Algorithm>,
    /// The claim that names the user
    #[arg(long, env = "BCS_OIDC_USERNAME_CLAIM", default_value = DEFAULT_USERNAME_CLAIM, value_name = "CLAIM")]
    oidc_username_claim: String,
    /// The claim that lists the user's groups
    #[arg(long, env = "BCS_OIDC_GROUPS_CLAIM", default_value = DEFAULT_GROUPS_CLAIM, value_name = "CLAIM")]
    oidc_groups_claim: String,
    /// A claim that they must have, with this string as its value. Repeat the flag, or give one on each line
    #[arg(long, env = "BCS_OIDC_REQUIRED_CLAIM", requires = "oidc_issuer_url", value_delimiter = '\n')]
    #[arg(value_parser = required_claim, value_name = "KEY=VALUE")]
    oidc_required_claim: Vec<(String, String)>,
    /// The authority of the issuer's certificate [default: the system's]
    #[arg(long, env = "BCS_OIDC_CA_FILE", requires = "oidc_issuer_url", value_name = "FILE")]
    oidc_ca_file: Option<PathBuf>,
    /// The scopes that `bcs-client login` asks for [default: the usual ones that the issuer offers]
    #[arg(
        long,
        env = "BCS_OIDC_SCOPES",
        requires = "oidc_issuer_url",
        value_delimiter = ',',
        value_name = "NAMES"
    )]
    oidc_scopes: Vec<String>,
    /// For an issuer that gives even public clients a secret, as Google does. Anybody can read it from the gateway
    #[arg(long, env = "BCS_OIDC_PUBLIC_CLIENT_SECRET", requires = "oidc_issuer_url", value_name = "TEXT")]
    oidc_public_client_secret: Option<String>,
    /// Further issuers, each with a name and the settings above
    #[arg(long, env = "BCS_OIDC_ISSUERS_FILE", value_name = "FILE")]
    oidc_issuers_file: Option<PathBuf>,
}

fn required_claim(text: &str) -> Result<(String, String)> {
    match text.split_once('=') {
        Some((name, value)) if !name.trim().is_empty() => Ok((name.trim().into(), value.trim().into())),
        _ => bail!("expected a claim and its value, such as hd=example.com"),
    }
}

/// One issuer's settings.
pub(super) struct Settings {
    /// `oidc` or `oidc-NAME`. With a colon, it starts the names of the issuer's users and groups.
    pub(super) name: String,
    pub(super) url: String,
    pub(super) audience: String,
    pub(super) algorithms: Vec<Algorithm>,
    pub(super) username_claim: String,
    pub(super) groups_claim: String,
    pub(super) required_claims: Vec<(String, String)>,
    pub(super) ca_file: Option<PathBuf>,
    /// Whether `bcs-client login` offers it.
    pub(super) is_for_login: bool,
    pub(super) scopes: Vec<String>,
    pub(super) public_client_secret: Option<String>,
}

/// An item of the issuers file. Its keys are the flags without `--oidc-`. A mistyped one could drop a required claim,
/// so it is refused.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
struct Listed {
    name: String,
    issuer_url: String,
    audience: String,
    algorithms: Option<Vec<String>>,
    username_claim: Option<String>,
    groups_claim: Option<String>,
    #[serde(default)]
    required_claim: BTreeMap<String, String>,
    ca_file: Option<PathBuf>,
    login: Option<bool>,
    #[serde(default)]
    scopes: Vec<String>,
    public_client_secret: Option<String>,
}

impl OidcOptions {
    /// The issuer of the flags, if there is one, and then those of the file.
    pub(super) fn issuers(&self) -> Result<Vec<Settings>> {
        let mut all = Vec::from_iter(self.issuer_of_flags()?);
        if let Some(file) = &self.oidc_issuers_file {
            all.extend(
                read_file(file)
                    .with_context(|| format!("cannot use --oidc-issuers-file {}", file.display()))?,
            );
        }
        for (index, issuer) in all.iter().enumerate() {
            https_url(&issuer.url).with_context(|| issuer.name_of("issuer-url"))?;
            for earlier in &all[..index] {
                ensure!(
                    earlier.name != issuer.name,
                    "two issuers have the name {:?}: rename one",
                    issuer.name
                );
                ensure!(earlier.url != issuer.url, "two issuers have the URL {:?}: keep one", issuer.url);
            }
        }
        Ok(all)
    }

    fn issuer_of_flags(&self) -> Result<Option<Settings>> {
        let flags = self.clone();
        let (Some(url), Some(audience)) = (flags.oidc_issuer_url, flags.oidc_audience) else {
            return Ok(None);
        };
        for (name, value) in &flags.oidc_required_claim {
            ensure!(
                flags.oidc_required_claim.iter().all(|other| other.0 != *name || other.1 == *value),
                "--oidc-required-claim gives {name:?} two values, and no token has both: keep one"
            );
        }
        Ok(Some(Settings {
            name: FLAGS_ISSUER.into(),
            url,
            audience,
            algorithms: flags.oidc_algorithms,
            username_claim: flags.oidc_username_claim,
            groups_claim: flags.oidc_groups_claim,
            required_claims: flags.oidc_required_claim,
            ca_file: flags.oidc_ca_file,
            is_for_login: true,
            scopes: flags.oidc_scopes,
            public_client_secret: flags.oidc_public_client_secret,
        }))
    }
}

fn read_file(file: &Path) -> Result<Vec<Settings>> {
    let mut all = Vec::new();
    for listed in bcs_files::documents::settings::<Vec<Listed>>(file)? {
        if let Some(problem) = names::dns_label(&listed.name).first() {
            bail!("the name {:?} is not valid: {problem}", listed.name);
        }
        let algorithms =
            listed.algorithms.unwrap_or_else(|| DEFAULT_ALGORITHMS.split(',').map(Into::into).collect());
        all.push(Settings {
            name: format!("{FLAGS_ISSUER}-{}", listed.name),
            url: listed.issuer_url,
            audience: listed.audience,
            algorithms: algorithms
                .iter()
                .map(|name| Algorithm::named(name))
                .collect::<Result<_>>()
                .context("algorithms")?,
            username_claim: listed.username_claim.unwrap_or_else(|| DEFAULT_USERNAME_CLAIM.into()),
            groups_claim: listed.groups_claim.unwrap_or_else(|| DEFAULT_GROUPS_CLAIM.into()),
            required_claims: listed.required_claim.into_iter().collect(),
            ca_file: listed.ca_file.map(|path| file.parent().unwrap_or(file).join(path)),
            is_for_login: listed.login.unwrap_or(true),
            scopes: listed.scopes,
            public_client_secret: listed.public_client_secret,
        });
    }
    Ok(all)
}

impl Settings {
    /// What a message calls one of these settings, so that its reader finds it.
    pub(super) fn name_of(&self, setting: &str) -> String {
        if self.name == FLAGS_ISSUER {
            format!("--oidc-{setting}")
        } else {
            format!("{setting} for {}", self.name)
        }
    }
}
