# Unknown fields, nulls, and what fieldValidation says about them.
shared:
  - &spec [.spec]
  - &yaml {content-type: application/yaml}
  - &twice '{"apiVersion":"$group/v1","kind":"Widget","metadata":{"name":"a"},"spec":{"text":"a","text":"b","items":[{"a":"c","a":"d"}]}}'
  - &twiceInYaml "apiVersion: $group/v1\nkind: Widget\nmetadata: {name: a}\nspec:\n  text: a\n  text: b\n"
definitions:
  - kind: Widget
    version: {subresources: {status: {}}}
    schema:
      type: object
      properties:
        status: &struct {type: object, properties: {a: {type: string}}}
        spec:
          type: object
          properties:
            text: {type: string}
            maybe: {type: string, nullable: true}
            struct: *struct
            bare: {type: object}
            items: {type: array, items: *struct}
            maybes: {type: array, items: {type: string, nullable: true}}
            map: {type: object, additionalProperties: *struct}
            loose: {type: object, additionalProperties: true}
            closed: {type: object, additionalProperties: false}
            open: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {struct: *struct}}
            openItems: {type: array, x-kubernetes-preserve-unknown-fields: true, items: *struct}
            anything: {x-kubernetes-preserve-unknown-fields: true}
  - {kind: Blank, schema: {type: object}}
