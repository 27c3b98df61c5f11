shared:
  - &table {accept: "application/json;as=Table;g=meta.k8s.io;v=v1"}
  - &names [".items[*].metadata.name"]
  - &pod {apiVersion: v1, kind: Pod, name: p, namespace: $ns, uid: u}
  - &core {involvedObject: *pod, reason: Pulled, message: " image pulled ", type: Normal, source: {component: kubelet, host: n}, count: 2,
           firstTimestamp: "2020-01-01T00:00:00Z", lastTimestamp: "2020-01-01T00:01:00Z"}
  - &newer {apiVersion: events.k8s.io/v1, kind: Event, metadata: {name: a}, regarding: *pod, eventTime: "2020-01-01T00:00:00.000001Z",
            reportingController: example.com/c, reportingInstance: i, action: Pull, reason: Pulled, note: done, type: Warning}
  - &events /apis/events.k8s.io/v1/namespaces/$ns/events
  - &event /apis/events.k8s.io/v1/namespaces/$ns/events/a
cases:
  a minimal Event:
    - {post: $events, body: {involvedObject: {namespace: $ns}}}
    - {get: $events, headers: *table}
    - {delete: $events/a}
  a core Event is read in both groups:
    - {post: $events, body: *core}
    - {get: *event}
    - {get: *events, headers: *table}
  a newer Event is read in both groups:
    - {post: *events, body: *newer}
    - {get: $events}
    - {get: $events, headers: *table}
    - {delete: *event}
    - {get: $events/a}
  the groups share their names:
    - {post: $events, body: *core, quiet: true}
    - {post: *events, body: *newer}
  a repeated core Event is patched:
    - {put: $events/a, body: *core, quiet: true}
    - {strategic: $events/a, body: {count: 3, message: again}}
  a core Event's name may be any path segment:
    - {post: $events, body: {<<: *core, metadata: {name: "system:Node.1"}}, pick: [.metadata.name]}
    - {post: *events, body: {<<: *newer, metadata: {name: "system:Node.2"}}}
  an Event lives in its object's namespace:
    - {post: $events, body: {involvedObject: {kind: Pod, name: p, namespace: other}}}
    - {post: $events, body: {involvedObject: {kind: Node, name: n}}}
  a timed Event says who reports it:
    - {post: $events, body: {involvedObject: *pod, eventTime: "2020-01-01T00:00:00.000000Z", message: "${m*1025}"}}
  the newer group refuses the older fields:
    - {post: *events, body: {<<: *newer, deprecatedCount: 1, deprecatedSource: {host: n}, type: Odd, series: {count: 1}}}
    - {post: *events, body: {<<: *newer, eventTime: null}}
  only a newer Event's series changes:
    - {post: *events, body: *newer, quiet: true}
    - {strategic: *event, body: {series: {count: 2, lastObservedTime: "2020-01-01T00:05:00.000000Z"}}}
    - {merge: *event, body: {note: other, reportingController: example.com/d}}
    - {get: $events, headers: *table, pick: [".rows[*].cells"]}
  Events are selected by their object:
    - {post: $events, body: *core, quiet: true}
    - {post: *events, body: {<<: *newer, metadata: {name: b}, regarding: {<<: *pod, name: q}}, quiet: true}
    - {get: "$events?fieldSelector=involvedObject.name=p,involvedObject.kind=Pod,involvedObject.uid=u,involvedObject.namespace=$ns", pick: *names}
    - {get: "$events?fieldSelector=source=example.com/c", pick: *names}
    - {get: "$events?fieldSelector=type=Normal,reason=Pulled", pick: *names}
    - {get: "$events?fieldSelector=regarding.name=q"}
    - {get: "/apis/events.k8s.io/v1/namespaces/$ns/events?fieldSelector=regarding.name=q,reportingController=example.com/c", pick: *names}
    - {get: "/apis/events.k8s.io/v1/namespaces/$ns/events?fieldSelector=involvedObject.name=q"}
  a watch of one group sees writes to the other:
    - {watch: "/apis/events.k8s.io/v1/namespaces/$ns/events?watch=true&fieldSelector=regarding.name=p", as: newer}
    - {post: $events, body: *core, quiet: true}
    - {events: newer, count: 1}
