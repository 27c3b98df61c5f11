apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: probes.checks.example.com
spec:
  group: checks.example.com
  scope: Namespaced
  names:
    kind: Probe
    plural: probes
    singular: probe
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Minutes, type: integer, jsonPath: .spec.policy.runInterval}
        - {name: Workload, type: string, jsonPath: .status.workload}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                # The longest name that a CronJob may have.
                name: {type: string, maxLength: 52}
            spec:
              type: object
              required: [template]
              properties:
                policy:
                  type: object
                  properties:
                    runInterval:
                      description: Minutes between runs. Without it, the probe runs once.
                      type: integer
                      minimum: 1
                      maximum: 525600
                template:
                  description: The spec of the Pod that runs the checkers.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  required: [containers]
                  properties:
                    restartPolicy: {type: string, enum: [Never, OnFailure], default: Never}
                    containers:
                      type: array
                      minItems: 1
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        required: [name, image]
                        properties:
                          name: {type: string}
                          image: {type: string}
                          env: &env
                            type: array
                            x-kubernetes-list-type: map
                            x-kubernetes-list-map-keys: [name]
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              required: [name]
                              properties:
                                name: {type: string}
                                value: {type: string}
                configs:
                  description: Each checker's settings, for the container of its name, or else for all.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string}
                      env: *env
            status:
              type: object
              properties:
                workload: {type: string}
                observedGeneration: {type: integer}
