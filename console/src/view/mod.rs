//! A visit to one cluster or fleet: its kinds, and what the visitor may do there.

mod menu;
mod scan;

use std::collections::BTreeSet;
use std::time::Duration;

use bcs_client::{Api, Error};
use bcs_model::object::Identity;
use bcs_model::resource::ResourceInfo;
use bcs_model::status::{Reason, Status};
use http::Method;
use maud::Markup;
use serde_json::{Value, json};

pub(crate) use self::menu::sections;
pub(crate) use self::scan::{Coverage, scan};
use crate::failure::status_of;
use crate::host::Listable;
use crate::html::{Page, input, select};
use crate::links::Place;
use crate::visit::Visit;

/// A little longer than a fleet waits for a member by default.
const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(15);

pub(crate) struct View<'a> {
    pub(crate) visit: &'a Visit,
    pub(crate) place: Place,
    pub(crate) api: Api,
    /// Why they are not known, if the place does not answer. The record of its changes can be read all the same.
    kinds: Result<Vec<(ResourceInfo, Listable)>, Status>,
}

impl<'a> View<'a> {
    pub(crate) async fn open(visit: &'a Visit, place: Place) -> Self {
        let api = visit.api(&place);
        let discover = async {
            // The page's own requests warn of the members that are down.
            let kinds = api.without_warnings().listed_kinds().await.map_err(|error| status_of(&error))?.kinds;
            let rights = visit.caller.may_list(&place, &kinds).await?;
            Ok(kinds.into_iter().zip(rights).collect())
        };
        let silent = |_| Err(Status::new(Reason::Timeout, format!("{api} does not answer")));
        let kinds = tokio::time::timeout(DISCOVERY_TIMEOUT, discover).await.unwrap_or_else(silent);
        Self { visit, place, api, kinds }
    }

    pub(crate) fn check_answers(&self) -> Result<(), Status> {
        self.kinds.as_ref().map(drop).map_err(Status::clone)
    }

    fn served(&self) -> impl Iterator<Item = &(ResourceInfo, Listable)> {
        self.kinds.iter().flatten()
    }

    /// The kinds that the visitor may list somewhere.
    pub(crate) fn listable_kinds(&self) -> Vec<&ResourceInfo> {
        self.served().filter(|(_, listable)| *listable != Listable::Nowhere).map(|(kind, _)| kind).collect()
    }

    pub(crate) fn listable(&self, kind: &ResourceInfo) -> Listable {
        let found = self.served().find(|(other, _)| other.plural() == kind.plural());
        found.map_or(Listable::Nowhere, |(_, listable)| *listable)
    }

    /// The kind that a URL names, as `plural.group` or else as `kind.group`.
    pub(crate) fn kind_named(&self, word: &str) -> Result<&ResourceInfo, Status> {
        self.check_answers()?;
        let (name, group) = word.split_once('.').unwrap_or((word, ""));
        let in_group = || self.served().map(|(kind, _)| kind).filter(|kind| kind.group == group);
        in_group()
            .find(|kind| kind.names.plural == name)
            .or_else(|| in_group().find(|kind| kind.names.kind.eq_ignore_ascii_case(name)))
            .ok_or_else(|| {
                Status::new(
                    Reason::NotFound,
                    format!(
                        "{} has no kind {word:?}; if its CRD was deleted, the timeline can bring that back",
                        self.api
                    ),
                )
            })
    }

    pub(crate) fn kind_of(&self, identity: &Identity) -> Option<&ResourceInfo> {
        self.served().map(|(kind, _)| kind).find(|kind| identity.is_of(kind))
    }

    /// Whether the visitor may do this here. Nothing is written through a fleet or to the past.
    pub(crate) async fn may(&self, verb: &str, kind: &ResourceInfo, namespace: &str, name: &str) -> bool {
        self.place.is_present_cluster() && may(&self.api, verb, kind, namespace, name).await
    }

    /// The cluster's API, with all its writes in one changeset that has the form's message.
    pub(crate) fn api_for_writing(&self) -> Result<Api, Error> {
        Ok(self.visit.gateway_for_writing()?.cluster(self.place.name()))
    }

    /// The namespaces to choose from, if they are known and few enough.
    pub(crate) async fn namespaces(&self) -> Option<BTreeSet<String>> {
        // A grant on namespaces cannot list them in the past, and is then offered those of the present.
        match self.visit.namespaces(&self.api).await {
            Ok(None) | Err(_) if matches!(self.place, Place::Past(..)) => {
                self.visit.namespaces(&self.visit.api(&self.place.present())).await.ok()?
            }
            names => names.ok()?,
        }
    }

    /// Adds to a page the menu of this place, and the link back to it.
    pub(crate) fn frame(&self, page: Page) -> Page {
        if page.is_forbidden() && self.visit.caller.is_administrator() {
            self.visit.warn("The gateway allows an administrator everything, so the cluster itself has refused this. If the gateway acts there as each caller, bind the group bcs:admins in its RBAC.");
        }
        page.in_place(&self.place, menu::sidebar(self))
    }
}

/// Asks a cluster's API, as `kubectl auth can-i` does. If it cannot tell, the action is not offered.
pub(crate) async fn may(api: &Api, verb: &str, kind: &ResourceInfo, namespace: &str, name: &str) -> bool {
    let review = json!({
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SelfSubjectAccessReview",
        "spec": {"resourceAttributes": {
            "verb": verb, "group": kind.group, "resource": kind.names.plural, "namespace": namespace, "name": name,
        }},
    });
    let path = ["apis", "authorization.k8s.io", "v1", "selfsubjectaccessreviews"];
    let Ok(request) = api.request(Method::POST, &path) else { return false };
    let answer: Result<Value, Error> = api.call(request.json(&review)).await;
    answer.is_ok_and(|answer| answer["status"]["allowed"] == true)
}

/// The filter `namespace`. `offers_all` says whether the visitor may look at all of them at once.
pub(crate) fn namespace_filter(names: Option<&BTreeSet<String>>, chosen: &str, offers_all: bool) -> Markup {
    let Some(names) = names else { return input("Namespace", "namespace", chosen, "All") };
    let mut choices = Vec::from_iter(names.iter().map(|name| (name.clone(), name.clone())));
    if offers_all {
        choices.insert(0, (String::new(), "All namespaces".into()));
    }
    select("Namespace", "namespace", chosen, &choices)
}

/// The filter `kind`, whose values are `plural.group`.
pub(crate) fn kind_filter(view: &View, chosen: &str) -> Markup {
    let label = |kind: &ResourceInfo| match kind.group.as_str() {
        "" => kind.names.kind.clone(),
        group => format!("{} ({group})", kind.names.kind),
    };
    let mut choices = Vec::from_iter(
        view.listable_kinds().into_iter().map(|kind| (kind.plural().to_string(), label(kind))),
    );
    choices.sort_by(|(_, one), (_, other)| one.cmp(other));
    choices.insert(0, (String::new(), "All kinds".into()));
    select("Kind", "kind", chosen, &choices)
}
