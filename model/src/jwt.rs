//! What a JSON Web Token says of itself. Nothing here checks a signature, so none of it proves anything.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use serde_json::Value;

/// A token's claims, or null if it is no JWT.
pub fn unverified_claims(token: &str) -> Value {
    let read = || {
        let claims = BASE64_URL_SAFE_NO_PAD.decode(token.trim().split('.').nth(1)?).ok()?;
        serde_json::from_slice(&claims).ok()
    };
    read().unwrap_or_default()
}

/// The time in a claim such as `exp`.
pub fn time(claims: &Value, claim: &str) -> Option<Timestamp> {
    Timestamp::from_second(claims.get(claim)?.as_f64()? as i64).ok()
}
