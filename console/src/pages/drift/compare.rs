//! Which of a fleet's members agree on each object. It reads and compares as `bcs-client diff --fleet` does, and keeps
//! only a digest of each object.

use std::cmp::Reverse;
use std::time::Duration;

use bcs_client::diff::{Variants, compared};
use bcs_client::{Inventory, Scope};
use bcs_model::object::Identity;
use futures_util::{StreamExt, stream};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use crate::digest::fingerprint;
use crate::failure::status_of;
use crate::registered::Registered;
use crate::visit::Visit;

const READING_TIME: Duration = Duration::from_secs(30);
const MEMBERS_AT_ONCE: usize = 3;

pub(super) struct Matrix {
    /// What was read of each member, without its objects, or else why nothing was.
    pub(super) members: Vec<Result<Inventory, String>>,
    /// Their contents are digests.
    variants: Variants,
}

/// How one member has an object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cell {
    /// Members with the same number agree. The content that most members have is 0.
    Variant(usize),
    Missing,
    /// The member, or this kind in it, could not be read.
    Unknown,
}

impl Matrix {
    pub(super) async fn read(visit: &Visit, members: &[Registered], scope: Scope<'_>) -> Self {
        let deadline = Instant::now() + READING_TIME;
        let mut matrix = Self { members: Vec::new(), variants: Variants::default() };

        // The first member that answers decides at which version each kind is read.
        let mut model = None;
        while model.is_none()
            && let Some(member) = members.get(matrix.members.len())
        {
            let inventory =
                matrix.take_objects(read_member(visit, member, scope, &Inventory::default(), deadline).await);
            model = inventory.as_ref().ok().cloned();
            matrix.members.push(inventory);
        }
        let model = model.unwrap_or_default();
        let others = members[matrix.members.len()..]
            .iter()
            .map(|member| read_member(visit, member, scope, &model, deadline));
        let mut others = stream::iter(Vec::from_iter(others)).buffered(MEMBERS_AT_ONCE);
        while let Some(inventory) = others.next().await {
            let inventory = matrix.take_objects(inventory);
            matrix.members.push(inventory);
        }
        for variants in matrix.variants.by_object.values_mut() {
            variants.sort_by_key(|variant| Reverse(variant.clusters.len()));
        }
        matrix
    }

    /// Moves the objects of the next member into the matrix.
    fn take_objects(&mut self, inventory: Result<Inventory, String>) -> Result<Inventory, String> {
        let mut inventory = inventory?;
        self.variants.add(self.members.len(), std::mem::take(&mut inventory.objects));
        Ok(inventory)
    }

    /// Each object, with a cell for each member.
    pub(super) fn rows(&self) -> impl Iterator<Item = (&Identity, Vec<Cell>)> {
        self.variants.by_object.iter().map(|(identity, variants)| {
            let absent = |member: &Result<Inventory, String>| match member {
                Ok(inventory) if !inventory.cannot_compare(identity) => Cell::Missing,
                _ => Cell::Unknown,
            };
            let mut cells = Vec::from_iter(self.members.iter().map(absent));
            for (number, variant) in variants.iter().enumerate() {
                variant.clusters.iter().for_each(|member| cells[*member] = Cell::Variant(number));
            }
            (identity, cells)
        })
    }
}

async fn read_member(
    visit: &Visit,
    member: &Registered,
    scope: Scope<'_>,
    model: &Inventory,
    deadline: Instant,
) -> Result<Inventory, String> {
    if let Some(outage) = member.outage() {
        return Err(format!("it is down ({outage})"));
    }
    let digest =
        |object: Value, has_status| Value::from(fingerprint(&[&compared(&object, has_status).to_string()]));
    let api = visit.api(&member.place());
    match timeout_at(deadline, Inventory::read_like(&api, scope, model, &digest)).await {
        Ok(inventory) => inventory.map_err(|error| status_of(&error).message),
        Err(_) => Err(format!(
            "it was not read within {} seconds; choose a kind or a namespace",
            READING_TIME.as_secs()
        )),
    }
}
