//! `token revoke`.
//!
//! A token may have been used to ask for service accounts' tokens, which its Delegations record. The gateway ends
//! those of Mesos-style clusters. Those of Kubernetes clusters go on working, and the command says which they are.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use bcs_model::gateway::{
    ClusterSpec, DelegatedAccount, Delegation, DelegationSpec, Reference, Spec, Token, TokenSpec, issuer_in,
};
use bcs_model::json::ValueExt;
use bcs_model::jwt;
use jiff::Timestamp;
use serde_json::Value;

use crate::api::{Api, WriteOptions};
use crate::cli::console::Console;
use crate::error::{Error, found};

/// Which tokens to revoke.
pub(super) enum Which {
    /// The token with this name or `jti`.
    Named(String),
    /// Every token of this user.
    OfUser(String),
}

impl Which {
    /// `token` is `None` for a token that has no object, such as an OpenID Connect issuer's.
    fn selects(&self, token: Option<&Reference>, holder: &str) -> bool {
        match self {
            Self::Named(name) => {
                token.is_some_and(|token| token.name == *name || token.uid.to_string() == *name)
            }
            Self::OfUser(user) => holder == user,
        }
    }

    async fn tokens(&self, api: &Api) -> Result<Vec<Token>, Error> {
        let mut tokens = api.list_own::<TokenSpec>().await?;
        tokens.retain(|token| self.selects(Some(&Reference::from(&token.metadata)), &token.spec.user));
        Ok(tokens)
    }

    async fn delegations(&self, api: &Api) -> Result<Vec<Delegation>, Error> {
        let mut delegations = api.list_own::<DelegationSpec>().await?;
        delegations.retain(|Delegation { spec, .. }| self.selects(spec.token.as_ref(), &spec.user));
        Ok(delegations)
    }
}

/// `bearer` is the token that the command itself runs with.
pub(super) async fn run(api: &Api, bearer: &str, console: &Console, which: &Which) -> Result<()> {
    let tokens = which.tokens(api).await?;
    // Deleting a valid token deletes its delegations too, so they are read first, for the report.
    let mut delegations = which.delegations(api).await?;

    // The token that this command runs with is revoked last, because no request can be made after that.
    let claims = jwt::unverified_claims(bearer);
    let (own, others): (Vec<_>, Vec<_>) =
        tokens.iter().partition(|token| claims["jti"] == token.metadata.uid.to_string());
    for token in others {
        revoke(api, console, token).await?;
    }

    // The revoked tokens can no longer lead to new delegations, so this second list misses none.
    let remaining = which.delegations(api).await?;
    for delegation in remaining.iter().filter(|delegation| delegation.spec.is_revocable()) {
        delete::<DelegationSpec>(api, &delegation.metadata.name).await?;
    }
    let still_valid = kubernetes_tokens_left(api, &remaining).await;
    delegations.extend(remaining);

    for token in own {
        revoke(api, console, token).await?;
        console.note(
            "that was the token in use; another administrator can make a new one, or `bcs-gateway recovery-token`",
        );
    }

    // Say what has ended, and what the gateway could not end.
    report_ended_tokens(console, &delegations);
    if let Which::OfUser(user) = which {
        report_tokens_without_object(console, user)?;
    }
    ensure!(!tokens.is_empty() || !delegations.is_empty(), "no such token: see `bcs-client token list`");
    report_kubernetes_tokens(console, &still_valid)?;
    if tokens.is_empty() && !delegations.iter().any(|delegation| delegation.spec.is_revocable()) {
        console.note("none of these tokens works any more");
    }
    Ok(())
}

async fn revoke(api: &Api, console: &Console, token: &Token) -> Result<(), Error> {
    let name = &token.metadata.name;
    delete::<TokenSpec>(api, name).await?;
    console.line(format_args!("token/{name} revoked"));
    Ok(())
}

/// Succeeds also if the object is gone already.
async fn delete<S: Spec>(api: &Api, name: &str) -> Result<(), Error> {
    found(api.objects(&S::resource_info(), None).delete(name, WriteOptions::default()).await)?;
    Ok(())
}

/// One service account's tokens, as a delegation lists them.
struct AccountTokens<'a> {
    /// The account and its cluster, in words.
    description: String,
    until: Timestamp,
    /// `None` stands for all the accounts that the delegation had no room for.
    account: Option<&'a DelegatedAccount>,
}

fn unexpired_tokens(delegation: &DelegationSpec) -> Vec<AccountTokens<'_>> {
    let cluster = &delegation.cluster.name;
    let mut all = Vec::new();
    for account in &delegation.accounts {
        let description =
            format!("serviceaccount/{}/{} in cluster {cluster}", account.namespace, account.name);
        all.push(AccountTokens { description, until: account.until, account: Some(account) });
    }
    if let Some(until) = delegation.unlisted_until {
        let description = format!("further accounts in cluster {cluster} (see the audit log)");
        all.push(AccountTokens { description, until, account: None });
    }
    all.retain(|tokens| tokens.until > Timestamp::now());
    all
}

/// The accounts whose tokens a Kubernetes cluster still accepts, each with the time until which it does.
async fn kubernetes_tokens_left(api: &Api, delegations: &[Delegation]) -> BTreeMap<String, Timestamp> {
    let mut left = BTreeMap::new();
    for delegation in delegations.iter().filter(|delegation| !delegation.spec.is_revocable()) {
        for AccountTokens { description, until, account } in unexpired_tokens(&delegation.spec) {
            if let Some(account) = account
                && is_deleted(api, &delegation.spec.cluster, account).await
            {
                continue;
            }
            let latest = left.entry(description).or_insert(until);
            *latest = until.max(*latest);
        }
    }
    left
}

/// Whether the account is known to be gone, or to have been replaced by a later one of the same name.
async fn is_deleted(api: &Api, cluster: &Reference, account: &DelegatedAccount) -> bool {
    // A cluster that was registered under the same id later knows nothing about this account.
    let registered = api.objects(&ClusterSpec::resource_info(), None).get(&cluster.name).await;
    if !registered.is_ok_and(|registered| registered.uid() == cluster.uid.to_string()) {
        return false;
    }
    let path = ["api", "v1", "namespaces", &account.namespace, "serviceaccounts", &account.name];
    match found(api.gateway.cluster(&cluster.name).get::<Value>(&path).await) {
        Ok(None) => true,
        Ok(Some(current)) => !account.uid.is_empty() && account.uid != current.uid(),
        Err(_) => false,
    }
}

fn report_ended_tokens(console: &Console, delegations: &[Delegation]) {
    let mut ended = BTreeSet::new();
    for delegation in delegations.iter().filter(|delegation| delegation.spec.is_revocable()) {
        for tokens in unexpired_tokens(&delegation.spec) {
            ended.insert((tokens.description, &delegation.spec.user));
        }
    }
    for (account, user) in ended {
        console.line(format_args!("{account}: the tokens that came from {user:?} are revoked"));
    }
}

/// The tokens of service accounts and of an issuer's users have no Token object that could be deleted.
fn report_tokens_without_object(console: &Console, user: &str) -> Result<()> {
    ensure!(
        !user.starts_with("system:serviceaccount:"),
        "a service account's own tokens end only with it: delete the ServiceAccount and create it again"
    );
    if issuer_in(user).is_some() {
        console.warning(
            "the issuer's ID token works until it expires, can ask for more, and keeps what it has opened: \
             revoke the user's grants too",
        );
    }
    Ok(())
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
