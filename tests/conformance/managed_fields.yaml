shared:
  - &one $widgets/a?fieldManager=one
  - &two $widgets/a?fieldManager=two
  - &start {post: "$widgets?fieldManager=one", quiet: true, as: first, body: {spec: {size: 1, colour: red}}}
  - &entry {manager: given, operation: Update, apiVersion: $group/v1, fieldsType: FieldsV1, fieldsV1: {"f:spec": {"f:size": {}}}}
definitions:
  - kind: Widget
    schema:
      type: object
      properties:
        spec:
          type: object
          properties:
            size: {type: integer}
            colour: {type: string}
            note: {type: string, nullable: true}
            port: {x-kubernetes-int-or-string: true}
            args: {type: array, items: {type: string}}
            tags: {type: array, x-kubernetes-list-type: set, items: {type: string}}
            env: {type: object, additionalProperties: {type: string}}
            selector: {type: object, x-kubernetes-map-type: atomic, additionalProperties: {type: string}}
            limits: {type: object, properties: {cpu: {type: integer}, memory: {type: integer}}}
            retry: {type: object, properties: {times: {type: integer}, delay: {type: integer, default: 5}}}
            pools: {type: object, additionalProperties: {type: object, properties: {min: {type: integer}, max: {type: integer}}}}
            ports:
              type: array
              x-kubernetes-list-type: map
              x-kubernetes-list-map-keys: [protocol, port]
              items:
                type: object
                required: [port]
                properties: {port: {type: integer}, protocol: {type: string, default: TCP}, name: {type: string}}
            pairs:
              type: array
              x-kubernetes-list-type: set
              items: {type: object, x-kubernetes-map-type: atomic, properties: {k: {type: string}}}
            extra: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {known: {type: object, properties: {k: {type: string}}}}}
            template: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
