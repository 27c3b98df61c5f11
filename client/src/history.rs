//! Reading history and the feed of changes, and having the gateway undo a change.

use bcs_model::definition;
use bcs_model::gateway::{Changes, ChangesetId, History, Version};
use bcs_model::resource::{Names, ResourceInfo};
use bcs_model::status::Reason;
use reqwest::{Method, RequestBuilder};
use serde::{Deserialize, Serialize};

use crate::api::{Api, ChangesetAnswer, Collection, WriteOptions};
use crate::error::Error;
use crate::kinds;

const CHANGES_PER_PAGE: usize = 1000;

/// Which changes to read. The default is all that the caller may see, except those of nothing but a status.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ChangeFilter {
    /// The earliest time, in RFC 3339 or as an age such as `1h`.
    pub since: Option<String>,
    /// The latest time, in the same form.
    pub until: Option<String>,
    /// A kind, as `plural.group`.
    pub resource: Option<String>,
    /// A namespace.
    pub namespace: Option<String>,
    /// An author.
    pub user: Option<String>,
    /// A changeset.
    pub changeset: Option<ChangesetId>,
    /// Whether changes of nothing but a status count.
    pub status: bool,
    /// Whether to leave out what a cluster creates for itself, such as its default roles.
    #[serde(rename = "omitDefaults")]
    pub omits_defaults: bool,
}

/// What a revert or a rollback may do.
#[derive(Clone, Copy, Debug, Default)]
pub struct UndoOptions {
    /// Check everything and store nothing.
    pub dry_run: bool,
    /// Go on although fields would be lost, or an object has changed since.
    pub force: bool,
    /// Undo a part, where the whole cannot be.
    pub partial: bool,
    /// Delete also the objects that others have put into a definition or a namespace that is to go.
    pub purge: bool,
    /// Have the answer hold each object before and after.
    pub includes_objects: bool,
}

impl UndoOptions {
    fn add_to(self, request: RequestBuilder) -> RequestBuilder {
        let flags = [
            ("force", self.force),
            ("partial", self.partial),
            ("purge", self.purge),
            ("includeObjects", self.includes_objects),
        ];
        request.query(&flags).query(&[("dryRun", self.dry_run.then_some("All"))])
    }
}

impl Collection<'_> {
    /// Takes an object back to a revision, or else to before its last change or its deletion.
    pub async fn rollback(
        &self,
        name: &str,
        revision: Option<u64>,
        options: UndoOptions,
    ) -> Result<ChangesetAnswer, Error> {
        let request =
            self.api.request(Method::POST, &self.history_path(&[name]))?.query(&[("revision", revision)]);
        self.api
            .call_for_changeset(options.add_to(request))
            .await
            .map_err(|error| self.with_history_location(error, name))
    }

    /// The retained versions of the objects that had this name, oldest first.
    pub async fn history(&self, name: &str) -> Result<Vec<Version>, Error> {
        Ok(self.with_warnings(
            self.read_history(&[name]).await.map_err(|error| self.with_history_location(error, name))?,
        ))
    }

    /// The deletions of the objects that were last deleted and have not come back, oldest first.
    pub async fn deleted(&self) -> Result<Vec<Version>, Error> {
        Ok(self.with_warnings(self.read_history(&[]).await?))
    }

    /// Removes for good all but the present version of this name, and returns how many there were.
    pub async fn erase_history(&self, name: &str, options: WriteOptions) -> Result<u64, Error> {
        #[derive(Deserialize)]
        struct Erased {
            versions: u64,
        }
        let request = self.api.request(Method::DELETE, &self.history_path(&[name]))?.query(&options.query());
        let erased: Erased =
            self.api.call(request).await.map_err(|error| self.with_history_location(error, name))?;
        Ok(erased.versions)
    }

    fn history_path<'a>(&'a self, rest: &[&'a str]) -> Vec<&'a str> {
        [vec!["history"], self.path(rest)].concat()
    }

    /// The server's own answer on the history at the collection's path followed by `rest`, such as an object's name.
    pub async fn read_history(&self, rest: &[&str]) -> Result<History, Error> {
        self.api.get(&self.history_path(rest)).await
    }

    /// Adds to "has no history" where the server looked.
    fn with_history_location(&self, error: Error, name: &str) -> Error {
        let flag = if self.namespace.is_some() { " -an" } else { "" };
        let next_step =
            format!("`bcs-client history -t {}{flag}` lists what was deleted", self.kind.plural());
        error.extended_if_missing(name, &format!(" (looked {}); {next_step}", self.location()))
    }

    /// The history's versions, after a warning about any that it leaves out.
    fn with_warnings(&self, history: History) -> Vec<Version> {
        if history.truncated {
            let count = history.items.len();
            self.api
                .gateway
                .warn(&format!("only the {count} {} that were deleted last are listed", self.kind.plural()));
        }
        if history.withheld {
            self.api.gateway.warn("versions from before your right to read them began are left out");
        }
        history.items
    }
}

