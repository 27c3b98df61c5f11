# The defaults that a definition may declare.
cases:
  a default has its field's type:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: integer, default: one}}}}}
  a default is in range:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: integer, minimum: 2, default: 1}}}}}
  a default is in its enum:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: string, enum: [b], default: c}}}}}
  a default matches its pattern:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: string, pattern: ^b, default: c}}}}}
  a default is short enough:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: string, maxLength: 1, default: bc}}}}}
  a default has its format:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: string, format: ipv4, default: b}}}}}
  a default is held to the name formats:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: string, format: k8s-short-name, default: B}}}}}
  a default meets its alternatives:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: string, anyOf: [{minLength: 5}], default: b}}}}}
  a null default is no default:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: string, default: null}}}}, pick: [.spec.versions]}
  a default has no unknown fields:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: object, properties: {b: {type: string}}, default: {c: d}}}}}}
  an open default may have any fields:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: object, x-kubernetes-preserve-unknown-fields: true, default: {c: d}}}}}, quiet: true}
  a default has no stray null:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: object, properties: {b: {type: string}}, default: {b: null}}}}}}
  a default has its required fields, defaulted or not:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: object, required: [b], properties: {b: {type: string, default: c}}, default: {}}}}}}
  a default's items are checked:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: array, items: {type: integer}, default: [1, b]}}}}}
  an item's default is checked:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: array, items: {type: integer, default: b}}}}}}
  a map entry's default is not checked:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: object, additionalProperties: {type: integer, default: b}}}}}, quiet: true}
  a default may repeat an item of a set:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: array, x-kubernetes-list-type: set, items: {type: integer}, default: [1, 1]}}}}, quiet: true}
  a default is not held to int-or-string:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {x-kubernetes-int-or-string: true, default: true}}}}, quiet: true}
  defaults wait for a structural schema:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: object, properties: {b: {}}, default: 1}}}}}
  a default meets its rules:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: integer, default: 1, x-kubernetes-validations: [{rule: self > 1}]}}}}}
  a default meets its transition rules unchanged:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: integer, default: 1, x-kubernetes-validations: [{rule: self > oldSelf}]}}}}}
  a default meets its optional transition rules as new:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: integer, default: 1, x-kubernetes-validations: [{rule: oldSelf.hasValue(), optionalOldSelf: true}]}}}}}
  a default is blamed for a rule that does not compile:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: integer, default: 1, x-kubernetes-validations: [{rule: nope}]}}}}}
  a default resource has a kind:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true, default: {}}}}}}
  a default resource has valid metadata:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true, default: {apiVersion: v1, kind: B, metadata: {name: a/b}}}}}}}
  a default resource has readable metadata:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true, default: {apiVersion: v1, kind: B, metadata: {labels: 1}}}}}}}
  an embedded kind's default is a kind:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: object, x-kubernetes-embedded-resource: true, properties: {kind: {type: string, default: "not a kind"}}}}}}}
  an embedded name's default is a name:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: object, x-kubernetes-embedded-resource: true, properties: {metadata: {type: object, properties: {name: {type: string, default: a/b}}}}}}}}}
  embedded labels have no default for each entry:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: object, x-kubernetes-embedded-resource: true, properties: {metadata: {type: object, properties: {labels: {type: object, additionalProperties: {type: string, default: b}}}}}}}}}}
  the name has no default:
    - {define: {kind: Widget, schema: {type: object, properties: {metadata: {type: object, properties: {name: {type: string, default: b}}}}}}}
  the kind has no default:
    - {define: {kind: Widget, schema: {type: object, properties: {kind: {type: string, default: Widget}}}}}
  the root's default is a resource:
    - {define: {kind: Widget, schema: {type: object, default: {}}}}
  a default resource is stored without unknown metadata, except below a map:
    - define:
        kind: Widget
        schema:
          type: object
          properties:
            one: &defaulted
              type: object
              x-kubernetes-embedded-resource: true
              x-kubernetes-preserve-unknown-fields: true
              default: &resource {apiVersion: v1, kind: B, metadata: {name: b, extra: 1}}
            list: {type: array, items: *defaulted, default: [*resource]}
            map: {type: object, additionalProperties: *defaulted, default: {a: *resource}}
  no default has an unknown type:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: uint, default: 1}}}}}
  rules cannot judge the items of a default that is also int-or-string:
    - define:
        kind: Gizmo
        schema:
          type: object
          properties:
            list: {type: array, x-kubernetes-int-or-string: true, default: [1, 2], items: {type: integer, x-kubernetes-validations: [rule: self > 0]}}
