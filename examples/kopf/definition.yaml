apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: banners.notices.example.com
spec:
  group: notices.example.com
  scope: Namespaced
  names:
    kind: Banner
    plural: banners
    singular: banner
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Text, type: string, jsonPath: .spec.text}
        - {name: Page, type: string, jsonPath: .status.publish.configMap}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [text]
              properties:
                text: {type: string}
            status:
              type: object
              # kopf keeps its handlers' results and progress here.
              x-kubernetes-preserve-unknown-fields: true
