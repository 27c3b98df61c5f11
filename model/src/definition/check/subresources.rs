//! Where the `scale` subresource may point.

use super::must_be;
use crate::codec::MAX_DEPTH;
use crate::definition::spec::Subresources;
use crate::field::{FieldError, Path};

pub(super) fn check(subresources: Option<&Subresources>, path: &Path) -> Vec<FieldError> {
    let Some(scale) = subresources.and_then(|subresources| subresources.scale.as_ref()) else {
        return Vec::new();
    };
    let under = |field, target: &str, parents: &[&str]| {
        let why = if !parents.iter().any(|parent| target.starts_with(parent)) {
            format!("should be a JSON path that starts with {}", parents.join(" or "))
        } else if target.matches('.').count() > MAX_DEPTH {
            format!("may not have more than {MAX_DEPTH} steps")
        } else {
            return None;
        };
        Some(must_be(&path.field("scale").field(field), target, why))
    };
    let selector = scale.label_selector_path.as_deref().filter(|target| !target.is_empty());
    [
        under("specReplicasPath", &scale.spec_replicas_path, &[".spec."]),
        under("statusReplicasPath", &scale.status_replicas_path, &[".status."]),
        selector.and_then(|target| under("labelSelectorPath", target, &[".spec.", ".status."])),
    ]
    .into_iter()
    .flatten()
    .collect()
}
