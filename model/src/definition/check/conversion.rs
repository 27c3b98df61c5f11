//! `spec.conversion` and its webhook.

use std::collections::BTreeSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::{Spec, one_of};
use crate::field::{FieldError, Path, Problem};
use crate::json::ValueExt;
use crate::names;
use crate::schema::format;
use crate::webhook::{ClientConfig, Service};

const STRATEGY: Path = Path::new("spec.conversion.strategy");
const CLIENT: Path = Path::new("spec.conversion.webhookClientConfig");
const REVIEW_VERSIONS: Path = Path::new("spec.conversion.conversionReviewVersions");

/// `established` is the definition being replaced, if it is being served.
pub(super) fn check(spec: &Spec, established: Option<&Value>) -> Vec<FieldError> {
    let strategy = spec.conversion.strategy.as_str();
    let client = spec.conversion.webhook.client_config.as_ref();
    let versions = spec.conversion.webhook.conversion_review_versions.as_deref().unwrap_or_default();
    let mut errors = Vec::from_iter(one_of(&STRATEGY, strategy, &["None", "Webhook"]));
    if strategy != "None" && spec.preserve_unknown_fields {
        errors.push(FieldError::invalid(
            STRATEGY,
            strategy,
            "must be None if spec.preserveUnknownFields is true",
        ));
    }
    if strategy != "Webhook" {
        let stray = |path| FieldError::forbidden(path, "should not be set when strategy is not Webhook");
        errors.extend(client.map(|_| stray(CLIENT)));
        errors.extend(versions.first().map(|_| stray(REVIEW_VERSIONS)));
        return errors;
    }
    match client {
        Some(ClientConfig { url: Some(target), service: None, .. }) => {
            errors.extend(url(target, &CLIENT.field("url")))
        }
        Some(ClientConfig { url: None, service: Some(target), .. }) => {
            errors.extend(service(target, &CLIENT.field("service")))
        }
        _ => errors.push(FieldError::required(CLIENT, "a webhook needs exactly one of url and service")),
    }
    // Installers write a placeholder that an injector replaces later, so only a working definition is guarded.
    let is_usable = |bundle: &str| bundle.is_empty() || is_certificate_bundle(bundle);
    let bundle = client.and_then(|client| client.ca_bundle.as_deref()).unwrap_or_default();
    let old_bundle =
        established.map(|old| old.str_at(&["spec", "conversion", "webhook", "clientConfig", "caBundle"]));
    if old_bundle.is_some_and(is_usable) && !is_usable(bundle) {
        errors.push(FieldError::new(
            Problem::Invalid,
            CLIENT.field("caBundle"),
            "must hold PEM certificates",
        ));
    }
    errors.extend(review_versions(versions));
    errors
}

/// Whether base64 text holds at least one PEM block that is framed as a certificate.
pub(in crate::definition) fn is_certificate_bundle(encoded: &str) -> bool {
    let is_certificate = |block: &str| {
        let body = block.split_once("-----END CERTIFICATE-----")?.0;
        let der = BASE64_STANDARD.decode(body.split_ascii_whitespace().collect::<String>()).ok()?;
        Some(match der.as_slice() {
            [0x30, 0x81, length, rest @ ..] => usize::from(*length) == rest.len(),
            [0x30, 0x82, high, low, rest @ ..] => {
                usize::from(u16::from_be_bytes([*high, *low])) == rest.len()
            }
            _ => false,
        })
    };
    let pem = BASE64_STANDARD.decode(encoded).unwrap_or_default();
    String::from_utf8_lossy(&pem)
        .split("-----BEGIN CERTIFICATE-----")
        .skip(1)
        .any(|block| is_certificate(block) == Some(true))
}

fn review_versions(versions: &[String]) -> Vec<FieldError> {
    if versions.is_empty() {
        return vec![FieldError::required(REVIEW_VERSIONS, "")];
    }
    let mut errors = Vec::new();
    let mut seen = BTreeSet::new();
    for (index, version) in versions.iter().map(String::as_str).enumerate() {
        let problems = if seen.insert(version) {
            names::dns_1035_label(version)
        } else {
            vec!["duplicate version".into()]
        };
        errors.extend(
            problems.into_iter().map(|why| FieldError::invalid(REVIEW_VERSIONS.index(index), version, why)),
        );
    }
    if !seen.contains("v1") && !seen.contains("v1beta1") {
        errors.push(FieldError::invalid(
            REVIEW_VERSIONS,
            versions,
            "must include at least one of v1, v1beta1",
        ));
    }
    errors
}

fn url(url: &str, path: &Path) -> Vec<FieldError> {
    let (rest, fragment) = url.split_once('#').unwrap_or((url, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (scheme, rest) =
        rest.split_once(':').filter(|(scheme, _)| !scheme.contains('/')).unwrap_or(("", rest));
    let authority = rest.strip_prefix("//").and_then(|rest| rest.split('/').next()).unwrap_or_default();
    let form = "the form is https://host[/path]";
    if url.contains("://") && !format::is_uri(url.split('#').next().unwrap_or(url)) {
        return vec![FieldError::required(path, format!("must be a valid URL; {form}"))];
    }
    [
        (!scheme.eq_ignore_ascii_case("https"), "the scheme must be https"),
        (authority.is_empty() || authority.ends_with('@'), "a host must be given"),
        (authority.contains('@'), "user information is not permitted"),
        (!fragment.is_empty(), "a fragment is not permitted"),
        (!query.is_empty(), "query parameters are not permitted"),
    ]
    .into_iter()
    .filter(|(broken, _)| *broken)
    .map(|(_, why)| FieldError::new(Problem::Invalid, path, format!("{why}; {form}")))
    .collect()
}

fn service(service: &Service, path: &Path) -> Vec<FieldError> {
    let mut errors = Vec::new();
    for (field, value) in [("name", &service.name), ("namespace", &service.namespace)] {
        if value.is_empty() {
            errors.push(FieldError::required(path.field(field), ""));
        }
    }
    if !(1..=65535).contains(&service.port) {
        errors.push(FieldError::invalid(path.field("port"), service.port, "must be between 1 and 65535"));
    }
    let target = service.path.as_str();
    errors.extend(
        path_problems(target).into_iter().map(|why| FieldError::invalid(path.field("path"), target, why)),
    );
    errors
}

fn path_problems(path: &str) -> Vec<String> {
    if matches!(path, "" | "/") {
        return Vec::new();
    }
    let mut problems = Vec::from_iter((!path.starts_with('/')).then(|| "must start with a '/'".to_owned()));
    let segments = path.get(1..).unwrap_or(path);
    for (index, segment) in segments.strip_suffix('/').unwrap_or(segments).split('/').enumerate() {
        let broken =
            if segment.is_empty() { vec!["may not be empty".into()] } else { names::dns_subdomain(segment) };
        problems.extend(broken.iter().map(|why| format!("segment[{index}] {why}")));
    }
    problems
}
