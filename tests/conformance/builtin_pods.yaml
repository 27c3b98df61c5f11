shared:
  - &table {accept: "application/json;as=Table;g=meta.k8s.io;v=v1"}
  - &app {name: app, image: "app:1"}
  - &pod {spec: {containers: [*app]}}
  - &cells [".rows[*].cells"]
  - &names [".items[*].metadata.name"]
  - &claim {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
cases:
  a minimal Pod gets defaults, tolerations and a priority:
    - {post: $pods, body: *pod}
    - {get: $pods, headers: *table}
  a rich Pod:
    - post: $pods
      body:
        spec:
          serviceAccount: runner
          hostNetwork: true
          priorityClassName: system-cluster-critical
          terminationGracePeriodSeconds: 0
          securityContext: {runAsUser: 0, runAsNonRoot: false}
          nodeSelector: {disk: ssd}
          imagePullSecrets: [{name: pull}]
          volumes: [{name: scratch, emptyDir: {}}]
          tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists}]
          affinity:
            nodeAffinity:
              requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Exists}]}]}
          topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {}}]
          initContainers: [{name: init, image: busybox, command: [sh, -c, ""], restartPolicy: Always}]
          containers:
            - name: app
              image: registry.example:5000/app
              stdin: false
              args: []
              ports: [{containerPort: 80, name: http}, {containerPort: 53, protocol: UDP}]
              env:
                - {name: EMPTY, value: ""}
                - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
                - {name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
                - {name: KEY, valueFrom: {secretKeyRef: {name: s, key: k, optional: false}}}
              envFrom: [{configMapRef: {name: c}}]
              resources: {limits: {cpu: 0.5, memory: 1024Mi}}
              livenessProbe: {httpGet: {port: http}, initialDelaySeconds: 0}
              readinessProbe: {grpc: {port: 80}}
              startupProbe: {exec: {command: ["true"]}, failureThreshold: 30}
              lifecycle: {preStop: {httpGet: {port: 80}}}
              volumeMounts: [{name: scratch, mountPath: /tmp, readOnly: false}]
  each kind of volume has its defaults:
    - post: $pods
      pick: [.spec.volumes]
      body:
        spec:
          containers: [*app]
          serviceAccountName: runner
          volumes:
            - {name: none}
            - {name: config, configMap: {name: c}}
            - {name: secret, secret: {secretName: s, defaultMode: 0}}
            - {name: host, hostPath: {path: /var}}
            - {name: down, downwardAPI: {items: [{path: n, fieldRef: {fieldPath: metadata.name}}]}}
            - {name: token, projected: {sources: [{serviceAccountToken: {path: t}}]}}
            - {name: bare, projected: {}}
            - {name: memory, emptyDir: {medium: Memory, sizeLimit: 0.5Gi}}
            - {name: claim, ephemeral: {volumeClaimTemplate: {spec: *claim}}}
            - {name: iscsi, iscsi: {targetPortal: p, iqn: "iqn.2001-04.com.example:disk", lun: 0}}
            - {name: azure, azureDisk: {diskName: d, diskURI: "https://a.example/d.vhd"}}
  label keys in placement terms take the Pod's own values:
    - post: $pods
      pick: [.spec.affinity, .spec.topologySpreadConstraints]
      body:
        metadata: {labels: {hash: abc, tenant: t}}
        spec:
          containers: [*app]
          topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {}, matchLabelKeys: [hash]}]
          affinity:
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {}, matchLabelKeys: [hash, absent]}]
              preferredDuringSchedulingIgnoredDuringExecution:
                - {weight: 1, podAffinityTerm: {topologyKey: zone, labelSelector: {}, mismatchLabelKeys: [tenant]}}
  fields behind a closed feature gate are dropped:
    - post: $pods
      pick: [.spec.containers, .spec.hostnameOverride]
      body: {spec: {hostnameOverride: h, containers: [{<<: *app, lifecycle: {stopSignal: SIGINT}, restartPolicyRules: [{action: Restart}]}, {<<: *app, name: b, lifecycle: {}}]}}
  a privileged container is accepted, as on a server that allows them:
    - {post: $pods, body: {spec: {containers: [{<<: *app, securityContext: {privileged: true}}]}}, pick: [.spec.containers]}
  the pull policy follows the tag:
    - post: $pods
      pick: [".spec.containers[*].imagePullPolicy"]
      body:
        spec:
          containers:
            - {name: a, image: app}
            - {name: b, image: "app:latest"}
            - {name: c, image: "host:5000/app:1"}
            - {name: d, image: "app@sha256:${a*64}"}
            - {name: e, image: "app:latest@sha256:${a*64}"}
            - {name: f, image: Upper}
  quantities become canonical:
    - post: $nodes
      pick: [.status.capacity]
      body:
        status:
          capacity:
            {a: 1000m, b: "0.1", c: 1.5Gi, d: 1024Ki, e: 1e3, f: "1e3", g: "12e-1", h: 0.0001, i: 100n, j: 1000Ki, k: 0.5Ki,
             l: "1.500", m: "+1", "n": "001", o: 0Gi, p: 1000000, q: 1.1Ki, r: 9Ei, s: " 2 ", t: .5, u: 5., v: 2000M, w: 1E, x: null}
  a malformed quantity is a bad request:
    - {post: $pods, body: {spec: {containers: [{<<: *app, resources: {limits: {memory: 1GB}}}]}}}
    - {post: $pods, body: {spec: {containers: [{<<: *app, resources: {limits: {memory: ""}}}]}}}
    - {post: $pods, body: {spec: {containers: [{<<: *app, resources: {limits: {memory: true}}}]}}}
  a number where a string belongs is a bad request:
    - {post: $pods, body: {spec: {containers: [{<<: *app, env: [{name: PORT, value: 80}]}]}}}
    - {post: $pods, body: {spec: {containers: [{<<: *app, ports: [{containerPort: "80"}]}]}}}
    - {post: $pods, body: {spec: {containers: [{<<: *app, ports: [{containerPort: 1.5}]}]}}}
  a nested unknown field is named by its path:
    - {post: $pods, body: {spec: {containers: [{<<: *app, port: 80}]}}, pick: [.spec.containers]}
  the quality of service follows requests and limits:
    - {post: $pods, body: {spec: {containers: [{<<: *app, resources: {limits: {cpu: 1, memory: 1Gi}}}]}}, pick: [.status]}
    - {post: $pods, body: {metadata: {name: b}, spec: {containers: [{<<: *app, resources: {requests: {cpu: 1}}}]}}, pick: [.status]}
    - {post: $pods, body: {metadata: {name: c}, spec: {containers: [{<<: *app, resources: {requests: {cpu: 0}}}]}}, pick: [.status]}
  a Pod needs named containers with images:
    - {post: $pods, body: {}}
    - {post: $pods, body: {spec: {containers: [{}]}}}
    - {post: $pods, body: {spec: {containers: [{name: App_1, image: " app"}]}}}
    - {post: $pods, body: {spec: {containers: [*app, *app], initContainers: [*app]}}}
  ports are checked:
    - post: $pods
      body:
        spec:
          containers:
            - <<: *app
              ports:
                - {containerPort: 70000, hostPort: -1}
                - {name: a-name-that-is-too-long, containerPort: 1, protocol: tcp}
                - {name: "80"}
                - {name: web, containerPort: 2}
                - {name: web, containerPort: 3}
  variables are checked:
    - post: $pods
      body:
        spec:
          containers:
            - <<: *app
              env:
                - {value: x}
                - {name: a=b}
                - {name: BOTH, value: x, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
                - {name: NONE, valueFrom: {}}
                - {name: KEYLESS, valueFrom: {configMapKeyRef: {name: c}}}
                - {name: NAMELESS, valueFrom: {secretKeyRef: {key: k}}}
  mounts name volumes:
    - post: $pods
      body:
        spec:
          volumes: [{name: data}, {name: data}, {name: two, emptyDir: {}, hostPath: {path: /}}, {name: s, secret: {}}]
          containers: [{<<: *app, volumeMounts: [{name: missing, mountPath: /a}, {name: data, mountPath: /a}, {name: data}]}]
  a request may not pass its limit:
    - {post: $pods, body: {spec: {containers: [{<<: *app, resources: {requests: {cpu: 2, memory: -1}, limits: {cpu: 1500m}}}]}}}
    - {post: $pods, body: {spec: {containers: [{<<: *app, resources: {requests: {mem: 1Gi}}}]}}}
  a probe has one handler:
    - post: $pods
      body:
        spec:
          containers:
            - <<: *app
              livenessProbe: {successThreshold: 2}
              readinessProbe: {httpGet: {port: 0}, tcpSocket: {port: 80}}
              startupProbe: {exec: {}, periodSeconds: -1}
  policies and names in a spec are checked:
    - post: $pods
      body:
        spec:
          containers: [{<<: *app, imagePullPolicy: always}]
          restartPolicy: never
          dnsPolicy: None
          serviceAccountName: Bad_Name
          hostname: a.b
          activeDeadlineSeconds: 0
          nodeSelector: {"bad key": "bad value"}
  tolerations are checked:
    - post: $pods
      body:
        spec:
          containers: [*app]
          tolerations: [{value: x}, {key: a, operator: Exists, value: x}, {key: a, operator: In, effect: Never}, {key: a, tolerationSeconds: 1}]
  only a Pod's images, deadline and tolerations change:
    - {post: $pods, body: *pod, quiet: true}
    - {strategic: $pods/a, body: {spec: {activeDeadlineSeconds: 60, containers: [{name: app, image: "app:2"}]}}, pick: [.metadata.generation, .spec.containers]}
    - {strategic: $pods/a, body: {spec: {containers: [{name: app, command: [sh]}]}}}
    - {strategic: $pods/a, body: {spec: {containers: [{name: other, image: app}]}}}
    - {merge: $pods/a, body: {spec: {activeDeadlineSeconds: 90}}}
    - {merge: $pods/a, body: {spec: {nodeName: n}}}
  a Pod is replaced by the file that made it:
    - {post: $pods, body: *pod, quiet: true}
    - {put: $pods/a, body: *pod, pick: [.metadata.generation, .spec, .status]}
  a gated Pod waits, and its gates only go:
    - {post: $pods, body: {spec: {containers: [*app], schedulingGates: [{name: example.com/a}]}}, pick: [.status]}
    - {get: $pods, headers: *table, pick: *cells}
    - {strategic: $pods/a, body: {spec: {schedulingGates: [{name: example.com/b}]}}}
    - {merge: $pods/a, body: {spec: {schedulingGates: null, nodeSelector: {a: b}}}, pick: [.spec.nodeSelector]}
  a Pod's status is written apart from its spec:
    - {post: $pods, body: {<<: *pod, status: {phase: Running}}, pick: [.status]}
    - merge: $pods/a/status
      body: {metadata: {labels: {a: b}}, spec: {nodeName: n}, status: {phase: Running, podIP: 10.0.0.1, startTime: "2020-01-02T03:04:05.9+01:00"}}
    - {merge: $pods/a, body: {status: {phase: Failed}}, pick: [.status]}
    - {merge: $pods/a/status, body: {status: {podIP: nonsense}}}
    - {merge: $pods/a/status, body: {status: {qosClass: Guaranteed}}}
    - {merge: $pods/a/status, body: {status: {startTime: "2020-01-02 03:04:05Z"}}}
  a Pod's row sums up its containers:
    - post: $pods
      quiet: true
      body: {spec: {nodeName: n, readinessGates: [{conditionType: a/b}], initContainers: [{name: init, image: i}], containers: [*app, {name: b, image: i}]}}
    - {merge: $pods/a/status, body: {status: {initContainerStatuses: [{name: init, restartCount: 2, state: {running: {}}}]}}, quiet: true}
    - {get: $pods, headers: *table, pick: *cells}
    - {merge: $pods/a/status, body: {status: {initContainerStatuses: [{name: init, state: {waiting: {reason: ErrImagePull}}}]}}, quiet: true}
    - {get: $pods, headers: *table, pick: *cells}
    - merge: $pods/a/status
      quiet: true
      body:
        status:
          phase: Running
          podIPs: [{ip: 10.0.0.1}]
          conditions: [{type: a/b, status: "True"}]
          initContainerStatuses: [{name: init, state: {terminated: {exitCode: 0}}}]
          containerStatuses: [{name: app, ready: true, state: {running: {}}}, {name: b, restartCount: 3, state: {waiting: {reason: CrashLoopBackOff}}}]
    - {get: $pods, headers: *table, pick: *cells}
    - {merge: $pods/a/status, body: {status: {containerStatuses: [{name: app, state: {terminated: {exitCode: 3}}}]}}, quiet: true}
    - {get: $pods, headers: *table, pick: *cells}
  Pods are selected by node, phase and network:
    - {post: $pods, body: *pod, quiet: true}
    - {post: $pods, body: {metadata: {name: b}, spec: {nodeName: n, hostNetwork: true, restartPolicy: Never, containers: [*app]}}, quiet: true}
    - {merge: $pods/b/status, body: {status: {phase: Running, podIP: 10.0.0.1}}, quiet: true}
    - {get: "$pods?fieldSelector=spec.nodeName=", pick: *names}
    - {get: "$pods?fieldSelector=status.phase!=Pending,status.podIP=10.0.0.1", pick: *names}
    - {get: "$pods?fieldSelector=spec.hostNetwork=false,spec.restartPolicy=Always", pick: *names}
    - {get: "$pods?fieldSelector=spec.priority=0"}
  a Pod on no node is deleted at once:
    - {post: $pods, body: *pod, quiet: true}
    - {delete: $pods/a, omit: [/metadata/managedFields, /metadata/resourceVersion, /spec]}
    - {get: $pods/a}
  a finished Pod is deleted at once:
    - {post: $pods, body: {spec: {nodeName: n, containers: [*app]}}, quiet: true}
    - {merge: $pods/a/status, body: {status: {phase: Succeeded}}, quiet: true}
    - {delete: $pods/a, pick: [.metadata.deletionGracePeriodSeconds]}
    - {get: $pods/a}
  a Pod on a node waits for its grace period, which only shortens:
    - {post: $pods, body: {spec: {nodeName: n, containers: [*app]}}, quiet: true}
    - {delete: $pods/a, omit: [/metadata/managedFields, /spec]}
    - {get: $pods, headers: *table, pick: *cells}
    - {delete: "$pods/a?gracePeriodSeconds=60", pick: [.metadata.deletionGracePeriodSeconds]}
    - {delete: "$pods/a?gracePeriodSeconds=20", pick: [.metadata.deletionGracePeriodSeconds]}
    - {merge: $pods/a, body: {metadata: {labels: {still: here}}}, pick: [.metadata.labels]}
    - {get: $pods/a, pick: [.metadata.generation]}
    - {delete: $pods/a, body: {gracePeriodSeconds: 0}, pick: [.metadata.deletionGracePeriodSeconds]}
    - {get: $pods/a}
  a Pod's finalizer outlasts its grace period:
    - {post: $pods, body: {metadata: {finalizers: [example.com/hold]}, spec: {nodeName: n, containers: [*app]}}, quiet: true}
    - {delete: $pods/a, pick: [.metadata.deletionGracePeriodSeconds]}
    - {delete: "$pods/a?gracePeriodSeconds=0", pick: [.metadata.deletionGracePeriodSeconds]}
    - {merge: $pods/a, body: {metadata: {finalizers: null}}, quiet: true}
    - {get: $pods/a}

  a Node is tainted until it is ready:
    - {post: $nodes, body: {}}
    - {get: $nodes/$id, headers: *table}
    - {delete: $nodes/$id}
  a Node registers with its status:
    - post: $nodes
      body:
        metadata: {labels: {node-role.kubernetes.io/worker: "", kubernetes.io/role: edge}}
        spec: {podCIDR: 10.1.0.0/24, unschedulable: true, taints: [{key: a, value: b, effect: NoExecute}]}
        status:
          capacity: {cpu: 4, memory: 16384Mi}
          addresses: [{type: InternalIP, address: 10.0.0.1}]
          conditions: [{type: Ready, status: "True"}]
          nodeInfo: {kubeletVersion: v1.34.0, osImage: Linux}
    - {get: $nodes/$id, headers: *table, pick: *cells}
    - {get: "$nodes?fieldSelector=spec.unschedulable=true,metadata.name=$id", pick: *names}
    - {strategic: $nodes/$id/status, body: {spec: {unschedulable: false}, status: {conditions: [{type: Ready, status: Unknown}]}}, pick: [.spec, .status.conditions]}
    - {get: $nodes/$id, headers: *table, pick: *cells}
  a Node's taints and range are checked:
    - {post: $nodes, body: {spec: {podCIDR: nonsense, taints: [{key: a}, {key: "b c", effect: Never}]}}}
    - {post: $nodes, body: {spec: {podCIDRs: [10.1.0.0/24], providerID: one}}, pick: [.spec]}
    - {merge: $nodes/$id, body: {spec: {podCIDR: 10.2.0.0/24, providerID: two}}}

  a claim starts pending and protected:
    - {post: $persistentvolumeclaims, body: {spec: *claim, status: {phase: Bound}}}
    - {get: $persistentvolumeclaims, headers: *table}
  a claim needs a mode and a size:
    - {post: $persistentvolumeclaims, body: {}}
    - {post: $persistentvolumeclaims, body: {spec: {accessModes: [RWO], volumeMode: Disk, storageClassName: A_, resources: {requests: {storage: 0}}}}}
  a claim's source has two names:
    - {post: $persistentvolumeclaims, body: {spec: {<<: *claim, dataSource: {kind: PersistentVolumeClaim, name: b}}}, pick: [.spec]}
  a claim is bound once:
    - {post: $persistentvolumeclaims, body: {spec: *claim}, quiet: true}
    - {merge: $persistentvolumeclaims/a, body: {spec: {accessModes: [ReadWriteMany]}}}
    - {merge: $persistentvolumeclaims/a, body: {spec: {volumeName: v, storageClassName: fast}}, pick: [.spec]}
    - {merge: $persistentvolumeclaims/a/status, body: {status: {phase: Bound, accessModes: [ReadWriteOnce], capacity: {storage: 2Gi}}}, pick: [.status]}
    - {get: $persistentvolumeclaims, headers: *table, pick: *cells}
    - {merge: $persistentvolumeclaims/a, body: {spec: {volumeName: w}}}
    - {merge: $persistentvolumeclaims/a, body: {spec: {resources: {requests: {storage: 1Mi}}}}}
  a claim that a Pod uses outlasts its deletion:
    - {post: $persistentvolumeclaims, body: {spec: *claim}, quiet: true}
    - {post: $pods, body: {spec: {nodeName: n, containers: [*app], volumes: [{name: v, persistentVolumeClaim: {claimName: a}}]}}, quiet: true}
    - {delete: $persistentvolumeclaims/a}
    - {get: $persistentvolumeclaims, headers: *table, pick: *cells}
