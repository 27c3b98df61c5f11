//! The visitor's own names and rights, and their kubeconfig.

use bcs_client::{Error, kubeconfig, printable};
use bcs_model::codec;
use bcs_model::gateway::{GrantSpec, issuer_in};
use bcs_model::jwt;
use maud::{Markup, html};
use serde_json::json;

use super::admin::grants::grant_table;
use crate::html::{Page, Tone, empty, moment, notice};
use crate::links::Link;
use crate::registered::Registered;
use crate::response::download;
use crate::visit::{Reply, Visit};

pub(crate) async fn show(visit: &Visit) -> Result<Page, Error> {
    let user = visit.caller.user();
    let gateway = visit.gateway.own();
    let body = html! {
        dl.facts {
            dt { "User" } dd { (printable(&user.name)) }
            dt { "Groups" }
            dd { @for group in &user.groups { span.label { (printable(group)) } } @if user.groups.is_empty() { span.muted { "none" } } }
            @if let Some(expires) = jwt::time(&jwt::unverified_claims(visit.session.token()), "exp") {
                dt { "Token valid until" } dd { (moment(expires)) }
            }
        }
        h2 { "Your rights" }
        (rights(visit).await?)
        h2 { "kubectl and Helm" }
        form.panel method="post" action=(Link::to(&["account", "kubeconfig"])) data-native {
            (visit.form_token())
            @if is_of_issuer(visit) {
                p { "The file has a context for each of your clusters. It gets its token from " code { "bcs-client" } ", so first run:" }
                pre.value { "bcs-client login " (gateway.url()) }
            } @else {
                p { "The file has a context for each of your clusters. It holds the token that you signed in with, so keep it as you would a password." }
            }
            button.primary { "Download the kubeconfig" }
        }
    };
    Ok(Page::new("Your account", body))
}

async fn rights(visit: &Visit) -> Result<Markup, Error> {
    if let Some(id) = visit.caller.only_cluster() {
        let text = format!(
            "Your token is valid only in the cluster {id}. `kubectl auth can-i --list` shows what it may do there."
        );
        return Ok(notice(Tone::Info, &text));
    }
    if visit.caller.is_administrator() {
        return Ok(notice(
            Tone::Info,
            "You are an administrator. You may do everything in every cluster, and you manage clusters, fleets, grants and tokens.",
        ));
    }
    // The gateway lists only their own grants to anybody else.
    let grants = visit.gateway.own().list_own::<GrantSpec>().await?;
    if grants.is_empty() {
        return Ok(empty(
            "You have no grants",
            html! { "Ask an administrator for one, to your user or to one of your groups." },
        ));
    }
    Ok(grant_table(&grants, false))
}

/// An issuer's token lasts only minutes, and is no use in a file.
fn is_of_issuer(visit: &Visit) -> bool {
    issuer_in(&visit.caller.user().name).is_some()
}

pub(crate) async fn kubeconfig(visit: &Visit) -> Result<Reply, Error> {
    let clusters = visit.clusters().await?;
    let ids = Vec::from_iter(clusters.iter().map(Registered::id));
    let user = if is_of_issuer(visit) {
        let gateway = visit.gateway.own();
        let hint = format!("install bcs-client, and run `bcs-client login {}`", gateway.url());
        kubeconfig::plugin_user("bcs-client", &["credential", "--apiserver", gateway.url()], &hint)
    } else {
        json!({"token": visit.session.token()})
    };
    let file = kubeconfig::with_user(&visit.gateway, visit.host.authority()?.as_deref(), &ids, user);
    Ok(Reply::Other(download("bcs.kubeconfig", codec::to_yaml(&file))))
}
