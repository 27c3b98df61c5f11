//! `Scale`, which is never stored: it is a view of another object's replica count.

use crate::builtin::columns::{AGE, NAME, column};
use crate::builtin::kind::Kind;

pub(in crate::builtin) const SCALE: Kind = Kind {
    columns: &[
        NAME,
        column("Desired", |row| row.int("spec.replicas").into()).typed("integer"),
        column("Available", |row| row.int("status.replicas").into()).typed("integer"),
        AGE.typed("date"),
    ],
    ..Kind::new("autoscaling", "Scale", "scales")
};
