//! A dry run of several writes in a cluster that can only check one at a time.
//!
//! A write that needs none of the earlier ones is a dry run in the cluster itself. The others get the best check there is:
//!
//! | The write | Is checked |
//! |---|---|
//! | Of a kind whose definition the changeset adds or changes | By the gateway's own API server, in a scratch cluster |
//! | To an object that the changeset has written already | There too, and the result by the cluster |
//! | In a namespace that the changeset creates | By the cluster, in the namespace `default`, if the caller may write there. Else in the scratch cluster |
//!
//! What none of them can decide is answered as [`Unchecked`], and shows only when the write is made.

use std::collections::HashMap;

use axum::Json;
use axum::body::Bytes;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use bcs_mesos::{Draft, Drafted};
use bcs_model::admission::pod_security_refusal;
use bcs_model::builtin::{DEFINITIONS, NAMESPACES};
use bcs_model::gateway::DriverKind;
use bcs_model::json::ValueExt;
use bcs_model::object::{RESOURCE_VERSION, bare_namespace};
use bcs_model::request::{ApiRequest, Target, Verb};
use bcs_model::status::{Qualified, Reason, Status};
use bcs_model::user::User;
use bcs_model::{builtin, codec, patch};
use http::{Method, StatusCode};
use parking_lot::Mutex;
use serde_json::{Value, json};
use url::form_urlencoded::Serializer;

use super::Context;
use super::atomic::response_to;
use crate::access::{Authoriser, Place};
use crate::drivers::{Answer, Capabilities, Driver};
use crate::protocol::{json, key_of, path_of};
use crate::routes::rehearsal::rehearse;
use bcs_model::rbac::Action;

/// Marks an answer that nothing has checked.
#[derive(Clone)]
pub(super) struct Unchecked;

/// A cluster as it would be after the writes so far. Nothing is written to it.
pub(super) struct RemotePlan<'a> {
    context: &'a Context,
    /// The objects that have been written, by [`key_of`].
    planned: Mutex<HashMap<String, Planned>>,
    scratch: tokio::sync::Mutex<Option<Scratch>>,
}

#[derive(Clone)]
struct Planned {
    /// The object's JSON, unless it has been deleted.
    json: Option<Bytes>,
    /// Whether the cluster itself lacks it.
    is_new: bool,
    /// Whether it is a definition whose spec the cluster does not have.
    defines_anew: bool,
}

struct Scratch {
    draft: Draft,
    /// For each definition in it, the version that it was put there for.
    definitions: HashMap<String, String>,
}

/// One write on its way through the plan.
struct PlannedWrite<'a> {
    api: &'a ApiRequest,
    target: &'a Target,
    user: &'a User,
    head: http::request::Parts,
    body: Value,
}

/// What a write would make of its object.
enum Prediction {
    Checked(Drafted),
    Guessed(Drafted),
}

impl Prediction {
    fn into_drafted(self) -> Drafted {
        let (Self::Checked(drafted) | Self::Guessed(drafted)) = self;
        drafted
    }
}

impl<'a> RemotePlan<'a> {
    pub(super) fn new(context: &'a Context) -> Self {
        Self { context, planned: Mutex::default(), scratch: Default::default() }
    }

    fn cluster(&self) -> &dyn Driver {
        &*self.context.cluster.driver
    }

    fn planned(&self, target: &Target) -> Option<Planned> {
        self.planned.lock().get(&key_of(target)).cloned()
    }

    /// An object as the plan or else the cluster has it.
    async fn current(&self, target: &Target, user: &User) -> Result<Option<Value>, Status> {
        if let Some(planned) = self.planned(target) {
            return planned
                .json
                .map(|text| codec::wrapping_json(&text).map_err(json::unreadable))
                .transpose();
        }
        match json::outcome(self.cluster().call_as(user, Method::GET, &path_of(target), None).await?).await {
            Err(refusal) if refusal.code == 404 => Ok(None),
            object => object.map(Some),
        }
    }

