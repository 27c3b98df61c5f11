//! Renews the token of the gateway's own account on a cluster, with that very token.

use bcs_model::gateway::{ACCOUNT_TOKEN_LIFETIME, AccountName, ClusterSpec, Credentials, Object, Spec};
use bcs_model::json::ValueExt;
use bcs_model::jwt;
use bcs_model::status::{Reason, Status};
use bcs_model::user::User;
use http::Method;
use jiff::Timestamp;
use serde_json::json;

use crate::registry::{Cluster, Records, Registry};

/// A token is renewed when one part in this many of its lifetime has passed, which leaves the rest for an outage.
const PARTS_OF_LIFETIME: i32 = 30;

pub(super) async fn renew_if_due(
    registry: &Registry,
    records: &Records,
    cluster: &Cluster,
) -> Result<(), Status> {
    let Some(Object { metadata, spec }) = records.get::<ClusterSpec>(&cluster.id.name) else { return Ok(()) };
    let Some(account) = spec.kubernetes.and_then(|endpoint| endpoint.service_account) else { return Ok(()) };
    let credentials = spec.credentials.unwrap_or_default();
    if !is_due(credentials.token.as_deref().unwrap_or_default(), &account, Timestamp::now()) {
        return Ok(());
    }

    let AccountName { namespace, name } = &account;
    let url = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token");
    let request = json!({"spec": {"expirationSeconds": ACCOUNT_TOKEN_LIFETIME.as_secs()}});
    let issued = cluster.driver.ask(Method::POST, &url, Some(&request)).await?;
    let token = issued.str_at(&["status", "token"]);
    if token.is_empty() {
        return Err(Status::new(Reason::InternalError, "the cluster's answer holds no token"));
    }

    // The version keeps this from replacing credentials that were given meanwhile, perhaps for another server.
    let credentials = Credentials { token: Some(token.to_owned()), ..credentials };
    let patch = json!({"metadata": {"resourceVersion": metadata.resource_version}, "spec": {"credentials": credentials}});
    match registry.driver().ask(Method::PATCH, &ClusterSpec::object_path(&metadata.name), Some(&patch)).await
    {
        Ok(_) => tracing::info!(cluster = metadata.name, "renewed the token of the gateway's account"),
        Err(status) if status.reason == Reason::Conflict => {}
        Err(status) => return Err(status),
    }
    Ok(())
}

/// Somebody else's token is never due. Renewing it would change who the gateway is on the cluster.
fn is_due(token: &str, account: &AccountName, now: Timestamp) -> bool {
    let claims = jwt::unverified_claims(token);
    let (Some(issued), Some(expires)) = (jwt::time(&claims, "iat"), jwt::time(&claims, "exp")) else {
        return false;
    };
    claims["sub"] == User::service_account(&account.namespace, &account.name).name
        && now.duration_since(issued) >= expires.duration_since(issued) / PARTS_OF_LIFETIME
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

    use super::*;

    #[test]
    fn only_the_accounts_own_token_is_renewed_and_after_a_day() {
        let claims =
            json!({"sub": "system:serviceaccount:a:b", "iat": 0, "exp": ACCOUNT_TOKEN_LIFETIME.as_secs()});
        let token = format!("e30.{}.x", BASE64_URL_SAFE_NO_PAD.encode(claims.to_string()));
        let is_due_for = |name: &str, hours: i64| {
            let account = AccountName { namespace: "a".into(), name: name.into() };
            is_due(&token, &account, Timestamp::from_second(hours * 3600).unwrap())
        };
        assert_eq!([is_due_for("b", 23), is_due_for("b", 24), is_due_for("c", 24)], [false, true, false]);
    }
}
