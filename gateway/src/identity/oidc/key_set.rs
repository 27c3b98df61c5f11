//! Keeps up with the keys that an issuer publishes.
//!
//! One task does all the fetching. A caller who hangs up therefore cancels nothing, and any number of bad tokens
//! cost the issuer one request a second.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use bcs_model::json::ValueExt;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};

use super::client::IssuerClient;
use super::keys::PublicKey;

const REFRESH_INTERVAL: Duration = Duration::from_secs(300);
const MIN_FETCH_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Published {
    /// Empty where the issuer gives none.
    pub(super) id: String,
    pub(super) key: PublicKey,
}

#[derive(Default)]
struct Known {
    /// `None` until the issuer has answered once.
    keys: Option<Arc<[Published]>>,
    /// When the last fetch began that has since succeeded or failed.
    asked: Option<Instant>,
}

pub(super) struct KeySet {
    known: watch::Receiver<Known>,
    wanted: Arc<Notify>,
}

impl KeySet {
    /// Fetches in the background: an issuer that is down does not stop the gateway.
    pub(super) fn follow(issuer: String, client: IssuerClient) -> Self {
        let (sender, known) = watch::channel(Known::default());
        let wanted = Arc::new(Notify::new());
        let fetcher = Fetcher { issuer, client, keys_url: None, logged: BTreeSet::new() };
        tokio::spawn(fetcher.run(sender, wanted.clone()));
        Self { known, wanted }
    }

    /// `None` until the issuer has answered once.
    pub(super) fn current(&self) -> Option<Arc<[Published]>> {
        self.known.borrow().keys.clone()
    }

    /// Waits for a fetch that begins after this call, and so finds any key that has signed a token by now.
    pub(super) async fn refresh(&self) {
        let now = Instant::now();
        self.wanted.notify_one();
        // The sender lives as long as the process.
        let _ = self.known.clone().wait_for(|known| known.asked >= Some(now)).await;
    }
}

struct Fetcher {
    issuer: String,
    client: IssuerClient,
    keys_url: Option<String>,
    /// The problems that have been logged in this refresh interval.
    logged: BTreeSet<String>,
}

impl Fetcher {
    async fn run(mut self, known: watch::Sender<Known>, wanted: Arc<Notify>) {
        let mut discovered = Instant::now();
        loop {
            let asked = Instant::now();
            if asked.duration_since(discovered) >= REFRESH_INTERVAL {
                discovered = asked;
                self.keys_url = None;
                self.logged.clear();
            }
            let outcome = self.fetch().await;
            if let Err(error) = &outcome {
                self.log_once(format!(
                    "cannot fetch the OIDC issuer's keys: {error:#} (issuer {})",
                    self.issuer
                ));
            }
            known.send_modify(|known| {
                known.asked = Some(asked);
                if let Ok(keys) = outcome {
                    known.keys = Some(keys);
                }
            });
            sleep(MIN_FETCH_INTERVAL).await;
            let _ = timeout(REFRESH_INTERVAL, wanted.notified()).await;
        }
    }

    async fn fetch(&mut self) -> Result<Arc<[Published]>> {
        #[derive(Deserialize)]
        struct Document {
            keys: Vec<Value>,
        }
        // The URL is kept only while it works.
        let url = match self.keys_url.take() {
            Some(url) => url,
            None => self.discover().await?,
        };
        let document: Document = self.client.get(&url).await?;
        self.keys_url = Some(url);

        let mut keys = Vec::new();
        for jwk in document.keys {
            let id = jwk.str_at(&["kid"]).to_owned();
            match PublicKey::from_jwk(&jwk) {
                Ok(key) => keys.push(Published { id, key }),
                // A key that we cannot use must not hide the others.
                Err(error) => self.log_once(format!("cannot use the OIDC issuer's key {id:?}: {error:#}")),
            }
        }
        Ok(keys.into())
    }

    async fn discover(&self) -> Result<String> {
        #[derive(Deserialize)]
        struct Discovery {
            issuer: String,
            jwks_uri: String,
        }
        let url = format!("{}/.well-known/openid-configuration", self.issuer.trim_end_matches('/'));
        let discovery: Discovery = self.client.get(&url).await?;
        ensure!(
            discovery.issuer == self.issuer,
            "it calls itself {:?}, which --oidc-issuer-url or the issuers file must match exactly",
            discovery.issuer
        );
        Ok(discovery.jwks_uri)
    }

    /// A stranger can cause a fetch each second, but not a line in the log.
    fn log_once(&mut self, problem: String) {
        if !self.logged.contains(&problem) {
            tracing::error!("{problem}");
            self.logged.insert(problem);
        }
    }
}
