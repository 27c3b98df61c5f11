shared:
  - &table {accept: "application/json;as=Table;g=meta.k8s.io;v=v1"}
  - &cells [".rows[*].cells"]
  - &spec {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, maxReplicas: 5}
  - &selector {matchLabels: {queue: jobs}}
  - &rich
    <<: *spec
    behavior: {scaleDown: {stabilizationWindowSeconds: 60}}
    metrics:
      - {type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 1024Mi}}}
      - {type: Pods, pods: {metric: {name: rps, selector: *selector}, target: {type: AverageValue, averageValue: 1k}}}
      - {type: Object, object: {describedObject: {kind: Service, name: s}, metric: {name: hits}, target: {type: Value, value: 10}}}
      - {type: External, external: {metric: {name: depth, selector: *selector}, target: {type: Value, value: 30}}}
      - {type: ContainerResource, containerResource: {name: cpu, container: app, target: {type: Utilization, averageUtilization: 60}}}
      - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}
  - &status
    currentReplicas: 2
    desiredReplicas: 3
    conditions: [{type: AbleToScale, status: "True", reason: Ready, lastTransitionTime: "2020-01-01T00:00:00Z"}]
    currentMetrics:
      - {type: Resource, resource: {name: cpu, current: {averageUtilization: 35, averageValue: 70m}}}
      - {type: External, external: {metric: {name: depth}, current: {averageValue: 4}}}
cases:
  an autoscaler follows CPU by default:
    - {post: $horizontalpodautoscalers, body: {spec: *spec}}
    - {get: $horizontalpodautoscalers@v1/a}
    - {get: $horizontalpodautoscalers, headers: *table}
    - {delete: $horizontalpodautoscalers/a}
  one written as v1 is read as v2:
    - {post: $horizontalpodautoscalers@v1, body: {spec: {<<: *spec, targetCPUUtilizationPercentage: 40}}}
    - {get: $horizontalpodautoscalers}
    - {get: $horizontalpodautoscalers@v1, headers: *table}
  v1 has the same default:
    - {post: $horizontalpodautoscalers@v1, body: {spec: *spec}, pick: [.spec, .status]}
  v1 carries other metrics in annotations:
    - {post: $horizontalpodautoscalers, body: {spec: *rich}, pick: [.spec]}
    - {get: $horizontalpodautoscalers@v1/a, omit: [/metadata/managedFields]}
    - {get: $horizontalpodautoscalers, headers: *table, pick: *cells}
  a v1 write keeps what only v2 can say:
    - {post: $horizontalpodautoscalers, body: {spec: *rich}, quiet: true}
    - {merge: $horizontalpodautoscalers/a/status, body: {status: *status}, quiet: true}
    - {merge: $horizontalpodautoscalers@v1/a, body: {spec: {maxReplicas: 9}}, quiet: true}
    - {get: $horizontalpodautoscalers/a, omit: [/metadata/managedFields]}
  v1 shows an object's average beside a total of zero:
    - post: $horizontalpodautoscalers
      quiet: true
      body:
        spec:
          <<: *spec
          metrics:
            - {type: Object, object: {describedObject: {kind: Service, name: s}, metric: {name: hits}, target: {type: AverageValue, averageValue: 2}}}
    - {get: $horizontalpodautoscalers@v1/a, pick: [.metadata.annotations, .spec]}
    - {get: $horizontalpodautoscalers, headers: *table, pick: *cells}
  status is read in both versions:
    - {post: $horizontalpodautoscalers, body: {spec: *spec}, quiet: true}
    - {merge: $horizontalpodautoscalers/a/status, body: {status: *status}, pick: [.status]}
    - {get: $horizontalpodautoscalers@v1/a/status, pick: [.status, .metadata.annotations]}
    - {get: $horizontalpodautoscalers, headers: *table, pick: *cells}
  status is written as v1:
    - {post: $horizontalpodautoscalers, body: {spec: *spec}, quiet: true}
    - {merge: $horizontalpodautoscalers@v1/a/status, body: {status: {currentReplicas: 1, currentCPUUtilizationPercentage: 7}}, omit: [/metadata/managedFields]}
    - {get: $horizontalpodautoscalers/a, pick: [.status]}
  a broken annotation is ignored:
    - post: $horizontalpodautoscalers@v1
      body: {metadata: {annotations: {autoscaling.alpha.kubernetes.io/metrics: "[{", autoscaling.alpha.kubernetes.io/behavior: "7"}}, spec: *spec}
      omit: [/metadata/managedFields]
  a watch of one version sees writes to the other:
    - {watch: "$horizontalpodautoscalers@v1?watch=true", as: older}
    - {post: $horizontalpodautoscalers, body: {spec: *spec}, quiet: true}
    - {events: older, count: 1}
  bounds and the target are checked in both versions:
    - {post: $horizontalpodautoscalers, body: {}}
    - {post: $horizontalpodautoscalers@v1, body: {spec: {<<: *spec, minReplicas: 6, targetCPUUtilizationPercentage: 0}}}
  metrics are checked:
    - {post: $horizontalpodautoscalers, body: {spec: {<<: *spec, metrics: [{type: Pods}]}}}
    - {post: $horizontalpodautoscalers, body: {spec: {<<: *spec, metrics: [{type: Resource, resource: {name: cpu, target: {type: Percent}}}]}}}
    - {post: $horizontalpodautoscalers, body: {spec: {<<: *spec, behavior: {scaleUp: {selectPolicy: Most, policies: [{type: Nodes}]}}}}}
