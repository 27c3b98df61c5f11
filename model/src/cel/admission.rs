//! The expressions of admission: webhooks' match conditions, and all that a ValidatingAdmissionPolicy holds.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::error::{CompileError, EvalError};
use super::eval::Evaluator;
use super::library::{AUTHORIZER, Inquiry, RESOURCE_CHECK};
use super::parser;
use super::program::Program;
use super::shape::{ANY, ShapeBuilder};
use super::syntax::RESERVED;
use super::types::Type;
use super::value::{EvalResult, Val};
use crate::rbac::Authoriser;
use crate::request::Target;
use crate::schema::Schema;
use crate::user::User;

/// The most variables in one policy. Each expression is checked against all that come before it.
pub const MAX_VARIABLES: usize = 1000;
/// What all the match conditions of one webhook or policy may cost together, for one write.
pub const CONDITIONS_BUDGET: u64 = 2_500_000;
/// What the validations of one policy may cost together, for one write and one parameter.
pub const POLICY_BUDGET: u64 = 10_000_000;

const OUT_OF_BUDGET: &str =
    "validation failed due to running out of cost budget, no further validation rules will be run";

/// The names that every expression can use, in the order of [`Inputs::values`].
static DECLARED: LazyLock<Vec<(&str, Type)>> = LazyLock::new(|| {
    let text = json!({"type": "string"});
    let texts = json!({"type": "array", "items": text});
    let number = json!({"type": "integer"});
    // This is the only way in which a schema can give a field CEL's type `dyn`.
    let anything = json!({"x-kubernetes-int-or-string": true});
    let object = |properties| json!({"type": "object", "properties": properties});
    let map = |values| json!({"type": "object", "additionalProperties": values});
    let kind = object(json!({"group": text, "version": text, "kind": text}));
    let resource = object(json!({"group": text, "version": text, "resource": text}));
    let request = object(json!({
        "kind": kind, "resource": resource, "subResource": text,
        "requestKind": kind, "requestResource": resource, "requestSubResource": text,
        "name": text, "namespace": text, "operation": text, "dryRun": {"type": "boolean"}, "options": anything,
        "userInfo": object(json!({"username": text, "uid": text, "groups": texts, "extra": map(&texts)})),
    }));
    let namespace = object(json!({
        "metadata": object(json!({
            "name": text, "generateName": text, "namespace": text, "labels": map(&text), "annotations": map(&text),
            "UID": text, "creationTimestamp": anything, "deletionTimestamp": anything, "finalizers": texts,
            "deletionGracePeriodSeconds": number, "generation": number, "resourceVersion": text,
        })),
        "spec": object(json!({"finalizers": texts})),
        "status": object(json!({"conditions": {"type": "array", "items": anything}, "phase": text})),
    }));
    let mut shapes = ShapeBuilder::default();
    let mut ty = |schema: Value| {
        Schema::parse(&schema).ok().and_then(|schema| shapes.shape(&schema, false).ty()).unwrap_or(Type::Dyn)
    };
    vec![
        ("object", Type::Dyn),
        ("oldObject", Type::Dyn),
        ("request", ty(request)),
        ("namespaceObject", ty(namespace)),
        ("authorizer", Type::Named(AUTHORIZER)),
        ("authorizer.requestResource", Type::Named(RESOURCE_CHECK)),
        ("params", Type::Dyn),
        // Each variable is declared under its whole name, so a field of this object is one that does not exist.
        ("variables", ty(object(json!({})))),
    ]
});

/// What expressions may name. The default is that of a webhook's match conditions.
#[derive(Debug, Default)]
pub struct Environment {
    is_of_policy: bool,
    has_parameters: bool,
    variables: Vec<Variable>,
}

#[derive(Debug)]
struct Variable {
    /// With `variables.` before it.
    name: String,
    program: Result<Program, String>,
}

/// A compiled expression. Run it in the [`Environment`] that compiled it.
#[derive(Debug)]
pub struct Expression {
    program: Program,
    /// How many of the policy's variables it can see.
    variables: usize,
}

impl Environment {
    /// That of a policy, before its variables are declared.
    pub fn of_policy(has_parameters: bool) -> Self {
        Self { is_of_policy: true, has_parameters, variables: Vec::new() }
    }

