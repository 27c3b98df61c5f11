//! The kinds of the group `resource.k8s.io`, with which Pods claim devices.

mod claim;
mod slice;

pub(super) use self::claim::{RESOURCE_CLAIM, RESOURCE_CLAIM_TEMPLATE};
pub(super) use self::slice::RESOURCE_SLICE;
use crate::builtin::Verbs;
use crate::builtin::check::Checked;
use crate::builtin::defaults::Defaults;
use crate::builtin::kind::Kind;
use crate::builtin::kinds::volume::sources::validate_driver;
use crate::field::{FieldError, Problem};
use crate::{cel, names};

/// The most entries in most of these kinds' lists.
const MAX_ENTRIES: usize = 32;
const MAX_TEXT_BYTES: usize = 10 << 10;

const fn device(name: &'static str, plural: &'static str) -> Kind {
    Kind {
        verbs: Verbs { delete_returns_object: true, ..Verbs::USUAL },
        ..Kind::new("resource.k8s.io", name, plural)
    }
}

pub(super) const DEVICE_CLASS: Kind = Kind {
    namespaced: false,
    generation: &["spec"],
    validate: |class, _| {
        validate_selectors(&class.get("spec.selectors"));
        validate_configuration(&class.get("spec.config"));
    },
    ..device("DeviceClass", "deviceclasses")
};

pub(super) const DEFAULTS: Defaults = &[
    ("resource.v1.DeviceSubRequest", claim::default_request),
    ("resource.v1.ExactDeviceRequest", claim::default_request),
];

fn validate_selectors(selectors: &Checked) {
    if !selectors.at_most_items(MAX_ENTRIES) {
        return;
    }
    for selector in selectors.items() {
        selector.get("cel").require_set();
        let Some(expression) = selector.get("cel.expression").if_set() else { continue };
        if expression.text().len() > MAX_TEXT_BYTES {
            expression.at_most_bytes(MAX_TEXT_BYTES);
        } else if let Err(problem) = cel::check_device_selector(expression.text()) {
            expression.invalid(problem);
        }
    }
}

fn validate_configuration(list: &Checked) {
    list.at_most_items(MAX_ENTRIES);
    for entry in list.items() {
        entry.get("opaque").require_set();
        let Some(opaque) = entry.get("opaque").if_set() else { continue };
        validate_driver(&opaque.get("driver"));
        let parameters = opaque.get("parameters");
        parameters.require_set();
        if parameters.is_set() && !parameters.value.is_object() {
            parameters.holding(&"<value omitted>".into()).invalid("must be a valid JSON object");
        }
        parameters.holding(&parameters.value.to_string().into()).at_most_bytes(MAX_TEXT_BYTES);
    }
}

/// Checks a name such as `model` or `example.com/model`.
fn validate_attribute_name(name: &Checked) {
    let (domain, id) =
        name.text().split_once('/').map_or((None, name.text()), |(domain, id)| (Some(domain), id));
    if let Some(domain) = domain {
        validate_driver(&name.holding(&domain.into()));
    }
    let id = id.into();
    let Some(id) = name.holding(&id).require_because("the name must not be empty") else { return };
    id.at_most_bytes(32);
    if id.text().starts_with(|first: char| first.is_ascii_digit())
        || !id.text().bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    {
        id.report(
            FieldError::new(
                Problem::TypeInvalid,
                id.path,
                "a valid C identifier must start with alphabetic character or '_', followed by a string of alphanumeric \
                 characters or '_' (e.g. 'my_name',  or 'MY_NAME',  or 'MyName', regex used for validation is \
                 '[A-Za-z_][A-Za-z0-9_]*')",
            )
            .showing(id.text()),
        );
    }
}

/// A pool's name is DNS subdomains with slashes between them.
fn validate_pool_name(name: &Checked) {
    name.require();
    name.at_most_bytes(253);
    for part in name.text().split('/').filter(|_| !name.is_empty()) {
        name.holding(&part.into()).follows(names::dns_subdomain);
    }
}
