# Discovery in both forms, OpenAPI, and what happens when a definition comes and goes.
definitions:
  - kind: Widget
    spec: {names: {shortNames: [wd], categories: [all, toys]}}
    version: {subresources: {status: {}, scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}}
  - {kind: Planet, scope: Cluster}
shared:
  - &aggregated {accept: application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList}
  - &open {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
  - &thing {define: {kind: Thing}, quiet: true}
  - &delete {delete: $customresourcedefinitions/things.$own, pick: [.metadata.finalizers, .metadata.deletionTimestamp, .status.conditions]}
  - &gone {get: $customresourcedefinitions/things.$own, until: 404}
  - &versions
    kind: Thing
    spec:
      versions:
        - {name: v1alpha1, served: true, storage: false, schema: *open}
        - {name: other, served: true, storage: false, schema: *open}
        - {name: v1, served: true, storage: true, schema: *open}
        - {name: v10beta1, served: true, storage: false, schema: *open}
        - {name: v2, served: true, storage: false, schema: *open}
        - {name: v3, served: false, storage: false, schema: *open}
  - &rich
    kind: Thing
    spec: {group: $id.example.com}
    version: {selectableFields: [jsonPath: .spec.colour]}
    schema:
      type: object
      description: A thing.
      required: [spec]
      properties:
        spec:
          type: object
          required: [colour, maybe]
          properties:
            colour: {type: string, enum: [red, blue], default: red, description: How it looks., example: red}
            size: {type: integer, minimum: 1, format: int32, anyOf: [maximum: 5, minimum: 10]}
            maybe: {type: object, nullable: true, properties: {a: {type: string}}}
            port: {x-kubernetes-int-or-string: true}
            free: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {a: {type: string}}}
            tags: {type: array, items: {type: string}, x-kubernetes-list-type: set}
            limits: {type: object, additionalProperties: {type: number}}
            inner: {type: object, x-kubernetes-embedded-resource: true, properties: {data: {type: string}}}
