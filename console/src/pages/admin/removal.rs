//! Removing a cluster, a fleet, a grant or a token, after a look at what goes with it.

use bcs_client::Error;
use bcs_client::joining::removal_command;
use bcs_model::gateway::{CLUSTERS, GRANTS, GrantSpec, Spec, TOKENS, TokenSpec};
use bcs_model::json::ValueExt;
use bcs_model::jwt;
use bcs_model::status::Status;
use http::Method;
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{get, link, subpage};
use crate::html::{Tone, hidden, input, notice};
use crate::registered::Registered;
use crate::visit::{Reply, Visit};

pub(super) async fn remove<S: Spec>(visit: &Visit, name: &str) -> Result<Reply, Error> {
    let is_cluster = S::RESOURCE == CLUSTERS;
    let verb = if [GRANTS, TOKENS].contains(&S::RESOURCE) { "Revoke" } else { "Remove" };
    let stored: Value = get::<S, _>(visit, name).await?;
    if visit.head.is_post() {
        if is_cluster && visit.form.get("name") != stored.name() {
            return Err(Status::bad_request(format!(
                "nothing was removed: type the id {} to confirm",
                stored.name()
            ))
            .into());
        }
        delete::<S>(visit, name, visit.form.get("uid"), false).await?;
        return Ok(visit.done(&format!("{verb}d"), &link::<S>()));
    }

    let outcome = delete::<S>(visit, name, stored.uid(), true).await?;
    let dependents = outcome.items_at(&["details", "causes"]);
    let body = html! {
        (consequences::<S>(visit, &stored))
        @if !dependents.is_empty() {
            section.card {
                h3 { "These go with it" }
                ul.names { @for cause in dependents { li { span.kind { (cause.str_at(&["field"])) } " " (cause.str_at(&["message"])) } } }
            }
        }
        form.panel method="post" action=(visit.head.link()) {
            (visit.form_token())
            (hidden("uid", stored.uid()))
            @if is_cluster { (input("Type its id to confirm", "name", "", "")) }
            div.actions { button.danger.primary { (verb) } a.button href=(link::<S>()) { "Cancel" } }
        }
    };
    Ok(subpage::<S>(&format!("{verb} {name}"), body).into())
}

fn consequences<S: Spec>(visit: &Visit, stored: &Value) -> Markup {
    let spec = &stored["spec"];
    let cluster = Registered::new(stored);
    let is_own_token = jwt::unverified_claims(visit.session.token())["jti"] == stored.uid();
    html! {
        @if S::RESOURCE == CLUSTERS && cluster.endpoint().is_none() {
            (notice(Tone::Bad, "This deletes every object in the cluster, and all its history. It cannot be undone."))
        } @else if S::RESOURCE == CLUSTERS {
            (notice(Tone::Warning, "The gateway forgets the cluster, its credential and its recorded history. Nothing in Kubernetes is deleted."))
            @if cluster.endpoint().is_some_and(|endpoint| endpoint.agent || endpoint.service_account.is_some()) {
                p { "Unless another gateway or cluster id uses it, then remove what was installed there:" }
                pre.value { (removal_command(cluster.has_agents())) }
            }
        } @else if S::RESOURCE == TOKENS {
            @if let Ok(token) = TokenSpec::deserialize(spec) { p { "The token " (token) " stops working, and so do the sessions that were begun with it." } }
            @if is_own_token { (notice(Tone::Warning, "You are signed in with this token.")) }
        } @else if S::RESOURCE == GRANTS {
            @if let Ok(grant) = GrantSpec::deserialize(spec) { p { "This ends the grant: " (grant) "." } }
        } @else {
            p { "No cluster is touched." }
        }
    }
}

/// Returns the gateway's answer, whose causes name what goes with the object.
async fn delete<S: Spec>(visit: &Visit, name: &str, uid: &str, is_dry_run: bool) -> Result<Value, Error> {
    let mut options = json!({"apiVersion": "v1", "kind": "DeleteOptions", "preconditions": {"uid": uid}});
    if is_dry_run {
        options["dryRun"] = json!(["All"]);
    }
    let own = visit.gateway.own();
    let request = own.request(Method::DELETE, &own.objects(&S::resource_info(), None).path(&[name]))?;
    // Typing a cluster's id is the consent that `--purge` is on the command line.
    own.call(request.query(&[("purge", S::RESOURCE == CLUSTERS)]).json(&options)).await
}
