apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bcslogconfigs.logging.example.com
spec:
  group: logging.example.com
  scope: Namespaced
  names:
    kind: BcsLogConfig
    plural: bcslogconfigs
    singular: bcslogconfig
    shortNames: [blc]
  versions:
    - name: v1
      served: true
      storage: true
      selectableFields:
        - jsonPath: .spec.configType
      additionalPrinterColumns:
        - {name: Type, type: string, jsonPath: .spec.configType}
        - {name: Workload, type: string, jsonPath: .spec.workload.name}
        - {name: Data ID, type: integer, jsonPath: .spec.dataId}
        - {name: Days, type: integer, jsonPath: .spec.retentionDays, priority: 1}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [dataId]
              x-kubernetes-validations:
                - rule: (self.configType == 'custom') == has(self.workload)
                  message: a custom configuration names a workload, and no other does
                - rule: self.stdout || has(self.logPaths)
                  message: there is nothing to collect; set stdout or logPaths
              properties:
                configType:
                  description: Whether this covers the whole namespace or one workload.
                  type: string
                  enum: [default, custom]
                  default: default
                workload:
                  description: The workload of a custom configuration.
                  type: object
                  required: [kind, name]
                  properties:
                    kind: {type: string, enum: [Deployment, StatefulSet, DaemonSet, Job]}
                    name: {type: string, minLength: 1}
                    containers:
                      description: Only these containers; all when left out.
                      type: array
                      x-kubernetes-list-type: set
                      items: {type: string}
                dataId:
                  description: The stream that the log platform files these lines under.
                  type: integer
                  minimum: 1
                stdout:
                  description: Whether to collect standard output and standard error.
                  type: boolean
                  default: true
                logPaths:
                  description: Files inside the containers, as absolute paths or globs.
                  type: array
                  minItems: 1
                  x-kubernetes-list-type: set
                  items: {type: string, pattern: ^/, example: /var/log/app/*.log}
                logTags:
                  description: Added to every line.
                  type: object
                  additionalProperties: {type: string}
                retentionDays:
                  description: How long the lines are kept.
                  type: integer
                  minimum: 1
                  maximum: 365
                  default: 14
