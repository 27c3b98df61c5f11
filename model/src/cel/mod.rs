//! The Common Expression Language as Kubernetes 1.34 has it: validation rules, match conditions and admission policies.
//!
//! An expression is compiled once, by `program`, in these steps:
//!
//! 1. `lexer` and `parser` turn the source into the tree of `syntax`.
//! 2. `checker` gives each node a type, which yields the tree of `tree`. `lint` then checks the literals.
//! 3. `estimate` computes the most that a run can cost, from the limits in the schema.
//!
//! `eval` then runs it over the request's own JSON. A `value` is a reference into that JSON, paired with the
//! `shape` that says how to read it, so no object is copied or converted. `library` holds every function.
//!
//! There are three ways in: [`check`] for the rules of a CRD that is being written, [`Validator`] for the
//! objects that those rules apply to, and [`Environment`] for match conditions and admission policies.
//!
//! The language is implemented here because its meaning in Kubernetes includes the type checker and the
//! cost model, which decide whether a definition is accepted, and no crate has either.

mod admission;
mod checker;
mod collections;
mod compare;
mod definition;
mod error;
mod estimate;
mod eval;
mod field_path;
mod inference;
mod lexer;
mod library;
mod lint;
mod meter;
mod parser;
mod price;
mod program;
mod shape;
mod syntax;
mod tree;
mod types;
mod validator;
mod value;

pub use admission::{
    CONDITIONS_BUDGET, Environment, Expression, Failure, Inputs, MAX_VARIABLES, POLICY_BUDGET, Run,
    check_device_selector, is_identifier, try_condition,
};
pub use definition::check;
pub(crate) use definition::form_errors;
pub use validator::{Validator, Verdict};
