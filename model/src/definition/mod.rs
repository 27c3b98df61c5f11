//! CustomResourceDefinitions (CRDs): the kind itself, its checks and conditions, and the resources it yields.
//!
//! A definition is held in two forms.
//!
//! - **The wire form** is `apiextensions.k8s.io/v1` JSON. It is what is stored, patched, watched and given
//!   owners, like any other object, so it stays JSON. The table in `wire` lists its fields and normalises it.
//! - **The compiled form** is [`Definition`]: a [`Resource`] for each version, with the same compiled schema
//!   that built-in kinds have. Requests for custom objects use only this.
//!
//! Two typed views of the wire form exist only while a definition is being checked or compiled.
//!
//! - `spec::Spec` is all but the schemas, which it borrows. It is cheap to read, so discovery can list a
//!   cluster's kinds without compiling any schema.
//! - `schema::props::Props` is a schema as its author wrote it. The checks need it because they must name
//!   what the compiled schema cannot hold, such as `$ref` or a list of `items`.
//!
//! BCS's `v4` and `v1beta1` are request formats only. [`legacy`] converts them to the wire form on arrival.
//!
//! To learn what a definition serves without compiling it, use [`outline`], [`serves`],
//! [`storage_version`], [`version_schema`] and [`is_namespaced`] instead of reading its JSON.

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

pub use self::conditions::{
    CLEANUP_FINALIZER, Cleanup, begin_deletion, is_established, name_conflict, settle,
};
pub use self::kind::resource;
use self::spec::{Spec, Version};
use crate::json::ValueExt;
use crate::resource::{Names, Resource, ResourceInfo};
use crate::schema::Schema;
use crate::webhook::conversion::Converter;
use crate::{custom, names};

const NAMESPACED: &str = "Namespaced";

/// A compiled definition. Compiling is slow, so keep the result for as long as the definition is unchanged.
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
            // Versions often have the same schema, which is then compiled once.
            let same_schema =
                spec.versions.iter().zip(&versions).find(|(earlier, _)| earlier.schema == version.schema);
            let schema = match same_schema {
                Some((_, resource)) => resource.schema.clone(),
                None => compile_schema(version)?,
            };
            versions.push(Arc::new(custom::resource(info(&spec, version, &names), schema, version.columns)));
        }

        let storage = spec.versions.iter().position(|version| version.storage);
        let storage = versions[storage.ok_or("no version is marked as the storage version")?].clone();

        let mut converter = None;
        if spec.conversion.strategy == "Webhook"
            && let Some(webhook) = definition.at(&["spec", "conversion", "webhook"])
        {
            converter = Some(Converter::deserialize(webhook).map_err(|error| error.to_string())?);
        }
        Ok(Self { versions, storage, converter })
    }
}

/// The served versions under their accepted names. There are none until the definition is established.
pub fn outline(definition: &Value) -> Vec<ResourceInfo> {
    let Some(names) = conditions::established_names(definition) else { return Vec::new() };
    let Ok(spec) = Spec::read(definition) else { return Vec::new() };
    let served = spec.versions.iter().filter(|version| version.served);
    served.map(|version| info(&spec, version, &names)).collect()
}

/// The name of the version at which objects are written. Every definition that passed its checks has one.
pub fn storage_version(definition: &Value) -> Option<&str> {
    let versions = definition.items_at(&["spec", "versions"]);
    versions.iter().find(|version| version["storage"] == true)?["name"].as_str()
}

/// Whether the definition asks to serve this version. Unlike [`outline`], this does not wait for it to be established.
pub fn serves(definition: &Value, version: &str) -> bool {
    version_named(definition, version).is_some_and(|version| version["served"] == true)
}

/// The `openAPIV3Schema` of one version, as its author wrote it.
pub fn version_schema<'a>(definition: &'a Value, version: &str) -> Option<&'a Value> {
    version_named(definition, version)?.at(&["schema", "openAPIV3Schema"])
}

/// A definition's kind at its storage version, which shows every stored field. If that version is not served, the
/// kind is at the first one that is.
pub fn stored_kind(definition: &Value) -> Option<ResourceInfo> {
    let is_stored = |kind: &&ResourceInfo| storage_version(definition) == Some(kind.version.as_str());
    let served = outline(definition);
    served.iter().find(is_stored).or(served.first()).cloned()
}

fn version_named<'a>(definition: &'a Value, name: &str) -> Option<&'a Value> {
    definition.items_at(&["spec", "versions"]).iter().find(|version| version["name"] == name)
}

/// Whether the definition's objects live in namespaces.
pub fn is_namespaced(definition: &Value) -> bool {
    definition.str_at(&["spec", "scope"]) == NAMESPACED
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
        namespaced: spec.scope == NAMESPACED,
        has_status: version.has_status(),
        scale: version.subresources.as_ref().and_then(|subresources| subresources.scale.clone()),
        selectable_fields: selectable.collect(),
        deprecation: deprecation_warning(spec, version),
        ..ResourceInfo::default()
    }
}

/// The warning that requests for a deprecated version get.
fn deprecation_warning(spec: &Spec, version: &Version) -> Option<String> {
    if !version.deprecated {
        return None;
    }
    if let Some(warning) = &version.deprecation_warning {
        return Some(warning.clone());
    }
    // The standard warning recommends the best current version, if that ranks above this one.
    let full_name = |version: &Version| format!("{}/{} {}", spec.group, version.name, spec.names.kind);
    let current = spec.versions.iter().filter(|other| other.served && !other.deprecated);
    if let Some(best) = current.min_by_key(|other| names::version_rank(&other.name))
        && names::version_rank(&best.name) < names::version_rank(&version.name)
    {
        return Some(format!("{} is deprecated; use {}", full_name(version), full_name(best)));
    }
    Some(format!("{} is deprecated", full_name(version)))
}