cases:
  the core versions: [{get: /api, pick: [.kind, .versions]}]
  a group among the groups:
    - {get: /apis, until: {groups: [name: $group]}, pick: [.kind, .apiVersion, '.groups[?(@.name=="$group")]']}
  a group: [get: /apis/$group, get: /apis/$group/]
  a group's resources:
    - get: /apis/$group/v1
      omit: [/resources/*/storageVersionHash]
      pick: [.kind, .apiVersion, .groupVersion, '.resources[?(@.name=="planets")]', '.resources[?(@.name=="widgets")]']
  a group's subresources:
    - {get: /apis/$group/v1, pick: ['.resources[?(@.name=="widgets/status")]', '.resources[?(@.name=="widgets/scale")]']}
  the definitions' own group:
    - get: /apis/apiextensions.k8s.io
    - {get: /apis/apiextensions.k8s.io/v1, omit: [/resources/*/storageVersionHash]}
  namespaces in the core group:
    - get: /api/v1
      pick: [.kind, .apiVersion, .groupVersion, '.resources[?(@.name=="namespaces")]', '.resources[?(@.name=="namespaces/finalize")]']
  the hash of the version that a kind is stored at:
    - {get: /apis/events.k8s.io/v1, pick: [".resources[0].storageVersionHash"]}
    - {get: /apis/autoscaling/v1, pick: [".resources[0].storageVersionHash"]}
    - {get: /apis/apps/v1, pick: ['.resources[?(@.name=="deployments")]']}
  unknown groups and versions: [get: /apis/$own, get: /apis/$own/v1, get: /apis/$group/v2]
  versions are ordered by maturity:
    - {define: *versions, quiet: true}
    - get: /apis/$own
    - get: /apis/$own/v3
  aggregated discovery of a group:
    - get: /apis
      headers: *aggregated
      until: {items: [{metadata: {name: $group}, versions: [resources: [resource: planets, resource: widgets]]}]}
      pick:
        - .kind
        - .apiVersion
        - .items[?(@.metadata.name=="$group")].versions[0].freshness
        - .items[?(@.metadata.name=="$group")].versions[0].resources[?(@.resource=="widgets")]
        - .items[?(@.metadata.name=="$group")].versions[0].resources[?(@.resource=="planets")]
  aggregated discovery of several versions:
    - {define: *versions, quiet: true}
    - get: /apis
      headers: *aggregated
      until: {items: [{metadata: {name: $own}, versions: [&current {version: v1, freshness: Current}, {<<: *current, version: v2}, {<<: *current, version: other}, {<<: *current, version: v1alpha1}, {<<: *current, version: v10beta1}]}]}
      pick: ['.items[?(@.metadata.name=="$own")]']
  aggregated discovery of the core group:
    - {get: /api, headers: *aggregated, pick: [".items[0].metadata", '.items[0].versions[0].resources[?(@.resource=="namespaces")]']}
  aggregated discovery of a built-in group:
    - {get: /apis, headers: *aggregated, pick: ['.items[?(@.metadata.name=="apps")].versions[0].resources[?(@.resource=="deployments")]']}
  an unknown form of discovery falls back:
    - {get: /apis, headers: {accept: "application/json;g=apidiscovery.k8s.io;v=v9;as=APIGroupDiscoveryList,application/json"}, pick: [.kind]}
  the release: [{get: /version, pick: [.major, .minor]}]
  health: [get: /healthz, get: /livez, get: /readyz]
  a schema in OpenAPI v3:
    - {define: *rich, quiet: true}
    - get: /openapi/v3/apis/$id.example.com/v1
      until: 200
      pick: [.components.schemas.com\.example\.$id\.v1\.Thing, .components.schemas.com\.example\.$id\.v1\.ThingList]
  a schema in OpenAPI v2:
    - {define: *rich, quiet: true}
    - {get: /openapi/v2, until: {definitions: {com.example.$id.v1.Thing: {type: object}}}, pick: [.definitions.com\.example\.$id\.v1\.Thing]}
  deleting a definition deletes its objects:
    - *thing
    - {post: $things, as: a, quiet: true}
    - {watch: "$things?resourceVersion=${a.metadata.resourceVersion}", as: w}
    - *delete
    - *gone
    - events: w
    - {get: $things, until: 404}
    - {get: /apis/$own, until: 404}
  a definition made again starts empty:
    - *thing
    - {post: $things, quiet: true}
    - {<<: *delete, quiet: true}
    - *gone
    - {get: $things, until: 404}
    - *thing
    - get: $things
  an object's finalizer holds the definition:
    - *thing
    - {post: $things, body: {metadata: {finalizers: [example.com/x]}}, quiet: true}
    - *delete
    - {get: $things/a, until: {metadata: {deletionGracePeriodSeconds: 0}}}
    - {get: $customresourcedefinitions/things.$own, pick: [.metadata.finalizers, .status.conditions]}
    - {post: $things, body: {metadata: {name: b}}}
    - {merge: $things/a, body: {metadata: {finalizers: null}}}
    - *gone
  a definition's own finalizer outlasts its objects:
    - {define: {kind: Thing, metadata: {finalizers: [example.com/x]}}, quiet: true}
    - {post: $things, quiet: true}
    - *delete
    - {get: $things/a, until: 404}
    - {get: $customresourcedefinitions/things.$own, until: {status: {conditions: [{type: Terminating, status: "False"}]}}, pick: [.status.conditions]}
    - {merge: $customresourcedefinitions/things.$own, body: {metadata: {finalizers: null}}, quiet: true}
    - *gone
  deleting a definition in a dry run:
    - *thing
    - {post: $things, quiet: true}
    - {<<: *delete, delete: "$customresourcedefinitions/things.$own?dryRun=All"}
    - get: $things/a
  deleting a definition with another uid:
    - *thing
    - {delete: $customresourcedefinitions/things.$own, body: {preconditions: {uid: other}}}
  definitions are listed and deleted by label:
    - {define: {kind: Thing, metadata: {labels: {case: $id}}}, quiet: true}
    - {get: "$customresourcedefinitions?labelSelector=case=$id", pick: [.kind, ".items[0].metadata.name", ".items[0].kind", ".items[1]"]}
    - {delete: "$customresourcedefinitions?labelSelector=case=$id", pick: [.kind, ".items[0].metadata.name"]}
    - *gone
  a table of definitions:
    - *thing
    - {get: "$customresourcedefinitions/things.$own?includeObject=None", headers: {accept: application/json;as=Table;v=v1;g=meta.k8s.io}}
  a watch ends when its definition changes:
    - *thing
    - {watch: $things, as: w}
    - {define: {kind: Thing, spec: {names: {shortNames: [th]}}}, quiet: true}
    - events: w
