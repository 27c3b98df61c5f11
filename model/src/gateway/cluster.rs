//! A cluster that the gateway serves.

use std::fmt::{self, Debug, Display};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use utoipa::ToSchema;
use x509_parser::pem::Pem;

use super::definition::structural_schema;
use super::object::check_name;
use super::{CLUSTERS, ClusterStatus, Column, Fork, Object, Quota, Record, Spec};
use crate::field::FieldError;
use crate::status::Qualified;
use crate::{codec, jwt, names};

/// What a kubeconfig calls the context of the gateway's own resources. No cluster may have this id.
pub const GATEWAY_CONTEXT: &str = "gateway";
/// The namespace of all that is made in a Kubernetes cluster for the gateway: its account, and its agents.
pub const OWN_NAMESPACE: &str = "bcs-system";
/// How long a token of the gateway's own account on a cluster is asked to last. It is renewed daily, so the gateway
/// may be down for nearly this long.
pub const ACCOUNT_TOKEN_LIFETIME: SignedDuration = SignedDuration::from_hours(30 * 24);

/// A registered cluster. Its name is the cluster's id, in lower case.
pub type Cluster = Object<ClusterSpec>;

/// A cluster that the gateway serves at /clusters/{name}. Its labels decide which fleets it is in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ClusterSpec {
    /// The gateway is the API server of a mesos cluster, and forwards to a kubernetes one. Cannot change.
    pub driver: DriverKind,
    /// Where a kubernetes cluster's API server is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kubernetes: Option<Endpoint>,
    /// How the gateway proves itself there. Stored encrypted, never shown, and kept when a write omits it. A write
    /// that changes the server, its authority or its proxy must give it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credentials: Option<Credentials>,
    /// The most that a mesos cluster, or a kubernetes cluster's record, may store. Past it, writes are refused or no
    /// longer recorded, and reads and deletes still work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quota: Option<Quota>,
    /// Set to keep a kubernetes cluster's history.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub record: Option<Record>,
    /// Set on a mesos cluster that began as a copy of another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fork: Option<Fork>,
}

/// What serves a cluster's API.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum DriverKind {
    /// The gateway itself, from its database.
    Mesos,
    /// A Kubernetes API server, to which the gateway forwards.
    Kubernetes,
}

/// An API server's address and identity, under a kubeconfig's names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Endpoint {
    /// The cluster is reached through agents that dial out from it. It then has no server or credentials here.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub agent: bool,
    /// Its https URL.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub server: String,
    /// The authority of its certificate, as PEM in base64. Without it, the system's are trusted.
    #[serde(default, deserialize_with = "none_if_empty", skip_serializing_if = "Option::is_none")]
    pub certificate_authority_data: Option<String>,
    /// The name in its certificate, if that is not the URL's host.
    #[serde(default, deserialize_with = "none_if_empty", skip_serializing_if = "Option::is_none")]
    pub tls_server_name: Option<String>,
    /// Accept any certificate.
    #[serde(rename = "insecureSkipTLSVerify", default, skip_serializing_if = "std::ops::Not::not")]
    pub insecure_skip_tls_verify: bool,
    /// An http, https or socks5 proxy to reach it through, without a user or password. Without it, the gateway's
    /// HTTPS_PROXY and NO_PROXY decide.
    #[serde(
        rename = "proxyURL",
        default,
        deserialize_with = "none_if_empty",
        skip_serializing_if = "Option::is_none"
    )]
    pub proxy_url: Option<String>,
    /// Act as each caller, so that the cluster's own RBAC and audit apply too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub impersonate: bool,
    /// The account whose token the credentials hold. The gateway renews that token long before it expires.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_account: Option<AccountName>,
}

/// Names a ServiceAccount.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct AccountName {
    /// Its namespace.
    pub namespace: String,
    /// Its name there.
    pub name: String,
}

