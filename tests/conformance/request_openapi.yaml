# What a definition publishes in OpenAPI, after Kubernetes' own CustomResourcePublishOpenAPI conformance tests.
shared:
  - &open {type: object, x-kubernetes-preserve-unknown-fields: true}
  - &sized {type: object, properties: {spec: {type: object, properties: {size: {type: integer, description: How large.}}}}}
  - &v1 {name: v1, served: true, storage: true, schema: {openAPIV3Schema: *sized}}
  - &v2 {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, properties: {spec: *open}}}}
  - &spec {group: $id.example.com}
  - &both {define: {kind: Thing, spec: {<<: *spec, versions: [*v1, *v2]}}, quiet: true}
  - &first {get: /openapi/v3/apis/$id.example.com/v1, until: 200, pick: [.components.schemas.com\.example\.$id\.v1\.Thing]}
  - &second {get: /openapi/v3/apis/$id.example.com/v2, until: 200, pick: [.components.schemas.com\.example\.$id\.v2\.Thing]}
  - &withdrawn {get: /openapi/v2, until: {definitions: {com.example.$id.v2.Thing: null}}, pick: [.swagger]}
cases:
  a kind that keeps every field:
    - {define: {kind: Thing, spec: *spec, schema: *open}, quiet: true}
    - *first
    - {get: /openapi/v2, until: {definitions: {com.example.$id.v1.Thing: {type: object}}}, pick: [.definitions.com\.example\.$id\.v1\.Thing]}
  two kinds in one group and version:
    - {define: {kind: Thing, spec: *spec, schema: *sized}, quiet: true}
    - *first
    - {define: {kind: Other, spec: *spec, schema: *open}, quiet: true}
    - get: /openapi/v3/apis/$id.example.com/v1
      until: {components: {schemas: {com.example.$id.v1.Other: {type: object}}}}
      pick: [.components.schemas.com\.example\.$id\.v1\.Thing.properties.spec, .components.schemas.com\.example\.$id\.v1\.Other]
  each version has its own schema: [*both, *first, *second]
  a changed schema is published:
    - {define: {kind: Thing, spec: *spec, schema: *open}, quiet: true}
    - *first
    - {define: {kind: Thing, spec: *spec, schema: *sized}, quiet: true}
    - {<<: *first, until: {components: {schemas: {com.example.$id.v1.Thing: {properties: {spec: {type: object}}}}}}}
  a renamed version moves:
    - *both
    - *second
    - {define: {kind: Thing, spec: {<<: *spec, versions: [*v1, {<<: *v2, name: v3}]}}, quiet: true}
    - {get: /openapi/v3/apis/$id.example.com/v3, until: 200, pick: [.components.schemas.com\.example\.$id\.v3\.Thing]}
    - *withdrawn
  a version that is no longer served is withdrawn:
    - *both
    - *second
    - {define: {kind: Thing, spec: {<<: *spec, versions: [*v1, {<<: *v2, served: false}]}}, quiet: true}
    - *withdrawn
    - *first
