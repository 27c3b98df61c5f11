//! Pod Security admission: a namespace's labels name the standard that its Pods must meet.

mod baseline;
mod restricted;
mod subject;

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use serde_json::Value;

use self::subject::{Pod, Violation};
use super::{Admitted, Cluster, Remarks, namespace_labels};
use crate::field::FieldError;
use crate::json::ValueExt;
use crate::status::{Qualified, Status};

const PREFIX: &str = "pod-security.kubernetes.io/";
const MODES: [&str; 3] = ["enforce", "audit", "warn"];
/// How many of a namespace's Pods are checked when its `enforce` label changes.
const MOST_PODS_CHECKED: usize = 3000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Privileged,
    Baseline,
    Restricted,
}

/// A level as one release of Kubernetes defined it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Standard {
    level: Level,
    /// The release's minor version, or `None` for the latest.
    minor: Option<u32>,
}

impl Display for Standard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let level = format!("{:?}", self.level).to_lowercase();
        match self.minor {
            Some(minor) => write!(f, "\"{level}:v1.{minor}\""),
            None => write!(f, "\"{level}:latest\""),
        }
    }
}

fn parse_level(text: &str) -> Option<Level> {
    match text {
        "privileged" => Some(Level::Privileged),
        "baseline" => Some(Level::Baseline),
        "restricted" => Some(Level::Restricted),
        _ => None,
    }
}

fn parse_minor(text: &str) -> Option<u32> {
    let digits = text.strip_prefix("v1.")?;
    digits.parse().ok().filter(|minor: &u32| minor.to_string() == digits)
}

impl Standard {
    /// The standard of one mode. A level that cannot be read enforces the strictest, so a typing error is safe.
    fn of(labels: &Value, mode: &str) -> Self {
        let label = |name: &str| labels[format!("{PREFIX}{name}")].as_str();
        let unreadable = if mode == "enforce" { Level::Restricted } else { Level::Privileged };
        let level = label(mode).map_or(Level::Privileged, |text| parse_level(text).unwrap_or(unreadable));
        let version = label(&format!("{mode}-version"));
        // Without a label of its own, `warn` follows `enforce`.
        if mode == "warn" && label(mode).is_none() && label("enforce").and_then(parse_level).is_some() {
            let enforced = Self::of(labels, "enforce");
            return Self { minor: version.map_or(enforced.minor, parse_minor), ..enforced };
        }
        Self { level, minor: version.and_then(parse_minor) }
    }

    /// `pod` may also be a pod template.
    fn violations(self, pod: &Value) -> Vec<Violation> {
        let pod = Pod { object: pod, minor: self.minor.unwrap_or(u32::MAX) };
        match self.level {
            Level::Privileged => Vec::new(),
            Level::Baseline => baseline::violations(&pod, false),
            Level::Restricted => {
                baseline::violations(&pod, true).into_iter().chain(restricted::violations(&pod)).collect()
            }
        }
    }

    /// Such as `PodSecurity "baseline:latest": privileged (…)`, if the Pod falls short.
    fn shortfall(self, pod: &Value) -> Option<String> {
        let violations = self.violations(pod);
        let listed: Vec<_> =
            violations.iter().map(|Violation { reason, detail }| format!("{reason} ({detail})")).collect();
        if listed.is_empty() { None } else { Some(format!("PodSecurity {self}: {}", listed.join(", "))) }
    }
}

pub(super) fn check_pod(
    cluster: &mut impl Cluster,
    write: Admitted,
    pod: &Value,
    remarks: Remarks,
) -> Result<(), String> {
    // A Pod that was admitted under another standard can still be labelled, scheduled and finalized.
    if write.old.is_some_and(|old| images(old).eq(images(pod))) {
        return Ok(());
    }
    let labels = namespace_labels(cluster, pod);
    let refusal = pod_security_refusal(&labels, pod);
    advise(&labels, pod, refusal.is_none(), remarks);
    refusal.map_or(Ok(()), Err)
}

/// Why a namespace with these labels refuses a new Pod, if it does.
pub fn pod_security_refusal(labels: &Value, pod: &Value) -> Option<String> {
    Standard::of(labels, "enforce").shortfall(pod).map(|shortfall| format!("violates {shortfall}"))
}

fn images(pod: &Value) -> impl Iterator<Item = &Value> {
    Pod { object: pod, minor: 0 }.containers().map(|container| &container["image"])
}

