//! Removing the fields that an applier has let go and nobody else owns.

use serde_json::Value;

use super::intent::is_claimed_itself;
use super::set::{FieldSet, Node};
use super::shape::{Field, Parts, Shape};
use super::step;

/// Removes from `object` what is in `before`, the applier's previous set, and not in `owned`, everyone's
/// present sets. A property counts as held by whoever holds anything inside it, so it goes, defaults and all,
/// with the last of its owned fields.
pub(super) fn release(shape: Shape, object: &mut Value, before: &FieldSet, owned: &FieldSet) {
    Holders { before: before.root(), owned: Some(owned.root()), within_before: false }.sweep(shape, object);
}

/// `owned` without what lies inside list items and map entries that are let go and that it does not hold
/// themselves. Kubernetes weighs the owners at the applier's previous version first and alone, so they lose
/// such fields even where an owner at another version then saves the item.
pub(super) fn anchored(shape: Shape, owned: Node, before: Option<Node>, within_before: bool) -> FieldSet {
    let mut kept = FieldSet::default();
    for (step, owned) in owned.children() {
        let item = || Field { shape: shape.item(), named: false };
        let field = step::field_name(step).map_or_else(item, |name| shape.field(name));
        let before = before.and_then(|before| before.child(step));
        let within_before = within_before || before.is_some_and(|before| field.named || before.is_member());
        if field.named || owned.is_member() || !within_before {
            kept.put(step.clone(), owned.is_member(), anchored(field.shape, owned, before, within_before));
        }
    }
    kept
}

/// Who held and who holds one place in the object.
#[derive(Clone, Copy)]
struct Holders<'a> {
    before: Node<'a>,
    owned: Option<Node<'a>>,
    /// The applier held this place or one above it.
    within_before: bool,
}

impl Holders<'_> {
    fn sweep(self, shape: Shape, value: &mut Value) {
        if shape.parts(value).is_empty() {
            return;
        }
        match value {
            Value::Object(fields) => {
                fields.retain(|name, value| self.keeps(&step::field(name), shape.field(name), value));
            }
            Value::Array(items) => items.retain_mut(|item| {
                let field = Field { shape: shape.item(), named: false };
                shape.step_to(item).ok().is_none_or(|step| self.keeps(&step, field, item))
            }),
            _ => {}
        }
        // Kubernetes leaves null where the last part went.
        if shape.parts(value).is_empty() {
            *value = Value::Null;
        }
    }

    fn keeps(self, step: &str, field: Field, value: &mut Value) -> bool {
        let Some(before) = self.before.child(step) else { return true };
        if !is_claimable(field, value) {
            return true;
        }
        let was_held = field.named || before.is_member();
        let within_before = self.within_before || was_held;
        let owned = self.owned.and_then(|owned| owned.child(step));
        let owned = owned.filter(|owned| !within_before || is_held(field, value, *owned));
        if was_held && owned.is_none() {
            return false;
        }
        Holders { before, owned, within_before }.sweep(field.shape, value);
        true
    }
}

/// Whether applying the value would claim anything.
fn is_claimable(field: Field, value: &Value) -> bool {
    is_claimed_itself(field, value)
        || match field.shape.parts(value) {
            Parts::Fields(fields) => {
                fields.iter().any(|(name, value)| is_claimable(field.shape.field(name), value))
            }
            parts => !parts.is_empty(),
        }
}

/// Whether an owner keeps the value alive. A property in which only empty keyed lists would remain is not.
fn is_held(field: Field, value: &Value, owned: Node) -> bool {
    let (true, Parts::Fields(fields)) = (field.named, field.shape.parts(value)) else {
        return field.named || owned.is_member();
    };
    let mut hollow = false;
    for (name, value) in fields {
        let inner = field.shape.field(name);
        match owned.child(&step::field(name)) {
            _ if !is_claimable(inner, value) => hollow = true,
            Some(owned) if is_held(inner, value, owned) => return true,
            Some(_) => hollow |= inner.named,
            None => {}
        }
    }
    !hollow
}
