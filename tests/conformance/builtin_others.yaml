# The smaller built-in kinds: one object of each, with its defaults, its columns and a refusal.
shared:
  - &table {accept: "application/json;as=Table;g=meta.k8s.io;v=v1"}
  - &request {signerName: example.com/signer, usages: [client auth], request: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlIV01INENBUUF3SERFTU1Bb0dBMVVFQXd3RFlXNXVNUXd3Q2dZRFZRUUtEQU52Y0hNd1dUQVRCZ2NxaGtqTwpQUUlCQmdncWhrak9QUU1CQndOQ0FBVElhQjlBdlVjTDBMVDZCM2xPUjN4UUFENU1USW1wYlVtZlozQVNLelplCkVEZkNDaW5rVFFvelJuRzAvSEFSV1lyNy8zazJ3SlE5NDZNMlEzeXVrQU9Kb0FBd0NnWUlLb1pJemowRUF3SUQKU0FBd1JRSWdWVmZndmk1b1lWbTdEd2ptODU5V1lvYWdDeUl0MEpnVzJlZXFxWTFUdzg4Q0lRQ0FJYkZpZDdaVQpmSzFLNE9tbWp5WkZDUVpIV2JHTyt3TE1oM3AvWkl6Qjd3PT0KLS0tLS1FTkQgQ0VSVElGSUNBVEUgUkVRVUVTVC0tLS0tCg==}
  - &masters LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlIaU1JR0pBZ0VBTUNjeEREQUtCZ05WQkFNTUEyRnViakVYTUJVR0ExVUVDZ3dPYzNsemRHVnRPbTFoYzNSbApjbk13V1RBVEJnY3Foa2pPUFFJQkJnZ3Foa2pPUFFNQkJ3TkNBQVNuM21NVWRSZ3dQQUM3cHRtZlM0WS9yQ3hoCnZpdkFzQlg4V0dmUUV1bGthZXlROGxrVmVNZjBuMk53YitoUHkyWXhnVHhyeld5Q2ZqOU00NVhNTkZRQm9BQXcKQ2dZSUtvWkl6ajBFQXdJRFNBQXdSUUlnRVdCMjR6TkxRQmc4N0lqejZWTnJtVnR3cVA0WTUwVEo3THpZUDZ5YwpKaUVDSVFEeTMxMGk2ajFGVkw2WU1vQVpRUGQ1Rng2OXJ3T25ZbEN6ZFE1dmZXTVV2Zz09Ci0tLS0tRU5EIENFUlRJRklDQVRFIFJFUVVFU1QtLS0tLQo=
  - &requester [/spec/groups, /spec/uid, /metadata/managedFields]
  - &template {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: "app:1"}]}}
