//! What a signed token must say, and whom it names. Each verdict is kube-apiserver's, unless a comment says not.

use anyhow::{Context, Result, bail, ensure};
use bcs_model::user::User;
use jiff::Timestamp;
use serde_json::Value;

use super::settings::Settings;

/// How far the issuer's clock may be ahead of ours.
const NOT_BEFORE_LEEWAY_SECONDS: i64 = 60;

/// What a good token says.
pub(in crate::identity) struct Identity {
    pub(in crate::identity) user: User,
    pub(in crate::identity) issued: Option<Timestamp>,
    /// In Unix seconds. `Authenticator::confirm` checks it on every request.
    pub(in crate::identity) expires: i64,
    /// Whether the issuer left the groups out, and says in `_claim_names` where to ask for them.
    pub(in crate::identity) lacks_groups: bool,
}

/// Google's tokens may name their issuer without its scheme.
pub(super) fn is_from(claims: &Value, issuer: &str) -> bool {
    claims["iss"] == issuer
        || (claims["iss"] == "accounts.google.com" && issuer == "https://accounts.google.com")
}

/// The error is for the token's bearer and the log. It shows none of the gateway's settings but claims' names.
pub(super) fn identity(claims: &Value, settings: &Settings) -> Result<Identity> {
    let audiences = strings(claims, "aud")?;
    ensure!(
        audiences.contains(&settings.audience.as_str()),
        "its audience is {audiences:?}, which does not include the gateway's {}",
        settings.name_of("audience")
    );
    ensure!(claims["sub"].is_string() || claims["sub"].is_null(), "its \"sub\" claim is not a string");
    let expires = seconds(claims, "exp")?.context("it has no \"exp\" claim")?;
    if let Some(start) = seconds(claims, "nbf")?
        && start > Timestamp::now().as_second() + NOT_BEFORE_LEEWAY_SECONDS
    {
        let start = Timestamp::from_second(start).unwrap_or(Timestamp::MAX);
        bail!("it is valid only from {start}; check the clocks of the issuer and the gateway");
    }
    for (name, required) in &settings.required_claims {
        let setting = || settings.name_of("required-claim");
        match claims.get(name) {
            Some(value) if value == required => {}
            Some(value) => {
                bail!("its {name:?} claim is {value}, and {} asks for another string", setting())
            }
            None => bail!("it has no {name:?} claim, which {} asks for", setting()),
        }
    }

    for (claim, source) in claims["_claim_names"].as_object().into_iter().flatten() {
        ensure!(
            source.as_str().is_some_and(|source| claims["_claim_sources"].get(source).is_some()),
            "the issuer left its {claim:?} claim out (_claim_names), and \"_claim_sources\" lacks the source {source}"
        );
    }

    let groups_claim = &settings.groups_claim;
    let groups = strings(claims, groups_claim)?.into_iter().filter(|group| !group.is_empty());
    let user = User {
        name: format!("{}:{}", settings.name, user_name(claims, settings)?),
        groups: groups.map(|group| format!("{}:{group}", settings.name)).collect(),
        ..User::default()
    };
    Ok(Identity {
        user,
        issued: seconds(claims, "iat")?.and_then(|seconds| Timestamp::from_second(seconds).ok()),
        expires,
        lacks_groups: claims.get(groups_claim).is_none()
            && claims["_claim_names"].get(groups_claim).is_some(),
    })
}

fn user_name<'a>(claims: &'a Value, settings: &Settings) -> Result<&'a str> {
    let claim = settings.username_claim.as_str();
    // kube-apiserver takes an empty name, which makes one user of all who have it.
    let Some(name) = claims[claim].as_str().filter(|name| !name.is_empty()) else {
        bail!(
            "it has no user's name in the {claim:?} claim, which {} names",
            settings.name_of("username-claim")
        );
    };
    if claim == "email"
        && let Some(verified) = claims.get("email_verified")
    {
        ensure!(verified == true, "its \"email_verified\" claim is {verified}, and must be true");
    }
    Ok(name)
}

/// A claim that holds one string or a list of them.
fn strings<'a>(claims: &'a Value, claim: &str) -> Result<Vec<&'a str>> {
    let values = match &claims[claim] {
        Value::Array(values) => values.as_slice(),
        one => std::slice::from_ref(one),
    };
    let strings: Option<_> = values.iter().filter(|value| !value.is_null()).map(Value::as_str).collect();
    strings.with_context(|| format!("its {claim:?} claim is neither a string nor a list of strings"))
}

/// A time, which some issuers write with a fraction or in quotes.
fn seconds(claims: &Value, claim: &str) -> Result<Option<i64>> {
    let number = match &claims[claim] {
        Value::Null => return Ok(None),
        Value::String(text) => serde_json::from_str(text).ok(),
        other => other.as_f64(),
    };
    let number: f64 = number.with_context(|| format!("its {claim:?} claim is not a number of seconds"))?;
    Ok(Some(number as i64))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_google_may_leave_out_its_scheme() {
        assert!(is_from(&json!({"iss": "accounts.google.com"}), "https://accounts.google.com"));
        assert!(!is_from(&json!({"iss": "accounts.google.com"}), "https://login.example.com"));
        assert!(!is_from(&json!({"iss": "login.example.com"}), "https://login.example.com"));
    }
}
