# Lists, pages and what resourceVersion means to them.
definitions:
  - kind: Widget
shared:
  - &a {post: $widgets, body: {metadata: {name: a, labels: {tier: web}}}, quiet: true, as: a}
  - &b {post: $widgets, body: {metadata: {name: b}}, quiet: true, as: b}
  - &c {post: $widgets, body: {metadata: {name: c, labels: {tier: web}}}, quiet: true, as: c}
  - &first {get: "$widgets?limit=1", as: page}
cases:
  an empty list: [get: $widgets]
  items come in the order of their names:
    - {post: $widgets, body: {metadata: {name: a.b}}, quiet: true}
    - {post: $widgets, body: {metadata: {name: a0}}, quiet: true}
    - {post: $widgets, body: {metadata: {name: a-b}}, quiet: true}
    - *a
    - get: $widgets
  across namespaces, in the order of their keys:
    - {define: {kind: Thing}, quiet: true}
    - {post: $namespaces, body: {metadata: {name: $ns-b}}, quiet: true}
    - {post: $things, quiet: true}
    - {post: /apis/$own/v1/namespaces/$ns-b/things, body: {apiVersion: $own/v1, kind: Thing, metadata: {name: z}}, quiet: true}
    - get: /apis/$own/v1/things
    - get: $things
    - get: /apis/$own/v1/things?fieldSelector=metadata.namespace=$ns-b
    - {get: "/apis/$own/v1/things?limit=1", as: page}
    - get: /apis/$own/v1/things?limit=1&continue=${page.metadata.continue}
  a list kind of the definition's choosing:
    - {define: {kind: Thing, spec: {names: {listKind: Heap}}}, quiet: true}
    - get: $things
  pages cover the list once:
    - *a
    - *b
    - *c
    - {get: "$widgets?limit=2", as: page}
    - get: $widgets?limit=2&continue=${page.metadata.continue}
  a page that ends with the list: [*a, *b, get: "$widgets?limit=2", get: "$widgets?limit=3"]
  no limit: [*a, *b, get: "$widgets?limit=0", get: "$widgets?limit=-1"]
  a limit that is no number: [get: "$widgets?limit=some"]
  the limit may change between pages: [*a, *b, *c, *first, get: "$widgets?continue=${page.metadata.continue}"]
  later pages show the first page's snapshot:
    - *a
    - *b
    - *c
    - *first
    - {delete: $widgets/b, quiet: true}
    - {merge: $widgets/c, body: {spec: {size: 2}}, quiet: true}
    - {post: $widgets, body: {metadata: {name: bb}}, quiet: true}
    - {get: "$widgets?limit=1&continue=${page.metadata.continue}", as: page}
    - get: $widgets?limit=1&continue=${page.metadata.continue}
  a token can be used twice:
    - *a
    - *b
    - *first
    - get: $widgets?continue=${page.metadata.continue}
    - get: $widgets?continue=${page.metadata.continue}
  a selector hides the remaining count:
    - *a
    - *b
    - *c
    - {get: "$widgets?limit=1&labelSelector=tier", as: page}
    - get: $widgets?limit=1&labelSelector=tier&continue=${page.metadata.continue}
  a full page has a token though nothing later matches:
    - *a
    - *b
    - {get: "$widgets?limit=1&labelSelector=tier", as: page}
    - get: $widgets?limit=1&labelSelector=tier&continue=${page.metadata.continue}
  one name with a limit: [*a, *b, get: "$widgets?limit=1&fieldSelector=metadata.name=a"]
  a token that the server did not make: [get: "$widgets?continue=nonsense", get: "$widgets?continue=e30"]
  a token with a resourceVersion:
    - *a
    - *b
    - *first
    - get: $widgets?continue=${page.metadata.continue}&resourceVersion=${a.metadata.resourceVersion}
    - get: $widgets?continue=${page.metadata.continue}&resourceVersion=0
    - get: $widgets?continue=${page.metadata.continue}&resourceVersion=0&resourceVersionMatch=NotOlderThan
  resourceVersion zero ignores the limit:
    - *a
    - *b
    - {get: "$widgets?resourceVersion=0&limit=1", until: {items: [metadata: {name: b}]}}
  a version alone means not older than:
    - *a
    - *b
    - {get: "$widgets?resourceVersion=${a.metadata.resourceVersion}", until: {items: [metadata: {name: b}]}}
  not older than, spelled out: [*a, get: "$widgets?resourceVersion=${a.metadata.resourceVersion}&resourceVersionMatch=NotOlderThan"]
  an exact version:
    - *a
    - *b
    - {delete: $widgets/a, quiet: true}
    - get: $widgets?resourceVersion=${a.metadata.resourceVersion}&resourceVersionMatch=Exact
    - get: $widgets?resourceVersion=${b.metadata.resourceVersion}&resourceVersionMatch=Exact
  a version with a limit is exact: [*a, *b, get: "$widgets?resourceVersion=${a.metadata.resourceVersion}&limit=5"]
  a list's own version can be read again:
    - *a
    - {get: $widgets, as: list}
    - *b
    - get: $widgets?resourceVersion=${list.metadata.resourceVersion}&resourceVersionMatch=Exact
  a future version: [get: "$widgets?resourceVersion=999999999999999999"]
  a version that is no number: [get: "$widgets?resourceVersion=abc"]
  a match needs a version: [get: "$widgets?resourceVersionMatch=NotOlderThan"]
  zero cannot be exact: [get: "$widgets?resourceVersion=0&resourceVersionMatch=Exact"]
  an unknown match: [get: "$widgets?resourceVersion=1&resourceVersionMatch=Roughly"]
  a list takes no sendInitialEvents: [get: "$widgets?sendInitialEvents=true"]
  watch set to false is a list: [get: "$widgets?watch=false", get: "$widgets?watch=0"]
  a timeout that is no number: [get: "$widgets?timeoutSeconds=soon"]