cases:
  a creator owns every field and container, defaults included:
    - post: $widgets?fieldManager=one
      body:
        metadata: {labels: {a: x}, finalizers: [a.io/x], ownerReferences: [{apiVersion: a.io/v1, kind: Owner, name: n, uid: u}]}
        spec:
          args: [a]
          tags: [a]
          env: {}
          note: null
          selector: {a: x}
          retry: {}
          pools: {a: {min: 1}}
          ports: [{port: 1}]
          extra: {a: {b: [1]}}
  generateName is owned:
    - {post: "$widgets?fieldManager=one", body: {metadata: {generateName: w-}}}
  an object with nothing to own is never tracked:
    - {post: "$widgets?fieldManager=one"}
    - {merge: *two, body: {spec: {size: 1}}}
  the manager's name defaults to the product in the user agent:
    - {post: $widgets, body: {spec: {size: 1}}, headers: {user-agent: my-operator/v1.2 (linux)}}
    - {merge: $widgets/a, body: {spec: {colour: red}}, headers: {user-agent: "${x*200}"}}
    - {merge: $widgets/a, body: {spec: {note: text}}, headers: {user-agent: /1}}
  the manager's name is short and printable:
    - {post: "$widgets?fieldManager=${x*129}"}
    - {post: "$widgets?fieldManager=a%07"}
  an update takes only what it changes:
    - *start
    - {put: *two, from: first, body: {spec: {size: 2, note: text}}}
  a removed field has no owner:
    - *start
    - {jsonpatch: *two, body: [{op: remove, path: /spec/size}]}
    - {jsonpatch: *two, body: [{op: remove, path: /spec}]}
  an update that changes nothing adds no manager:
    - *start
    - {put: *two, from: first}
  an updater's fields add up:
    - *start
    - {merge: *two, body: {spec: {env: {a: x}}}, quiet: true}
    - {merge: *two, body: {spec: {env: {b: x}, size: 2}}}
  reordering a keyed list changes no owner:
    - {post: "$widgets?fieldManager=one", body: {spec: {tags: [a, b], args: [a, b]}}, quiet: true}
    - {merge: *two, body: {spec: {tags: [b, a], args: [b, a]}}}
  changing an item's key makes it another item:
    - {post: "$widgets?fieldManager=one", body: {spec: {ports: [{port: 1, name: x}]}}, quiet: true}
    - {jsonpatch: *two, body: [{op: replace, path: /spec/ports/0/port, value: 2}]}
  emptying a container leaves it to its owner:
    - {post: "$widgets?fieldManager=one", body: {spec: {env: {a: x}, tags: [a], extra: {a: {b: 1}, c: {}}}}, quiet: true}
    - {jsonpatch: *two, body: [{op: replace, path: /spec, value: {env: {}, tags: [], extra: {a: null, c: null}}}]}
  repeated finalizers are owned as one:
    - {post: "$widgets?fieldManager=one", body: {metadata: {finalizers: [a.io/x, a.io/x]}}}
    - {merge: *two, body: {metadata: {finalizers: [a.io/x, a.io/x, a.io/x]}}}
    - {apply: *one, body: {metadata: {finalizers: [a.io/x]}}}
  a set of objects leaves the object untracked:
    - *start
    - {merge: *two, body: {spec: {pairs: [{k: v}]}}}
  leaving managedFields out keeps them:
    - *start
    - {put: *two, from: first, body: {metadata: {managedFields: null}, spec: {size: 2}}}
  an empty list keeps the managedFields of a custom kind:
    - *start
    - {merge: *two, body: {metadata: {managedFields: []}}}
  an empty list clears the managedFields of a built-in kind:
    - {post: "$configmaps?fieldManager=one", body: {data: {a: x}}, quiet: true}
    - {merge: $configmaps/a, body: {metadata: {managedFields: []}}}
  one empty entry clears managedFields for good:
    - *start
    - {merge: *two, body: {metadata: {managedFields: [{}]}, spec: {size: 2}}}
    - {merge: *two, body: {spec: {size: 3}}}
  a client may rewrite managedFields:
    - *start
    - {merge: *two, body: {metadata: {managedFields: [{<<: *entry, time: "2020-01-01T08:00:00+08:00"}]}, spec: {note: text}}}
  a create may bring managedFields, and takes their fields:
    - {post: "$widgets?fieldManager=one", body: {metadata: {managedFields: [*entry]}, spec: {size: 1}}}
    - {post: "$widgets?fieldManager=one", body: {metadata: {name: b, managedFields: [*entry]}, spec: {colour: red}}}
  a client's field sets are respelled:
    - *start
    - merge: *two
      body:
        metadata:
          managedFields:
            - <<: *entry
              fieldsV1: {"f:spec": {"f:size": {".": {}}, "f:ports": {'k:{ "protocol": "TCP", "port": 1 }': {}}, "z:later": {}}}
  of two entries for one manager the later counts:
    - *start
    - {merge: *two, body: {metadata: {managedFields: [*entry, {<<: *entry, fieldsV1: {"f:spec": {"f:colour": {}}}}]}}}
  an entry with no fields is dropped:
    - *start
    - {merge: *two, body: {metadata: {managedFields: [*entry, {<<: *entry, manager: idle, fieldsV1: {}}]}}}
  malformed managedFields are ignored:
    - *start
    - {merge: *two, body: {metadata: {managedFields: [{<<: *entry, operation: Steal}]}}}
    - {merge: *two, body: {metadata: {managedFields: [{<<: *entry, fieldsType: FieldsV2}]}}}
    - {merge: *two, body: {metadata: {managedFields: [{<<: *entry, apiVersion: ""}]}}}
    - {merge: *two, body: {metadata: {managedFields: [{<<: *entry, fieldsV1: {spec: {}}}]}}}
    - {merge: *two, body: {metadata: {managedFields: [{<<: *entry, fieldsV1: {"k:{": {}}}]}}}
  a client's manager name is checked:
    - *start
    - {merge: *two, body: {metadata: {managedFields: [{<<: *entry, manager: "${x*129}"}]}}}
  turning an updater into an applier lets it remove fields:
    - *start
    - jsonpatch: *two
      body: [{op: replace, path: /metadata/managedFields/0/operation, value: Apply}]
      quiet: true
    - {apply: *one, body: {spec: {size: 2}}}
  the oldest of more than ten updaters become ancient-changes:
    - {post: "$widgets?fieldManager=m00", body: {spec: {env: {k0: x}}}, quiet: true}
    - {apply: *one, body: {spec: {size: 1}}, quiet: true}
    - {merge: "$widgets/a?fieldManager=m01", body: {spec: {env: {k01: x}}}, quiet: true}
    - {merge: "$widgets/a?fieldManager=m02", body: {spec: {env: {k02: x}}}, quiet: true}
    - {merge: "$widgets/a?fieldManager=m03", body: {spec: {env: {k03: x}}}, quiet: true}
    - {merge: "$widgets/a?fieldManager=m04", body: {spec: {env: {k04: x}}}, quiet: true}
    - {merge: "$widgets/a?fieldManager=m05", body: {spec: {env: {k05: x}}}, quiet: true}
    - {merge: "$widgets/a?fieldManager=m06", body: {spec: {env: {k06: x}}}, quiet: true}
    - {merge: "$widgets/a?fieldManager=m07", body: {spec: {env: {k07: x}}}, quiet: true}
    - {merge: "$widgets/a?fieldManager=m08", body: {spec: {env: {k08: x}}}, quiet: true}
    - {merge: "$widgets/a?fieldManager=m09", body: {spec: {env: {k09: x}}}, quiet: true}
    - {merge: "$widgets/a?fieldManager=m10", body: {spec: {env: {k10: x}}}}
    - {merge: "$widgets/a?fieldManager=m11", body: {spec: {env: {k11: x}}}}
  a manager's time moves only with its fields:
    - *start
    - merge: *two
      body: {metadata: {managedFields: [{<<: *entry, manager: one, operation: Apply, time: "2020-01-01T00:00:00Z"}]}}
      quiet: true
    - {apply: *one, body: {spec: {size: 1}}}
    - {apply: *one, body: {spec: {size: 1, colour: red}}}
    - {apply: *one, body: {spec: {size: 2, colour: red}}}
  deletion changes no owner:
    - {post: "$widgets?fieldManager=one", body: {metadata: {finalizers: [a.io/x]}}, quiet: true}
    - {delete: $widgets/a}
  a definition's creator and the server own their parts of it:
    - define: {kind: Thing}
  a value of the wrong type in a part that is ignored leaves the object untracked:
    - define:
        kind: Gadget
        version: {subresources: {status: {}}}
        schema: {type: object, properties: {size: {type: integer}, status: {type: object, properties: {ready: {type: boolean}}}}}
      quiet: true
    - {post: $gadgets, body: {size: 1, status: {ready: "yes"}}}
    - {post: $gadgets, body: {metadata: {name: b}, size: 1}}
    - {merge: $gadgets/b/status, body: {size: [1], status: {ready: true}}}
  so does a stored value whose type the schema has since changed:
    - {define: {kind: Gadget, schema: {type: object, properties: {size: {type: integer}, name: {type: string}}}}, quiet: true}
    - {post: $gadgets, body: {size: 1}}
    - {define: {kind: Gadget, schema: {type: object, properties: {size: {type: string}, name: {type: string}}}}, quiet: true}
    - {merge: $gadgets/a, body: {name: a}}
  so do repeated keys, if a manager wrote another version:
    - define:
        kind: Gadget
        spec:
          versions:
            - &tagged
              name: v1
              served: true
              storage: true
              subresources: {status: {}}
              schema: {openAPIV3Schema: {type: object, properties: {tags: {type: array, x-kubernetes-list-type: set, items: {type: string}}}}}
            - {<<: *tagged, name: v2, storage: false}
      quiet: true
    - {post: $gadgets, body: {tags: [a]}, quiet: true}
    - {merge: $gadgets@v1/a/status, body: {tags: [a, b, b]}}
    - {merge: $gadgets@v2/a/status, body: {tags: [a, c, c]}}
