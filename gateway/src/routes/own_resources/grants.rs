//! Writing a Grant, which is easily given to a name or with a role that does not exist.

use axum::extract::Request;
use axum::response::Response;
use bcs_model::field::FieldError;
use bcs_model::gateway::{GROUP, GrantSpec, OWN_NAMESPACE, Role, Spec, Subject, issuer_in};
use bcs_model::json::ValueExt;
use bcs_model::status::{Qualified, Status};
use jiff::Timestamp;
use serde::Deserialize;

use super::Write;
use crate::identity::Authenticator;
use crate::protocol::json;
use crate::registry::Records;

impl Write<'_> {
    pub(super) async fn save_grant(self, mut request: Request) -> Result<Response, Status> {
        let records = self.registry.latest().await?;
        // A grant with a misspelt role would give whatever a role of that name allows one day.
        if let Ok(grant) = json::decode(&mut request).await
            && let Ok(role) = Role::deserialize(&grant["spec"]["role"])
            && let Some(problem) = missing_role(&records, &role)
            // The dry run of a file does not create the roles in it. It gets the warning below.
            && self.api.query.get("dryRun").is_none()
        {
            let error = FieldError::invalid("spec.role", role.name(), problem);
            return Err(Status::invalid(
                Qualified { group: GROUP, name: GrantSpec::KIND },
                grant.name(),
                &[error],
            ));
        }

        let authenticator = self.authenticator;
        let mut warnings = Vec::new();
        let mut response = self
            .save_and_note(request, |saved| {
                let Ok(grant) = GrantSpec::deserialize(&saved["spec"]) else { return };
                warnings
                    .extend(grant.subject().and_then(|subject| unmatched(subject, &records, authenticator)));
                warnings.extend(
                    missing_role(&records, &grant.role).map(|problem| format!("spec.role {problem}")),
                );
                warnings.extend(reaches_system_accounts(&grant));
                if grant.end() <= Timestamp::now() {
                    warnings.push("the grant has expired already, so it gives nothing".into());
                }
            })
            .await?;
        json::add_warnings(response.headers_mut(), &warnings);
        Ok(response)
    }
}

fn missing_role(records: &Records, role: &Role) -> Option<&'static str> {
    match role {
        Role::Custom(name) if records.access_role(name).is_none() => {
            Some("must be viewer, editor, developer, admin, or the name of an AccessRole that exists")
        }
        _ => None,
    }
}

/// A warning for a grant that looks limited, and lets its holder run Pods as accounts that may do everything.
fn reaches_system_accounts(grant: &GrantSpec) -> Option<String> {
    let is_limited =
        grant.role == Role::Developer || (grant.role == Role::Admin && grant.namespaces.is_some());
    if !is_limited {
        return None;
    }
    let namespace =
        ["kube-system", OWN_NAMESPACE].into_iter().find(|namespace| grant.covers(Some(namespace)))?;
    Some(format!(
        "the grant covers {namespace}, where a Pod can take over the cluster: name only the team's namespaces"
    ))
}

/// Why no caller can be this subject, if none can.
fn unmatched(subject: Subject, records: &Records, authenticator: &Authenticator) -> Option<String> {
    let (what, name) = match subject {
        Subject::User(name) => ("user", name),
        Subject::Group(name) => ("group", name),
    };
    let issuers = authenticator.issuer_names();
    let why = match issuer_in(name) {
        Some(issuer) if issuers.contains(&issuer) => return None,
        Some(issuer) if issuers.is_empty() => {
            format!("the gateway has no OIDC issuer for the prefix {issuer}:")
        }
        Some(_) => format!("the gateway's OIDC issuers have the prefixes {}:", issuers.join(": and ")),
        None if name.starts_with("system:") => {
            "service accounts get their rights from RoleBindings, and not from grants".into()
        }
        None if records.has_token_for(subject) => return None,
        None => {
            let mut why =
                "no valid token names it yet, so issue one with `bcs-client token create`".to_owned();
            if let Some(issuer) = issuers.first() {
                why += &format!("; if you mean somebody who logs in, write {issuer}:{name}");
            }
            why
        }
    };
    Some(format!("the {what} {name:?} matches nobody: {why}"))
}
