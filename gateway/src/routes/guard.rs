//! The part of a person's authorisation that needs the object of their write.
//!
//! A cluster cannot make these checks, because it sees the gateway's credential and knows no grant. So the gateway
//! makes them, alike on both drivers. It learns the object from a dry run, which spares it from reading patches.

use axum::extract::Request;
use axum::response::Response;
use bcs_model::gateway::{DriverKind, Role};
use bcs_model::json::ValueExt;
use bcs_model::rbac::{self, Action, PolicyRule, Rule, Stored, Writer};
use bcs_model::request::{ApiRequest, Target, Verb};
use bcs_model::status::{Qualified, Reason, Status};
use bcs_model::user::User;
use bcs_model::{builtin, protobuf};
use http::StatusCode;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::rehearsal::rehearse;
use crate::access::{Authoriser, Place};
use crate::drivers::{Answer, Capabilities, Driver, OwnAuthoriser};
use crate::protocol::{DEFINITIONS, json};
use crate::registry::{Cluster, Records};

const JSON_PATCH: &str = "application/json-patch+json";
/// Each may cost a request to the cluster.
const MAX_CUSTOM_RESOURCES: usize = 500;

/// A cluster's driver, with the checks in front of the writes that need them.
pub(crate) struct Guard<'a> {
    pub(crate) records: &'a Records,
    pub(crate) cluster: &'a Cluster,
    /// The cluster's own driver, or one that also shows the earlier writes of a changeset.
    pub(crate) driver: &'a dyn Driver,
}

impl Driver for Guard<'_> {
    fn kind(&self) -> DriverKind {
        self.driver.kind()
    }

    fn capabilities(&self) -> Capabilities {
        self.driver.capabilities()
    }

    fn call<'a>(&'a self, api: &'a ApiRequest, user: &'a User, request: Request) -> Answer<'a, Response> {
        match &api.target {
            Some(target) if self.is_needed(api, target, user) => {
                Box::pin(self.write(api, target, user, request))
            }
            _ => self.driver.call(api, user, request),
        }
    }
}

