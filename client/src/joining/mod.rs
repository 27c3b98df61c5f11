//! Bringing a Kubernetes cluster to the gateway: with a kubeconfig's own credential, with an account that is
//! made for the gateway, or with an [agent](agent).

pub(crate) mod account;
pub mod agent;
mod write;

use bcs_files::{Context, Source};
pub(crate) use bcs_model::gateway::OWN_NAMESPACE as NAMESPACE;
use bcs_model::gateway::{ACCOUNT_TOKEN_LIFETIME, AccountName};
use bcs_model::object::bare_namespace;
use jiff::Timestamp;
use serde_json::{Value, json};

pub use self::write::{ClusterWrite, Mode};

/// How the tokens of EKS, Google and OpenShift start. They last for a day at most, and do not say so.
const SHORT_LIVED_PREFIXES: [&str; 3] = ["k8s-aws-v1.", "ya29.", "sha256~"];

/// Why a context's own credential cannot be handed to the gateway, if it cannot.
pub fn why_not_to_hand_over(context: &Context) -> Option<String> {
    let token = context.credentials.token.as_deref().unwrap_or_default();
    if context.source == Source::Plugin {
        return Some("comes from a plugin".into());
    }
    if context.source == Source::TokenFile {
        return Some("is in a token file".into());
    }
    if !context.impersonation.is_empty() {
        return Some("acts as another user".into());
    }
    if let Some(expires) = context.expires
        && expires.duration_since(Timestamp::now()) < ACCOUNT_TOKEN_LIFETIME
    {
        return Some(format!("lasts only until {expires}"));
    }
    if SHORT_LIVED_PREFIXES.iter().any(|prefix| token.starts_with(prefix)) {
        return Some("is a short-lived token".into());
    }
    None
}

/// The account that is made for the gateway.
pub(crate) fn account_name() -> AccountName {
    AccountName { namespace: NAMESPACE.into(), name: account::ACCOUNT.into() }
}

/// The command that removes a cluster's agents, or else the gateway's account. The namespace may hold both, so it stays.
pub fn removal_command(has_agents: bool) -> String {
    let (kinds, name) = if has_agents { ("deployment,", agent::NAME) } else { ("", account::ACCOUNT) };
    format!(
        "kubectl --context CONTEXT -n {NAMESPACE} delete --ignore-not-found {kinds}secret,serviceaccount,clusterrolebinding {name}"
    )
}

/// The namespace, a ServiceAccount of this name in it, and its binding to `cluster-admin`. The gateway's grants narrow
/// that for each caller.
fn account_objects(name: &str) -> [Value; 3] {
    let labels = json!({"app.kubernetes.io/name": name});
    [
        bare_namespace(NAMESPACE),
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name, "namespace": NAMESPACE, "labels": labels}}),
        json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRoleBinding",
            "metadata": {"name": name, "labels": labels},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": NAMESPACE}],
        }),
    ]
}
