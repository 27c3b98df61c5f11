//! `diff --fleet`: which of a fleet's clusters agree, and how the others differ from the largest group.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use bcs_model::status::Reason;
use serde_json::Value;

use super::diff::{Diff, print_difference};
use super::{note_left_out, require_namespace, require_whole};
use crate::cli::Session;
use crate::diff::{Variant, Variants, compared};
use crate::inventory::{Inventory, Scope};

/// Prints how the members differ, and tells whether they do.
pub(super) async fn run(session: &Session, diff: &Diff, fleet: &str) -> Result<bool> {
    let console = &session.console;
    let api = session.fleet(fleet)?;
    let members = Vec::from_iter(api.gateway.members(fleet).await?.iter().map(|id| api.gateway.cluster(id)));
    ensure!(!members.is_empty(), "the fleet {fleet:?} has no clusters");

    // One word must mean one kind in all of a fleet's clusters.
    let mut type_name = None;
    if let Some(word) = &diff.type_name {
        type_name = Some(api.kind_named(word).await?.plural().to_string());
    }
    let scope = Scope { type_name: type_name.as_deref(), namespace: session.given_namespace.as_deref() };

    let reduce = |object: Value, has_status: bool| compared(&object, !diff.status && has_status);
    let mut read = Vec::new();
    let mut inventories = Vec::new();
    let mut variants = Variants::default();
    for member in &members {
        let mut inventory = match Inventory::read_like(
            member,
            scope,
            inventories.first().unwrap_or(&Inventory::default()),
            &reduce,
        )
        .await
        {
            Err(error)
                if diff.partial && (error.is(Reason::ServiceUnavailable) || error.is(Reason::Forbidden)) =>
            {
                console.warning(&format!("{member} is passed over: {error}"));
                continue;
            }
            inventory => inventory
                .with_context(|| format!("cannot read {member} (--partial passes over one that is down)"))?,
        };
        require_whole(&[&inventory], diff.partial, console)?;
        variants.add(read.len(), std::mem::take(&mut inventory.objects));
        read.push(member);
        inventories.push(inventory);
    }
    ensure!(!read.is_empty(), "every cluster of the fleet was passed over");
    require_namespace(scope, &read).await?;
    variants
        .by_object
        .retain(|identity, _| !inventories.iter().any(|inventory| inventory.cannot_compare(identity)));

    let id = |cluster: usize| read[cluster].cluster_id().unwrap_or_default();
    let names = |group: &[usize]| Vec::from_iter(group.iter().map(|&cluster| id(cluster))).join(", ");
    let groups = groups(&variants, read.len());
    let Some((usual, others)) = groups.split_first() else { return Ok(false) };
    console.line(format_args!(
        "{}: {}",
        if usual.len() > 1 { "these agree" } else { "compared with" },
        names(usual)
    ));
    for group in others {
        console.line("");
        console.line(format_args!(
            "{}: {}",
            if group.len() > 1 { "these differ in the same way" } else { "this differs" },
            names(group)
        ));
        for (identity, variants) in &variants.by_object {
            let [old, new] = [usual[0], group[0]].map(|cluster| variant_in(variants, cluster));
            if old != new {
                let [old, new] = [old, new].map(|index| index.map(|index| &variants[index].content));
                print_difference(identity, (id(usual[0]), old), (id(group[0]), new), console);
            }
        }
    }
    note_left_out(&Vec::from_iter(&inventories), console);
    console.note(format_args!(
        "{} of {} clusters differ from the largest group",
        read.len() - usual.len(),
        read.len()
    ));
    Ok(!others.is_empty())
}

/// The clusters in groups that agree on every object, the largest first.
fn groups(variants: &Variants, cluster_count: usize) -> Vec<Vec<usize>> {
    let mut by_variants = BTreeMap::<Vec<Option<usize>>, Vec<usize>>::new();
    for cluster in 0..cluster_count {
        let own = variants.by_object.values().map(|variants| variant_in(variants, cluster)).collect();
        by_variants.entry(own).or_default().push(cluster);
    }
    let mut groups = Vec::from_iter(by_variants.into_values());
    groups.sort_by_key(|group| (Reverse(group.len()), group[0]));
    groups
}

fn variant_in(variants: &[Variant], cluster: usize) -> Option<usize> {
    variants.iter().position(|variant| variant.clusters.contains(&cluster))
}