    /// Adds a variable, which later expressions may use. One that cannot be compiled fails when it is read.
    pub fn declare(&mut self, name: &str, source: &str) -> Result<(), String> {
        let program = self.compile(source, &[]).map(|expression| expression.program);
        let outcome = program.as_ref().map(drop).map_err(String::clone);
        self.variables.push(Variable { name: format!("variables.{name}"), program });
        outcome
    }

    /// Compiles an expression that gives a bool.
    pub fn condition(&self, source: &str) -> Result<Expression, String> {
        self.compile(source, &[Type::Bool])
    }

    /// Compiles an expression that gives a string.
    pub fn message(&self, source: &str) -> Result<Expression, String> {
        self.compile(source, &[Type::Text])
    }

    /// Compiles an expression that gives a string or null.
    pub fn annotation(&self, source: &str) -> Result<Expression, String> {
        self.compile(source, &[Type::Text, Type::Null])
    }

    fn compile(&self, source: &str, results: &[Type]) -> Result<Expression, String> {
        let is_hidden =
            |name| (name == "params" && !self.has_parameters) || (name == "variables" && !self.is_of_policy);
        // A hidden name keeps its position, under a name that no expression can spell.
        let mut scope: Vec<_> = DECLARED
            .iter()
            .map(|(name, ty)| (if is_hidden(*name) { "" } else { *name }, ty.clone()))
            .collect();
        for Variable { name, program } in &self.variables {
            scope.push((name, program.as_ref().map_or(Type::Dyn, |program| plain(&program.root.ty))));
        }
        match Program::compile(source, &scope, results, &ANY) {
            Ok(program) => Ok(Expression { program, variables: self.variables.len() }),
            Err(CompileError::Source(why)) => Err(format!("compilation failed: {why}")),
            Err(CompileError::Constant { error, .. }) => {
                Err(format!("program instantiation failed: {error}"))
            }
            Err(CompileError::Result(ty)) => match results {
                [wanted] => Err(format!("must evaluate to {wanted} but got {ty}")),
                _ => Err(format!("must evaluate to one of [string null_type] but got {ty}")),
            },
        }
    }

    /// Begins to run expressions on one write. Together they may cost `budget`.
    pub fn run<'a>(&'a self, inputs: &Inputs<'a>, budget: u64) -> Run<'a> {
        let mut values = inputs.values();
        values.extend((0..self.variables.len()).map(|index| Err(EvalError::Pending(index))));
        Run { variables: &self.variables, values, evaluator: Evaluator::default(), budget }
    }
}

/// A variable's type as later expressions see it. Kubernetes keeps only the types that a schema can have.
fn plain(ty: &Type) -> Type {
    match ty {
        Type::List(items) => Type::list(plain(items)),
        Type::Map(keys, values) => Type::map(plain(keys), plain(values)),
        Type::Optional(_) | Type::Object(_) | Type::Named(_) | Type::Meta => Type::Dyn,
        other => other.clone(),
    }
}

/// What expressions read. A value that does not exist is null.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    /// The new object.
    pub object: &'a Value,
    /// The stored object.
    pub old: &'a Value,
    /// The `request` of an AdmissionReview.
    pub request: &'a Value,
    /// The object's Namespace.
    pub namespace: &'a Value,
    /// One of a policy's parameters.
    pub parameters: &'a Value,
    /// The caller.
    pub user: &'a User,
    /// What the request is about.
    pub target: &'a Target,
    /// Answers what expressions ask of `authorizer`.
    pub authoriser: &'a dyn Authoriser,
}

impl<'a> Inputs<'a> {
    fn values(&self) -> Vec<EvalResult<'a>> {
        let json = |value| Val::read(value, &ANY);
        let inquiry = Inquiry::new(self.authoriser, self.user);
        vec![
            json(self.object),
            json(self.old),
            json(self.request),
            json(self.namespace),
            Ok(inquiry.clone().into()),
            Ok(inquiry.about(self.target).into()),
            json(self.parameters),
            Ok(Val::Null),
        ]
    }
}

/// Runs expressions on one write. A variable is computed when it is first read, and then kept.
pub struct Run<'a> {
    variables: &'a [Variable],
    values: Vec<EvalResult<'a>>,
    evaluator: Evaluator<'a>,
    budget: u64,
}

