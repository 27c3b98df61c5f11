//! A cluster's OpenAPI documents. Each is built off the async workers when it is first asked for, and kept
//! until a definition that it describes changes.

use std::collections::BTreeMap;
use std::sync::Arc;

use aws_lc_rs::digest;
use axum::body::Body;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use bcs_model::accept::Encoding;
use bcs_model::definition;
use bcs_model::openapi::{Builder, Format};
use bcs_model::resource::ResourceInfo;
use bcs_model::status::{Reason, Status};
use http::header::{CACHE_CONTROL, ETAG, IF_NONE_MATCH, VARY};
use http::{HeaderMap, HeaderValue, Response, StatusCode};
use serde_json::{Value, json};

use super::render::{self, JSON};
use super::{accept, header, respond};
use crate::catalog::{self, ParsedDefinition};
use crate::documents::{Document, Edition};
use crate::kind::{Kind, Origin};
use crate::open::LoadedCluster;
use crate::output::Output;
use crate::{cost, failure, stored};

/// Clients ask for this with an `@` before `v1.0`, which they cannot parse in a `Content-Type`.
const PROTOBUF: &str = "application/com.github.proto-openapi.spec.v2.v1.0+protobuf";

/// Answers a path below `/openapi`, given the definitions that it may describe.
pub(super) async fn answer(
    cluster: &LoadedCluster,
    definitions: Vec<Arc<ParsedDefinition>>,
    path: &[&str],
    headers: &HeaderMap,
) -> Result<Response<Body>, Status> {
    let sources = Sources { fixed: cluster.catalog.fixed.clone(), definitions };
    let edition = match *path {
        ["v2"] => version_2(headers)?,
        ["v3"] => return Ok(render::value(&sources.index(), Encoding::Json)),
        ["v3", "api", version] => Edition::V3 { api_version: version.into() },
        ["v3", "apis", group, version] => Edition::V3 { api_version: format!("{group}/{version}") },
        _ => return Err(Status::no_such_path()),
    };
    if !sources.resources().iter().any(|(info, _)| edition.covers(info)) {
        return Err(Status::no_such_path());
    }

    // Take the document from the cache, or build it there.
    let content_type = if edition == Edition::V2Protobuf { PROTOBUF } else { JSON };
    let slot = cluster.documents.slot(&edition, fingerprint(&sources.definitions));
    let document = slot.get_or_try_init(|| sources.build(&edition)).await?;

    let mut body = Output::default();
    body.share(&document.bytes, &document.bytes);
    let mut response = respond(content_type, body.into_body());
    if document.tag == header(headers, IF_NONE_MATCH) {
        *response.status_mut() = StatusCode::NOT_MODIFIED;
        *response.body_mut() = Body::empty();
    }
    response.headers_mut().extend([
        (ETAG, document.tag.clone()),
        (CACHE_CONTROL, HeaderValue::from_static("no-cache, private")),
        (VARY, HeaderValue::from_static("Accept")),
    ]);
    Ok(response)
}

/// The form of the version 2 document that the caller accepts.
fn version_2(headers: &HeaderMap) -> Result<Edition, Status> {
    for range in accept::ranges(headers) {
        if range.encoding() == Some(Encoding::Json) {
            return Ok(Edition::V2Json);
        }
        if range.media_type.replace('@', ".") == PROTOBUF {
            return Ok(Edition::V2Protobuf);
        }
    }
    let message = format!("only the following media types are accepted: {JSON}, {PROTOBUF}");
    Err(Status::new(Reason::NotAcceptable, message))
}

/// What documents are built from.
struct Sources {
    fixed: Option<Arc<[Arc<Kind>]>>,
    definitions: Vec<Arc<ParsedDefinition>>,
}

/// Where a resource's schema is.
enum Source<'a> {
    BuiltIn,
    Stored(&'a ParsedDefinition),
    Fixed(&'a Value),
}

impl Sources {
    fn resources(&self) -> Vec<(&ResourceInfo, Source<'_>)> {
        let mut all = Vec::new();
        if let Some(kinds) = &self.fixed {
            for kind in kinds.iter() {
                if let Origin::Fixed(fixed) = &kind.origin {
                    all.push((kind.info(), Source::Fixed(&fixed.definition)));
                }
            }
        } else {
            let built_in = catalog::built_in_beside(&self.definitions);
            all.extend(built_in.map(|info| (info, Source::BuiltIn)));
        }
        for definition in &self.definitions {
            all.extend(definition.served.iter().map(|info| (info, Source::Stored(definition))));
        }
        all
    }

    /// The list of version 3 documents. A document's address changes whenever its content does.
    fn index(&self) -> Value {
        let mut definitions_by_path: BTreeMap<String, Vec<&ParsedDefinition>> = BTreeMap::new();
        for (info, source) in self.resources() {
            let root = if info.group.is_empty() { "api" } else { "apis" };
            let definitions =
                definitions_by_path.entry(format!("{root}/{}", info.api_version())).or_default();
            if let Source::Stored(parsed) = source {
                definitions.push(parsed);
            }
        }
        let paths = definitions_by_path.into_iter().map(|(path, definitions)| {
            let address = format!("/openapi/v3/{path}?hash={}", fingerprint(&definitions));
            (path, json!({"serverRelativeURL": address}))
        });
        json!({"paths": paths.collect::<Value>()})
    }

    /// Only one resource's schema is parsed at a time.
    async fn build(&self, edition: &Edition) -> Result<Document, Status> {
        // The document's pieces and their concatenation exist together for a moment.
        let size: usize = self.definitions.iter().map(|parsed| parsed.entry.body.len()).sum();
        let _room = bcs_limits::reserve_working(2 * size).await.map_err(failure::too_busy)?;
        let mut builder = Builder::new(match edition {
            Edition::V2Json => Format::V2Json,
            Edition::V2Protobuf => Format::V2Protobuf,
            Edition::V3 { .. } => Format::V3,
        });
        for (info, source) in self.resources() {
            if edition.covers(info) {
                cost::step_aside().await?;
                source.add_to(&mut builder, info)?;
            }
        }
        let bytes = builder.finish().concat();
        let tag = format!("\"{}\"", hash(&bytes)).try_into().map_err(failure::internal)?;
        Ok(Document { bytes: bytes.into(), tag })
    }
}

impl Source<'_> {
    fn add_to(&self, builder: &mut Builder, info: &ResourceInfo) -> Result<(), Status> {
        let schema =
            |object: &Value| definition::version_schema(object, &info.version).cloned().unwrap_or_default();
        match self {
            Self::BuiltIn => builder.add_built_in(info),
            Self::Stored(parsed) => builder.add(info, schema(&stored::decode(&parsed.entry)?)),
            Self::Fixed(definition) => builder.add(info, schema(definition)),
        }
        Ok(())
    }
}

/// A hash that changes with any of these definitions, and with the program's version, for its built-in kinds.
fn fingerprint(definitions: &[impl std::ops::Deref<Target = ParsedDefinition>]) -> String {
    let revisions =
        definitions.iter().map(|parsed| format!(" {}@{}", parsed.entry.key, parsed.entry.revision));
    hash((env!("CARGO_PKG_VERSION").to_owned() + &revisions.collect::<String>()).as_bytes())
}

fn hash(bytes: &[u8]) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(digest::digest(&digest::SHA256, bytes))
}
