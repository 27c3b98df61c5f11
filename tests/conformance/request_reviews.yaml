# Reviews of other users' rights, and the smaller points of a request.
shared:
  - &table {accept: "application/json;as=Table;g=meta.k8s.io;v=v1"}
  - &reviews /apis/authorization.k8s.io/v1/subjectaccessreviews
  - &local /apis/authorization.k8s.io/v1/namespaces/$ns/localsubjectaccessreviews
  - &verdict [/metadata/managedFields, /status/reason]
cases:
  a review follows the bindings of its subject:
    - {post: $roles, body: {rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}, quiet: true}
    - {post: $rolebindings, body: {roleRef: {kind: Role, name: a}, subjects: [{kind: Group, name: ops}, {kind: ServiceAccount, name: app}]}, quiet: true}
    - {post: *reviews, body: {spec: {groups: [ops], resourceAttributes: &get {namespace: $ns, verb: get, resource: pods}}}, until: {status: {allowed: true}}, omit: *verdict}
    - {post: *reviews, body: {spec: {user: "system:serviceaccount:$ns:app", resourceAttributes: *get}}, omit: *verdict}
    - {post: *local, body: {spec: {user: ann, resourceAttributes: *get}}, omit: *verdict}
  the system roles are bound:
    - {post: *reviews, body: {spec: {user: "system:kube-scheduler", resourceAttributes: {verb: create, resource: pods, subresource: binding}}}, omit: *verdict}
    - {post: *reviews, body: {spec: {groups: ["system:unauthenticated"], nonResourceAttributes: {verb: get, path: /healthz}}}, omit: *verdict}
    - {post: *reviews, body: {spec: {groups: ["system:unauthenticated"], nonResourceAttributes: {verb: get, path: /api}}}, omit: *verdict}
    - {get: "$clusterroles/system:controller:job-controller", pick: [.rules]}
  a review needs a subject, and a local one its own namespace:
    - {post: *reviews, body: {spec: {resourceAttributes: {verb: get}}}}
    - {post: *local, body: {spec: {user: ann, resourceAttributes: {namespace: other}}}}
  a review is no table:
    - {post: *reviews, body: {spec: {user: ann, resourceAttributes: {verb: get}}}, headers: *table}
  a token review needs a token:
    - {post: /apis/authentication.k8s.io/v1/tokenreviews, body: {spec: {}}}
    - {post: /apis/authentication.k8s.io/v1/tokenreviews, body: {spec: {token: none}}, omit: [/metadata/managedFields, /status/error]}
  a dry run may create an object that has a version:
    - {post: "$configmaps?dryRun=All", body: {metadata: {resourceVersion: "7"}}}
  a timeout must be a duration:
    - {get: "$configmaps?timeout=foo"}
    - {get: "$configmaps?timeout=5s", quiet: true}
  an error follows the accept header:
    - {get: $configmaps/none, headers: {accept: application/yaml}}
  strict errors come in the order of the document:
    - post: $configmaps?fieldValidation=Strict
      raw: '{"zebra": 1, "metadata": {"name": "a", "odd": 1, "name": "a"}, "data": {"k": "1", "k": "2"}, "apple": 1}'
    - {post: $configmaps?fieldValidation=Strict, raw: "zebra: 1\nmetadata: {name: a, odd: 1}\napple: 1", headers: {content-type: application/yaml}}
  the schemas of built-in kinds name their types and list their enums:
    - get: /openapi/v3/apis/apps/v1
      pick:
        - .components.schemas.io\.k8s\.api\.apps\.v1\.DeploymentSpec.properties.template.allOf
        - .components.schemas.io\.k8s\.api\.apps\.v1\.DeploymentStrategy.properties.type.enum
