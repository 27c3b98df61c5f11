//! TokenReview, with which a workload learns whose token it has been sent. In a cluster that the gateway stores, the
//! gateway has issued the tokens, so it answers.

use axum::extract::Request;
use axum::response::Response;
use bcs_model::json::ValueExt;
use bcs_model::request::{ApiRequest, Verb};
use bcs_model::status::{Reason, Status};
use bcs_store::Freshness;
use http::StatusCode;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::drivers::Storage;
use crate::identity::{AUDIENCE, Authenticator};
use crate::protocol::json;
use crate::registry::{Cluster, Registry};

pub(crate) fn is_asked_by(api: &ApiRequest) -> bool {
    api.verb == Verb::Create && api.segments == ["apis", "authentication.k8s.io", "v1", "tokenreviews"]
}

pub(crate) struct TokenReview<'a> {
    pub(crate) registry: &'a Registry,
    pub(crate) authenticator: &'a Authenticator,
    pub(crate) cluster: &'a Cluster,
    pub(crate) storage: &'a dyn Storage,
}

impl TokenReview<'_> {
    pub(crate) async fn serve(self, mut request: Request) -> Result<Response, Status> {
        let encoding = json::negotiate(request.headers())?;
        let asked = json::decode(&mut request).await?;
        let spec = &asked["spec"];
        if spec.str_at(&["token"]).is_empty() {
            return Err(Status::bad_request("token is required for TokenReview in authentication"));
        }
        let status = match self.status(spec).await {
            Err(refusal) if refusal.reason == Reason::Unauthorized => {
                json!({"user": {}, "error": refusal.message})
            }
            outcome => outcome?,
        };
        let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "metadata": {}, "spec": spec, "status": status});
        Ok(json::respond(StatusCode::CREATED, &review, encoding))
    }

    async fn status(&self, spec: &Value) -> Result<Value, Status> {
        let mut audiences: Vec<&str> =
            spec.items_at(&["audiences"]).iter().filter_map(Value::as_str).collect();
        if audiences.is_empty() {
            audiences.push(AUDIENCE);
        }
        let records = self.registry.latest().await?;
        let caller = self.authenticator.review(spec.str_at(&["token"]), &audiences, &records).await?;
        let id = &self.cluster.id;
        let is_valid_here = match &caller.user.account {
            Some(account) => {
                account.cluster.parse() == Ok(id.uid)
                    && account.still_exists(&self.storage.objects(Freshness::Latest).await?, Timestamp::now())
            }
            None => caller.user.only_cluster.as_ref().is_none_or(|only| *only == id.name),
        };
        if !is_valid_here {
            return Err(Status::new(
                Reason::Unauthorized,
                "the token is for another cluster, or its service account has been deleted",
            ));
        }
        audiences.retain(|wanted| caller.audiences.iter().any(|own| own == wanted));
        Ok(json!({"authenticated": true, "user": caller.user.info(), "audiences": audiences}))
    }
}
