//! A restored grant gives no more than the current grants do.

use std::collections::{BTreeSet, HashMap};

use bcs_model::json::ValueExt;
use bcs_store::{Comparison, Error};
use serde::Deserialize;
use serde_json::Value;

use super::Sides;
use crate::registry::describe;
use crate::registry::kinds::GrantSpec;

/// Returns the fleets that restored grants name.
pub(super) fn keep_revoked(
    comparison: &mut Comparison<'_>,
    Sides { saved, current }: Sides,
    report: &mut Vec<String>,
) -> Result<BTreeSet<String>, Error> {
    let mut held = HashMap::<_, Vec<_>>::new();
    for grant in current.values() {
        held.entry(parties(&grant.object)).or_default().push(&grant.object);
    }
    let mut fleets = BTreeSet::new();
    for (name, mut grant) in saved {
        // The name does not matter: a grant may have been revoked and given again.
        let alike = held.get(&parties(&grant.object)).map(Vec::as_slice).unwrap_or_default();
        let fleet = grant.object["spec"]["fleet"].as_str().map(str::to_owned);
        if is_still_given(&grant.object, alike) {
            fleets.extend(fleet);
        } else if let Some(spec) = alike.iter().find_map(|other| common_spec(&grant.object, other)) {
            grant.object.set_at(&["spec"], spec);
            report.push(format!("grant/{name} stays narrowed: {}", describe(&grant.object)));
            grant.put(comparison)?;
            fleets.extend(fleet);
        } else {
            report.push(format!("grant/{name} stays revoked: {}", describe(&grant.object)));
            grant.delete(comparison);
        }
    }
    Ok(fleets)
}

/// Whether the current grants, between them, give all that a saved one does.
fn is_still_given(saved: &Value, current: &[&Value]) -> bool {
    let Ok(saved) = GrantSpec::deserialize(&saved["spec"]) else { return false };
    let current = Vec::from_iter(current.iter().flat_map(|grant| GrantSpec::deserialize(&grant["spec"])));
    let is_given_in =
        |namespace| current.iter().any(|grant| grant.role >= saved.role && grant.covers(namespace));
    if saved.covers(None) {
        return is_given_in(None);
    }
    saved.namespaces().iter().all(|namespace| is_given_in(Some(namespace)))
}

/// To whom a grant is given, and on what.
fn parties(grant: &Value) -> [String; 4] {
    let field = |name| grant.str_at(&["spec", name]).to_owned();
    [field("user"), field("group"), field("cluster").to_ascii_lowercase(), field("fleet")]
}

/// The spec of `saved`, cut down to what `current` also gives, if that is anything.
fn common_spec(saved: &Value, current: &Value) -> Option<Value> {
    let mut spec = saved["spec"].clone();
    let before = GrantSpec::deserialize(&spec).ok()?;
    let now = GrantSpec::deserialize(&current["spec"]).ok()?;
    if now.role < before.role {
        spec.put_at(&["role"], current.at(&["spec", "role"]));
    }
    if before.covers(None) {
        spec.put_at(&["namespaces"], current.at(&["spec", "namespaces"]));
        return Some(spec);
    }
    let mut namespaces = before.namespaces().to_vec();
    namespaces.retain(|namespace| now.covers(Some(namespace)));
    if namespaces.is_empty() {
        return None;
    }
    spec.set_at(&["namespaces"], namespaces);
    Some(spec)
}
