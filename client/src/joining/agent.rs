//! The objects that run an agent in a cluster. `deploy/agent-chart` makes the same ones.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use bcs_model::codec;
use bcs_model::gateway::AgentConfig;
use bcs_model::json::ValueExt;
use serde_json::{Value, json};

use super::{NAMESPACE, account_objects};

pub(super) const NAME: &str = "bcs-agent";
/// The name under which `deploy/Dockerfile` is built, with this release's tag.
pub(crate) const DEFAULT_IMAGE: &str = concat!("bcs-gateway:", env!("CARGO_PKG_VERSION"));
const DEPLOYMENT: &str = include_str!("agent.yaml");

/// `enrolment` is the name of the Token in the settings.
pub(crate) fn manifests(config: &AgentConfig, enrolment: &str, image: &str) -> Result<Vec<Value>> {
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": NAME, "namespace": NAMESPACE, "labels": {"app.kubernetes.io/name": NAME}},
        "data": {"agent.yaml": BASE64_STANDARD.encode(codec::to_yaml(&json!(config)))},
    });
    let mut deployment = codec::yaml(DEPLOYMENT.as_bytes())?.value;
    let pod = &mut deployment["spec"]["template"];
    // A new enrolment replaces the Pods, so the end of the rollout tells that the earlier one is no longer in use.
    pod.set_at(&["metadata", "annotations", "gateway.bcs.io/enrolment"], enrolment);
    pod["spec"]["containers"][0]["image"] = json!(image);
    Ok(account_objects(NAME).into_iter().chain([secret, deployment]).collect())
}
