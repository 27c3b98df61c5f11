names: {kind: Delegation, plural: delegations, singular: delegation}
description: >-
  The service-account tokens that one user asked for in one cluster with one token, and those that they led to.
  Only the gateway writes it. Deleting it ends them in a Mesos-style cluster, and only forgets them in a Kubernetes one.
columns:
  - {name: User, type: string, jsonPath: .spec.user}
  - {name: Token, type: string, jsonPath: .spec.token.name}
  - {name: Cluster, type: string, jsonPath: .spec.cluster.name}
  - {name: Driver, type: string, jsonPath: .spec.driver}
  - {name: Until, type: string, jsonPath: .spec.until}
spec:
  type: object
  required: [user, cluster, driver, until]
  properties:
    user:
      description: Who asked.
      type: string
    token:
      description: The Token that they asked with, unless theirs has no object.
      type: object
      properties:
        name: {type: string}
        uid: {type: string}
    cluster:
      description: The Cluster of the accounts.
      type: object
      properties:
        name: {type: string}
        uid: {type: string}
    driver:
      description: That cluster's driver.
      type: string
      enum: [mesos, kubernetes]
    until:
      description: When the last of the tokens has expired. The object is deleted after that.
      type: string
      format: date-time
    accounts:
      description: The accounts whose tokens last longest.
      type: array
      items:
        type: object
        properties:
          namespace: {type: string}
          name: {type: string}
          uid: {type: string}
          boundTo:
            description: The object that these tokens also end with, in a Mesos-style cluster.
            type: object
            properties:
              plural: {type: string}
              name: {type: string}
              uid: {type: string}
          until: {type: string, format: date-time}
    unlistedUntil:
      description: When the last token has expired whose account the list had no room for.
      type: string
      format: date-time