/// The gateway's credentials on a cluster. Their `Debug` form shows none of them.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Credentials {
    /// A bearer token.
    #[serde(default, deserialize_with = "none_if_empty", skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
    /// A client certificate, as PEM in base64.
    #[serde(default, deserialize_with = "none_if_empty", skip_serializing_if = "Option::is_none")]
    pub client_certificate_data: Option<String>,
    /// That certificate's key, as PEM in base64.
    #[serde(default, deserialize_with = "none_if_empty", skip_serializing_if = "Option::is_none")]
    pub client_key_data: Option<String>,
    /// The user at the proxyURL.
    #[serde(default, deserialize_with = "none_if_empty", skip_serializing_if = "Option::is_none")]
    pub proxy_username: Option<String>,
    /// That user's password.
    #[serde(default, deserialize_with = "none_if_empty", skip_serializing_if = "Option::is_none")]
    pub proxy_password: Option<String>,
}

/// As in a kubeconfig, an empty setting means the same as a missing one.
fn none_if_empty<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(Option::<String>::deserialize(deserializer)?.filter(|text| !text.is_empty()))
}

impl Spec for ClusterSpec {
    const KIND: &'static str = "Cluster";
    const RESOURCE: Qualified<'static> = CLUSTERS;
    const COLUMNS: &'static [Column] = &[
        Column::string("Driver", ".spec.driver"),
        Column::string("Status", ".status.conditions[0].reason"),
        Column::string("Version", ".status.version"),
        Column::string("Fork Of", ".spec.fork.of").wide(),
        Column::string("Expires", ".spec.fork.expires").wide(),
        Column::date("Last Seen", ".status.lastSeen").wide(),
        Column::string("Credential Expires", ".status.credentialExpires").wide(),
        Column::string("Message", ".status.conditions[0].message").wide(),
    ];
    const IMMUTABLE: Option<&'static [&'static str]> = Some(&["spec", "driver"]);

    fn status_schema() -> Option<Value> {
        Some(structural_schema::<ClusterStatus>())
    }

    /// Whether the address and the credentials can be used is for the driver to check.
    fn validate(&self, name: &str) -> Vec<FieldError> {
        let mut errors = Vec::new();
        if name == GATEWAY_CONTEXT {
            let why = "kubeconfigs use this name for the gateway itself";
            errors.push(FieldError::forbidden("metadata.name", why));
        }
        errors.extend(self.quota.iter().flat_map(Quota::validate));
        if self.driver.is_remote() {
            match &self.kubernetes {
                Some(endpoint) => errors.extend(endpoint.validate(self.credentials.as_ref())),
                None => errors.push(FieldError::required(
                    "spec.kubernetes",
                    "the kubernetes driver needs a server, or agent: true",
                )),
            }
            if self.quota.is_some() && self.record.is_none() {
                errors.push(FieldError::forbidden("spec.quota", "is for the mesos driver, or for a record"));
            }
            if self.fork.is_some() {
                errors.push(FieldError::forbidden("spec.fork", "is for the mesos driver"));
            }
            errors.extend(self.record.iter().flat_map(Record::validate));
            return errors;
        }
        if self.record.is_some() {
            errors.push(FieldError::forbidden(
                "spec.record",
                "is for the kubernetes driver: a mesos cluster always keeps history",
            ));
        }
        if self.kubernetes.is_some() {
            errors.push(FieldError::forbidden("spec.kubernetes", "is for the kubernetes driver"));
        }
        if self.credentials.is_some() {
            errors.push(FieldError::forbidden("spec.credentials", "is for the kubernetes driver"));
        }
        errors
    }
}

impl ClusterSpec {
    /// A Mesos-style cluster with the default quota.
    pub const MESOS: Self = Self {
        driver: DriverKind::Mesos,
        kubernetes: None,
        credentials: None,
        quota: None,
        record: None,
        fork: None,
    };

    /// Where the cluster's own API server is, if it has one.
    pub fn endpoint(&self) -> Option<&Endpoint> {
        if self.driver.is_remote() { self.kubernetes.as_ref() } else { None }
    }
}

impl DriverKind {
    /// The driver's name in a `spec`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Mesos => "mesos",
            Self::Kubernetes => "kubernetes",
        }
    }

    /// Whether such a cluster has an API server of its own, which the gateway needs an address and credentials for.
    pub fn is_remote(self) -> bool {
        match self {
            Self::Mesos => false,
            Self::Kubernetes => true,
        }
    }

    /// Whether the gateway can end the tokens of such a cluster's service accounts. It can if it signs them itself.
    pub fn has_revocable_tokens(self) -> bool {
        match self {
            Self::Mesos => true,
            Self::Kubernetes => false,
        }
    }
}

