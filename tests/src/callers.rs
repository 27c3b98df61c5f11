//! Callers other than the administrator.

use bcs_model::json::ValueExt;
use serde_json::{Value, json};

use crate::api::{Answer, Api};
use crate::gateway::Gateway;

impl Gateway {
    /// Creates one of the gateway's own objects, such as a `Grant`. An empty name is generated.
    pub async fn create(&self, kind: &str, name: &str, spec: Value) -> Answer {
        let metadata = if name.is_empty() { json!({"generateName": "test-"}) } else { json!({"name": name}) };
        let object =
            json!({"apiVersion": "gateway.bcs.io/v1", "kind": kind, "metadata": metadata, "spec": spec});
        self.api.post(&format!("/apis/gateway.bcs.io/v1/{}s", kind.to_lowercase()), &object).await
    }

    /// A user with no grants, at the gateway's root. Their token's object has the user's name.
    pub async fn user(&self, name: &str, groups: &[&str]) -> Api {
        let token = self.create("Token", name, json!({"user": name, "groups": groups})).await.ok();
        self.api.with_token(token.str_at(&["status", "token"]))
    }

    /// A user with one role on one cluster, at that cluster's API. Their grant has the user's name too.
    pub async fn user_with_role(&self, name: &str, role: &str, cluster: &str) -> Api {
        self.create("Grant", name, json!({"user": name, "role": role, "cluster": cluster})).await.ok();
        self.user(name, &[]).await.under(&format!("/clusters/{cluster}"))
    }
}
