# What the server does around a merge patch or a JSON patch.
definitions:
  - kind: Widget
shared:
  - &widget {post: $widgets, body: {metadata: {labels: {a: b}}, spec: {size: 1, ports: [80, 443]}}, as: first}
cases:
  a merge patch adds, replaces and removes:
    - *widget
    - {merge: $widgets/a, body: {metadata: {labels: {a: null, c: d}}, spec: {size: null, ports: [8080], tls: {on: true}}}}
  an empty merge patch keeps the version: [*widget, {merge: $widgets/a, body: {}}]
  a merge patch with the current version:
    - *widget
    - {merge: $widgets/a, body: {metadata: {resourceVersion: "${first.metadata.resourceVersion}"}, spec: {size: 2}}}
    - {merge: $widgets/a, body: {metadata: {resourceVersion: "${first.metadata.resourceVersion}"}, spec: {size: 3}}}
  a merge patch that removes the version: [*widget, {merge: $widgets/a, body: {metadata: {resourceVersion: null}, spec: {size: 2}}}]
  a merge patch of the uid: [*widget, {merge: $widgets/a, body: {metadata: {uid: other}}}]
  an apply with another uid: [*widget, {apply: "$widgets/a?fieldManager=test", body: {metadata: {uid: other}}}]
  a merge patch of the name: [*widget, {merge: $widgets/a, body: {metadata: {name: b}}}]
  a merge patch of the namespace: [*widget, {merge: $widgets/a, body: {metadata: {namespace: default}}}]
  a merge patch of the kind:
    - *widget
    - {merge: $widgets/a, body: {kind: Other}}
    - {merge: $widgets/a, body: {kind: null}}
  a merge patch of the apiVersion: [post: $widgets, {merge: $widgets/a, body: {apiVersion: $group/v2}}]
  a merge patch that removes the metadata: [*widget, {merge: $widgets/a, body: {metadata: null}}]
  a merge patch with mistyped metadata: [*widget, {merge: $widgets/a, body: {metadata: {labels: {a: 1}}}}]
  a merge patch with unknown metadata:
    - *widget
    - {merge: $widgets/a, body: {metadata: {colour: blue}}}
    - {merge: "$widgets/a?fieldValidation=Strict", body: {metadata: {colour: blue}}}
  a merge patch that is not JSON: [*widget, {merge: $widgets/a, raw: '{"spec":'}]
  a merge patch that is a list: [*widget, {merge: $widgets/a, body: [1]}]
  a merge patch with no body: [*widget, {merge: $widgets/a, raw: ""}]
  a patch of a missing object:
    - {merge: $widgets/a, body: {spec: {size: 2}}}
    - {jsonpatch: $widgets/a, body: []}
  a JSON patch with each operation:
    - *widget
    - jsonpatch: $widgets/a
      body:
        - {op: test, path: /spec/size, value: 1}
        - {op: add, path: /spec/ports/-, value: 8080}
        - {op: copy, from: /spec/size, path: /spec/copied}
        - {op: move, from: /spec/ports/0, path: /spec/moved}
        - {op: replace, path: /spec/size, value: 2}
        - {op: remove, path: /metadata/labels/a}
  a JSON patch guarded by the version:
    - *widget
    - &guarded
      jsonpatch: $widgets/a
      body:
        - {op: test, path: /metadata/resourceVersion, value: "${first.metadata.resourceVersion}"}
        - {op: add, path: /metadata/finalizers, value: [example.com/x]}
    - *guarded
  a JSON patch is all or nothing:
    - *widget
    - {jsonpatch: $widgets/a, body: [{op: replace, path: /spec/size, value: 2}, {op: remove, path: /spec/nothing}]}
    - get: $widgets/a
  an empty JSON patch keeps the version: [*widget, {jsonpatch: $widgets/a, body: []}]
  a JSON patch that is an object: [*widget, {jsonpatch: $widgets/a, body: {spec: {}}}]
  custom kinds take no strategic merge patch: [*widget, {strategic: $widgets/a, body: {spec: {size: 2}}}]
  plain JSON is no patch type: [*widget, {patch: $widgets/a, body: {spec: {size: 2}}}]
  a patch with no content type: [*widget, {patch: $widgets/a, headers: {content-type: ""}, body: {spec: {size: 2}}}]
  a patch type with a charset:
    - *widget
    - {patch: $widgets/a, headers: {content-type: application/merge-patch+json; charset=utf-8}, body: {spec: {size: 2}}}
  force belongs to apply alone:
    - *widget
    - {merge: "$widgets/a?force=true", body: {}}
    - {merge: "$widgets/a?force=false", body: {}}
  apply needs a manager: [apply: $widgets/a]
  a dry run changes nothing:
    - *widget
    - {merge: "$widgets/a?dryRun=All", body: {spec: {size: 2}}}
    - get: $widgets/a