/// A workload is not refused for its template, but its writer is warned of what will happen to its Pods.
pub(super) fn advise_on_template(
    cluster: &mut impl Cluster,
    resource: Qualified,
    object: &Value,
    remarks: Remarks,
) {
    let path: &[&str] = match (resource.group, resource.name) {
        ("", "podtemplates") => &["template"],
        ("batch", "cronjobs") => &["spec", "jobTemplate", "spec", "template"],
        ("", "replicationcontrollers") | ("apps" | "batch", _) => &["spec", "template"],
        _ => return,
    };
    if let Some(template) = object.at(path) {
        advise(&namespace_labels(cluster, object), template, true, remarks);
    }
}

fn advise(labels: &Value, pod: &Value, warns: bool, remarks: Remarks) {
    if let Some(shortfall) = Standard::of(labels, "audit").shortfall(pod) {
        remarks
            .annotations
            .0
            .insert(format!("{PREFIX}audit-violations"), format!("would violate {shortfall}"));
    }
    if warns && let Some(shortfall) = Standard::of(labels, "warn").shortfall(pod) {
        remarks.warnings.push(format!("would violate {shortfall}"));
    }
}

/// Refuses labels that cannot be read, and warns of the Pods that a stricter standard would not have admitted.
pub(super) fn check_namespace(
    cluster: &mut impl Cluster,
    write: Admitted,
    namespace: &Value,
    remarks: Remarks,
) -> Result<(), Status> {
    let labels = &namespace["metadata"]["labels"];
    let old_labels = write.old.map(|old| &old["metadata"]["labels"]);
    let errors = label_errors(labels);
    if !errors.is_empty() && old_labels.is_none_or(|old| label_errors(old) != errors) {
        return Err(Status::invalid(write.attributes.info.kind(), namespace.name(), &errors));
    }
    let Some(before) = old_labels.map(|old| Standard::of(old, "enforce")) else { return Ok(()) };
    let now = Standard::of(labels, "enforce");
    if now.level == Level::Privileged || (now.minor == before.minor && now.level <= before.level) {
        return Ok(());
    }

    // The Pods that fall short for the same reasons share one warning, under the first one's name.
    let mut by_reasons: BTreeMap<String, (String, usize)> = BTreeMap::new();
    let mut checked = 0;
    for pod in cluster.sample(Qualified { group: "", name: "pods" }, namespace.name(), MOST_PODS_CHECKED) {
        checked += 1;
        let reasons: Vec<_> = now.violations(&pod).into_iter().map(|violation| violation.reason).collect();
        if !reasons.is_empty() {
            by_reasons.entry(reasons.join(", ")).or_insert_with(|| (pod.name().to_owned(), 0)).1 += 1;
        }
    }
    if checked == MOST_PODS_CHECKED {
        remarks.warnings.push(format!(
            "new PodSecurity enforce level only checked against the first {checked} existing pods"
        ));
    }
    if !by_reasons.is_empty() {
        let name = namespace.name();
        remarks.warnings.push(format!(
            "existing pods in namespace {name:?} violate the new PodSecurity enforce level {now}"
        ));
    }
    let mut lines = Vec::from_iter(by_reasons.into_iter().map(|(reasons, (first, count))| match count - 1 {
        0 => format!("{first}: {reasons}"),
        1 => format!("{first} (and 1 other pod): {reasons}"),
        others => format!("{first} (and {others} other pods): {reasons}"),
    }));
    lines.sort();
    remarks.warnings.extend(lines);
    Ok(())
}

fn label_errors(labels: &Value) -> Vec<FieldError> {
    let mut errors = Vec::new();
    let mut check = |name: String, is_valid: fn(&str) -> bool, why: &str| {
        if let Some(text) = labels[&name].as_str().filter(|text| !is_valid(text)) {
            errors.push(FieldError::invalid(format!("metadata.labels[{name}]"), text, why));
        }
    };
    for mode in MODES {
        check(
            format!("{PREFIX}{mode}"),
            |text| parse_level(text).is_some(),
            "must be one of privileged, baseline, restricted",
        );
        check(
            format!("{PREFIX}{mode}-version"),
            |text| text == "latest" || parse_minor(text).is_some(),
            r#"must be "latest" or "v1.x""#,
        );
    }
    errors
}
