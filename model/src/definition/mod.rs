//! Custom resource definitions: the kind itself, its checks and conditions, and the resources it yields.

mod approval;
mod check;
mod conditions;
mod embedded_defaults;
mod kind;
pub mod legacy;
mod spec;
mod wire;

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

pub use self::conditions::{CLEANUP_FINALIZER, Cleanup, begin_deletion, settle};
pub use self::kind::resource;
use self::spec::{Spec, Version};
use crate::json::ValueExt;
use crate::resource::{Names, Resource, ResourceInfo};
use crate::schema::Schema;
use crate::webhook::conversion::Converter;
use crate::{custom, names};

/// A definition, compiled.
#[derive(Debug)]
pub struct Definition {
    /// Every version, served or not, in the order written.
    pub versions: Vec<Arc<Resource>>,
    /// The version that new writes are stored at.
    pub storage: Arc<Resource>,
    /// The webhook that moves an object between versions. Without one, only its `apiVersion` changes.
    pub converter: Option<Converter>,
}

impl Definition {
    /// Compiles a definition that has passed its checks.
    pub fn compile(definition: &Value) -> Result<Self, String> {
        let spec = Spec::read(definition)?;
        let names = conditions::established_names(definition).unwrap_or_else(|| spec.names.clone());
        let mut versions: Vec<Arc<Resource>> = Vec::new();
        for version in &spec.versions {
            let twin =
                spec.versions.iter().zip(&versions).find(|(earlier, _)| earlier.schema == version.schema);
            let schema = match twin {
                Some((_, resource)) => resource.schema.clone(),
                None => compile_schema(version)?,
            };
            versions.push(Arc::new(custom::resource(info(&spec, version, &names), schema, version.columns)));
        }
        let storage = spec.versions.iter().zip(&versions).find(|(version, _)| version.storage);
        let storage = storage.ok_or("no version is marked as the storage version")?.1.clone();
        let webhook = definition.at(&["spec", "conversion", "webhook"]);
        let converter = webhook.filter(|_| spec.conversion.strategy == "Webhook").map(Converter::deserialize);
        Ok(Self { versions, storage, converter: converter.transpose().map_err(|error| error.to_string())? })
    }
}

/// The served versions under their accepted names; none until the definition is established.
pub fn outline(definition: &Value) -> Vec<ResourceInfo> {
    let (Some(names), Ok(spec)) = (conditions::established_names(definition), Spec::read(definition)) else {
        return Vec::new();
    };
    spec.versions
        .iter()
        .filter(|version| version.served)
        .map(|version| info(&spec, version, &names))
        .collect()
}

fn compile_schema(version: &Version) -> Result<Arc<Schema>, String> {
    let mut schema =
        Schema::parse(version.open_api().ok_or_else(|| format!("version {} has no schema", version.name))?)?;
    schema.prune_defaults();
    Ok(Arc::new(schema))
}

fn info(spec: &Spec, version: &Version, names: &Names) -> ResourceInfo {
    let selectable =
        version.selectable_fields.iter().map(|field| field.json_path.trim_start_matches('.').to_owned());
    ResourceInfo {
        group: spec.group.clone(),
        version: version.name.clone(),
        names: names.clone(),
        namespaced: spec.scope == "Namespaced",
        has_status: version.has_status(),
        scale: version.subresources.as_ref().and_then(|subresources| subresources.scale.clone()),
        selectable_fields: selectable.collect(),
        deprecation: version.deprecated.then(|| {
            version.deprecation_warning.clone().unwrap_or_else(|| standard_deprecation(spec, version))
        }),
    }
}

fn standard_deprecation(spec: &Spec, deprecated: &Version) -> String {
    let full_name = |version: &Version| format!("{}/{} {}", spec.group, version.name, spec.names.kind);
    let best = (spec.versions.iter().filter(|version| version.served && !version.deprecated))
        .min_by_key(|version| names::version_rank(&version.name))
        .filter(|best| names::version_rank(&best.name) < names::version_rank(&deprecated.name));
    let advice = best.map(|best| format!("; use {}", full_name(best))).unwrap_or_default();
    format!("{} is deprecated{advice}", full_name(deprecated))
}
