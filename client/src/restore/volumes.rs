//! Giving an undeleted PersistentVolumeClaim its volume back.
//!
//! A volume names its claim by uid, and the new claim has another. Kubernetes would call that claim `Lost`.

use bcs_model::json::ValueExt;
use bcs_model::status::{Reason, Status};
use serde_json::{Value, json};

use crate::api::{Api, MERGE_PATCH, WriteOptions};
use crate::error::{Error, found};
use crate::kinds;
use bcs_model::object::Identity;

/// Makes the volume that the `original` claim was bound to name the `new` one. It does nothing for any other object.
pub(super) async fn bind_again(
    api: &Api,
    original: &Value,
    new: &Value,
    options: WriteOptions,
) -> Result<(), Error> {
    let identity = Identity::of(original);
    let name = original.str_at(&["spec", "volumeName"]);
    let was_bound = original.at(&["metadata", "annotations", "pv.kubernetes.io/bind-completed"]).is_some();
    if !identity.is("", "PersistentVolumeClaim") || !was_bound || name.is_empty() {
        return Ok(());
    }
    let kind = kinds::volumes();
    let volumes = api.objects(&kind, None);
    let bind = async {
        let volume = found(volumes.get(name).await)?.unwrap_or_default();
        let holder = volume.str_at(&["spec", "claimRef", "uid"]);
        if holder == original.uid() {
            let version = &volume["metadata"]["resourceVersion"];
            let claim = json!({"uid": new.uid(), "resourceVersion": null});
            let patch = json!({"metadata": {"resourceVersion": version}, "spec": {"claimRef": claim}});
            volumes.patch(&[name], MERGE_PATCH, &patch, options).await?;
        } else if holder != new.uid() {
            api.gateway
                .warn(&format!("{identity} lacks its volume {name}, which is gone or no longer kept for it"));
        }
        Ok::<_, Error>(())
    };
    match bind.await {
        Err(error) if error.is(Reason::Forbidden) => {
            let message = format!(
                "it is back, but you may not bind the volume {name} to it; an administrator of the cluster can finish with \
                 the same command"
            );
            Err(Status::new(Reason::Forbidden, message).into())
        }
        outcome => outcome,
    }
}
