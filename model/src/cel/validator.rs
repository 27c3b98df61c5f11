//! Runs a schema's rules over an object.

use std::cell::OnceCell;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;

use serde_json::Value;

use super::error::EvalError;
use super::eval::Evaluator;
use super::field_path;
use super::program::Program;
use super::shape::Shape;
use super::types::Type;
use super::value::{EvalResult, Val};
use crate::field::{FieldError, Path, Problem};
use crate::schema::effort::Allowance;
use crate::schema::ratchet::OldItems;
use crate::schema::{self, Additional, Rule, Schema};

/// What all the rules may cost for one object.
const BUDGET: u64 = 10_000_000;
const MAX_MESSAGE_BYTES: usize = 5 * 1024;

/// The compiled rules of a schema node and of the nodes below it. Branches without rules are left out.
#[derive(Debug)]
pub struct Validator {
    schema: Arc<Schema>,
    /// The node's shape, if it has rules of its own.
    rules: Option<(Arc<Shape>, Vec<CompiledRule>)>,
    fields: Vec<(String, Validator)>,
    /// The rules of a list's items or a map's values.
    elements: Option<Box<Validator>>,
}

#[derive(Debug)]
struct CompiledRule {
    /// This is an error only if the definition was never checked.
    program: Result<Program, String>,
    message: Option<Program>,
    field_path: Option<String>,
}

/// What the rules say of an object.
#[derive(Debug, Default)]
pub struct Verdict {
    /// The reasons to refuse the object.
    pub errors: Vec<FieldError>,
    /// Failures at values that the write did not change. They are reported as warnings.
    pub ratcheted: Vec<FieldError>,
}

impl Validator {
    /// Compiles a resource's rules; `None` if it has none.
    pub fn compile(schema: &Arc<Schema>) -> Option<Self> {
        Self::node(schema, true, None)
    }

    /// Compiles the rules of a node that may be below a resource's root, for checking its default.
    pub fn compile_part(schema: &Arc<Schema>) -> Option<Self> {
        Self::node(schema, schema.embedded_resource, None)
    }

    /// `inherited` is this node's shape, if the rules of an ancestor have already needed it.
    fn node(schema: &Arc<Schema>, is_resource: bool, inherited: Option<&Arc<Shape>>) -> Option<Self> {
        let has_rules = !schema.rules.is_empty();
        let mut shape = inherited.cloned();
        if shape.is_none() && has_rules {
            shape = Some(Shape::of(schema, is_resource));
        }

        let mut fields = Vec::new();
        for (name, field) in &schema.properties {
            let field_shape = shape.as_ref().and_then(|shape| shape.field(name));
            if let Some(validator) = Self::node(field, field.embedded_resource, field_shape) {
                fields.push((name.clone(), validator));
            }
        }
        let elements = Self::for_elements(schema, shape.as_deref()).map(Box::new);
        if !has_rules && fields.is_empty() && elements.is_none() {
            return None;
        }

        let mut rules = None;
        if has_rules && let Some(shape) = shape {
            let compiled = schema.rules.iter().map(|rule| CompiledRule::new(rule, schema, &shape)).collect();
            rules = Some((shape, compiled));
        }
        Some(Self { schema: schema.clone(), rules, fields, elements })
    }

    /// Compiles the rules of a list's items or a map's values.
    fn for_elements(container: &Schema, shape: Option<&Shape>) -> Option<Self> {
        let element = match (&container.items, &container.additional_properties) {
            (Some(element), _) | (None, Additional::Schema(element)) => element,
            _ => return None,
        };
        let mut validator = Self::node(element, element.embedded_resource, shape.and_then(Shape::element))?;
        if container.int_or_string
            && let Some((_, rules)) = &mut validator.rules
        {
            let program = Err("the elements of an int-or-string have no type".into());
            *rules = vec![CompiledRule { program, message: None, field_path: None }];
        }
        Some(validator)
    }

    /// Runs the rules over `new`, which replaces `old`, and returns the reasons to refuse it.
    pub fn validate(&self, new: &Value, old: Option<&Value>, path: &Path) -> Vec<FieldError> {
        self.judge(new, old, path).errors
    }

    /// Like [`Self::validate`], and also returns the ratcheted failures, which the caller should send as warnings.
    pub fn judge(&self, new: &Value, old: Option<&Value>, path: &Path) -> Verdict {
        let mut run = Run::new(Allowance::Full);
        // A run that stops early has already recorded why.
        let _ = run.visit(self, new, old, path, None);
        run.verdict
    }

    /// Whether every rule can quickly be shown to hold. If not, [`Self::judge`] must decide.
    pub(crate) fn holds_quickly(&self, new: &Value, old: Option<&Value>) -> bool {
        let mut run = Run::new(Allowance::Quick);
        run.visit(self, new, old, &Path::Root, None).is_continue() && !run.evaluator.has_given_up()
    }
}