    async fn write(
        &self,
        api: &ApiRequest,
        target: &Target,
        user: &User,
        mut request: Request,
    ) -> Result<Response, Status> {
        let body = json::decode(&mut request).await?;
        let name = target.name.clone().unwrap_or_else(|| body.name().to_owned());
        let target = &Target { name: Some(name), ..target.clone() };
        let earlier = self.planned(target);
        let write = PlannedWrite { api, target, user, head: request.into_parts().0, body };
        if api.verb == Verb::Delete {
            return self.delete(write, earlier).await;
        }

        let definition = self.planned(&definition_of(target)).filter(|definition| definition.defines_anew);
        let namespace =
            target.namespace.as_deref().and_then(|name| self.planned(&Target::of_namespace(name)));
        let prediction = if target.subresource.is_some() && earlier.is_some() {
            self.unchecked(&write).await?
        } else if definition.is_some() {
            if namespace.is_none()
                && let Some(name) = &target.namespace
                && self.current(&Target::of_namespace(name), user).await.is_ok_and(|found| found.is_none())
            {
                return Err(Status::not_found(NAMESPACES, name));
            }
            Prediction::Checked(self.in_scratch(&write).await?)
        } else if let Some(earlier) = &earlier {
            self.check_further_write(&write, earlier.is_new).await?
        } else if let Some(Planned { json: Some(namespace), is_new: true, .. }) = namespace
            && may_create(&write)
        {
            self.in_default_namespace(&write, &namespace).await?
        } else {
            self.in_cluster(&write).await?
        };

        let is_checked = matches!(prediction, Prediction::Checked(_));
        let drafted = prediction.into_drafted();

        // The guard's own dry runs must leave no trace.
        if api.query.get("dryRun").is_none() {
            let target = Target { name: Some(drafted.object.name().to_owned()), ..target.clone() };
            let mut defines_anew = false;
            if target.qualified() == DEFINITIONS {
                let old = self.current(&target, user).await?;
                defines_anew = earlier.as_ref().is_some_and(|earlier| earlier.defines_anew)
                    || old.is_none_or(|old| old["spec"] != drafted.object["spec"]);
                if let Some(scratch) = &mut *self.scratch.lock().await {
                    scratch.definitions.remove(drafted.object.name());
                }
            }
            let is_new = earlier.map_or(drafted.is_new, |earlier| earlier.is_new);
            self.planned.lock().insert(
                key_of(&target),
                Planned { json: Some(drafted.object.to_string().into()), is_new, defines_anew },
            );
        }
        let mut response = response_to(drafted);
        if !is_checked {
            response.extensions_mut().insert(Unchecked);
        }
        Ok(response)
    }

    async fn delete(
        &self,
        mut write: PlannedWrite<'_>,
        earlier: Option<Planned>,
    ) -> Result<Response, Status> {
        let target = write.target;
        let mut left = None;
        match &earlier {
            Some(Planned { json: None, .. }) => {
                return Err(Status::not_found(
                    target.qualified(),
                    target.name.as_deref().unwrap_or_default(),
                ));
            }
            Some(Planned { is_new: true, .. }) => {}
            Some(_) | None => {
                write.body["dryRun"] = json!(["All"]);
                let answer = json::outcome(
                    self.cluster()
                        .call_as(write.user, Method::DELETE, &path_of(target), Some(&write.body))
                        .await?,
                )
                .await?;
                if answer.is_terminating() {
                    left = Some(answer.to_string().into());
                }
            }
        }
        self.planned
            .lock()
            .insert(key_of(target), Planned { json: left, is_new: false, defines_anew: false });
        Ok(Json(json!({})).into_response())
    }

    async fn in_cluster(&self, write: &PlannedWrite<'_>) -> Result<Prediction, Status> {
        let mut request = Request::from_parts(write.head.clone(), write.body.to_string().into());
        match drafted(rehearse(self.cluster(), write.api, write.user, &mut request).await?).await {
            Err(refusal) if matches!(refusal.code, 403 | 404) && self.needs_new_object(write) => {
                self.unchecked(write).await
            }
            outcome => Ok(Prediction::Checked(outcome?)),
        }
    }

    /// Whether a Pod or a binding names something that the cluster does not have yet, and may be refused for that.
    fn needs_new_object(&self, PlannedWrite { target, body, .. }: &PlannedWrite<'_>) -> bool {
        let namespace = target.namespace.as_deref();
        let needed = [
            ("", "serviceaccounts", namespace, body.str_at(&["spec", "serviceAccountName"])),
            ("scheduling.k8s.io", "priorityclasses", None, body.str_at(&["spec", "priorityClassName"])),
            ("node.k8s.io", "runtimeclasses", None, body.str_at(&["spec", "runtimeClassName"])),
            (bcs_model::rbac::GROUP, "roles", namespace, body.str_at(&["roleRef", "name"])),
            (bcs_model::rbac::GROUP, "clusterroles", None, body.str_at(&["roleRef", "name"])),
        ];
        needed.into_iter().any(|(group, plural, namespace, name)| {
            let needed = Target {
                group: group.into(),
                plural: plural.into(),
                namespace: namespace.map(Into::into),
                name: Some(name.into()),
                ..Target::default()
            };
            self.planned(&needed).is_some_and(|planned| planned.is_new)
        })
    }

