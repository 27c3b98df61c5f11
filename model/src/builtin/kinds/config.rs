//! ConfigMap, Secret and ServiceAccount.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::builtin::check::{Checked, data_key};
use crate::builtin::columns::{AGE, NAME, column};
use crate::builtin::defaults::{Defaults, fill, items_mut};
use crate::builtin::kind::Kind;
use crate::builtin::{Storage, Verbs};
use crate::field::FieldError;
use crate::json::ValueExt;
use crate::request::Verb;
use crate::resource::Write;
use crate::subresource::{AnsweredBy, Subresource};

const MAX_DATA_BYTES: usize = 1 << 20;

pub(super) const CONFIG_MAP: Kind = Kind {
    short_names: &["cm"],
    validate: validate_config_map,
    columns: &[NAME, column("Data", |row| (row.count("data") + row.count("binaryData")).into()), AGE],
    ..Kind::new("", "ConfigMap", "configmaps")
};

pub(super) const SECRET: Kind = Kind {
    storage: Storage::Confidential,
    selectable_fields: &["type"],
    validate: validate_secret,
    columns: &[
        NAME,
        column("Type", |row| row.text("type").into()),
        column("Data", |row| row.count("data").into()),
        AGE,
    ],
    ..Kind::new("", "Secret", "secrets")
};

/// Issues a token for a ServiceAccount. Only the gateway has the key that signs it.
const TOKEN: Subresource = Subresource {
    answered_by: AnsweredBy::Gateway,
    ..Subresource::new("token", &[Verb::Create]).of_kind("authentication.k8s.io", "v1", "TokenRequest")
};

pub(super) const SERVICE_ACCOUNT: Kind = Kind {
    short_names: &["sa"],
    subresources: &[TOKEN],
    verbs: Verbs { delete_returns_object: true, ..Verbs::USUAL },
    prepare: |account, _| {
        for reference in items_mut(account, &["secrets"]) {
            reference.make_object().retain(|field, _| field == "name");
        }
    },
    columns: &[NAME, column("Secrets", |row| row.count("secrets").into()), AGE],
    ..Kind::new("", "ServiceAccount", "serviceaccounts")
};

pub(super) const DEFAULTS: Defaults = &[("core.v1.Secret", default_secret)];

fn default_secret(secret: &mut Value) {
    fill(secret, &["type"], "Opaque");
    if let Some(Value::Object(texts)) = secret.remove_at(&["stringData"]) {
        for (key, text) in texts {
            secret.set_at(&["data", &key], STANDARD.encode(text.as_str().unwrap_or_default()));
        }
    }
}

fn validate_config_map(map: &Checked, write: &Write) {
    validate_frozen(map, write, &["data", "binaryData"]);
    let texts = map.get("data");
    let binaries = map.get("binaryData");
    let size = validate_keys(&texts, str::len) + validate_keys(&binaries, decoded_len);
    for (key, entry) in texts.entries().filter(|(key, _)| binaries.value.get(key).is_some()) {
        entry.holding(&key.into()).invalid("duplicate of key present in binaryData");
    }
    if size > MAX_DATA_BYTES {
        map.report(FieldError::too_long("[]", MAX_DATA_BYTES));
    }
}

fn validate_secret(secret: &Checked, write: &Write) {
    if let Some(old) = write.old {
        secret.immutable(old, &["type"]);
    }
    validate_frozen(secret, write, &["data"]);
    let data = secret.get("data");
    if validate_keys(&data, decoded_len) > MAX_DATA_BYTES {
        data.report(FieldError::too_long(data.path, MAX_DATA_BYTES));
    }
    let lacks = |key: &str| data.value.get(key).is_none();
    let require = |key: &str| data.report(FieldError::required(data.path.key(key), ""));
    let require_json = |key: &str| match data.value.get(key).and_then(Value::as_str) {
        None => require(key),
        Some(encoded) => {
            let text = STANDARD.decode(encoded).unwrap_or_default();
            if serde_json::from_slice::<Option<BTreeMap<String, IgnoredAny>>>(&text).is_err() {
                let path = data.path.key(key);
                data.report(FieldError::invalid(path, "<secret contents redacted>", "must be a JSON object"));
            }
        }
    };
    match secret.get("type").text() {
        "kubernetes.io/dockercfg" => require_json(".dockercfg"),
        "kubernetes.io/dockerconfigjson" => require_json(".dockerconfigjson"),
        "kubernetes.io/tls" => ["tls.crt", "tls.key"].into_iter().filter(|key| lacks(key)).for_each(require),
        "kubernetes.io/basic-auth" if lacks("username") && lacks("password") => {
            ["username", "password"].into_iter().for_each(require);
        }
        "kubernetes.io/ssh-auth" if data.value.str_at(&["ssh-privatekey"]).is_empty() => {
            require("ssh-privatekey")
        }
        "kubernetes.io/service-account-token" => {
            let annotations = secret.get("metadata.annotations");
            let key = "kubernetes.io/service-account.name";
            if annotations.value.str_at(&[key]).is_empty() {
                secret.report(FieldError::required(annotations.path.key(key), ""));
            }
        }
        _ => {}
    }
}

/// Once `immutable` is true, neither it nor the data may change.
fn validate_frozen(object: &Checked, write: &Write, data_fields: &[&str]) {
    let Some(old) = write.old.filter(|old| old["immutable"] == true) else { return };
    for field in ["immutable"].iter().chain(data_fields).filter(|field| object.value[field] != old[field]) {
        object.get(field).forbidden("field is immutable when `immutable` is set");
    }
}

/// Returns the total size of the values.
fn validate_keys(data: &Checked, size_of: fn(&str) -> usize) -> usize {
    let mut size = 0;
    for (key, entry) in data.entries() {
        data_key(key).into_iter().for_each(|problem| entry.holding(&key.into()).invalid(problem));
        size += size_of(entry.text());
    }
    size
}

fn decoded_len(base64: &str) -> usize {
    base64.trim_end_matches('=').len() * 3 / 4
}
