//! Which schemas can make even a small object slow.

use crate::schema::Schema;

/// Well above what the nodes of real definitions have.
const MOST_PER_NODE: usize = 256;

/// Whether the time that a node's checks take can be far more than the value's size suggests.
pub(super) fn has_costly_checks(node: &Schema) -> bool {
    !node.rules.is_empty()
        || branches(node).next().is_some()
        || node.checks.pattern.as_ref().is_some_and(|pattern| pattern.is_costly())
}

/// Whether each value at this node means a long loop, which a quick check would not interrupt.
pub(super) fn is_wide(node: &Schema) -> bool {
    let lengths =
        [node.properties.len(), node.checks.required.len(), node.rules.len(), branches(node).count()];
    lengths.iter().any(|length| *length > MOST_PER_NODE) || branches(node).any(|branch| branch.any(is_wide))
}

fn branches(node: &Schema) -> impl Iterator<Item = &Schema> {
    let checks = &node.checks;
    checks.all_of.iter().chain(&checks.any_of).chain(&checks.one_of).chain(checks.not.as_deref())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::{Map, Value, json};

    use crate::builtin;
    use crate::resource::{Part, Resource, Write};
    use crate::schema::Schema;

    fn kind_with(spec: Value) -> Resource {
        let schema = Schema::parse(&json!({"type": "object", "properties": {"spec": spec}})).unwrap();
        crate::custom::resource(builtin::infos()[0].clone(), Arc::new(schema), &[])
    }

    /// Whether the quick check passes, and whether the full one then does.
    fn check(kind: &Resource, spec: Value, old_spec: Option<Value>) -> (bool, bool) {
        let object = |spec| json!({"metadata": {"name": "a"}, "spec": spec});
        let (new, old) = (object(spec), old_spec.map(object));
        let write = Write { old: old.as_ref(), part: Part::Main, now: jiff::Timestamp::UNIX_EPOCH };
        (kind.strategy.passes_quick_check(&new, &write), kind.strategy.validate(&new, &write).is_empty())
    }

    fn numbers_where(rule: &str) -> Resource {
        let rules = json!([{"rule": rule}]);
        kind_with(json!({"type": "array", "items": {"type": "integer"}, "x-kubernetes-validations": rules}))
    }

    #[test]
    fn a_quick_check_passes_only_cheap_valid_objects() {
        let kind = numbers_where("self.all(a, self.all(b, a + b > 0))");
        assert_eq!(check(&kind, json!([1, 2]), None), (true, true));
        assert_eq!(check(&kind, json!([1, -2]), None), (false, false));
        assert_eq!(check(&kind, json!([1, "2"]), None), (false, false));
        assert_eq!(check(&kind, json!(vec![1; 200]), None), (false, true));
        // This one is let through with a warning, which only the full check gives.
        assert_eq!(check(&kind, json!([-1]), Some(json!([-1]))), (false, true));
    }

    #[test]
    fn giving_up_is_not_taken_for_a_verdict() {
        let kind = numbers_where("self.all(a, self.all(b, a + b > 0)) || true");
        assert_eq!(check(&kind, json!(vec![1; 1000]), None), (false, false));

        let kind = kind_with(json!({"type": "string", "not": {"pattern": "^never compiled before$"}}));
        assert_eq!(check(&kind, json!("never compiled before"), None), (false, false));
    }

    #[test]
    fn a_quick_check_neither_compiles_nor_searches_for_long() {
        let kind = kind_with(json!({"type": "string", "pattern": "(quick|[a-z]{100})$"}));
        assert_eq!(check(&kind, json!("quick"), None), (false, true));
        assert_eq!(check(&kind, json!("quick"), None), (true, true));
        assert_eq!(check(&kind, json!("a".repeat(10_000)), None), (false, true));

        let rules = json!([{"rule": "self.matches(self)"}]);
        let kind = kind_with(json!({"type": "string", "x-kubernetes-validations": rules}));
        assert_eq!(check(&kind, json!("a"), None), (false, true));
    }

    #[test]
    fn empty_texts_and_failing_alternatives_count_too() {
        let list_of = |items| kind_with(json!({"type": "array", "items": items}));
        let kind = list_of(json!({"type": "string", "pattern": "(?:e?){1000}"}));
        assert_eq!(check(&kind, json!(vec![""; 1000]), None), (false, true));
        assert_eq!(check(&kind, json!([""]), None), (true, true));
        assert_eq!(check(&kind, json!(vec![""; 1000]), None), (false, true));

        let names = Vec::from_iter((0..100).map(|n| format!("f{n}")));
        let kind = list_of(json!({"type": "object", "anyOf": [{"required": names}, {}]}));
        assert_eq!(check(&kind, json!([{}]), None), (true, true));
        assert_eq!(check(&kind, json!(vec![json!({}); 100]), None), (false, true));
    }

    #[test]
    fn a_wide_schema_has_no_quick_check() {
        let fields = |count| Map::from_iter((0..count).map(|n| (format!("f{n}"), json!({"type": "string"}))));
        let has_one = |spec| kind_with(spec).strategy.has_quick_check();
        assert!(has_one(json!({"type": "object", "properties": fields(256)})));
        assert!(!has_one(json!({"type": "object", "properties": fields(257)})));
        assert!(!has_one(json!({"type": "object", "not": {"anyOf": vec![json!({}); 257]}})));
    }
}
