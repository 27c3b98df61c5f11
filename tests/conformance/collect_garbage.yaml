# Garbage collection by owner references. A pause before a delete lets the reference's collector, which
# learns of objects by watching, see them first.
controllers: true
definitions:
  - kind: Widget
  - {kind: Planet, scope: Cluster}
shared:
  - &ownedByA {apiVersion: $group/v1, kind: Widget, name: a, uid: "${a.metadata.uid}"}
  - &ownedByB {apiVersion: $group/v1, kind: Widget, name: b, uid: "${b.metadata.uid}"}
  - &blocksA {<<: *ownedByA, blockOwnerDeletion: true}
  - &blocksB {<<: *ownedByB, blockOwnerDeletion: true}
  - &a {post: $widgets, as: a, quiet: true}
  - &b {post: $widgets, body: {metadata: {name: b}}, as: b, quiet: true}
  - &child {post: $widgets, body: {metadata: {name: child, ownerReferences: [*ownedByA]}}, quiet: true}
  - &shared {post: $widgets, body: {metadata: {name: child, ownerReferences: [*blocksA, *blocksB]}}, quiet: true}
  - &heldBlocker {post: $widgets, body: {metadata: {name: child, finalizers: [example.com/x], ownerReferences: [*blocksA]}}, quiet: true}
  - &settle {pause: 2}
  - &foreground {delete: $widgets/a, body: {propagationPolicy: Foreground}}
  - &orphan {delete: $widgets/a, body: {propagationPolicy: Orphan}}
  - &ownerGone {get: $widgets/a, until: 404}
  - &childGone {get: $widgets/child, until: 404}
  - &childDeleting {get: $widgets/child, until: {metadata: {deletionGracePeriodSeconds: 0}}}
