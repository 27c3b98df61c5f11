//! A restored grant gives no more than the current grants do.

use std::collections::{BTreeSet, HashMap};

use bcs_model::gateway::{GrantSpec, Parties};
use bcs_model::json::ValueExt;
use bcs_store::{Comparison, Error};
use serde::Deserialize;
use serde_json::json;

use super::Sides;
use crate::registry::describe::describe;

/// Narrows or drops each saved grant that gives more than the current ones. Returns the fleets that the restored
/// grants name.
pub(super) fn keep_revoked(
    comparison: &mut Comparison<'_>,
    Sides { saved, current }: Sides,
    report: &mut Vec<String>,
) -> Result<BTreeSet<String>, Error> {
    // Grants are compared by their parties and not by name, because one may have been revoked and given again.
    let mut current_by_parties: HashMap<Parties, Vec<GrantSpec>> = HashMap::new();
    for grant in current.values() {
        if let Ok(spec) = GrantSpec::deserialize(&grant.object["spec"]) {
            current_by_parties.entry(spec.parties()).or_default().push(spec);
        }
    }

    let mut fleets = BTreeSet::new();
    for (name, mut grant) in saved {
        let saved_spec = GrantSpec::deserialize(&grant.object["spec"]).ok();
        let allowed =
            saved_spec.as_ref().and_then(|spec| still_given(spec, current_by_parties.get(&spec.parties())?));
        let Some(allowed) = allowed else {
            report.push(format!("grant/{name} stays revoked: {}", describe(&grant.object)));
            grant.delete(comparison);
            continue;
        };
        if saved_spec.as_ref() != Some(&allowed) {
            report.push(format!("grant/{name} stays narrowed: {allowed}"));
            grant.object.set_at(&["spec"], json!(allowed));
            grant.put(comparison)?;
        }
        if let Some(fleet) = allowed.fleet {
            fleets.insert(fleet);
        }
    }
    Ok(fleets)
}

/// The part of a saved grant that the current grants of the same parties still give, if there is any.
fn still_given(saved: &GrantSpec, current: &[GrantSpec]) -> Option<GrantSpec> {
    let is_given_in = |namespace| {
        current.iter().any(|grant| {
            grant.role.includes(&saved.role) && grant.covers(namespace) && grant.end() >= saved.end()
        })
    };
    // Several current grants may give all of it between them.
    let is_given_whole = match &saved.namespaces {
        Some(namespaces) => namespaces.iter().all(|namespace| is_given_in(Some(namespace.as_str()))),
        None => is_given_in(None),
    };
    if is_given_whole {
        return Some(saved.clone());
    }
    current.iter().find_map(|grant| intersection(saved, grant))
}

/// The saved grant, cut down to what the current one also gives, if that is anything.
fn intersection(saved: &GrantSpec, current: &GrantSpec) -> Option<GrantSpec> {
    let mut common = saved.clone();
    if !current.role.includes(&saved.role) {
        if !saved.role.includes(&current.role) {
            return None;
        }
        common.role = current.role.clone();
    }
    if current.end() < saved.end() {
        common.expires = current.expires;
    }
    match &mut common.namespaces {
        Some(namespaces) => {
            // Either grant may have a pattern that covers the other's names.
            namespaces.retain(|namespace| current.covers(Some(namespace)));
            for namespace in current.namespaces.iter().flatten() {
                if saved.covers(Some(namespace)) && !namespaces.contains(namespace) {
                    namespaces.push(namespace.clone());
                }
            }
            if namespaces.is_empty() {
                return None;
            }
        }
        None => common.namespaces.clone_from(&current.namespaces),
    }
    Some(common)
}
