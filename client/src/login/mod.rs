//! A person's login: the token for one gateway, and the means to renew it.
//!
//! It is kept in a file of its own beside the settings. An issuer may accept each refresh token only once, and end
//! the whole session if one comes twice. So processes take turns at renewing, under a lock on that file.

mod browser;
mod code;
mod device;
mod issuer;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use bcs_model::gateway::LoginIssuer;
use bcs_model::jwt;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::Mutex;
use url::Url;

pub(crate) use self::browser::BrowserFlow;
pub use self::code::{CodeFlow, random_text};
pub(crate) use self::device::DeviceFlow;
pub use self::issuer::{Issuer, Tokens};
use crate::private_file;

/// A token is renewed this long before it expires, or when a quarter of its life is left if that is later.
const RENEWAL_MARGIN: SignedDuration = SignedDuration::from_secs(60);

/// A login that has been saved. Clones share its token.
#[derive(Clone)]
pub(crate) struct Login {
    file: PathBuf,
    gateway: String,
    current: Arc<Mutex<Saved>>,
}

/// A token with the means to renew it, as a login's file or a console's session keeps it.
/// There is no `Debug`, so that no token can reach a message.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Saved {
    gateway: String,
    /// The bearer token.
    pub token: String,
    /// When the token is to be replaced, by this machine's clock. A pasted token cannot be, so it has none.
    pub(crate) renew_at: Option<Timestamp>,
    expires: Option<Timestamp>,
    issuer: Option<LoginIssuer>,
    refresh_token: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("the issuer renews no ID token")]
struct NoIdToken;

/// Whether a renewal has failed because the issuer will not renew, and not because it could not be asked.
pub fn is_refusal(error: &anyhow::Error) -> bool {
    error.is::<issuer::Refusal>() || error.is::<NoIdToken>()
}

/// What a logout has found.
pub(crate) enum Deleted {
    Nothing,
    DamagedFile,
    Login(Box<Saved>),
}

impl Saved {
    /// A token that the user has pasted.
    pub fn pasted(gateway: &Url, token: String) -> Self {
        Self {
            gateway: spelling(gateway),
            token,
            renew_at: None,
            expires: None,
            issuer: None,
            refresh_token: None,
        }
    }

    /// The tokens that an issuer has just given.
    pub fn issued(gateway: &Url, issuer: LoginIssuer, tokens: Tokens) -> Self {
        let mut saved = Self { issuer: Some(issuer), ..Self::pasted(gateway, String::new()) };
        saved.take(tokens);
        saved
    }

    /// Whether the issuer gave a refresh token.
    pub fn can_be_renewed(&self) -> bool {
        self.refresh_token.is_some()
    }

    fn take(&mut self, Tokens { id_token, refresh_token }: Tokens) {
        // The lifetime is counted from now, so that it does not matter whether this machine's clock is right.
        let claims = jwt::unverified_claims(&id_token);
        let now = Timestamp::now();
        let issued = jwt::time(&claims, "iat").unwrap_or(now);
        let lifetime = jwt::time(&claims, "exp").unwrap_or(issued).duration_since(issued);
        self.expires = now.checked_add(lifetime).ok();
        self.renew_at = now.checked_add(lifetime - RENEWAL_MARGIN.min(lifetime / 4)).ok();
        self.token = id_token;
        if refresh_token.is_some() {
            self.refresh_token = refresh_token;
        }
    }

    /// Whether it is time to renew the token.
    pub fn is_due(&self) -> bool {
        self.renew_at.is_some_and(|time| time <= Timestamp::now())
    }

    /// Gets a new token. Save the result even after a failure, since the refresh token may have changed.
    pub async fn renew(&mut self) -> Result<()> {
        let outcome = self.ask_for_new_token().await;
        if outcome.is_err() {
            // The token serves to its end, and the next requests need not each wait for the issuer.
            self.renew_at = self.expires;
        }
        outcome
    }

    async fn ask_for_new_token(&mut self) -> Result<()> {
        let (Some(issuer), Some(refresh_token)) = (&self.issuer, &self.refresh_token) else {
            return Err(anyhow!("the issuer gave no refresh token"));
        };
        let tokens = Issuer::discover(issuer.clone()).await?.refresh(refresh_token).await?;
        if tokens.id_token.is_empty() {
            self.refresh_token = tokens.refresh_token.or(self.refresh_token.take());
            return Err(NoIdToken.into());
        }
        self.take(tokens);
        Ok(())
    }

