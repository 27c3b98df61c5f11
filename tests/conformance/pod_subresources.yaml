# Binding, eviction, resizing and ephemeral containers.
shared:
  - &app {name: app, image: "app:1", resources: {requests: {cpu: 100m}, limits: {cpu: "1"}}}
  - &pod {metadata: {labels: {app: web}}, spec: {containers: [*app]}}
  - &binding {apiVersion: v1, kind: Binding, metadata: {name: a, annotations: {by: test}}, target: {kind: Node, name: one}}
  - &eviction {apiVersion: policy/v1, kind: Eviction, metadata: {name: a}}
  - &ready {status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}
  - &budget {spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}}
cases:
  a pod is bound once:
    - {post: $pods, body: *pod, quiet: true}
    - {post: "$pods/a/binding?dryRun=All", body: *binding}
    - {post: $pods/a/binding, body: *binding}
    - {get: $pods/a}
    - {post: $pods/a/binding, body: *binding}
  the collection of bindings binds too:
    - {post: $pods, body: *pod, quiet: true}
    - {post: $bindings, body: *binding}
    - {get: $pods/a, pick: [.spec.nodeName]}
  a missing or gated pod is not bound:
    - {post: $pods/a/binding, body: *binding}
    - {post: $pods, body: {spec: {containers: [*app], schedulingGates: [{name: example.com/wait}]}}, quiet: true}
    - {post: $pods/a/binding, body: *binding}
  a pod without a budget is evicted:
    - {post: $pods, body: {spec: {containers: [*app], nodeName: one}}, quiet: true}
    - {post: $pods/a/eviction, body: {<<: *eviction, deleteOptions: {dryRun: [All]}}}
    - {get: $pods/a, pick: [.metadata.deletionGracePeriodSeconds]}
    - {post: $pods/a/eviction, body: {<<: *eviction, deleteOptions: {gracePeriodSeconds: 7}}}
    - {get: $pods/a, pick: [.metadata.deletionGracePeriodSeconds, .status.conditions]}
  a pod that has not started is evicted whatever its budget says:
    - {post: $poddisruptionbudgets, body: *budget, quiet: true}
    - {post: $pods, body: *pod, quiet: true}
    - {post: $pods/a/eviction, body: *eviction}
    - {get: $pods/a}
  a budget refuses, and is then spent:
    - {post: $poddisruptionbudgets, body: *budget, quiet: true}
    - {post: $pods, body: *pod, quiet: true}
    - {merge: $pods/a/status, body: *ready, quiet: true}
    - {post: $pods/a/eviction, body: *eviction}
    - {merge: $poddisruptionbudgets/a/status, body: {status: {observedGeneration: 1, currentHealthy: 1, desiredHealthy: 1}}, quiet: true}
    - {post: $pods/a/eviction, body: *eviction}
    - {merge: $poddisruptionbudgets/a/status, body: {status: {currentHealthy: 2, disruptionsAllowed: 1}}, quiet: true}
    - {post: $pods/a/eviction, body: *eviction}
    - {get: $poddisruptionbudgets/a, pick: [.status]}
  an unready pod may go while the others are healthy:
    - {post: $poddisruptionbudgets, body: *budget, quiet: true}
    - {merge: $poddisruptionbudgets/a/status, body: {status: {observedGeneration: 1, currentHealthy: 1, desiredHealthy: 1}}, quiet: true}
    - {post: $pods, body: *pod, quiet: true}
    - {merge: $pods/a/status, body: {status: {phase: Running}}, quiet: true}
    - {post: $pods/a/eviction, body: *eviction}
  two budgets on one pod:
    - {post: $poddisruptionbudgets, body: *budget, quiet: true}
    - {post: $poddisruptionbudgets, body: {metadata: {name: b}, spec: {minAvailable: 1, selector: {}}}, quiet: true}
    - {post: $pods, body: *pod, quiet: true}
    - {merge: $pods/a/status, body: *ready, quiet: true}
    - {post: $pods/a/eviction, body: *eviction}
  a resize changes resources and nothing else:
    - {post: $pods, body: *pod, quiet: true}
    - {strategic: $pods/a/resize, body: {spec: {containers: [{name: app, image: other, resources: {limits: {cpu: "2"}}}]}}, pick: [.spec.containers, .metadata.generation]}
    - {strategic: $pods/a/resize, body: {spec: {containers: [{name: app, resources: {limits: {cpu: null}}}]}}}
  ephemeral containers are only ever added:
    - {post: $pods, body: *pod, quiet: true}
    - {strategic: $pods/a/ephemeralcontainers, body: {spec: {ephemeralContainers: [{name: debug, image: "sh:1", targetContainerName: app}]}}, pick: [.spec.ephemeralContainers]}
    - {strategic: $pods/a/ephemeralcontainers, body: {spec: {ephemeralContainers: [{name: app, image: "sh:1", ports: [{containerPort: 1}]}]}}}
    - {merge: $pods/a/ephemeralcontainers, body: {spec: {ephemeralContainers: null}}}
  some pods cannot be resized at all:
    - {post: $pods, body: {spec: {resources: {limits: {cpu: "1"}}, containers: [{name: a, image: a}]}}, quiet: true}
    - {strategic: $pods/a/resize, body: {spec: {containers: [{name: a, resources: {limits: {cpu: 500m}}}]}}}
    - {post: $pods, body: {metadata: {name: b}, spec: {os: {name: windows}, containers: [{name: a, image: a, resources: {requests: {cpu: "1"}}}]}}, quiet: true}
    - {strategic: $pods/b/resize, body: {spec: {containers: [{name: a, resources: {requests: {cpu: "2"}}}]}}}
    - {post: $pods, body: {metadata: {name: c}, spec: {containers: [{name: a, image: a, resources: {requests: {cpu: "1"}}}]}}, quiet: true}
    - {merge: $pods/c/status, body: {status: {containerStatuses: [{name: a, image: a, imageID: a, ready: true, restartCount: 0, state: {running: {}}}]}}, quiet: true}
    - {strategic: $pods/c/resize, body: {spec: {containers: [{name: a, resources: {requests: {cpu: "2"}}}]}}}
