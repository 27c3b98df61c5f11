# ValidatingAdmissionPolicy. Kubernetes takes up a policy within a second or two, so each case pauses for it.
shared:
  - &table {accept: "application/json;as=Table;g=meta.k8s.io;v=v1"}
  - &policies $validatingadmissionpolicies
  - &bindings $validatingadmissionpolicybindings
  - &here {matchLabels: {kubernetes.io/metadata.name: $ns}}
  - &widgets {namespaceSelector: *here, resourceRules: [{operations: [CREATE, UPDATE], apiGroups: [$group], apiVersions: [v1], resources: [widgets]}]}
  - &deny {post: *bindings, body: {spec: {policyName: $id, validationActions: [Deny]}}, quiet: true}
  - &wait {pause: 3}
definitions: [{kind: Widget}]
cases:
  a policy does nothing until it is bound:
    - {post: *policies, body: {spec: {matchConstraints: *widgets, validations: [{expression: "object.spec.size <= 5"}]}}}
    - {get: $validatingadmissionpolicies/$id, headers: *table}
    - *wait
    - {post: "$widgets?dryRun=All", body: {spec: {size: 6}}, quiet: true}
    - {post: *bindings, body: {spec: {policyName: $id, validationActions: [Deny]}}}
    - {get: $validatingadmissionpolicybindings/$id, headers: *table}
    - *wait
    - {post: $widgets, body: {spec: {size: 6}}}
    - {post: $widgets, body: {spec: {}}}
    - {post: $widgets, body: {spec: {size: 5}}, quiet: true}
  messages, reasons and variables:
    - post: *policies
      quiet: true
      body:
        spec:
          matchConstraints: *widgets
          variables:
            - {name: size, expression: object.spec.size}
            - {name: double, expression: variables.size * 2}
            - {name: broken, expression: object.spec.missing}
          validations:
            - {expression: "variables.double != 2", message: fixed, reason: Forbidden}
            - {expression: "variables.double != 4", message: fixed, messageExpression: "'computed in ' + namespaceObject.metadata.name"}
            - {expression: "variables.double != 6", message: fallback, messageExpression: string(variables.broken)}
            - {expression: "variables.double != 8 || variables.broken == 1"}
            - {expression: "oldObject == null || object.spec.size >= oldObject.spec.size", message: may not shrink}
    - *deny
    - *wait
    - {post: $widgets, body: {spec: {size: 1}}}
    - {post: $widgets, body: {spec: {size: 2}}}
    - {post: $widgets, body: {spec: {size: 3}}}
    - {post: $widgets, body: {spec: {size: 4}}}
    - {post: $widgets, body: {spec: {size: 9}}, quiet: true}
    - {merge: $widgets/a, body: {spec: {size: 8}}}
  warnings, match conditions and ignored failures:
    - post: *policies
      quiet: true
      body:
        spec:
          failurePolicy: Ignore
          matchConstraints: *widgets
          matchConditions: [{name: named, expression: "object.metadata.name != 'exempt'"}]
          validations: [{expression: "object.spec.missing == 1"}, {expression: "false", message: first}, {expression: "false", message: second}]
    - {post: *bindings, body: {spec: {policyName: $id, validationActions: [Warn, Audit]}}, quiet: true}
    - *wait
    - {post: $widgets, quiet: true}
    - {post: $widgets, body: {metadata: {name: exempt}}, quiet: true}
  parameters:
    - post: *policies
      quiet: true
      body:
        spec:
          paramKind: {apiVersion: v1, kind: ConfigMap}
          matchConstraints: *widgets
          validations: [{expression: "object.spec.size <= int(params.data.most)", messageExpression: "'over ' + string(params.metadata.name)"}]
    - post: *bindings
      body: {spec: {policyName: $id, validationActions: [Deny], paramRef: {selector: {matchLabels: {limits: "yes"}}, parameterNotFoundAction: Deny}}}
      quiet: true
    - *wait
    - {post: $widgets, body: {spec: {size: 4}}}
    - {post: $configmaps, body: {metadata: {name: loose, labels: {limits: "yes"}}, data: {most: "9"}}, quiet: true}
    - {post: $configmaps, body: {metadata: {name: tight, labels: {limits: "yes"}}, data: {most: "3"}}, quiet: true}
    - *wait
    - {post: $widgets, body: {spec: {size: 4}}}
    - {post: $widgets, body: {spec: {size: 3}}, quiet: true}
  a kind of parameter that does not exist:
    - {post: *policies, body: {spec: {paramKind: {apiVersion: $own/v1, kind: Limit}, matchConstraints: *widgets, validations: [{expression: "true"}]}}, quiet: true}
    - *deny
    - *wait
    - {post: $widgets}
  the authorizer:
    - {post: $roles, body: {rules: [{apiGroups: [$group], resources: [widgets], resourceNames: [allowed], verbs: [bless]}]}, quiet: true}
    - {post: $rolebindings, body: {roleRef: {kind: Role, name: a}, subjects: [{kind: ServiceAccount, name: app}]}, quiet: true}
    - post: *policies
      quiet: true
      body:
        spec:
          matchConstraints: *widgets
          validations:
            - expression: authorizer.requestResource.check('anything').allowed() && authorizer.path('/any').check('get').allowed()
            - expression: >-
                authorizer.serviceAccount(request.namespace, 'app').group('$group').resource('widgets')
                .namespace(request.namespace).name(object.metadata.name).check('bless').allowed()
              message: not blessed
    - *deny
    - *wait
    - {post: $widgets}
    - {post: $widgets, body: {metadata: {name: allowed}}, quiet: true}
  a binding narrows its policy, and a delete has only an old object:
    - post: *policies
      quiet: true
      body:
        spec:
          matchConstraints: {namespaceSelector: *here, resourceRules: [{operations: [DELETE], apiGroups: [""], apiVersions: [v1], resources: [configmaps]}]}
          validations: [{expression: "object != null || oldObject.metadata.name == 'c'", message: stays}]
    - post: *bindings
      quiet: true
      body:
        spec:
          policyName: $id
          validationActions: [Deny]
          matchResources: {excludeResourceRules: [{operations: ["*"], apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], resourceNames: [b]}]}
    - {post: $configmaps, quiet: true}
    - {post: $configmaps, body: {metadata: {name: b}}, quiet: true}
    - *wait
    - {delete: $configmaps/a}
    - {delete: $configmaps/b, quiet: true}
  a policy's expressions are compiled when it is written:
    - {post: *policies, body: {spec: {matchConstraints: *widgets, variables: [{name: one, expression: "1"}], validations: [{expression: "1"}, {expression: "variables.none", messageExpression: "1"}]}}}
    - {post: *policies, body: {spec: {matchConstraints: *widgets, validations: [{expression: "params.a == 1"}], auditAnnotations: [{key: a, valueExpression: "1"}]}}}
    - {post: *bindings, body: {spec: {policyName: a, validationActions: [Deny, Warn], paramRef: {}}}}
