//! Keeps a restore from giving back access that has been taken away since the backup.
//!
//! Nothing records a revocation but the absence of its object. So the backup is compared with the database that it
//! replaces, and whatever the backup allows and the database does not stays revoked.

mod grants;
mod members;

use std::collections::{BTreeMap, HashMap};

use bcs_mesos::restore::{self as objects, Found, Revival};
use bcs_model::gateway::{
    ACCESS_ROLES, CLUSTERS, DELEGATIONS, Delegation, EVERY_CLUSTER, FLEETS, GRANTS, TOKENS, Token,
};
use bcs_model::json::ValueExt;
use bcs_model::rbac::Account;
use bcs_model::status::Qualified;
use bcs_store::{Comparison, Error, Side};
use jiff::Timestamp;
use serde::Deserialize;
use uuid::Uuid;

use super::describe::describe;
use super::reserved_id;

/// One kind's objects by name, as the backup saved them and as the database has them now.
struct Sides {
    saved: BTreeMap<String, Found>,
    current: BTreeMap<String, Found>,
}

impl Sides {
    async fn read(comparison: &mut Comparison<'_>, kind: Qualified<'_>) -> Result<Self, Error> {
        let saved = objects::list(comparison, Side::Backup, reserved_id().uid, kind).await?;
        let current = objects::list(comparison, Side::Database, reserved_id().uid, kind).await?;
        Ok(Self { saved, current })
    }

    /// Whether this very object is on both sides, and not just its name.
    fn is_on_both(&self, name: &str) -> bool {
        let Some(saved) = self.saved.get(name) else { return false };
        self.current.get(name).is_some_and(|current| current.object.uid() == saved.object.uid())
    }
}

/// Amends a restore, and returns a line for each thing that stays revoked. `None` means that the database cannot
/// know: it is empty, or another gateway's.
pub(crate) async fn keep_revocations(comparison: &mut Comparison<'_>) -> Result<Option<Vec<String>>, Error> {
    // A gateway's first start creates this fleet and nothing can delete it, so its uid identifies the gateway.
    let fleets = Sides::read(comparison, FLEETS).await?;
    if !fleets.is_on_both(EVERY_CLUSTER) {
        return Ok(None);
    }
    let clusters = Sides::read(comparison, CLUSTERS).await?;
    let tokens = Sides::read(comparison, TOKENS).await?;
    let delegations = Sides::read(comparison, DELEGATIONS).await?;
    let grants = Sides::read(comparison, GRANTS).await?;

    let mut report = Vec::new();
    keep_tokens_revoked(comparison, &tokens, &mut report)?;
    keep_delegations(comparison, &delegations, &mut report)?;
    let roles = Sides::read(comparison, ACCESS_ROLES).await?;
    keep_roles(comparison, &roles, &mut report)?;
    let granted_fleets = grants::keep_revoked(comparison, grants, &mut report)?;
    keep_account_tokens_ended(comparison, &clusters, &delegations, &mut report).await?;
    members::keep_narrowed(comparison, &granted_fleets, fleets, clusters, &mut report)?;
    Ok(Some(report))
}

/// Leaves out each saved token that the database no longer has.
fn keep_tokens_revoked(
    comparison: &mut Comparison<'_>,
    tokens: &Sides,
    report: &mut Vec<String>,
) -> Result<(), Error> {
    for (name, saved) in &tokens.saved {
        if tokens.is_on_both(name) {
            continue;
        }
        match tokens.current.get(name) {
            // The administrator's token is issued again under its name, and the kubeconfig holds the new one.
            Some(successor) => successor.clone().put(comparison)?,
            None => saved.clone().delete(comparison),
        }
        if Token::deserialize(&saved.object).is_ok_and(|token| token.expires() > Timestamp::now()) {
            report.push(format!("token/{name} stays revoked: {}", describe(&saved.object)));
        }
    }
    Ok(())
}

/// Keeps the current delegations in place of the saved ones. That allows nothing new, and the current ones also
/// list the tokens that were issued after the backup.
fn keep_delegations(
    comparison: &mut Comparison<'_>,
    delegations: &Sides,
    report: &mut Vec<String>,
) -> Result<(), Error> {
    for (name, saved) in &delegations.saved {
        if !delegations.current.contains_key(name) {
            saved.clone().delete(comparison);
        }
        let would_work = Delegation::deserialize(&saved.object)
            .is_ok_and(|Delegation { spec, .. }| spec.is_revocable() && spec.until > Timestamp::now());
        if would_work && !delegations.is_on_both(name) {
            report.push(format!("delegation/{name} stays revoked: {}", describe(&saved.object)));
        }
    }
    for (name, current) in &delegations.current {
        if delegations.saved.get(name).is_none_or(|saved| saved.object != current.object) {
            current.clone().put(comparison)?;
        }
    }
    Ok(())
}

/// Keeps each AccessRole's current rules, which may be narrower than the saved ones. A deleted role may come back,
/// since its grants went with it and stay revoked.
fn keep_roles(comparison: &mut Comparison<'_>, roles: &Sides, report: &mut Vec<String>) -> Result<(), Error> {
    for (name, saved) in &roles.saved {
        if let Some(current) = roles.current.get(name)
            && current.object["spec"] != saved.object["spec"]
        {
            current.clone().put(comparison)?;
            report.push(format!("accessrole/{name} keeps its current rules"));
        }
    }
    Ok(())
}

/// Ends the tokens of each service account to which the restore would give something back.
async fn keep_account_tokens_ended(
    comparison: &mut Comparison<'_>,
    clusters: &Sides,
    delegations: &Sides,
    report: &mut Vec<String>,
) -> Result<(), Error> {
    let mut bound = bound_accounts(delegations);
    for (id, Found { object, .. }) in &clusters.saved {
        let Ok(uid) = object.uid().parse() else { continue };
        let bound = bound.remove(&uid).unwrap_or_default();
        for (account, revival) in objects::end_revived_tokens(comparison, uid, &bound).await? {
            let cause = match revival {
                Revival::Account => "it had been deleted or replaced",
                Revival::BoundObject => "an object that a token is bound to had been deleted",
                Revival::Rights => "its roles and bindings give back rights that it had lost",
            };
            report.push(format!(
                "serviceaccount/{account} in cluster {id} is restored without its tokens, because {cause}"
            ));
        }
    }
    Ok(())
}

/// The accounts that have valid tokens with a bound object, by their cluster's uid.
fn bound_accounts(delegations: &Sides) -> HashMap<Uuid, Vec<Account>> {
    let mut bound = HashMap::<_, Vec<_>>::new();
    for found in delegations.current.values() {
        let Ok(Delegation { spec, .. }) = Delegation::deserialize(&found.object) else { continue };
        for account in spec.accounts {
            if account.bound_to.is_some() && account.until > Timestamp::now() {
                bound.entry(spec.cluster.uid).or_default().push(Account {
                    cluster: spec.cluster.uid.to_string(),
                    namespace: account.namespace,
                    name: account.name,
                    uid: account.uid,
                    bound: account.bound_to,
                });
            }
        }
    }
    bound
}