cases:
  a replication controller takes its selector from its template, and orphans its pods:
    - {post: $replicationcontrollers, body: {spec: {template: *template}}}
    - {get: $replicationcontrollers/a/scale}
    - {merge: $replicationcontrollers/a/scale, body: {spec: {replicas: 3}}}
    - {get: $replicationcontrollers/a, headers: *table}
    - {delete: $replicationcontrollers/a, pick: [.metadata.finalizers]}
  a pod template:
    - {post: $podtemplates, body: {template: *template}}
    - {get: $podtemplates/a, headers: *table}
  a controller revision:
    - {post: $controllerrevisions, body: {revision: -1}}
    - {post: $configmaps, as: owner, quiet: true}
    - post: $controllerrevisions
      body: {revision: 1, data: {a: b}, metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: a, uid: "${owner.metadata.uid}", controller: true}]}}
    - {get: $controllerrevisions/a, headers: *table}
  a network policy:
    - {post: $networkpolicies, body: {spec: {egress: [{to: [{ipBlock: {cidr: 10.0.0.0/8, except: [11.0.0.0/16]}}, {}], ports: [{port: 80, endPort: 70}]}]}}}
    - {post: $networkpolicies, body: {spec: {podSelector: {matchLabels: {app: web}}, egress: [{ports: [{port: 53}]}]}}}
    - {get: $networkpolicies/a, headers: *table}
  an endpoint slice:
    - {post: $endpointslices, body: {addressType: IPv4, endpoints: [{addresses: ["2001:db8::1", 127.0.0.1]}], ports: [{port: 1}, {port: 2}]}}
    - {post: $endpointslices, body: {addressType: IPv4, endpoints: [{addresses: [10.1.0.1]}], ports: [{port: 80}]}}
    - {merge: $endpointslices/a, body: {metadata: {labels: {a: b}}}, pick: [.metadata.generation]}
    - {get: $endpointslices/a, headers: *table}
  an ingress class:
    - {post: $ingressclasses, body: {spec: {controller: ingress}}}
    - {post: $ingressclasses, body: {spec: {controller: example.com/ingress, parameters: {apiGroup: example.com, kind: Settings, name: main}}}}
    - {get: $ingressclasses/$id, headers: *table}
  an address and a range of addresses:
    - {post: $ipaddresses, body: {spec: {parentRef: {resource: things, name: a}}}}
    - {post: "$ipaddresses?dryRun=All", body: {metadata: {name: 192.0.2.7}, spec: {parentRef: {resource: things, name: a}}}}
    - {post: $servicecidrs, body: {spec: {cidrs: [10.200.0.1/24]}}}
    - {get: $servicecidrs/kubernetes, pick: [.spec]}
  the service kubernetes:
    - {get: /api/v1/namespaces/default/services/kubernetes, omit: [/spec/ports/0/targetPort, /metadata/managedFields]}
  a priority class:
    - {post: $priorityclasses, body: {value: 1000000001}}
    - {post: $priorityclasses, body: {metadata: {name: system-own}, value: 1}}
    - {post: $priorityclasses, body: {value: 7}}
    - {merge: $priorityclasses/$id, body: {value: 8}}
    - {get: $priorityclasses/$id, headers: *table}
    - {get: $priorityclasses/system-node-critical, pick: [.value, .preemptionPolicy]}
  a runtime class:
    - {post: $runtimeclasses, body: {handler: runsc}}
    - {merge: $runtimeclasses/$id, body: {handler: kata}}
    - {get: $runtimeclasses/$id, headers: *table}
  a local API service:
    - {post: $apiservices, body: {spec: {group: $own, version: v1}}}
    - {post: "$apiservices?dryRun=All", body: {metadata: {name: v1.$own}, spec: {group: $own, version: v1, groupPriorityMinimum: 1, versionPriority: 1}}}
  flow control:
    - {post: "$flowschemas?dryRun=All", body: {spec: {priorityLevelConfiguration: {name: catch-all}}}}
    - {post: $flowschemas, body: {spec: {matchingPrecedence: 1, rules: [{}]}}}
    - {post: "$prioritylevelconfigurations?dryRun=All", body: {spec: {type: Limited, limited: {limitResponse: {type: Queue, queuing: {}}}}}}
    - {post: $prioritylevelconfigurations, body: {spec: {type: Exempt}}}
  devices:
    - {post: $deviceclasses, body: {spec: {selectors: [{cel: {expression: "cel.bind(d, device.driver, d == 'a')"}}]}}}
    - {post: $resourceclaims, body: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu}}]}}}}
    - {get: $resourceclaims/a, headers: *table}
    - {merge: $resourceclaims/a/status, body: {status: {reservedFor: [{resource: pods, name: a, uid: u}]}}}
    - {post: $resourceclaimtemplates, body: {spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu, adminAccess: true}}]}}}}}
    - {post: $resourceslices, body: {spec: {driver: gpu.example.com, nodeName: $id, pool: {name: one, resourceSliceCount: 1}}}}
    - {get: "$resourceslices?fieldSelector=spec.nodeName=$id", headers: *table}
  a certificate is approved only through its subresource:
    - {post: $certificatesigningrequests, body: {spec: {<<: *request, username: root}}, omit: *requester}
    - {merge: $certificatesigningrequests/$id/status, body: {status: {conditions: [{type: Approved, status: "True"}]}}}
    - {merge: $certificatesigningrequests/$id/approval, body: {status: {conditions: [{type: Approved, status: "True"}]}}, omit: *requester}
    - {merge: $certificatesigningrequests/$id/approval, body: {status: {conditions: [{type: Denied, status: "True"}]}}}
    - {merge: $certificatesigningrequests/$id/status, body: {status: {certificate: bm8=}}}
    - {get: "$certificatesigningrequests/$id?includeObject=None", headers: *table}
  nobody may ask for a certificate of system:masters:
    - {post: $certificatesigningrequests, body: {spec: {<<: *request, signerName: kubernetes.io/kube-apiserver-client, request: *masters}}}
  replication controllers can be selected by their replicas:
    - {post: $replicationcontrollers, body: {spec: {template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}}, quiet: true}
    - {get: "$replicationcontrollers?fieldSelector=status.replicas=0", pick: [".items[*].metadata.name"]}
    - {get: "$replicationcontrollers?fieldSelector=status.replicas=1", pick: [".items[*].metadata.name"]}
