//! Definitions that users made for kinds that have since been built in.
//!
//! Their objects already have the built-in kind's keys, so it alone serves them from now on, and deleting the definition
//! leaves them alone. They lack only its defaults, on which controllers rely. Those are added when the cluster is loaded.

use std::sync::Arc;

use bcs_model::builtin;
use bcs_model::json::ValueExt;
use bcs_model::resource::{Resource, ResourceInfo};
use bcs_model::status::Status;
use bcs_store::{Class, Entry, Keep, Transaction};
use serde_json::Value;

use crate::open::LoadedCluster;
use crate::write::SERVER;
use crate::{MAX_BODY_BYTES, failure, key, stored};

const COMPLETED_AT_ONCE: usize = 64;

/// Gives the objects of all stand-in definitions the defaults that they lack. It takes nothing away.
pub(crate) async fn complete_objects(cluster: &LoadedCluster) -> Result<(), Status> {
    let snapshot = cluster.view.current();
    for ResourceInfo { group, version, names, .. } in builtin::infos() {
        let Some(definition) = snapshot.get(&key::of_definition(group, &names.plural)) else { continue };
        let Some(resource) = builtin::resource(group, version, &names.plural) else { continue };
        if cluster.catalog.parsed(definition)?.successor.is_none() {
            continue;
        }
        let entries: Vec<_> = snapshot.range(&key::prefix(group, &names.plural), None).cloned().collect();
        for batch in entries.chunks(COMPLETED_AT_ONCE) {
            complete(cluster, &resource, batch).await?;
        }
    }
    Ok(())
}

async fn complete(
    cluster: &LoadedCluster,
    resource: &Resource,
    entries: &[Arc<Entry>],
) -> Result<(), Status> {
    loop {
        let mut transaction = Transaction::new(cluster.view.current(), &SERVER.name);
        for entry in entries {
            let Some(entry) = transaction.get(&entry.key) else { continue };
            let body = stored::encode(&completed(cluster, resource, stored::decode(&entry)?))?;
            if body != entry.body && body.len() <= MAX_BODY_BYTES {
                transaction.put(&entry.key, body, Class { encrypted: false, keep: Keep::Version });
            }
        }
        if transaction.written_keys().next().is_none() {
            return Ok(());
        }
        match cluster.view.commit(transaction).await {
            Ok(_) => return Ok(()),
            // Another replica is doing the same.
            Err(bcs_store::Error::Conflict) => {}
            Err(error) => return Err(failure::from_store(error)),
        }
    }
}

/// An object that does not fit the built-in kind stays as it is, for its owner to correct.
fn completed(cluster: &LoadedCluster, resource: &Resource, mut object: Value) -> Value {
    object.set_at(&["apiVersion"], resource.info.api_version());
    object.set_at(&["kind"], resource.info.names.kind.as_str());
    let mut defaulted = object.clone();
    match resource.strategy.normalise(&mut defaulted) {
        Ok(_) => add_missing(&mut object, defaulted),
        Err(why) => tracing::warn!(
            cluster = cluster.view.id().name,
            kind = resource.info.names.kind,
            namespace = object.namespace(),
            name = object.name(),
            why,
            "an object of a stand-in definition does not fit the built-in kind, and typed clients cannot list that kind: \
             correct the object or delete it"
        ),
    }
    object
}

fn add_missing(kept: &mut Value, defaulted: Value) {
    match (kept, defaulted) {
        (Value::Object(kept), Value::Object(defaulted)) => {
            for (name, value) in defaulted {
                add_missing(kept.entry(name).or_insert(Value::Null), value);
            }
        }
        (Value::Array(kept), Value::Array(defaulted)) => {
            kept.iter_mut().zip(defaulted).for_each(|(kept, item)| add_missing(kept, item))
        }
        (kept @ Value::Null, defaulted) => *kept = defaulted,
        _ => {}
    }
}
