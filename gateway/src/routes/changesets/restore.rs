//! The writes that make one object what it was: what a revert, a rollback and the putting back of a changeset share.

use bcs_model::json::ValueExt;
use bcs_model::object::portable::{keep_filled_in, portable, without_server_fields};
use bcs_model::object::{
    FINALIZERS, Identity, MANAGED_FIELDS, OWNERS, RESOURCE_VERSION, SET_BY_CONTROLLERS, STATUS, assigned,
    carried_status, completion, field_managers,
};
use bcs_model::request::Target;
use bcs_model::resource::ResourceInfo;
use bcs_model::status::{Reason, Status};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Method, Settings, Writer, Written};

/// The field manager of these writes, until the earlier managers are back.
const MANAGER: &str = "bcs-undo";
const ATTEMPTS: usize = 10;
/// The Deployment controller only counts up from this.
const ROLLOUT_NUMBER: &[&str] = &["metadata", "annotations", "deployment.kubernetes.io/revision"];

/// Writes one object.
pub(in crate::routes) struct Restorer<'a> {
    pub(in crate::routes) writer: &'a Writer<'a>,
    pub(in crate::routes) kind: &'a ResourceInfo,
    pub(in crate::routes) target: &'a Target,
    /// What becomes of the fields that its kind no longer has, as `fieldValidation` says it.
    pub(in crate::routes) validation: &'a str,
}

/// What controllers have put on a live object describes the present, which going back does not change.
pub(in crate::routes) fn kept_fields(kind: &ResourceInfo) -> &'static [&'static [&'static str]] {
    if kind.has_status { SET_BY_CONTROLLERS } else { &[FINALIZERS, OWNERS] }
}

/// Whether a cluster has refused a write only because the object has changed since it was read.
pub(in crate::routes) fn is_outdated(refusal: &Status) -> bool {
    refusal.reason == Reason::Conflict && refusal.message.contains("the object has been modified")
}

/// Deletes this very object, and no later one of its name.
pub(in crate::routes) async fn remove(
    writer: &Writer<'_>,
    target: &Target,
    live: &Value,
) -> Result<Written, Status> {
    let options = json!({"apiVersion": "v1", "kind": "DeleteOptions", "propagationPolicy": "Background", "preconditions": {"uid": live.uid()}});
    let settings = Settings { manager: MANAGER, validation: "", creates_namespace: false };
    writer.write(Method::Delete, target, options.to_string().into(), settings, Some(live)).await
}