impl CompiledRule {
    fn new(rule: &Rule, schema: &Schema, shape: &Arc<Shape>) -> Self {
        let ty = shape.ty().unwrap_or(Type::Dyn);
        Self {
            program: Program::for_rule(rule, shape, &ty).map_err(|error| error.of_rule()),
            message: Program::for_message(rule, shape, &ty).ok(),
            field_path: field_path::resolve(&rule.field_path, schema).filter(|path| !path.is_empty()),
        }
    }
}

/// A value, with the stored value that it replaces.
///
/// A failure is ratcheted, which means let through, if the nearest such value at or above it is unchanged.
struct Correlated<'a> {
    schema: &'a Schema,
    new: &'a Value,
    old: &'a Value,
    unchanged: OnceCell<bool>,
}

impl Correlated<'_> {
    fn is_unchanged(&self) -> bool {
        *self.unchanged.get_or_init(|| self.schema.unchanged(self.new, self.old))
    }
}

/// One value under one node's rules.
#[derive(Clone, Copy)]
struct Subject<'a, 'p> {
    schema: &'a Schema,
    shape: &'a Shape,
    new: &'a Value,
    old: Option<&'a Value>,
    path: &'p Path<'p>,
    correlated: Option<&'p Correlated<'a>>,
}

impl<'a> Subject<'a, '_> {
    /// The values of `self` and `oldSelf`. With `optional_old`, `oldSelf` is an optional that may be empty.
    fn variables(&self, program: &Program, optional_old: bool) -> Result<[Option<Val<'a>>; 2], EvalError> {
        let new = Val::read(self.new, self.shape)?;
        let mut old = match self.old {
            Some(old) if program.reads_old_self() => Some(Val::read(old, self.shape)?),
            _ => None,
        };
        if optional_old {
            old = Some(Val::optional(old)?);
        }
        Ok([Some(new), old])
    }
}

/// All the rules together have cost more than one object's budget.
struct OutOfBudget;

/// The validation of one object.
struct Run<'a> {
    allowance: Allowance,
    evaluator: Evaluator<'a>,
    budget: u64,
    verdict: Verdict,
}

impl<'a> Run<'a> {
    fn new(allowance: Allowance) -> Self {
        let evaluator = if allowance == Allowance::Quick { Evaluator::quick() } else { Evaluator::default() };
        Self { allowance, evaluator, budget: BUDGET, verdict: Verdict::default() }
    }

    /// Runs the rules of a node and of those below it. Breaks once a limit on cost is passed, or a quick check fails.
    fn visit(
        &mut self,
        node: &'a Validator,
        new: &'a Value,
        old: Option<&'a Value>,
        path: &Path,
        above: Option<&Correlated<'a>>,
    ) -> ControlFlow<()> {
        if new.is_null() {
            return Continue(());
        }
        let schema = &*node.schema;
        let own = old.map(|old| Correlated { schema, new, old, unchanged: OnceCell::new() });
        let correlated = own.as_ref().or(above);
        let old = old.filter(|old| !old.is_null());
        if let Some((shape, rules)) = &node.rules {
            // A stored object's `apiVersion` and `kind` were converted, so they only look unchanged.
            let is_type_meta = matches!(path, Path::Field(Path::Root, "apiVersion" | "kind"));
            let correlated = if is_type_meta { None } else { correlated };
            for (rule, compiled) in schema.rules.iter().zip(rules) {
                self.apply(rule, compiled, Subject { schema, shape, new, old, path, correlated })?;
            }
        }
        for (name, field) in &node.fields {
            if let Some(value) = new.get(name) {
                self.visit(field, value, old.and_then(|old| old.get(name)), &path.field(name), correlated)?;
            }
        }
        match (&node.elements, new) {
            (Some(element), Value::Array(items)) => {
                let stored = OldItems::new(schema, old);
                for (index, item) in items.iter().enumerate() {
                    let old_item = stored.as_ref().and_then(|stored| stored.paired_with(item));
                    self.visit(element, item, old_item, &path.index(index), correlated)?;
                }
            }
            (Some(element), Value::Object(entries)) => {
                for (key, value) in entries {
                    self.visit(element, value, old.and_then(|old| old.get(key)), &path.key(key), correlated)?;
                }
            }
            _ => {}
        }
        Continue(())
    }

