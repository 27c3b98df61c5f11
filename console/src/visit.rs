//! One request of somebody who is signed in.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::response::Response;
use bcs_client::{Api, Error, Gateway, Selection, WriteOptions, kinds};
use bcs_model::gateway::{ChangesetResult, ClusterSpec, Spec};
use bcs_model::json::ValueExt;
use bcs_model::status::Reason;
use maud::{Markup, html};
use parking_lot::Mutex;

use crate::host::{Caller, Host};
use crate::html::{FORM_TOKEN, Frame, Page, hidden};
use crate::links::{Link, Place};
use crate::registered::Registered;
use crate::request::{Head, Parameters};
use crate::response::redirect;
use crate::session::Session;
use crate::transport;

/// How the console's writes are made.
pub(crate) const WRITE: WriteOptions =
    WriteOptions { dry_run: false, strict: true, force: false, manager: "bcs-console" };
const MOST_NAMESPACES: usize = 1000;
const MOST_WARNINGS: usize = 12;

pub(crate) struct Visit {
    pub(crate) host: Arc<dyn Host>,
    pub(crate) caller: Arc<dyn Caller>,
    pub(crate) session: Session,
    pub(crate) head: Head,
    /// Empty unless the request is a POST.
    pub(crate) form: Parameters,
    /// The API, as the visitor.
    pub(crate) gateway: Gateway,
    /// What the API has warned of so far. The page shows it.
    warnings: Arc<Mutex<BTreeSet<String>>>,
}

/// What a handler answers with.
pub(crate) enum Reply {
    Page(Page),
    Other(Response),
}

impl From<Page> for Reply {
    fn from(page: Page) -> Self {
        Self::Page(page)
    }
}

impl Visit {
    pub(crate) fn new(
        host: Arc<dyn Host>,
        caller: Arc<dyn Caller>,
        session: Session,
        head: Head,
        form: Parameters,
    ) -> Result<Self, Error> {
        let warnings = Arc::<Mutex<BTreeSet<String>>>::default();
        let noted = warnings.clone();
        let gateway = Gateway::in_process(head.gateway_url()?, transport::for_page(caller.clone()))?;
        let gateway = gateway.on_warning(move |text| {
            let mut noted = noted.lock();
            if noted.len() < MOST_WARNINGS {
                noted.insert(text.to_owned());
            }
        });
        Ok(Self { host, caller, session, head, form, gateway, warnings })
    }

    pub(crate) fn query(&self) -> &Parameters {
        &self.head.query
    }

    pub(crate) fn warn(&self, text: impl Into<String>) {
        self.warnings.lock().insert(text.into());
    }

    /// Keeps a write's warnings for the page that follows it.
    pub(crate) fn warn_of(&self, result: &ChangesetResult) {
        let warnings = result.warnings.iter().chain(result.items.iter().flat_map(|item| &item.warnings));
        self.warnings.lock().extend(warnings.take(MOST_WARNINGS).cloned());
    }

    /// The API, with all its writes in one changeset that has the form's message.
    pub(crate) fn gateway_for_writing(&self) -> Result<Gateway, Error> {
        self.gateway.clone().in_changeset(self.form.get("message"))
    }

    /// The hidden field that every form needs which is sent with POST.
    pub(crate) fn form_token(&self) -> Markup {
        hidden(FORM_TOKEN, &self.session.form_token())
    }

    /// Goes on to a page after a write. Warnings would be lost on the way, so with any the visitor stops at them first.
    pub(crate) fn done(&self, title: &str, next: &Link) -> Reply {
        if self.warnings.lock().is_empty() {
            return Reply::Other(redirect(next));
        }
        Page::new(title, html! { p { a.button.primary href=(next) { "Continue" } } }).into()
    }

    pub(crate) fn respond(&self, reply: Reply) -> Response {
        let page = match reply {
            Reply::Page(page) => page,
            Reply::Other(response) => return response,
        };
        page.in_frame(&Frame {
            user: &self.caller.user().name,
            is_administrator: self.caller.is_administrator(),
            widest_place: self.widest_place(),
            here: self.head.link(),
            warnings: Vec::from_iter(std::mem::take(&mut *self.warnings.lock())),
            form_token: self.form_token(),
        })
    }

    /// All that the visitor's token reaches: the fleet of every cluster, or the one cluster that it is valid for.
    pub(crate) fn widest_place(&self) -> Place {
        self.caller.only_cluster().map_or_else(Place::every_cluster, Place::Cluster)
    }

    pub(crate) fn api(&self, place: &Place) -> Api {
        match place {
            Place::Cluster(id) => self.gateway.cluster(id),
            Place::Past(id, time) => self.gateway.cluster(&format!("{id}@{time}")),
            Place::Fleet(name) => self.gateway.fleet(name),
        }
    }

    /// The clusters that the visitor may use, in order of id.
    pub(crate) async fn clusters(&self) -> Result<Vec<Registered>, Error> {
        // A token for one cluster may not read the gateway's own resources.
        if let Some(id) = self.caller.only_cluster() {
            return Ok(vec![Registered::with_id_only(id)]);
        }
        let list = self
            .gateway
            .own()
            .objects(&ClusterSpec::resource_info(), None)
            .list(&Selection::default())
            .await?;
        Ok(list.items.iter().map(Registered::new).collect())
    }

    /// The members of a fleet that the visitor may use, or the one cluster of another place.
    pub(crate) async fn clusters_in(&self, place: &Place) -> Result<Vec<Registered>, Error> {
        let ids = match place {
            Place::Fleet(name) => BTreeSet::from_iter(self.gateway.members(name).await?),
            _ => BTreeSet::from([place.name().to_owned()]),
        };
        let mut clusters = self.clusters().await?;
        clusters.retain(|cluster| ids.contains(cluster.id()));
        Ok(clusters)
    }

    /// The names of the namespaces that the visitor can see, unless there are too many to offer.
    pub(crate) async fn namespaces(&self, api: &Api) -> Result<Option<BTreeSet<String>>, Error> {
        let kind = kinds::namespaces();
        match api
            .without_warnings()
            .objects(&kind, None)
            .page(&Selection::default(), MOST_NAMESPACES, "")
            .await
        {
            Ok((_, next)) if !next.is_empty() => Ok(None),
            Ok((list, _)) => {
                Ok(Some(list.items.iter().map(|namespace| namespace.name().to_owned()).collect()))
            }
            // A service account that may not list them is taken to work in its own.
            Err(error) if error.is(Reason::Forbidden) => Ok(self
                .caller
                .user()
                .account
                .as_ref()
                .map(|account| BTreeSet::from([account.namespace.clone()]))),
            Err(error) => Err(error),
        }
    }
}
