# The rules that every object's metadata follows.
definitions:
  - kind: Widget
shared:
  - &owner {apiVersion: v1, kind: Unknown, name: o, uid: "1"}
cases:
  names that are allowed:
    - {post: $widgets, body: {metadata: {name: 0.a-b.c}}}
    - {post: $widgets, body: {metadata: {name: "${n*253}"}}}
  a name that is too long: [{post: $widgets, body: {metadata: {name: "${n*254}"}}}]
  names with other characters:
    - {post: $widgets, body: {metadata: {name: Upper}}}
    - {post: $widgets, body: {metadata: {name: a_b}}}
    - {post: $widgets, body: {metadata: {name: 名字}}}
    - {post: $widgets, body: {metadata: {name: -a}}}
  names that are no path segment:
    - {post: $widgets, body: {metadata: {name: a/b}}}
    - {post: $widgets, body: {metadata: {name: ..}}}
    - {post: $widgets, body: {metadata: {name: a%b}}}
  labels that are allowed:
    - {post: $widgets, body: {metadata: {labels: {example.com/A_b.c: "", "${k*63}": "${v*63}"}}}}
  label keys:
    - {post: $widgets, body: {metadata: {labels: {"": a}}}}
    - {post: $widgets, body: {metadata: {labels: {a/b/c: a}}}}
    - {post: $widgets, body: {metadata: {labels: {/a: a}}}}
    - {post: $widgets, body: {metadata: {labels: {Example.com/a: a}}}}
    - {post: $widgets, body: {metadata: {labels: {"${k*64}": a}}}}
  label values:
    - {post: $widgets, body: {metadata: {labels: {a: "b c"}}}}
    - {post: $widgets, body: {metadata: {labels: {a: "${v*64}"}}}}
    - {post: $widgets, body: {metadata: {labels: {a: "${-*64}"}}}}
  a null label: [{post: $widgets, body: {metadata: {labels: {a: null}}}}]
  annotation keys may have capitals: [{post: $widgets, body: {metadata: {annotations: {Example.com/A: "any text: 中\n"}}}}]
  an invalid annotation key: [{post: $widgets, body: {metadata: {annotations: {"a b": c}}}}]
  annotations at and over their limit:
    - {post: $widgets, body: {metadata: {annotations: {a: "${x*262143}"}}}}
    - {post: $widgets, body: {metadata: {name: b, annotations: {a: "${x*262144}"}}}}
  empty maps and lists are dropped:
    - {post: $widgets, body: {metadata: {labels: {}, annotations: null, finalizers: [], ownerReferences: [], generateName: "", name: a}}}
  mistyped metadata:
    - {post: $widgets, body: {metadata: {labels: {a: 1}}}}
    - {post: $widgets, body: {metadata: {finalizers: one}}}
    - {post: $widgets, body: {metadata: {name: 5}}}
    - {post: $widgets, body: {metadata: {creationTimestamp: yesterday}}}
    - {post: $widgets, body: {metadata: {creationTimestamp: "2001-01-01 00:00Z"}}}
    - {post: $widgets, body: {metadata: text}}
  unknown metadata draws a warning: [{post: $widgets, body: {metadata: {colour: blue, Labels: {a: b}}}}]
  unknown metadata under each fieldValidation:
    - {post: "$widgets?fieldValidation=Strict", body: {metadata: {colour: blue}}}
    - {post: "$widgets?fieldValidation=Ignore", body: {metadata: {colour: blue}}}
  an invalid finalizer: [{post: $widgets, body: {metadata: {finalizers: ["a b"]}}}]
  a finalizer without a domain: [{post: $widgets, body: {metadata: {finalizers: [mine]}}}]
  a repeated finalizer: [{post: $widgets, body: {metadata: {finalizers: [example.com/x, example.com/x]}}}]
  finalizers that contradict each other: [{post: $widgets, body: {metadata: {finalizers: [orphan, foregroundDeletion]}}}]
  an owner of an unknown kind is stored:
    - {post: $widgets, body: {metadata: {ownerReferences: [{<<: *owner, controller: true, blockOwnerDeletion: false}]}}}
  an empty owner: [{post: $widgets, body: {metadata: {ownerReferences: [{}]}}}]
  an owner with a malformed apiVersion: [{post: $widgets, body: {metadata: {ownerReferences: [{<<: *owner, apiVersion: a/b/c}]}}}]
  an event cannot own: [{post: $widgets, body: {metadata: {ownerReferences: [{<<: *owner, kind: Event}]}}}]
  two controllers:
    - {post: $widgets, body: {metadata: {ownerReferences: [{<<: *owner, controller: true}, {<<: *owner, uid: "2", controller: true}]}}}
  a repeated owner is dropped with a warning: [{post: $widgets, body: {metadata: {ownerReferences: [*owner, *owner]}}}]
  a negative generation: [{post: $widgets, body: {metadata: {generation: -1}}}]
  every fault is reported at once:
    - {post: $widgets, body: {metadata: {name: A, labels: {"a b": "c d"}, annotations: {"": x}, finalizers: [/]}}}
