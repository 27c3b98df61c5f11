apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dorisclusters.databases.example.com
spec:
  group: databases.example.com
  scope: Namespaced
  names:
    kind: DorisCluster
    plural: dorisclusters
    singular: doriscluster
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
        scale:
          specReplicasPath: .spec.backend.replicas
          statusReplicasPath: .status.readyBackends
      additionalPrinterColumns:
        - {name: Frontends, type: integer, jsonPath: .spec.frontend.replicas}
        - {name: Backends, type: integer, jsonPath: .spec.backend.replicas}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [frontend, backend]
              x-kubernetes-validations:
                - rule: self.frontend.replicas % 2 == 1
                  message: frontends elect a leader, so their number must be odd
                  fieldPath: .frontend.replicas
              properties:
                frontend: &tier
                  type: object
                  required: [image, replicas]
                  properties:
                    image: {type: string}
                    replicas: {type: integer, minimum: 1}
                    configMap: {type: string, description: Holds the tier's configuration file.}
                    storage:
                      description: The size of each replica's volume.
                      type: string
                      maxLength: 20
                      pattern: ^[0-9]+[GT]i$
                      x-kubernetes-validations:
                        - rule: quantity(self).compareTo(quantity(oldSelf)) >= 0
                          message: a volume cannot shrink
                backend: *tier
                compute: *tier
            status:
              type: object
              properties:
                readyBackends: {type: integer}
