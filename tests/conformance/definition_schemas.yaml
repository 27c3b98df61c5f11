# What makes a schema structural, and the keywords that no schema may use.
shared:
  - &status {subresources: {status: {}}}
cases:
  the root has a type:
    - {define: {kind: Widget, schema: {properties: {a: {type: string}}}}}
  the root is an object:
    - {define: {kind: Widget, schema: {type: array, items: {type: string}}}}
  an open root needs no type:
    - {define: {kind: Widget, schema: {x-kubernetes-preserve-unknown-fields: true}}, quiet: true}
  the root is not nullable:
    - {define: {kind: Widget, schema: {type: object, nullable: true}}}
  the root is not a map:
    - {define: {kind: Widget, schema: {type: object, additionalProperties: {type: string}}}}
  the root may have alternatives:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: string}}, anyOf: [{required: [a]}]}}, quiet: true}
  beside status the root has no alternatives:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: string}}, anyOf: [{required: [a]}]}, version: *status}}
  beside status the root has no size:
    - {define: {kind: Widget, schema: {type: object, minProperties: 1}, version: *status}}
  beside status the root has no default:
    - {define: {kind: Widget, schema: {type: object, default: {}}, version: *status}}
  beside status the root is an object:
    - {define: {kind: Widget, schema: {type: string, enum: [a]}, version: *status}}
  beside status the root may require fields:
    - {define: {kind: Widget, schema: {type: object, title: W, required: [spec], example: {}}, version: *status}, quiet: true}
  apiVersion, kind and metadata keep their types:
    - {define: {kind: Widget, schema: {type: object, properties: {apiVersion: {type: integer}, kind: {type: object}, metadata: {type: string}}}}}
  metadata may restrict the names:
    - {define: {kind: Widget, schema: {type: object, properties: {metadata: {type: object, properties: {name: {type: string, maxLength: 9}, generateName: {type: string}}}}}}, quiet: true}
  metadata may not describe labels:
    - {define: {kind: Widget, schema: {type: object, properties: {metadata: {type: object, properties: {labels: {type: object}}}}}}}
  metadata may not have a description:
    - {define: {kind: Widget, schema: {type: object, properties: {metadata: {type: object, description: about}}}}}
  metadata may not require a field:
    - {define: {kind: Widget, schema: {type: object, properties: {metadata: {type: object, required: [name]}}}}}
  what the root's alternatives restrict must exist:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: string}}, oneOf: [{properties: {b: {minLength: 1}}}, {not: {properties: {a: {items: {minLength: 1}}}}}]}}}
  what a field's alternatives restrict need not exist:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: object, oneOf: [{properties: {b: {minLength: 1}}}]}}}}, quiet: true}
  a field has a type:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {description: untyped}}}}}
  a null field has no type:
    - {define: {kind: Widget, schema: {type: object, properties: {a: null}}}}
  an item has a type:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: array, items: {}}}}}}
  a map entry has a type:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: object, additionalProperties: {}}}}}}
  a list has items:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: array}}}}}
  a type is one of six:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: uint}}}}}
  null is not a type:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: "null"}}}}}
  items are one schema:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: array, items: [{type: string}, {type: text}]}}}}}
  uniqueItems is refused:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: array, items: {type: string}, uniqueItems: true}}}}}
  references are refused:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {$ref: "#/definitions/b"}}}}}
  an id is refused:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: string, id: b}}}}}
  a dialect is refused:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: string, $schema: "http://json-schema.org/draft-04/schema#"}}}}}
  definitions are refused:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: object, definitions: {b: {type: text}}}}}}}
  dependencies are refused:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: object, dependencies: {b: [c], d: {type: text}}}}}}}
  empty dependencies are refused:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: object, dependencies: {}}}}}}
  patternProperties are refused:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: object, patternProperties: {"^b": {type: string}}}}}}}
  additionalItems are refused:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: array, items: {type: string}, additionalItems: false}}}}}
  an object is a struct or a map:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: object, properties: {b: {type: string}}, additionalProperties: {type: string}}}}}}
  a struct cannot be closed:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: object, properties: {b: {type: string}}, additionalProperties: false}}}}}
  a struct can allow other fields:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: object, properties: {b: {type: string}}, additionalProperties: true}}}}, quiet: true}
  preserving unknown fields is never false:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: object, x-kubernetes-preserve-unknown-fields: false}}}}}
  an unsupported keyword hides structural faults:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {id: b, properties: {c: {}}}}}}}
  a pattern must compile:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: string, pattern: "(a"}}}}}
  a pattern cannot look ahead:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: string, pattern: "^(?!a)"}}}}}
  a pattern in an alternative must compile:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: string, not: {pattern: "a**"}}}}}}
  limits need not make sense:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: string, minLength: 5, maxLength: -1, multipleOf: 0, required: [b]}}}}, quiet: true}
  an unknown format warns:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: string, format: colour}}}}, quiet: true}
  an unknown format of a number does not warn:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: integer, format: uint8}}}}, quiet: true}
  the name formats are not yet recognised:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: string, format: k8s-short-name}}}}, quiet: true}
  an alternative has no type:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: string, anyOf: [{type: string}]}}}}}
  an alternative has no prose, default or null:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: string, allOf: [{description: b, title: c, default: d, nullable: true}]}}}}}
  an alternative has no extensions:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: object, oneOf: [{x-kubernetes-preserve-unknown-fields: true, x-kubernetes-int-or-string: true, x-kubernetes-embedded-resource: true, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [b], x-kubernetes-map-type: atomic}]}}}}}
  an alternative has no rules:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: string, not: {x-kubernetes-validations: [{rule: "true"}]}}}}}}
  an alternative is not a map:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: object, anyOf: [{additionalProperties: true}, {additionalProperties: false}, {additionalProperties: {type: string}}]}}}}}
  an alternative says nothing of metadata:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: object, not: {properties: {metadata: {}}}}}}}}
  fields and items of an alternative have no type:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: object, allOf: [{properties: {b: {type: array, items: {type: string}}}}]}}}}}
  int-or-string may be spelled out:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]}}}}, quiet: true}
  int-or-string may be spelled out in allOf:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {x-kubernetes-int-or-string: true, allOf: [{anyOf: [{type: integer}, {type: string}]}, {maxLength: 5}]}}}}, quiet: true}
  int-or-string is spelled out in one order:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {x-kubernetes-int-or-string: true, anyOf: [{type: string}, {type: integer}]}}}}}
  int-or-string is spelled out with nothing else:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {x-kubernetes-int-or-string: true, anyOf: [{type: integer, minimum: 0}, {type: string}]}}}}}
  int-or-string needs its marker:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {anyOf: [{type: integer}, {type: string}]}}}}}
  int-or-string is neither open nor a resource:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {x-kubernetes-int-or-string: true, x-kubernetes-preserve-unknown-fields: true, x-kubernetes-embedded-resource: true}}}}}
  an embedded resource is an object:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: string, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}}}}}
  an embedded resource has fields or is open:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: object, x-kubernetes-embedded-resource: true}}}}}
  an embedded resource is not a map:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true, additionalProperties: true}}}}}
  an embedded resource's kind is a string:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: object, x-kubernetes-embedded-resource: true, properties: {kind: {type: integer}, metadata: {type: array, items: {type: string}}}}}}}}
  metadata holds no embedded resource:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: object, x-kubernetes-embedded-resource: true, properties: {metadata: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}}}}}}}
  a list type needs a list:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: string, x-kubernetes-list-type: set}}}}}
  a list type needs a type:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {x-kubernetes-preserve-unknown-fields: true, x-kubernetes-list-type: atomic}}}}}
  a list type is one of three:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: array, items: {type: string}, x-kubernetes-list-type: bag}}}}}
  a map type needs an object:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: string, x-kubernetes-map-type: atomic}}}}}
  a map type is one of two:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: object, x-kubernetes-map-type: fine}}}}}
  objects in a set are atomic:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: array, x-kubernetes-list-type: set, items: {type: object}}}}}}
  lists in a set are atomic:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: array, x-kubernetes-list-type: set, items: {type: array, x-kubernetes-list-type: set, items: {type: string}}}}}}}
  a set has no nulls:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: array, x-kubernetes-list-type: set, items: {type: string, nullable: true}}}}}}
  keys need a list type:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: array, x-kubernetes-list-map-keys: [b], items: {type: object}}}}}}
  keys need a map list:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: array, x-kubernetes-list-type: atomic, x-kubernetes-list-map-keys: [b], items: {type: object}}}}}}
  a map list needs keys and items:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: array, x-kubernetes-list-type: map}}}}}
  a map list holds objects:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [b], items: {type: string}}}}}}
  keys exist and are listed once:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [b, b, c], items: {type: object, required: [b], properties: {b: {type: string}}}}}}}}
  a key is a scalar:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [b], items: {type: object, required: [b], properties: {b: {type: object}}}}}}}}
  a key is always there:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [b], items: {type: object, properties: {b: {type: string, nullable: true}}}}}}}}
  a key may have a default:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [b], items: {type: object, properties: {b: {type: string, default: c}}}}}}}, quiet: true}
  rules wait for a structural schema:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: object, properties: {b: {}}, x-kubernetes-validations: [{rule: "nope"}]}}}}}
  the form of a rule does not wait:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: object, properties: {b: {}}, x-kubernetes-validations: [{rule: " ", reason: Nope}]}}}}}
  rules wait only for faults below them:
    - {define: {kind: Widget, schema: {type: object, properties: {a: {type: object, x-kubernetes-validations: [{rule: "nope"}], properties: {b: {type: string, uniqueItems: true}, c: {type: string, x-kubernetes-validations: [{rule: "nope"}]}}}}}}}
