//! Showing how objects differ, and what a changed definition would do.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result};
use bcs_model::codec;
use bcs_model::definition::legacy;
use bcs_model::json::ValueExt;
use serde_json::Value;
use similar::TextDiff;

use super::console::{Console, printable};
use crate::manifest::Manifest;
use crate::{Api, Error, WriteOptions, kinds};

/// After this long, a diff is finished with larger hunks than it needs.
const DIFF_PATIENCE: Duration = Duration::from_secs(2);

/// Prints the hunks of a unified diff between two objects' YAML.
pub(super) fn print_diff(console: &Console, old: Option<&Value>, new: &Value) {
    let (old, new) = (old.map(codec::to_yaml).unwrap_or_default(), codec::to_yaml(new));
    let diff = TextDiff::configure().timeout(DIFF_PATIENCE).diff_lines(&old, &new);
    let hunks = diff.unified_diff().to_string();
    console.print(&hunks.lines().map(|line| printable(line) + "\n").collect::<String>());
}

/// Follows a dry run: names the stored objects that the changed definitions among `manifests` would harm.
pub(super) async fn preview(
    api: &Api,
    fleet: Option<&str>,
    manifests: &[Manifest],
    console: &Console,
) -> Result<()> {
    let Some(fleet) = fleet else { return preview_in(api, "", manifests, console).await };
    for id in api.gateway.members(fleet).await? {
        // One member that is down must not hide what the change would do in the others.
        if let Err(error) =
            preview_in(&api.gateway.cluster(&id), &format!("{id}: "), manifests, console).await
        {
            console.warning(&format!("{id}: stored objects were not checked: {error:#}"));
        }
    }
    Ok(())
}

async fn preview_in(api: &Api, prefix: &str, manifests: &[Manifest], console: &Console) -> Result<()> {
    let definitions = kinds::definitions();
    for manifest in manifests.iter().filter(|manifest| legacy::is_definition(&manifest.object)) {
        let mut definition = manifest.object.clone();
        let rehearsed = async {
            legacy::upgrade(&mut definition)?;
            let options = WriteOptions { dry_run: true, strict: false };
            api.objects(&definitions, None).update(&definition, options).await
        };
        match rehearsed.await {
            Ok((_, changed)) => print_impact(api, prefix, &changed, console).await?,
            // A new definition has no objects, and the dry run has reported any other refusal.
            Err(error @ Error::Refused(_)) if !error.is_general() => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

pub(super) async fn print_impact(api: &Api, prefix: &str, changed: &Value, console: &Console) -> Result<()> {
    let name = changed.name();
    let casualties = api.impact(changed).await.with_context(|| format!("cannot check the stored {name}"))?;
    casualties.iter().for_each(|casualty| console.line(format_args!("{prefix}{casualty}")));
    let harmed = BTreeSet::from_iter(casualties.iter().map(|casualty| &casualty.identity)).len();
    if harmed > 0 {
        console.warning(&format!("in {api}, the change would harm {harmed} of the stored {name}"));
    }
    Ok(())
}
