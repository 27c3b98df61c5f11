//! `kubectl auth can-i` and `auth whoami`.
//!
//! A cluster cannot answer these alone: it does not know the caller's grants, and unless it is impersonated
//! it does not even know the caller. The gateway answers with the code that decides real requests, and
//! where a Kubernetes cluster could still refuse what a grant allows, the cluster has the last word.

use axum::Json;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use bcs_model::builtin;
use bcs_model::json::ValueExt;
use bcs_model::request::{ApiRequest, Query, Target, Verb};
use bcs_model::status::Status;
use bcs_model::user::User;
use http::StatusCode;
use serde_json::{Value, json};

use super::role::EDITABLE;
use super::{Destination, Role, allows, allows_on_gateway, is_admin, role_in};
use crate::driver::Driver;
use crate::json;
use crate::registry::{Cluster, Records, Registry};

#[derive(Clone, Copy)]
pub(crate) enum Review {
    Access,
    Rules,
    Identity,
}

impl Review {
    pub(crate) fn asked_by(api: &ApiRequest) -> Option<Self> {
        let target =
            api.target.as_ref().filter(|target| api.verb == Verb::Create && target.name.is_none())?;
        match (target.group.as_str(), target.plural.as_str()) {
            ("authorization.k8s.io", "selfsubjectaccessreviews") => Some(Self::Access),
            ("authorization.k8s.io", "selfsubjectrulesreviews") => Some(Self::Rules),
            ("authentication.k8s.io", "selfsubjectreviews") => Some(Self::Identity),
            _ => None,
        }
    }

    pub(crate) async fn answer(
        self,
        registry: &Registry,
        destination: &Destination,
        user: &User,
        mut request: Request,
    ) -> Result<Response, Status> {
        let mut review = json::decode(&mut request).await?;
        let records = registry.latest().await?;
        let cluster = match destination {
            Destination::Cluster(cluster) => Some(&**cluster),
            Destination::Registry | Destination::Metrics => None,
        };
        let driver = cluster.map(|cluster| &cluster.driver);
        let (api_version, kind, status) = match (self, driver) {
            (Self::Identity, Some(driver @ Driver::Kubernetes(cluster))) if cluster.impersonates() => {
                return driver.call(request).await;
            }
            (Self::Identity, _) => {
                let status = json!({"userInfo": {"username": user.name, "groups": user.groups}});
                ("authentication.k8s.io/v1", "SelfSubjectReview", status)
            }
            (Self::Access, _) => {
                let status = match (would_allow(&records, user, cluster, &review).await?, driver) {
                    (true, Some(driver @ Driver::Kubernetes(_))) => return driver.call(request).await,
                    (true, _) => json!({"allowed": true}),
                    (false, _) => json!({"allowed": false}),
                };
                ("authorization.k8s.io/v1", "SelfSubjectAccessReview", status)
            }
            (Self::Rules, _) => {
                let namespace = Some(review.str_at(&["spec", "namespace"]));
                let granted = || role_in(&records, user, cluster?, namespace);
                let status = match (is_admin(user).then_some(Role::Admin).or_else(granted), driver) {
                    (Some(Role::Admin), Some(driver @ Driver::Kubernetes(_))) if is_admin(user) => {
                        return driver.call(request).await;
                    }
                    (role, _) => rules(role),
                };
                ("authorization.k8s.io/v1", "SelfSubjectRulesReview", status)
            }
        };
        review.set_at(&["apiVersion"], api_version);
        review.set_at(&["kind"], kind);
        review.set_at(&["status"], status);
        Ok((StatusCode::CREATED, Json(review)).into_response())
    }
}

async fn would_allow(
    records: &Records,
    user: &User,
    cluster: Option<&Cluster>,
    review: &Value,
) -> Result<bool, Status> {
    let mut api = described_by(review)?;
    let Some(cluster) = cluster else { return Ok(allows_on_gateway(user, &api)) };
    // kubectl names its current namespace even when it asks about a kind that has none.
    if let Some(target) = api.target.as_mut().filter(|_| !is_admin(user))
        && is_cluster_scoped(cluster, target).await?
    {
        target.namespace = None;
    }
    allows(records, user, cluster, &api).await
}

async fn is_cluster_scoped(cluster: &Cluster, target: &Target) -> Result<bool, Status> {
    let built_in = (builtin::infos().iter())
        .find(|info| info.group == target.group && info.names.plural == target.plural);
    match built_in {
        Some(info) => Ok(!info.namespaced),
        None if target.group == "apiextensions.k8s.io" => Ok(true),
        None => Ok(cluster.custom_kind(target.qualified()).await?.is_some_and(|kind| !kind.namespaced)),
    }
}

/// The request that an access review asks about.
fn described_by(review: &Value) -> Result<ApiRequest, Status> {
    use Verb::*;

    let attributes = |name| review.at(&["spec", name]);
    let asked = match (attributes("resourceAttributes"), attributes("nonResourceAttributes")) {
        (Some(asked), None) => asked,
        (None, Some(asked)) => {
            return ApiRequest::parse(&asked.str_at(&["verb"]).to_uppercase(), asked.str_at(&["path"]), None);
        }
        _ => {
            let why = "exactly one of nonResourceAttributes or resourceAttributes must be specified";
            return Err(Status::bad_request(why));
        }
    };
    let text = |name| asked.str_at(&[name]).to_owned();
    let given = |name| Some(text(name)).filter(|text| !text.is_empty());
    let verbs = [Get, List, Watch, Create, Update, Patch, Delete, DeleteCollection];
    let target = Target {
        group: text("group"),
        version: text("version"),
        namespace: given("namespace"),
        plural: text("resource"),
        name: given("name"),
        subresource: given("subresource"),
        rest: Vec::new(),
    };
    let verb = verbs.into_iter().find(|verb| verb.as_str() == text("verb")).unwrap_or(Other);
    Ok(ApiRequest { verb, segments: Vec::new(), target: Some(target), query: Query::default() })
}

/// RBAC rules cannot say "all but Secrets" or "all custom resources", so the list admits to being incomplete.
fn rules(role: Option<Role>) -> Value {
    let rule = |verb, (group, plural)| json!({"verbs": [verb], "apiGroups": [group], "resources": [plural]});
    let (rules, unlisted) = match role {
        Some(Role::Admin) => (vec![rule("*", ("*", "*"))], ""),
        Some(Role::Editor) => (
            EDITABLE.map(|resource| rule("*", resource)).to_vec(),
            "an editor also reads all resources but Secrets, and writes custom resources",
        ),
        Some(Role::Viewer) => (Vec::new(), "a viewer reads all resources but Secrets"),
        None => (Vec::new(), ""),
    };
    let discovery = ["/api", "/api/*", "/apis", "/apis/*", "/openapi/*", "/version"];
    json!({
        "resourceRules": rules,
        "nonResourceRules": [{"verbs": ["get"], "nonResourceURLs": discovery}],
        "incomplete": !unlisted.is_empty(),
        "evaluationError": unlisted,
    })
}
