# Each case stores an object under a lax schema, tightens the schema, and updates the object.
shared:
  - &lax {define: {kind: Widget, version: {subresources: {status: {}}}}, quiet: true}
  - &short {type: string, maxLength: 1}
  - &item {type: object, required: [name], properties: {name: {type: string}, text: *short, other: {type: integer}}}
  - &strict
    quiet: true
    define:
      kind: Widget
      version: {subresources: {status: {}}}
      schema:
        type: object
        properties:
          other: {type: integer}
          text: *short
          struct: *item
          map: {type: object, maxProperties: 2, additionalProperties: *short}
          atomic: {type: array, items: *short}
          set: {type: array, x-kubernetes-list-type: set, items: *short}
          second: {type: array, x-kubernetes-list-type: set, items: *short}
          keyed: {type: array, maxItems: 2, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name], items: *item}
          open: {type: object, required: [name], x-kubernetes-preserve-unknown-fields: true}
          combined: {type: object, properties: {text: {type: string}, other: {type: integer}}, allOf: [{properties: {text: {maxLength: 1}}}]}
          resource: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
          ruled: {type: integer, x-kubernetes-validations: [{rule: self < 5}]}
          status: *item
  - &elsewhere {merge: $widgets/a, body: {other: 1}, quiet: true}
cases:
  an unchanged value may stay invalid:
    - *lax
    - {post: $widgets, body: {text: long}, quiet: true}
    - *strict
    - *elsewhere
    - {merge: $widgets/a, body: {text: longer}}
    - {merge: $widgets/a, body: {text: a}, quiet: true}
    - {merge: $widgets/a, body: {text: long}}
  an unchanged value may keep the wrong type: [*lax, {post: $widgets, body: {text: 1}, quiet: true}, *strict, *elsewhere]
  a field is required once its object changes:
    - *lax
    - {post: $widgets, body: {struct: {text: long}}, quiet: true}
    - *strict
    - *elsewhere
    - {merge: $widgets/a, body: {struct: {other: 1}}}
  map entries are paired by key:
    - *lax
    - {post: $widgets, body: {map: {a: long}}, quiet: true}
    - *strict
    - {merge: $widgets/a, body: {map: {b: c}}, quiet: true}
    - {merge: $widgets/a, body: {map: {d: long}}}
  an atomic list is excused only as a whole:
    - *lax
    - {post: $widgets, body: {atomic: [long]}, quiet: true}
    - *strict
    - *elsewhere
    - {merge: $widgets/a, body: {atomic: [long, a]}}
  a set is excused only in the same order:
    - *lax
    - {post: $widgets, body: {set: [long, a]}, quiet: true}
    - *strict
    - *elsewhere
    - {merge: $widgets/a, body: {set: [a, long]}}
  map list items are paired by key:
    - *lax
    - {post: $widgets, body: {keyed: [{name: a, text: long}]}, quiet: true}
    - *strict
    - {merge: $widgets/a, body: {keyed: [{name: b}, {name: a, text: long, other: 1}]}, quiet: true}
    - {merge: $widgets/a, body: {keyed: [{name: c, text: long}]}}
  a reordered map list is unchanged:
    - *lax
    - {post: $widgets, body: {keyed: [{name: a}, {name: b}, {name: c}]}, quiet: true}
    - *strict
    - {merge: $widgets/a, body: {keyed: [{name: c}, {name: b}, {name: a}]}, quiet: true}
    - {merge: $widgets/a, body: {keyed: [{name: c}, {name: b}, {name: d}]}}
  one old repetition excuses all new ones:
    - *lax
    - {post: $widgets, body: {set: [a, a]}, quiet: true}
    - *strict
    - {merge: $widgets/a, body: {second: [b, b]}, quiet: true}
  an object with unknown fields is never excused: [*lax, {post: $widgets, body: {open: {a: 1}}, quiet: true}, *strict, *elsewhere]
  alternatives are excused only as a whole:
    - *lax
    - {post: $widgets, body: {combined: {text: long}}, quiet: true}
    - *strict
    - *elsewhere
    - {merge: $widgets/a, body: {combined: {other: 1}}}
  an embedded resource is never excused: [*lax, {post: $widgets, body: {resource: {a: 1}}, quiet: true}, *strict, *elsewhere]
  an excused rule warns: [*lax, {post: $widgets, body: {ruled: 9}, quiet: true}, *strict, *elsewhere, {merge: $widgets/a, body: {ruled: 8}}]
  a status is excused field by field:
    - *lax
    - {post: $widgets, quiet: true}
    - {merge: $widgets/a/status, body: {status: {name: a, text: long}}, quiet: true}
    - *strict
    - {merge: $widgets/a/status, body: {status: {other: 1}}, quiet: true}
    - {merge: $widgets/a/status, body: {status: {text: longer}}}
  the root is never excused:
    - *lax
    - {post: $widgets, quiet: true}
    - {define: {kind: Widget, schema: {type: object, required: [spec], properties: {spec: {type: string}}}}, quiet: true}
    - {merge: $widgets/a, body: {metadata: {labels: {a: b}}}}