    /// Runs a program, and takes its cost out of the budget.
    fn run(
        &mut self,
        program: &'a Program,
        subject: Subject<'a, '_>,
        optional_old: bool,
    ) -> Result<EvalResult<'a>, OutOfBudget> {
        let (result, cost) = match subject.variables(program, optional_old) {
            Ok(variables) => {
                self.evaluator.run(program, variables.map(|value| value.ok_or(EvalError::NoSuchAttribute)))
            }
            Err(error) => (Err(error), 0),
        };
        self.budget = self.budget.checked_sub(cost).ok_or(OutOfBudget)?;
        Ok(result)
    }

    /// Runs one rule, and records why if it does not hold or cannot be evaluated.
    fn apply(
        &mut self,
        rule: &Rule,
        compiled: &'a CompiledRule,
        subject: Subject<'a, '_>,
    ) -> ControlFlow<()> {
        let optional_old = rule.optional_old_self == Some(true);
        let result = match &compiled.program {
            // A transition rule does not apply to a value that is new.
            Ok(program) if program.reads_old_self() && subject.old.is_none() && !optional_old => {
                return Continue(());
            }
            Ok(program) => self.run(program, subject, optional_old),
            Err(why) => Ok(Err(EvalError::new(format_args!("rule compile error: {why}")))),
        };
        let name = || if rule.message.is_empty() { rule.rule.trim() } else { rule.message.trim() };
        let (why, flow) = match result {
            Ok(Ok(Val::Bool(true))) => return Continue(()),
            _ if self.allowance == Allowance::Quick => return Break(()),
            Ok(Ok(_)) => return self.report(rule, compiled, subject),
            Ok(Err(error @ EvalError::NoOverload)) => {
                let why = "call arguments did not match a supported operator, function or macro signature";
                (format!("'{error}': {why} for rule: {}", name()), Continue(()))
            }
            Ok(Err(error @ EvalError::CostLimitExceeded)) => (
                format!("'{error}': {STOPPED} due to call cost exceeds limit for rule: {}", name()),
                Break(()),
            ),
            Ok(Err(error)) => (format!("{error} evaluating rule: {}", name()), Continue(())),
            Err(OutOfBudget) => {
                (format!("validation failed due to running out of cost budget, {STOPPED}"), Break(()))
            }
        };
        self.verdict.errors.push(FieldError::invalid(subject.path, type_name(subject.schema), why));
        flow
    }

    /// Records that a rule does not hold.
    fn report(
        &mut self,
        rule: &Rule,
        compiled: &'a CompiledRule,
        subject: Subject<'a, '_>,
    ) -> ControlFlow<()> {
        let path = compiled.field_path.as_ref().map_or(*subject.path, |below| subject.path.field(below));
        let (error, flow) = match self.message(rule, compiled, subject) {
            Ok(message) => (failure(rule, subject.schema, &path, &message), Continue(())),
            Err(why) => (FieldError::invalid(path, type_name(subject.schema), why), Break(())),
        };
        // A transition rule is about the change itself, so it is never ratcheted.
        let is_transition = compiled.program.as_ref().is_ok_and(Program::reads_old_self);
        if !is_transition && subject.correlated.is_some_and(Correlated::is_unchanged) {
            self.verdict.ratcheted.push(error);
        } else {
            self.verdict.errors.push(error);
        }
        flow
    }

    /// The message of a rule that does not hold. The error says which limit its `messageExpression` passed.
    fn message(
        &mut self,
        rule: &Rule,
        compiled: &'a CompiledRule,
        subject: Subject<'a, '_>,
    ) -> Result<String, String> {
        if let Some(program) = &compiled.message {
            match self.run(program, subject, false) {
                Ok(Ok(Val::Text(message))) if is_presentable(message.trim()) => {
                    return Ok(message.trim().into());
                }
                Ok(Err(EvalError::CostLimitExceeded)) => {
                    let source = &rule.message_expression;
                    return Err(format!(
                        "{STOPPED} due to call cost exceeds limit for messageExpression: {source:?}"
                    ));
                }
                Err(OutOfBudget) => {
                    return Err(format!(
                        "messageExpression evaluation failed due to running out of cost budget, {STOPPED}"
                    ));
                }
                // After any other failure, the fixed message is shown.
                Ok(_) => {}
            }
        }
        if rule.message.is_empty() {
            Ok(format!("failed rule: {}", rule.rule.trim()))
        } else {
            Ok(rule.message.trim().into())
        }
    }
}

const STOPPED: &str = "no further validation rules will be run";

fn is_presentable(message: &str) -> bool {
    (1..=MAX_MESSAGE_BYTES).contains(&message.len()) && !message.contains('\n')
}

fn failure(rule: &Rule, schema: &Schema, path: &Path, message: &str) -> FieldError {
    match rule.reason.as_deref() {
        Some("FieldValueForbidden") => FieldError::new(Problem::Forbidden, path, message),
        Some("FieldValueRequired") => FieldError::new(Problem::Required, path, message),
        Some("FieldValueDuplicate") => FieldError::duplicate(path, type_name(schema)),
        _ => FieldError::invalid(path, type_name(schema), message),
    }
}

fn type_name(schema: &Schema) -> &'static str {
    schema.ty.map_or("", schema::Type::name)
}
