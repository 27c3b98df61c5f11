//! What the restricted standard asks beyond the baseline.

use serde_json::Value;

use super::baseline;
use super::subject::{Names, Pod, Violation, failed};
use crate::json::ValueExt;

const ALLOWED_VOLUMES: [&str; 9] = [
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "image",
    "persistentVolumeClaim",
    "projected",
    "secret",
];

pub(super) fn violations(pod: &Pod) -> Vec<Violation> {
    let pod = *pod;
    let is_windows = pod.minor >= 25 && pod.spec()["os"]["name"] == "windows";
    let on_linux = |since: u32, detail: Option<String>| detail.filter(|_| pod.minor >= since && !is_windows);
    let escalating =
        pod.containers_where(|container| container["securityContext"]["allowPrivilegeEscalation"] != false);
    let as_root = pod.contexts_where(|context| context["runAsUser"] == 0).filter(|_| pod.minor >= 23);
    failed([
        (
            "allowPrivilegeEscalation != false",
            on_linux(
                8,
                escalating
                    .phrase()
                    .map(|who| format!("{who} must set securityContext.allowPrivilegeEscalation=false")),
            ),
        ),
        ("unrestricted capabilities", on_linux(22, capabilities(pod))),
        ("restricted volume types", volumes(pod)),
        ("runAsNonRoot != true", non_root(pod)),
        ("runAsUser=0", as_root.map(|who| format!("{who} must not set runAsUser=0"))),
        ("seccompProfile", on_linux(19, seccomp(pod))),
    ])
}

fn capabilities(pod: Pod) -> Option<String> {
    let keeping = pod.containers_where(|container| {
        !container.items_at(&["securityContext", "capabilities", "drop"]).iter().any(|name| name == "ALL")
    });
    let not_dropped =
        keeping.phrase().map(|who| format!(r#"{who} must set securityContext.capabilities.drop=["ALL"]"#));
    not_dropped
        .into_iter()
        .chain(pod.capabilities_beyond(&["NET_BIND_SERVICE"]))
        .reduce(|first, second| format!("{first}; {second}"))
}

fn volumes(pod: Pod) -> Option<String> {
    let restricted_source = |volume: &Value| {
        let source =
            volume.as_object()?.keys().find(|field| *field != "name").map_or("unknown", String::as_str);
        if ALLOWED_VOLUMES.contains(&source) { None } else { Some(format!("\"{source}\"")) }
    };
    let all = pod.spec().items_at(&["volumes"]);
    let names = Names::of("volume", all.iter().filter(|volume| restricted_source(volume).is_some()));
    names.using("restricted volume type", &all.iter().filter_map(restricted_source).collect())
}

/// The containers that leave a setting to the Pod, if the Pod lacks it too.
fn lacking(pod: Pod, setting: &str) -> Option<String> {
    if pod.spec()["securityContext"].get(setting).is_some() {
        return None;
    }
    pod.containers_where(|container| container["securityContext"].get(setting).is_none()).phrase()
}

fn non_root(pod: Pod) -> Option<String> {
    match pod.contexts_where(|context| context["runAsNonRoot"] == false) {
        Some(who) => Some(format!("{who} must not set securityContext.runAsNonRoot=false")),
        None => Some(format!(
            "pod or {} must set securityContext.runAsNonRoot=true",
            lacking(pod, "runAsNonRoot")?
        )),
    }
}

fn seccomp(pod: Pod) -> Option<String> {
    let unset = lacking(pod, "seccompProfile");
    let demand = |who| {
        format!(
            r#"pod or {who} must set securityContext.seccompProfile.type to "RuntimeDefault" or "Localhost""#
        )
    };
    baseline::seccomp(pod).or(unset.map(demand))
}