impl Guard<'_> {
    /// Whether the request writes a role or a binding, or may create an object for a user who may only change them.
    fn is_needed(&self, api: &ApiRequest, target: &Target, user: &User) -> bool {
        if !matches!(api.verb, Verb::Create | Verb::Update | Verb::Patch) || user.is_judged_by_rbac() {
            return false;
        }
        let authoriser = Authoriser::new(self.records, user);
        if target.group == rbac::GROUP {
            return !authoriser.administers(Place::Cluster(self.cluster));
        }
        // Each built-in role may create whatever it may change.
        api.verb != Verb::Create
            && target.subresource.is_none()
            && authoriser
                .holds(self.cluster, target.namespace.as_deref(), |role| matches!(role, Role::Custom(_)))
    }

    async fn write(
        &self,
        api: &ApiRequest,
        target: &Target,
        user: &User,
        mut request: Request,
    ) -> Result<Response, Status> {
        let driver = self.driver;
        let authoriser = Authoriser::new(self.records, user);
        let passes_on_rights = target.group == rbac::GROUP;
        let may_create = api.verb == Verb::Create
            || authoriser.allows(Place::Cluster(self.cluster), &Action::on("create", target)).await?;
        if may_create && !passes_on_rights {
            return driver.call(api, user, request).await;
        }

        // The dry run and the write must get the same operations, however a server reads their text.
        if json::media_type(request.headers()) == JSON_PATCH {
            let patch = json::decode(&mut request).await?;
            json::replace(&mut request, &patch);
        }
        let rehearsal = rehearse(driver, api, user, &mut request).await?;
        if !rehearsal.status().is_success() {
            return Ok(rehearsal);
        }
        let creates = rehearsal.status() == StatusCode::CREATED;
        let object = json::outcome(rehearsal).await?;
        if creates && !may_create {
            let why = format!("user {:?} may not create it, and it does not exist", user.name);
            return Err(Status::forbidden(target.qualified(), object.name(), why));
        }
        if passes_on_rights {
            self.check_passed_on(target, user, &object, creates).await?;
        }

        // The verdict is on one object, which the write must not bring back. A role's is also on one version of it.
        if !creates {
            let fields: &[&str] = if passes_on_rights { &["uid", "resourceVersion"] } else { &["uid"] };
            add_preconditions(&mut request, fields, &object["metadata"]).await?;
        }
        driver.call(api, user, request).await
    }

    /// Refuses a role or a binding that gives more than its writer holds.
    async fn check_passed_on(
        &self,
        target: &Target,
        user: &User,
        object: &Value,
        creates: bool,
    ) -> Result<(), Status> {
        let RelatedObjects { old, bound, kubernetes_admin } = match self
            .read_related(target, user, object, creates)
            .await
        {
            // A credential that only impersonates cannot read roles. That cluster makes this check by itself.
            Err(refusal) if refusal.reason == Reason::Forbidden && self.checks_caller(user) => return Ok(()),
            related => related?,
        };
        let authoriser = Authoriser::new(self.records, user);
        let mut rights = authoriser.rights(Place::Cluster(self.cluster), target.namespace.as_deref()).await?;
        rights.add_stored(PolicyRule::all_of(&kubernetes_admin).into_iter().map(Rule::Policy).collect());

        let writer = Writer { rights: &rights, user, target, object };
        let must_be_custom =
            writer.check_passed_on(&OneRole(bound.map(|role| role.to_string())), old.as_ref())?;
        if must_be_custom.len() > MAX_CUSTOM_RESOURCES {
            let why = format!("it names more than {MAX_CUSTOM_RESOURCES} custom resources: split it");
            return Err(Status::forbidden(target.qualified(), object.name(), why));
        }
        for (group, plural) in &must_be_custom {
            if !self.is_custom(Qualified { group, name: plural }).await? {
                return Err(writer
                    .not_held(format!("on {plural}.{group}, which no definition in the cluster serves")));
            }
        }
        Ok(())
    }

    async fn is_custom(&self, resource: Qualified<'_>) -> Result<bool, Status> {
        if self.cluster.custom_kind(resource).await?.is_some() {
            return Ok(true);
        }
        let definition =
            format!("{DEFINITIONS}/{}", utf8_percent_encode(&resource.to_string(), NON_ALPHANUMERIC));
        Ok(!builtin::is_reserved(resource) && self.driver.get_if_served(&definition).await?.is_some())
    }

    fn checks_caller(&self, user: &User) -> bool {
        self.capabilities().authoriser_for(user) == OwnAuthoriser::ChecksCaller
    }

    async fn read_related(
        &self,
        target: &Target,
        user: &User,
        object: &Value,
        creates: bool,
    ) -> Result<RelatedObjects, Status> {
        let namespace = target.namespace.as_deref();
        let mut related = RelatedObjects::default();
        if !creates {
            related.old = self.read(&target.plural, namespace, object.name()).await?;
        }
        let role = object.str_at(&["roleRef", "name"]);
        match object.str_at(&["roleRef", "kind"]) {
            "Role" => related.bound = self.read("roles", namespace, role).await?,
            "ClusterRole" => related.bound = self.read("clusterroles", None, role).await?,
            _ => {}
        }
        if Authoriser::new(self.records, user).holds(self.cluster, namespace, |role| *role == Role::Admin) {
            related.kubernetes_admin = self.read("clusterroles", None, "admin").await?.unwrap_or_default();
        }
        Ok(related)
    }

    async fn read(&self, plural: &str, namespace: Option<&str>, name: &str) -> Result<Option<Value>, Status> {
        let escaped = |text| utf8_percent_encode(text, NON_ALPHANUMERIC);
        let scope =
            namespace.map(|namespace| format!("namespaces/{}/", escaped(namespace))).unwrap_or_default();
        self.driver
            .get_if_served(&format!("/apis/{}/v1/{scope}{plural}/{}", rbac::GROUP, escaped(name)))
            .await
    }
}

/// Makes an update or a patch fail unless these fields of the stored object's metadata are as given.
async fn add_preconditions(request: &mut Request, fields: &[&str], metadata: &Value) -> Result<(), Status> {
    let mut body = json::decode(request).await?;
    for field in fields {
        if let Value::Array(operations) = &mut body {
            operations.insert(
                0,
                json!({"op": "test", "path": format!("/metadata/{field}"), "value": metadata[field]}),
            );
        } else {
            body.set_at(&["metadata", field], metadata[field].clone());
        }
    }
    if json::media_type(request.headers()) == protobuf::MEDIA_TYPE {
        json::set_media_type(request.headers_mut(), json::MEDIA_TYPE);
    }
    json::replace(request, &body);
    Ok(())
}

/// The stored objects that the check of a role or a binding depends on.
#[derive(Default)]
struct RelatedObjects {
    /// The object that the write replaces.
    old: Option<Value>,
    /// The role that a binding names.
    bound: Option<Value>,
    /// The cluster's own role `admin`, if the writer is an admin. Packages add rules to it, and to `edit` and `view`,
    /// which an admin must still be able to bind.
    kubernetes_admin: Value,
}

/// A cluster that holds nothing but the role that a binding names, as JSON.
struct OneRole(Option<String>);

impl Stored for OneRole {
    fn json(&self, _: &str, _: &str, _: Option<&str>, _: &str) -> Option<&[u8]> {
        self.0.as_deref().map(str::as_bytes)
    }

    fn all_json(&self, _: &str, _: &str, _: Option<&str>) -> Vec<&[u8]> {
        Vec::new()
    }
}
