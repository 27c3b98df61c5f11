//! Kubeconfigs, read and merged as kubectl does.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use bcs_model::gateway::{Credentials, Endpoint};
use bcs_model::json::ValueExt;
use bcs_net::Proxy;
use jiff::Timestamp;
use serde_json::Value;

use crate::{documents, plugin};

/// One or more kubeconfig files. Where several define the same name, the first counts.
pub struct Kubeconfig {
    files: Vec<File>,
}

struct File {
    /// A pasted kubeconfig has none.
    path: Option<PathBuf>,
    content: Value,
}

/// A context, a cluster or a user.
#[derive(Clone, Copy)]
struct Entry<'a> {
    settings: &'a Value,
    /// The folder of its file, at which its relative paths start. Without one, it may name no file and no plugin.
    folder: Option<&'a Path>,
}

/// How one context reaches its API server. The files that it names have been read, and its plugin has been run.
pub struct Context {
    /// The API server.
    pub endpoint: Endpoint,
    /// What proves the user there.
    pub credentials: Credentials,
    /// Where those came from.
    pub source: Source,
    /// When they stop working, if they or their plugin say so.
    pub expires: Option<Timestamp>,
    /// The headers with which the user acts as somebody else, if they do.
    pub impersonation: Vec<(String, String)>,
}

/// Where a context's credentials came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The kubeconfig itself, or the certificate files that it names.
    Kubeconfig,
    /// A `tokenFile`, which is meant to change.
    TokenFile,
    /// An `exec` or `auth-provider` plugin.
    Plugin,
}

impl Kubeconfig {
    /// Reads this file, or else those in `$KUBECONFIG`, or else `~/.kube/config`.
    pub fn load(file: Option<&Path>) -> Result<Self> {
        let paths = match file {
            Some(file) => vec![file.to_owned()],
            None => default_paths()?,
        };
        let mut files = Vec::new();
        for path in paths {
            let read = || anyhow::Ok(documents::single(&fs::read(&path)?, None)?);
            let content = read().with_context(|| format!("cannot use the kubeconfig {}", path.display()))?;
            files.push(File { path: Some(path), content });
        }
        Ok(Self { files })
    }

    /// Reads a kubeconfig that comes from another machine. Resolving it opens no file and runs no plugin.
    pub fn pasted(text: &str) -> Result<Self> {
        let content = documents::single(text.as_bytes(), None).context("cannot read the kubeconfig")?;
        Ok(Self { files: vec![File { path: None, content }] })
    }

    /// Resolves the named context, or else the current one. This runs the user's exec plugin, and blocks meanwhile.
    pub fn context(&self, name: Option<&str>) -> Result<Context> {
        self.resolve(name).with_context(|| {
            let paths =
                self.files.iter().filter_map(|file| Some(format!(" {}", file.path.as_ref()?.display())));
            format!("cannot use the kubeconfig{}", Vec::from_iter(paths).join(" and"))
        })
    }

    /// Whether it has more than one context.
    pub fn has_several_contexts(&self) -> bool {
        self.entries("context").count() > 1
    }

    fn resolve(&self, name: Option<&str>) -> Result<Context> {
        ensure!(self.entries("context").next().is_some(), "it has no contexts");
        let current = || self.files.iter().find_map(|file| text(&file.content, "current-context"));
        let name = name.or_else(current).context("it has no current context; name one with --context")?;
        let context = self.entry("context", name)?.settings;
        let cluster = self.entry("cluster", context.str_at(&["cluster"]))?;
        let user = self.entry("user", context.str_at(&["user"]))?;

        let mut resolved = user.sign_in(cluster)?;
        // The proxy's password joins the credentials, which the gateway encrypts and never shows.
        if let Some(proxy_url) = text(cluster.settings, "proxy-url") {
            let proxy = Proxy::parse(proxy_url).map_err(|error| anyhow!("its proxy-url {error}"))?;
            resolved.endpoint.proxy_url = Some(proxy.address());
            if let Some((username, password)) = proxy.login() {
                resolved.credentials.proxy_username = Some(username);
                resolved.credentials.proxy_password = Some(password);
            }
        }
        Ok(resolved)
    }

