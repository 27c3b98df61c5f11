//! Finding a cluster's objects by a part of their name, in every kind.

use std::cell::RefCell;

use bcs_model::json::ValueExt;
use bcs_model::resource::ResourceInfo;
use bcs_model::status::Reason;
use futures_util::{StreamExt, stream};
use serde::Serialize;
use serde_json::Value;
use tokio::sync::OnceCell;

use crate::api::{Api, Kinds, Selection, Shape};
use crate::error::{Error, found};
use crate::kinds;

const CONCURRENT_LISTS: usize = 8;

/// An object whose name has the text.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Match {
    pub cluster: String,
    pub namespace: String,
    pub api_version: String,
    pub kind: String,
    pub name: String,
}

#[derive(Default)]
pub(crate) struct Findings {
    pub matches: Vec<Match>,
    /// The kinds that the caller may list nowhere, each as `plural.group`.
    pub forbidden: Vec<String>,
    /// What could not be searched for any other reason, each with that reason.
    pub gaps: Vec<String>,
}

struct Search<'a> {
    api: Api,
    text: String,
    namespace: Option<&'a str>,
    /// The namespaces that the caller can see.
    own_namespaces: OnceCell<Vec<String>>,
    matches: RefCell<Vec<Match>>,
}

/// Searches all that the caller may list, in any letter case. Events are left out: each has its object's name.
pub(crate) async fn search(api: &Api, text: &str, namespace: Option<&str>) -> Result<Findings, Error> {
    let Kinds { mut kinds, unavailable } = api.stored_kinds().await?;
    kinds.retain(|kind| (kind.namespaced || namespace.is_none()) && !kinds::is_event(kind));
    let gaps =
        unavailable.iter().map(|api_version| format!("{api_version} in {api}: it does not answer")).collect();
    let mut findings = Findings { gaps, ..Findings::default() };

    let search = Search {
        api: api.without_warnings(),
        text: text.to_lowercase(),
        namespace,
        own_namespaces: OnceCell::new(),
        matches: RefCell::default(),
    };
    let mut results =
        stream::iter(&kinds).map(async |kind| (kind, search.in_kind(kind).await)).buffered(CONCURRENT_LISTS);
    while let Some((kind, result)) = results.next().await {
        match found(result) {
            Ok(_) => {}
            Err(error) if error.is_fatal() => return Err(error),
            Err(error) if error.is(Reason::Forbidden) => findings.forbidden.push(kind.plural().to_string()),
            Err(error) => findings.gaps.push(format!("{} in {api}: {error}", kind.plural())),
        }
    }
    findings.matches = search.matches.take();
    findings.matches.sort();
    Ok(findings)
}

impl Search<'_> {
    async fn in_kind(&self, kind: &ResourceInfo) -> Result<(), Error> {
        let mut result = self.in_collection(kind, self.namespace).await;
        if !kind.namespaced
            || self.namespace.is_some()
            || !result.as_ref().is_err_and(|error| error.is(Reason::Forbidden))
        {
            return result;
        }

        // A caller who may not list the whole cluster may still list their own namespaces.
        for namespace in self.own_namespaces.get_or_try_init(|| self.list_namespaces()).await? {
            match self.in_collection(kind, Some(namespace)).await {
                Err(error) if error.is(Reason::Forbidden) => {}
                listed => result = Ok(listed?),
            }
        }
        result
    }

    async fn in_collection(&self, kind: &ResourceInfo, namespace: Option<&str>) -> Result<(), Error> {
        let note = |object: Value| {
            if object.name().to_lowercase().contains(&self.text) {
                self.matches.borrow_mut().push(Match {
                    cluster: self.api.cluster_id().unwrap_or_default().to_owned(),
                    namespace: object.namespace().to_owned(),
                    api_version: kind.api_version(),
                    kind: kind.names.kind.clone(),
                    name: object.name().to_owned(),
                });
            }
        };
        let selection = Selection { shape: Shape::Metadata, ..Selection::default() };
        self.api.objects(kind, namespace).for_each_selected(&selection, note).await
    }

    async fn list_namespaces(&self) -> Result<Vec<String>, Error> {
        let mut names = Vec::new();
        self.api
            .objects(&kinds::namespaces(), None)
            .for_each(|namespace| names.push(namespace.name().to_owned()))
            .await?;
        Ok(names)
    }
}
