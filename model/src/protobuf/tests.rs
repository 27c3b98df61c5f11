//! Bodies written by an encoder that follows the same table must read back, and no body may panic.
//! The integration tests compare the table itself with a real server's protobuf.

use std::sync::Arc;

use fastrand::Rng;
use prost::encoding::{WireType, encode_key, encode_varint};
use serde_json::json;

use super::*;
use crate::builtin;
use crate::resource::{Part, Resource, Write};

fn number(field: u32, value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_key(field, WireType::Varint, &mut bytes);
    encode_varint(value, &mut bytes);
    bytes
}

fn delimited(field: u32, content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_key(field, WireType::LengthDelimited, &mut bytes);
    encode_varint(content.as_ref().len() as u64, &mut bytes);
    [&bytes, content.as_ref()].concat()
}

fn envelope(api_version: &str, kind: &str, content: &[u8]) -> Vec<u8> {
    let type_meta = [delimited(1, api_version), delimited(2, kind)].concat();
    [b"k8s\0".to_vec(), delimited(1, type_meta), delimited(2, content)].concat()
}

/// A struct with some of its fields set, none to zero, in both forms.
fn any_message(message: &Message, random: &mut Rng) -> (Value, Vec<u8>) {
    let mut object = json!({});
    let mut bytes = Vec::new();
    for field in message.fields.iter().filter(|field| field.number != 0) {
        if random.bool() {
            let (value, encoded) = any_value(&field.ty, field.number, random);
            object[field.name] = value;
            bytes.extend(field.outer_numbers.iter().rfold(encoded, |inner, outer| delimited(*outer, inner)));
        }
    }
    (object, bytes)
}

