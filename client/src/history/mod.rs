//! Reading the history that Mesos-style clusters keep.

mod rollback;
mod taken;

use bcs_model::definition;
use bcs_model::resource::{Names, ResourceInfo};
use bcs_model::status::Reason;
use jiff::Timestamp;
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::rollback::Rollback;
use crate::{Api, Collection, Error, kinds};

/// One change to an object.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Version {
    /// The `resourceVersion` that the change gave it.
    pub revision: u64,
    /// Who made it.
    pub user: String,
    /// When.
    pub time: Timestamp,
    /// What it was.
    pub operation: Operation,
    /// The object after it; for a delete, as it last was.
    pub object: Value,
}

/// What a change did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Operation {
    /// It made the object.
    Create,
    /// It changed the object, or began its deletion.
    Update,
    /// It removed the object.
    Delete,
}

#[derive(Deserialize)]
struct History {
    items: Vec<Version>,
    #[serde(default)]
    truncated: bool,
    #[serde(rename = "continue")]
    next: Option<String>,
}

impl Collection<'_> {
    /// The retained versions of the objects that had this name, oldest first.
    pub async fn history(&self, name: &str) -> Result<Vec<Version>, Error> {
        self.read_history(&[name], &[]).await
    }

    /// The deletions of the objects that were last deleted and have not come back, oldest first.
    pub async fn deleted(&self) -> Result<Vec<Version>, Error> {
        self.read_history(&[], &[]).await
    }

    /// The objects that the definition with this uid took with it, as they were before.
    pub async fn deleted_with(&self, uid: &str) -> Result<Vec<Version>, Error> {
        self.read_history(&[], &[("deletedWith", uid)]).await
    }

    /// The objects whose deletion began after this revision and has ended, as they were before.
    pub async fn deleted_after(&self, revision: u64) -> Result<Vec<Version>, Error> {
        self.read_history(&[], &[("deletedAfter", &revision.to_string())]).await
    }

    async fn read_history(&self, rest: &[&str], query: &[(&str, &str)]) -> Result<Vec<Version>, Error> {
        let path = [vec!["history"], self.path(rest)].concat();
        let (mut all, mut token) = (Vec::new(), None);
        loop {
            let request = self.api.request(Method::GET, &path)?.query(query).query(&[("continue", &token)]);
            let History { items, truncated, next } = self.api.call(request).await?;
            if truncated {
                let (count, plural) = (items.len(), self.kind.plural());
                self.api
                    .gateway
                    .warn(&format!("only the {count} {plural} that were deleted last are listed"));
            }
            all.extend(items);
            token = next;
            if token.is_none() {
                return Ok(all);
            }
        }
    }
}

impl Api {
    /// As [`Api::kind_named`], among the kinds whose definitions were deleted.
    pub async fn deleted_kind_named(&self, word: &str) -> Result<ResourceInfo, Error> {
        let unknown = || Error::UnknownType { place: self.to_string(), name: word.to_owned() };
        let deleted = match self.objects(&kinds::definitions(), None).deleted().await {
            // Someone whose rights end at a namespace can still spell the type out. Any version will do.
            Err(error) if error.is(Reason::Forbidden) => {
                let (plural, group) = word.split_once('.').ok_or_else(unknown)?;
                let names = Names { plural: plural.into(), ..Names::default() };
                let (group, version) = (group.into(), "v1".into());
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
            definition::outline(&deletion.object).into_iter().find(|kind| kinds::answers_to(kind, word))
        };
        let mut kinds = Vec::from_iter(deleted.iter().filter_map(named));
        if kinds.len() > 1 {
            let choices = kinds.iter().map(|kind| kind.plural().to_string()).collect();
            return Err(Error::AmbiguousType { name: word.to_owned(), choices });
        }
        kinds.pop().ok_or_else(unknown)
    }
}
