//! `kubectl create token`: issues a service account's token, and records who asked for it.

use axum::Json;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use bcs_model::gateway::{DelegatedAccount, Reference};
use bcs_model::json::ValueExt;
use bcs_model::jwt;
use bcs_model::rbac::{Account, TokenRequest};
use bcs_model::request::ApiRequest;
use bcs_model::status::{Reason, Status};
use bcs_store::Freshness;
use http::StatusCode;
use jiff::Timestamp;
use serde_json::Value;

use crate::drivers::Storage;
use crate::identity::{Authenticator, Caller};
use crate::protocol::json;
use crate::registry::{Cluster, Registry};

/// One caller's request for the token of one service account.
pub(crate) struct AccountToken<'a> {
    pub(crate) registry: &'a Registry,
    pub(crate) authenticator: &'a Authenticator,
    pub(crate) caller: &'a Caller,
    pub(crate) cluster: &'a Cluster,
    /// The namespace of the service account.
    pub(crate) namespace: &'a str,
    /// The name of the service account.
    pub(crate) name: &'a str,
}

impl AccountToken<'_> {
    pub(crate) async fn serve(self, api: &ApiRequest, request: Request) -> Result<Response, Status> {
        let driver = &self.cluster.driver;
        if driver.capabilities().issues_tokens {
            return self.forward(api, request).await;
        }
        // The gateway can vouch only for an account that it stores.
        let storage = driver.storage().ok_or_else(Status::no_such_path)?;
        self.sign(storage, request).await
    }

    async fn sign(&self, storage: &dyn Storage, mut request: Request) -> Result<Response, Status> {
        let body = json::decode(&mut request).await?;
        let objects = storage.objects(Freshness::Latest).await?;
        let cluster_uid = self.cluster.id.uid.to_string();
        let mut asked =
            TokenRequest::check(&objects, cluster_uid, (self.namespace, self.name), &body, Timestamp::now())?;

        let Account { namespace, name, uid, bound, .. } = asked.account.clone();
        let account = DelegatedAccount { namespace, name, uid, bound_to: bound, until: asked.expires() };
        let delegation = self.record(account).await?;

        let signer = self.authenticator.signer();
        let token = signer
            .issue_for_account(&mut asked, delegation)
            .map_err(|error| Status::new(Reason::InternalError, format!("cannot sign the token: {error}")))?;
        Ok((StatusCode::CREATED, Json(asked.answer(&token))).into_response())
    }

    /// The gateway cannot end a token that the cluster signs. It records one all the same, so that revoking the
    /// caller can say which tokens remain valid.
    async fn forward(&self, api: &ApiRequest, mut request: Request) -> Result<Response, Status> {
        json::accept_plain(&mut request);
        let response = self.cluster.driver.call(api, &self.caller.user, request).await?;
        let mut issued = Value::Null;
        let response = json::rewrite(response, |answer| {
            issued = answer["status"].clone();
            Ok(())
        })
        .await?;
        let token = issued.str_at(&["token"]);
        if token.is_empty() {
            return Ok(response);
        }
        let Ok(until) = issued.str_at(&["expirationTimestamp"]).parse() else {
            return Err(Status::new(Reason::InternalError, "the cluster did not say when the token expires"));
        };
        let account = DelegatedAccount {
            namespace: self.namespace.into(),
            name: self.name.into(),
            // Before Kubernetes 1.34, only the token's own claims say which account of that name it is for.
            uid: jwt::unverified_claims(token).str_at(&["kubernetes.io", "serviceaccount", "uid"]).to_owned(),
            bound_to: None,
            until,
        };
        self.record(account).await?;
        Ok(response)
    }

    /// Writes the `Delegation`, and then checks the caller's token again. A revocation that runs meanwhile thus
    /// either finds the record, or is noticed here.
    async fn record(&self, account: DelegatedAccount) -> Result<Reference, Status> {
        let delegation = self.registry.delegate(self.caller.as_asker(), self.cluster, account).await?;
        let records = self.registry.confirm().await?;
        self.authenticator.confirm(self.caller, &records)?;
        Ok(delegation)
    }
}
