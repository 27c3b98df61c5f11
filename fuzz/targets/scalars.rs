//! The small languages inside strings: formats, quantities, schedules and JSONPath. Each parser gets the same text.

#![no_main]

use bcs_model::builtin;
use bcs_model::jsonpath::JsonPath;
use bcs_model::schema::format;
use serde_json::{Value, json};

const FORMATS: &str = "bsonobjectid byte cidr creditcard date datetime duration email hexcolor hostname ipv4 ipv6 \
                       isbn k8slongname k8sshortname mac rgbcolor ssn uri uuid uuid3 uuid4 uuid5";

libfuzzer_sys::fuzz_target!(|text: &str| {
    for name in FORMATS.split(' ') {
        format::named(name).unwrap()(text);
    }

    if let Ok(path) = JsonPath::parse(text) {
        let conditions = json!([{"type": "Ready", "status": "True", "n": 1}, {"n": 0.5}, [], null]);
        path.first(&json!({"spec": {"size": 1, "tags": ["a", "b"]}, "status": {"conditions": conditions}}));
    }

    // A quantity may be rounded when it is first stored, and then keeps its value.
    if let Some(stored) = stored_quantity(&text.into()) {
        let again = stored_quantity(&stored).expect("a stored quantity is readable");
        assert_eq!(stored_quantity(&again), Some(again));
    }

    let cron_jobs = builtin::resource("batch", "v1", "cronjobs").unwrap();
    bcs_fuzz::write(&cron_jobs, None, json!({"metadata": {"name": "a"}, "spec": {"schedule": text}}));
});

fn stored_quantity(quantity: &Value) -> Option<Value> {
    let mut node = json!({"status": {"capacity": {"cpu": quantity}}});
    builtin::resource("", "v1", "nodes").unwrap().strategy.normalise(&mut node).ok()?;
    Some(node["status"]["capacity"]["cpu"].take())
}
