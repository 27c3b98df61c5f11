names: {kind: Grant, plural: grants, singular: grant}
description: Gives a user or a group a role on a cluster or on a fleet.
columns:
  - {name: User, type: string, jsonPath: .spec.user}
  - {name: Group, type: string, jsonPath: .spec.group}
  - {name: Role, type: string, jsonPath: .spec.role}
  - {name: Cluster, type: string, jsonPath: .spec.cluster}
  - {name: Fleet, type: string, jsonPath: .spec.fleet}
  - {name: Namespaces, type: string, jsonPath: .spec.namespaces}
spec:
  type: object
  required: [role]
  properties:
    user:
      description: The user who gets the role. Give this or group.
      type: string
      minLength: 1
    group:
      description: The group whose members get the role.
      type: string
      minLength: 1
    role:
      description: >-
        A viewer reads all but Secrets. An editor also writes custom resources, ConfigMaps, Services, Events
        and Leases. An admin does everything.
      type: string
      enum: [viewer, editor, admin]
    cluster:
      description: The cluster's id. Give this or fleet.
      type: string
      minLength: 1
    fleet:
      description: The fleet, whose members may change.
      type: string
      minLength: 1
    namespaces:
      description: Limits the grant to these namespaces. Without it, the grant covers the whole cluster.
      type: array
      minItems: 1
      items: {type: string}
