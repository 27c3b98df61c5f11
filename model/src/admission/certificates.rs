//! Who may ask for a certificate, approve it and sign it.

use serde_json::Value;

use super::Admitted;
use crate::builtin::APPROVAL;
use crate::builtin::kinds::certificate::requested_organisations;
use crate::json::ValueExt;
use crate::meta;
use crate::rbac::{Action, Authoriser};
use crate::request::Target;
use crate::user::{MASTERS, User};

const CLIENT_SIGNER: &str = "kubernetes.io/kube-apiserver-client";

/// Writes into a new CertificateSigningRequest who has made it, whatever it says itself.
pub fn record_requester(request: &mut Value, user: &User) {
    request.set_at(&["spec", "username"], user.name.as_str());
    meta::set_list(
        request,
        &["spec", "groups"],
        user.groups.iter().map(|group| group.as_str().into()).collect(),
    );
    request
        .put_at(&["spec", "uid"], user.account.as_ref().map(|account| account.uid.as_str().into()).as_ref());
    request.remove_at(&["spec", "extra"]);
}

pub(super) fn check(authoriser: &dyn Authoriser, write: Admitted, request: &Value) -> Result<(), String> {
    let signer = request.str_at(&["spec", "signerName"]);
    let Some(old) = write.old else {
        let organisations =
            || requested_organisations(request.str_at(&["spec", "request"])).unwrap_or_default();
        if signer == CLIENT_SIGNER && organisations().iter().any(|name| name == MASTERS) {
            return Err(format!("use of {CLIENT_SIGNER} signer with {MASTERS} group is not allowed"));
        }
        return Ok(());
    };
    let part = write.attributes.part;
    let verb = match part {
        _ if part.is(&APPROVAL) => "approve",
        _ if part.is_status() && old["status"] != request["status"] => "sign",
        _ => return Ok(()),
    };
    let is_allowed = |name: String| {
        let target = Target {
            group: "certificates.k8s.io".into(),
            plural: "signers".into(),
            name: Some(name),
            ..Target::default()
        };
        authoriser.allows(write.attributes.user, &Action::on(verb, &target))
    };
    let domain = signer.split('/').next().unwrap_or_default();
    if is_allowed(signer.to_owned()) || is_allowed(format!("{domain}/*")) {
        return Ok(());
    }
    Err(format!("user not permitted to {verb} requests with signerName {signer:?}"))
}
