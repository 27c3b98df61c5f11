//! Tells the records of what was done from those that anybody can cause at will.

use serde::Serialize;

use super::record::is_dry_run;
use crate::access;
use crate::pipeline::exchange::Exchange;
use crate::protocol::{ABANDONED, Call, Dialect, Scope};

const OUTCOME_UNKNOWN: u16 = 504;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Class {
    /// A write or a privileged read that happened, or may have. Only these move the log towards its rotation.
    Action,
    /// A request that was answered and changed nothing, such as a read of history or a dry run.
    Inquiry,
    /// A request that was refused or failed, or that was given up before anything was done.
    Refusal,
}

impl Class {
    pub(super) fn of(exchange: &Exchange) -> Self {
        let Some(call) = exchange.call.as_deref() else { return Self::Refusal };
        if !exchange.dispatched {
            return Self::Refusal;
        }
        // A workload may have acted although it answers with a failure's code.
        if Self::of_code(exchange.code) == Self::Refusal && !exchange.reaches_workload {
            return Self::Refusal;
        }
        if is_inquiry(exchange, call) { Self::Inquiry } else { Self::Action }
    }

    /// The class of a write that reached its driver, and was answered with this code.
    pub(super) fn of_code(code: u16) -> Self {
        match code {
            ..400 | ABANDONED | OUTCOME_UNKNOWN => Self::Action,
            _ => Self::Refusal,
        }
    }

    /// Reads the class back from a line without its newline.
    pub(super) fn of_line(line: &[u8]) -> Self {
        if line.ends_with(br#""class":"refusal"}"#) {
            Self::Refusal
        } else if line.ends_with(br#""class":"inquiry"}"#) {
            Self::Inquiry
        } else {
            Self::Action
        }
    }
}

fn is_inquiry(exchange: &Exchange, call: &Call) -> bool {
    // A fleet only reads, and each member that it asks gets a record of its own.
    if matches!(call.scope, Scope::Fleet(_)) || !access::is_privileged(call) {
        return true;
    }
    // Each write of a changeset has a record of its own.
    if call.makes_a_changeset() {
        return call.api.query.get("dryRun").is_some();
    }
    if matches!(call.dialect, Dialect::History | Dialect::Past(_)) {
        return exchange.method.is_safe();
    }
    match &call.api.target {
        // Every service account may read paths such as `/healthz`.
        None => exchange.method.is_safe(),
        // A dry run on a Secret answers with its content.
        Some(target) => target.plural != "secrets" && is_dry_run(call, target, &exchange.body.bytes),
    }
}
