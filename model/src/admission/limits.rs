//! LimitRange: the default resources of a namespace's containers, and the bounds on them and on its claims.

use serde_json::Value;

use super::{Admitted, Cluster, aggregate};
use crate::builtin::Amount;
use crate::builtin::kinds::pod::sizing::{Amounts, amounts_in, of_pod};
use crate::builtin::kinds::pod::subresources::RESIZE;
use crate::field::MAX_ERRORS;
use crate::json::ValueExt;
use crate::resource::Part;
use crate::status::Qualified;

const LIMIT_RANGES: Qualified = Qualified { group: "", name: "limitranges" };

/// A LimitRange's limits of one type.
fn limits<'a>(range: &'a Value, ty: &'a str) -> impl Iterator<Item = &'a Value> {
    range.items_at(&["spec", "limits"]).iter().filter(move |limit| limit["type"] == ty)
}

pub(super) fn fill_defaults(cluster: &mut impl Cluster, pod: &mut Value) {
    for range in cluster.list(LIMIT_RANGES, Some(pod.namespace()), "") {
        let mut notes = Vec::new();
        for limit in limits(&range, "Container") {
            for (list, sort) in [("containers", "container"), ("initContainers", "init container")] {
                let Some(Value::Array(containers)) = pod.at_mut(&["spec", list]) else { continue };
                for container in containers {
                    for (defaults, side, word) in
                        [("defaultRequest", "requests", "request"), ("default", "limits", "limit")]
                    {
                        let filled = fill(container, side, &limit[defaults]);
                        if !filled.is_empty() {
                            notes.push(format!(
                                "{} {word} for {sort} {}",
                                filled.join(", "),
                                container.str_at(&["name"])
                            ));
                        }
                    }
                }
            }
        }
        if !notes.is_empty() {
            let note = format!("LimitRanger plugin set: {}", notes.join("; "));
            pod.set_at(&["metadata", "annotations", "kubernetes.io/limit-ranger"], note);
        }
    }
}

/// Returns the names of the resources that the container lacked.
fn fill<'a>(container: &mut Value, side: &str, defaults: &'a Value) -> Vec<&'a str> {
    let mut filled = Vec::new();
    for (name, amount) in defaults.as_object().into_iter().flatten() {
        if container["resources"][side].get(name).is_none() {
            container.set_at(&["resources", side, name], amount.clone());
            filled.push(name.as_str());
        }
    }
    filled
}

pub(super) fn check_pod(cluster: &mut impl Cluster, write: Admitted, pod: &Value) -> Result<(), String> {
    let is_new = write.old.is_none() && write.attributes.part == Part::Main;
    if !is_new && !write.attributes.part.is(&RESIZE) {
        return Ok(());
    }
    let spec = &pod["spec"];
    for range in cluster.list(LIMIT_RANGES, Some(pod.namespace()), "") {
        let mut problems = Vec::new();
        for limit in range.items_at(&["spec", "limits"]) {
            if limit["type"] == "Pod" {
                problems.extend(
                    Asked { requests: of_pod(spec, "requests"), limits: of_pod(spec, "limits") }
                        .problems(limit),
                );
            } else if limit["type"] == "Container" {
                let containers =
                    spec.items_at(&["containers"]).iter().chain(spec.items_at(&["initContainers"]));
                problems.extend(
                    containers.flat_map(|container| Asked::by(container).problems(limit)).take(MAX_ERRORS),
                );
            }
        }
        aggregate(problems)?;
    }
    Ok(())
}

pub(super) fn check_claim(cluster: &mut impl Cluster, write: Admitted, claim: &Value) -> Result<(), String> {
    // The last finalizer of a claim must be removable whatever the limits have become.
    if write.old.is_some_and(ValueExt::is_terminating) {
        return Ok(());
    }
    let asked =
        Asked { requests: amounts_in(&claim["spec"]["resources"]["requests"]), limits: Amounts::new() };
    for range in cluster.list(LIMIT_RANGES, Some(claim.namespace()), "") {
        aggregate(limits(&range, "PersistentVolumeClaim").flat_map(|limit| asked.problems(limit)).collect())?;
    }
    Ok(())
}

/// The resources of a container, a Pod or a claim.
struct Asked {
    requests: Amounts,
    limits: Amounts,
}

impl Asked {
    fn by(container: &Value) -> Self {
        let resources = &container["resources"];
        Self { requests: amounts_in(&resources["requests"]), limits: amounts_in(&resources["limits"]) }
    }

    fn problems(&self, limit: &Value) -> Vec<String> {
        let ty = limit.str_at(&["type"]);
        let mut problems = Vec::new();
        for (name, least) in amounts_in(&limit["min"]) {
            let problem = self.beyond(&name, ["request", "limit"], |amount| amount < least);
            problems
                .extend(problem.map(|problem| format!("minimum {name} usage per {ty} is {least}{problem}")));
        }
        // A claim has only requests.
        let sides = if ty == "PersistentVolumeClaim" { ["request", "limit"] } else { ["limit", "request"] };
        for (name, most) in amounts_in(&limit["max"]) {
            let problem = self.beyond(&name, sides, |amount| amount > most);
            problems
                .extend(problem.map(|problem| format!("maximum {name} usage per {ty} is {most}{problem}")));
        }
        for (name, most) in
            amounts_in(&limit["maxLimitRequestRatio"]).into_iter().filter(|_| ty != "PersistentVolumeClaim")
        {
            let problem = self.ratio_beyond(&name, most);
            problems.extend(problem.map(|problem| {
                format!("{name} max limit to request ratio per {ty} is {most}, but {problem}")
            }));
        }
        problems
    }

    fn stated(&self, side: &str, name: &str) -> Option<Amount> {
        if side == "request" { &self.requests } else { &self.limits }.get(name).copied()
    }

    /// The end of the message for an amount that is out of bounds. The first of `sides` must be stated.
    fn beyond(&self, name: &str, sides: [&str; 2], is_beyond: impl Fn(Amount) -> bool) -> Option<String> {
        if self.stated(sides[0], name).is_none() {
            return Some(format!(".  No {} is specified", sides[0]));
        }
        sides.iter().find_map(|side| {
            let amount = self.stated(side, name).filter(|amount| is_beyond(*amount))?;
            Some(format!(", but {side} is {amount}"))
        })
    }

    fn ratio_beyond(&self, name: &str, most: Amount) -> Option<String> {
        let stated =
            |side| self.stated(side, name).filter(|amount| !amount.is_zero()).map(Amount::approximate);
        match (stated("request"), stated("limit")) {
            (None, _) => Some("no request is specified or request is 0".into()),
            (_, None) => Some("no limit is specified or limit is 0".into()),
            (Some(request), Some(limit)) if limit / request > most.approximate() => {
                Some(format!("provided ratio is {:.6}", limit / request))
            }
            _ => None,
        }
    }
}
