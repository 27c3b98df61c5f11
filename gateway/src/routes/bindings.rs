//! Warns of a binding that names a person. It looks as if it gave them rights, and through the gateway it gives none.

use axum::extract::Request;
use bcs_model::json::ValueExt;
use bcs_model::rbac;
use bcs_model::request::{ApiRequest, Verb};
use bcs_model::user::User;

use crate::drivers::OwnAuthoriser;
use crate::protocol::json;
use crate::registry::Cluster;
use crate::support::flags::shell_word;

pub(crate) fn is_written_by(api: &ApiRequest) -> bool {
    matches!(api.verb, Verb::Create | Verb::Update | Verb::Patch)
        && api
            .target
            .as_ref()
            .is_some_and(|target| target.group == rbac::GROUP && target.plural.ends_with("bindings"))
}

/// The warning for a request that writes a binding, if it deserves one.
pub(crate) async fn warning(
    cluster: &Cluster,
    api: &ApiRequest,
    writer: &User,
    request: &mut Request,
) -> Option<String> {
    // Where the cluster is told who is calling, its bindings do count.
    if writer.is_judged_by_rbac()
        || cluster.driver.capabilities().own_authoriser == OwnAuthoriser::ChecksCaller
    {
        return None;
    }
    let binding = json::decode(request).await.ok()?;
    let (kind, name) = binding.items_at(&["subjects"]).iter().find_map(|subject| {
        let kind = subject.str_at(&["kind"]).to_lowercase();
        let is_person =
            matches!(kind.as_str(), "user" | "group") && !subject.str_at(&["name"]).starts_with("system:");
        if is_person { Some((kind, subject.str_at(&["name"]))) } else { None }
    })?;
    let mut command =
        format!("bcs-client grant --{kind} {} --role ROLE --clusterid {}", shell_word(name), cluster.id.name);
    if let Some(namespace) = &api.target.as_ref()?.namespace {
        command += &format!(" -ns {}", shell_word(namespace));
    }
    Some(format!(
        "a binding gives the {kind} {name:?} nothing through the gateway, where people need a grant: {command}"
    ))
}