impl Restorer<'_> {
    /// Makes an existing object say what an earlier version said, under the field managers that it had then.
    ///
    /// Its finalizers and owners stay, unless they are as the write that is being undone, `undone`, has set them.
    pub(in crate::routes) async fn rewrite(
        &self,
        earlier: &Value,
        live: &Value,
        undone: Option<&Value>,
    ) -> Result<Written, Status> {
        let mut object = without_server_fields(earlier);
        for path in kept_fields(self.kind) {
            if *path == STATUS || undone.is_none_or(|undone| undone.at(path) != live.at(path)) {
                object.put_at(path, live.at(path));
            }
        }
        object.put_at(RESOURCE_VERSION, live.at(RESOURCE_VERSION));
        if let Some(number) = live.at(ROLLOUT_NUMBER) {
            object.set_at(ROLLOUT_NUMBER, number.clone());
        }
        keep_filled_in(live, &mut object);
        let mut written = self.send(Method::Update, self.target, &object, Some(live)).await?;

        // That write became the manager of every field that it changed. A second one restores the earlier managers.
        let mut attempts = 0;
        while let Some(stored) = written.after.clone()
            && field_managers::lacks_those_of(earlier, &stored)
        {
            let mut object = stored.clone();
            object.set_at(MANAGED_FIELDS, field_managers::after_rollback(earlier, &stored));
            attempts += 1;
            match self.send(Method::Update, self.target, &object, Some(&stored)).await {
                // The first write has woken the object's controller.
                Err(refusal) if is_outdated(&refusal) && attempts < ATTEMPTS => {
                    written.after = self.writer.peek(self.target).await?
                }
                outcome => return Ok(Written { after: outcome?.after, ..written }),
            }
        }
        Ok(written)
    }

    /// Creates an object as it was, with its status and its field managers. Its owners must exist.
    pub(in crate::routes) async fn recreate(&self, earlier: &Value) -> Result<Written, Status> {
        let status = carried_status::for_copy(earlier, Timestamp::now());
        let is_finished = completion::is_finished(earlier);
        let mut object = portable(earlier);
        object.put_at(STATUS, status.as_ref());
        if is_finished {
            completion::hold(&mut object);
        }
        let mut written = self.send(Method::Create, self.target, &object, None).await?;

        // A status that the cluster's own controllers will write again is left to them. They may have begun already,
        // unless the writes commit as one.
        let is_carried_over =
            written.after.as_ref().is_some_and(|stored| carried_status::is_carried_over(earlier, stored));
        if self.kind.has_status
            && !is_carried_over
            && let Some(status) = status
            && (!assigned::has_local_status(earlier)
                || (self.writer.is_atomic() && self.writer.may("patch", &self.status()).await?))
        {
            written.after =
                self.send(Method::MergePatch, &self.status(), &json!({"status": status}), None).await?.after;
        }

        // A server gives every field of a new object to its creator, with whom the earlier managers would conflict.
        let mut patch = json!({});
        patch.put_at(MANAGED_FIELDS, earlier.at(MANAGED_FIELDS));
        if is_finished {
            completion::release(earlier, &mut patch);
        }
        if is_finished || (patch != json!({}) && self.writer.may("patch", self.target).await?) {
            written.after = self.send(Method::MergePatch, self.target, &patch, None).await?.after;
        }
        self.bind_volume_again(earlier, &mut written).await?;
        Ok(written)
    }

    /// Gives an existing object these owners.
    pub(in crate::routes) async fn set_owners(
        &self,
        live: &Value,
        owners: Vec<Value>,
    ) -> Result<Written, Status> {
        self.send(
            Method::MergePatch,
            self.target,
            &json!({"metadata": {"ownerReferences": owners}}),
            Some(live),
        )
        .await
    }

    /// Gives an existing object the status of an earlier version.
    pub(in crate::routes) async fn rewrite_status(
        &self,
        earlier: &Value,
        live: &Value,
    ) -> Result<Written, Status> {
        let mut object = live.clone();
        object.put_at(STATUS, earlier.at(STATUS));
        self.send(Method::Update, &self.status(), &object, Some(live)).await
    }

    /// A volume names its claim by uid, and the new claim has another. Kubernetes would call that claim `Lost`.
    pub(in crate::routes) async fn bind_volume_again(
        &self,
        earlier: &Value,
        written: &mut Written,
    ) -> Result<(), Status> {
        let name = earlier.str_at(&["spec", "volumeName"]);
        let was_bound = earlier.at(&["metadata", "annotations", "pv.kubernetes.io/bind-completed"]).is_some();
        let identity = Identity::of(earlier);
        let Some(claim) = &written.after else { return Ok(()) };
        if !identity.is("", "PersistentVolumeClaim") || !was_bound || name.is_empty() {
            return Ok(());
        }
        let target = Target {
            version: "v1".into(),
            plural: "persistentvolumes".into(),
            name: Some(name.into()),
            ..Target::default()
        };
        let volume = self.writer.peek(&target).await?.unwrap_or_default();
        let holder = volume.str_at(&["spec", "claimRef", "uid"]);
        if holder == claim.uid() {
            return Ok(());
        }
        if holder != earlier.uid() {
            written
                .warnings
                .push(format!("{identity} lacks its volume {name}, which is gone or no longer kept for it"));
            return Ok(());
        }
        if !self.writer.may("patch", &target).await? {
            return Err(Status::new(Reason::Forbidden, format!("you may not bind the volume {name} to it")));
        }
        let version = &volume["metadata"]["resourceVersion"];
        let patch = json!({"metadata": {"resourceVersion": version}, "spec": {"claimRef": {"uid": claim.uid(), "resourceVersion": null}}});
        self.send(Method::MergePatch, &target, &patch, Some(&volume)).await.map(drop)
    }

    fn status(&self) -> Target {
        Target { subresource: Some("status".into()), ..self.target.clone() }
    }

    async fn send(
        &self,
        method: Method,
        target: &Target,
        body: &Value,
        before: Option<&Value>,
    ) -> Result<Written, Status> {
        let settings = Settings {
            manager: MANAGER,
            validation: self.validation,
            creates_namespace: method == Method::Create,
        };
        self.writer.write(method, target, body.to_string().into(), settings, before).await
    }
}
