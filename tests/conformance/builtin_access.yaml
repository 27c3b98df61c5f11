shared:
  - &table {accept: "application/json;as=Table;g=meta.k8s.io;v=v1"}
  - &rule {apiGroups: [""], resources: [pods], verbs: [get]}
  - &hook {name: check.example.com, clientConfig: {url: "https://hook.invalid/check"}, sideEffects: None, admissionReviewVersions: [v1]}
cases:
  a Role without rules has null ones:
    - {post: $roles, body: {}}
    - {merge: $roles/a, body: {rules: []}, pick: [.rules]}
    - {get: $roles, headers: *table}
    - {delete: $roles/a}
  a Role is created by an update, under any name:
    - {put: "$roles/system:Leader", body: {rules: [*rule]}}
    - {put: "$roles/system:Leader", body: {rules: [*rule, *rule]}}
  a Role's rules are checked:
    - {post: $roles, body: {rules: [{}, {verbs: [get], nonResourceURLs: [/healthz]}]}}
  a ClusterRole may name URLs and aggregate:
    - {post: $clusterroles, body: {rules: [{verbs: [get], nonResourceURLs: [/healthz]}]}}
    - {post: $clusterroles, body: {metadata: {name: $id-y}, aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}}}
    - {get: $clusterroles/$id, headers: *table}
    - {post: $clusterroles, body: {metadata: {name: $id-x}, rules: [{<<: *rule, nonResourceURLs: [/healthz]}], aggregationRule: {}}}
  a RoleBinding's groups are filled in:
    - post: $rolebindings
      body: {roleRef: {kind: Role, name: r}, subjects: [{kind: User, name: u}, {kind: User, name: v}, {kind: Group, name: g}, {kind: ServiceAccount, name: s}]}
    - {get: $rolebindings, headers: *table}
  a binding's role never changes:
    - {put: $rolebindings/a, body: {roleRef: {kind: ClusterRole, name: r}}, quiet: true}
    - {merge: $rolebindings/a, body: {roleRef: {name: other}}}
  a RoleBinding's subjects are checked:
    - {post: $rolebindings, body: {roleRef: {kind: Role, name: r}, subjects: [{kind: Robot}, {kind: ServiceAccount, name: S, apiGroup: x}, {kind: User, name: u, apiGroup: x}]}}
  a ClusterRoleBinding names a ClusterRole and whole accounts:
    - {post: $clusterrolebindings, body: {roleRef: {kind: Role, name: r}, subjects: [{kind: ServiceAccount, name: s}]}}
    - {post: $clusterrolebindings, body: {roleRef: {kind: ClusterRole, name: r}, subjects: [{kind: ServiceAccount, name: s, namespace: x}]}}
    - {get: $clusterrolebindings/$id, headers: *table}

  a validating webhook's defaults:
    - {post: $validatingwebhookconfigurations, body: {webhooks: [*hook]}}
    - {get: $validatingwebhookconfigurations/$id, headers: *table}
    - {delete: $validatingwebhookconfigurations/$id}
  a mutating webhook's defaults:
    - post: $mutatingwebhookconfigurations
      body:
        webhooks:
          - <<: *hook
            clientConfig: {service: {namespace: x, name: s}, caBundle: eA==}
            rules: [{operations: [CREATE], apiGroups: [$own], apiVersions: ["*"], resources: [things]}]
    - {get: $mutatingwebhookconfigurations/$id, headers: *table}
    - {delete: $mutatingwebhookconfigurations/$id}
  a configuration's generation follows its webhooks, and its update needs a version:
    - {post: $validatingwebhookconfigurations, body: {}}
    - {strategic: $validatingwebhookconfigurations/$id, body: {webhooks: [*hook]}, pick: [.metadata.generation]}
    - {put: $validatingwebhookconfigurations/$id, body: {}}
    - {delete: $validatingwebhookconfigurations/$id, quiet: true}
  a webhook needs a name, an address, side effects and versions:
    - {post: $validatingwebhookconfigurations, body: {webhooks: [{}]}}
    - {post: $validatingwebhookconfigurations, body: {webhooks: [*hook, *hook, {<<: *hook, name: short}]}}
    - {post: $mutatingwebhookconfigurations, body: {webhooks: [{<<: *hook, sideEffects: Some, timeoutSeconds: 31, failurePolicy: Retry, admissionReviewVersions: [v2]}]}}
  a webhook's address is checked:
    - {post: $validatingwebhookconfigurations, body: {webhooks: [{<<: *hook, clientConfig: {url: "http://u@hook.invalid/?a#b"}}]}}
    - {post: $validatingwebhookconfigurations, body: {webhooks: [{<<: *hook, clientConfig: {service: {port: 0, path: check}}}]}}
  a webhook's rules and conditions are checked:
    - {post: $validatingwebhookconfigurations, body: {webhooks: [{<<: *hook, rules: [{}, {operations: ["*", GET], apiGroups: ["*", a], apiVersions: [v1], resources: [a], scope: Any}]}]}}
    - {post: $validatingwebhookconfigurations, body: {webhooks: [{<<: *hook, matchConditions: [{}, {name: a, expression: "true"}, {name: a, expression: "true"}]}]}}
    - {post: $validatingwebhookconfigurations, body: {webhooks: [{<<: *hook, matchConditions: [{name: a, expression: "object.("}]}]}}
