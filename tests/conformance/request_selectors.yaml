# Label and field selectors on lists.
definitions:
  - kind: Widget
  - {kind: Planet, scope: Cluster}
  - kind: Shirt
    schema:
      type: object
      properties:
        spec:
          type: object
          properties: {colour: {type: string}, size: {type: integer}, clean: {type: boolean}, brand: {type: string}}
    version: {selectableFields: [jsonPath: .spec.colour, jsonPath: .spec.size, jsonPath: .spec.clean]}
shared:
  - &a {post: $widgets, body: {metadata: {name: a, labels: {tier: web, rank: "1"}}}, quiet: true}
  - &b {post: $widgets, body: {metadata: {name: b, labels: {tier: db, rank: "10", example.com/x: ""}}}, quiet: true}
  - &c {post: $widgets, body: {metadata: {name: c}}, quiet: true}
  - &red {post: $shirts, body: {metadata: {name: red}, spec: {colour: red, size: 1, clean: true}}, quiet: true}
  - &odd {post: $shirts, body: {metadata: {name: odd}, spec: {colour: "a,b=c", size: 2, clean: false}}, quiet: true}
  - &bare {post: $shirts, body: {metadata: {name: bare}}, quiet: true}
  - &names {pick: [".items[0].metadata.name", ".items[1].metadata.name", ".items[2].metadata.name"]}
