//! What a changed definition would do to the objects that are stored under the present one.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use crate::definition::{Definition, outline, serves, stored_kind};
use crate::json::ValueExt;
use crate::object::Identity;
use crate::resource::{Part, Resource, ResourceInfo, Write};
use crate::status::Status;

/// Something that a changed definition would do to a stored object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Incompatibility {
    /// The stored object.
    pub identity: Identity,
    /// The version of the definition that does it.
    pub version: String,
    /// How the object does not fit that version.
    pub problem: SchemaProblem,
}

/// A way in which an object does not fit a schema.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SchemaProblem {
    /// It would fail validation, with this message.
    Invalid(String),
    /// The field at this path would be pruned.
    LosesField(String),
}

impl Display for Incompatibility {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { identity, version, problem } = self;
        match problem {
            SchemaProblem::Invalid(why) => write!(f, "{identity} would become invalid in {version}: {why}"),
            SchemaProblem::LosesField(field) => {
                write!(f, "{identity} would lose a field in {version}: {field}")
            }
        }
    }
}

/// Each field that would be lost, with its object.
pub fn lost_fields(incompatibilities: &[Incompatibility]) -> Vec<String> {
    let mut lost = BTreeSet::new();
    for Incompatibility { identity, problem, .. } in incompatibilities {
        if let SchemaProblem::LosesField(field) = problem {
            lost.insert(format!("{field} of {identity}"));
        }
    }
    Vec::from_iter(lost)
}

/// The checks that a change of definition calls for.
#[derive(Default)]
pub struct Impact {
    /// One for each version that will be served or stored. Give each all objects of its `source`.
    pub checks: Vec<VersionCheck>,
    /// Why some versions cannot be checked.
    pub warnings: Vec<String>,
}

/// Checks stored objects against one version of a changed definition.
pub struct VersionCheck {
    /// The version at which to read the objects.
    pub source: ResourceInfo,
    changed: Arc<Resource>,
    present: Option<Arc<Resource>>,
    becomes_storage: bool,
}

impl Impact {
    /// Compares two definitions, each as a cluster stores it.
    pub fn between(present: &Value, changed: &Value) -> Result<Self, Status> {
        let mut impact = Self::default();
        if present["spec"] == changed["spec"] {
            return Ok(impact);
        }
        let compile = |definition| Definition::compile(definition).map_err(Status::bad_request);
        let old = compile(present)?;
        let new = compile(changed)?;
        for version in &new.versions {
            let name = &version.info.version;
            if !serves(changed, name) && *name != new.storage.info.version {
                continue;
            }

            // Without a webhook, every version shows the same stored fields. With one, only the cluster can convert.
            let source = match new.converter {
                None => stored_kind(present),
                Some(_) => outline(present).into_iter().find(|kind| kind.version == *name),
            };
            let Some(source) = source else {
                let why = format!(
                    "{} is not served in {name} yet, so its objects cannot be read there",
                    changed.name()
                );
                if new.converter.is_none() {
                    return Err(Status::bad_request(why));
                }
                // What a new version keeps is up to the webhook that converts to it.
                impact.warnings.push(why);
                continue;
            };
            impact.checks.push(VersionCheck {
                source,
                changed: version.clone(),
                present: old.versions.iter().find(|old| old.info.version == *name).cloned(),
                becomes_storage: *name == new.storage.info.version && *name != old.storage.info.version,
            });
        }
        Ok(impact)
    }
}

impl VersionCheck {
    /// How an object would not fit. What is wrong with it under the present definition too is left out.
    pub fn of(&self, object: &Value, now: Timestamp) -> Vec<Incompatibility> {
        let mut problems = problems_of(&self.changed, object, now);
        if !problems.is_empty()
            && let Some(present) = &self.present
        {
            let known = problems_of(present, object, now);
            // A field that this version only hid is lost for good once objects are stored at it.
            problems.retain(|problem| {
                let is_loss = matches!(problem, SchemaProblem::LosesField(_));
                !known.contains(problem) || (self.becomes_storage && is_loss)
            });
        }
        let version = &self.changed.info.version;
        let describe =
            |problem| Incompatibility { identity: Identity::of(object), version: version.clone(), problem };
        problems.into_iter().map(describe).collect()
    }
}

/// What pruning and validation at this version would find in a stored object.
fn problems_of(version: &Resource, stored: &Value, now: Timestamp) -> Vec<SchemaProblem> {
    let mut object = stored.clone();
    object.set_at(&["apiVersion"], version.info.api_version());
    let lost = match version.strategy.normalise(&mut object) {
        Ok(lost) => lost,
        Err(why) => return vec![SchemaProblem::Invalid(why)],
    };
    let errors = version.strategy.validate(&object, &Write { old: None, part: Part::Main, now });
    let invalid = errors.iter().map(|error| SchemaProblem::Invalid(error.to_string()));
    invalid.chain(lost.into_iter().map(SchemaProblem::LosesField)).collect()
}
