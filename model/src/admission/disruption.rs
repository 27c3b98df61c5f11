//! Whether a Pod may be evicted. As in Kubernetes, that follows from the status of its PodDisruptionBudget, which
//! kube-controller-manager keeps.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::Cluster;
use crate::builtin::columns::is_true;
use crate::builtin::has_ended;
use crate::json::{self, ValueExt};
use crate::meta;
use crate::selector::LabelSelector;
use crate::status::{Qualified, Reason, Status};

/// PodDisruptionBudgets.
pub const BUDGETS: Qualified = Qualified { group: "policy", name: "poddisruptionbudgets" };
const MOST_UNCONFIRMED_EVICTIONS: usize = 2000;

/// Refuses an eviction that a budget does not allow. If it uses up part of one, returns that budget with its new status.
pub fn spend(cluster: &mut impl Cluster, pod: &Value, now: Timestamp) -> Result<Option<Value>, Status> {
    if pod.is_terminating() || pod["status"]["phase"] == "Pending" || has_ended(pod) {
        return Ok(None);
    }
    let covers = |budget: &Value| {
        let selector =
            budget.at(&["spec", "selector"]).and_then(|selector| LabelSelector::from_json(selector).ok());
        selector.is_some_and(|selector| selector.matches_object(pod))
    };
    let mut budgets = cluster.list(BUDGETS, Some(pod.namespace()), "").into_iter().filter(covers);
    let Some(mut budget) = budgets.next() else { return Ok(None) };
    if budgets.next().is_some() {
        let message = "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.";
        return Err(Status::new(Reason::Unknown, message));
    }

    let count = |field: &str| budget["status"][field].as_i64().unwrap_or_default();
    let (healthy, needed, allowed) =
        (count("currentHealthy"), count("desiredHealthy"), count("disruptionsAllowed"));
    let spares_unready =
        budget["spec"]["unhealthyPodEvictionPolicy"] == "AlwaysAllow" || (needed > 0 && healthy >= needed);
    if spares_unready && !is_true(pod, "Ready") {
        return Ok(None);
    }
    let name = budget.name();
    if Some(count("observedGeneration")) < budget["metadata"]["generation"].as_i64() {
        return Err(refusal(format!("The disruption budget {name} is still being processed by the server."))
            .retry_after(10));
    }
    if budget["status"]["disruptedPods"]
        .as_object()
        .is_some_and(|pods| pods.len() > MOST_UNCONFIRMED_EVICTIONS)
    {
        let why = "DisruptedPods map too big - too many evictions not confirmed by PDB controller";
        return Err(Status::forbidden(Qualified { name: "poddisruptionbudget", ..BUDGETS }, name, why));
    }
    if allowed <= 0 {
        return Err(refusal(format!(
            "The disruption budget {name} needs {needed} healthy pods and has {healthy} currently"
        )));
    }

    if allowed == 1 {
        let mut spent = json!({"type": "DisruptionAllowed", "status": "False", "reason": "InsufficientPods", "message": ""});
        spent.put_at(&["observedGeneration"], budget.at(&["status", "observedGeneration"]));
        meta::set_condition(&mut budget, spent, now);
    }
    budget.set_at(&["status", "disruptionsAllowed"], allowed - 1);
    budget.set_at(&["status", "disruptedPods", pod.name()], json::time(now));
    Ok(Some(budget))
}

fn refusal(cause: String) -> Status {
    Status::new(Reason::TooManyRequests, "Cannot evict pod as it would violate the pod's disruption budget.")
        .because("DisruptionBudget", "", cause)
}
