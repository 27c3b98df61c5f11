//! Creates that are valid, but costly to check.

use bcs_tests::Api;
use bytes::Bytes;
use memchr::memmem;
use serde_json::{Map, Value, json};

use super::tenant::{Turn, timed};
use crate::caller::Caller;
use crate::objects;

const FORMS: &str = "/apis/bench.example.com/v1/namespaces/default/forms";
const FIELDS: usize = 100;
/// The rule costs about 7 for each pair in a list. So a list comes to 630,000 of the 1,000,000 that one run of a rule
/// may cost, and all of them to 6,300,000 of the 10,000,000 that an object may, by the estimate and in fact.
const LIST_LENGTH: usize = 300;
const LISTS: usize = 10;
/// How far from the end of its text the costly pattern wants an `a`.
const DISTANCE: usize = 200;

pub(super) async fn define_many_patterns(admin: &Api) {
    // The bounds differ, so that one compiled pattern cannot serve all the fields.
    let field = |number| {
        let pattern = format!(r"^[\p{{L}}\p{{N}} ._-]{{1,{}}}$", 255 - number);
        (format!("field{number}"), json!({"type": "string", "pattern": pattern}))
    };
    define(admin, (0..FIELDS).map(field).collect::<Map<_, _>>().into()).await;
}

pub(super) async fn create_under_many_patterns(turn: &Turn<'_>) -> String {
    let field = |number| (format!("field{number}"), json!("Zoë Müller-Łęcka 2"));
    let form = Form::new((0..FIELDS).map(field).collect::<Map<_, _>>().into());
    format!("the first create {}", timed(form.create(&turn.caller())).await)
}

pub(super) async fn define_costly_rule(admin: &Api) {
    let list = json!({
        "type": "array", "maxItems": LIST_LENGTH, "items": {"type": "integer"},
        "x-kubernetes-validations": [{"rule": "self.all(a, self.all(b, a + b >= 0))"}],
    });
    define(admin, json!({"lists": {"type": "array", "maxItems": LISTS, "items": list}})).await;
}

pub(super) async fn create_under_costly_rule(turn: &Turn<'_>) -> String {
    const CLIENTS: usize = 32;
    let form = Form::new(json!({"lists": vec![Vec::from_iter(0..LIST_LENGTH); LISTS]}));
    turn.repeat(CLIENTS, async |caller| form.create(caller).await).await
}

/// Any `a` could be the one that the pattern wants, so a matcher follows a hundred possibilities at each character.
/// No cache of states can hold their combinations.
pub(super) async fn define_costly_pattern(admin: &Api) {
    let pattern = format!("^[ab]*a[ab]{{{DISTANCE}}}$");
    define(admin, json!({"text": {"type": "string", "pattern": pattern}})).await;
}

pub(super) async fn create_under_costly_pattern(turn: &Turn<'_>) -> String {
    const CLIENTS: usize = 16;
    let random = |length| (0..length).map(|_| if fastrand::bool() { 'a' } else { 'b' }).collect::<String>();
    let form = Form::new(json!({"text": format!("{}a{}", random(300_000), random(DISTANCE))}));
    turn.repeat(CLIENTS, async |caller| form.create(caller).await).await
}

async fn define(admin: &Api, fields: Value) {
    let spec = json!({"type": "object", "properties": fields});
    objects::define(admin, &objects::definition_with("Form", spec), FORMS).await;
}

/// An object that can be created any number of times.
struct Form {
    object: Bytes,
    spec: String,
}

impl Form {
    fn new(spec: Value) -> Self {
        let metadata = json!({"generateName": "form-"});
        let object =
            json!({"apiVersion": "bench.example.com/v1", "kind": "Form", "metadata": metadata, "spec": spec});
        Self { object: object.to_string().into(), spec: spec.to_string() }
    }

    async fn create(&self, caller: &Caller<'_>) -> Option<()> {
        let created = caller.post(FORMS, self.object.clone()).await?;
        assert!(
            memmem::find(&created, self.spec.as_bytes()).is_some(),
            "the form came back with another spec"
        );
        Some(())
    }
}
