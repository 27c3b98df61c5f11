apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: visitorsapps.apps.example.com
spec:
  group: apps.example.com
  scope: Namespaced
  names:
    kind: VisitorsApp
    plural: visitorsapps
    singular: visitorsapp
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Size, type: integer, jsonPath: .spec.size}
        - {name: Title, type: string, jsonPath: .spec.title}
        - {name: Phase, type: string, jsonPath: .status.phase}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                # The name starts the names of Services, which are DNS labels.
                name: {type: string, maxLength: 54, pattern: "^[a-z][-a-z0-9]*$"}
            spec:
              type: object
              required: [size]
              properties:
                size: {type: integer, minimum: 0, maximum: 1000, description: How many backends to run.}
                title: {type: string, default: Visitors, description: The heading of the page.}
            status:
              type: object
              properties:
                phase: {type: string, enum: [WaitingForDatabase, Deployed]}
                backendImage: {type: string}
                frontendImage: {type: string}
                observedGeneration: {type: integer}
