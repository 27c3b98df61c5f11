//! One line of the audit log. Bodies and query strings are never recorded: either may hold a secret.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::net::IpAddr;

use bcs_model::gateway::ChangesetId;
use bcs_model::json::ValueExt;
use bcs_model::options::DeleteOptions;
use bcs_model::request::{Target, Verb};
use bcs_model::user::User;
use bcs_model::{codec, protobuf};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use super::class::Class;
use crate::pipeline::exchange::Exchange;
use crate::protocol::{Call, Scope};
use crate::routes::changesets::AuditedWrite;

const MAX_TEXT_BYTES: usize = 1024;

#[derive(Serialize)]
pub(super) struct Record<'a> {
    time: Timestamp,
    id: Uuid,
    source: IpAddr,
    #[serde(skip_serializing_if = "Option::is_none")]
    user: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    groups: Option<&'a [String]>,
    #[serde(rename = "impersonatedUser", skip_serializing_if = "Option::is_none")]
    impersonated: Option<Value>,
    method: &'a str,
    path: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<&'a str>,
    #[serde(flatten)]
    action: Option<Action<'a>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    access: &'a [String],
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    annotations: &'a BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    changeset: Option<ChangesetId>,
    code: u16,
    micros: u128,
    /// It comes last, where [`Class::of_line`] finds it and no caller's text can stand.
    class: Class,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Action<'a> {
    verb: &'a str,
    api_group: &'a str,
    resource: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    subresource: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    dry_run: bool,
}

impl<'a> Record<'a> {
    pub(super) fn of(exchange: &'a Exchange, class: Class) -> Self {
        let call = exchange.call.as_deref();
        let user = exchange.user.as_deref();
        Self {
            time: Timestamp::now(),
            id: exchange.id,
            source: exchange.peer.ip(),
            user: user.map(|user| &*user.authenticated().name),
            groups: user.map(|user| &*user.authenticated().groups),
            impersonated: user.filter(|user| user.impersonated_by.is_some()).map(User::info),
            method: clipped(exchange.method.as_str()),
            path: clipped(exchange.uri.path()),
            cluster: call.and_then(|call| match &call.scope {
                Scope::Cluster(id) => Some(clipped(id)),
                Scope::Gateway | Scope::Fleet(_) => None,
            }),
            action: call.and_then(|call| action(call, &exchange.body.bytes)),
            access: &exchange.effects.access_changes,
            annotations: &exchange.effects.annotations.0,
            changeset: exchange.effects.changeset,
            code: exchange.code,
            micros: exchange.started.elapsed().as_micros(),
            class,
        }
    }

    /// One write of a changeset, under the id of the request that made it.
    pub(super) fn of_write(exchange: &'a Exchange, write: &'a AuditedWrite, class: Class) -> Self {
        let mut record = Self::of(exchange, class);
        if let Some(action) = &mut record.action {
            action.name = Some(clipped(&write.name).into());
            action.dry_run = write.is_dry_run;
        }
        record
    }

    /// The creation of a request's namespace, under that request's id and path.
    pub(super) fn of_namespace(exchange: &'a Exchange, code: u16, class: Class) -> Self {
        let request = Self::of(exchange, class);
        let action = Action {
            verb: Verb::Create.as_str(),
            api_group: "",
            resource: "namespaces",
            subresource: None,
            namespace: None,
            name: request.action.as_ref().and_then(|action| action.namespace).map(Cow::from),
            dry_run: false,
        };
        Self { action: Some(action), code, ..request }
    }
}

fn action<'a>(call: &'a Call, body: &'a [u8]) -> Option<Action<'a>> {
    let target = call.api.target.as_ref()?;
    let name = match &target.name {
        Some(name) => Some(clipped(name).into()),
        None if call.api.verb == Verb::Create => name_in(body),
        None => None,
    };
    Some(Action {
        verb: call.api.verb.as_str(),
        api_group: clipped(&target.group),
        resource: clipped(&target.plural),
        subresource: target.subresource.as_deref().map(clipped),
        namespace: target.namespace.as_deref().map(clipped),
        name,
        dry_run: is_dry_run(call, target, body),
    })
}

/// True only if the server will certainly treat the request as a dry run, so that no caller can pass a real write
/// off as one.
pub(super) fn is_dry_run(call: &Call, target: &Target, body: &[u8]) -> bool {
    if !matches!(target.subresource.as_deref(), None | Some("status" | "scale")) {
        return false;
    }
    match call.api.verb {
        Verb::Delete | Verb::DeleteCollection if !body.is_empty() => {
            let options = codec::wrapping_json(body).ok().or_else(|| protobuf::decode(body).ok());
            options.is_some_and(|body| {
                DeleteOptions::parse(Some(&body), &call.api.query).is_ok_and(|options| options.dry_run)
            })
        }
        verb => !verb.is_read() && call.api.query.get("dryRun").is_some(),
    }
}

/// A create's URL does not say what it creates.
fn name_in(body: &[u8]) -> Option<Cow<'_, str>> {
    #[derive(Deserialize)]
    struct Object<'a> {
        #[serde(borrow)]
        metadata: Metadata<'a>,
    }
    #[derive(Deserialize)]
    struct Metadata<'a> {
        name: &'a str,
    }
    if let Ok(object) = serde_json::from_slice::<Object>(body) {
        return Some(clipped(object.metadata.name).into());
    }
    let object = protobuf::decode(body).ok()?;
    let name = object.at(&["metadata", "name"])?.as_str()?;
    Some(clipped(name).to_owned().into())
}

fn clipped(text: &str) -> &str {
    text.get(..text.floor_char_boundary(MAX_TEXT_BYTES)).unwrap_or_default()
}