/// Why an expression gave no value.
#[derive(Debug)]
pub enum Failure {
    /// It failed for this reason.
    Error(String),
    /// The run's budget is used up, so nothing more may be run.
    OutOfBudget,
}

impl Failure {
    /// The message for the failure of the expression with this source.
    pub fn describe(&self, source: &str) -> String {
        match self {
            Self::Error(why) => format!("expression '{source}' resulted in error: {why}"),
            Self::OutOfBudget => OUT_OF_BUDGET.into(),
        }
    }
}

impl<'a> Run<'a> {
    /// Runs a condition.
    pub fn holds(&mut self, condition: &'a Expression) -> Result<bool, Failure> {
        match self.value(condition)? {
            Val::Bool(answer) => Ok(answer),
            _ => Err(Failure::Error(EvalError::NoOverload.to_string())),
        }
    }

    /// Runs a message or an annotation. Null is the empty string.
    pub fn text(&mut self, expression: &'a Expression) -> Result<String, Failure> {
        match self.value(expression)? {
            Val::Text(text) => Ok(text.to_string()),
            Val::Null => Ok(String::new()),
            _ => Err(Failure::Error(EvalError::NoOverload.to_string())),
        }
    }

    /// A program that reads a variable without a value stops. That variable is computed, and the program starts
    /// again. Unlike recursion, this needs no stack for a long chain of variables.
    fn value(&mut self, expression: &'a Expression) -> Result<Val<'a>, Failure> {
        let first_variable = DECLARED.len();
        let mut waiting: Vec<usize> = Vec::new();
        loop {
            let (result, cost) = match waiting.last().map(|index| (*index, &self.variables[*index].program)) {
                None => self.evaluate(&expression.program, first_variable + expression.variables),
                Some((index, Ok(program))) => self.evaluate(program, first_variable + index),
                Some((_, Err(why))) => (Err(EvalError::new(why)), 0),
            };
            if let Err(EvalError::Pending(index)) = result {
                self.evaluator.account_for_restart(cost).map_err(|_| Failure::OutOfBudget)?;
                waiting.push(index);
                continue;
            }
            self.budget = self.budget.checked_sub(cost).ok_or(Failure::OutOfBudget)?;
            let Some(index) = waiting.pop() else {
                return result.map_err(|error| Failure::Error(error.to_string()));
            };
            let name = self.variables[index].name.trim_start_matches("variables.");
            self.values[first_variable + index] = result.map_err(|error| {
                EvalError::new(format_args!("composited variable {name:?} fails to evaluate: {error}"))
            });
        }
    }

    fn evaluate(&mut self, program: &'a Program, visible: usize) -> (EvalResult<'a>, u64) {
        self.evaluator.run(program, self.values.iter().take(visible).cloned())
    }
}

/// Compiles a condition in which `self` and `oldSelf` have any type, and runs it with `object` as both. It serves tests
/// that need no schema.
pub fn try_condition(source: &str, object: &Value) -> Option<Result<bool, String>> {
    let program =
        Program::compile(source, &[("self", Type::Dyn), ("oldSelf", Type::Dyn)], &[Type::Bool], &ANY).ok()?;
    let (result, _cost) =
        Evaluator::default().run(&program, [Val::read(object, &ANY), Val::read(object, &ANY)]);
    Some(result.map(|value| matches!(value, Val::Bool(true))).map_err(|error| error.to_string()))
}

/// Whether a policy's variable may have this name.
pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && !RESERVED.contains(&name)
}

/// Checks an expression that selects devices. The scheduler runs it.
pub fn check_device_selector(source: &str) -> Result<(), String> {
    // Only the scheduler's language has the macro `cel.bind`, so an expression that uses it is checked for syntax alone.
    if source.contains("cel.bind") {
        return parser::parse(source)
            .map(drop)
            .map_err(|error| format!("compilation failed: {}", error.render(source)));
    }
    match Program::compile(source, &[("device", Type::Dyn)], &[Type::Bool, Type::Dyn], &ANY) {
        Ok(_) => Ok(()),
        Err(CompileError::Result(ty)) => Err(format!("must evaluate to bool or the unknown type, not {ty}")),
        Err(other) => Err(other.of_rule()),
    }
}