cases:
  the default is background: [*a, *child, delete: $widgets/a, *childGone]
  a living owner keeps its dependents: [*a, *child, *settle, get: $widgets/child]
  background follows a chain across kinds:
    - *a
    - {post: $configmaps, body: {metadata: {ownerReferences: [*ownedByA]}}, as: map, quiet: true}
    - post: $widgets
      body: {metadata: {name: child, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: a, uid: "${map.metadata.uid}"}]}}
      quiet: true
    - {delete: $widgets/a, body: {propagationPolicy: Background}}
    - *childGone
    - get: $configmaps/a
  an owner that never existed:
    - {post: $widgets, body: {metadata: {name: child, ownerReferences: [{<<: *ownedByA, uid: $id}]}}, quiet: true}
    - *childGone
  an owner with the same name and another uid:
    - *a
    - {post: $widgets, body: {metadata: {name: child, ownerReferences: [{<<: *ownedByA, uid: $id}]}}, quiet: true}
    - *childGone
    - {get: $widgets/a, quiet: true}
  an owner of a kind that is not served keeps its dependents:
    - {post: $widgets, body: {metadata: {ownerReferences: [{apiVersion: $own/v1, kind: Unknown, name: a, uid: $id}]}}, quiet: true}
    - *settle
    - get: $widgets/a
  orphaning goes by uid, whatever version a reference names:
    - *a
    - {post: $widgets, body: {metadata: {name: child, ownerReferences: [{<<: *ownedByA, apiVersion: $group/v0}]}}, quiet: true}
    - *settle
    - *orphan
    - *ownerGone
    - get: $widgets/child
  a reference added later counts:
    - *a
    - {post: $widgets, body: {metadata: {name: child}}, quiet: true}
    - {merge: $widgets/child, body: {metadata: {ownerReferences: [*ownedByA]}}, quiet: true}
    - {delete: $widgets/a, quiet: true}
    - *childGone
  a reference removed in time does not:
    - *a
    - *child
    - {merge: $widgets/child, body: {metadata: {ownerReferences: null}}, quiet: true}
    - {delete: $widgets/a, quiet: true}
    - *settle
    - get: $widgets/child
  an owner held by a finalizer keeps its dependents:
    - {post: $widgets, body: {metadata: {finalizers: [example.com/x]}}, as: a, quiet: true}
    - *child
    - {delete: $widgets/a, quiet: true}
    - *settle
    - get: $widgets/child
    - {merge: $widgets/a, body: {metadata: {finalizers: null}}, quiet: true}
    - *childGone
  a dependent's finalizer is respected:
    - *a
    - *heldBlocker
    - delete: $widgets/a
    - *childDeleting
  a dry run collects nothing: [*a, *child, delete: "$widgets/a?dryRun=All&propagationPolicy=Foreground", *settle, get: $widgets/child]
  deleting a collection collects too:
    - *a
    - *child
    - {delete: "$widgets?fieldSelector=metadata.name=a", quiet: true}
    - *childGone
  a cluster-scoped owner of a namespaced object:
    - {post: $planets, as: planet, quiet: true}
    - post: $widgets
      body: {metadata: {name: child, ownerReferences: [{apiVersion: $group/v1, kind: Planet, name: $id, uid: "${planet.metadata.uid}"}]}}
      quiet: true
    - *settle
    - {get: $widgets/child, quiet: true}
    - delete: $planets/$id
    - *childGone
  a namespaced owner of a cluster-scoped object is never resolved:
    - *a
    - {post: $planets, body: {metadata: {ownerReferences: [*ownedByA]}}, quiet: true}
    - delete: $widgets/a
    - *settle
    - get: $planets/$id
  an owner in another namespace counts as absent:
    - *a
    - *settle
    - post: /apis/$group/v1/namespaces/default/widgets
      body: {apiVersion: $group/v1, kind: Widget, metadata: {name: $id, ownerReferences: [*ownedByA]}}
      quiet: true
    - {get: /apis/$group/v1/namespaces/default/widgets/$id, until: 404}
  a dependent outlives all but its last owner:
    - *a
    - *b
    - *shared
    - delete: $widgets/a
    - {get: $widgets/child, until: {metadata: {ownerReferences: {only: [name: b]}}}}
    - delete: $widgets/b
    - *childGone
  orphans lose their reference: [*a, *child, *settle, *orphan, *ownerGone, get: $widgets/child]
  orphans keep their other owners: [*a, *b, *shared, *settle, *orphan, *ownerGone, get: $widgets/child]
  the older way to ask for orphans:
    - *a
    - *child
    - *settle
    - {delete: $widgets/a, body: {orphanDependents: true}}
    - *ownerGone
    - get: $widgets/child
  the orphan finalizer asks for orphans:
    - {post: $widgets, body: {metadata: {finalizers: [orphan]}}, as: a, quiet: true}
    - *child
    - *settle
    - delete: $widgets/a
    - *ownerGone
    - get: $widgets/child
  a policy overrides the orphan finalizer:
    - {post: $widgets, body: {metadata: {finalizers: [orphan]}}, as: a, quiet: true}
    - *child
    - delete: $widgets/a?propagationPolicy=Background
    - *childGone
  foreground with no dependents: [*a, *foreground, *ownerGone]
  foreground waits for a blocking dependent:
    - *a
    - *heldBlocker
    - *settle
    - *foreground
    - *childDeleting
    - *settle
    - get: $widgets/a
    - {merge: $widgets/child, body: {metadata: {finalizers: null}}, quiet: true}
    - *ownerGone
  foreground does not wait for other dependents:
    - *a
    - {post: $widgets, body: {metadata: {name: child, finalizers: [example.com/x], ownerReferences: [*ownedByA]}}, quiet: true}
    - *settle
    - *foreground
    - *ownerGone
    - *childDeleting
  a dependent that stops blocking lets the owner go:
    - *a
    - *heldBlocker
    - *settle
    - *foreground
    - *childDeleting
    - {merge: $widgets/child, body: {metadata: {ownerReferences: [*ownedByA]}}, quiet: true}
    - *ownerGone
  foreground waits down a chain:
    - *a
    - {post: $widgets, body: {metadata: {name: b, ownerReferences: [*blocksA]}}, as: b, quiet: true}
    - {post: $widgets, body: {metadata: {name: child, finalizers: [example.com/x], ownerReferences: [*blocksB]}}, quiet: true}
    - *settle
    - *foreground
    - *childDeleting
    - get: $widgets/b
    - get: $widgets/a
    - {merge: $widgets/child, body: {metadata: {finalizers: null}}, quiet: true}
    - *ownerGone
    - get: $widgets
  foreground spares a dependent with a living owner: [*a, *b, *shared, *settle, *foreground, *ownerGone, get: $widgets/child]
  foreground leaves the owner's other finalizers:
    - {post: $widgets, body: {metadata: {finalizers: [example.com/x]}}, as: a, quiet: true}
    - *child
    - *settle
    - *foreground
    - *childGone
    - {get: $widgets/a, until: {metadata: {finalizers: {only: [example.com/x]}}}}
  a cycle is kept while nobody deletes it, and goes in the background:
    - *a
    - {post: $widgets, body: {metadata: {name: b, ownerReferences: [*blocksA]}}, as: b, quiet: true}
    - {merge: $widgets/a, body: {metadata: {ownerReferences: [*blocksB]}}, quiet: true}
    - *settle
    - get: $widgets
    - delete: $widgets/a
    - {get: $widgets, until: {items: []}}
  a cycle does not block foreground deletion:
    - *a
    - {post: $widgets, body: {metadata: {name: b, ownerReferences: [*blocksA]}}, as: b, quiet: true}
    - {post: $widgets, body: {metadata: {name: c, ownerReferences: [*blocksB]}}, as: c, quiet: true}
    - {merge: $widgets/a, body: {metadata: {ownerReferences: [{<<: *blocksA, name: c, uid: "${c.metadata.uid}"}]}}, quiet: true}
    - *settle
    - *foreground
    - {get: $widgets, until: {items: []}}
