# Token requests, self reviews and the default roles, as an administrator sees them.
shared:
  - &account {post: $serviceaccounts, body: {}, quiet: true}
  - &token {post: $serviceaccounts/a/token, exact: true}
  - &terms [.kind, .apiVersion, .metadata.name, .metadata.uid, .spec.expirationSeconds, .spec.boundObjectRef]
  - &role [.metadata.labels, .aggregationRule]
cases:
  a token lasts an hour unless the request says otherwise:
    - *account
    - {<<: *token, body: {}, pick: *terms}
    - {<<: *token, body: {spec: {expirationSeconds: 600, audiences: [vault]}}, pick: [.spec]}
    - {<<: *token, body: {spec: {expirationSeconds: 599}}}
    - {<<: *token, body: {spec: {expirationSeconds: 4294967297}}}
    - {<<: *token, body: {spec: {expirationSeconds: soon}}}
  a token is for the account in the URL:
    - {<<: *token, body: {}}
    - *account
    - {<<: *token, body: {metadata: {name: other}}}
    - {<<: *token, body: {metadata: {namespace: other}}}
    - {<<: *token, body: {metadata: {uid: other}}}
  a token may be bound to an object:
    - *account
    - {<<: *token, body: {spec: {boundObjectRef: {apiVersion: v1, kind: Secret, name: a}}}}
    - {post: $secrets, body: {}, quiet: true}
    - {<<: *token, body: {spec: {boundObjectRef: {apiVersion: v1, kind: Secret, name: a}}}, pick: *terms}
    - {<<: *token, body: {spec: {boundObjectRef: {apiVersion: v1, kind: Secret, name: a, uid: other}}}}
    - {<<: *token, body: {spec: {boundObjectRef: {apiVersion: v1, kind: ConfigMap, name: a}}}}
    - {post: $pods, body: {spec: {containers: [{name: c, image: i}]}}, quiet: true}
    - {<<: *token, body: {spec: {boundObjectRef: {apiVersion: v1, kind: Pod, name: a}}}}
  discovery lists tokens and self reviews:
    - {get: /api/v1, pick: ['.resources[?(@.name=="serviceaccounts/token")]']}
    - {get: /apis/authentication.k8s.io/v1, pick: ['.resources[?(@.name=="selfsubjectreviews")]']}
    - {get: /apis/authorization.k8s.io/v1, pick: ['.resources[?(@.name=="selfsubjectrulesreviews")]']}
  a review must ask one thing:
    - {post: /apis/authorization.k8s.io/v1/selfsubjectaccessreviews, body: {}}
    - post: /apis/authorization.k8s.io/v1/selfsubjectaccessreviews
      body: {spec: {resourceAttributes: {verb: get}, nonResourceAttributes: {verb: get}}}
    - {post: /apis/authorization.k8s.io/v1/selfsubjectrulesreviews, body: {}}
  the default roles gather others by label:
    - {get: $clusterroles/cluster-admin, pick: [.metadata.labels, .rules]}
    - {get: $clusterroles/admin, pick: *role}
    - {get: $clusterroles/edit, pick: *role}
    - {get: $clusterroles/view, pick: *role}
