# One or more valid objects of every built-in kind, for `built_in_kinds.rs` to mutate. They set as many fields as go together.
# None of them may affect the objects of another case. Besides `plural` and `object`, a sample may have:
#   name     Its name, if that cannot be any
#   status   What is written through `/status`
#   fixed    The parts that are not mutated, by JSON pointer. One that ends with a slash covers all below it
#   omit     The parts of an answer that are not compared, by JSON pointer
shared:
  - &labels {app: web}
  - &selector {matchLabels: *labels, matchExpressions: [{key: app, operator: In, values: [web]}]}
  - &small {containers: [{name: app, image: "app:1"}]}
  - &template {metadata: {labels: *labels, annotations: {note: a}}, spec: *small}
  - &nodes
    nodeSelectorTerms:
      - matchExpressions: [{key: zone, operator: In, values: [a]}, {key: cores, operator: Gt, values: ["2"]}]
        matchFields: [{key: metadata.name, operator: In, values: [one]}]
  - &term {labelSelector: *selector, topologyKey: zone, namespaces: [other], namespaceSelector: {matchLabels: {a: b}}}
  - &claim
    accessModes: [ReadWriteOnce]
    resources: {requests: {storage: 1Gi}}
    storageClassName: fast
    volumeMode: Block
    selector: {matchLabels: *labels}
  - &condition {type: Ready, status: "True", reason: Done, message: m, observedGeneration: 1, lastTransitionTime: "2020-01-01T00:00:00Z"}
  - &rule {operations: [CREATE], apiGroups: [$own], apiVersions: [v1], resources: [things, things/status], scope: Namespaced}
  - &hook
    name: check.example.com
    clientConfig: {service: {namespace: hooks, name: check, path: /check, port: 8443}}
    rules: [*rule]
    failurePolicy: Ignore
    matchPolicy: Exact
    sideEffects: None
    timeoutSeconds: 5
    admissionReviewVersions: [v1]
    objectSelector: {matchLabels: *labels}
    matchConditions: [{name: real, expression: "!request.dryRun"}]
  - &devices
    requests:
      - {name: gpu, exactly: {deviceClassName: gpu, count: 2, selectors: [{cel: {expression: "true"}}]}}
      - {name: disk, firstAvailable: [{name: fast, deviceClassName: ssd, allocationMode: All}]}
    constraints: [{requests: [gpu, disk/fast], matchAttribute: example.com/node}]
    config: [{requests: [gpu], opaque: {driver: gpu.example.com, parameters: {mode: shared}}}]
  - &subjects [{kind: ServiceAccount, name: app, namespace: other}, {kind: User, name: ann, apiGroup: rbac.authorization.k8s.io}]
