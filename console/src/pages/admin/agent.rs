//! Enrolling a cluster's agents, and what to install there.

use bcs_client::Error;
use bcs_client::joining::agent::{DEFAULT_IMAGE, Enrolment, enrol, is_loopback, manifests};
use bcs_model::codec;
use bcs_model::gateway::{AgentConfig, ClusterSpec};
use bcs_model::status::Status;
use maud::html;
use serde_json::json;
use url::Url;

use super::{get, link, subpage};
use crate::failure::bad_input;
use crate::html::{Tone, health, input, notice};
use crate::registered::Registered;
use crate::response::download;
use crate::visit::{Reply, Visit};

const MANIFESTS_FILE: &str = "bcs-agent.yaml";
const CONFIG_FILE: &str = "agent.yaml";

pub(super) async fn install(visit: &Visit, id: &str) -> Result<Reply, Error> {
    let cluster = Registered::new(&get::<ClusterSpec, _>(visit, id).await?);
    if visit.head.is_post() {
        return enrol_and_download(visit, cluster.id()).await;
    }
    let url = visit.head.gateway_url()?;
    let body = html! {
        ol.steps {
            li {
                h3 { "Download what to install" }
                form.panel method="post" action=(visit.head.link()) data-native {
                    (visit.form_token())
                    (input("The gateway's URL, as the cluster reaches it", "url", visit.gateway.own().url(), ""))
                    @if is_loopback(&url) { (notice(Tone::Warning, "No Pod reaches the gateway at this address. Give the one that the cluster can use.")) }
                    (input("The gateway's image, where the cluster can pull it", "image", DEFAULT_IMAGE, ""))
                    p.muted { "Each download holds a new token for the agents, which you can revoke under Tokens." }
                    div.actions {
                        button.primary name="output" value="manifests" { "Download the manifests" }
                        button name="output" value="config" title="For the Helm chart, or for bcs-gateway agent --config" { "Only the settings" }
                    }
                }
            }
            li {
                h3 { "Apply it, with your own context for that cluster" }
                pre.value { "kubectl --context CONTEXT apply -f " (MANIFESTS_FILE) }
            }
            li {
                @if cluster.has_agents() { h3 { "Wait for an agent to connect" } }
                @else {
                    h3 { "Switch the cluster over" }
                    p { "Choose agents in " a href=(link::<ClusterSpec>().join(id)) { "its settings" } ". That is refused until one has connected." }
                }
                p #live { (health(&cluster.status)) " " @if cluster.outage().is_none() { a href=(cluster.place().link()) { "Browse it" } } }
            }
        }
    };
    let page =
        subpage::<ClusterSpec>("Install an agent", body).below(cluster.id(), link::<ClusterSpec>().join(id));
    Ok(page.updated_regularly().into())
}

async fn enrol_and_download(visit: &Visit, id: &str) -> Result<Reply, Error> {
    let form = &visit.form;
    let url = Url::parse(form.get("url")).ok().filter(|url| url.scheme() == "https");
    let url = url.ok_or_else(|| Status::bad_request("the gateway's URL must start with https://"))?;
    let certificate_authority_data = visit.host.authority()?;
    let Enrolment { name, token } = enrol(&visit.gateway, id).await.map_err(bad_input)?;
    let gateway = url.as_str().trim_end_matches('/').to_owned();
    let config =
        AgentConfig { gateway, certificate_authority_data, proxy_url: None, cluster: id.into(), token };
    if form.get("output") == "config" {
        return Ok(Reply::Other(download(CONFIG_FILE, codec::to_yaml(&json!(config)))));
    }
    let objects =
        manifests(&config, &name, form.given("image").unwrap_or(DEFAULT_IMAGE)).map_err(bad_input)?;
    Ok(Reply::Other(download(
        MANIFESTS_FILE,
        Vec::from_iter(objects.iter().map(codec::to_yaml)).join("---\n"),
    )))
}
