# A definition's versions and what each sets for itself: subresources, columns and selectable fields.
shared:
  - &open {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
  - &v1 {name: v1, served: true, storage: true, schema: *open}
  - &v2 {name: v2, served: true, storage: false, schema: *open}
  - &v1kept {name: v1, served: true, storage: false, schema: *open}
  - &v2stored {name: v2, served: true, storage: true, schema: *open}
  - &stored [.status.storedVersions, .metadata.generation]
  - &fields
    type: object
    properties:
      metadata: {type: object, properties: {name: {type: string}}}
      spec:
        type: object
        properties:
          colour: {type: string}
          size: {type: integer}
          shiny: {type: boolean}
          weight: {type: number}
          port: {x-kubernetes-int-or-string: true}
          tags: {type: array, items: {type: string}}
          notes: {type: object, additionalProperties: {type: string}}
cases:
  there must be a version: [{define: {kind: Widget, spec: {versions: []}}}]
  one version is stored: [{define: {kind: Widget, version: {storage: false}}}]
  only one version is stored: [{define: {kind: Widget, spec: {versions: [*v1, *v2stored]}}}]
  version names are unique: [{define: {kind: Widget, spec: {versions: [*v1, *v1kept]}}}]
  the first version name is a label: [{define: {kind: Widget, version: {name: V1}}}]
  a later version name is a label: [{define: {kind: Widget, spec: {versions: [*v1, {name: v1.1, schema: *open}]}}}]
  a version has a name: [{define: {kind: Widget, version: {name: null}}}]
  a version name need not look like one: [{define: {kind: Widget, version: {name: stable}}, pick: *stored}]
  no version need be served: [{define: {kind: Widget, version: {served: false}}, pick: [.status]}, {get: $widgets}]
  a version needs a schema: [{define: {kind: Widget, version: {schema: null}}}]
  an empty schema holder is no schema: [{define: {kind: Widget, version: {schema: {openAPIV3Schema: null}}}}]
  a version that is not served needs a schema: [{define: {kind: Widget, spec: {versions: [*v1, {name: v2}]}}}]
  a fault in a shared schema is reported once:
    - define: {kind: Widget, spec: {versions: [{name: v1, storage: true, schema: &bad {openAPIV3Schema: {type: string}}}, {name: v2, schema: *bad}]}}
  a fault in one version's schema is reported there: [{define: {kind: Widget, spec: {versions: [*v1, {name: v2, schema: *bad}]}}}]
  unknown fields cannot be preserved for the whole kind: [{define: {kind: Widget, spec: {preserveUnknownFields: true}}}]
  preserving unknown fields also rules out defaults:
    - define: {kind: Widget, spec: {preserveUnknownFields: true}, schema: {type: object, properties: {a: {type: string, default: x}}}}
  a warning needs a deprecated version: [{define: {kind: Widget, version: {deprecationWarning: old}}}]
  a warning is not empty: [{define: {kind: Widget, version: {deprecated: true, deprecationWarning: ""}}}]
  a warning is short: [{define: {kind: Widget, version: {deprecated: true, deprecationWarning: "${x*257}"}}}]
  a warning is printable: [{define: {kind: Widget, version: {deprecated: true, deprecationWarning: "a\nb"}}}]
  a warning has no special space: [{define: {kind: Widget, version: {deprecated: true, deprecationWarning: "a\u00a0b"}}}]
  a new storage version joins the stored ones:
    - {define: {kind: Widget}, pick: *stored}
    - {define: {kind: Widget, spec: {versions: [*v1kept, *v2stored]}}, pick: *stored}
  a stored version cannot be removed:
    - {define: {kind: Widget}, quiet: true}
    - {define: {kind: Widget, spec: {versions: [*v2stored]}}}
  a stored version can be removed once the status lets it go:
    - {define: {kind: Widget}, quiet: true}
    - {merge: $customresourcedefinitions/widgets.$own, body: {spec: {versions: [*v1kept, *v2stored]}}, pick: *stored}
    - {merge: $customresourcedefinitions/widgets.$own/status, body: {status: {storedVersions: [v2]}}, pick: *stored}
    - {merge: $customresourcedefinitions/widgets.$own, body: {spec: {versions: [*v2stored]}}, pick: *stored}
  the status may name a version that does not exist, until the next update:
    - {define: {kind: Widget}, quiet: true}
    - {merge: $customresourcedefinitions/widgets.$own/status, body: {status: {storedVersions: [v9]}}, pick: *stored}
    - {merge: $customresourcedefinitions/widgets.$own, body: {metadata: {labels: {a: b}}}}
  emptied stored versions get the storage version back:
    - {define: {kind: Widget}, quiet: true}
    - {merge: $customresourcedefinitions/widgets.$own/status, body: {status: {storedVersions: []}}, pick: *stored}
  scale needs both counts: [{define: {kind: Widget, version: {subresources: {scale: {}}}}}]
  scale paths start with a dot:
    - define: {kind: Widget, version: {subresources: {scale: {specReplicasPath: spec.n, statusReplicasPath: status.n, labelSelectorPath: spec.s}}}}
  scale paths stay in their halves:
    - define: {kind: Widget, version: {subresources: {scale: {specReplicasPath: .status.n, statusReplicasPath: .spec.n, labelSelectorPath: .metadata.s}}}}
  a scale path names a field below spec:
    - define: {kind: Widget, version: {subresources: {scale: {specReplicasPath: .spec, statusReplicasPath: .status.n, labelSelectorPath: ""}}}}
  a fault in one version's scale is reported there:
    - define: {kind: Widget, spec: {versions: [*v1, {name: v2, schema: *open, subresources: {scale: {}}}]}}
  a column needs a name, a type and a path: [{define: {kind: Widget, version: {additionalPrinterColumns: [{}]}}}]
  a column's type, format and path are checked:
    - define: {kind: Widget, version: {additionalPrinterColumns: [{name: A, type: object, format: uri, jsonPath: spec.a}]}}
  a column's path is not parsed:
    - {define: {kind: Widget, version: {additionalPrinterColumns: [{name: A, type: string, jsonPath: ".spec[", priority: 0}]}}, pick: [.spec.versions]}
  a fault in one version's columns is reported there:
    - define: {kind: Widget, spec: {versions: [*v1, {name: v2, schema: *open, additionalPrinterColumns: [{name: A}]}]}}
  strings, integers, booleans and map entries are selectable:
    - define: {kind: Widget, schema: *fields, version: {selectableFields: [{jsonPath: .spec.colour}, {jsonPath: .spec.size}, {jsonPath: .spec.shiny}, {jsonPath: .spec.notes.a}]}}
      quiet: true
  other types are not selectable:
    - define: {kind: Widget, schema: *fields, version: {selectableFields: [{jsonPath: .spec.weight}, {jsonPath: .spec.port}, {jsonPath: .spec.tags}, {jsonPath: .spec}]}}
  a selectable field must exist:
    - define: {kind: Widget, schema: *fields, version: {selectableFields: [{jsonPath: .spec.nope}, {jsonPath: ""}, {jsonPath: spec.size}, {jsonPath: .spec.}]}}
  a selectable field has no brackets:
    - define: {kind: Widget, schema: *fields, version: {selectableFields: [{jsonPath: ".spec['size']"}, {jsonPath: ".spec.tags[0]"}]}}
  metadata is not selectable: [{define: {kind: Widget, schema: *fields, version: {selectableFields: [{jsonPath: .metadata.name}]}}}]
  a selectable field is listed once:
    - define: {kind: Widget, schema: *fields, version: {selectableFields: [{jsonPath: .spec.size}, {jsonPath: .spec.size}]}}
  at most eight fields are selectable:
    - define:
        kind: Widget
        schema: *fields
        version:
          selectableFields: [{jsonPath: .spec.size}, {jsonPath: .spec.colour}, {jsonPath: .spec.shiny}, {jsonPath: .spec.notes.a}, {jsonPath: .spec.notes.b},
            {jsonPath: .spec.notes.c}, {jsonPath: .spec.notes.d}, {jsonPath: .spec.notes.e}, {jsonPath: .spec.notes.f}]
  versions that share a schema must share their selectable fields:
    - define:
        kind: Widget
        spec: {versions: [{name: v1, storage: true, schema: {openAPIV3Schema: *fields}, selectableFields: [{jsonPath: .spec.size}]}, {name: v2, schema: {openAPIV3Schema: *fields}}]}
  versions that share selectable fields must share their schema:
    - define:
        kind: Widget
        spec:
          versions:
            - {name: v1, storage: true, schema: {openAPIV3Schema: *fields}, selectableFields: [{jsonPath: .spec.size}]}
            - {name: v2, schema: *open, selectableFields: [{jsonPath: .spec.size}]}
  a deprecated version warns and names the best one:
    - define:
        kind: Widget
        spec: {versions: [{name: v1beta1, served: true, deprecated: true, schema: *open}, *v1, *v2, {name: v3, schema: *open}, {name: v4alpha1, served: true, schema: *open}]}
      quiet: true
    - {get: $widgets}
    - {post: $widgets, quiet: true}
    - {get: $widgets/missing}
    - {get: $widgets@v1}
  a deprecated version recommends no lesser one:
    - {define: {kind: Widget, spec: {versions: [{name: v2, served: true, deprecated: true, schema: *open}, *v1]}}, quiet: true}
    - {get: $widgets}
  a deprecated version can have its own warning:
    - {define: {kind: Widget, version: {deprecated: true, deprecationWarning: 'use "gadgets" \ 部件'}}, quiet: true}
    - {get: $widgets}
  an object is the same at every version:
    - {define: {kind: Widget, spec: {versions: [*v1, *v2]}}, quiet: true}
    - {post: $widgets@v2, body: {spec: {size: 1}}}
    - {get: $widgets@v1/a}
    - {merge: $widgets@v1/a, body: {spec: {size: 2}}}
    - {get: $widgets@v2}
  a body must be of the version in the path:
    - {define: {kind: Widget, spec: {versions: [*v1, *v2]}}, quiet: true}
    - {post: $widgets@v2, body: {apiVersion: $own/v1}}
  the storage version need not be served:
    - {define: {kind: Widget, spec: {versions: [*v2, {name: v1, storage: true, schema: *open}]}}, quiet: true}
    - {post: $widgets, body: {spec: {size: 1}}}
    - {get: $widgets@v1/a}
  objects outlive a change of storage version:
    - {define: {kind: Widget}, quiet: true}
    - {post: $widgets, body: {spec: {size: 1}}, quiet: true}
    - {define: {kind: Widget, spec: {versions: [*v1kept, *v2stored]}}, quiet: true}
    - {get: $widgets@v2/a}
    - {merge: $widgets@v2/a, body: {metadata: {labels: {a: b}}}}
  each version prunes, defaults and validates for itself:
    - define:
        kind: Widget
        spec:
          versions:
            - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {both: {type: integer}, old: {type: string, default: o}}}}}
            - {name: v2, served: true, schema: {openAPIV3Schema: {type: object, properties: {both: {type: integer, maximum: 5}, new: {type: string, default: n}}}}}
      quiet: true
    - {post: $widgets@v2, body: {both: 9}}
    - {post: $widgets@v2, body: {both: 1, new: lost}, omit: [/metadata]}
    - {get: $widgets@v1/a, omit: [/metadata]}
    - {merge: $widgets@v1/a, body: {both: 9, old: mine}, omit: [/metadata]}
    - {get: $widgets@v2/a, omit: [/metadata]}
  each version has its own subresources:
    - {define: {kind: Widget, spec: {versions: [*v1, {name: v2, served: true, schema: *open, subresources: {status: {}}}]}}, quiet: true}
    - {post: $widgets@v1, body: {status: {ready: true}}, pick: [.status]}
    - {get: $widgets@v1/a/status}
    - {merge: $widgets@v2/a, body: {status: {ready: false}}, pick: [.status, .metadata.generation]}
    - {merge: $widgets@v2/a/status, body: {status: {ready: false}}, pick: [.status, .metadata.generation]}
