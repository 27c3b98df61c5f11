//! `token revoke`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bcs_model::json::ValueExt;
use jiff::Timestamp;
use serde_json::Value;

use crate::cli::console::Console;
use crate::error::found;
use crate::kinds::gateway_kind;
use crate::{Api, Error, Selection, WriteOptions};

/// Takes either a token's name or jti, or a user. `bearer` is the token that the command itself runs with.
pub(super) async fn run(
    api: &Api,
    bearer: &str,
    console: &Console,
    name: Option<String>,
    user: Option<String>,
) -> Result<()> {
    let is_meant = |token: &Value, holder: &Value| match &name {
        Some(name) => token["name"] == *name || token["uid"] == *name,
        None => holder.as_str() == user.as_deref(),
    };

    let token_kind = gateway_kind("Token");
    let tokens = api.objects(&token_kind, None);
    let mut meant = tokens.list(&Selection::default()).await?.items;
    meant.retain(|token| is_meant(&token["metadata"], &token["spec"]["user"]));
    let delegation_kind = gateway_kind("Delegation");
    let delegations = api.objects(&delegation_kind, None);
    let list_delegations = async || {
        let mut all = delegations.list(&Selection::default()).await?.items;
        all.retain(|delegation| is_meant(&delegation["spec"]["token"], &delegation["spec"]["user"]));
        Ok::<_, Error>(all)
    };

    // A valid token takes its delegations with it, so they are read first for the report.
    let mut known = list_delegations().await?;
    let revoke = async |token: &Value| {
        found(tokens.delete(token.name(), WriteOptions::default()).await)?;
        console.line(format_args!("token/{} revoked", token.name()));
        Ok::<_, Error>(())
    };
    // The token that this command runs with goes last, because nothing can be done after it.
    let own_uid = uid_of(bearer);
    let (own, others): (Vec<_>, Vec<_>) =
        meant.iter().partition(|token| Some(token.uid()) == own_uid.as_deref());
    for token in others {
        revoke(token).await?;
    }
    // The other tokens can ask for nothing more, so this list is complete.
    let remaining = list_delegations().await?;
    for delegation in remaining.iter().filter(|delegation| is_revocable(delegation)) {
        found(delegations.delete(delegation.name(), WriteOptions::default()).await)?;
    }
    known.extend(remaining.iter().cloned());
    let still_valid = kubernetes_tokens_left(api, &remaining).await;
    for token in own {
        revoke(token).await?;
        console.note(
            "that was the token in use; another administrator can make a new one, or `bcs-gateway recovery-token`",
        );
    }

    let mut ended = BTreeSet::new();
    for delegation in known.iter().filter(|delegation| is_revocable(delegation)) {
        let asker = delegation.str_at(&["spec", "user"]);
        ended.extend(valid_tokens(delegation).into_iter().map(|tokens| (tokens.account, asker)));
    }
    for (account, asker) in ended {
        console.line(format_args!("{account}: the tokens that came from {asker:?} are revoked"));
    }

    let user = user.as_deref().unwrap_or_default();
    ensure!(
        !user.starts_with("system:serviceaccount:"),
        "a service account's own tokens end only with it: delete the ServiceAccount and create it again"
    );
    if user.starts_with("oidc:") {
        console.warning(
            "the issuer's ID token works until it expires, can ask for more, and keeps what it has opened: \
             revoke the user's grants too",
        );
    }
    ensure!(!meant.is_empty() || !known.is_empty(), "no such token: see `bcs-client token list`");
    report_kubernetes_tokens(console, &still_valid)?;
    if meant.is_empty() && !known.iter().any(is_revocable) {
        console.note("none of these tokens works any more");
    }
    Ok(())
}

/// A token's `jti`, which is the uid of its object.
fn uid_of(bearer: &str) -> Option<String> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(bearer.split('.').nth(1)?).ok()?;
    let claims: Value = serde_json::from_slice(&claims).ok()?;
    claims["jti"].as_str().map(str::to_owned)
}

/// One account's tokens, as a delegation lists them.
struct Tokens<'a> {
    /// In words, with its cluster.
    account: String,
    until: Timestamp,
    /// `None` stands for the accounts that the delegation had no room for.
    entry: Option<&'a Value>,
}

fn is_revocable(delegation: &Value) -> bool {
    delegation["spec"]["driver"] == "mesos"
}

fn valid_tokens(delegation: &Value) -> Vec<Tokens<'_>> {
    let spec = &delegation["spec"];
    let cluster = spec.str_at(&["cluster", "name"]);
    let mut all = Vec::new();
    for entry in spec.items_at(&["accounts"]) {
        let namespace = entry.str_at(&["namespace"]);
        let name = entry.str_at(&["name"]);
        all.push(Tokens {
            account: format!("serviceaccount/{namespace}/{name} in cluster {cluster}"),
            until: entry.str_at(&["until"]).parse().unwrap_or(Timestamp::MAX),
            entry: Some(entry),
        });
    }
    if let Ok(until) = spec.str_at(&["unlistedUntil"]).parse() {
        let account = format!("further accounts in cluster {cluster} (see the audit log)");
        all.push(Tokens { account, until, entry: None });
    }
    all.retain(|tokens| tokens.until > Timestamp::now());
    all
}

/// The accounts whose tokens a Kubernetes cluster still accepts, each with the time until which it does.
async fn kubernetes_tokens_left(api: &Api, delegations: &[Value]) -> BTreeMap<String, Timestamp> {
    let mut left = BTreeMap::new();
    for delegation in delegations.iter().filter(|delegation| !is_revocable(delegation)) {
        for Tokens { account, until, entry } in valid_tokens(delegation) {
            if let Some(entry) = entry
                && is_deleted(api, &delegation["spec"]["cluster"], entry).await
            {
                continue;
            }
            let latest = left.entry(account).or_insert(until);
            *latest = until.max(*latest);
        }
    }
    left
}

fn report_kubernetes_tokens(console: &Console, left: &BTreeMap<String, Timestamp>) -> Result<()> {
    if left.is_empty() {
        return Ok(());
    }
    for (account, until) in left {
        console.note(format_args!("not revoked: tokens of {account} work until {until}"));
    }
    bail!(
        "a Kubernetes cluster issues its own tokens, which the gateway cannot end: delete each of these \
         ServiceAccounts and create it again, and any that it may ask tokens for; then run this again. \
         For a cluster that the gateway no longer has, delete its Delegations once that is done"
    )
}

/// Whether the account is known to be gone, or to be a later one of the same name.
async fn is_deleted(api: &Api, cluster: &Value, account: &Value) -> bool {
    let id = cluster.str_at(&["name"]);
    let registered = api.objects(&gateway_kind("Cluster"), None).get(id).await;
    if !registered.is_ok_and(|registered| cluster["uid"] == registered.uid()) {
        return false;
    }
    let path = [
        "api",
        "v1",
        "namespaces",
        account.str_at(&["namespace"]),
        "serviceaccounts",
        account.str_at(&["name"]),
    ];
    match found(api.gateway.cluster(id).get::<Value>(&path).await) {
        Ok(None) => true,
        Ok(Some(current)) => !["", current.uid()].contains(&account.str_at(&["uid"])),
        Err(_) => false,
    }
}
