//! One check of one cluster. Its answers are somebody else's text, and end up in records, tables and metrics.

use std::time::Duration;

use bcs_model::gateway::Readiness;
use bcs_model::json::ValueExt;
use bcs_model::status::Status;
use http::{Method, StatusCode};
use serde_json::Value;
use tokio::time::timeout;

use crate::drivers::Driver;

/// Whatever else its credential is for, the gateway reads definitions, to tell which resources are custom.
const ANY_DEFINITION: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/checks.gateway.bcs.io";
const CHECK_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 64 << 10;
const MAX_VERSION_CHARACTERS: usize = 64;
const MAX_MESSAGE_CHARACTERS: usize = 400;

/// The cluster's version, if it takes the gateway's credential.
pub(super) async fn version_of(id: &str, driver: &dyn Driver) -> Result<Option<String>, Status> {
    let asking = async {
        // Anybody may read the version, so a definition is what tests the credential. It need not exist.
        let answer = driver.begin_asking(Method::GET, ANY_DEFINITION, None).await?;
        match answer.status() {
            StatusCode::OK | StatusCode::NOT_FOUND => drop(read(answer).await),
            code => return Err(refusal(id, code)),
        }
        let answer = driver.begin_asking(Method::GET, "/version", None).await?;
        if !answer.status().is_success() {
            return Err(refusal(id, answer.status()));
        }
        let described = read(answer).await;
        let is_plain = |letter: &char| letter.is_ascii_alphanumeric() || ".+-_".contains(*letter);
        let version: String =
            described.str_at(&["gitVersion"]).chars().filter(is_plain).take(MAX_VERSION_CHARACTERS).collect();
        Ok(if version.is_empty() { None } else { Some(version) })
    };
    let silent = |_| Readiness::Unreachable.refusal(id, "its API server gives no answer");
    timeout(CHECK_TIMEOUT, asking).await.map_err(silent)?
}

fn refusal(id: &str, code: StatusCode) -> Status {
    match code {
        StatusCode::FORBIDDEN => Readiness::Forbidden.refusal(
            id,
            "the gateway's credential may not get customresourcedefinitions or /version there; bind it to a ClusterRole, usually cluster-admin",
        ),
        StatusCode::NOT_FOUND => {
            Readiness::Unhealthy.refusal(id, "its server has no /version, so it is not Kubernetes")
        }
        _ => Readiness::Unhealthy.refusal(id, &format!("its API server answers {code}")),
    }
}

/// The answer's JSON, or null.
async fn read(answer: axum::response::Response) -> Value {
    let bytes = axum::body::to_bytes(answer.into_body(), MAX_ANSWER_BYTES).await.unwrap_or_default();
    serde_json::from_slice(&bytes).unwrap_or_default()
}

/// The status that a failed check stands for, with its message.
pub(super) fn verdict(failure: &Status) -> (Readiness, String) {
    match Readiness::behind(failure) {
        Some((Readiness::Ready | Readiness::Checking, _)) | None => {
            (Readiness::Unhealthy, clipped(&failure.message))
        }
        Some((readiness, why)) => (readiness, clipped(why)),
    }
}

pub(super) fn clipped(message: &str) -> String {
    message.chars().filter(|letter| !letter.is_control()).take(MAX_MESSAGE_CHARACTERS).collect()
}
