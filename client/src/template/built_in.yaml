# What the template of each common built-in kind has besides its type and name. Their schemas require too little to
# make a valid object from.
configmaps:
  data: {key: value}
secrets:
  stringData: {key: value}
services:
  spec:
    selector: {app: example}
    ports: [{port: 80, targetPort: 8080}]
persistentvolumeclaims:
  spec:
    accessModes: [ReadWriteOnce]
    resources: {requests: {storage: 1Gi}}
pods:
  spec:
    containers: [{name: main, image: "example:1.0"}]
deployments.apps:
  spec:
    replicas: 1
    selector: {matchLabels: {app: example}}
    template:
      metadata: {labels: {app: example}}
      spec:
        containers: [{name: main, image: "example:1.0"}]
statefulsets.apps:
  spec:
    replicas: 1
    selector: {matchLabels: {app: example}}
    template:
      metadata: {labels: {app: example}}
      spec:
        containers: [{name: main, image: "example:1.0"}]
daemonsets.apps:
  spec:
    selector: {matchLabels: {app: example}}
    template:
      metadata: {labels: {app: example}}
      spec:
        containers: [{name: main, image: "example:1.0"}]
jobs.batch:
  spec:
    template:
      spec:
        restartPolicy: Never
        containers: [{name: main, image: "example:1.0"}]
cronjobs.batch:
  spec:
    schedule: 0 3 * * *
    jobTemplate:
      spec:
        template:
          spec:
            restartPolicy: Never
            containers: [{name: main, image: "example:1.0"}]
ingresses.networking.k8s.io:
  spec:
    rules:
      - host: www.example.com
        http:
          paths: [{path: /, pathType: Prefix, backend: {service: {name: my-service, port: {number: 80}}}}]
roles.rbac.authorization.k8s.io:
  rules: [{apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}]
rolebindings.rbac.authorization.k8s.io:
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: my-role}
  subjects: [{kind: ServiceAccount, name: my-serviceaccount}]
