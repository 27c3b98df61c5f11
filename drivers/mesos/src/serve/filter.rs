//! Which objects of a kind a list or a watch is about.

use std::sync::Arc;

use bcs_model::options::ListOptions;
use bcs_model::request::Target;
use bcs_model::selector::{FieldRequirement, LabelSelector};
use bcs_model::status::Status;
use bcs_store::Entry;

use crate::key::{self, Key};
use crate::kind::Kind;
use crate::stored;

const NAME: &str = "metadata.name";
const NAMESPACE: &str = "metadata.namespace";

#[derive(Clone)]
pub(super) struct Filter {
    pub kind: Arc<Kind>,
    /// The start of every key that can match.
    pub prefix: String,
    labels: LabelSelector,
    /// Requirements that the key answers.
    on_key: Vec<FieldRequirement>,
    /// Requirements that need the object, parsed.
    on_content: Vec<FieldRequirement>,
}

impl Filter {
    pub(super) fn new(kind: Arc<Kind>, target: &Target, options: &ListOptions) -> Result<Self, Status> {
        let mut fields = options.fields.clone();
        // The old `/watch/` prefix can name one object.
        let named = target.name.iter().map(|name| FieldRequirement {
            field: NAME.into(),
            value: name.clone(),
            equal: true,
        });
        fields.0.extend(named);
        let is_complete = target.namespace.is_some() == kind.info().namespaced;
        let name = fields.exact(NAME).filter(|_| is_complete).unwrap_or_default();
        let prefix = key::under(&kind.prefix, target.namespace.as_deref(), name);

        let in_key = |term: &FieldRequirement| {
            term.field == NAME
                || term.field == NAMESPACE && (kind.info().namespaced || kind.defined().is_none())
        };
        let (on_key, on_content): (Vec<_>, Vec<_>) = fields.0.into_iter().partition(in_key);
        if let Some(term) =
            on_content.iter().find(|term| !kind.info().selectable_fields.contains(&term.field))
        {
            return Err(Status::bad_request(format!("field label not supported: {}", term.field)));
        }
        Ok(Self { kind, prefix, labels: options.labels.clone(), on_key, on_content })
    }

    /// Whether every object under the prefix matches.
    pub(super) fn is_everything(&self) -> bool {
        self.labels.is_empty() && self.on_key.is_empty() && self.on_content.is_empty()
    }

    /// The part of the test that needs no parsing.
    pub(super) fn may_match(&self, entry: &Entry) -> bool {
        let key_matches = |term: &FieldRequirement| {
            let part = |key: Key<'_>| {
                term.accepts(if term.field == NAME { key.name } else { key.namespace.unwrap_or("") })
            };
            Key::parse(&entry.key).is_some_and(part)
        };
        self.on_key.iter().all(key_matches) && self.labels.matches(|key| stored::label(&entry.body, key))
    }

    /// Presents entries that passed [`Self::may_match`], and keeps those that pass the rest of the test.
    pub(super) async fn finish(&self, mut entries: Vec<Arc<Entry>>) -> Result<Vec<Arc<Entry>>, Status> {
        self.kind.present(&mut entries).await?;
        if self.on_content.is_empty() {
            return Ok(entries);
        }
        let strategy = &self.kind.resource.strategy;
        let mut selected = Vec::new();
        for entry in entries {
            let object = stored::decode(&entry)?;
            if self
                .on_content
                .iter()
                .all(|term| term.accepts(&strategy.selectable_value(&object, &term.field)))
            {
                selected.push(entry);
            }
        }
        Ok(selected)
    }

    /// The entry as it is served, if it matches.
    pub(super) async fn select(&self, entry: Option<&Arc<Entry>>) -> Result<Option<Arc<Entry>>, Status> {
        match entry.filter(|entry| self.may_match(entry)) {
            Some(entry) => Ok(self.finish(vec![entry.clone()]).await?.pop()),
            None => Ok(None),
        }
    }
}
