# Pod Security. Kubernetes reads a namespace's labels from a cache, so each case pauses after setting them.
shared:
  - &own /api/v1/namespaces/$ns
  - &app {name: app, image: "app:1"}
  - &pod {spec: {containers: [*app]}}
  - &safe
    spec:
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers: [{<<: *app, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}}}]
  - &reckless
    spec:
      hostPID: true
      hostIPC: true
      securityContext:
        runAsUser: 0
        runAsNonRoot: false
        seccompProfile: {type: Unconfined}
        appArmorProfile: {type: Unconfined}
        seLinuxOptions: {type: spc_t, user: u}
        sysctls: [{name: kernel.msgmax, value: "1"}, {name: net.ipv4.tcp_rmem, value: "1"}]
      volumes: [{name: host, hostPath: {path: /}}, {name: share, nfs: {server: s, path: /}}, {name: scratch}]
      initContainers: [{name: first, image: "a:1", securityContext: {privileged: true, capabilities: {add: [SYS_ADMIN]}}, ports: [{containerPort: 1, hostPort: 1}]}]
      containers:
        - <<: *app
          securityContext: {privileged: true, capabilities: {add: [NET_ADMIN, CHOWN]}, seLinuxOptions: {role: r}}
          ports: [{containerPort: 2, hostPort: 2}]
          livenessProbe: {tcpSocket: {host: db, port: 1}}
cases:
  the baseline standard:
    - {merge: *own, body: {metadata: {labels: {pod-security.kubernetes.io/enforce: baseline}}}, quiet: true}
    - {pause: 1}
    - {post: $pods, body: *reckless}
    - {post: $pods, body: *pod, quiet: true}
  the restricted standard:
    - {merge: *own, body: {metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}}, quiet: true}
    - {pause: 1}
    - {post: $pods, body: *reckless}
    - {post: $pods, body: *pod}
    - {post: $pods, body: *safe, quiet: true}
    - {strategic: $pods/a/ephemeralcontainers, body: {spec: {ephemeralContainers: [{name: debug, image: "sh:1"}]}}}
  an earlier version of a standard:
    - {merge: *own, body: {metadata: {labels: {pod-security.kubernetes.io/enforce: restricted, pod-security.kubernetes.io/enforce-version: v1.21}}}, quiet: true}
    - {pause: 1}
    - {post: $pods, body: *reckless}
  a workload is warned of, and not refused:
    - {merge: *own, body: {metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}}, quiet: true}
    - {pause: 1}
    - {post: $deployments, body: {spec: {selector: {matchLabels: {a: b}}, template: {<<: *pod, metadata: {labels: {a: b}}}}}, quiet: true}
    - {post: $cronjobs, body: {spec: {schedule: "@daily", jobTemplate: {spec: {template: {spec: {containers: [*app], restartPolicy: Never}}}}}}, quiet: true}
  the mode warn lets a pod in:
    - {merge: *own, body: {metadata: {labels: {pod-security.kubernetes.io/warn: restricted}}}, quiet: true}
    - {pause: 1}
    - {post: $pods, body: *pod, quiet: true}
  a stricter label warns of the pods that are there, which can still be labelled:
    - {post: $pods, body: *pod, quiet: true}
    - {post: $pods, body: {<<: *pod, metadata: {name: b}}, quiet: true}
    - {post: $pods, body: {<<: *reckless, metadata: {name: c}}, quiet: true}
    - {merge: *own, body: {metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}}, quiet: true}
    - {pause: 1}
    - {merge: $pods/a, body: {metadata: {labels: {a: b}}}, quiet: true}
    - {strategic: $pods/a, body: {spec: {containers: [{name: app, image: "app:2"}]}}}
  a label that cannot be read is refused:
    - {merge: *own, body: {metadata: {labels: {pod-security.kubernetes.io/enforce: strict, pod-security.kubernetes.io/warn-version: "1.30"}}}}
