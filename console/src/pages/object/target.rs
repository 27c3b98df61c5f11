//! The object that a URL names, and what the pages about it share.

use bcs_client::{Api, Collection, Error};
use bcs_model::gateway::History;
use bcs_model::object::Identity;
use bcs_model::resource::ResourceInfo;
use bcs_model::status::Reason;
use maud::{Markup, html};
use serde_json::Value;

use crate::html::{Page, tabs};
use crate::links::{Link, NO_NAMESPACE};
use crate::view::View;

/// An object, which need not exist.
pub(crate) struct Target {
    pub(crate) kind: ResourceInfo,
    pub(crate) identity: Identity,
}

impl Target {
    /// The kind may be one whose CRD has been deleted, since its objects still have a history.
    pub(crate) async fn find(
        view: &View<'_>,
        word: &str,
        namespace: &str,
        name: &str,
    ) -> Result<Self, Error> {
        let kind = match view.kind_named(word) {
            Err(unknown) if unknown.reason == Reason::NotFound && view.place.is_present_cluster() => {
                let deleted = view.api.deleted_kind_named(word).await.ok();
                deleted.filter(|kind| !kind.names.kind.is_empty()).ok_or(unknown)?
            }
            kind => kind?.clone(),
        };
        let namespace = if namespace == NO_NAMESPACE || !kind.namespaced { "" } else { namespace };
        let identity = Identity::named(&kind, name).in_namespace(namespace);
        Ok(Self { kind, identity })
    }

    pub(crate) fn namespace(&self) -> Option<&str> {
        if self.identity.namespace.is_empty() { None } else { Some(&self.identity.namespace) }
    }

    pub(crate) fn collection<'a>(&'a self, view: &'a View) -> Collection<'a> {
        view.api.objects(&self.kind, self.namespace())
    }

    pub(crate) async fn get(&self, view: &View<'_>) -> Result<Value, Error> {
        view.api.get(&self.collection(view).path(&[&self.identity.name])).await
    }

    /// The versions of all the objects that have had this name.
    pub(crate) async fn history(&self, api: &Api) -> Result<History, Error> {
        api.objects(&self.kind, self.namespace()).read_history(&[&self.identity.name]).await
    }

    /// Whether it could be brought back after a deletion. A Secret's history holds no values.
    pub(crate) async fn has_history(&self, view: &View<'_>) -> bool {
        !self.identity.is_secret() && self.history(&view.api.without_warnings()).await.is_ok()
    }

    pub(crate) async fn may(&self, view: &View<'_>, verb: &str) -> bool {
        view.may(verb, &self.kind, &self.identity.namespace, &self.identity.name).await
    }

    pub(crate) fn link(&self, view: &View) -> Link {
        view.place.object(&self.identity)
    }

    /// One of the object's own pages, by the title of its tab.
    pub(crate) fn tab(&self, view: &View, title: &str, content: Markup) -> Page {
        let link = self.link(view);
        let links = [
            ("Summary", link.clone()),
            ("Owners and dependents", link.clone().join("related")),
            ("History", link.join("history")),
        ];
        let body = html! {
            @if view.place.is_present_cluster() { (tabs(&links, title)) }
            (content)
        };
        self.below_list(view, Page::new(bcs_client::printable(&self.identity.name), body))
    }

    /// A page that does something to the object.
    pub(crate) fn action(&self, view: &View, verb: &str, body: Markup) -> Page {
        let name = bcs_client::printable(&self.identity.name);
        self.below_list(view, Page::new(format!("{verb} {name}"), body)).below(&name, self.link(view))
    }

    fn below_list(&self, view: &View, page: Page) -> Page {
        let list = view.place.list(&self.kind);
        let page = page.below(&self.kind.names.kind, list.clone());
        match self.namespace() {
            Some(namespace) => page.below(namespace, list.with("namespace", namespace)),
            None => page,
        }
    }
}
