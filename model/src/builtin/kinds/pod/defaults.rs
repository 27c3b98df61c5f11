//! The defaults of a Pod and of everything in a pod template.

use serde_json::{Value, json};

use crate::builtin::defaults::{Defaults, fill, fill_text, items_mut};
use crate::json::ValueExt;

const FILE_MODE: u32 = 0o644;

pub(in crate::builtin::kinds) const DEFAULTS: Defaults = &[
    ("core.v1.ConfigMapVolumeSource", file_mode),
    ("core.v1.Container", container),
    ("core.v1.DownwardAPIVolumeSource", file_mode),
    ("core.v1.EphemeralContainer", container),
    ("core.v1.GRPCAction", |action| fill(action, &["service"], "")),
    ("core.v1.HTTPGetAction", |action| {
        fill(action, &["path"], "/");
        fill(action, &["scheme"], "HTTP");
    }),
    ("core.v1.HostPathVolumeSource", |source| fill(source, &["type"], "")),
    ("core.v1.ObjectFieldSelector", |selector| fill(selector, &["apiVersion"], "v1")),
    ("core.v1.Pod", pod),
    ("core.v1.PodSpec", spec),
    ("core.v1.PodStatus", status),
    ("core.v1.Probe", |probe| {
        fill(probe, &["timeoutSeconds"], 1);
        fill(probe, &["periodSeconds"], 10);
        fill(probe, &["successThreshold"], 1);
        fill(probe, &["failureThreshold"], 3);
    }),
    ("core.v1.ProjectedVolumeSource", file_mode),
    ("core.v1.SecretVolumeSource", file_mode),
    ("core.v1.ServiceAccountTokenProjection", |token| fill(token, &["expirationSeconds"], 3600)),
    ("core.v1.Volume", |volume| {
        if volume.make_object().keys().all(|field| field == "name") {
            volume.set_at(&["emptyDir"], json!({}));
        }
    }),
];

fn file_mode(source: &mut Value) {
    fill(source, &["defaultMode"], FILE_MODE);
}

fn container(container: &mut Value) {
    let policy = if follows_latest(container.str_at(&["image"])) { "Always" } else { "IfNotPresent" };
    fill(container, &["imagePullPolicy"], policy);
    fill(container, &["terminationMessagePath"], "/dev/termination-log");
    fill(container, &["terminationMessagePolicy"], "File");
    // Kubernetes drops `stopSignal`, whose feature gate is off by default, and then a lifecycle that is left empty.
    if container.remove_at(&["lifecycle", "stopSignal"]).is_some() && container["lifecycle"] == json!({}) {
        container.remove_at(&["lifecycle"]);
    }
}

/// Whether an image's tag is `latest`, as it is with neither a tag nor a digest. Kubernetes sees no tag in
/// a name that it cannot parse.
fn follows_latest(image: &str) -> bool {
    let (tagged, has_digest) = image.split_once('@').map_or((image, false), |(tagged, _)| (tagged, true));
    let last_part = tagged.rsplit('/').next().unwrap_or_default();
    let (name, tag) = last_part.split_once(':').map_or((last_part, None), |(name, tag)| (name, Some(tag)));
    let is_name = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"._-".contains(&byte);
    let is_well_formed =
        name.starts_with(|first: char| first.is_ascii_alphanumeric()) && !tagged.starts_with(['.', '/', '-']);
    is_well_formed && name.bytes().all(is_name) && tag.map_or(!has_digest, |tag| tag == "latest")
}

fn spec(spec: &mut Value) {
    fill(spec, &["dnsPolicy"], "ClusterFirst");
    fill(spec, &["restartPolicy"], "Always");
    fill(spec, &["schedulerName"], "default-scheduler");
    fill(spec, &["securityContext"], json!({}));
    fill(spec, &["terminationGracePeriodSeconds"], 30);
    // The older name for the field mirrors the newer one.
    if let Some(account) = spec.get("serviceAccountName").or(spec.get("serviceAccount")).cloned() {
        spec.set_at(&["serviceAccountName"], account.clone());
        spec.set_at(&["serviceAccount"], account);
    }
}

/// The defaults that apply to a Pod but not to a pod template.
fn pod(pod: &mut Value) {
    let Some(spec) = pod.get_mut("spec") else { return };
    fill(spec, &["enableServiceLinks"], true);
    if spec["terminationGracePeriodSeconds"].as_i64() < Some(0) {
        spec.set_at(&["terminationGracePeriodSeconds"], 1);
    }
    let host_network = spec["hostNetwork"] == true;
    for list in ["containers", "initContainers"] {
        for container in items_mut(spec, &[list]) {
            if let Some(Value::Object(limits)) = container.at(&["resources", "limits"]).cloned() {
                for (resource, limit) in limits {
                    fill(container, &["resources", "requests", &resource], limit);
                }
            }
            for port in items_mut(container, &["ports"]) {
                if let Some(number) = port.get("containerPort").cloned()
                    && host_network
                    && number != 0
                {
                    fill(port, &["hostPort"], number);
                }
            }
        }
    }
    super::sizing::default_requests(spec);
}

/// `podIP` is the first of `podIPs`, and wins when they disagree.
fn status(status: &mut Value) {
    let first = status["podIPs"][0].str_at(&["ip"]).to_owned();
    if !first.is_empty() {
        fill_text(status, &["podIP"], &first);
    }
    if let Some(address) = status.get("podIP").filter(|address| **address != first) {
        let addresses = json!([{ "ip": address }]);
        status.set_at(&["podIPs"], addresses);
    }
}
