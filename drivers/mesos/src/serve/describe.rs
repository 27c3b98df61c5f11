//! The paths that describe a cluster: discovery, OpenAPI, its version and its health.

use std::collections::BTreeSet;
use std::sync::Arc;

use aws_lc_rs::digest;
use axum::body::Body;
use base64::prelude::{BASE64_STANDARD, Engine};
use bcs_model::accept::{Encoding, MediaRange, not_acceptable};
use bcs_model::builtin;
use bcs_model::discovery::{Discovery, Listed};
use bcs_model::json::ValueExt;
use bcs_model::options::ReadAt;
use bcs_model::request::{ApiRequest, Verb};
use bcs_model::resource::ResourceInfo;
use bcs_model::status::Status;
use http::{HeaderMap, Response};
use serde_json::{Value, json};

use super::{accept, openapi, render, respond};
use crate::catalog::{self, ParsedDefinition};
use crate::open::LoadedCluster;
use crate::{cost, failure, key};

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

/// Describing this many definitions takes about a millisecond.
const QUICKLY_DESCRIBED: usize = 100;

pub(super) async fn answer(
    cluster: &LoadedCluster,
    request: &ApiRequest,
    headers: &HeaderMap,
) -> Result<Response<Body>, Status> {
    let path: Vec<&str> = request.segments.iter().map(String::as_str).collect();
    // Read only the definitions that the answer can mention: one group's, all, or the core group's, which has none.
    let group = match path[..] {
        ["apis", group, ..] | ["openapi", "v3", "apis", group, _] => Some(group),
        [] | ["apis"] | ["openapi", "v2" | "v3"] => None,
        _ => Some(""),
    };
    let definitions = cluster.catalog.definitions(&cluster.snapshot(ReadAt::Latest).await?, group).await?;
    if definitions.len() > QUICKLY_DESCRIBED {
        cost::step_aside().await?;
    }
    let response = match &path[..] {
        ["openapi", rest @ ..] => openapi::answer(cluster, definitions, rest, headers).await?,
        _ => Served { cluster, definitions }.describe(&path, &accept::ranges(headers))?,
    };
    if request.verb == Verb::Get { Ok(response) } else { Err(failure::method_not_allowed()) }
}

/// The kinds that a cluster serves, as far as one answer needs them.
struct Served<'a> {
    cluster: &'a LoadedCluster,
    definitions: Vec<Arc<ParsedDefinition>>,
}

impl Served<'_> {
    fn describe(&self, path: &[&str], accepted: &[MediaRange]) -> Result<Response<Body>, Status> {
        let discovery = self.discovery();

        // The caller's best choice among the plain documents and the aggregated form.
        let is_aggregated = |range: &MediaRange| {
            range.parameter("as") == "APIGroupDiscoveryList" && range.parameter("v") == "v2"
        };
        let is_plain = |range: &MediaRange| range.parameter("as").is_empty();
        let best = accepted
            .iter()
            .find(|range| range.encoding().is_some() && (is_plain(range) || is_aggregated(range)));

        let document = match *path {
            ["healthz" | "livez" | "readyz"] | ["healthz" | "livez" | "readyz", "ping"] => {
                return Ok(respond("text/plain; charset=utf-8", "ok"));
            }
            [root @ ("api" | "apis")] if best.is_some_and(is_aggregated) => {
                return Ok(respond(AGGREGATED, discovery.aggregated(root == "api").to_string()));
            }
            [] => {
                let others = ["/healthz", "/livez", "/openapi/v2", "/openapi/v3", "/readyz", "/version"]
                    .map(String::from);
                return Ok(render::value(
                    &json!({"paths": BTreeSet::from_iter(discovery.paths().chain(others))}),
                    Encoding::Json,
                ));
            }
            ["version"] => Some(version()),
            ["api"] => Some(discovery.core_versions()),
            ["apis"] => Some(discovery.group_list()),
            ["apis", group] => discovery.group(group),
            ["api", version] => discovery.resources("", version, |info| self.storage_hash(info)),
            ["apis", group, version] => discovery.resources(group, version, |info| self.storage_hash(info)),
            _ => None,
        };
        let document = document.ok_or_else(Status::no_such_path)?;
        match best.and_then(MediaRange::encoding) {
            Some(encoding) => Ok(render::value(&document, encoding)),
            // Kubernetes answers `/version` in JSON whatever the caller accepts.
            None if path == ["version"] => Ok(render::value(&document, Encoding::Json)),
            None => Err(not_acceptable()),
        }
    }

    /// A hash that changes with the version that a resource is stored at, which tells migration tools to rewrite it.
    fn storage_hash(&self, info: &ResourceInfo) -> String {
        let stored = builtin::stored_as(info);
        let ResourceInfo { group, version, names, .. } = stored.as_ref().map_or(info, |stored| &stored.info);
        let key = key::of_definition(group, &names.plural);
        let defined = self.definitions.iter().find(|parsed| *parsed.entry.key == *key && !info.built_in);
        let version = defined.and_then(|parsed| parsed.storage_version.as_ref()).unwrap_or(version);
        let hash = digest::digest(&digest::SHA256, format!("{group}/{version}/{}", names.kind).as_bytes());
        BASE64_STANDARD.encode(&hash.as_ref()[..8])
    }

    fn discovery(&self) -> Discovery<'_> {
        if let Some(fixed) = &self.cluster.catalog.fixed {
            return Discovery::new(fixed.iter().map(|kind| Listed::custom(kind.info(), false)).collect());
        }
        let mut custom: Vec<_> = (self.definitions.iter())
            .flat_map(|parsed| {
                parsed.served.iter().map(|info| Listed::custom(info, parsed.summary.is_terminating()))
            })
            .collect();
        custom.sort_by_key(|listed| &listed.info.group);
        let built_in = catalog::built_in_beside(&self.definitions);
        Discovery::new(built_in.map(Listed::built_in).chain(Listed::unstored()).chain(custom).collect())
    }
}

/// The version of Kubernetes whose meaning is served. Charts and clients compare it.
pub const GIT_VERSION: &str = concat!("v1.34.3+bcs.", env!("CARGO_PKG_VERSION"));

fn version() -> Value {
    // Clients know architectures by Go's names.
    let architecture = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    json!({
        "major": "1", "minor": "34", "emulationMajor": "1", "emulationMinor": "34",
        "minCompatibilityMajor": "1", "minCompatibilityMinor": "33",
        "gitVersion": GIT_VERSION,
        "gitCommit": "", "gitTreeState": "", "buildDate": "", "goVersion": "", "compiler": "rustc",
        "platform": format!("{}/{architecture}", std::env::consts::OS),
    })
}
