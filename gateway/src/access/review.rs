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
use bcs_model::rbac::Action;
use bcs_model::request::{ApiRequest, Query, Target, Verb};
use bcs_model::status::Status;
use bcs_model::user::User;
use http::StatusCode;
use serde_json::{Value, json};

use super::role::EDITABLE;
use super::{Destination, Role, account, allows, allows_on_gateway, is_admin, role_in};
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
            Destination::Cluster(cluster) | Destination::Outlines(cluster) => Some(&**cluster),
            Destination::Fleet(_) | Destination::Registry | Destination::Metrics => None,
        };
        let asker = Asker { records: &records, user, cluster };
        let (api_version, kind, status) = match self {
            Self::Identity => ("authentication.k8s.io/v1", "SelfSubjectReview", asker.identity()),
            Self::Access => {
                ("authorization.k8s.io/v1", "SelfSubjectAccessReview", asker.access(&review).await?)
            }
            Self::Rules => ("authorization.k8s.io/v1", "SelfSubjectRulesReview", asker.rules(&review).await?),
        };
        let status = match status {
            Verdict::Status(status) => status,
            Verdict::LeftTo(cluster) => return cluster.driver.call(request).await,
        };
        review.set_at(&["apiVersion"], api_version);
        review.set_at(&["kind"], kind);
        review.set_at(&["status"], status);
        Ok((StatusCode::CREATED, Json(review)).into_response())
    }
}

enum Verdict<'a> {
    Status(Value),
    /// The cluster knows better.
    LeftTo(&'a Cluster),
}

/// Who asks, and about which cluster, if not about the gateway itself.
struct Asker<'a> {
    records: &'a Records,
    user: &'a User,
    cluster: Option<&'a Cluster>,
}

impl<'a> Asker<'a> {
    fn kubernetes(&self) -> Option<&'a Cluster> {
        self.cluster.filter(|cluster| cluster.driver.is_kubernetes())
    }

    fn impersonated(&self) -> Option<&'a Cluster> {
        self.cluster.filter(|cluster| matches!(&cluster.driver, Driver::Kubernetes(to) if to.impersonates()))
    }

    /// The cluster whose RBAC decides, if the asker is a service account.
    fn home(&self) -> Option<&'a Cluster> {
        self.cluster.filter(|_| self.user.account.is_some())
    }

    fn identity(&self) -> Verdict<'a> {
        let mut status = json!({"userInfo": {"username": self.user.name, "groups": self.user.groups}});
        if let Some(account) = &self.user.account {
            status.set_at(&["userInfo", "uid"], account.uid.as_str());
        }
        self.impersonated().map_or(Verdict::Status(status), Verdict::LeftTo)
    }

    async fn access(&self, review: &Value) -> Result<Verdict<'a>, Status> {
        let action = Action::reviewed_by(review)?;
        let allowed = match (action, self.home()) {
            (Action::Resource("impersonate", _), _) => false,
            (action, Some(home)) => {
                account::rights(home, self.user, action.namespace()).await?.allow(&action)
            }
            (action, None) => self.is_granted(request_for(action)?).await?,
        };
        let last_word = self.kubernetes().filter(|_| allowed);
        Ok(last_word.map_or_else(|| Verdict::Status(json!({"allowed": allowed})), Verdict::LeftTo))
    }

    async fn is_granted(&self, mut api: ApiRequest) -> Result<bool, Status> {
        let Some(cluster) = self.cluster else { return Ok(allows_on_gateway(self.user, &api)) };
        // kubectl names its current namespace even when it asks about a kind that has none.
        if let Some(target) = api.target.as_mut().filter(|_| !is_admin(self.user))
            && is_cluster_scoped(cluster, target).await?
        {
            target.namespace = None;
        }
        allows(self.records, self.user, cluster, &api).await
    }

    async fn rules(&self, review: &Value) -> Result<Verdict<'a>, Status> {
        let namespace = match review.str_at(&["spec", "namespace"]) {
            "" => return Err(Status::bad_request("no namespace on request")),
            namespace => Some(namespace),
        };
        if let Some(home) = self.home() {
            return Ok(Verdict::Status(account::rights(home, self.user, namespace).await?.listed()));
        }
        let role_within = |namespace| {
            let granted = || role_in(self.records, self.user, self.cluster?, namespace);
            is_admin(self.user).then_some(Role::Admin).or_else(granted)
        };
        let role = role_within(namespace);
        // What the gateway's own credential may do says little about an admin of a few namespaces.
        let knows_better = self.impersonated().or(self.kubernetes().filter(|_| role_within(None) == role));
        Ok(match (role, knows_better) {
            (Some(Role::Admin), Some(cluster)) => Verdict::LeftTo(cluster),
            (Some(_), _) if self.impersonated().is_some() => Verdict::Status(listed(
                Vec::new(),
                "both a grant and the cluster's RBAC decide: ask about one action",
            )),
            _ => Verdict::Status(rules(role)),
        })
    }
}

async fn is_cluster_scoped(cluster: &Cluster, target: &Target) -> Result<bool, Status> {
    let built_in = (builtin::infos().iter())
        .find(|info| info.group == target.group && info.names.plural == target.plural);
    match built_in {
        Some(info) => Ok(!info.namespaced),
        None => match cluster.custom_kind(target.qualified()).await? {
            Some(kind) => Ok(!kind.namespaced),
            None => cluster.is_cluster_scoped(target.qualified()).await,
        },
    }
}

fn request_for(action: Action) -> Result<ApiRequest, Status> {
    use Verb::*;

    match action {
        Action::Path(method, path) => ApiRequest::parse(&method.to_uppercase(), &path, None),
        Action::Resource(asked, target) => {
            let verbs = [Get, List, Watch, Create, Update, Patch, Delete, DeleteCollection];
            let verb = verbs.into_iter().find(|verb| verb.as_str() == asked).unwrap_or(Other);
            Ok(ApiRequest { verb, segments: Vec::new(), target: Some(target), query: Query::default() })
        }
    }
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
    listed(rules, unlisted)
}

fn listed(rules: Vec<Value>, unlisted: &str) -> Value {
    let discovery = ["/api", "/api/*", "/apis", "/apis/*", "/openapi/*", "/version"];
    json!({
        "resourceRules": rules,
        "nonResourceRules": [{"verbs": ["get"], "nonResourceURLs": discovery}],
        "incomplete": !unlisted.is_empty(),
        "evaluationError": unlisted,
    })
}
