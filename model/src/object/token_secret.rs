//! Secrets of the type `kubernetes.io/service-account-token`, which Kubernetes fills in and ties to an account.

use crate::json::ValueExt;
use serde_json::{Value, json};

use super::Identity;

const ACCOUNT_NAME: &[&str] = &["metadata", "annotations", "kubernetes.io/service-account.name"];
const ACCOUNT_UID: &[&str] = &["metadata", "annotations", "kubernetes.io/service-account.uid"];

/// A reference to the ServiceAccount, if the object is such a Secret.
pub fn account(object: &Value) -> Option<Value> {
    if object["type"] != "kubernetes.io/service-account-token" || !Identity::of(object).is_secret() {
        return None;
    }
    Some(json!({"apiVersion": "v1", "kind": "ServiceAccount", "name": object.at(ACCOUNT_NAME)?}))
}

/// Empties a Secret that was filled in for an account of the same name but another uid. Its token is not valid for
/// this account, and Kubernetes would delete the Secret.
pub fn fit_to_account(secret: &mut Value, account_uid: &str) {
    if secret.at(ACCOUNT_UID).is_some_and(|uid| uid != account_uid) {
        empty(secret);
    }
}

/// Makes a Secret that names its account's uid name this one, and keeps its data.
pub fn repoint(secret: &mut Value, account_uid: &str) {
    if secret.at(ACCOUNT_UID).is_some() {
        secret.set_at(ACCOUNT_UID, account_uid);
    }
}

/// Removes what Kubernetes fills in.
pub fn empty(secret: &mut Value) {
    secret.remove_at(ACCOUNT_UID);
    for key in ["token", "ca.crt", "namespace"] {
        secret.remove_at(&["data", key]);
    }
    if secret["data"] == json!({}) {
        secret.remove_at(&["data"]);
    }
}