    /// Ends the session at the issuer, if there is one and the issuer offers that.
    pub async fn revoke(&self) -> Result<()> {
        let (Some(issuer), Some(refresh_token)) = (&self.issuer, &self.refresh_token) else { return Ok(()) };
        Issuer::discover(issuer.clone()).await?.revoke(refresh_token).await
    }

    fn read(file: &Path) -> Result<Self> {
        // The parser's own message is left out, because it might quote a token.
        let bytes = fs::read(file).with_context(|| format!("cannot read the login in {}", file.display()))?;
        let saved = serde_json::from_slice(&bytes).ok();
        saved.with_context(|| format!("the login in {} is damaged: run `bcs-client login`", file.display()))
    }

    fn write(&self, file: &Path) -> Result<()> {
        private_file::replace(file, &format!("{:#}\n", json!(self)))
            .with_context(|| format!("cannot write {}", file.display()))
    }
}

impl Login {
    /// The login beside a settings file, if there is one.
    pub(crate) fn load(settings_file: &Path) -> Result<Option<Self>> {
        let file = file_beside(settings_file);
        if !file.exists() {
            return Ok(None);
        }
        let saved = Saved::read(&file)?;
        Ok(Some(Self { file, gateway: saved.gateway.clone(), current: Arc::new(Mutex::new(saved)) }))
    }

    pub(crate) async fn save(settings_file: &Path, saved: &Saved) -> Result<()> {
        let file = file_beside(settings_file);
        let _lock = lock(&file).await?;
        saved.write(&file)
    }

    /// Deletes the login beside a settings file.
    pub(crate) async fn delete(settings_file: &Path) -> Result<Deleted> {
        let file = file_beside(settings_file);
        if !file.exists() {
            return Ok(Deleted::Nothing);
        }
        let _lock = lock(&file).await?;
        let deleted =
            Saved::read(&file).map_or(Deleted::DamagedFile, |saved| Deleted::Login(Box::new(saved)));
        fs::remove_file(&file).with_context(|| format!("cannot delete {}", file.display()))?;
        Ok(deleted)
    }

    /// The settings file that it is beside.
    pub(crate) fn settings_file(&self) -> PathBuf {
        self.file.with_extension("")
    }

    pub(crate) fn is_for(&self, gateway: &Url) -> bool {
        self.gateway == spelling(gateway)
    }

    /// The login with a token that is good now. This never asks the user anything.
    pub(crate) async fn fresh(&self) -> Result<Saved> {
        let mut current = self.current.lock().await;
        if !current.is_due() {
            return Ok(current.clone());
        }
        // Another process may have renewed it, or have logged out or in again, while this one waited for the lock.
        let _lock = lock(&self.file).await?;
        let mut saved = Saved::read(&self.file)?;
        anyhow::ensure!(saved.gateway == self.gateway, "you have since logged in to {}", saved.gateway);
        if saved.is_due() {
            let outcome = saved.renew().await;
            saved.write(&self.file)?;
            if let Err(error) = outcome
                && saved.is_due()
            {
                return Err(anyhow!(
                    "your login has expired, and {error:#}; unless the issuer is merely down, run `bcs-client login {}`",
                    self.gateway
                ));
            }
        }
        current.clone_from(&saved);
        Ok(saved)
    }
}

fn file_beside(settings_file: &Path) -> PathBuf {
    settings_file.with_added_extension("login")
}

fn spelling(gateway: &Url) -> String {
    gateway.as_str().trim_end_matches('/').to_owned()
}

/// Waits for the turn to change a login, which lasts until the result is dropped. The lock is on a file of its own,
/// because the login's file is replaced at each change.
async fn lock(login_file: &Path) -> Result<File> {
    let path = login_file.with_added_extension("lock");
    let locking = tokio::task::spawn_blocking(move || {
        let open = || {
            File::options().create(true).append(true).open(&path).and_then(|file| file.lock().map(|()| file))
        };
        open().with_context(|| format!("cannot lock {}", path.display()))
    });
    locking.await?
}
