//! The `Authorization` header that a cluster is sent.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use http::HeaderValue;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::settings::{Credentials, SettingsError};

const REREAD_AFTER: Duration = Duration::from_secs(1);

pub(crate) enum Token {
    None,
    Fixed(HeaderValue),
    File { path: PathBuf, last_read: Mutex<Option<(Instant, HeaderValue)>> },
}

impl Token {
    pub(crate) fn new(credentials: &Credentials) -> Result<Self, SettingsError> {
        match (&credentials.token_file, credentials.token.as_str()) {
            (Some(path), _) => Ok(Self::File { path: path.clone(), last_read: Mutex::default() }),
            (None, "") => Ok(Self::None),
            (None, token) => bearer(token).map(Self::Fixed),
        }
    }

    pub(crate) async fn header(&self) -> io::Result<Option<HeaderValue>> {
        let (path, mut last_read) = match self {
            Self::None => return Ok(None),
            Self::Fixed(header) => return Ok(Some(header.clone())),
            Self::File { path, last_read } => (path, last_read.lock().await),
        };
        if last_read.as_ref().is_none_or(|(at, _)| at.elapsed() > REREAD_AFTER) {
            let header = bearer(&tokio::fs::read_to_string(path).await?).map_err(io::Error::other)?;
            *last_read = Some((Instant::now(), header));
        }
        Ok(last_read.as_ref().map(|(_, header)| header.clone()))
    }
}

fn bearer(token: &str) -> Result<HeaderValue, SettingsError> {
    let mut header =
        HeaderValue::try_from(format!("Bearer {}", token.trim())).map_err(|_| SettingsError::Token)?;
    header.set_sensitive(true);
    Ok(header)
}
