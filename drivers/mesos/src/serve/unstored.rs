//! The resources that are answered and never stored. The gateway answers those that are about tokens or the caller.

use axum::body::Body;
use bcs_model::accept::not_acceptable;
use bcs_model::json::ValueExt;
use bcs_model::options::ReadAt;
use bcs_model::request::{Target, Verb};
use bcs_model::status::Status;
use bcs_model::{builtin, rbac};
use http::{Response, StatusCode};
use serde_json::{Value, json};

use super::accept::Form;
use super::{Call, render, with_warnings};
use crate::{cost, failure};

#[derive(Clone, Copy)]
pub(super) enum Unstored {
    /// The older way to write `pods/binding`.
    Bindings,
    ComponentStatuses,
    AccessReviews,
}

impl Unstored {
    pub(super) fn named_by(target: &Target) -> Option<Self> {
        let unstored = match (target.group.as_str(), target.plural.as_str(), &target.namespace) {
            ("", "bindings", Some(_)) => Self::Bindings,
            ("", "componentstatuses", None) => Self::ComponentStatuses,
            ("authorization.k8s.io", "subjectaccessreviews", None)
            | ("authorization.k8s.io", "localsubjectaccessreviews", Some(_)) => Self::AccessReviews,
            _ => return None,
        };
        if target.version == "v1" && target.subresource.is_none() { Some(unstored) } else { None }
    }
}

impl Call<'_> {
    pub(super) async fn answer_unstored(
        &self,
        unstored: Unstored,
        body: Body,
    ) -> Result<Response<Body>, Status> {
        match (unstored, self.request.verb, &self.target.name) {
            (Unstored::Bindings, Verb::Create, None) => self.bind(body).await,
            (Unstored::AccessReviews, Verb::Create, None) => self.review_access(body).await,
            (Unstored::ComponentStatuses, Verb::Get | Verb::List, _) => self.components().await,
            _ => Err(failure::method_not_allowed()),
        }
    }

    async fn bind(&self, body: Body) -> Result<Response<Body>, Status> {
        let input = self.input(body).await?;
        cost::before_parsing(&input.bytes).await?;
        let name = input.object(true)?.value.name().to_owned();
        let target = Target {
            plural: "pods".into(),
            name: Some(name),
            subresource: Some("binding".into()),
            ..self.target.clone()
        };
        Call { target: &target, ..*self }.write(input.bytes.into()).await
    }

    async fn review_access(&self, body: Body) -> Result<Response<Body>, Status> {
        let input = self.input(body).await?;
        let wanted = self.wanted(false)?;
        if let Form::Table(..) = wanted.form {
            return Err(not_acceptable());
        }
        cost::before_parsing(&input.bytes).await?;
        let access = self.cluster.access(&self.cluster.snapshot(ReadAt::Latest).await?);
        let namespace = self.target.namespace.as_deref();
        let mut review = input.object(true)?.value;
        builtin::normalise_unstored(&self.target.group, rbac::review_kind(namespace), &mut review)?;
        let review = rbac::review_access(&review, namespace, &access)?;
        let mut response = render::value(&review, wanted.encoding);
        *response.status_mut() = StatusCode::CREATED;
        Ok(response)
    }

    /// The database is the only component that a Mesos-style cluster has.
    async fn components(&self) -> Result<Response<Body>, Status> {
        const NAME: &str = "database";
        let wanted = self.wanted(self.target.name.is_none())?;
        if let Some(other) = self.target.name.as_ref().filter(|name| *name != NAME) {
            return Err(Status::not_found(self.target.qualified(), other));
        }
        self.cluster.snapshot(ReadAt::Latest).await?;
        let health = json!({"type": "Healthy", "status": "True", "message": "ok"});
        let component = json!({"apiVersion": "v1", "kind": "ComponentStatus", "metadata": {"name": NAME}, "conditions": [health]});
        let answer = match wanted.form {
            Form::Table(api_version, _) => {
                let column = |name| json!({"name": name, "type": "string", "format": "", "description": "", "priority": 0});
                let columns: Value = ["Name", "Status", "Message", "Error"].map(column).into();
                let row = json!({"cells": [NAME, "Healthy", "ok", ""], "object": component});
                json!({"apiVersion": api_version, "kind": "Table", "metadata": {}, "columnDefinitions": columns, "rows": [row]})
            }
            _ if self.target.name.is_some() => component,
            _ => {
                json!({"apiVersion": "v1", "kind": "ComponentStatusList", "metadata": {}, "items": [component]})
            }
        };
        Ok(with_warnings(
            render::value(&answer, wanted.encoding),
            &["v1 ComponentStatus is deprecated in v1.19+".into()],
        ))
    }
}