impl Display for DriverKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Endpoint {
    /// A cluster that is reached through agents.
    pub fn of_agents(impersonate: bool) -> Self {
        Self { agent: true, impersonate, ..Self::default() }
    }

    fn validate(&self, credentials: Option<&Credentials>) -> Vec<FieldError> {
        let mut errors = Vec::new();
        if self.agent && *self != Self::of_agents(self.impersonate) {
            let why = "an agent knows its own API server, so only impersonate goes with agent";
            errors.push(FieldError::forbidden("spec.kubernetes", why));
        }
        if self.agent && credentials.is_some_and(|credentials| *credentials != Credentials::default()) {
            errors.push(FieldError::forbidden("spec.credentials", "an agent keeps its own credentials"));
        }
        if let Some(AccountName { namespace, name }) = &self.service_account {
            errors.extend(check_name("kubernetes.serviceAccount.namespace", namespace, names::dns_label));
            errors.extend(check_name("kubernetes.serviceAccount.name", name, names::dns_subdomain));
        }
        errors
    }

    /// All that decides who receives the gateway's credentials, as one text. It is stored, so its form must stay.
    pub fn server_identity(&self) -> String {
        // Every field is named, so that whoever adds one has to decide whether it belongs to the identity.
        let Self {
            // A cluster with agents has no server, which tells it from every other.
            agent: _,
            server,
            certificate_authority_data,
            tls_server_name,
            insecure_skip_tls_verify,
            proxy_url,
            impersonate: _,
            service_account: _,
        } = self;
        let authority = certificate_authority_data.as_deref().unwrap_or_default();
        let server_name = tls_server_name.as_deref().unwrap_or_default();
        let identity = format!("{server}\n{server_name}\n{insecure_skip_tls_verify}\n{authority}");
        match proxy_url {
            // No server's URL holds a space, so this cannot equal the identity of an endpoint without a proxy.
            Some(proxy_url) => format!("{proxy_url} {identity}"),
            None => identity,
        }
    }
}

impl Credentials {
    /// When the token or the client certificate expires, whichever does first. An opaque token does not say.
    pub fn expires(&self) -> Option<Timestamp> {
        let token = self.token.as_deref().and_then(|token| jwt::time(&jwt::unverified_claims(token), "exp"));
        let certificate = self.client_certificate_data.as_deref().and_then(last_valid_time);
        token.into_iter().chain(certificate).min()
    }
}

/// The end of the first certificate in a chain, which is given as PEM in base64.
fn last_valid_time(chain: &str) -> Option<Timestamp> {
    let chain = codec::base64(chain)?;
    let first = Pem::iter_from_buffer(&chain).flatten().find(|block| block.label == "CERTIFICATE")?;
    Timestamp::from_second(first.parse_x509().ok()?.validity().not_after.timestamp()).ok()
}

impl Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn debug_output_shows_no_credential() {
        let spec =
            json!({"driver": "kubernetes", "credentials": {"token": "hunter2", "proxyPassword": "hunter2"}});
        let spec = ClusterSpec::deserialize(spec).unwrap();
        assert_eq!(spec.credentials.as_ref().unwrap().token.as_deref(), Some("hunter2"));
        assert!(!format!("{spec:?}").contains("hunter2"));
    }

    #[test]
    fn a_servers_identity_keeps_its_stored_form() {
        let identity = |endpoint| Endpoint::deserialize(endpoint).unwrap().server_identity();
        assert_eq!(identity(json!({"server": "https://a", "proxyURL": ""})), "https://a\n\nfalse\n");
        let whole = json!({
            "server": "https://a", "tlsServerName": "b", "insecureSkipTLSVerify": true,
            "certificateAuthorityData": "c", "proxyURL": "http://d", "impersonate": true,
        });
        assert_eq!(identity(whole), "http://d https://a\nb\ntrue\nc");
    }
}
