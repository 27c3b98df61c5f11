//! A definition's `spec`, typed. Schemas stay JSON here, so reading one costs little however large it is.

use serde::Deserialize;
use serde_json::Value;

use crate::json::{Object, ValueExt};
use crate::resource::{Names, ScalePaths};
use crate::webhook::ClientConfig;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Spec<'a> {
    pub(super) group: String,
    pub(super) names: Names,
    pub(super) scope: String,
    #[serde(skip)]
    pub(super) versions: Vec<Version<'a>>,
    pub(super) conversion: Conversion,
    pub(super) preserve_unknown_fields: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Version<'a> {
    pub(super) name: String,
    pub(super) served: bool,
    pub(super) storage: bool,
    pub(super) deprecated: bool,
    pub(super) deprecation_warning: Option<String>,
    pub(super) subresources: Option<Subresources>,
    pub(super) selectable_fields: Vec<SelectableField>,
    #[serde(skip)]
    pub(super) schema: Option<&'a Value>,
    #[serde(skip)]
    pub(super) columns: &'a [Value],
}

#[derive(PartialEq, Deserialize)]
pub(super) struct Subresources {
    pub(super) status: Option<Object>,
    pub(super) scale: Option<ScalePaths>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SelectableField {
    pub(super) json_path: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Conversion {
    pub(super) strategy: String,
    pub(super) webhook: Webhook,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Webhook {
    pub(super) client_config: Option<ClientConfig>,
    pub(super) conversion_review_versions: Option<Vec<String>>,
}

impl<'a> Spec<'a> {
    pub(super) fn read(definition: &'a Value) -> Result<Self, String> {
        let unreadable = |error| format!("the definition's spec cannot be read: {error}");
        let spec = Self::deserialize(&definition["spec"]).map_err(unreadable)?;
        let versions = definition.items_at(&["spec", "versions"]).iter().map(|version| {
            Ok(Version {
                schema: version.at(&["schema"]),
                columns: version.items_at(&["additionalPrinterColumns"]),
                ..Version::deserialize(version).map_err(unreadable)?
            })
        });
        Ok(Self { versions: versions.collect::<Result<_, String>>()?, ..spec })
    }
}

impl<'a> Version<'a> {
    pub(super) fn open_api(&self) -> Option<&'a Value> {
        self.schema?.at(&["openAPIV3Schema"])
    }

    pub(super) fn has_status(&self) -> bool {
        self.subresources.as_ref().is_some_and(|subresources| subresources.status.is_some())
    }
}
