//! `kubectl auth can-i` and `kubectl auth whoami`.
//!
//! A cluster cannot answer these alone: it does not know the caller's grants, and unless the gateway impersonates
//! the caller it does not even know who is asking. So the gateway asks its authoriser, as it does for real requests.
//! If the cluster has an authoriser of its own, which could still refuse, the review is passed on to it.

use axum::extract::Request;
use axum::response::Response;
use bcs_model::json::ValueExt;
use bcs_model::rbac::Action;
use bcs_model::request::{ApiRequest, Verb};
use bcs_model::status::Status;
use bcs_model::user::User;
use http::StatusCode;
use serde_json::{Value, json};

use crate::access::{self, Authoriser, Place};
use crate::drivers::OwnAuthoriser;
use crate::identity::may_impersonate;
use crate::protocol::json;
use crate::registry::Registry;

/// The kinds with which callers ask about themselves.
#[derive(Clone, Copy)]
pub(crate) enum Review {
    /// A SelfSubjectAccessReview, from `kubectl auth can-i`.
    Access,
    /// A SelfSubjectRulesReview, from `kubectl auth can-i --list`.
    Rules,
    /// A SelfSubjectReview, from `kubectl auth whoami`.
    Identity,
}

/// Who answers a review.
enum Answer {
    /// The gateway, with this `status`.
    Gateway(Value),
    Cluster,
}

impl Review {
    pub(crate) fn asked_by(api: &ApiRequest) -> Option<Self> {
        let target = api.target.as_ref()?;
        if api.verb != Verb::Create || target.name.is_some() {
            return None;
        }
        match (target.group.as_str(), target.plural.as_str()) {
            ("authorization.k8s.io", "selfsubjectaccessreviews") => Some(Self::Access),
            ("authorization.k8s.io", "selfsubjectrulesreviews") => Some(Self::Rules),
            ("authentication.k8s.io", "selfsubjectreviews") => Some(Self::Identity),
            _ => None,
        }
    }

    pub(crate) async fn serve(
        self,
        registry: &Registry,
        place: Place<'_>,
        api: &ApiRequest,
        user: &User,
        mut request: Request,
    ) -> Result<Response, Status> {
        let encoding = json::negotiate(request.headers())?;
        let mut review = json::decode(&mut request).await?;
        let records = registry.latest().await?;
        let own_authoriser = match place {
            Place::Cluster(cluster) => cluster.driver.capabilities().authoriser_for(user),
            Place::Gateway => OwnAuthoriser::None,
        };
        let reviewer =
            Reviewer { authoriser: Authoriser::on_latest(&records, user), user, place, own_authoriser };
        let (api_version, kind, answer) = match self {
            Self::Identity => ("authentication.k8s.io/v1", "SelfSubjectReview", reviewer.identity()),
            Self::Access => {
                ("authorization.k8s.io/v1", "SelfSubjectAccessReview", reviewer.access(&review).await?)
            }
            Self::Rules => {
                ("authorization.k8s.io/v1", "SelfSubjectRulesReview", reviewer.rules(&review).await?)
            }
        };
        match (answer, place) {
            (Answer::Gateway(status), _) => {
                review.set_at(&["apiVersion"], api_version);
                review.set_at(&["kind"], kind);
                review.set_at(&["status"], status);
                Ok(json::respond(StatusCode::CREATED, &review, encoding))
            }
            (Answer::Cluster, Place::Cluster(cluster)) => cluster.driver.call(api, user, request).await,
            (Answer::Cluster, Place::Gateway) => Err(Status::no_such_path()),
        }
    }
}

/// Answers one user's reviews about one place.
struct Reviewer<'a> {
    authoriser: Authoriser<'a>,
    user: &'a User,
    place: Place<'a>,
    own_authoriser: OwnAuthoriser,
}

impl Reviewer<'_> {
    fn identity(&self) -> Answer {
        if self.own_authoriser == OwnAuthoriser::ChecksCaller {
            return Answer::Cluster;
        }
        Answer::Gateway(json!({"userInfo": self.user.info()}))
    }

    async fn access(&self, review: &Value) -> Result<Answer, Status> {
        let allowed = self.is_allowed(Action::reviewed_by(review)?).await?;
        if allowed && self.own_authoriser != OwnAuthoriser::None {
            return Ok(Answer::Cluster);
        }
        Ok(Answer::Gateway(json!({"allowed": allowed})))
    }

    async fn is_allowed(&self, mut action: Action<'_>) -> Result<bool, Status> {
        if let Action::Resource(asked) = &mut action {
            // The gateway decides who may impersonate, whatever the caller's roles say.
            if asked.verb == "impersonate" && !self.user.is_of_test_cluster {
                return Ok(may_impersonate(self.user));
            }
            // kubectl names its current namespace even when it asks about a kind that has none. A real request for
            // that kind would name no namespace, so a grant on that namespace would not cover it.
            if let Place::Cluster(cluster) = self.place
                && !self.user.is_judged_by_rbac()
                && asked.target.namespace.is_some()
                && !self.authoriser.administers(self.place)
                && cluster.is_cluster_scoped(asked.target.qualified()).await?
            {
                asked.target.to_mut().namespace = None;
            }
        }
        if let Place::Cluster(cluster) = self.place
            && access::lists_own_namespaces(self.authoriser, cluster, &action)
        {
            return Ok(true);
        }
        self.authoriser.allows(self.place, &action).await
    }

    async fn rules(&self, review: &Value) -> Result<Answer, Status> {
        let namespace = review.str_at(&["spec", "namespace"]);
        if namespace.is_empty() {
            return Err(Status::bad_request("no namespace on request"));
        }
        let rights = self.authoriser.rights(self.place, Some(namespace)).await?;
        let mut status = rights.listed();
        // A path is in no namespace, so only a grant on the whole cluster allows one. For a service account the list
        // stays as Kubernetes gives it, with the paths of its RoleBindings.
        if !self.user.is_judged_by_rbac() {
            status.non_resource_rules =
                self.authoriser.rights(self.place, None).await?.listed().non_resource_rules;
        }
        match self.own_authoriser {
            OwnAuthoriser::None => {}
            // The gateway allows such a caller everything, so only the cluster's own rules limit them.
            _ if self.authoriser.administers(self.place) || self.user.is_judged_by_rbac() => {
                return Ok(Answer::Cluster);
            }
            OwnAuthoriser::ChecksGateway => {}
            // What two lists of rules both allow cannot be written as a list of rules.
            OwnAuthoriser::ChecksCaller => {
                status.incomplete = true;
                status.resource_rules.clear();
                status.evaluation_error =
                    "both a grant and the cluster's RBAC decide: ask about one action".into();
            }
        }
        Ok(Answer::Gateway(json!(status)))
    }
}