    /// All `context`, `cluster` or `user` entries, with their names.
    fn entries(&self, what: &'static str) -> impl Iterator<Item = (&str, Entry<'_>)> {
        self.files.iter().flat_map(move |file| {
            let folder = file.path.as_deref().map(|path| path.parent().unwrap_or(path));
            let named = file.content.items_at(&[&format!("{what}s")]).iter();
            named.map(move |named| (named.str_at(&["name"]), Entry { settings: &named[what], folder }))
        })
    }

    fn entry(&self, what: &'static str, name: &str) -> Result<Entry<'_>> {
        match self.entries(what).find(|(other, _)| *other == name) {
            Some((_, entry)) => Ok(entry),
            None => {
                let names = Vec::from_iter(self.entries(what).map(|(name, _)| name));
                bail!("it has no {what} {name:?}, only {names:?}")
            }
        }
    }
}

/// As in kubectl, `$KUBECONFIG` may name files that do not exist.
fn default_paths() -> Result<Vec<PathBuf>> {
    let listed = env::var_os("KUBECONFIG").unwrap_or_default();
    let mut paths = Vec::from_iter(env::split_paths(&listed));
    if listed.is_empty() {
        paths = Vec::from_iter(env::home_dir().map(|home| home.join(".kube/config")));
    }
    let wanted = Vec::from_iter(paths.iter().map(|path| path.display().to_string())).join(" or ");
    paths.retain(|path| path.exists());
    ensure!(
        !paths.is_empty(),
        "there is no kubeconfig at {wanted}: give --kubeconfig FILE, or set $KUBECONFIG"
    );
    Ok(paths)
}

impl Entry<'_> {
    /// The API server of a cluster's entry, apart from its proxy.
    fn endpoint(self) -> Result<Endpoint> {
        let mut endpoint = Endpoint {
            server: self.settings.str_at(&["server"]).to_owned(),
            certificate_authority_data: self.inlined("certificate-authority")?,
            tls_server_name: text(self.settings, "tls-server-name").map(str::to_owned),
            ..Endpoint::default()
        };
        if let Some(insecure) = self.settings.at(&["insecure-skip-tls-verify"]) {
            endpoint.insecure_skip_tls_verify =
                insecure.as_bool().context("its insecure-skip-tls-verify is neither true nor false")?;
        }
        Ok(endpoint)
    }

    /// Gets the credentials of a user's entry. Like kubectl, it takes both a client certificate and a token if the
    /// user has both, and turns to a plugin only if the user has neither.
    fn sign_in(self, cluster: Entry) -> Result<Context> {
        let endpoint = cluster.endpoint()?;
        let (token, mut source) = self.token()?;
        let mut credentials = Credentials { token, ..Credentials::default() };
        if let Some(certificate) = self.inlined("client-certificate")? {
            let key = self.inlined("client-key")?.context("its user has a client certificate, but no key")?;
            credentials.client_certificate_data = Some(certificate);
            credentials.client_key_data = Some(key);
        }
        let mut stated_expiry = None;
        if credentials == Credentials::default() {
            source = Source::Plugin;
            if let Some(exec) = self.settings.at(&["exec"]) {
                let folder = self
                    .folder
                    .context("its user signs in by a plugin, which only your own machine can run")?;
                (credentials, stated_expiry) = plugin::run(exec, folder, &endpoint, cluster.settings)?;
            } else {
                credentials.token = Some(self.provided_token()?);
            }
        }
        let expires = stated_expiry.or_else(|| credentials.expires());
        Ok(Context { endpoint, credentials, source, expires, impersonation: self.impersonation() })
    }

    /// As in kubectl, `tokenFile` wins, and `token` stands in when that file is missing or empty.
    fn token(self) -> Result<(Option<String>, Source)> {
        let inline = self.settings.str_at(&["token"]).trim();
        if let Some(file) = text(self.settings, "tokenFile") {
            match self.token_in(file) {
                Ok(token) => return Ok((Some(token), Source::TokenFile)),
                Err(error) if inline.is_empty() => return Err(error),
                Err(_) => {}
            }
        }
        Ok((if inline.is_empty() { None } else { Some(inline.to_owned()) }, Source::Kubeconfig))
    }

