//! Waiting until a cluster serves a definition that a changeset has written, so that its objects can follow.

use std::time::{Duration, Instant};

use bcs_model::definition;
use bcs_model::json::ValueExt;
use bcs_model::request::Target;
use bcs_model::status::{Reason, Status};
use bcs_model::user::User;
use http::Method;
use serde_json::Value;

use crate::drivers::{Driver, kinds_in};
use crate::protocol::{json, path_of};

const TIME_TO_ESTABLISH: Duration = Duration::from_secs(60);
const POLL_PAUSE: Duration = Duration::from_millis(25);

/// Refuses a definition that cannot be served because another has its names.
pub(super) fn check_names(stored: &Value) -> Result<(), Status> {
    if let Some(conflict) = definition::name_conflict(stored) {
        return Err(Status::new(Reason::Conflict, format!("it cannot be served: {conflict}")));
    }
    Ok(())
}

pub(super) async fn until_served(
    driver: &dyn Driver,
    user: &User,
    target: &Target,
    written: &Value,
) -> Result<(), Status> {
    let deadline = Instant::now() + TIME_TO_ESTABLISH;
    let mut stored = written.clone();
    while !stored.is_terminating() && !is_served(driver, &stored).await? {
        if Instant::now() > deadline {
            return Err(Status::new(
                Reason::Conflict,
                format!("it is still not served after {TIME_TO_ESTABLISH:?}"),
            ));
        }
        tokio::time::sleep(POLL_PAUSE).await;
        stored = json::outcome(driver.call_as(user, Method::GET, &path_of(target), None).await?).await?;
        check_names(&stored)?;
    }
    Ok(())
}

/// Discovery can lag behind the condition.
async fn is_served(driver: &dyn Driver, stored: &Value) -> Result<bool, Status> {
    if !definition::is_established(stored) {
        return Ok(false);
    }
    for wanted in definition::outline(stored) {
        let kinds = kinds_in(driver, &wanted.group, &wanted.version).await?;
        if !kinds.iter().any(|kind| kind.plural() == wanted.plural()) {
            return Ok(false);
        }
    }
    Ok(true)
}
