# How a definition names its conversion webhook.
shared:
  - &kept [.spec.conversion, .status.conditions]
cases:
  a conversion has a strategy:
    - {define: {kind: Widget, spec: {conversion: {}}}}
  the strategy is one of two:
    - {define: {kind: Widget, spec: {conversion: {strategy: Magic}}}}
  the webhook strategy needs a webhook:
    - {define: {kind: Widget, spec: {conversion: {strategy: Webhook}}}}
  no other strategy has a webhook:
    - {define: {kind: Widget, spec: {conversion: {strategy: None, webhook: {conversionReviewVersions: [v1], clientConfig: {url: "https://127.0.0.1/c"}}}}}}
  an empty webhook is dropped:
    - {define: {kind: Widget, spec: {conversion: {strategy: None, webhook: {}}}}, pick: *kept}
  a webhook has an address:
    - {define: {kind: Widget, spec: {conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {}}}}}}
  a webhook has only one address:
    - {define: {kind: Widget, spec: {conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: "https://127.0.0.1/c", service: {name: a, namespace: b}}}}}}}
  a URL is kept:
    - {define: {kind: Widget, spec: {conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: "https://127.0.0.1/c"}}}}}, pick: *kept}
  a URL uses TLS:
    - {define: {kind: Widget, spec: {conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: "http://127.0.0.1/c"}}}}}}
  a URL has a host:
    - {define: {kind: Widget, spec: {conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: /c}}}}}}
  a URL has no user, query or fragment:
    - {define: {kind: Widget, spec: {conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: "https://me@127.0.0.1/c?a=b#d"}}}}}}
  a URL parses:
    - {define: {kind: Widget, spec: {conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: "https://127.0.0.1:port/c"}}}}}}
  a service has port 443 by default:
    - {define: {kind: Widget, spec: {conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {name: a, namespace: b, path: /c/d/}}}}}}, pick: *kept}
  a service has a name and a namespace:
    - {define: {kind: Widget, spec: {conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {}}}}}}}
  a service has a valid port:
    - {define: {kind: Widget, spec: {conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {name: a, namespace: b, port: 0}}}}}}}
  a service's path is absolute:
    - {define: {kind: Widget, spec: {conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {name: a, namespace: b, path: convert}}}}}}}
  a service's path has plain segments:
    - {define: {kind: Widget, spec: {conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {name: a, namespace: b, path: /a//B_}}}}}}}
  review versions are required:
    - {define: {kind: Widget, spec: {conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [], clientConfig: {url: "https://127.0.0.1/c"}}}}}}
  one review version is known:
    - {define: {kind: Widget, spec: {conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v2], clientConfig: {url: "https://127.0.0.1/c"}}}}}}
  review versions are unique labels:
    - {define: {kind: Widget, spec: {conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1, v1, V2], clientConfig: {url: "https://127.0.0.1/c"}}}}}}
  a bundle is base64:
    - {define: {kind: Widget, spec: {conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: "https://127.0.0.1/c", caBundle: "!"}}}}}}
  a bundle without a certificate keeps the kind from being served:
    - post: $customresourcedefinitions
      body:
        metadata: {name: widgets.$own}
        spec:
          group: $own
          scope: Namespaced
          names: {kind: Widget, plural: widgets}
          versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
          conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: $webhook, caBundle: Cg==}}}
      quiet: true
    - {get: $customresourcedefinitions/widgets.$own, until: {status: {conditions: [{reason: InvalidCABundle}]}}, pick: [.status]}
    - {merge: $customresourcedefinitions/widgets.$own, body: {spec: {conversion: {webhook: {clientConfig: {caBundle: $webhookCA}}}}}, quiet: true}
    - {get: $customresourcedefinitions/widgets.$own, until: {status: {conditions: [{reason: InitialNamesAccepted}]}}, pick: [.status]}
    - {merge: $customresourcedefinitions/widgets.$own, body: {spec: {conversion: {webhook: {clientConfig: {caBundle: Cg==}}}}}}
