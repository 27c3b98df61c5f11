names: {kind: Cluster, plural: clusters, singular: cluster}
description: A cluster that the gateway serves at /clusters/{name}. Its labels decide which fleets it is in.
columns:
  - {name: Driver, type: string, jsonPath: .spec.driver}
spec:
  type: object
  required: [driver]
  properties:
    driver:
      description: The gateway is the API server of a mesos cluster, and forwards to a kubernetes one. Cannot change.
      type: string
      enum: [mesos, kubernetes]
    kubernetes:
      description: Where a kubernetes cluster's API server is.
      type: object
      required: [server]
      properties:
        server:
          description: Its https URL.
          type: string
        certificateAuthorityData:
          description: The authority of its certificate, as PEM in base64. Without it, the system's are trusted.
          type: string
        tlsServerName:
          description: The name in its certificate, if that is not the URL's host.
          type: string
        insecureSkipTLSVerify:
          description: Accept any certificate.
          type: boolean
        proxyURL:
          description: >-
            An http, https or socks5 proxy to reach it through, without a user or password. Without it, the gateway's
            HTTPS_PROXY and NO_PROXY decide.
          type: string
        impersonate:
          description: Act as each caller, so that the cluster's own RBAC and audit apply too.
          type: boolean
    credentials:
      description: >-
        How the gateway proves itself there. Stored encrypted, never shown, and kept when a write omits it. A write
        that changes the server, its authority or its proxy must give it.
      type: object
      properties:
        token:
          description: A bearer token.
          type: string
        clientCertificateData:
          description: A client certificate, as PEM in base64.
          type: string
        clientKeyData:
          description: That certificate's key, as PEM in base64.
          type: string
        proxyUsername:
          description: The user at the proxyURL.
          type: string
        proxyPassword:
          description: That user's password.
          type: string
