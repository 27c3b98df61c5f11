apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  # Always the plural, a dot and the group.
  name: widgets.example.com
spec:
  group: example.com
  # Or Cluster, for objects outside namespaces.
  scope: Namespaced
  names:
    kind: Widget
    plural: widgets
    singular: widget
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Size, type: integer, jsonPath: .spec.size}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [size]
              properties:
                size: {type: integer, minimum: 1, description: How many there are to be.}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
