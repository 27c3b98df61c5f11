//! One check of one cluster. Its answers are somebody else's text, and end up in records, tables and metrics.

use std::time::Duration;

use bcs_model::gateway::Readiness;
use bcs_model::json::ValueExt;
use bcs_model::status::Status;
use http::{Method, StatusCode};
use serde_json::Value;
use tokio::time::timeout;

use crate::drivers::Driver;

const CHECK_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 64 << 10;
const MAX_VERSION_CHARACTERS: usize = 64;
const MAX_MESSAGE_CHARACTERS: usize = 400;

/// The cluster's version, if it takes the gateway's credential.
pub(super) async fn version_of(id: &str, driver: &dyn Driver) -> Result<Option<String>, Status> {
    let asking = async {
        // Anybody may read the version, so discovery is what tests the credential.
        match driver.begin_asking(Method::GET, "/api", None).await? {
            answer if answer.status().is_success() => drop(read(answer).await),
            answer => return Err(refusal(id, answer.status())),
        }
        let described = read(driver.begin_asking(Method::GET, "/version", None).await?).await;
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
        StatusCode::FORBIDDEN => Readiness::CredentialRefused
            .refusal(id, "it does not let the credentials read even its discovery"),
        StatusCode::NOT_FOUND => {
            Readiness::Unhealthy.refusal(id, "its server has no /api, so it is not Kubernetes")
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
