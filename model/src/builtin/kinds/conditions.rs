//! Checks of `status.conditions` in the kinds that use Kubernetes' standard form of a condition.

use std::collections::HashSet;

use crate::builtin::check::Checked;
use crate::names;

pub(super) fn validate(conditions: &Checked) {
    let mut types = HashSet::new();
    for condition in conditions.items() {
        condition.get("type").unique(&mut types);
        condition.get("type").follows(names::qualified_name);
        condition.get("status").one_of(&["False", "True", "Unknown"]);
        condition.get("observedGeneration").at_least(0);
        condition.get("lastTransitionTime").require_set();
        condition.get("reason").require_name(reason);
        condition.get("reason").at_most_bytes(1024);
        condition.get("message").at_most_bytes(32 << 10);
    }
}

fn reason(text: &str) -> Vec<String> {
    if text.starts_with(|first: char| first.is_ascii_alphabetic())
        && !text.ends_with([',', ':'])
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_,:".contains(&byte))
    {
        return Vec::new();
    }
    vec![
        "a condition reason must start with alphabetic character, optionally followed by a string of alphanumeric \
         characters or '_,:', and must end with an alphanumeric character or '_' (e.g. 'my_name',  or 'MY_NAME',  or \
         'MyName',  or 'ReasonA,ReasonB',  or 'ReasonA:ReasonB', regex used for validation is \
         '[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?')"
            .into(),
    ]
}
