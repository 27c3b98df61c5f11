shared:
  - &table {accept: "application/json;as=Table;g=meta.k8s.io;v=v1"}
  - &cells [".rows[*].cells"]
  - &app {name: app, image: "app:1"}
  - &template {metadata: {labels: {app: a}}, spec: {containers: [*app]}}
  - &spec {selector: {matchLabels: {app: a}}, template: *template}
  - &once {spec: {restartPolicy: Never, containers: [*app]}}
  - &cron {schedule: "*/5 * * * *", jobTemplate: {spec: {template: *once}}}
  - &generation [.metadata.generation]
cases:
  a minimal Deployment:
    - {post: $deployments, body: {spec: *spec, status: {replicas: 3}}}
    - {get: $deployments, headers: *table}
    - {delete: $deployments/a}
  zero replicas stay and other zeros go:
    - post: $deployments
      body: {spec: {<<: *spec, replicas: 0, minReadySeconds: 0, paused: false, revisionHistoryLimit: 0, strategy: {type: Recreate}}}
      pick: [.spec]
  a template gets none of a Pod's own defaults:
    - post: $deployments
      pick: [.spec.template]
      body:
        spec:
          <<: *spec
          template:
            metadata: {creationTimestamp: null, labels: {app: a}, annotations: {}}
            spec: {hostNetwork: true, serviceAccountName: s, containers: [{<<: *app, ports: [{containerPort: 80}], resources: {limits: {cpu: 1}}}]}
  a Deployment needs a selector that matches its template:
    - {post: $deployments, body: {spec: {template: *template}}}
    - {post: $deployments, body: {spec: {template: *template, selector: {}}}}
    - {post: $deployments, body: {spec: {template: *template, selector: {matchLabels: {app: b}}}}}
    - {post: $deployments, body: {spec: {template: *template, selector: {matchExpressions: [{key: app, operator: In}]}}}}
    - {post: $deployments, body: {}}
  a selector's expressions are printed:
    - post: $deployments
      quiet: true
      body: {spec: {template: *template, selector: {matchExpressions: [{key: app, operator: In, values: [b, a]}, {key: a, operator: DoesNotExist}]}}}
    - {get: $deployments, headers: *table, pick: *cells}
  a Deployment's Pods always restart:
    - {post: $deployments, body: {spec: {<<: *spec, template: {<<: *template, spec: {restartPolicy: Never, activeDeadlineSeconds: 1, containers: [*app]}}}}}
  a template's mistakes are blamed inside it:
    - post: $deployments
      body: {spec: {<<: *spec, template: {metadata: {labels: {app: a, b: "c d"}, annotations: {"e f": g}}, spec: {containers: [{name: app}]}}}}
  a Deployment's numbers and strategy are checked:
    - {post: $deployments, body: {spec: {<<: *spec, replicas: -1, minReadySeconds: 700}}}
    - {post: $deployments, body: {spec: {<<: *spec, strategy: {type: Recreate, rollingUpdate: {}}}}}
    - {post: $deployments, body: {spec: {<<: *spec, strategy: {type: Rolling}}}}
    - {post: $deployments, body: {spec: {<<: *spec, strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 0%}}}}}
    - {post: $deployments, body: {spec: {<<: *spec, strategy: {rollingUpdate: {maxSurge: "1", maxUnavailable: 101%}}}}}
    - {post: $deployments, body: {spec: {<<: *spec, replicas: "1"}}}
  a Deployment's selector never changes:
    - {post: $deployments, body: {spec: *spec}, quiet: true}
    - {merge: $deployments/a, body: {spec: {selector: {matchLabels: {app: b}}, template: {metadata: {labels: {app: b}}}}}}
  a Deployment's generation follows its spec and annotations:
    - {post: $deployments, body: {spec: *spec}, quiet: true}
    - {merge: $deployments/a, body: {metadata: {labels: {a: b}}}, pick: *generation}
    - {merge: $deployments/a, body: {metadata: {annotations: {a: b}}}, pick: *generation}
    - {merge: $deployments/a, body: {spec: {paused: true}}, pick: *generation}
    - {merge: $deployments/a/status, body: {metadata: {annotations: {a: c}}}, pick: *generation}
  replacing a Deployment with its own file changes nothing:
    - {post: $deployments, body: {spec: *spec}, pick: [.metadata.resourceVersion]}
    - {put: $deployments/a, body: {spec: *spec}, pick: [.metadata.resourceVersion, .metadata.generation]}
  a Deployment's status leaves its spec and labels alone:
    - {post: $deployments, body: {spec: *spec}, quiet: true}
    - merge: $deployments/a/status
      body:
        metadata: {labels: {a: b}, annotations: {deployment.kubernetes.io/revision: "1"}}
        spec: {replicas: 9}
        status: {replicas: 2, readyReplicas: 1, updatedReplicas: 2, conditions: [{type: Available, status: "False"}]}
    - {get: $deployments, headers: *table, pick: *cells}
    - {merge: $deployments/a/status, body: {status: {readyReplicas: 3, availableReplicas: 4, observedGeneration: -1}}}
  a Deployment is scaled:
    - {post: $deployments, body: {spec: *spec}, quiet: true}
    - {get: $deployments/a/scale, as: scale}
    - {put: $deployments/a/scale, from: scale, body: {spec: {replicas: 3}}}
    - {put: $deployments/a/scale, from: scale, body: {spec: {replicas: 4}}}
    - {strategic: $deployments/a/scale, body: {spec: {replicas: 2}}}
    - {merge: $deployments/a/scale, body: {spec: {replicas: -1}}}
    - {get: $deployments/a}
    - {merge: $deployments/a/scale, body: {spec: {replicas: 0}}}
    - {get: $deployments/a, pick: [.spec.replicas]}
  a strategic patch merges containers by name:
    - {post: $deployments, body: {spec: *spec}, quiet: true}
    - strategic: $deployments/a
      body: {spec: {template: {spec: {containers: [{name: side, image: side}, {name: app, env: [{name: A, value: b}]}]}}}}
      pick: [.spec.template.spec.containers]
  two managers apply one Deployment:
    - {apply: "$deployments/a?fieldManager=one", body: {spec: {<<: *spec, replicas: 2}}}
    - {apply: "$deployments/a?fieldManager=two", body: {spec: {replicas: 3}}}
    - apply: "$deployments/a?fieldManager=two"
      body: {spec: {template: {spec: {containers: [{name: app, ports: [{containerPort: 80}]}]}}}}
    - {apply: "$deployments/a?fieldManager=one", body: {spec: *spec}, pick: [.spec.replicas, .metadata.generation]}

  a minimal ReplicaSet:
    - {post: $replicasets, body: {spec: *spec}}
    - {get: $replicasets, headers: *table}
  a ReplicaSet has status and scale:
    - {post: $replicasets, body: {spec: *spec}, quiet: true}
    - {merge: $replicasets/a/status, body: {status: {replicas: 2, readyReplicas: 1, terminatingReplicas: 1}}, pick: [.status]}
    - {merge: $replicasets/a/status, body: {status: {fullyLabeledReplicas: 3}}}
    - {merge: $replicasets/a/scale, body: {spec: {replicas: 5}}}
    - {get: $replicasets, headers: *table, pick: *cells}
    - {get: "$replicasets?fieldSelector=status.replicas=2", pick: [".items[*].metadata.name"]}
  a ReplicaSet's selector matches and stays:
    - {post: $replicasets, body: {spec: {template: *template, selector: {matchLabels: {app: b}}}}}
    - {post: $replicasets, body: {spec: *spec}, quiet: true}
    - {merge: $replicasets/a, body: {spec: {selector: {matchExpressions: [{key: app, operator: Exists}]}}}}

  a minimal StatefulSet:
    - {post: $statefulsets, body: {spec: *spec}}
    - {get: $statefulsets, headers: *table}
  a StatefulSet's claims are mounted like volumes:
    - post: $statefulsets
      body:
        spec:
          <<: *spec
          serviceName: a
          podManagementPolicy: Parallel
          updateStrategy: {type: RollingUpdate}
          template: {<<: *template, spec: {containers: [{<<: *app, volumeMounts: [{name: data, mountPath: /data}]}]}}
          volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}}]
  a StatefulSet's name and policies are checked:
    - {post: $statefulsets, body: {metadata: {name: a.b}, spec: {<<: *spec, serviceName: A, podManagementPolicy: Any}}}
    - {post: $statefulsets, body: {spec: {<<: *spec, updateStrategy: {type: OnDelete, rollingUpdate: {partition: 1}}}}}
    - {post: $statefulsets, body: {spec: {<<: *spec, updateStrategy: {type: Recreate}, persistentVolumeClaimRetentionPolicy: {whenScaled: Keep}}}}
    - {post: $statefulsets, body: {spec: {<<: *spec, updateStrategy: {rollingUpdate: {partition: -1}}}}}
    - {post: $statefulsets, body: {spec: {template: *template}}}
  most of a StatefulSet never changes:
    - {post: $statefulsets, body: {spec: *spec}, quiet: true}
    - {merge: $statefulsets/a, body: {spec: {serviceName: other}}}
    - {merge: $statefulsets/a, body: {spec: {minReadySeconds: 5, updateStrategy: {rollingUpdate: {partition: 1, maxUnavailable: 2}}}}, pick: [.spec.updateStrategy, .metadata.generation]}
  a StatefulSet has status and scale:
    - {post: $statefulsets, body: {spec: *spec}, quiet: true}
    - {merge: $statefulsets/a/status, body: {status: {replicas: 1, readyReplicas: 1, currentRevision: r}}, pick: [.status]}
    - {merge: $statefulsets/a/status, body: {status: {currentReplicas: 2}}}
    - {merge: $statefulsets/a/scale, body: {spec: {replicas: 3}}}
    - {get: $statefulsets, headers: *table, pick: *cells}

  a minimal DaemonSet:
    - {post: $daemonsets, body: {spec: *spec}}
    # Kubernetes leaves the annotation that counts templates out of a row's metadata.
    - {get: $daemonsets, headers: *table, omit: [/rows/*/object/metadata/annotations]}
    - {get: $daemonsets/a/scale}
  a DaemonSet counts its templates:
    - {post: $daemonsets, body: {spec: *spec}, quiet: true}
    - {merge: $daemonsets/a, body: {spec: {minReadySeconds: 1}}, pick: [.metadata.annotations, .metadata.generation]}
    - {merge: $daemonsets/a, body: {spec: {template: {spec: {nodeSelector: {b: c, a: b}}}}}, pick: [.metadata.annotations, .metadata.generation]}
    - {merge: $daemonsets/a/status, body: {status: {desiredNumberScheduled: 2, numberReady: 1}}, pick: [.status]}
    - {get: $daemonsets, headers: *table, pick: *cells}
  a DaemonSet surges or goes unavailable:
    - {post: $daemonsets, body: {spec: {<<: *spec, updateStrategy: {rollingUpdate: {maxSurge: 1}}}}}
    - {post: $daemonsets, body: {spec: {<<: *spec, updateStrategy: {rollingUpdate: {maxUnavailable: 0}}}}}
    - {post: $daemonsets, body: {spec: {<<: *spec, updateStrategy: {type: Recreate}}}}
    - {post: $daemonsets, body: {spec: {template: *template}}}

  a Job gets a selector and labels of its own:
    - {post: $jobs, body: {spec: {template: *once}}}
    - {get: $jobs, headers: *table}
  a Job without labels takes its template's:
    - {post: $jobs, body: {spec: {template: {<<: *once, metadata: {labels: {a: b}}}}}, pick: [.metadata.labels]}
    - {post: $jobs, body: {metadata: {name: b, labels: {a: b}}, spec: {template: {<<: *once, metadata: {labels: {a: b}}}}}, pick: [.metadata.labels]}
  a Job's defaults depend on each other:
    - {post: $jobs, body: {spec: {parallelism: 3, template: *once}}, omit: [/metadata, /spec/template]}
    - post: $jobs
      omit: [/metadata, /spec/template]
      body:
        metadata: {name: b}
        spec: {completions: 2, completionMode: Indexed, backoffLimitPerIndex: 1, template: *once, podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}}
    - {get: $jobs, headers: *table, pick: *cells}
  a Job's Pods must be able to end:
    - {post: $jobs, body: {spec: {template: *template}}}
    - {post: $jobs, body: {spec: {template: *once, backoffLimit: -1, parallelism: 1, completionMode: Indexed}}}
    - {post: $jobs, body: {metadata: {name: "${j*64}", labels: {a: b}}, spec: {template: *once}}}
  a Job's selector is its author's only on request:
    - {post: $jobs, body: {spec: {selector: {matchLabels: {app: a}}, template: {<<: *once, metadata: {labels: {app: a}}}}}}
    - {post: $jobs, body: {spec: {manualSelector: true, template: *once}}}
    - post: $jobs
      body: {spec: {manualSelector: true, selector: {matchLabels: {app: a}}, template: {<<: *once, metadata: {labels: {app: a}}}}}
      pick: [.spec.selector, .spec.template.metadata]
  a Job's template changes only in placement, before it runs:
    - {post: $jobs, body: {spec: {suspend: true, template: *once}}, quiet: true}
    - {merge: $jobs/a, body: {spec: {template: {spec: {nodeSelector: {a: b}}}}}, pick: *generation}
    - {strategic: $jobs/a, body: {spec: {template: {spec: {containers: [{name: app, image: other}]}}}}}
    - {merge: $jobs/a, body: {spec: {suspend: false, parallelism: 2}}, pick: *generation}
    - {merge: $jobs/a, body: {spec: {completions: 2, template: {spec: {nodeSelector: {a: c}}}}}}
  a finished Job is printed and selected:
    - {post: $jobs, body: {spec: {template: *once}}, quiet: true}
    - {get: "$jobs?fieldSelector=status.successful=0", pick: [".items[*].metadata.name"]}
    - merge: $jobs/a/status
      pick: [.status]
      body:
        status:
          succeeded: 1
          startTime: "2020-01-01T00:00:00Z"
          completionTime: "2020-01-01T00:02:05Z"
          conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]
    - {get: "$jobs?fieldSelector=status.successful=1", headers: *table, pick: *cells}
  deleting a Job orphans its Pods unless told otherwise:
    - {post: $jobs, body: {spec: {template: *once}}, quiet: true}
    - {delete: $jobs/a, pick: [.metadata.finalizers]}
    - {post: $jobs, body: {metadata: {name: b}, spec: {template: *once}}, quiet: true}
    - {delete: $jobs/b, body: {propagationPolicy: Background}}

  a minimal CronJob:
    - {post: $cronjobs, body: {spec: *cron}}
    - {get: $cronjobs, headers: *table}
    - {delete: $cronjobs/a}
  schedules that are understood:
    - {post: $cronjobs, body: {spec: {<<: *cron, schedule: "@hourly"}}, quiet: true}
    - {merge: $cronjobs/a, body: {spec: {schedule: "@every 1h30m"}}, quiet: true}
    - {merge: $cronjobs/a, body: {spec: {schedule: "0,30 9-17/2 ? JAN-mar mon-Fri"}}, pick: *generation}
  schedules that are not:
    - {post: $cronjobs, body: {spec: {<<: *cron, schedule: ""}}}
    - {post: $cronjobs, body: {spec: {<<: *cron, schedule: "* * * *"}}}
    - {post: $cronjobs, body: {spec: {<<: *cron, schedule: "60 * * * *"}}}
    - {post: $cronjobs, body: {spec: {<<: *cron, schedule: "*/0 * * * *"}}}
    - {post: $cronjobs, body: {spec: {<<: *cron, schedule: "* * * * 7"}}}
    - {post: $cronjobs, body: {spec: {<<: *cron, schedule: "* 5-1 * * *"}}}
    - {post: $cronjobs, body: {spec: {<<: *cron, schedule: "@sometimes"}}}
    - {post: $cronjobs, body: {spec: {<<: *cron, schedule: "TZ=UTC * * * * *"}}}
  a CronJob's name, policy and template are checked:
    - {post: $cronjobs, body: {metadata: {name: "${c*53}"}, spec: *cron}}
    - {post: $cronjobs, body: {spec: {<<: *cron, concurrencyPolicy: Queue, failedJobsHistoryLimit: -1}}}
    - {post: $cronjobs, body: {spec: {<<: *cron, jobTemplate: {spec: *spec}}}}
  a CronJob's row shows its runs:
    - {post: $cronjobs, body: {spec: {<<: *cron, suspend: true, timeZone: Etc/UTC}}, quiet: true}
    - {merge: $cronjobs/a/status, body: {status: {active: [{name: j}], lastScheduleTime: "2020-01-01T00:00:00Z"}}, pick: [.status]}
    - {get: $cronjobs, headers: *table, pick: *cells}

  a budget starts with a zero status:
    - {post: $poddisruptionbudgets, body: {spec: {minAvailable: 0, selector: {}}}}
    - {get: $poddisruptionbudgets, headers: *table}
  a budget has one bound:
    - {post: $poddisruptionbudgets, body: {spec: {minAvailable: -1, maxUnavailable: 101%}}}
    - {post: $poddisruptionbudgets, body: {spec: {minAvailable: half, unhealthyPodEvictionPolicy: Never}}}
  a budget's update needs its version:
    - {post: $poddisruptionbudgets, body: {spec: {maxUnavailable: 25%}}, quiet: true}
    - {put: $poddisruptionbudgets/a, body: {spec: {maxUnavailable: 1}}}
    - {merge: $poddisruptionbudgets/a, body: {spec: {maxUnavailable: 50%}}, pick: *generation}
    - {merge: $poddisruptionbudgets/a/status, body: {status: {disruptionsAllowed: 2}}, pick: [.status]}
    - {get: $poddisruptionbudgets, headers: *table, pick: *cells}
    - {delete: $poddisruptionbudgets/a}
