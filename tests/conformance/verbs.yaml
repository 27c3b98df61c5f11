definitions:
  - kind: Widget
cases:
  create, watch, update and delete:
    - {watch: $widgets, as: w}
    - {post: $widgets, body: {spec: {size: 1}}, as: first}
    - {put: $widgets/a, from: first, body: {spec: {size: 2}}}
    - {put: $widgets/a, from: first, body: {spec: {size: 3}}}
    - {delete: $widgets/a}
    - {events: w, count: 3}
  own definition:
    - define: {kind: Thing}
    - {post: $things, body: {metadata: {generateName: x-}}}
    - {get: $things, headers: {accept: "application/json;as=Table;g=meta.k8s.io;v=v1"}}
