//! The editor's text, and what can become of it.

use bcs_client::manifest::{self, Manifest};
use bcs_model::gateway::ChangesetId;
use bcs_model::object::Identity;
use maud::Markup;

use super::problems::{Problem, Problems};
use super::secrets::stray_placeholder;
use crate::links::Link;

/// The largest object takes 3 MiB as JSON.
const MAX_TEXT_BYTES: usize = 4 << 20;

pub(super) const PLAN_HAS_CHANGED: &str =
    "Nothing was saved, since the text or an object has changed after the last plan. This is the new one.";

pub(super) enum Outcome {
    Saved(Saved),
    Planned(Plan),
    /// The object that is being edited has been deleted. The link creates it anew.
    Gone(Link),
}

pub(super) struct Saved {
    pub(super) objects: Vec<Identity>,
    pub(super) changeset: Option<ChangesetId>,
}

pub(super) struct Plan {
    pub(super) markup: Markup,
    /// What the form must send back in order to save this very plan. A plan without any change has none.
    pub(super) fingerprint: Option<String>,
}

pub(super) fn parse(text: &str) -> Result<Vec<Manifest>, Problems> {
    if text.len() > MAX_TEXT_BYTES {
        let message = format!(
            "The text has more than {} MiB. `bcs-client apply` takes larger files.",
            MAX_TEXT_BYTES >> 20
        );
        return Err(Problem::general(message).into());
    }
    let manifests = manifest::parse("the text", text.as_bytes(), None).map_err(Problem::from)?;
    if manifests.is_empty() {
        return Err(Problem::general("The text holds no object.").into());
    }
    Ok(manifests)
}

pub(super) fn refuse_placeholders(manifests: &[Manifest], text: &str) -> Result<(), Problems> {
    for manifest in manifests {
        if let Some(field) = stray_placeholder(&manifest.object) {
            let message =
                "this only stands for a value, which cannot be moved or copied unseen: type the value itself";
            return Err(Problems(Problem::in_fields(&[(&field, message)], manifest, text)));
        }
    }
    Ok(())
}
