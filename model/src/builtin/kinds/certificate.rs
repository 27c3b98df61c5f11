//! CertificateSigningRequest. A signer, such as kube-controller-manager, issues the certificate.

use std::collections::HashSet;

use serde_json::Value;
use x509_parser::certification_request::X509CertificationRequest;
use x509_parser::pem::{Pem, parse_x509_pem};
use x509_parser::prelude::FromDer;

use crate::builtin::check::Checked;
use crate::builtin::columns::{AGE, NAME, Row, column, condition, or};
use crate::builtin::defaults::{fill, items_mut};
use crate::builtin::kind::{Kind, StatusRule};
use crate::json::{self, ValueExt};
use crate::request::Verb::{Get, Patch, Update};
use crate::resource::Write;
use crate::subresource::Subresource;
use crate::{codec, names, table};

/// The only way to approve or deny a request.
pub const APPROVAL: Subresource = Subresource::new("approval", &[Get, Patch, Update]);

const CONDITIONS: &[&str] = &["status", "conditions"];
const DECISIONS: [&str; 2] = ["Approved", "Denied"];
const USAGES: [&str; 23] = [
    "any",
    "cert sign",
    "client auth",
    "code signing",
    "content commitment",
    "crl sign",
    "data encipherment",
    "decipher only",
    "digital signature",
    "email protection",
    "encipher only",
    "ipsec end system",
    "ipsec tunnel",
    "ipsec user",
    "key agreement",
    "key encipherment",
    "microsoft sgc",
    "netscape sgc",
    "ocsp signing",
    "s/mime",
    "server auth",
    "signing",
    "timestamping",
];

pub(super) const CERTIFICATE_SIGNING_REQUEST: Kind = Kind {
    short_names: &["csr"],
    namespaced: false,
    name_rule: names::path_segment,
    status: StatusRule::Subresource,
    subresources: &[APPROVAL],
    status_writers: &[APPROVAL],
    selectable_fields: &["spec.signerName"],
    prepare,
    validate,
    validate_status,
    columns: &[
        NAME,
        AGE,
        column("SignerName", |row| or(row.text("spec.signerName"), "<none>")),
        column("Requestor", |row| row.text("spec.username").into()),
        column("RequestedDuration", |row| match row.get("spec.expirationSeconds").as_i64() {
            Some(seconds) => table::duration(seconds).into(),
            None => "<none>".into(),
        }),
        column("Condition", state),
    ],
    ..Kind::new("certificates.k8s.io", "CertificateSigningRequest", "certificatesigningrequests")
};

/// The organisations that the subject of a request's `spec.request` names, or why that is not a signed request.
pub(crate) fn requested_organisations(encoded: &str) -> Result<Vec<String>, String> {
    let text = codec::base64(encoded).unwrap_or_default();
    let block = parse_x509_pem(&text).ok().filter(|(_, block)| block.label == "CERTIFICATE REQUEST");
    let (_, block) = block.ok_or("PEM block type must be CERTIFICATE REQUEST")?;
    let (_, request) =
        X509CertificationRequest::from_der(&block.contents).map_err(|error| error.to_string())?;
    request.verify_signature().map_err(|error| error.to_string())?;
    let organisations = request.certification_request_info.subject.iter_organization();
    Ok(organisations.filter_map(|name| name.as_str().ok()).map(String::from).collect())
}

fn prepare(request: &mut Value, write: &Write) {
    let Some(old) = write.old else { return };
    request.put_at(&["spec"], old.get("spec"));
    if write.part.is_status() {
        // Only `/approval` decides.
        let is_decision = |condition: &&Value| DECISIONS.contains(&condition.str_at(&["type"]));
        let kept: Vec<_> = old.items_at(CONDITIONS).iter().filter(is_decision).collect();
        if request.items_at(CONDITIONS).iter().filter(is_decision).count() == kept.len() {
            let mut kept = kept.into_iter();
            for condition in
                items_mut(request, CONDITIONS).iter_mut().filter(|condition| is_decision(&&**condition))
            {
                *condition = kept.next().cloned().unwrap_or_default();
            }
        }
    } else if write.part.is(&APPROVAL) {
        request.put_at(&["status", "certificate"], old.at(&["status", "certificate"]));
    }
    for changed in items_mut(request, CONDITIONS) {
        let same = condition(old, changed.str_at(&["type"]))
            .filter(|earlier| earlier["status"] == changed["status"]);
        let now = Value::from(json::time(write.now));
        fill(
            changed,
            &["lastTransitionTime"],
            same.and_then(|same| same.at(&["lastTransitionTime"])).unwrap_or(&now).clone(),
        );
        fill(changed, &["lastUpdateTime"], now);
    }
}