cases:
  an unknown field is dropped with a warning: [{post: $widgets, body: {spec: {text: a, extra: 1}}, pick: *spec}]
  an unknown field at the root is dropped: [{post: $widgets, body: {extra: {a: 1}}}]
  a schema without properties keeps only the envelope: [{post: $blanks, body: {spec: {a: 1}, status: {}}}]
  field names are case sensitive: [{post: $widgets, body: {spec: {Text: a}}, pick: *spec}]
  an object without properties is emptied: [{post: $widgets, body: {spec: {bare: {a: 1, kind: B}}}, pick: *spec}]
  items are pruned: [{post: $widgets, body: {spec: {items: [{a: b}, {c: d}]}}, pick: *spec}]
  map entries are pruned: [{post: $widgets, body: {spec: {map: {one: {a: b, c: d}, "t.wo": {e: f}}}}, pick: *spec}]
  additionalProperties true keeps keys and empties their objects:
    - {post: $widgets, body: {spec: {loose: {a: 1, b: {c: 2}, d: [{e: 3}, 4], f: null}}}, pick: *spec}
  additionalProperties false refuses keys: [{post: $widgets, body: {spec: {closed: {a: 1, b: 2}}}}]
  an open object keeps unknown fields at any depth: [{post: $widgets, body: {spec: {open: {a: {b: [{c: null}]}, d: null}}}, pick: *spec}]
  pruning resumes in the named fields of an open object: [{post: $widgets, body: {spec: {open: {struct: {a: b, c: d}}}}, pick: *spec}]
  an open list keeps the unknown fields of its items: [{post: $widgets, body: {spec: {openItems: [{a: b, c: d}]}}, pick: *spec}]
  a field without a type takes anything: [{post: $widgets, body: {spec: {anything: [1, a, {b: null}]}}, pick: *spec}]
  a null is dropped without a warning: [{post: $widgets, body: {spec: {text: null, struct: {a: null}, map: {a: null}, anything: null}}, pick: *spec}]
  a nullable null is kept: [{post: $widgets, body: {spec: {maybe: null, maybes: [null, a]}}, pick: *spec}]
  a null item is refused: [{post: $widgets, body: {spec: {items: [null]}}}]
  an unknown null warns: [{post: $widgets, body: {spec: {extra: null}}, pick: *spec}]
  an object in place of a string is pruned and refused: [{post: $widgets, body: {spec: {text: {a: 1}}}}]
  unknown metadata is dropped: [{post: $widgets, body: {metadata: {extra: 1, ownerReferences: []}}}]
  Strict refuses an unknown field: [{post: "$widgets?fieldValidation=Strict", body: {spec: {extra: 1}}}, {get: $widgets/a}]
  Strict refuses unknown metadata: [{post: "$widgets?fieldValidation=Strict", body: {metadata: {extra: 1}}}]
  Strict comes before validation: [{post: "$widgets?fieldValidation=Strict", body: {spec: {text: 1, extra: 1}}}]
  Strict accepts open fields and nulls: [{post: "$widgets?fieldValidation=Strict", body: {spec: {open: {a: 1}, text: null}}, pick: *spec}]
  Strict sees a status that would be dropped: [{post: "$widgets?fieldValidation=Strict", body: {status: {extra: 1}}}]
  Warn names every unknown field: [{post: "$widgets?fieldValidation=Warn", body: {z: 1, metadata: {y: 1}, spec: {x: 1, items: [{w: 1}]}}, pick: *spec}]
  Warn also warns beside a refusal: [{post: "$widgets?fieldValidation=Warn", body: {spec: {text: 1, extra: 1}}}]
  Ignore drops in silence: [{post: "$widgets?fieldValidation=Ignore", body: {spec: {extra: 1}}, pick: *spec}]
  fieldValidation is one of three: [{post: "$widgets?fieldValidation=strict"}]
  the last of two keys wins with a warning: [{post: $widgets, raw: *twice, pick: *spec}]
  Strict refuses a repeated key: [{post: "$widgets?fieldValidation=Strict", raw: *twice}]
  Ignore takes a repeated key in silence: [{post: "$widgets?fieldValidation=Ignore", raw: *twice, pick: *spec}]
  Strict refuses a repeated key in YAML: [{post: "$widgets?fieldValidation=Strict", raw: *twiceInYaml, headers: *yaml}]
  Ignore takes a repeated key in YAML: [{post: "$widgets?fieldValidation=Ignore", raw: *twiceInYaml, headers: *yaml, pick: *spec}]
  an update is held to fieldValidation:
    - {post: $widgets, as: first, quiet: true}
    - {put: "$widgets/a?fieldValidation=Strict", from: first, body: {spec: {extra: 1}}}
    - {put: $widgets/a, from: first, body: {spec: {extra: 1}}, pick: *spec}
  a merge patch is held to fieldValidation:
    - {post: $widgets, body: {spec: {}}, pick: [.metadata.resourceVersion]}
    - {merge: "$widgets/a?fieldValidation=Strict", body: {spec: {extra: 1}}}
    - {merge: $widgets/a, body: {spec: {extra: 1}}, pick: [.metadata.resourceVersion]}
  a merge patch with a repeated key is held to fieldValidation:
    - {post: $widgets, quiet: true}
    - {merge: "$widgets/a?fieldValidation=Strict", raw: '{"spec":{"text":"a","text":"b"}}'}
    - {merge: $widgets/a, raw: '{"spec":{"text":"a","text":"b"}}', pick: *spec}
  a JSON patch is held to fieldValidation:
    - {post: $widgets, quiet: true}
    - {jsonpatch: "$widgets/a?fieldValidation=Strict", body: [{op: add, path: /extra, value: 1}]}
    - {jsonpatch: $widgets/a, body: [{op: add, path: /extra, value: 1}], quiet: true}
  a status update is held to fieldValidation:
    - {post: $widgets, quiet: true}
    - {merge: "$widgets/a/status?fieldValidation=Strict", body: {status: {extra: 1}}}
    - {merge: $widgets/a/status, body: {status: {a: b, extra: 1}}, pick: [.status]}
  a field that leaves the schema is hidden, and returns with it:
    - {define: &both {kind: Gadget, schema: {type: object, properties: {a: {type: string}, b: {type: string}}}}, quiet: true}
    - {post: $gadgets, body: {a: one, b: two}, quiet: true}
    - {define: {kind: Gadget, schema: {type: object, properties: {a: {type: string}}}}, quiet: true}
    - {get: $gadgets/a}
    - {define: *both, quiet: true}
    - {get: $gadgets/a}
