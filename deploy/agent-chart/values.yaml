image:
  # Required: where you pushed the image of deploy/Dockerfile.
  repository: ""
  # The chart's appVersion if empty. It must be text, so quote a tag such as "1.10".
  tag: ""
  pullSecrets: []

# What `bcs-client cluster agent ID -o config` prints. Give it with --set-file config=FILE.
config: ""
# Or a Secret that has it under the key agent.yaml, so that Helm's records hold no token.
configSecret: ""

replicas: 2
# The most that anybody can do in this cluster through the gateway.
clusterRole: cluster-admin

# Variables, as in a Pod: [{name: HTTPS_PROXY, value: "http://proxy.example.com:3128"}]
extraEnv: []
resources:
  requests: {cpu: 50m, memory: 64Mi}
nodeSelector: {}
tolerations: []
