//! The steps of the admission chain that do what Kubernetes' built-in plugins do. `bcs_model::admission` has the rules.

use bcs_model::admission::{self, Admitted, Cluster, Remarks};
use bcs_model::json::ValueExt;
use bcs_model::resource::Write;
use bcs_model::status::{Qualified, Status};
use bcs_model::webhook::Operation;
use bcs_store::Transaction;
use serde_json::Value;

use super::admit::Change;
use super::attempt::Attempt;
use crate::key::{self, Key};
use crate::{cost, stored};

/// The cluster's objects, read through a write's transaction.
pub(super) struct Reader<'a>(pub &'a mut Transaction);

impl Cluster for Reader<'_> {
    fn get(&mut self, resource: Qualified, namespace: Option<&str>, name: &str) -> Option<Value> {
        if name.contains('/') {
            return None;
        }
        stored::decode(&*self.0.get(&key::of_object(resource.group, resource.name, namespace, name))?).ok()
    }

    fn list(&mut self, resource: Qualified, namespace: Option<&str>, mentioning: &str) -> Vec<Value> {
        let mut entries = self.0.range(&key::of_collection(resource.group, resource.name, namespace));
        // A definition that stands in for a cluster-scoped kind may have put objects into namespaces.
        entries.retain(|entry| {
            stored::may_have(&entry.body, mentioning)
                && Key::parse(&entry.key).is_some_and(|key| key.namespace == namespace)
        });
        entries.iter().filter_map(|entry| stored::decode(entry).ok()).collect()
    }

    fn sample(&self, resource: Qualified, namespace: &str, most: usize) -> impl Iterator<Item = Value> {
        let prefix = key::of_collection(resource.group, resource.name, Some(namespace));
        let entries: Vec<_> = self.0.snapshot().range(&prefix, None).take(most).cloned().collect();
        entries.into_iter().filter_map(|entry| stored::decode(&entry).ok())
    }
}

impl Attempt<'_> {
    pub(super) fn apply_defaults(&mut self, change: &mut Change<'_>) -> Result<(), Status> {
        let Change::Create { object } = change else { return Ok(()) };
        if !self.kind.is_built_in() {
            return Ok(());
        }
        // What the kind presets comes first, so a class's tolerations follow the default ones.
        self.kind.resource.strategy.preset(object, &Write { old: None, part: self.part, now: self.now });
        let name = object.name().to_owned();
        let namespace = self.request.target.namespace.as_deref();
        let attributes = self.attributes(Operation::Create(self.request.options), &name, namespace);
        admission::mutate(
            &mut Reader(self.transaction),
            Admitted { attributes: &attributes, old: None },
            object,
        )
    }

    pub(super) async fn check_built_in_policies(&mut self, change: &mut Change<'_>) -> Result<(), Status> {
        let Some((object, existing)) = change.new_and_existing() else { return Ok(()) };
        if !self.kind.is_built_in() {
            return Ok(());
        }
        let old = existing.map(|existing| &existing.object);
        // A new label on a namespace has its Pods checked.
        if self.kind.prefix == key::NAMESPACES
            && old.is_some_and(|old| old["metadata"]["labels"] != object["metadata"]["labels"])
        {
            cost::step_aside().await?;
        }
        let options = self.request.options;
        let operation = if old.is_some() { Operation::Update(options) } else { Operation::Create(options) };
        let attributes = self.attributes(operation, object.name(), self.request.target.namespace.as_deref());
        let access = self.request.cluster.access(self.transaction.snapshot());
        let remarks = Remarks { warnings: self.warnings, annotations: self.annotations };
        admission::validate(
            &mut Reader(self.transaction),
            &access,
            Admitted { attributes: &attributes, old },
            object,
            remarks,
        )
    }
}