    fn token_in(self, file: &str) -> Result<String> {
        let token = documents::text(&self.contents(file)?).with_context(|| format!("cannot read {file}"))?;
        ensure!(!token.trim().is_empty(), "its tokenFile {file} is empty");
        Ok(token.trim().to_owned())
    }

    /// kubectl keeps the token of the auth-provider `oidc` in the kubeconfig, and renews it there.
    fn provided_token(self) -> Result<String> {
        let Some(provider) = self.settings.at(&["auth-provider"]) else {
            bail!("its user has no token, client certificate or exec plugin");
        };
        let token = text(&provider["config"], "id-token");
        token
            .map(str::to_owned)
            .context("its auth-provider holds no id-token; run a kubectl command to get one")
    }

    fn impersonation(self) -> Vec<(String, String)> {
        let mut headers = Vec::new();
        let mut add = |name: &str, value: &Value| {
            if let Some(value) = value.as_str().filter(|value| !value.is_empty()) {
                headers.push((format!("impersonate-{name}"), value.to_owned()));
            }
        };
        add("user", &self.settings["as"]);
        add("uid", &self.settings["as-uid"]);
        for group in self.settings.items_at(&["as-groups"]) {
            add("group", group);
        }
        headers
    }

    /// The base64 of `KEY-data`, or of the file that `KEY` names.
    fn inlined(self, key: &str) -> Result<Option<String>> {
        if let Some(data) = text(self.settings, &format!("{key}-data")) {
            return Ok(Some(data.to_owned()));
        }
        match text(self.settings, key) {
            Some(file) => Ok(Some(BASE64_STANDARD.encode(self.contents(file)?))),
            None => Ok(None),
        }
    }

    fn contents(self, file: &str) -> Result<Vec<u8>> {
        let Some(folder) = self.folder else {
            bail!(
                "it names the file {file}; `kubectl config view --minify --flatten` prints it with such files inside"
            );
        };
        fs::read(folder.join(file)).with_context(|| format!("cannot read {file}"))
    }
}

/// The text of one setting, unless it is missing or empty.
fn text<'a>(settings: &'a Value, key: &str) -> Option<&'a str> {
    settings[key].as_str().filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const CONFIG: &str = r#"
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
- name: plugin
  user:
    exec:
      apiVersion: client.authentication.k8s.io/v1
      command: sh
      args: [-c, 'echo "{\"status\": {\"token\": \"$WORD\", \"expirationTimestamp\": \"2030-01-01T00:00:00Z\"}}"']
      env: [{name: WORD, value: fresh}]
"#;

    fn context(name: Option<&str>) -> Result<Context> {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in [("config", CONFIG), ("ca.pem", "pem"), ("token", "\u{feff}secret\r\n")] {
            fs::write(folder.path().join(name), text).unwrap();
        }
        Kubeconfig::load(Some(&folder.path().join("config")))?.context(name)
    }

    #[test]
    fn files_beside_the_kubeconfig_are_inlined() {
        let current = context(None).unwrap();
        let endpoint = json!({"server": "https://k8s.example", "certificateAuthorityData": "cGVt", "tlsServerName": "inner"});
        assert_eq!(json!(current.endpoint), endpoint);
        assert_eq!(
            (json!(current.credentials), current.source),
            (json!({"token": "secret"}), Source::TokenFile)
        );
        let credentials = json!({"clientCertificateData": "Y2VydA==", "clientKeyData": "cGVt"});
        assert_eq!(json!(context(Some("certificate")).unwrap().credentials), credentials);
    }

    #[test]
    fn a_plugin_is_run_with_its_arguments_and_variables() {
        let Context { credentials, source, expires, .. } = context(Some("plugin")).unwrap();
        assert_eq!((credentials.token.as_deref(), source), (Some("fresh"), Source::Plugin));
        assert_eq!(expires, "2030-01-01T00:00:00Z".parse().ok());
    }

    #[test]
    fn an_unknown_context_is_refused_with_the_known_ones() {
        let refusal = format!("{:#}", context(Some("typo")).err().unwrap());
        assert!(refusal.contains(r#"no context "typo", only ["files", "certificate", "plugin"]"#));
    }
}
