//! PodDisruptionBudget.

use crate::builtin::Verbs;
use crate::builtin::check::Checked;
use crate::builtin::columns::{AGE, NAME, column, or, plain};
use crate::builtin::kind::{Kind, StatusRule};
use crate::names;
use crate::resource::Write;

pub(super) const POD_DISRUPTION_BUDGET: Kind = Kind {
    short_names: &["pdb"],
    name_rule: names::path_segment,
    status: StatusRule::Subresource,
    generation: &["spec"],
    verbs: Verbs { unconditional_update: false, ..Verbs::USUAL },
    validate,
    validate_status: |budget, _| {
        budget.get("status").no_negative_fields();
        super::conditions::validate(&budget.get("status.conditions"));
    },
    columns: &[
        NAME,
        column("Min Available", |row| or(plain(row.get("spec.minAvailable")), "N/A")),
        column("Max Unavailable", |row| or(plain(row.get("spec.maxUnavailable")), "N/A")),
        column("Allowed Disruptions", |row| row.int("status.disruptionsAllowed").into()).typed("integer"),
        AGE,
    ],
    ..Kind::new("policy", "PodDisruptionBudget", "poddisruptionbudgets")
};

fn validate(budget: &Checked, _: &Write) {
    let spec = budget.get("spec");
    let bounds = [spec.get("minAvailable"), spec.get("maxUnavailable")];
    if bounds.iter().all(Checked::is_set) {
        spec.invalid("minAvailable and maxUnavailable cannot be both set");
    }
    for bound in bounds {
        bound.count_or_percentage();
        bound.at_most_all();
    }
    super::selector::validate(&spec.get("selector"));
    spec.get("unhealthyPodEvictionPolicy").one_of(&["AlwaysAllow", "IfHealthyBudget"]);
}
