//! `copy`.

use anyhow::{Result, bail, ensure};
use bcs_model::json::ValueExt;
use bcs_model::meta;
use clap::Args;
use serde_json::Value;

use super::{Between, note_left_out, require_namespace, require_whole};
use crate::api::WriteOptions;
use crate::cli::Session;
use crate::cli::changeset::Message;
use crate::cli::restore_report::{self, RestoreSummary};
use crate::inventory::Inventory;
use crate::restore::Restore;
use bcs_model::object::assigned::content;
use bcs_model::object::carried_status::is_carried_over;
use bcs_model::object::{Identity, OWNERS, STATUS, completion};

#[derive(Args)]
pub(in crate::cli) struct Copy {
    #[command(flatten)]
    between: Between,
    /// Replace the objects that exist in the second cluster and differ
    #[arg(long)]
    overwrite: bool,
    /// Replace a definition although objects in the second cluster would lose fields
    #[arg(long, requires = "overwrite")]
    force: bool,
    /// Have the second cluster check everything, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    message: Message,
}

pub(in crate::cli) async fn copy(
    session: &Session,
    Copy { between, overwrite, force, dry_run, message }: Copy,
) -> Result<()> {
    let console = &session.console;
    let (from, to, scope) = between.open(session)?;
    let to = message.begin(to)?;
    ensure!(!between.from.eq_ignore_ascii_case(&between.to), "--from and --to name the same cluster");
    // A mistyped id is an error even when there is nothing to copy.
    to.get::<Value>(&["apis"]).await?;
    require_namespace(scope, &[&from]).await?;
    // Read the source, and decide what can be copied before anything is written.
    let mut source = Inventory::read(&from, scope).await?;
    require_whole(&[&source], between.partial, console)?;
    let unserved = source.drop_unserved(&from, &to).await?.join(", ");
    if !unserved.is_empty() {
        ensure!(
            between.partial,
            "{to} does not serve {unserved}; nothing was changed. --partial copies the rest"
        );
        console.warning(&format!("passing over {unserved}, which {to} does not serve"));
    }
    note_left_out(&[&source], console);
    source.drop_local_status();
    for identity in &source.terminating {
        console.warning(&format!("{identity} is being deleted, and is not copied"));
    }
    let mut objects = source.missing_prerequisites(&from, &to).await?;
    objects.extend(source.objects.into_values());

    // Write the objects, and report those that were left as they are.
    let options = WriteOptions { dry_run, force, ..WriteOptions::default() };
    let restore = Restore { api: &to, overwrite, options };
    let summary = restore_report::run(restore, &objects, console).await?;
    for identity in &summary.differing {
        console.error(format_args!("{identity}: it exists in {to} and differs"));
    }
    summary.ensure_none_failed()?;
    if !summary.differing.is_empty() {
        let count = summary.differing.len();
        let total = objects.len();
        bail!(
            "{count} of {total} objects differ; `bcs-client diff --status` shows how, and --overwrite replaces them"
        )
    }
    // Verification reads both clusters again, so this copy of the source is freed first.
    drop(objects);
    if dry_run { Ok(()) } else { verify(session, &between, &summary).await }
}

/// Checks that the target has what the source has. It reads both again, and so also notices a source that changed
/// during the copy.
async fn verify(session: &Session, between: &Between, summary: &RestoreSummary) -> Result<()> {
    let (from, to, scope) = between.open(session)?;
    let console = &session.console;
    let (mut source, target) = Inventory::read_both(&from, &to, scope).await?;
    require_whole(&[&source, &target], between.partial, console)?;
    source.drop_local_status();
    let unserved = if between.partial { source.drop_unserved(&from, &to).await? } else { Vec::new() };
    source.objects.retain(|identity, _| !target.cannot_compare(identity));
    let total = source.objects.len();
    let mut wrong = 0;
    for (identity, mut original) in source.objects {
        // The copy rightly lacks the references to owners that were reported as missing.
        if let Some(missing) = summary.missing_owners.get(&identity) {
            let mut owners = original.items_at(OWNERS).to_vec();
            owners.retain(|owner| !missing.contains(&Identity::of_owner(owner)));
            meta::set_list(&mut original, OWNERS, owners);
        }
        let ignored = [completion::fields_never_copied(&original), &[STATUS]].concat();
        let fault = match target.objects.get(&identity) {
            None => "it is missing",
            Some(copy) if content(copy, &ignored) != content(&original, &ignored) => "it differs",
            Some(copy) if !is_carried_over(&original, copy) => "its status differs",
            Some(copy) if names_a_former_owner(copy, &target) => "it names an owner by another's uid",
            Some(_) => continue,
        };
        wrong += 1;
        console.error(format_args!("{identity}: after the copy, {fault} in {to}"));
    }
    ensure!(
        wrong == 0,
        "{wrong} of {total} objects failed verification; is something writing to either cluster?"
    );
    let but = if source.gaps.is_empty() && target.gaps.is_empty() && unserved.is_empty() {
        ""
    } else {
        ", but not the types that were passed over"
    };
    console.line(format_args!("verified {total} objects in {to}{but}"));
    Ok(())
}

/// Whether an object names an owner in the inventory by a wrong uid, for which the garbage collector would delete it.
fn names_a_former_owner(object: &Value, inventory: &Inventory) -> bool {
    object.items_at(OWNERS).iter().any(|reference| {
        let cluster_scoped = Identity::of_owner(reference);
        let namespaced = cluster_scoped.clone().in_namespace(object.namespace());
        let owner = inventory.objects.get(&namespaced).or(inventory.objects.get(&cluster_scoped));
        owner.is_some_and(|owner| reference["uid"] != owner.uid())
    })
}
