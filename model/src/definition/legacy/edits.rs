//! Which copy of a setting a client edited, when it sends back both the top-level one and each version's.

use serde_json::Value;

use super::{SHOWN, Setting, VALIDATION, check_copies, shared_value, versions_by_name, versions_mut};
use crate::json::ValueExt;
use crate::status::Status;

/// Removes the copy that the client left as it was shown, so that the edited one counts.
///
/// Where that cannot be told, both stay, and the upgrade refuses them unless they agree.
pub(super) fn keep_edited_copies(definition: &mut Value, stored: &Value) -> Result<(), Status> {
    // A file that is sent twice has an old generation. Its unedited copy would pass for an edit, and undo the first.
    let generation = definition.at(&["metadata", "generation"]);
    let is_fresh = generation == stored.at(&["metadata", "generation"]);
    if generation.is_some() && !is_fresh {
        return Ok(());
    }
    let has_own_schemas =
        definition.items_at(&["spec", "versions"]).iter().any(|v| v.at(&["schema"]).is_some());
    if !has_own_schemas {
        return Ok(());
    }
    // Only from a client that knows the top-level settings does a missing one mean that it was removed.
    let knows_top_level = definition.at(&["spec", "validation"]).is_some();

    for setting in SHOWN {
        let shown = shared_value(stored, setting);
        let sent = setting.current_form(definition.at(&["spec", setting.in_spec]));
        if sent.as_ref() == shown {
            if is_fresh {
                prefer_versions(definition, stored, setting)?;
            }
        } else if knows_top_level || definition["spec"].get(setting.in_spec).is_some() {
            prefer_top_level(definition, stored, setting);
        }
    }
    Ok(())
}

/// The top-level copy is unedited, so each version's own counts. A new version may still rely on the top-level one.
fn prefer_versions(definition: &mut Value, stored: &Value, setting: Setting) -> Result<(), Status> {
    let Some(shared) = definition.remove_at(&["spec", setting.in_spec]) else { return Ok(()) };
    check_copies(Some(&shared), definition.items_at(&["spec", "versions"]).len())?;
    let stored_versions = versions_by_name(stored);
    for version in versions_mut(definition).filter(|version| version.is_object()) {
        // A stored version that has lost its subresources or columns is meant to have none.
        let may_inherit = setting == VALIDATION || !stored_versions.contains_key(version.str_at(&["name"]));
        if may_inherit && version.at(&[setting.in_version]).is_none() {
            version.set_at(&[setting.in_version], shared.clone());
        }
    }
    Ok(())
}

/// The top-level copy is edited. It replaces the versions' copies, unless one of them is edited too.
fn prefer_top_level(definition: &mut Value, stored: &Value, setting: Setting) {
    let shown = shared_value(stored, setting);
    let is_unedited = |version: &Value| {
        let own = setting.current_form(version.at(&[setting.in_version]));
        own.is_none() || own.as_ref() == shown
    };
    if definition.items_at(&["spec", "versions"]).iter().all(is_unedited) {
        for version in versions_mut(definition) {
            version.remove_at(&[setting.in_version]);
        }
    }
}
