//! The objects that run an agent in a cluster. `deploy/agent-chart` makes the same ones.

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use bcs_model::codec;
use bcs_model::gateway::{AgentConfig, MAX_TOKEN_SECONDS, NewMetadata, Spec, TokenSpec};
use bcs_model::json::ValueExt;
use serde_json::{Value, json};
use url::{Host, Url};

use super::{NAMESPACE, account_objects};
use crate::api::{Gateway, WriteOptions};

pub(super) const NAME: &str = "bcs-agent";
/// The name under which `deploy/Dockerfile` is built, with this release's tag.
pub const DEFAULT_IMAGE: &str = concat!("bcs-gateway:", env!("CARGO_PKG_VERSION"));
const DEPLOYMENT: &str = include_str!("agent.yaml");

/// The Token with which a cluster's agents join.
pub struct Enrolment {
    /// The name of its object.
    pub name: String,
    /// The bearer token.
    pub token: String,
}

/// Issues a new enrolment for a cluster. Earlier ones go on working.
pub async fn enrol(gateway: &Gateway, id: &str) -> Result<Enrolment> {
    let spec = TokenSpec {
        user: format!("bcs:agent:{id}"),
        groups: Vec::new(),
        cluster: Some(id.to_owned()),
        agent: true,
        expiration_seconds: MAX_TOKEN_SECONDS,
    };
    let token = spec.manifest(NewMetadata::generated("agent-"));
    let issued = gateway
        .own()
        .objects(&TokenSpec::resource_info(), None)
        .create(&token, WriteOptions::default())
        .await?;
    let token = issued["status"]["token"].as_str().context("the answer holds no token")?.to_owned();
    Ok(Enrolment { name: issued.name().to_owned(), token })
}

/// Whether the URL means the caller's own machine, so that no Pod reaches a gateway there.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        other => other == Some(Host::Domain("localhost")),
    }
}

/// The objects to apply in the cluster. `enrolment` is the name of the Token in the settings.
pub fn manifests(config: &AgentConfig, enrolment: &str, image: &str) -> Result<Vec<Value>> {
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
