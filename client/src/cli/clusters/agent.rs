//! `cluster agent`.

use anyhow::{Result, anyhow};
use bcs_model::gateway::AgentConfig;
use bcs_net::Proxy;
use clap::{Args, ValueEnum};
use serde_json::json;

use crate::api::Api;
use crate::cli::Session;
use crate::joining::agent::{DEFAULT_IMAGE, Enrolment, enrol, is_loopback, manifests};
use crate::manifest::Format;
use crate::settings::Settings;

#[derive(Args)]
pub(in crate::cli) struct Enrol {
    /// The cluster's id
    id: String,
    /// What to print
    #[arg(short, long, default_value = "manifests", ignore_case = true)]
    output: Output,
    /// The gateway's image, where the cluster can pull it
    #[arg(long)]
    image: Option<String>,
    /// The gateway's URL as the cluster reaches it [default: the one in use here]
    #[arg(long, value_name = "URL")]
    gateway_url: Option<String>,
    /// A proxy through which the cluster reaches the gateway
    #[arg(long, value_name = "URL")]
    proxy_url: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Output {
    /// All the objects that run two agents, for kubectl apply
    Manifests,
    /// The agent's settings alone, for the Helm chart or for bcs-gateway agent --config
    Config,
}

impl Enrol {
    pub(super) async fn run(self, api: &Api, session: &Session) -> Result<()> {
        let console = &session.console;
        let id = self.id.to_lowercase();
        let mut seen_from_cluster = Settings::clone(&session.settings);
        if let Some(url) = self.gateway_url {
            seen_from_cluster.apiserver = url;
        }
        let url = seen_from_cluster.url()?;
        if let Some(proxy_url) = &self.proxy_url {
            Proxy::parse(proxy_url).map_err(|error| anyhow!("--proxy-url {error}"))?;
        }
        let certificate_authority_data = session.settings.authority_data()?;

        let Enrolment { name, token } = enrol(&api.gateway, &id).await?;
        let config = AgentConfig {
            gateway: url.as_str().trim_end_matches('/').to_owned(),
            certificate_authority_data,
            proxy_url: self.proxy_url,
            cluster: id,
            token,
        };

        console.note(format_args!(
            "token/{name} enrols these agents; `bcs-client token revoke {name}` shuts them out"
        ));
        if self.output == Output::Config {
            console.value(&json!(config), Format::Yaml);
            return Ok(());
        }
        for object in manifests(&config, &name, self.image.as_deref().unwrap_or(DEFAULT_IMAGE))? {
            console.print("---\n");
            console.value(&object, Format::Yaml);
        }
        if self.image.is_none() {
            console.warning(&format!(
                "the image is {DEFAULT_IMAGE}; unless the nodes have it, name yours with --image"
            ));
        }
        if is_loopback(&url) {
            console.warning(&format!(
                "no Pod reaches the gateway at {url}; give its address from there with --gateway-url"
            ));
        }
        Ok(())
    }
}
