//! The console's cookies.
//!
//! Their prefix `__Host-` keeps a sibling domain from setting them, and makes browsers send them to every path of the
//! gateway. The API never reads them, and [`remove_cookies`] keeps them from clusters and workloads.

use axum::response::Response;
use http::HeaderMap;
use http::header::{COOKIE, HeaderValue, SET_COOKIE};
use jiff::SignedDuration;

const PREFIX: &str = "__Host-bcs-";

/// One of the console's cookies, by its name after the prefix.
#[derive(Clone, Copy)]
pub(crate) struct Cookie(pub(crate) &'static str);

impl Cookie {
    pub(crate) fn read(self, headers: &HeaderMap) -> Option<&str> {
        pairs(headers).find_map(|pair| {
            str::from_utf8(pair).ok()?.strip_prefix(PREFIX)?.strip_prefix(self.0)?.strip_prefix('=')
        })
    }

    /// `Lax` lets a link from a chat, and the way back from an issuer, arrive with the cookie.
    pub(crate) fn set(self, mut response: Response, value: &str, lifetime: SignedDuration) -> Response {
        let seconds = lifetime.as_secs();
        let cookie =
            format!("{PREFIX}{}={value}; Max-Age={seconds}; Path=/; Secure; HttpOnly; SameSite=Lax", self.0);
        if let Ok(cookie) = HeaderValue::try_from(cookie) {
            response.headers_mut().append(SET_COOKIE, cookie);
        }
        response
    }

    pub(crate) fn clear(self, response: Response) -> Response {
        self.set(response, "", SignedDuration::ZERO)
    }
}

/// Takes the console's cookies out of a request that is not for the console, and leaves any others.
pub fn remove_cookies(headers: &mut HeaderMap) {
    let is_own = |pair: &&[u8]| pair.starts_with(PREFIX.as_bytes());
    if !pairs(headers).any(|pair| is_own(&pair)) {
        return;
    }
    let others = Vec::from_iter(pairs(headers).filter(|pair| !is_own(pair))).join(&b"; "[..]);
    headers.remove(COOKIE);
    if !others.is_empty()
        && let Ok(others) = HeaderValue::from_bytes(&others)
    {
        headers.insert(COOKIE, others);
    }
}

/// Each `name=value` that the browser has sent.
fn pairs(headers: &HeaderMap) -> impl Iterator<Item = &[u8]> {
    let headers = headers.get_all(COOKIE).iter();
    headers.flat_map(|header| header.as_bytes().split(|byte| *byte == b';')).map(<[u8]>::trim_ascii)
}