    /// An apply there could be merged into an unrelated object, so it is checked as a create.
    async fn in_default_namespace(
        &self,
        write: &PlannedWrite<'_>,
        namespace: &[u8],
    ) -> Result<Prediction, Status> {
        let PlannedWrite { api, target, user, body, .. } = write;
        if target.qualified() == (Qualified { group: "", name: "pods" })
            && let Some(why) = pod_security_refusal(
                &codec::wrapping_json(namespace).map_err(json::unreadable)?["metadata"]["labels"],
                body,
            )
        {
            return Err(Status::forbidden(target.qualified(), body.name(), why));
        }
        // The answer would tell what that namespace holds, and what its admission adds.
        let in_default = Target { namespace: Some("default".into()), name: None, ..(*target).clone() };
        let authoriser = Authoriser::new(&self.context.records, user);
        if !authoriser
            .allows(Place::Cluster(&self.context.cluster), &Action::on("create", &in_default))
            .await?
        {
            return match self.in_scratch(write).await {
                Err(refusal) if matches!(refusal.code, 403 | 404) => self.unchecked(write).await,
                outcome => Ok(Prediction::Checked(outcome?)),
            };
        }
        let mut moved = body.clone();
        moved.remove_at(&["metadata", "namespace"]);
        let options = ["fieldManager", "fieldValidation"].map(|name| (name, api.query.text(name)));
        let query =
            Serializer::new(String::new()).extend_pairs(options).append_pair("dryRun", "All").finish();
        let collection = path_of(&in_default);
        match drafted(
            self.cluster()
                .call_as(user, Method::POST, &format!("{collection}?{query}"), Some(&moved))
                .await?,
        )
        .await
        {
            Ok(mut drafted) => {
                drafted.object.set_at(&["metadata", "namespace"], target.namespace.as_deref());
                Ok(Prediction::Checked(drafted))
            }
            // Kubernetes looks for the name last, so the object has passed every other check.
            Err(refusal) if refusal.reason == Reason::AlreadyExists => {
                Ok(Prediction::Checked(self.unchecked(write).await?.into_drafted()))
            }
            // That namespace's rights, quotas and accounts say nothing of another's.
            Err(refusal) if matches!(refusal.code, 403 | 404) => self.unchecked(write).await,
            Err(refusal) => Err(refusal),
        }
    }

    /// A further write to an object. The gateway may not know its kind as the cluster does, so that has the last word.
    async fn check_further_write(
        &self,
        write: &PlannedWrite<'_>,
        is_new: bool,
    ) -> Result<Prediction, Status> {
        if write.api.verb == Verb::Create {
            return Err(Status::already_exists(write.target.qualified(), write.body.name()));
        }
        match (self.in_scratch(write).await, is_new) {
            (Ok(drafted), true) => Ok(Prediction::Checked(drafted)),
            (Err(_), true) => self.unchecked(write).await,
            (Err(_), false) => self.in_cluster(write).await,
            (Ok(result), false) => {
                let url = format!("{}?dryRun=All", path_of(write.target));
                match drafted(
                    self.cluster().call_as(write.user, Method::PUT, &url, Some(&result.object)).await?,
                )
                .await
                {
                    Err(refusal) if matches!(refusal.code, 400 | 422) => Err(refusal),
                    Ok(confirmed) => Ok(Prediction::Checked(Drafted { object: confirmed.object, ..result })),
                    Err(_) => Ok(Prediction::Checked(result)),
                }
            }
        }
    }

