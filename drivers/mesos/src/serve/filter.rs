//! Which objects of a kind a list or a watch is about.

use std::collections::HashMap;
use std::sync::Arc;

use bcs_model::options::ListOptions;
use bcs_model::request::Target;
use bcs_model::selector::{FieldRequirement, LabelSelector};
use bcs_model::status::Status;
use bcs_store::Entry;
use memchr::memmem::Finder;

use crate::key::{self, Key};
use crate::kind::{Kind, Served, Use};
use crate::projection::Projection;
use crate::stored;

const NAME: &str = "metadata.name";
const NAMESPACE: &str = "metadata.namespace";
/// Up to this many requirements each search an object's labels. For more, the labels are indexed first.
const FEW_REQUIREMENTS: usize = 8;

/// A request's namespace and selectors. Test an entry with [`Filter::may_match`], then with [`Filter::select`].
#[derive(Clone)]
pub(super) struct Filter {
    pub kind: Arc<Kind>,
    /// The start of every key that can match.
    pub prefix: String,
    labels: LabelSelector,
    /// The field requirements that can be tested on the key alone.
    on_key: Vec<FieldRequirement>,
    /// The field requirements that need the parsed object.
    on_content: Vec<FieldRequirement>,
    /// The fields that those requirements read.
    content: Projection,
    /// Texts that the JSON of every matching object holds.
    wanted_texts: Arc<[Finder<'static>]>,
}

impl Filter {
    pub(super) fn new(kind: Arc<Kind>, target: &Target, options: &ListOptions) -> Result<Self, Status> {
        let mut fields = options.fields.clone();
        // The old `/watch/` prefix can name one object.
        if let Some(name) = &target.name {
            fields.0.push(FieldRequirement { field: NAME.into(), value: name.clone(), equal: true });
        }

        // An exact name narrows the scan, unless the request is for all namespaces.
        let mut prefix = key::under(&kind.prefix, target.namespace.as_deref(), "");
        if target.namespace.is_some() == kind.info().namespaced
            && let Some(name) = fields.exact(NAME)
        {
            prefix.push_str(name);
        }

        // Kubernetes refuses to select a cluster-scoped custom kind by namespace, and allows it for other kinds.
        let in_key = |term: &FieldRequirement| {
            term.field == NAME || term.field == NAMESPACE && (kind.info().namespaced || !kind.is_custom())
        };
        let (on_key, on_content): (Vec<_>, Vec<_>) = fields.0.into_iter().partition(in_key);
        if let Some(term) =
            on_content.iter().find(|term| !kind.info().selectable_fields.contains(&term.field))
        {
            // Kubernetes has another message for a built-in kind that declares no selectable fields.
            let message = if kind.is_custom() || !kind.info().selectable_fields.is_empty() {
                format!("field label not supported: {}", term.field)
            } else {
                format!("{:?} is not a known field selector: only {NAME:?}, {NAMESPACE:?}", term.field)
            };
            return Err(Status::bad_request(message));
        }
        let sources = kind.resource.strategy.selectable_sources().iter().copied();
        let fields = on_content.iter().map(|term| term.field.as_str()).chain(sources);
        let content = Projection::only(fields.map(|field| field.split('.')));
        let verbatim = on_content.iter().filter(|term| is_stored_verbatim(term)).take(FEW_REQUIREMENTS);
        let wanted_texts = verbatim.map(|term| Finder::new(&term.value).into_owned()).collect();
        Ok(Self { kind, prefix, labels: options.labels.clone(), on_key, on_content, content, wanted_texts })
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
        self.on_key.iter().all(key_matches) && self.labels_match(&entry.body)
    }

    fn labels_match(&self, body: &[u8]) -> bool {
        if self.labels.len() <= FEW_REQUIREMENTS {
            return self.labels.matches(|key| stored::label(body, key));
        }
        let labels: HashMap<_, _> = stored::labels(body).collect();
        self.labels.matches(|key| str::from_utf8(labels.get(key.as_bytes())?).ok())
    }

    /// Whether [`Self::may_match`] is the whole test.
    pub(super) fn ignores_content(&self) -> bool {
        self.on_content.is_empty()
    }

    /// An entry that passed [`Self::may_match`] as it is served, if it passes the rest of the test.
    pub(super) async fn select(&self, entry: Arc<Entry>, purpose: Use) -> Result<Option<Served>, Status> {
        if self.ignores_content() {
            return self.kind.serve(entry, purpose).await.map(Some);
        }
        let served = self.kind.serve(entry, Use::Parse).await?;
        Ok(if self.content_matches(&served.entry)? { Some(served) } else { None })
    }

    /// Whether an entry can be ruled out from its stored bytes alone, which is much quicker than reading its fields.
    pub(super) fn lacks_wanted_text(&self, entry: &Entry) -> bool {
        self.wanted_texts.iter().any(|text| text.find(&entry.body).is_none())
            && self.kind.serves_as_stored(entry)
    }

    /// The rest of the test, for an entry as it is served.
    pub(super) fn content_matches(&self, served: &Entry) -> Result<bool, Status> {
        if self.ignores_content() {
            return Ok(true);
        }
        let object = stored::project(served, &self.content)?;
        let strategy = &self.kind.resource.strategy;
        Ok(self.on_content.iter().all(|term| term.accepts(&strategy.selectable_value(&object, &term.field))))
    }
}

/// Whether an object can meet a requirement only if its JSON holds the wanted text. A missing field may count as
/// empty, `false` or `0`, and some characters are stored as escapes.
fn is_stored_verbatim(term: &FieldRequirement) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_graphic() && !matches!(byte, b'"' | b'\\');
    term.equal && !matches!(term.value.as_str(), "" | "false" | "0") && term.value.bytes().all(is_plain)
}
