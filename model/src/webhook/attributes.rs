//! A write as admission webhooks see it.

use serde_json::{Value, json};

use crate::json::ValueExt;
use crate::options::{DeleteOptions, Preconditions, Propagation, WriteOptions};
use crate::resource::{Part, ResourceInfo};
use crate::status::Status;
use crate::user::User;

/// What a write does to its object. A patch is an update, or a create if it finds nothing.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "Kubernetes' own operations")]
pub enum Operation<'a> {
    Create(WriteOptions<'a>),
    Update(WriteOptions<'a>),
    Delete(&'a DeleteOptions),
}

/// The attributes of a write: all that a webhook is told besides the objects.
#[derive(Clone, Copy, Debug)]
pub struct Attributes<'a> {
    /// What the write does.
    pub operation: Operation<'a>,
    /// The kind, at the version that the URL names.
    pub info: &'a ResourceInfo,
    /// The part that the URL names.
    pub part: Part,
    /// The object's name, which is empty until a name has been generated.
    pub name: &'a str,
    /// The object's namespace. A Namespace counts as being in itself.
    pub namespace: Option<&'a str>,
    /// The caller.
    pub user: &'a User,
}

impl Operation<'_> {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Create(_) => "CREATE",
            Self::Update(_) => "UPDATE",
            Self::Delete(_) => "DELETE",
        }
    }

    fn is_dry_run(self) -> bool {
        match self {
            Self::Create(options) | Self::Update(options) => options.dry_run,
            Self::Delete(options) => options.dry_run,
        }
    }

    /// The review's `request.options`.
    fn options(self) -> Value {
        let as_sent = |kind: &str, options: WriteOptions| {
            let sent = |name| options.query.and_then(|query| query.get(name));
            json!({"kind": kind, "fieldManager": sent("fieldManager"), "fieldValidation": sent("fieldValidation")})
        };
        let mut options = match self {
            Self::Create(options) => as_sent("CreateOptions", options),
            Self::Update(options) => as_sent("UpdateOptions", options),
            Self::Delete(options) => delete_options(options),
        };
        options["apiVersion"] = "meta.k8s.io/v1".into();
        if self.is_dry_run() {
            options["dryRun"] = json!(["All"]);
        }
        without_blanks(options)
    }
}

fn delete_options(options: &DeleteOptions) -> Value {
    let policy = options.propagation.map(|propagation| match propagation {
        Propagation::Background => "Background",
        Propagation::Foreground => "Foreground",
        Propagation::Orphan => "Orphan",
    });
    let mut sent = json!({
        "kind": "DeleteOptions",
        "propagationPolicy": policy,
        "gracePeriodSeconds": options.grace_period_seconds,
    });
    let Preconditions { uid, resource_version } = &options.preconditions;
    let preconditions = without_blanks(json!({"uid": uid, "resourceVersion": resource_version}));
    if preconditions != json!({}) {
        sent["preconditions"] = preconditions;
    }
    sent
}

/// Leaves out the fields that are null or empty, as Go's encoding does.
fn without_blanks(mut object: Value) -> Value {
    object.make_object().retain(|_, field| !field.is_null() && *field != "");
    object
}

impl Attributes<'_> {
    /// The answer to a write that admission refuses. Where the object has no name yet, Kubernetes shows `generateName`.
    pub fn forbidden(&self, object: &Value, why: impl std::fmt::Display) -> Status {
        let name =
            if self.name.is_empty() { object.str_at(&["metadata", "generateName"]) } else { self.name };
        Status::forbidden(self.info.plural(), name, why)
    }

    /// The review's `request` without its uid and objects, for a webhook that takes the kind as `version`.
    pub fn request(&self, version: &ResourceInfo) -> Value {
        let kind = |info: &ResourceInfo| match self.part.own_kind() {
            Some(kind) => json!(kind),
            None => json!({"group": info.group, "version": info.version, "kind": info.names.kind}),
        };
        let resource = |info: &ResourceInfo| json!({"group": info.group, "version": info.version, "resource": info.names.plural});
        without_blanks(json!({
            "kind": kind(version),
            "resource": resource(version),
            "subResource": self.part.subresource(),
            "requestKind": kind(self.info),
            "requestResource": resource(self.info),
            "requestSubResource": self.part.subresource(),
            "name": self.name,
            "namespace": self.namespace,
            "operation": self.operation.name(),
            "userInfo": self.user.info(),
            "dryRun": self.operation.is_dry_run(),
            "options": self.operation.options(),
        }))
    }
}
