image:
  # Required: where you pushed the image of deploy/Dockerfile.
  repository: ""
  # The chart's appVersion if empty. Quote a tag that looks like a number, such as "1.10".
  tag: ""
  pullSecrets: []

replicas: 3

# Secrets that you create, so that Helm's records hold no key or password and uninstalling deletes none.
# The files that `bcs-gateway keys init` writes.
keysSecret: bcs-keys
# A postgres:// URL under the key `url`.
databaseSecret: bcs-database
# A kubernetes.io/tls Secret to serve. Without one, the gateway's own authority signs a certificate.
tlsSecret: ""
# Names for that generated certificate, besides the Service's.
tlsNames: []
# The cluster's DNS domain, which ends the Service's full name.
clusterDomain: cluster.local

# Any other flags, without their dashes: {keep-history: 30d, webhook-allow: [10.0.0.0/8, 192.168.0.0/16]}
flags: {}
# Other variables, as in a Pod: [{name: HTTPS_PROXY, value: "http://proxy.example.com:3128"}]
extraEnv: []

service:
  type: ClusterIP
  port: 443
  annotations: {}

# Each replica holds the Mesos-style clusters that are in use in memory. Set a memory limit, or flags.memory-budget:
# without either, the budget is half of the node's memory.
resources:
  requests: {cpu: 250m, memory: 256Mi}

# For the files that flags name, such as oidc-ca-file.
extraVolumes: []
extraVolumeMounts: []

podAnnotations: {}
nodeSelector: {}
tolerations: []