cases:
  label equality:
    - *a
    - *b
    - *c
    - {<<: *names, get: "$widgets?labelSelector=tier=web"}
    - {<<: *names, get: "$widgets?labelSelector=tier==db"}
    - {<<: *names, get: "$widgets?labelSelector=tier=none"}
  label inequality matches objects without the label:
    - *a
    - *b
    - *c
    - {<<: *names, get: "$widgets?labelSelector=tier!=web"}
  label sets:
    - *a
    - *b
    - *c
    - {<<: *names, get: "$widgets?labelSelector=tier+in+(web,db)"}
    - {<<: *names, get: "$widgets?labelSelector=tier+notin+(web)"}
    - {<<: *names, get: "$widgets?labelSelector=tier+in(db)"}
  label existence:
    - *a
    - *b
    - *c
    - {<<: *names, get: "$widgets?labelSelector=tier"}
    - {<<: *names, get: "$widgets?labelSelector=!tier"}
    - {<<: *names, get: "$widgets?labelSelector=example.com/x"}
  empty label values:
    - *a
    - *b
    - *c
    - {<<: *names, get: "$widgets?labelSelector=example.com/x="}
    - {<<: *names, get: "$widgets?labelSelector=example.com/x+in+()"}
    - {<<: *names, get: "$widgets?labelSelector=tier+in+(web,)"}
    - {<<: *names, get: "$widgets?labelSelector=example.com/x!="}
  label comparisons are numeric:
    - *a
    - *b
    - *c
    - {<<: *names, get: "$widgets?labelSelector=rank>2"}
    - {<<: *names, get: "$widgets?labelSelector=rank<2"}
    - {<<: *names, get: "$widgets?labelSelector=tier>1"}
  every label requirement must hold:
    - *a
    - *b
    - *c
    - {<<: *names, get: "$widgets?labelSelector=tier,rank=1"}
    - {<<: *names, get: "$widgets?labelSelector=tier=web,tier=db"}
  spaces in a label selector:
    - *a
    - *b
    - *c
    - {<<: *names, get: "$widgets?labelSelector=+tier+=+web+,+rank+"}
    - {<<: *names, get: "$widgets?labelSelector="}
    - {<<: *names, get: "$widgets?labelSelector=+"}
  labels named like operators:
    - *a
    - *b
    - *c
    - {<<: *names, get: "$widgets?labelSelector=in=x"}
    - {<<: *names, get: "$widgets?labelSelector=notin"}
    - {<<: *names, get: "$widgets?labelSelector=tier+in+(in,web)"}
  malformed label selectors:
    - {<<: *names, get: "$widgets?labelSelector=tier+web"}
    - {<<: *names, get: "$widgets?labelSelector=tier=web,"}
    - {<<: *names, get: "$widgets?labelSelector=tier+in+web"}
    - {<<: *names, get: "$widgets?labelSelector=tier+in+(web"}
    - {<<: *names, get: "$widgets?labelSelector=!tier=web"}
    - {<<: *names, get: "$widgets?labelSelector==web"}
  label selectors with invalid parts:
    - {<<: *names, get: "$widgets?labelSelector=a/b/c=d"}
    - {<<: *names, get: "$widgets?labelSelector=tier=-web"}
    - {<<: *names, get: "$widgets?labelSelector=tier=${v*64}"}
    - {<<: *names, get: "$widgets?labelSelector=rank>x"}
  the name field:
    - *a
    - *b
    - *c
    - {<<: *names, get: "$widgets?fieldSelector=metadata.name=b"}
    - {<<: *names, get: "$widgets?fieldSelector=metadata.name==c"}
    - {<<: *names, get: "$widgets?fieldSelector=metadata.name!=b"}
    - {<<: *names, get: "$widgets?fieldSelector=metadata.name=none"}
  the namespace field:
    - *a
    - *b
    - *c
    - {<<: *names, get: "$widgets?fieldSelector=metadata.namespace=$ns"}
    - {<<: *names, get: "$widgets?fieldSelector=metadata.namespace=default"}
    - {<<: *names, get: "$widgets?fieldSelector=metadata.namespace!=$ns"}
  every field requirement must hold:
    - *a
    - *b
    - *c
    - {<<: *names, get: "$widgets?fieldSelector=metadata.name!=a,metadata.name!=b"}
    - {<<: *names, get: "$widgets?fieldSelector=metadata.name=a,metadata.name=b"}
  empty field terms:
    - *a
    - *b
    - *c
    - {<<: *names, get: "$widgets?fieldSelector="}
    - {<<: *names, get: "$widgets?fieldSelector=,metadata.name=a,"}
    - {<<: *names, get: "$widgets?fieldSelector=metadata.name="}
  fields that cannot be selected:
    - {<<: *names, get: "$widgets?fieldSelector=spec.size=1"}
    - {<<: *names, get: "$widgets?fieldSelector=metadata.uid=x"}
    - {<<: *names, get: "$widgets?fieldSelector=metadata.labels.tier=web"}
  malformed field selectors:
    - {<<: *names, get: "$widgets?fieldSelector=metadata.name"}
    - {<<: *names, get: "$widgets?fieldSelector=metadata.name=a=b"}
    - {<<: *names, get: "$widgets?fieldSelector=metadata.name=a%5Cx"}
    - {<<: *names, get: "$widgets?fieldSelector=metadata.name+in+(a)"}
  labels and fields together:
    - *a
    - *b
    - *c
    - {<<: *names, get: "$widgets?fieldSelector=metadata.name!=a&labelSelector=tier"}
  a cluster-scoped kind has no namespace field:
    - {<<: *names, get: "$planets?fieldSelector=metadata.namespace=x"}
  a selectable string:
    - *red
    - *odd
    - *bare
    - {<<: *names, get: "$shirts?fieldSelector=spec.colour=red"}
    - {<<: *names, get: "$shirts?fieldSelector=spec.colour!=red"}
  selectable numbers and booleans:
    - *red
    - *odd
    - *bare
    - {<<: *names, get: "$shirts?fieldSelector=spec.size=2"}
    - {<<: *names, get: "$shirts?fieldSelector=spec.clean=true"}
    - {<<: *names, get: "$shirts?fieldSelector=spec.size=02"}
  a missing selectable field is empty:
    - *red
    - *odd
    - *bare
    - {<<: *names, get: "$shirts?fieldSelector=spec.colour="}
    - {<<: *names, get: "$shirts?fieldSelector=spec.clean!="}
  escapes in a field value:
    - *red
    - *odd
    - *bare
    - {<<: *names, get: "$shirts?fieldSelector=spec.colour=a%5C,b%5C=c"}
  a field that was not declared selectable:
    - *red
    - *odd
    - *bare
    - {<<: *names, get: "$shirts?fieldSelector=spec.brand=x"}
  a selectable field on a watch and on a delete:
    - *red
    - *odd
    - {watch: "$shirts?fieldSelector=spec.colour=red", as: red}
    - {events: red, count: 1}
    - {merge: $shirts/red, body: {spec: {colour: blue}}, quiet: true}
    - {events: red, count: 1}
    - delete: $shirts?fieldSelector=spec.size=2
