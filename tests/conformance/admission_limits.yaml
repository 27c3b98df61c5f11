# LimitRange, and priority and runtime classes. Kubernetes reads them from caches, so each case waits for them.
shared:
  - &app {name: app, image: "app:1"}
  - &pod {spec: {containers: [*app]}}
cases:
  a limit range fills in its own defaults and those of containers:
    - {post: $limitranges, body: {spec: {limits: [{type: Container, max: {cpu: "2"}, min: {memory: 1Mi}, defaultRequest: {cpu: 100m}}]}}}
    - {post: $pods, body: {spec: {containers: [*app], initContainers: [{name: first, image: "a:1", resources: {requests: {cpu: "1"}}}]}}}
  a limit range must be in order:
    - {post: $limitranges, body: {spec: {limits: [{type: Container, max: {cpu: "1"}, min: {cpu: "2"}, maxLimitRequestRatio: {cpu: 500m}}, {type: Pod, default: {cpu: "1"}}]}}}
  the bounds on containers and pods:
    - post: $limitranges
      body: {spec: {limits: [{type: Container, min: {cpu: 100m}, max: {cpu: "2"}, maxLimitRequestRatio: {cpu: "4"}}, {type: Pod, max: {memory: 1Gi}}]}}
      quiet: true
    - {post: $pods, body: {spec: {containers: [{<<: *app, resources: {requests: {cpu: 50m}, limits: {cpu: "3"}}}]}}}
    - {post: $pods, body: {spec: {containers: [{<<: *app, resources: &half {limits: {memory: 600Mi}}}, {name: b, image: "b:1", resources: *half}]}}}
    - {post: $pods, body: {spec: {containers: [{<<: *app, resources: {requests: {cpu: "1"}, limits: {memory: 1Gi}}}]}}, quiet: true}
    - {strategic: $pods/a/resize, body: {spec: {containers: [{name: app, resources: {limits: {cpu: "3"}}}]}}}
  the bounds on claims:
    - {post: $limitranges, body: {spec: {limits: [{type: PersistentVolumeClaim, min: {storage: 1Gi}, max: {storage: 2Gi}}]}}, quiet: true}
    - {post: $persistentvolumeclaims, body: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}}
    - {post: $persistentvolumeclaims, body: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 3Gi}}}}}
  a pod gets the priority of its class:
    - {post: $pods, body: {spec: {containers: [*app], priorityClassName: $id}}}
    - {post: $priorityclasses, body: {value: 7, preemptionPolicy: Never}, quiet: true}
    - {post: $pods, body: {spec: {containers: [*app], priorityClassName: $id}}, until: 201, pick: [.spec.priority, .spec.preemptionPolicy]}
    - {post: $pods, body: {metadata: {generateName: b-}, spec: {containers: [*app], priorityClassName: $id, priority: 8}}}
    - {post: $pods, body: {metadata: {name: c}, spec: {containers: [*app], priorityClassName: system-node-critical}}, pick: [.spec.priority]}
  a pod gets the overhead and the placement of its runtime class:
    - {post: $pods, body: {spec: {containers: [*app], runtimeClassName: $id}}}
    - {post: $pods, body: {spec: {containers: [*app], overhead: {cpu: "1"}}}}
    - post: $runtimeclasses
      body: {handler: runsc, overhead: {podFixed: {cpu: 100m}}, scheduling: {nodeSelector: {sandbox: "yes"}, tolerations: [{key: sandbox, operator: Exists}]}}
      quiet: true
    - {post: $pods, body: {spec: {containers: [*app], runtimeClassName: $id}}, until: 201, pick: [.spec.overhead, .spec.nodeSelector, .spec.tolerations]}
    - {post: $pods, body: {spec: {containers: [*app], runtimeClassName: $id, nodeSelector: {sandbox: "no"}}}}
    - {post: $pods, body: {spec: {containers: [*app], runtimeClassName: $id, overhead: {cpu: "1"}}}}
