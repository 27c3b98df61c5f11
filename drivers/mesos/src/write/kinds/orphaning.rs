//! Jobs and ReplicationControllers, whose Pods stay when they are deleted, unless the caller asks otherwise.

use bcs_model::meta::{self, FOREGROUND_FINALIZER};
use bcs_model::options::Propagation;
use serde_json::Value;

use super::Hooks;

const PODS_ARE_KEPT: &str = "child pods are preserved by default when jobs are deleted; set \
    propagationPolicy=Background to remove them or set propagationPolicy=Orphan to suppress this warning";

pub(super) const JOBS: Orphaning = Orphaning { warning: Some(PODS_ARE_KEPT) };
pub(super) const REPLICATION_CONTROLLERS: Orphaning = Orphaning { warning: None };

pub(super) struct Orphaning {
    warning: Option<&'static str>,
}

impl Hooks for Orphaning {
    fn propagation(
        &self,
        object: &Value,
        asked: Option<Propagation>,
        warnings: &mut Vec<String>,
    ) -> Option<Propagation> {
        if asked.is_some() {
            return asked;
        }
        warnings.extend(self.warning.map(String::from));
        // A finalizer that the object already has counts for more than the default.
        if meta::finalizers(object).any(|name| name == FOREGROUND_FINALIZER) {
            return None;
        }
        Some(Propagation::Orphan)
    }
}
