# Objects inside objects.
shared:
  - &open {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
  - &content [/metadata]
definitions:
  - kind: Widget
    schema:
      type: object
      properties:
        open: *open
        list: {type: array, items: *open}
        map: {type: object, additionalProperties: *open}
        typed: {type: object, x-kubernetes-embedded-resource: true, properties: {spec: {type: string}}}
        defaulted:
          type: object
          x-kubernetes-embedded-resource: true
          properties:
            apiVersion: {type: string, default: v1}
            kind: {type: string, default: Pod}
            metadata: {type: object, default: {name: a, extra: 1}}
cases:
  a resource is kept whole:
    - {post: $widgets, body: {open: {apiVersion: v1, kind: Pod, metadata: {name: A_b, namespace: c, labels: {d: e}}, spec: {f: 1}}}, omit: *content}
  a resource keeps its envelope without a schema for it:
    - {post: $widgets, body: {typed: {apiVersion: v1, kind: Pod, metadata: {name: a}, spec: b, extra: 1}}, omit: *content}
  a resource needs an apiVersion and a kind: [{post: $widgets, body: {open: {}}}]
  neither is empty: [{post: $widgets, body: {open: {apiVersion: "", kind: ""}}}]
  both have a form: [{post: $widgets, body: {open: {apiVersion: a/b/c, kind: not a kind}}}]
  both are strings: [{post: $widgets, body: {open: {apiVersion: v1, kind: 1}}}]
  metadata must be readable: [{post: $widgets, body: {open: {apiVersion: v1, kind: Pod, metadata: {labels: [a]}}}}]
  unreadable metadata refuses a patch: [{post: $widgets, quiet: true}, {merge: $widgets/a, body: {open: {apiVersion: v1, kind: Pod, metadata: 1}}}]
  metadata is validated:
    - {post: $widgets, body: {open: {apiVersion: v1, kind: Pod, metadata: {name: a/b, namespace: C, generation: -1, labels: {"d e": f}, finalizers: ["g h"]}}}}
  a generated name is a path segment: [{post: $widgets, body: {open: {apiVersion: v1, kind: Pod, metadata: {generateName: "a%"}}}}]
  empty metadata fields are dropped:
    - {post: $widgets, body: {open: {apiVersion: v1, kind: Pod, metadata: {name: "", labels: {}, creationTimestamp: null}}}, omit: *content}
  null metadata becomes empty: [{post: $widgets, body: {open: {apiVersion: v1, kind: Pod, metadata: null}}, omit: *content}]
  unknown metadata is dropped with a warning:
    - {post: $widgets, body: {list: [&stray {apiVersion: v1, kind: Pod, metadata: {extra: 1}}], map: {a: *stray}}, omit: *content}
  Strict refuses unknown metadata: [{post: "$widgets?fieldValidation=Strict", body: {open: *stray}}]
  resources in lists and maps are checked: [{post: $widgets, body: {list: [{kind: Pod}], map: {a: {apiVersion: v1}}}}]
  an envelope can be defaulted: [{post: $widgets, body: {defaulted: {}}, omit: *content}]
  unknown metadata of nested resources is listed in the order of its paths:
    - define:
        kind: Gadget
        schema:
          type: object
          properties:
            outer:
              type: object
              x-kubernetes-embedded-resource: true
              properties: {inner: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}}
      quiet: true
    - post: $gadgets
      body: {outer: {apiVersion: v1, kind: A, metadata: {extra: 1}, inner: {apiVersion: v1, kind: B, metadata: {extra: 1}}}}
  what was stored before it became a resource loses its malformed fields:
    - {define: {kind: Gizmo}, quiet: true}
    - {post: $gizmos, body: {spec: {kind: {a: 1}, apiVersion: v1, metadata: {name: a, labels: 7}}}, quiet: true}
    - define:
        kind: Gizmo
        schema:
          type: object
          properties: {spec: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}}
      quiet: true
    - {get: $gizmos/a, until: {spec: {kind: null}}, pick: [.spec]}