samples:
  - {plural: configmaps, object: {data: {key: v}, binaryData: {other: dg==}, immutable: true}}
  - {plural: secrets, object: {type: kubernetes.io/basic-auth, data: {username: dg==, password: dg==}}}
  - {plural: serviceaccounts, object: {secrets: [{name: s}], imagePullSecrets: [{name: s}], automountServiceAccountToken: true}}
  - {plural: namespaces, object: {metadata: {labels: {pod-security.kubernetes.io/warn: baseline, pod-security.kubernetes.io/warn-version: v1.30}}}}
  - plural: events
    object: {involvedObject: {kind: Pod, namespace: $ns, name: a}, reason: Started, message: m, type: Normal, count: 2, source: {component: c}}
  - plural: endpoints
    object:
      subsets: [{addresses: [{ip: 10.1.0.1, hostname: a, nodeName: one}], ports: [{name: http, port: 80, protocol: TCP, appProtocol: http}]}]
  - plural: nodes
    object: {spec: {podCIDRs: [10.1.0.0/24], providerID: cloud://one, taints: [{key: a, value: b, effect: NoSchedule}]}}
    status: {capacity: {cpu: "2", pods: "110"}, addresses: [{type: InternalIP, address: 10.0.0.1}], conditions: [{type: Ready, status: "True"}]}
  - plural: services
    # A dry run on Kubernetes allocates no address.
    fixed: [/spec/clusterIP]
    object:
      spec: {clusterIP: None, selector: *labels, ports: [{name: http, port: 80, targetPort: web, protocol: TCP, appProtocol: http}, {name: dns, port: 53, protocol: UDP}]}
    status: {conditions: [*condition]}
  - {plural: services, object: {spec: {type: ExternalName, externalName: db.example.com}}}
  - plural: pods
    object:
      spec:
        initContainers: [{name: side, image: "side:1", restartPolicy: Always, startupProbe: {grpc: {port: 90}}}]
        containers:
          - name: app
            image: "app:1"
            imagePullPolicy: Never
            ports: [{name: web, containerPort: 80, hostPort: 8080, protocol: TCP}, {name: other, containerPort: 81, hostPort: 8081}]
            env:
              - {name: A, value: a}
              - {name: B, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
              - {name: C, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1m}}}
              - {name: D, valueFrom: {secretKeyRef: {name: s, key: k}}}
            envFrom: [{prefix: P_, configMapRef: {name: settings}}]
            resources: {requests: {cpu: 100m, example.com/gpu: "1"}, limits: {cpu: "1", example.com/gpu: "1"}, claims: [{name: gpu}]}
            resizePolicy: [{resourceName: cpu, restartPolicy: NotRequired}]
            livenessProbe: {httpGet: {port: web, scheme: HTTPS, httpHeaders: [{name: X-A, value: a}]}, periodSeconds: 5, terminationGracePeriodSeconds: 3}
            readinessProbe: {tcpSocket: {port: 80}, successThreshold: 2}
            lifecycle: {postStart: {exec: {command: [start]}}, preStop: {sleep: {seconds: 5}}}
            terminationMessagePolicy: FallbackToLogsOnError
        resourceClaims: [{name: gpu, resourceClaimName: gpu}]
        readinessGates: [{conditionType: example.com/ready}]
        activeDeadlineSeconds: 60
        restartPolicy: Never
    status:
      phase: Running
      podIPs: [{ip: 10.1.0.2}]
      hostIP: 10.0.0.1
      hostIPs: [{ip: 10.0.0.1}]
      conditions: [{type: Ready, status: "True", observedGeneration: 1}]
      containerStatuses: [{name: app, ready: false, restartCount: 0, image: i, imageID: i, state: {terminated: {exitCode: 1}}}]
      resourceClaimStatuses: [{name: gpu, resourceClaimName: gpu}]
  - plural: pods
    object:
      spec:
        <<: *small
        nodeSelector: {disk: ssd}
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution: *nodes
            preferredDuringSchedulingIgnoredDuringExecution: [{weight: 5, preference: {matchExpressions: [{key: a, operator: Exists}]}}]
          podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [*term]}
          podAntiAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
              - {weight: 100, podAffinityTerm: {labelSelector: {matchLabels: *labels}, topologyKey: rack, matchLabelKeys: [tier]}}
        topologySpreadConstraints:
          - {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, minDomains: 2, nodeTaintsPolicy: Honor, labelSelector: {matchLabels: *labels}}
        tolerations: [{key: a, operator: Equal, value: b, effect: NoExecute, tolerationSeconds: 5}, {key: c, operator: Exists}]
        schedulingGates: [{name: example.com/wait}]
        hostname: web
        subdomain: all
        hostAliases: [{ip: 10.0.0.9, hostnames: [db]}]
        dnsPolicy: None
        dnsConfig: {nameservers: [10.0.0.10], searches: [example.com], options: [{name: ndots, value: "2"}]}
  - plural: pods
    object:
      spec:
        os: {name: linux}
        shareProcessNamespace: true
        resources: {requests: {memory: 1Gi}, limits: {memory: 2Gi}}
        securityContext:
          runAsUser: 1000
          runAsNonRoot: true
          fsGroup: 5
          fsGroupChangePolicy: OnRootMismatch
          supplementalGroups: [6]
          supplementalGroupsPolicy: Strict
          sysctls: [{name: net.ipv4.tcp_syncookies, value: "1"}]
          seccompProfile: {type: Localhost, localhostProfile: profiles/a}
          appArmorProfile: {type: RuntimeDefault}
        containers:
          - name: app
            image: "app:1"
            securityContext:
              {runAsGroup: 5, privileged: false, allowPrivilegeEscalation: false, procMount: Default, capabilities: {add: [NET_ADMIN], drop: [ALL]}}
  - plural: pods
    # In a whole cluster, an admission plugin gives a Pod without an account the default one.
    # Kubernetes warns of files that are repeated in a volume, and a Mesos-style cluster does not.
    fixed: [/spec/serviceAccountName, /spec/volumes/1/configMap/items, /spec/volumes/8/downwardAPI/items, /spec/volumes/9/projected/sources,
      /spec/volumes/9/projected/sources/1/secret/items, /spec/volumes/9/projected/sources/2/downwardAPI/items]
    object:
      spec:
        serviceAccountName: app
        containers:
          - name: app
            image: "app:1"
            volumeMounts:
              - {name: host, mountPath: /host, subPath: a/b, readOnly: true, recursiveReadOnly: Enabled}
              - {name: settings, mountPath: /etc/app, subPathExpr: $(A), mountPropagation: HostToContainer}
            volumeDevices: [{name: data, devicePath: /dev/data}]
        volumes:
          - {name: host, hostPath: {path: /var, type: Directory}}
          - {name: settings, configMap: {name: settings, defaultMode: 256, items: [{key: a, path: a, mode: 256}]}}
          - {name: data, persistentVolumeClaim: {claimName: data}}
          - {name: scratch, emptyDir: {sizeLimit: 1Gi}}
          - {name: secret, secret: {secretName: s}}
          - {name: share, nfs: {server: files, path: /share}}
          - {name: inline, csi: {driver: csi.example.com, nodePublishSecretRef: {name: s}}}
          - {name: own, ephemeral: {volumeClaimTemplate: {metadata: {labels: *labels}, spec: *claim}}}
          - {name: about, downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]}}
          - name: all
            projected:
              sources:
                - serviceAccountToken: {path: token, expirationSeconds: 3600}
                - secret: {name: s, items: [{key: a, path: a}]}
                - downwardAPI: {items: [{path: cpu, resourceFieldRef: {containerName: app, resource: requests.cpu}}]}
          - {name: san, iscsi: {targetPortal: "10.0.0.1:3260", iqn: "iqn.2020-01.com.example:a", lun: 1}}
          - {name: fibre, fc: {targetWWNs: [a], lun: 1}}
  - {plural: podtemplates, object: {template: *template}}
  - plural: replicationcontrollers
    object: {spec: {replicas: 2, minReadySeconds: 1, selector: *labels, template: *template}}
    status: &counts {replicas: 2, fullyLabeledReplicas: 2, readyReplicas: 2, availableReplicas: 1, observedGeneration: 1}
  - {plural: replicasets, object: {spec: {replicas: 2, selector: *selector, template: *template}}, status: *counts}
  - plural: deployments
    object:
      spec: {selector: *selector, template: *template, progressDeadlineSeconds: 60, strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 10%}}}
    status: {replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 1, collisionCount: 1}
  - plural: statefulsets
    object:
      spec:
        selector: *selector
        template: *template
        serviceName: web
        podManagementPolicy: Parallel
        ordinals: {start: 1}
        updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 1}}
        persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Retain}
        volumeClaimTemplates: [{metadata: {name: data}, spec: *claim}]
    status: {replicas: 2, readyReplicas: 2, currentReplicas: 1, updatedReplicas: 1, availableReplicas: 1}
  - plural: daemonsets
    object: {spec: {selector: *selector, template: *template, updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 1}}}}
    status: {currentNumberScheduled: 1, numberMisscheduled: 0, desiredNumberScheduled: 1, numberReady: 1}
  - {plural: controllerrevisions, object: {revision: 2, data: {spec: {a: b}}}}
  - plural: jobs
    # kube-apiserver panics on a success policy without completions.
    fixed: [/spec/completions]
    object:
      spec:
        completionMode: Indexed
        completions: 4
        parallelism: 2
        backoffLimitPerIndex: 1
        maxFailedIndexes: 2
        managedBy: example.com/queue
        podReplacementPolicy: Failed
        podFailurePolicy:
          rules:
            - {action: FailIndex, onExitCodes: {containerName: app, operator: In, values: [1, 2]}}
            - {action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}
        successPolicy: {rules: [{succeededIndexes: "0,2-3", succeededCount: 2}]}
        template: &once {spec: {<<: *small, restartPolicy: Never}}
    status:
      startTime: "2020-01-01T00:00:00Z"
      completionTime: "2020-01-02T00:00:00Z"
      succeeded: 3
      failed: 1
      completedIndexes: 0,2-3
      failedIndexes: "1"
      conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]
  - plural: cronjobs
    object: {spec: {schedule: "5 4 * * *", timeZone: Europe/Paris, concurrencyPolicy: Forbid, startingDeadlineSeconds: 5, jobTemplate: {spec: {template: *once}}}}
  - plural: horizontalpodautoscalers
    object:
      spec:
        scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
        minReplicas: 2
        maxReplicas: 5
        metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]
        behavior: {scaleDown: {stabilizationWindowSeconds: 60, selectPolicy: Min, policies: [{type: Pods, value: 1, periodSeconds: 60}]}}
  - plural: poddisruptionbudgets
    object: {spec: {minAvailable: 50%, selector: *selector, unhealthyPodEvictionPolicy: AlwaysAllow}}
    status: {disruptionsAllowed: 1, currentHealthy: 2, desiredHealthy: 1, expectedPods: 2, conditions: [*condition]}
  - {plural: leases, object: {spec: {holderIdentity: one, leaseDurationSeconds: 15, leaseTransitions: 1}}}
  - plural: limitranges
    object:
      spec:
        limits:
          - {type: Container, min: {cpu: 100m}, max: {cpu: "2"}, default: {cpu: "1"}, defaultRequest: {cpu: 500m}, maxLimitRequestRatio: {cpu: "4"}}
          - {type: Pod, max: {memory: 1Gi}}
          - {type: PersistentVolumeClaim, min: {storage: 1Gi}}
  - plural: resourcequotas
    # The reference runs no quota controller.
    omit: [/status, /metadata/managedFields, /metadata/resourceVersion]
    object:
      spec:
        hard: {pods: "5", requests.cpu: "2"}
        scopes: [NotTerminating]
        scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [high]}]}
  - plural: persistentvolumeclaims
    # Kubernetes checks the group only when the claim is created, which makes no difference since it cannot change.
    fixed: [/spec/dataSourceRef/apiGroup]
    object: {spec: {<<: *claim, volumeAttributesClassName: gold, dataSourceRef: {apiGroup: example.com, kind: Backup, name: b}}}
    status: {phase: Bound, accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}}
  - plural: persistentvolumeclaims
    object: {spec: {<<: *claim, dataSource: {kind: PersistentVolumeClaim, name: other}}}
  - plural: persistentvolumes
    object:
      spec:
        accessModes: [ReadWriteOnce]
        capacity: {storage: 1Gi}
        persistentVolumeReclaimPolicy: Delete
        storageClassName: fast
        volumeAttributesClassName: gold
        volumeMode: Block
        csi: {driver: csi.example.com, volumeHandle: v1, nodePublishSecretRef: {name: s, namespace: other}}
    status: {phase: Released, reason: Done}
  - plural: persistentvolumes
    # Kubernetes lets a key become empty as far as immutability goes, and then refuses it for being empty.
    fixed: [/spec/nodeAffinity/required/nodeSelectorTerms/0/]
    object: {spec: {accessModes: [ReadOnlyMany], capacity: {storage: 1Gi}, local: {path: /mnt/a}, nodeAffinity: {required: *nodes}}}
  - plural: storageclasses
    object:
      provisioner: csi.example.com
      parameters: {tier: fast}
      reclaimPolicy: Retain
      volumeBindingMode: WaitForFirstConsumer
      allowVolumeExpansion: true
      allowedTopologies: [{matchLabelExpressions: [{key: zone, values: [a]}]}]
  - {plural: volumeattributesclasses, object: {driverName: csi.example.com, parameters: {iops: "100"}}}
  - plural: volumeattachments
    object: {spec: {attacher: csi.example.com, nodeName: one, source: {persistentVolumeName: v1}}}
    status: {attached: true, attachmentMetadata: {device: sda}, attachError: {message: m}}
  - plural: csidrivers
    object: {spec: {attachRequired: false, fsGroupPolicy: File, volumeLifecycleModes: [Ephemeral], tokenRequests: [{audience: a, expirationSeconds: 600}]}}
  - {plural: csinodes, object: {spec: {drivers: [{name: csi.example.com, nodeID: one, topologyKeys: [example.com/zone], allocatable: {count: 8}}]}}}
  - {plural: csistoragecapacities, object: {storageClassName: fast, capacity: 1Ti, nodeTopology: *selector}}
  - plural: ingresses
    object:
      spec:
        ingressClassName: main
        tls: [{hosts: [example.com], secretName: tls}]
        defaultBackend: {resource: {apiGroup: example.com, kind: Bucket, name: b}}
        rules: [{host: example.com, http: {paths: [{path: /a, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]
    status: {loadBalancer: {ingress: [{ip: 10.0.0.1, hostname: lb.example.com}]}}
  - plural: ingressclasses
    object: {spec: {controller: example.com/ingress, parameters: {apiGroup: example.com, kind: Settings, name: main, scope: Namespace, namespace: other}}}
  - plural: networkpolicies
    object:
      spec:
        podSelector: *selector
        policyTypes: [Ingress, Egress]
        ingress: [{from: [{podSelector: {matchLabels: *labels}, namespaceSelector: {}}], ports: [{port: web}]}]
        egress: [{to: [{ipBlock: {cidr: 10.0.0.0/8, except: [10.1.0.0/16]}}], ports: [{protocol: UDP, port: 50, endPort: 60}]}]
  - {plural: ipaddresses, name: 192.0.2.9, object: {spec: {parentRef: {group: example.com, resource: things, namespace: other, name: a}}}}
  - {plural: servicecidrs, object: {spec: {cidrs: ["2001:db8::/112"]}}}
  - plural: endpointslices
    object:
      addressType: IPv4
      endpoints: [{addresses: [10.1.0.1], hostname: a, nodeName: one, conditions: {ready: true}, hints: {forZones: [{name: a}], forNodes: [{name: one}]}}]
      ports: [{name: http, port: 80, protocol: TCP, appProtocol: http}]
  - {plural: roles, object: {rules: [{apiGroups: [apps], resources: [deployments], resourceNames: [web], verbs: [get]}]}}
  - {plural: clusterroles, object: {rules: [{nonResourceURLs: [/metrics], verbs: [get]}]}}
  - {plural: rolebindings, object: {roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: $id}, subjects: *subjects}}
  - {plural: clusterrolebindings, object: {roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: $id}, subjects: *subjects}}
  - {plural: validatingwebhookconfigurations, object: {webhooks: [*hook]}}
  - {plural: mutatingwebhookconfigurations, object: {webhooks: [{<<: *hook, reinvocationPolicy: IfNeeded}]}}
  - plural: validatingadmissionpolicies
    object:
      spec:
        failurePolicy: Ignore
        paramKind: {apiVersion: v1, kind: ConfigMap}
        matchConstraints: {matchPolicy: Exact, resourceRules: [{<<: *rule, resourceNames: [a]}], namespaceSelector: {matchLabels: *labels}}
        matchConditions: [{name: real, expression: "!request.dryRun"}]
        variables: [{name: size, expression: object.spec.size}]
        validations: [{expression: "variables.size < 5", message: too large, messageExpression: "'no ' + request.name", reason: Forbidden}]
        auditAnnotations: [{key: size, valueExpression: string(params.data.most)}]
    status: {observedGeneration: 1, conditions: [*condition]}
  - plural: validatingadmissionpolicybindings
    object:
      spec:
        policyName: $id
        validationActions: [Deny, Audit]
        paramRef: {name: limits, namespace: other, parameterNotFoundAction: Allow}
        matchResources: {excludeResourceRules: [*rule], objectSelector: {matchLabels: *labels}}
  - {plural: priorityclasses, object: {value: 1000, preemptionPolicy: Never, description: d}}
  - plural: runtimeclasses
    object: {handler: runsc, overhead: {podFixed: {cpu: 100m}}, scheduling: {nodeSelector: {a: b}, tolerations: [{key: a, operator: Exists}]}}
  - plural: certificatesigningrequests
    # The two servers' administrators differ, and Kubernetes records no owner of a request's fields.
    omit: [/spec/groups, /spec/uid, /metadata/managedFields]
    object:
      spec:
        signerName: example.com/signer
        usages: [client auth]
        expirationSeconds: 3600
        request: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlIV01INENBUUF3SERFTU1Bb0dBMVVFQXd3RFlXNXVNUXd3Q2dZRFZRUUtEQU52Y0hNd1dUQVRCZ2NxaGtqTwpQUUlCQmdncWhrak9QUU1CQndOQ0FBVElhQjlBdlVjTDBMVDZCM2xPUjN4UUFENU1USW1wYlVtZlozQVNLelplCkVEZkNDaW5rVFFvelJuRzAvSEFSV1lyNy8zazJ3SlE5NDZNMlEzeXVrQU9Kb0FBd0NnWUlLb1pJemowRUF3SUQKU0FBd1JRSWdWVmZndmk1b1lWbTdEd2ptODU5V1lvYWdDeUl0MEpnVzJlZXFxWTFUdzg4Q0lRQ0FJYkZpZDdaVQpmSzFLNE9tbWp5WkZDUVpIV2JHTyt3TE1oM3AvWkl6Qjd3PT0KLS0tLS1FTkQgQ0VSVElGSUNBVEUgUkVRVUVTVC0tLS0tCg==
    status: {conditions: [{type: Failed, status: "True", reason: Broken}]}
  - plural: apiservices
    name: v1.$own
    object: {spec: {group: $own, version: v1, groupPriorityMinimum: 100, versionPriority: 10}}
  - plural: deviceclasses
    object: {spec: {selectors: [{cel: {expression: "device.driver == 'a'"}}], config: [{opaque: {driver: gpu.example.com, parameters: {a: b}}}]}}
  - plural: resourceclaims
    object: {spec: {devices: *devices}}
    status:
      allocation: {devices: {results: [{request: gpu, driver: gpu.example.com, pool: one, device: gpu-0}]}}
      reservedFor: [{resource: pods, name: a, uid: u}]
      devices: [{driver: gpu.example.com, pool: one, device: gpu-0, conditions: [*condition]}]
  - {plural: resourceclaimtemplates, object: {spec: {metadata: {labels: *labels}, spec: {devices: *devices}}}}
  - plural: resourceslices
    object:
      spec:
        driver: gpu.example.com
        nodeName: one
        pool: {name: rack/one, generation: 1, resourceSliceCount: 1}
        devices: [{name: gpu-0, attributes: {model: {string: a}, driver: {version: 1.0.0}}, capacity: {memory: {value: 8Gi}}}]
  - plural: flowschemas
    # Kubernetes' flow control writes the status.
    omit: [/status, /metadata/managedFields, /metadata/resourceVersion]
    object:
      spec:
        matchingPrecedence: 9000
        priorityLevelConfiguration: {name: catch-all}
        distinguisherMethod: {type: ByUser}
        rules:
          - subjects: [{kind: User, user: {name: ann}}, {kind: ServiceAccount, serviceAccount: {namespace: other, name: app}}]
            resourceRules: [{verbs: [get], apiGroups: [apps], resources: [deployments], namespaces: [other]}]
            nonResourceRules: [{verbs: ["*"], nonResourceURLs: [/healthz]}]
  - plural: prioritylevelconfigurations
    object:
      spec:
        type: Limited
        limited: {nominalConcurrencyShares: 1, lendablePercent: 10, limitResponse: {type: Queue, queuing: {queues: 8, handSize: 2, queueLengthLimit: 10}}}
