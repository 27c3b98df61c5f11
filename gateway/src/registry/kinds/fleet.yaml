names: {kind: Fleet, plural: fleets, singular: fleet}
description: The clusters whose labels match a selector. The fleet named all always exists.
columns:
  - {name: Labels, type: string, jsonPath: .spec.selector.matchLabels}
  - {name: Expressions, type: string, jsonPath: .spec.selector.matchExpressions}
spec:
  type: object
  required: [selector]
  properties:
    selector:
      description: A label selector over clusters. An empty one matches them all.
      type: object
      x-kubernetes-map-type: atomic
      properties:
        matchLabels:
          type: object
          additionalProperties: {type: string}
        matchExpressions:
          type: array
          items:
            type: object
            required: [key, operator]
            properties:
              key: {type: string}
              operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
              values:
                type: array
                items: {type: string}
