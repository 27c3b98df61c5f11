# What admission webhooks are sent, and which writes they see. Kubernetes takes up a configuration in the
# background, so each case waits for its first effect.
shared:
  - &echo {url: $webhook/echo, caBundle: $webhookCA}
  - &deny {url: $webhook/deny, caBundle: $webhookCA}
  # Namespace selectors do not confine cluster-scoped objects, and those belong to other cases.
  - &rule {operations: ["*"], apiGroups: ["*"], apiVersions: ["*"], resources: ["*/*"], scope: Namespaced}
  - &hook
    name: first.example.com
    clientConfig: *deny
    rules: [*rule]
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $ns}}
    sideEffects: None
    admissionReviewVersions: [v1]
  - &mutate {post: $mutatingwebhookconfigurations, quiet: true, body: {webhooks: [{<<: *hook, clientConfig: *echo}]}}
  - &validate {post: $validatingwebhookconfigurations, quiet: true, body: {webhooks: [{<<: *hook, clientConfig: *echo}]}}
  - &echoes {post: "$configmaps?dryRun=All", body: {metadata: {name: probe}}, until: 418, omit: [/details]}
  - &denies {post: "$configmaps?dryRun=All", body: {metadata: {name: probe}}, until: 400}
  - &widget {post: $widgets, body: {spec: {replicas: 1}}, as: first, quiet: true}
  - &pod {containers: [{name: app, image: app}]}
definitions:
  - kind: Widget
    version:
      subresources: {status: {}, scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}}
  - {kind: Gadget, scope: Cluster}
