//! A cache of the OpenAPI documents that a cluster has served most recently.

use std::collections::VecDeque;
use std::sync::Arc;

use bcs_model::resource::ResourceInfo;
use bytes::Bytes;
use http::HeaderValue;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

const DOCUMENTS_KEPT: usize = 16;

/// Which of a cluster's OpenAPI documents is meant.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Edition {
    V2Json,
    V2Protobuf,
    V3 { api_version: String },
}

impl Edition {
    /// Whether the document describes this resource.
    pub(crate) fn covers(&self, info: &ResourceInfo) -> bool {
        match self {
            Self::V2Json | Self::V2Protobuf => true,
            Self::V3 { api_version } => *api_version == info.api_version(),
        }
    }
}

/// A document as it is sent.
pub(crate) struct Document {
    pub bytes: Bytes,
    /// The value of its `ETag` header.
    pub tag: HeaderValue,
}

/// The documents that were last asked for, newest first.
#[derive(Default)]
pub(crate) struct Documents(Mutex<VecDeque<Cached>>);

struct Cached {
    edition: Edition,
    /// Identifies the definitions that the document was built from.
    fingerprint: String,
    document: Arc<OnceCell<Document>>,
}

impl Documents {
    pub(crate) fn clear(&self) {
        self.0.lock().clear();
    }

    /// The cell for an edition of the definitions with this fingerprint. The caller fills it if it is empty.
    pub(crate) fn slot(&self, edition: &Edition, fingerprint: String) -> Arc<OnceCell<Document>> {
        let mut all = self.0.lock();
        let position = all.iter().position(|cached| cached.edition == *edition);
        let document = match position.and_then(|position| all.remove(position)) {
            Some(cached) if cached.fingerprint == fingerprint => cached.document,
            _ => Arc::default(),
        };
        all.push_front(Cached { edition: edition.clone(), fingerprint, document: document.clone() });
        all.truncate(DOCUMENTS_KEPT);
        document
    }
}
