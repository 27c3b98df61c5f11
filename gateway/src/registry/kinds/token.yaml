names: {kind: Token, plural: tokens, singular: token}
description: >-
  A bearer token. The answer to its creation holds the token itself in status.token; it is not stored and not
  shown again. Deleting the object revokes it, with the tokens of Mesos-style clusters' service accounts that were
  asked for with it.
columns:
  - {name: User, type: string, jsonPath: .spec.user}
  - {name: Groups, type: string, jsonPath: .spec.groups}
  - {name: Seconds, type: integer, jsonPath: .spec.expirationSeconds}
spec:
  description: Cannot change.
  type: object
  required: [user]
  properties:
    user:
      description: Whose token it is. Names that start with system or oidc and a colon are refused.
      type: string
    groups:
      description: The user's groups. Members of bcs:admins administer the gateway and every cluster.
      type: array
      maxItems: 64
      items: {type: string}
    expirationSeconds:
      description: How long after its creation the token works.
      type: integer
      format: int64
      default: 86400
      minimum: 1
      maximum: 315360000
