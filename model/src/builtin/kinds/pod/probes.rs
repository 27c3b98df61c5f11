//! Checks of probes and life cycle hooks, which share their handlers.

use crate::builtin::check::Checked;

pub(super) fn validate_probe(probe: &Checked, is_for_readiness: bool) {
    validate_handler(probe, 0);
    for field in
        ["initialDelaySeconds", "timeoutSeconds", "periodSeconds", "successThreshold", "failureThreshold"]
    {
        probe.get(field).at_least(0);
    }
    let grace_period = probe.get("terminationGracePeriodSeconds");
    grace_period.greater_than("0");
    if is_for_readiness && grace_period.is_set() {
        grace_period.invalid("must not be set for readinessProbes");
    }
    if !is_for_readiness && probe.get("successThreshold").int() != Some(1) {
        probe.get("successThreshold").invalid("must be 1");
    }
}

/// A hook may sleep for at most the pod's `grace_period`.
pub(super) fn validate_handler(handler: &Checked, grace_period: i64) {
    let mut actions = ["exec", "httpGet", "tcpSocket", "grpc", "sleep"]
        .into_iter()
        .filter(|name| handler.get(name).is_set());
    let Some(name) = actions.next() else { return handler.required("must specify a handler type") };
    let action = handler.get(name);
    match name {
        "exec" => drop(action.get("command").require()),
        "sleep" => {
            let seconds = action.get("seconds");
            if !(0..=grace_period).contains(&seconds.int().unwrap_or_default()) {
                action.holding(seconds.value).invalid(format!(
                    "must be non-negative and less than terminationGracePeriodSeconds ({grace_period})"
                ));
            }
        }
        _ => {
            action.get("port").port();
            action.get("scheme").one_of(&["HTTP", "HTTPS"]);
            let headers = action.get("httpHeaders");
            for header in headers.items() {
                headers.holding(&header.value["name"]).follows(header_name);
            }
        }
    }
    actions.for_each(|extra| handler.get(extra).forbidden("may not specify more than 1 handler type"));
}

fn header_name(name: &str) -> Vec<String> {
    if !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
        return Vec::new();
    }
    let form = "a valid HTTP header must consist of alphanumeric characters or '-' \
                (e.g. 'X-Header-Name', regex used for validation is '[-A-Za-z0-9]+')";
    vec![form.into()]
}