fn validate(request: &Checked, _: &Write) {
    let spec = request.get("spec");
    if let Err(problem) = requested_organisations(spec.get("request").text()) {
        spec.get("request").invalid(problem);
    }
    let usages = spec.get("usages");
    usages.require();
    usages.items().for_each(|usage| usage.one_of(&USAGES));
    usages.distinct_items();
    if let Some(signer) = spec.get("signerName").require() {
        validate_signer(&signer);
    }
    if spec.get("expirationSeconds").int().is_some_and(|seconds| seconds < 600) {
        spec.get("expirationSeconds")
            .invalid("may not specify a duration less than 600 seconds (10 minutes)");
    }
}

fn validate_signer(signer: &Checked) {
    if signer.text() == "kubernetes.io/legacy-unknown" {
        return signer.invalid("the legacy signerName is not allowed via this API version");
    }
    let [domain, path] = signer.text().split('/').collect::<Vec<_>>()[..] else {
        return signer
            .invalid("must be a fully qualified domain and path of the form 'example.com/signer-name'");
    };
    if !domain.contains('.') {
        signer
            .holding(&domain.into())
            .invalid("should be a domain with at least two segments separated by dots");
    }
    for (part, rule) in [(domain, names::dns_label as names::NameRule), (path, names::dns_subdomain)] {
        if let Some((label, problem)) =
            part.split('.').find_map(|label| Some((label, rule(label).into_iter().next()?)))
        {
            signer.holding(&part.into()).invalid(format!("validating label {label:?}: {problem}"));
        }
    }
    signer.at_most_bytes(571);
}

fn validate_status(request: &Checked, write: &Write) {
    let conditions = request.get("status.conditions");
    let mut types = HashSet::new();
    for condition in conditions.items() {
        let ty = condition.get("type");
        ty.require();
        let is_final = DECISIONS.contains(&ty.text()) || ty.text() == "Failed";
        condition.get("status").require_one_of(if is_final {
            &["True"]
        } else {
            &["False", "True", "Unknown"]
        });
        ty.unique(&mut types);
        if DECISIONS.contains(&ty.text()) && DECISIONS.iter().all(|decision| types.contains(*decision)) {
            ty.invalid("Approved and Denied conditions are mutually exclusive");
        }
    }
    let certificate = request.get("status.certificate");
    if certificate.is_set() && !holds_certificates(certificate.text()) {
        certificate
            .holding(&"<certificate data>".into())
            .invalid("must contain at least one CERTIFICATE PEM block");
    }
    let Some(old) = write.old else { return };
    for ty in ["Approved", "Denied", "Failed"] {
        match (condition(old, ty), condition(request.value, ty)) {
            (Some(_), None) => {
                conditions.forbidden(format!("updates may not remove a condition of type {ty:?}"))
            }
            (None, Some(_)) if ty != "Failed" && write.part.is_status() => {
                conditions.forbidden(format!("updates may not add a condition of type {ty:?}"));
            }
            _ => {}
        }
    }
    if old.at(&["status", "certificate"]).is_some_and(|issued| issued != certificate.value) {
        certificate.forbidden("updates may not modify existing certificate content");
    }
}

fn holds_certificates(encoded: &str) -> bool {
    let text = codec::base64(encoded).unwrap_or_default();
    let is_certificate = |block: Result<Pem, _>| {
        block.is_ok_and(|block| block.label == "CERTIFICATE" && block.parse_x509().is_ok())
    };
    let mut blocks = Pem::iter_from_buffer(&text).peekable();
    blocks.peek().is_some() && blocks.all(is_certificate)
}

/// Such as `Approved,Issued`.
fn state(row: &Row) -> Value {
    let has = |ty: &&str| condition(row.object, ty).is_some();
    let mut words = vec![["Denied", "Approved"].into_iter().find(has).unwrap_or("Pending")];
    words.extend(Some("Failed").filter(has));
    if !row.text("status.certificate").is_empty() {
        words.push("Issued");
    }
    words.join(",").into()
}
