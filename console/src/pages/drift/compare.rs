//! Which of a fleet's members agree on each object. It reads and compares as `bcs-client diff --fleet` does, and keeps
//! only a digest of each object.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use bcs_client::diff::contents;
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
    /// For each object, the indexes of the members that have each of its digests.
    objects: BTreeMap<Identity, Vec<(Value, Vec<usize>)>>,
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

/// What is compared of an object. The status of a kind with that subresource describes one cluster only.
pub(super) fn compared(object: &Value, has_status: bool) -> Value {
    let [content] = contents([Some(object)], has_status);
    content.unwrap_or_default()
}

impl Matrix {
    pub(super) async fn read(visit: &Visit, members: &[Registered], scope: Scope<'_>) -> Self {
        let deadline = Instant::now() + READING_TIME;
        let mut matrix = Self { members: Vec::new(), objects: BTreeMap::new() };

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
        for variants in matrix.objects.values_mut() {
            variants.sort_by_key(|(_, members)| Reverse(members.len()));
        }
        matrix
    }

    /// Moves the objects of the next member into the matrix.
    fn take_objects(&mut self, inventory: Result<Inventory, String>) -> Result<Inventory, String> {
        let mut inventory = inventory?;
        let member = self.members.len();
        for (identity, digest) in std::mem::take(&mut inventory.objects) {
            let variants = self.objects.entry(identity).or_default();
            match variants.iter_mut().find(|(other, _)| *other == digest) {
                Some((_, members)) => members.push(member),
                None => variants.push((digest, vec![member])),
            }
        }
        Ok(inventory)
    }

    /// Each object, with a cell for each member.
    pub(super) fn rows(&self) -> impl Iterator<Item = (&Identity, Vec<Cell>)> {
        self.objects.iter().map(|(identity, variants)| {
            let absent = |member: &Result<Inventory, String>| match member {
                Ok(inventory) if !inventory.cannot_compare(identity) => Cell::Missing,
                _ => Cell::Unknown,
            };
            let mut cells = Vec::from_iter(self.members.iter().map(absent));
            for (variant, (_, members)) in variants.iter().enumerate() {
                members.iter().for_each(|member| cells[*member] = Cell::Variant(variant));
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