impl Api {
    /// The changes to a cluster or a fleet, newest first, with all pages joined.
    pub async fn changes(&self, filter: &ChangeFilter) -> Result<Changes, Error> {
        let mut all = Changes::default();
        loop {
            let page = self.page_of_changes(filter, CHANGES_PER_PAGE, all.next.as_deref()).await?;
            all.items.extend(page.items);
            all.gaps.extend(page.gaps);
            all.unrecorded_clusters.extend(page.unrecorded_clusters);
            all.next = page.next;
            if all.next.is_none() {
                return Ok(all);
            }
        }
    }

    /// One page of those changes. `after` is the `next` of the page before it.
    pub async fn page_of_changes(
        &self,
        filter: &ChangeFilter,
        limit: usize,
        after: Option<&str>,
    ) -> Result<Changes, Error> {
        let request = self.request(Method::GET, &["changes"])?.query(filter).query(&[("limit", limit)]);
        self.call(request.query(&[("continue", after)])).await
    }

    /// Undoes a changeset, as a new one.
    pub async fn revert(&self, id: ChangesetId, options: UndoOptions) -> Result<ChangesetAnswer, Error> {
        let request = self.request(Method::POST, &["changesets", &id.to_string(), "revert"])?;
        self.call_for_changeset(options.add_to(request)).await
    }

    /// As [`Api::kind_named`], but also finds a kind whose definition was deleted.
    pub(crate) async fn past_or_present_kind_named(&self, word: &str) -> Result<ResourceInfo, Error> {
        match self.kind_named(word).await {
            Err(Error::UnknownType { .. }) if !self.is_fleet() => self.deleted_kind_named(word).await,
            kind => kind,
        }
    }

    /// As [`Api::kind_named`], among the kinds whose definitions were deleted.
    pub async fn deleted_kind_named(&self, word: &str) -> Result<ResourceInfo, Error> {
        let unknown = || Error::UnknownType { place: self.to_string(), name: word.to_owned() };
        let deleted = match self.objects(&kinds::definitions(), None).deleted().await {
            // Someone whose rights end at a namespace can still spell the type out. Any version will do.
            Err(error) if error.is(Reason::Forbidden) => {
                let (plural, group) = word.split_once('.').ok_or_else(unknown)?;
                let names = Names { plural: plural.into(), ..Names::default() };
                let group = group.into();
                let version = "v1".into();
                return Ok(ResourceInfo {
                    group,
                    version,
                    names,
                    namespaced: true,
                    ..ResourceInfo::default()
                });
            }
            deleted => deleted?,
        };
        let named = |deletion: &Version| {
            definition::outline(&deletion.object).into_iter().find(|kind| kinds::is_named_by(kind, word))
        };
        let mut kinds = Vec::from_iter(deleted.iter().filter_map(named));
        if kinds.len() > 1 {
            let choices = kinds.iter().map(|kind| kind.plural().to_string()).collect();
            return Err(Error::AmbiguousType { name: word.to_owned(), choices });
        }
        kinds.pop().ok_or_else(unknown)
    }
}
