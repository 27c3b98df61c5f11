apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clbingresses.network.example.com
spec:
  group: network.example.com
  scope: Namespaced
  names:
    kind: ClbIngress
    plural: clbingresses
    singular: clbingress
    shortNames: [clb]
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Balancer, type: string, jsonPath: .spec.loadBalancer}
        - {name: Address, type: string, jsonPath: .status.address}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [loadBalancer, listeners]
              properties:
                loadBalancer:
                  description: The cloud's id of the load balancer.
                  type: string
                  pattern: ^lb-[a-z0-9]{8}$
                  x-kubernetes-validations:
                    - {rule: self == oldSelf, message: listeners cannot move to another load balancer}
                listeners:
                  description: One for each port and protocol.
                  type: array
                  minItems: 1
                  maxItems: 50
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [port, protocol]
                  items:
                    type: object
                    required: [port, backend]
                    x-kubernetes-validations:
                      - rule: (self.protocol == 'HTTPS') == has(self.certificateId)
                        message: an HTTPS listener has a certificateId, and no other does
                      - rule: "!has(self.host) || self.protocol in ['HTTP', 'HTTPS']"
                        message: only HTTP and HTTPS listeners can match a host
                    properties:
                      port: {type: integer, minimum: 1, maximum: 65535, example: 80}
                      protocol: {type: string, enum: [TCP, UDP, HTTP, HTTPS], default: TCP}
                      host: {type: string, format: hostname}
                      certificateId: {type: string}
                      policy:
                        description: How connections are spread.
                        type: string
                        enum: [RoundRobin, LeastConnections, SourceHash]
                        default: RoundRobin
                      backend:
                        description: A Service of this namespace, and its port's number or name.
                        type: object
                        required: [service, port]
                        properties:
                          service: {type: string, minLength: 1}
                          port: {x-kubernetes-int-or-string: true}
                      healthCheck:
                        type: object
                        default: {}
                        properties:
                          intervalSeconds: {type: integer, minimum: 2, maximum: 300, default: 5}
                          failures: {type: integer, minimum: 1, maximum: 10, default: 3}
            status:
              type: object
              properties:
                address:
                  description: Where the load balancer listens, as its controller reports.
                  type: string
