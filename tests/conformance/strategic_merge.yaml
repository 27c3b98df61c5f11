shared:
  - &deployment
    spec:
      selector: {matchLabels: {app: a}}
      template:
        metadata: {labels: {app: a}}
        spec:
          containers:
            - name: main
              image: app:1
              args: [a, b]
              env: [{name: A, value: a}, {name: B, value: b}, {name: C, value: c}]
              ports: [{containerPort: 80}]
            - {name: side, image: side:1}
          volumes: [{name: data, emptyDir: {}}]
  - &start {post: "$deployments?fieldManager=one", body: *deployment, quiet: true}
  - &config {post: $configmaps, quiet: true, body: {metadata: {finalizers: [a.io/a, a.io/b, a.io/c], labels: {a: x}}, data: {a: x, b: x}}}
  - &service {post: $services, quiet: true, body: {spec: {clusterIP: None, ports: [{name: a, port: 1}, {name: b, port: 2}, {name: c, port: 3}]}}}
  - &ports [.spec.ports]
  - &finalizers [.metadata.finalizers]
cases:
  maps merge and null deletes:
    - *config
    - {strategic: "$configmaps/a?fieldManager=two", body: {data: {a: null, c: x}, metadata: {labels: null}}}
  an empty patch changes nothing:
    - *config
    - {strategic: $configmaps/a, body: {}}
  a patch must be an object:
    - *config
    - {strategic: $configmaps/a, raw: "[]"}
    - {strategic: $configmaps/a, raw: "{"}
  a value of the wrong type is invalid:
    - *config
    - {strategic: $configmaps/a, body: {data: [a]}}
    - {strategic: $configmaps/a, body: {data: {a: 1}}}
  unknown fields are reported:
    - *config
    - {strategic: $configmaps/a, body: {nope: {k: v}}}
    - {strategic: "$configmaps/a?fieldValidation=Strict", body: {nope: 1}}
  a map is replaced on request:
    - *config
    - {strategic: $configmaps/a, body: {data: {$patch: replace, c: x}}}
  a map is emptied on request:
    - *config
    - {strategic: $configmaps/a, body: {data: {$patch: delete}}}
  a directive on a missing map drops it:
    - *config
    - {strategic: $configmaps/a, body: {metadata: {annotations: {$patch: replace, a: x}}}}
  an unknown directive is refused:
    - *service
    - {strategic: $services/a, body: {spec: {$patch: merge}}}
    - {strategic: $services/a, body: {spec: {ports: [{$patch: shuffle}]}}}
  containers merge by name, and their plain lists are replaced:
    - *start
    - strategic: $deployments/a?fieldManager=two
      body: {spec: {template: {spec: {containers: [{name: main, image: app:2, args: [c], env: [{name: B, value: z}]}]}}}}
  a new item comes first:
    - *service
    - {strategic: $services/a, body: {spec: {ports: [{name: d, port: 4}]}}, pick: *ports}
  patched items take the patch's order:
    - *service
    - {strategic: $services/a, body: {spec: {ports: [{port: 3}, {name: d, port: 4}, {port: 1}]}}, pick: *ports}
  an item is deleted on request:
    - *service
    - {strategic: $services/a, body: {spec: {ports: [{port: 2, $patch: delete}, {port: 9, $patch: delete}]}}, pick: *ports}
  an item deleted and given again starts afresh:
    - *service
    - {strategic: $services/a, body: {spec: {ports: [{port: 2, name: z, protocol: UDP}, {port: 2, $patch: delete}]}}, pick: *ports}
  a list is replaced on request:
    - *service
    - {strategic: $services/a, body: {spec: {ports: [{name: z, port: 9}, {$patch: replace}, {name: a, port: 1}]}}, pick: *ports}
  an empty list merges to no change:
    - *service
    - {strategic: $services/a, body: {spec: {ports: []}}, pick: *ports}
  an item needs its merge key:
    - *service
    - {strategic: $services/a, body: {spec: {ports: [{name: a}]}}}
    - {strategic: $services/a, body: {spec: {ports: [{$patch: delete}]}}}
    - {strategic: $services/a, body: {spec: {ports: [1]}}}
  ports that share a number are patched as the first of them:
    - {post: $services, quiet: true, body: {spec: {clusterIP: None, ports: [{name: t, port: 53}, {name: o, port: 1}, {name: u, port: 53, protocol: UDP}]}}}
    - {strategic: $services/a, body: {spec: {ports: [{port: 53, targetPort: 5353}]}}, pick: *ports}
    - {strategic: $services/a, body: {spec: {ports: [{port: 53, $patch: delete}]}}, pick: *ports}
  setElementOrder reorders:
    - *service
    - {strategic: $services/a, body: {spec: {$setElementOrder/ports: [{port: 3}, {port: 2}, {port: 1}]}}, pick: *ports}
  setElementOrder keeps unlisted items near their neighbours:
    - *service
    - strategic: $services/a
      body: {spec: {$setElementOrder/ports: [{port: 1}, {port: 4}, {port: 3}, {port: 9}], ports: [{name: d, port: 4}]}}
      pick: *ports
  with setElementOrder a new item takes the place at the end that a deletion frees:
    - *service
    - strategic: $services/a
      body: {spec: {$setElementOrder/ports: [{port: 4}], ports: [{name: d, port: 4}, {port: 1, $patch: delete}]}}
      pick: *ports
  setElementOrder must agree with the patch:
    - *service
    - {strategic: $services/a, body: {spec: {$setElementOrder/ports: [{port: 1}, {port: 2}], ports: [{port: 2}, {port: 1}]}}}
    - {strategic: $services/a, body: {spec: {$setElementOrder/ports: [{port: 1}], ports: [{port: 2}]}}}
  setElementOrder must be well formed:
    - *service
    - {strategic: $services/a, body: {spec: {$setElementOrder/ports: 1}}}
    - {strategic: $services/a, body: {spec: {$setElementOrder: []}}}
    - {strategic: $services/a, body: {spec: {$setElementOrder/ports: [{name: a}]}}}
  setElementOrder on a missing list:
    - {post: $configmaps, quiet: true}
    - {strategic: $configmaps/a, body: {metadata: {$setElementOrder/finalizers: [a.io/a]}}, pick: *finalizers}
    - {strategic: $configmaps/a, body: {metadata: {$setElementOrder/finalizers: [a.io/a], finalizers: [a.io/a]}}, pick: *finalizers}
  finalizers merge as a set:
    - *config
    - {strategic: $configmaps/a, body: {metadata: {finalizers: [a.io/d, a.io/b, a.io/d]}}, pick: *finalizers}
  deleteFromPrimitiveList removes values:
    - *config
    - {strategic: $configmaps/a, body: {metadata: {$deleteFromPrimitiveList/finalizers: [a.io/b, a.io/z]}}, pick: *finalizers}
    - {strategic: $configmaps/a, body: {metadata: {$deleteFromPrimitiveList: [a.io/a]}}}
  a set is added to, deleted from and ordered at once:
    - *config
    - strategic: $configmaps/a
      body: {metadata: {$deleteFromPrimitiveList/finalizers: [a.io/a], $setElementOrder/finalizers: [a.io/c, a.io/d], finalizers: [a.io/d]}}
      pick: *finalizers
  owner references merge by uid:
    - {post: $configmaps, quiet: true, body: {metadata: {ownerReferences: [{apiVersion: a.io/v1, kind: Owner, name: n, uid: u1}]}}}
    - {strategic: $configmaps/a, body: {metadata: {ownerReferences: [{apiVersion: a.io/v1, kind: Owner, name: m, uid: u2}, {uid: u1, controller: true}]}}}
    - {strategic: $configmaps/a, body: {metadata: {ownerReferences: [{uid: u1, $patch: delete}]}}}
  retainKeys switches a union:
    - *start
    - {strategic: $deployments/a, body: {spec: {strategy: {type: Recreate}}}}
    - {strategic: $deployments/a, body: {spec: {strategy: {$retainKeys: [type], type: Recreate}}}, pick: [.spec.strategy]}
  retainKeys works inside an item:
    - *start
    - strategic: $deployments/a
      body: {spec: {template: {spec: {volumes: [{$retainKeys: [name, configMap], name: data, configMap: {name: c}}]}}}}
      pick: [.spec.template.spec.volumes]
  retainKeys must list what the patch sets:
    - *start
    - {strategic: $deployments/a, body: {spec: {strategy: {$retainKeys: [rollingUpdate], type: Recreate}}}}
    - {strategic: $deployments/a, body: {spec: {strategy: {$retainKeys: type}}}}
  a new value loses its nulls and deletions:
    - *start
    - strategic: $deployments/a
      body: {spec: {template: {spec: {initContainers: [{name: init, image: i:1, command: null}, {name: old, $patch: delete}]}}}}
      pick: [.spec.template.spec.initContainers]
  a disruption budget's selector is replaced whole:
    - {post: $poddisruptionbudgets, quiet: true, body: {spec: {selector: {matchLabels: {a: x}}}}}
    - {strategic: $poddisruptionbudgets/a, body: {spec: {selector: {matchLabels: {b: x}}}}}
  conditions merge by type through status:
    - *start
    - {strategic: $deployments/a/status, body: {status: {conditions: [{type: Available, status: "True"}]}}, quiet: true}
    - {strategic: "$deployments/a/status?fieldManager=two", body: {status: {conditions: [{type: Progressing, status: "True"}]}}}
  the scale of a built-in kind takes it:
    - *start
    - {strategic: "$deployments/a/scale?fieldManager=two", body: {spec: {replicas: 3}}}
    - {get: $deployments/a}
  a definition takes it:
    - {define: {kind: Thing}, quiet: true}
    - {strategic: $customresourcedefinitions/things.$own, body: {spec: {names: {categories: [x]}}, metadata: {labels: {a: x}}}, pick: [.spec, .metadata.labels]}
