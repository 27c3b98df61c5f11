//! Which page a URL means. A page that writes shows its form on a GET, and acts on a POST.

use axum::response::Response;
use bcs_client::Error;

use crate::failure::no_such_page;
use crate::html::failure_page;
use crate::links::{Link, Place};
use crate::pages::object::Target;
use crate::pages::{
    account, admin, changeset, delete, drift, edit, history, list, live, object, overview, place, related,
    search, timeline, undo,
};
use crate::request::Head;
use crate::response::redirect;
use crate::view::View;
use crate::visit::{Reply, Visit};

/// Whether it is the script's request that waits until a page is out of date.
pub(crate) fn is_wait_for_change(head: &Head) -> bool {
    matches!(head.segments()[..], ["clusters" | "fleets", _, "live"])
}

/// Whether the request may change something. Any other POST, such as the one for a Secret's values, only reads.
pub(crate) fn is_write(head: &Head) -> bool {
    let has_form = matches!(
        head.segments()[..],
        ["admin", _, _, ..] | ["sign-out"] | [.., "new" | "edit" | "delete" | "undo" | "revert"]
    );
    head.is_post() && has_form
}

pub(crate) async fn answer(visit: &Visit) -> Response {
    let reply = route(visit).await.unwrap_or_else(|error| failure_page(&error).into());
    visit.respond(reply)
}

async fn route(visit: &Visit) -> Result<Reply, Error> {
    let segments = visit.head.segments();
    let (place, rest) = match &segments[..] {
        [] => return Ok(overview::show(visit).await?.into()),
        ["search"] => return Ok(search::show(visit).await?.into()),
        ["account"] => return Ok(account::show(visit).await?.into()),
        ["account", "kubeconfig"] if visit.head.is_post() => return account::kubeconfig(visit).await,
        ["sign-out"] if visit.head.is_post() => {
            let response = visit.session.clone().end(&*visit.host, redirect(Link::to(&["sign-in"]))).await?;
            return Ok(Reply::Other(response));
        }
        ["admin", rest @ ..] => return Box::pin(admin::route(visit, rest)).await,
        ["clusters", id, rest @ ..] => (Place::parse_cluster(id)?, rest),
        ["fleets", name, rest @ ..] => (Place::parse_fleet(name)?, rest),
        _ => return Err(no_such_page()),
    };
    if rest == ["live"] {
        return live::wait(visit, &place).await;
    }

    // Even a failure is shown with the place's menu.
    let view = View::open(visit, place).await;
    Ok(match Box::pin(in_place(&view, rest)).await {
        Ok(Reply::Page(page)) => view.frame(page).into(),
        Ok(other) => other,
        Err(error) => view.frame(failure_page(&error)).into(),
    })
}

async fn in_place(view: &View<'_>, rest: &[&str]) -> Result<Reply, Error> {
    let is_cluster = view.place.is_present_cluster();
    let is_fleet = view.place.is_fleet();
    let is_present = is_cluster || is_fleet;
    Ok(match rest {
        [] => place::show(view).await?.into(),
        ["past"] if !is_fleet => place::go_to_past(view).await?,
        ["timeline"] if is_present => timeline::show(view).await?.into(),
        ["changesets", id] if is_present => changeset::show(view, id.parse()?).await?.into(),
        ["changesets", id, "revert"] if is_present => undo::revert(view, id.parse()?).await?.into(),
        ["drift"] if is_fleet => drift::matrix(view).await?.into(),
        ["drift", kind, namespace, name] if is_fleet => {
            drift::difference(view, &Target::find(view, kind, namespace, name).await?).await?.into()
        }
        ["kinds", kind] => list::show(view, view.kind_named(kind)?).await?.into(),
        ["kinds", kind, "new"] if is_cluster => edit::create(view, view.kind_named(kind)?).await?,
        ["kinds", kind, "deleted"] if is_cluster => {
            history::deletions(view, view.kind_named(kind)?).await?.into()
        }
        ["kinds", kind, namespace, name, rest @ ..] if !is_fleet => {
            let target = Target::find(view, kind, namespace, name).await?;
            match rest {
                [] => object::show(view, &target).await?.into(),
                ["yaml"] => object::download(view, &target).await?,
                ["related"] if is_cluster => related::show(view, &target).await?.into(),
                ["history"] if is_cluster => history::show(view, &target).await?.into(),
                ["undo"] if is_cluster => undo::rollback(view, &target).await?.into(),
                ["edit"] if is_cluster => edit::update(view, &target).await?,
                ["delete"] if is_cluster => delete::show(view, &target).await?,
                _ => return Err(no_such_page()),
            }
        }
        _ => return Err(no_such_page()),
    })
}
