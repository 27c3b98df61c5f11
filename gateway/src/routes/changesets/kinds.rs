//! From an object's `apiVersion` and `kind` to its resource, with the definitions that the changeset itself has written.

use std::collections::HashMap;

use bcs_model::json::ValueExt;
use bcs_model::resource::{Names, ResourceInfo};
use bcs_model::status::{Reason, Status};
use bcs_model::{definition, names};
use serde_json::Value;
use tokio::sync::Mutex;

use crate::drivers::{Driver, kinds_in};

/// Each version that is asked about may cost a request to the cluster.
const MOST_VERSIONS: usize = 2000;

#[derive(Default)]
pub(super) struct Kinds(Mutex<Known>);

#[derive(Default)]
struct Known {
    /// What discovery has said, by `apiVersion`.
    discovered: HashMap<String, Vec<ResourceInfo>>,
    /// The versions that each group serves.
    versions: HashMap<String, Vec<String>>,
    /// The served versions of the changeset's definitions, by group and kind.
    defined: HashMap<(String, String), Vec<ResourceInfo>>,
}

impl Known {
    fn check_has_room(&self) -> Result<(), Status> {
        if self.discovered.len().max(self.versions.len()) < MOST_VERSIONS {
            return Ok(());
        }
        Err(Status::new(
            Reason::RequestEntityTooLarge,
            format!("a changeset may name {MOST_VERSIONS} apiVersions"),
        ))
    }
}

impl Kinds {
    /// The kind at this very version.
    pub(super) async fn at(
        &self,
        driver: &dyn Driver,
        api_version: &str,
        kind: &str,
    ) -> Result<Option<ResourceInfo>, Status> {
        let (group, version) = names::split_api_version(api_version);
        let mut known = self.0.lock().await;
        if let Some(versions) = known.defined.get(&(group.to_owned(), kind.to_owned())) {
            return Ok(versions.iter().find(|info| info.version == version).cloned());
        }
        if !is_group(group) || !names::dns_label(version).is_empty() {
            return Ok(None);
        }
        if !known.discovered.contains_key(api_version) {
            known.check_has_room()?;
            known.discovered.insert(api_version.to_owned(), kinds_in(driver, group, version).await?);
        }
        Ok(known
            .discovered
            .get(api_version)
            .into_iter()
            .flatten()
            .find(|info| info.names.kind == kind)
            .cloned())
    }

    /// The kind at this version or, if that is not served, at another.
    pub(super) async fn at_any(
        &self,
        driver: &dyn Driver,
        api_version: &str,
        kind: &str,
    ) -> Result<Option<ResourceInfo>, Status> {
        if let Some(found) = self.at(driver, api_version, kind).await? {
            return Ok(Some(found));
        }
        let Some((group, _)) = api_version.split_once('/').filter(|(group, _)| is_group(group)) else {
            return Ok(None);
        };
        let mut known = self.0.lock().await;
        if let Some(versions) = known.defined.get(&(group.to_owned(), kind.to_owned())) {
            return Ok(versions.first().cloned());
        }
        if !known.versions.contains_key(group) {
            known.check_has_room()?;
            let described = driver.get_if_served(&format!("/apis/{group}")).await?.unwrap_or_default();
            let versions = described
                .items_at(&["versions"])
                .iter()
                .map(|version| version.str_at(&["groupVersion"]).to_owned());
            known.versions.insert(group.to_owned(), versions.collect());
        }
        let versions = known.versions.get(group).cloned().unwrap_or_default();
        drop(known);
        for other in versions {
            if let Some(found) = self.at(driver, &other, kind).await? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// Notes a definition as it has been written. A dry run's is not established, so its own names count.
    pub(super) async fn define(&self, written: &Value) {
        let spec = &written["spec"];
        let group = spec.str_at(&["group"]);
        let kind = spec.str_at(&["names", "kind"]);
        let served = spec.items_at(&["versions"]).iter().filter(|version| version["served"] == true);
        let info = |version: &Value| ResourceInfo {
            group: group.into(),
            version: version.str_at(&["name"]).into(),
            names: Names {
                plural: spec.str_at(&["names", "plural"]).into(),
                kind: kind.into(),
                ..Names::default()
            },
            namespaced: definition::is_namespaced(written),
            has_status: version.at(&["subresources", "status"]).is_some(),
            ..ResourceInfo::default()
        };
        self.0.lock().await.defined.insert((group.into(), kind.into()), served.map(info).collect());
    }
}

/// Only a valid name may become part of a URL.
fn is_group(group: &str) -> bool {
    group.is_empty() || names::dns_subdomain(group).is_empty()
}
