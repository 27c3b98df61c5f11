//! A yes-or-no question about some JSON values: a webhook's match condition.

use serde_json::Value;

use super::eval::Evaluator;
use super::program::{Program, Refusal};
use super::shape::{ANY, Shape};
use super::types::Type;
use super::value::{Fault, Val};
use crate::schema::Schema;

/// A compiled boolean expression.
#[derive(Debug)]
pub struct Condition(Program);

impl Condition {
    /// Compiles an expression over variables of any type.
    pub fn compile(source: &str, variables: &[&str]) -> Result<Self, String> {
        Self::compile_typed(source, &variables.iter().map(|name| (*name, None)).collect::<Vec<_>>())
    }

    /// Compiles an expression over variables, checking the uses of those that have a schema.
    pub fn compile_typed(source: &str, variables: &[(&str, Option<&Schema>)]) -> Result<Self, String> {
        let ty = |schema: Option<&Schema>| {
            schema.and_then(|schema| Shape::of(schema, false).ty()).unwrap_or(Type::Dyn)
        };
        let variables: Vec<_> = variables.iter().map(|(name, schema)| (*name, ty(*schema))).collect();
        Program::compile(source, &variables, &Type::Bool, &ANY).map(Self).map_err(|refusal| match refusal {
            Refusal::Source(why) => format!("compilation failed: {why}"),
            Refusal::Result(ty) => format!("must evaluate to bool but got {ty}"),
            Refusal::Constant { fault, .. } => format!("program instantiation failed: {fault}"),
        })
    }

    /// The answer for these values of the variables, in the order they were declared.
    pub fn eval(&self, values: &[&Value]) -> Result<bool, String> {
        let values =
            values.iter().map(|value| Val::read(value, &ANY).map(Some)).collect::<Result<Vec<_>, _>>();
        match values.and_then(|values| Evaluator::default().run(&self.0, values).0) {
            Ok(Val::Bool(answer)) => Ok(answer),
            Ok(_) => Err(Fault::NoOverload.to_string()),
            Err(fault) => Err(fault.to_string()),
        }
    }
}