fn any_value(ty: &Type, field: u32, random: &mut Rng) -> (Value, Vec<u8>) {
    let int = random.i32(1..) * if random.bool() { 1 } else { -1 };
    let text = format!("字{}", random.alphanumeric());
    let (value, content) = match ty {
        Type::Bool => return (true.into(), number(field, 1)),
        Type::Int32 | Type::Int64 => return (int.into(), number(field, int as u64)),
        Type::List(item) => {
            let (values, parts): (Vec<_>, Vec<_>) =
                (0..random.u8(1..3)).map(|_| any_value(item, field, random)).unzip();
            return (values.into(), parts.concat());
        }
        Type::Map(item) => {
            // Protobuf has no map of lists, so a list is wrapped in a message.
            let is_wrapped = matches!(**item, Type::List(_));
            let (value, encoded) = any_value(item, if is_wrapped { 1 } else { 2 }, random);
            let encoded = if is_wrapped { delimited(2, encoded) } else { encoded };
            (json!({&text: value}), [delimited(1, &text), encoded].concat())
        }
        Type::Message(message) => any_message(message.get(), random),
        Type::String => (text.clone().into(), text.into()),
        Type::Bytes => (STANDARD.encode(&text).into(), text.into()),
        Type::Quantity => ("1500m".into(), delimited(1, "1500m")),
        Type::IntOrString if random.bool() => (int.into(), number(2, int as u64)),
        Type::IntOrString => (text.clone().into(), [number(1, 1), delimited(3, text)].concat()),
        Type::Time => ("1970-01-02T00:00:00Z".into(), number(1, 86400)),
        Type::MicroTime => ("1970-01-01T00:00:01.000002Z".into(), [number(1, 1), number(2, 2000)].concat()),
        Type::Json => (json!({"f:a": {}}), delimited(1, r#"{"f:a":{}}"#)),
        Type::Float => panic!("only definitions hold floats"),
    };
    (value, delimited(field, content))
}

fn any_object(random: &mut Rng) -> (Arc<Resource>, Value, Vec<u8>) {
    let info = random.choice(builtin::infos()).unwrap();
    let message = Message::of_kind(&info.group, &info.version, &info.names.kind).unwrap();
    let (mut object, bytes) = any_message(message, random);
    object["apiVersion"] = info.api_version().into();
    object["kind"] = info.names.kind.as_str().into();
    let resource = builtin::resource(&info.group, &info.version, &info.names.plural).unwrap();
    (resource, object, envelope(&info.api_version(), &info.names.kind, &bytes))
}

#[test]
fn every_kind_reads_back() {
    let mut random = Rng::with_seed(1);
    for _ in 0..500 {
        let (_, object, body) = any_object(&mut random);
        assert_eq!(decode(&body), Ok(object));
    }
}

#[test]
fn a_damaged_body_is_refused_or_is_of_the_right_types() {
    let mut random = Rng::with_seed(2);
    let mut refused = 0;
    for _ in 0..2000 {
        let (resource, _, mut body) = any_object(&mut random);
        let at = random.usize(..body.len());
        match random.u8(..3) {
            0 => body.truncate(at),
            1 => body[at] ^= 1 << random.u8(..8),
            _ => body[at] = random.u8(..),
        }
        match decode(&body).map(|mut object| resource.strategy.normalise(&mut object)) {
            Err(_) => refused += 1,
            Ok(Ok(_)) => {}
            // Only the text inside a value is left to be checked later.
            Ok(Err(problem)) => assert!(problem.starts_with("the string"), "{problem}"),
        }
    }
    assert!((500..1900).contains(&refused), "{refused}");
}

#[test]
fn whatever_is_read_normalises_once_and_for_all_and_can_be_checked_and_printed() {
    let mut random = Rng::with_seed(3);
    let now = Timestamp::UNIX_EPOCH;
    for _ in 0..1000 {
        let (resource, mut object, _) = any_object(&mut random);
        let strategy = &resource.strategy;
        assert_eq!(strategy.normalise(&mut object), Ok(Vec::new()));
        let old = object.clone();
        strategy.normalise(&mut object).unwrap();
        assert_eq!(object, old);
        for (old, part) in [
            (None, Part::Main),
            (Some(&old), Part::Main),
            (Some(&old), Part::Subresource(&crate::subresource::STATUS)),
        ] {
            let write = Write { old, part, now };
            strategy.prepare(&mut object, &write);
            strategy.validate(&object, &write);
        }
        assert_eq!(strategy.cells(&old, now).len(), strategy.columns().len());
    }
}

#[test]
fn zero_is_an_absence_except_behind_a_pointer() {
    let spec = [number(1, 0), number(5, 0), number(7, 0)].concat();
    let deployment = decode(&envelope("apps/v1", "Deployment", &delimited(2, spec))).unwrap();
    assert_eq!(deployment["spec"], json!({"replicas": 0}));
}

#[test]
fn the_requests_that_are_not_objects_are_read() {
    let read = |api_version, kind, content: Vec<u8>| decode(&envelope(api_version, kind, &content)).unwrap();
    assert_eq!(read("apps/v1", "DeleteOptions", delimited(4, "Orphan"))["propagationPolicy"], "Orphan");
    let review = read(
        "authorization.k8s.io/v1",
        "SelfSubjectAccessReview",
        delimited(2, delimited(1, delimited(2, "get"))),
    );
    assert_eq!(review["spec"], json!({"resourceAttributes": {"verb": "get"}}));
    let extra = delimited(4, [delimited(1, "scopes"), delimited(2, delimited(1, "a"))].concat());
    let review = read("authentication.k8s.io/v1", "SelfSubjectReview", delimited(2, delimited(1, extra)));
    assert_eq!(review["status"]["userInfo"]["extra"], json!({"scopes": ["a"]}));
    let request = read("authentication.k8s.io/v1", "TokenRequest", delimited(2, number(4, 600)));
    assert_eq!(request["spec"]["expirationSeconds"], 600);
}

#[test]
fn depth_and_size_are_bounded() {
    let nested_nots = (0..2000).fold(Vec::new(), |inner, _| delimited(28, inner));
    let definition = delimited(2, delimited(7, delimited(4, delimited(1, nested_nots))));
    let problem = decode(&envelope("apiextensions.k8s.io/v1", "CustomResourceDefinition", &definition));
    assert!(problem.unwrap_err().contains("levels deep"));

    let containers = delimited(2, delimited(2, "").repeat(MAX_STRUCTS));
    assert!(decode(&envelope("v1", "Pod", &containers)).unwrap_err().contains("nested objects"));
    let mut pod = json!({"spec": {"volumes": vec![json!({}); MAX_STRUCTS]}});
    let pods = builtin::resource("", "v1", "pods").unwrap();
    assert!(pods.strategy.normalise(&mut pod).unwrap_err().contains("nested objects"));
}

#[test]
fn structs_that_are_inlined_twice_are_read() {
    // A rule's `resources` are field 3 of a Rule, within a RuleWithOperations, within a NamedRuleWithOperations.
    let message = Message::named("admissionregistration.v1.NamedRuleWithOperations").unwrap();
    let bytes = delimited(2, delimited(2, delimited(3, b"pods")));
    let rule = super::Decoder::default().message(message, super::wire::Wire::Bytes(&bytes), 1).unwrap();
    assert_eq!(rule, json!({"resources": ["pods"]}));
}