cases:
  a mutating webhook sees a create before the server has added anything:
    - *mutate
    - *echoes
    - {post: "$widgets?fieldManager=me&fieldValidation=Strict", body: {metadata: {generateName: w-}, status: {a: 1}}}
    - {apply: "$widgets/a?fieldManager=me&force=true&dryRun=All", body: {spec: {replicas: 1}}}
  a validating webhook sees a create as it would be stored:
    - *validate
    - *echoes
    - {post: $widgets, body: {metadata: {generateName: w-}, status: {a: 1}}}
    - {post: $services, body: {spec: {ports: [{port: 80}]}}}
  a mutating webhook sees a Pod's priority and tolerations:
    - *mutate
    - *echoes
    - {post: $pods, body: {spec: *pod}}
  a mutating webhook sees updates, subresources and deletes:
    - *widget
    - *mutate
    - *echoes
    - {put: $widgets/a, from: first, body: {spec: {replicas: 2}}}
    - {merge: $widgets/a/status, body: {status: {replicas: 1}}}
    - {merge: $widgets/a/scale, body: {spec: {replicas: 3}}}
    - {delete: $widgets/a}
  a validating webhook sees updates, subresources and deletes:
    - *widget
    - *validate
    - *echoes
    - {merge: "$widgets/a?fieldManager=me", body: {spec: {replicas: 2}}}
    - {merge: $widgets/a/status, body: {spec: {replicas: 9}, status: {replicas: 1}}}
    - {merge: $widgets/a/scale, body: {spec: {replicas: 3}}}
    - delete: $widgets/a
      body: {propagationPolicy: Foreground, gracePeriodSeconds: 5, dryRun: [All], preconditions: {uid: "${first.metadata.uid}"}}
  a Namespace is in itself:
    - post: $validatingwebhookconfigurations
      quiet: true
      body: {webhooks: [{<<: *hook, clientConfig: *echo, rules: [{<<: *rule, resources: [namespaces], scope: Cluster}]}]}
    - {get: $namespaces/$ns, as: home, quiet: true}
    - {delete: $namespaces/$ns, body: {dryRun: [All], preconditions: {uid: "${home.metadata.uid}"}}, until: 418}
  the server's own refusals come before a validating webhook's, except for a taken name:
    - *widget
    - {post: $validatingwebhookconfigurations, body: {webhooks: [*hook]}, quiet: true}
    - *denies
    - {post: $widgets, body: {metadata: {name: Bad_Name}}}
    - {put: $widgets/a, from: first, body: {metadata: {resourceVersion: "1"}}}
    - {delete: $widgets/missing}
    - {post: $widgets}
    - {put: $widgets/a, from: first}
    - {delete: $widgets}
    - {get: $widgets/a, pick: [.metadata.generation]}
  a mutating webhook comes before the server's checks:
    - *widget
    - {post: $mutatingwebhookconfigurations, body: {webhooks: [*hook]}, quiet: true}
    - *denies
    - {post: $widgets, body: {metadata: {name: Bad_Name}}}
    - {put: $widgets/a, from: first, body: {metadata: {resourceVersion: "1"}}}
    - {merge: $widgets/missing, body: {}}

  rules name operations, groups, versions and resources:
    - post: $validatingwebhookconfigurations
      quiet: true
      body:
        webhooks:
          - <<: *hook
            rules:
              - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps]}
              - {operations: [UPDATE], apiGroups: [$group], apiVersions: ["*"], resources: ["*"], scope: Namespaced}
              - {operations: [DELETE], apiGroups: [$group], apiVersions: [v2], resources: [widgets]}
              - {operations: [DELETE], apiGroups: [apps], apiVersions: [v1], resources: [widgets]}
              - {<<: *rule, resources: ["*/scale"]}
    - *denies
    - {post: $secrets, quiet: true}
    - *widget
    - {merge: $widgets/a, body: {spec: {replicas: 2}}}
    - {merge: $widgets/a/status, body: {status: {replicas: 1}}, quiet: true}
    - {merge: $widgets/a/scale, body: {spec: {replicas: 2}}}
    - {delete: $widgets/a, quiet: true}
  a star after the slash covers the object too:
    - {post: $validatingwebhookconfigurations, body: {webhooks: [{<<: *hook, rules: [{<<: *rule, resources: [configmaps/*]}]}]}, quiet: true}
    - *denies
  a rule has a scope, and no namespace selector excuses a cluster-scoped object:
    - post: $validatingwebhookconfigurations
      quiet: true
      body:
        webhooks:
          - <<: *hook
            rules: [{<<: *rule, scope: Cluster}]
            objectSelector: {matchLabels: {case: $id}}
    - {post: "$gadgets?dryRun=All", body: {metadata: {labels: {case: $id}}}, until: 400}
    - {post: $widgets, body: {metadata: {labels: {case: $id}}}, quiet: true}
    - {merge: $namespaces/$ns, body: {metadata: {labels: {case: $id}}}}
  a namespace selector follows the namespace's labels:
    - post: $validatingwebhookconfigurations
      quiet: true
      body: {webhooks: [{<<: *hook, rules: [{<<: *rule, operations: [CREATE], resources: [namespaces, configmaps], scope: "*"}], namespaceSelector: {matchLabels: {case: $id}}}]}
    - {post: "$namespaces?dryRun=All", body: {metadata: {labels: {case: $id}}}, until: 400}
    - {post: $configmaps, quiet: true}
    - {merge: $namespaces/$ns, body: {metadata: {labels: {case: $id}}}, quiet: true}
    - *denies
    - {delete: $validatingwebhookconfigurations/$id, quiet: true}
  an object selector takes the new object or the old:
    - {post: $widgets, body: {metadata: {labels: {guarded: "yes"}}}, quiet: true}
    - post: $validatingwebhookconfigurations
      quiet: true
      body: {webhooks: [{<<: *hook, objectSelector: {matchExpressions: [{key: guarded, operator: Exists}]}}]}
    - {delete: "$widgets/a?dryRun=All", until: 400}
    - {merge: $widgets/a, body: {metadata: {labels: null}}}
    - {merge: $widgets/a/scale, body: {spec: {replicas: 1}}, quiet: true}
    - {post: $widgets, body: {metadata: {name: b}}, quiet: true}
    - {merge: $widgets/b, body: {metadata: {labels: {guarded: "no"}}}}
  a missing object has no labels to be selected by:
    - post: $validatingwebhookconfigurations
      quiet: true
      body: {webhooks: [{<<: *hook, objectSelector: {matchExpressions: [{key: free, operator: DoesNotExist}]}}]}
    - *denies
    - {post: $widgets, body: {metadata: {labels: {free: "yes"}}}, quiet: true}
    - {delete: $widgets/a, quiet: true}
  no webhook sees a webhook configuration:
    - post: $validatingwebhookconfigurations
      quiet: true
      body:
        metadata: {labels: {case: $id}}
        webhooks: [{<<: *hook, rules: [{<<: *rule, scope: "*"}], objectSelector: {matchLabels: {case: $id}}}]
    - {post: "$gadgets?dryRun=All", body: {metadata: {labels: {case: $id}}}, until: 400}
    - {post: $mutatingwebhookconfigurations, body: {metadata: {labels: {case: $id}}}, quiet: true}
    - {delete: $validatingwebhookconfigurations/$id, quiet: true}
    - {post: "$gadgets?dryRun=All", body: {metadata: {labels: {case: $id}}}, until: 201, quiet: true}

  match conditions must all hold:
    - post: $validatingwebhookconfigurations
      quiet: true
      body:
        webhooks:
          - <<: *hook
            matchConditions:
              - {name: trial, expression: request.dryRun}
              - {name: here, expression: "request.namespace == '$ns' && request.resource.resource == 'configmaps'"}
              - {name: fresh, expression: "oldObject == null && object.metadata.name.startsWith('p')"}
              - {name: caller, expression: "!('system:nodes' in request.userInfo.groups) && !has(request.subResource)"}
    - *denies
    - {post: "$configmaps?dryRun=All", quiet: true}
    - {post: $configmaps, body: {metadata: {name: probe}}, quiet: true}
  a condition that fails is outweighed by a false one:
    - post: $validatingwebhookconfigurations
      quiet: true
      body:
        webhooks:
          - <<: *hook
            matchConditions: [{name: faulty, expression: "object.spec.size > 1"}, {name: named, expression: "request.name == 'a'"}]
    - {post: "$widgets?dryRun=All", until: 403}
    - {post: $widgets, body: {metadata: {name: b}}, quiet: true}
    - {post: $widgets, body: {spec: {size: 2}}}
  a condition that fails skips an optional webhook:
    - post: $mutatingwebhookconfigurations
      quiet: true
      body: {webhooks: [{<<: *hook, failurePolicy: Ignore, matchConditions: [{name: faulty, expression: "object.spec.size > 1"}]}]}
    - {post: "$widgets?dryRun=All", body: {spec: {size: 2}}, until: 400}
    - {post: $widgets, quiet: true}
  conditions are type-checked:
    - {post: $validatingwebhookconfigurations, body: {webhooks: [{<<: *hook, matchConditions: [{name: a, expression: "request.nothing == 1"}]}]}}
    - {post: $validatingwebhookconfigurations, body: {webhooks: [{<<: *hook, matchConditions: [{name: a, expression: "request.name == 1"}]}]}}
    - {post: $validatingwebhookconfigurations, body: {webhooks: [{<<: *hook, matchConditions: [{name: a, expression: object.spec.on}]}]}}
  a condition may ask the authorizer:
    - post: "$validatingwebhookconfigurations?dryRun=All"
      body: {webhooks: [{<<: *hook, matchConditions: [{name: a, expression: "authorizer.path('/healthz').check('get').allowed()"}]}]}
      quiet: true

  both Event groups and both autoscaler versions are equivalent:
    - post: $mutatingwebhookconfigurations
      quiet: true
      body:
        webhooks:
          - <<: *hook
            clientConfig: {url: $webhook/sign/near, caBundle: $webhookCA}
            rules: [{<<: *rule, apiGroups: [autoscaling], apiVersions: [v1]}, {<<: *rule, apiGroups: [events.k8s.io]}]
          - {<<: *hook, name: exact.example.com, matchPolicy: Exact, rules: [{<<: *rule, apiGroups: [autoscaling], apiVersions: [v1]}]}
    - post: "$horizontalpodautoscalers?dryRun=All"
      body: {spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}}
      until: {metadata: {annotations: {signed: near@v1}}}
      pick: [.spec, .metadata.annotations]
    - {post: $events, body: {involvedObject: {namespace: $ns}, message: hello}, pick: [.message, .metadata.annotations]}
  doubled and trailing slashes in a webhook's path are dropped:
    - {post: $validatingwebhookconfigurations, body: {webhooks: [{<<: *hook, clientConfig: {<<: *deny, url: $webhook//deny/}}]}, quiet: true}
    - {post: "$configmaps?dryRun=All", body: {metadata: {name: probe}}, until: {status: Failure}}
