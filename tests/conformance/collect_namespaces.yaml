# Deleting a namespace. The reference's controller waits five seconds before it begins.
controllers: true
definitions:
  - kind: Widget
shared:
  - &widget {post: $widgets, quiet: true, as: a}
  - &held {post: $widgets, body: {metadata: {finalizers: [example.com/x]}}, quiet: true}
  - &delete {delete: $namespaces/$ns}
  - &gone {get: $namespaces/$ns, until: 404}
  - &waiting {get: $namespaces/$ns, until: {status: {conditions: [{type: NamespaceFinalizersRemaining, status: "True"}]}}}
cases:
  an empty namespace: [*delete, *gone]
  its objects go with it, and those of others stay:
    - *widget
    - {post: $configmaps, quiet: true}
    - {post: $secrets, quiet: true}
    - {post: $namespaces, body: {metadata: {name: $ns-b}}, quiet: true}
    - {post: /api/v1/namespaces/$ns-b/configmaps, body: {metadata: {name: a}}, quiet: true}
    - *delete
    - *gone
    - get: $widgets
    - get: $configmaps/a
    - get: $secrets/a
    - get: /api/v1/namespaces/$ns-b/configmaps/a
  a watcher sees its objects go:
    - *widget
    - {watch: "$widgets?resourceVersion=${a.metadata.resourceVersion}", as: w}
    - *delete
    - {events: w, count: 1}
  an object's finalizer holds it:
    - *held
    - *delete
    - *waiting
    - get: $widgets/a
    - {merge: $widgets/a, body: {metadata: {finalizers: null}}, quiet: true}
    - *gone
  while it terminates nothing is created, and the rest works:
    - *held
    - *delete
    - {<<: *waiting, quiet: true}
    - {post: $widgets, body: {metadata: {name: b}}}
    - post: $configmaps
    - apply: $widgets/c?fieldManager=test
    - {merge: $widgets/a, body: {spec: {size: 2}}, quiet: true}
    - {post: $namespaces, body: {metadata: {name: $ns}}}
  a second delete:
    - *held
    - *delete
    - *waiting
    - *delete
  a finalizer in its metadata holds it after it is empty:
    - {merge: $namespaces/$ns, body: {metadata: {finalizers: [example.com/x]}}}
    - *widget
    - *delete
    - {get: $namespaces/$ns, until: {spec: {finalizers: null}}}
    - get: $widgets/a
    - {merge: $namespaces/$ns, body: {metadata: {finalizers: null}}, quiet: true}
    - *gone
  a finalizer in its spec holds it until it is finalized:
    - {post: $namespaces, body: {spec: {finalizers: [example.com/x]}}}
    - delete: $namespaces/$id
    - {get: $namespaces/$id, until: {spec: {finalizers: {only: [example.com/x]}}}, as: emptied}
    - {put: $namespaces/$id/finalize, from: emptied, body: {spec: {finalizers: []}}}
    - {get: $namespaces/$id, until: 404}
  its name can be used again, and it starts empty:
    - *widget
    - *delete
    - *gone
    - {post: $namespaces, body: {metadata: {name: $ns}}}
    - get: $widgets
  a dry run: [*widget, delete: "$namespaces/$ns?dryRun=All", get: $namespaces/$ns, {get: $widgets/a, quiet: true}]
  another uid: [{delete: $namespaces/$ns, body: {preconditions: {uid: other}}}]
  a missing namespace: [delete: $namespaces/$id]
  the system's namespaces stay: [delete: $namespaces/default, delete: $namespaces/kube-system, delete: $namespaces/kube-public]
  namespaces are not deleted as a collection: [delete: "$namespaces?labelSelector=case=$id"]
  a namespace's pods go before its other objects:
    - {post: $pods, body: {metadata: {finalizers: [example.com/hold]}, spec: {containers: [{name: app, image: "app:1"}]}}, quiet: true}
    - {post: $networkpolicies, quiet: true}
    - {delete: /api/v1/namespaces/$ns, quiet: true}
    - {get: $pods/a, until: {metadata: {deletionGracePeriodSeconds: 0}}, quiet: true}
    - {pause: 2}
    - {get: $networkpolicies/a, quiet: true}
    - {merge: $pods/a, body: {metadata: {finalizers: null}}, quiet: true}
    - {get: $networkpolicies/a, until: 404}
