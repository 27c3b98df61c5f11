//! A restored fleet or cluster does not widen a grant.

use std::collections::{BTreeMap, BTreeSet};

use bcs_mesos::restore::Found;
use bcs_model::json::ValueExt;
use bcs_model::selector::LabelSelector;
use bcs_store::{Comparison, Error};

use super::Sides;

const SELECTOR: &[&str] = &["spec", "selector"];
const LABELS: &[&str] = &["metadata", "labels"];
const SPEC: &[&str] = &["spec"];
const ENDPOINT: &[&str] = &["spec", "kubernetes"];

/// Where a cluster has left a fleet that grants name, the fleet keeps its current selector and the cluster its
/// current labels.
pub(super) fn keep_narrowed(
    comparison: &mut Comparison<'_>,
    granted_fleets: &BTreeSet<String>,
    mut fleets: Sides,
    mut clusters: Sides,
    report: &mut Vec<String>,
) -> Result<(), Error> {
    // Keeping one selector or set of labels can put a cluster into another fleet, so this goes on until none does.
    loop {
        let rejoining = rejoining(granted_fleets, &fleets, &clusters);
        let reported = report.len();
        for (fleet, id) in rejoining {
            let why = format!("cluster {id} stays out of fleet {fleet} and its grants");
            if keep_current(comparison, &mut fleets, &fleet, SELECTOR)? {
                report.push(format!("fleet/{fleet} keeps its current selector: {why}"));
            }
            if keep_current(comparison, &mut clusters, &id, LABELS)? {
                report.push(format!("cluster/{id} keeps its current labels: {why}"));
            }
        }
        if report.len() == reported {
            break;
        }
    }
    keep_connections(comparison, &mut clusters, report)
}

/// The gateway's way into a Kubernetes cluster is access too. It stays as it is now, or gone if the cluster is.
fn keep_connections(
    comparison: &mut Comparison<'_>,
    clusters: &mut Sides,
    report: &mut Vec<String>,
) -> Result<(), Error> {
    for (id, saved) in clusters.saved.clone() {
        let is_kubernetes = saved.object.at(ENDPOINT).is_some();
        match (is_kubernetes, clusters.current.get(&id)) {
            (true, Some(current)) if current.object.at(ENDPOINT).is_some() => {
                if keep_current(comparison, clusters, &id, SPEC)? {
                    report.push(format!(
                        "cluster/{id} keeps its current server, credentials and impersonation"
                    ));
                }
            }
            (true, _) => {
                saved.delete(comparison);
                report.push(format!("cluster/{id} stays removed: add it again to use it"));
            }
            (false, None) => {
                report.push(format!(
                    "cluster/{id} is back with its objects, and the grants on its fleets reach it"
                ));
            }
            (false, Some(_)) => {}
        }
    }
    Ok(())
}

/// Each fleet with each cluster that has left it, and that the restore would put back into it.
fn rejoining(granted_fleets: &BTreeSet<String>, fleets: &Sides, clusters: &Sides) -> Vec<(String, String)> {
    let mut pairs = Vec::new();
    for fleet in granted_fleets {
        let Some(restored_selector) = selector(&fleets.saved, fleet) else { continue };
        let Some(current_selector) = selector(&fleets.current, fleet) else { continue };
        for (id, restored) in &clusters.saved {
            if let Some(current) = clusters.current.get(id)
                && restored_selector.matches_object(&restored.object)
                && !current_selector.matches_object(&current.object)
            {
                pairs.push((fleet.clone(), id.clone()));
            }
        }
    }
    pairs
}

fn selector(fleets: &BTreeMap<String, Found>, name: &str) -> Option<LabelSelector> {
    LabelSelector::from_json(fleets.get(name)?.object.at(SELECTOR)?).ok()
}

/// Gives a restored object the current value of one field. Returns whether that changes it.
fn keep_current(
    comparison: &mut Comparison<'_>,
    sides: &mut Sides,
    name: &str,
    field: &[&str],
) -> Result<bool, Error> {
    let (Some(restored), Some(current)) = (sides.saved.get_mut(name), sides.current.get(name)) else {
        return Ok(false);
    };
    if restored.object.at(field) == current.object.at(field) {
        return Ok(false);
    }
    restored.object.put_at(field, current.object.at(field));
    restored.clone().put(comparison)?;
    Ok(true)
}
