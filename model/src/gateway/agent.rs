//! What an agent needs in order to join a gateway.

use serde::{Deserialize, Serialize};

/// An agent's settings, as `bcs-client cluster agent -o config` prints them.
// There is no `Debug`, so that the token cannot reach a log.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AgentConfig {
    /// The gateway's URL.
    pub gateway: String,
    /// The authority of the gateway's certificate, as PEM in base64. Without it, the system's are trusted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub certificate_authority_data: Option<String>,
    /// A proxy to reach the gateway through. Without it, the agent's `HTTPS_PROXY` and `NO_PROXY` decide.
    #[serde(rename = "proxyURL", skip_serializing_if = "Option::is_none")]
    pub proxy_url: Option<String>,
    /// The cluster's id, for messages. The token decides which cluster the agent serves.
    pub cluster: String,
    /// The enrolment.
    pub token: String,
}
