//! How people sign in to a gateway.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The answer to `GET /login`, which needs no token.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LoginOptions {
    /// The OpenID Connect issuers at which people can sign in. The first is the default.
    pub issuers: Vec<LoginIssuer>,
}

/// The answer to `POST /console/links`.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct ConsoleLink {
    /// What to put after the gateway's URL. It signs a browser in as the caller, once and within a minute.
    pub path: String,
}

/// All that a public OAuth client needs in order to get an ID token that the gateway accepts.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct LoginIssuer {
    /// What the names of its users and groups start with, without the colon.
    pub name: String,
    /// The issuer's URL, below which its discovery document is.
    pub url: String,
    /// The OAuth client to sign in as.
    pub client_id: String,
    /// Some issuers give even a public client a secret, which is then known to every user.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub public_client_secret: Option<String>,
    /// The scopes to ask for. If there are none, the client picks the usual ones that the issuer offers.
    #[serde(default)]
    pub scopes: Vec<String>,
    /// The authority of the issuer's certificate, as PEM in base64. Without it, the system's are trusted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub certificate_authority_data: Option<String>,
}