    async fn in_scratch(&self, write: &PlannedWrite<'_>) -> Result<Drafted, Status> {
        let PlannedWrite { api, target, user, head, body } = write;
        let current = if body.name().is_empty() { None } else { self.current(target, user).await? };
        let mut slot = self.scratch.lock().await;
        let scratch = match &mut *slot {
            Some(scratch) => scratch,
            None => {
                let draft = self.context.registry.scratch().draft(user, &self.context.label, true).await?;
                slot.insert(Scratch { draft, definitions: HashMap::new() })
            }
        };

        // Give the scratch cluster the definition, the namespace and the object.
        let name = target.qualified().to_string();
        if !builtin::is_reserved(target.qualified())
            && scratch.definitions.get(&name) != Some(&target.version)
        {
            let definition =
                self.current(&definition_of(target), user).await?.ok_or_else(Status::no_such_path)?;
            scratch.draft.assume(DEFINITIONS, &without_webhook(definition, &target.version)).await?;
            scratch.definitions.insert(name, target.version.clone());
        }
        if let Some(name) = &target.namespace {
            let namespace = bare_namespace(name);
            scratch.draft.assume(NAMESPACES, &namespace).await?;
        }
        let mut body = body.clone();
        if let Some(current) = &current {
            scratch.draft.assume(target.qualified(), current).await?;
            // The scratch cluster has versions of its own.
            if body.at(RESOURCE_VERSION).is_some()
                && body.at(RESOURCE_VERSION) == current.at(RESOURCE_VERSION)
            {
                body.put_at(RESOURCE_VERSION, scratch.draft.get(target).await?.at(RESOURCE_VERSION));
            }
        }

        let mut drafted =
            scratch.draft.write(api, user, json::media_type(&head.headers), body.to_string().into()).await?;
        drafted
            .object
            .put_at(RESOURCE_VERSION, current.as_ref().and_then(|current| current.at(RESOURCE_VERSION)));
        Ok(drafted)
    }

    /// A guess at what the write would make of its object.
    async fn unchecked(
        &self,
        PlannedWrite { api, target, user, body, .. }: &PlannedWrite<'_>,
    ) -> Result<Prediction, Status> {
        let current = if api.verb == Verb::Create { None } else { self.current(target, user).await? };
        let is_new = current.is_none();
        // A dependent needs some uid to name its owner by.
        let mut object = current.unwrap_or_else(
            || json!({"metadata": {"uid": uuid::Uuid::new_v4(), "namespace": target.namespace}}),
        );
        patch::merge(&mut object, body);
        Ok(Prediction::Guessed(Drafted {
            object,
            is_new,
            warnings: Vec::new(),
            annotations: Default::default(),
        }))
    }
}

impl Driver for RemotePlan<'_> {
    fn kind(&self) -> DriverKind {
        self.cluster().kind()
    }

    fn capabilities(&self) -> Capabilities {
        self.cluster().capabilities()
    }

    fn call<'a>(&'a self, api: &'a ApiRequest, user: &'a User, request: Request) -> Answer<'a, Response> {
        match &api.target {
            Some(target) if !api.verb.is_read() => Box::pin(self.write(api, target, user, request)),
            target => match target.as_ref().and_then(|target| self.planned(target)) {
                Some(planned) => {
                    Box::pin(async { Ok(planned.json.ok_or_else(Status::no_such_path)?.into_response()) })
                }
                None => self.cluster().call(api, user, request),
            },
        }
    }

    fn call_as_gateway<'a>(&'a self, api: &'a ApiRequest, request: Request) -> Answer<'a, Response> {
        match api.target.as_ref().and_then(|target| self.planned(target)) {
            Some(planned) => {
                Box::pin(async { Ok(planned.json.ok_or_else(Status::no_such_path)?.into_response()) })
            }
            None => self.cluster().call_as_gateway(api, request),
        }
    }
}

async fn drafted(response: Response) -> Result<Drafted, Status> {
    let is_new = response.status() == StatusCode::CREATED;
    let warnings = json::warnings_in(response.headers());
    Ok(Drafted { object: json::outcome(response).await?, is_new, warnings, annotations: Default::default() })
}

fn may_create(write: &PlannedWrite<'_>) -> bool {
    write.api.verb == Verb::Create
        || json::media_type(&write.head.headers).starts_with("application/apply-patch")
}

/// The cluster's conversion webhook is out of reach. Storing the version that is written makes it needless.
fn without_webhook(mut definition: Value, version: &str) -> Value {
    if definition["spec"]["conversion"]["strategy"] == "Webhook" {
        definition.set_at(&["spec", "conversion"], json!({"strategy": "None"}));
        for entry in
            definition.at_mut(&["spec", "versions"]).and_then(Value::as_array_mut).into_iter().flatten()
        {
            let is_stored = entry["name"] == version;
            entry.set_at(&["storage"], is_stored);
        }
        definition.set_at(&["status", "storedVersions"], json!([version]));
    }
    definition
}

fn definition_of(target: &Target) -> Target {
    let name = Some(target.qualified().to_string());
    Target {
        group: DEFINITIONS.group.into(),
        version: "v1".into(),
        plural: DEFINITIONS.name.into(),
        name,
        ..Target::default()
    }
}
