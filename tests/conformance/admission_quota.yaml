# ResourceQuota. In Kubernetes a quota holds once its controller has written its status.
controllers: true
shared:
  - &table {accept: "application/json;as=Table;g=meta.k8s.io;v=v1"}
  - &app {name: app, image: "app:1"}
  - &one {containers: [{<<: *app, resources: {requests: {cpu: 600m}, limits: {memory: 1Gi}}}]}
definitions: [{kind: Widget}]
cases:
  processor time and memory:
    - {post: $resourcequotas, body: {spec: {hard: {requests.cpu: "1", limits.memory: 1536Mi, pods: "5"}}}}
    - {get: $resourcequotas/a, until: {status: {used: {pods: "0"}}}, pick: [.status]}
    - {pause: 1}
    - {post: $pods, body: {spec: {containers: [*app, {name: b, image: "b:1"}]}}}
    - {post: $pods, body: {spec: *one}, quiet: true}
    - {post: $pods, body: {metadata: {name: b}, spec: *one}}
    - {post: "$pods?dryRun=All", body: {metadata: {name: b}, spec: *one}}
    - {strategic: $pods/a/resize, body: {spec: {containers: [{name: app, resources: {requests: {cpu: "2"}}}]}}}
    - {get: "$resourcequotas/a?includeObject=None", headers: *table}
    - {merge: $pods/a/status, body: {status: {phase: Succeeded}}, quiet: true}
    - {get: $resourcequotas/a, until: {status: {used: {pods: "0"}}}, pick: [.status]}
  objects that are already there count:
    - {post: $configmaps, quiet: true}
    - {post: $widgets, quiet: true}
    - {post: $resourcequotas, body: {spec: {hard: {configmaps: "1", count/widgets.$group: "1"}}}, quiet: true}
    - {get: $resourcequotas/a, until: {status: {used: {configmaps: "1", count/widgets.$group: "1"}}}, quiet: true}
    - {pause: 1}
    - {post: $configmaps, body: {metadata: {name: b}}}
    - {post: $widgets, body: {metadata: {name: b}}}
    - {merge: $configmaps/a, body: {data: {a: b}}, quiet: true}
    - {delete: $configmaps/a, quiet: true}
    - {post: $configmaps, body: {metadata: {name: b}}, until: 201, quiet: true}
  services and claims:
    - post: $resourcequotas
      body: {spec: {hard: {services.nodeports: "1", services.loadbalancers: "0", requests.storage: 5Gi, fast.storageclass.storage.k8s.io/requests.storage: 1Gi}}}
      quiet: true
    - {get: $resourcequotas/a, until: {status: {used: {requests.storage: "0"}}}, pick: [.status]}
    - {pause: 1}
    - {post: $services, body: {spec: {type: LoadBalancer, ports: [{name: a, port: 1}, {name: b, port: 2}]}}}
    - {post: $persistentvolumeclaims, body: {spec: {accessModes: [ReadWriteOnce], storageClassName: fast, resources: {requests: {storage: 2Gi}}}}}
    - {post: $persistentvolumeclaims, body: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}}, quiet: true}
    - {get: $resourcequotas/a, until: {status: {used: {requests.storage: 2Gi}}}, pick: [.status]}
  a scope leaves other pods out:
    - {post: $resourcequotas, body: {spec: {hard: {pods: "0"}, scopes: [BestEffort, NotTerminating]}}, quiet: true}
    - {get: $resourcequotas/a, until: {status: {used: {pods: "0"}}}, quiet: true}
    - {pause: 1}
    - {post: $pods, body: {spec: {containers: [*app]}}}
    - {post: $pods, body: {spec: *one}, quiet: true}
    - {post: $pods, body: {metadata: {name: b}, spec: {containers: [*app], activeDeadlineSeconds: 5}}, quiet: true}
  a quota names resources that exist:
    - {post: $resourcequotas, body: {spec: {hard: {gpus: "1", pods: 1500m, cpu: "-1"}}}}
