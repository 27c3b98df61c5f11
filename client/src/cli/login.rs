//! `login`, `logout`, `whoami` and `credential`.

use std::env;
use std::io::{self, BufRead, IsTerminal, Read};
use std::path::{self, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use bcs_files::documents;
use bcs_model::gateway::{LoginIssuer, LoginOptions};
use bcs_model::json::{self, ValueExt};
use bcs_model::jwt;
use clap::Args;
use reqwest::Method;
use serde_json::{Value, json};

use super::Session;
use super::connection::Connection;
use super::console::Console;
use crate::api::Gateway;
use crate::kubeconfig::EXEC_VERSION;
use crate::login::{BrowserFlow, Deleted, DeviceFlow, Issuer, Login, Saved, Tokens};
use crate::settings::Settings;

#[derive(Args)]
pub(super) struct LogIn {
    /// The gateway's URL [default: the one in the settings]
    url: Option<String>,
    /// Show a code to enter in a browser on any machine
    #[arg(long, conflicts_with = "with_token")]
    device: bool,
    /// Read a token from standard input, and ask no issuer
    #[arg(long)]
    with_token: bool,
    /// Which of the gateway's issuers to sign in at [default: its first]
    #[arg(long, value_name = "NAME", conflicts_with = "with_token")]
    issuer: Option<String>,
    /// The port that the browser comes back to, for an issuer that needs a fixed one [default: any free one]
    #[arg(long, conflicts_with_all = ["device", "with_token"])]
    port: Option<u16>,
}

impl LogIn {
    /// Nothing is saved until the gateway has accepted the token.
    pub(super) async fn run(self, connection: &Connection, console: &Console) -> Result<()> {
        ensure!(connection.token.is_none(), "give the token on standard input, with --with-token");
        let file = own_file(connection);
        let mut settings = self.gateway_settings(connection)?;
        let url = settings.url()?;
        let saved = if self.with_token {
            Saved::pasted(&url, token_from_input(console)?)
        } else {
            let offered: LoginOptions = Gateway::new(&settings)?.own().get(&["login"]).await?;
            let chosen = self.choose(offered)?;
            let tokens = self.sign_in(&Issuer::discover(chosen.clone()).await?, &chosen, console).await?;
            Saved::issued(&url, chosen, tokens)
        };
        settings.bcs_token.clone_from(&saved.token);
        let user = identity(&Gateway::new(&settings)?).await?;

        if let Some(kept) = Settings::switch_gateway(&file, &settings)? {
            console.note(format_args!("the settings for the earlier gateway are now in {}", kept.display()));
        }
        Login::save(&file, &saved).await?;
        console.line(format_args!("logged in to {} as {}", settings.apiserver, user.str_at(&["username"])));
        if Settings::read(&file).is_ok_and(|settings| !settings.bcs_token.is_empty()) {
            console.note(format_args!(
                "until you log out, commands use this login and not the bcs_token in {}",
                file.display()
            ));
        }
        if !self.with_token && !saved.can_be_renewed() {
            console.warning(
                "the issuer gave no refresh token, so you must log in again when this token expires",
            );
        }
        if connection.clusterid.is_some() || connection.namespace().is_some() {
            Settings::export(&file, connection.defaults())?;
        }
        Ok(())
    }

    /// The gateway's URL and authority, without any credential.
    fn gateway_settings(&self, connection: &Connection) -> Result<Settings> {
        let file = connection.config.clone().unwrap_or_else(Settings::default_file);
        let known = if file.exists() { Settings::read(&file)? } else { Settings::default() };
        let mut settings = Settings::default();
        settings.apiserver =
            self.url.as_ref().or(connection.apiserver.as_ref()).unwrap_or(&known.apiserver).clone();
        ensure!(!settings.apiserver.is_empty(), "give the gateway's URL: bcs-client login https://HOST");
        let url = settings.url()?;
        settings.apiserver = url.as_str().trim_end_matches('/').to_owned();

        // Later commands run in other folders, so the path is made absolute.
        let mut ca_file = connection.ca_file.as_ref().map(PathBuf::from);
        if ca_file.is_none() && !known.ca_file.is_empty() && known.url().is_ok_and(|known| known == url) {
            ca_file = file.parent().map(|folder| folder.join(&known.ca_file));
        }
        if let Some(ca_file) = ca_file {
            settings.ca_file = path::absolute(ca_file)?.display().to_string();
        }
        Ok(settings)
    }

    fn choose(&self, LoginOptions { issuers }: LoginOptions) -> Result<LoginIssuer> {
        let names = Vec::from_iter(issuers.iter().map(|issuer| issuer.name.as_str())).join(", ");
        ensure!(
            !issuers.is_empty(),
            "this gateway has no issuer to sign in at: get a token from an administrator, and use --with-token"
        );
        let wanted = self.issuer.as_deref();
        let is_it = |issuer: &LoginIssuer| {
            wanted.is_none_or(|name| issuer.name == name || issuer.name == format!("oidc-{name}"))
        };
        issuers
            .into_iter()
            .find(is_it)
            .with_context(|| format!("the gateway has no such issuer to sign in at, only {names}"))
    }

    async fn sign_in(&self, issuer: &Issuer, chosen: &LoginIssuer, console: &Console) -> Result<Tokens> {
        console.note(format_args!("signing in at {} as the client {:?}", chosen.url, chosen.client_id));
        if self.device {
            let flow = DeviceFlow::begin(issuer).await?;
            console.note(format_args!(
                "open {} on any machine, and confirm the code {}",
                flow.url(),
                flow.user_code
            ));
            return flow.finish(issuer).await;
        }
        let flow = BrowserFlow::begin(issuer, self.port.unwrap_or_default()).await?;
        console.note(format_args!("open {} in a browser on this machine, or else use --device", flow.url));
        if io::stdin().is_terminal() && io::stderr().is_terminal() {
            open_browser(flow.url.as_str());
        }
        flow.finish().await
    }
}

/// A login is never saved in the machine's file, which others read.
fn own_file(connection: &Connection) -> PathBuf {
    connection.config.clone().unwrap_or_else(Settings::own_file)
}

/// A failure needs no report, since the user has been shown the URL.
pub(super) fn open_browser(url: &str) {
    let usual = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let mut browser = Command::new(env::var_os("BROWSER").unwrap_or_else(|| usual.into()));
    let _ = browser.arg(url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
}

fn token_from_input(console: &Console) -> Result<String> {
    let mut bytes = Vec::new();
    if io::stdin().is_terminal() {
        console.note("paste the token, and press Enter");
        io::stdin().lock().read_until(b'\n', &mut bytes)?;
    } else {
        io::stdin().read_to_end(&mut bytes)?;
    }
    let text = documents::text(&bytes).context("cannot read the token on standard input")?;
    match text.split_whitespace().collect::<Vec<_>>()[..] {
        [token] => Ok(token.to_owned()),
        [] => bail!("standard input is empty: pipe the token in"),
        _ => bail!("standard input holds more than one word: give the token alone"),
    }
}

/// The caller's `userInfo`.
async fn identity(gateway: &Gateway) -> Result<Value> {
    let api = gateway.own();
    let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
    let request =
        api.request(Method::POST, &["apis", "authentication.k8s.io", "v1", "selfsubjectreviews"])?;
    let review: Value = api.call(request.json(&review)).await?;
    Ok(review["status"]["userInfo"].clone())
}

pub(super) async fn logout(connection: &Connection, console: &Console) -> Result<()> {
    let file = own_file(connection);
    let deleted = Login::delete(&file).await?;
    console.line(if matches!(deleted, Deleted::Nothing) { "not logged in" } else { "logged out" });
    if Settings::read(&file).is_ok_and(|settings| !settings.bcs_token.is_empty()) {
        console.note(format_args!("commands use the bcs_token in {}", file.display()));
    }
    match deleted {
        Deleted::Login(saved) => saved
            .revoke()
            .await
            .context("the login is gone from this machine, but its session at the issuer goes on"),
        Deleted::Nothing | Deleted::DamagedFile => Ok(()),
    }
}

pub(super) async fn whoami(session: &Session) -> Result<()> {
    let console = &session.console;
    let user = identity(&session.gateway()?).await?;
    let groups = Vec::from_iter(user.items_at(&["groups"]).iter().map(|group| group.str_at(&[])));
    console.line(format_args!("user:     {}", user.str_at(&["username"])));
    console.line(format_args!(
        "groups:   {}",
        if groups.is_empty() { "none".into() } else { groups.join(", ") }
    ));
    console.line(format_args!("gateway:  {}", session.settings.apiserver));

    let login = session.fresh_login().await?;
    let token = login.as_ref().map_or(&session.settings.bcs_token, |login| &login.token);
    if let Some(expires) = jwt::time(&jwt::unverified_claims(token), "exp") {
        let is_renewed = login.is_some_and(|login| login.can_be_renewed());
        console.line(format_args!(
            "token:    valid until {expires}{}",
            if is_renewed { ", and then renewed" } else { "" }
        ));
    }
    Ok(())
}

/// Prints the login's token for kubectl. It never asks the user anything, since many may run at once or unattended.
pub(super) async fn credential(session: &Session) -> Result<()> {
    let gateway = &session.settings.apiserver;
    let login = session
        .fresh_login()
        .await?
        .with_context(|| format!("you are not logged in: run `bcs-client login {gateway}`"))?;
    let asked: Value = env::var("KUBERNETES_EXEC_INFO")
        .ok()
        .and_then(|info| serde_json::from_str(&info).ok())
        .unwrap_or_default();
    let mut status = json!({"token": login.token});
    if let Some(renew_at) = login.renew_at {
        status["expirationTimestamp"] = json::time(renew_at).into();
    }
    let api_version = asked["apiVersion"].as_str().unwrap_or(EXEC_VERSION);
    session
        .console
        .json(&json!({"apiVersion": api_version, "kind": "ExecCredential", "status": status}).to_string());
    Ok(())
}
