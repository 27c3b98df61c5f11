# The agent's Deployment, without its image. It meets Pod Security's level `restricted`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: bcs-agent
  namespace: bcs-system
  labels: {app.kubernetes.io/name: bcs-agent}
spec:
  replicas: 2
  # The agents may be the only way into the cluster, so none stops before its successor has connected.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: bcs-agent}
  template:
    metadata:
      labels: {app.kubernetes.io/name: bcs-agent}
    spec:
      serviceAccountName: bcs-agent
      # A request that is in flight gets 20 s to finish.
      terminationGracePeriodSeconds: 30
      # They could be variables that start with BCS_, as the flags do.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: bcs-agent}
      containers:
        - name: agent
          args: [agent, --config, /etc/bcs-agent/agent.yaml, --ready-file, /run/bcs-agent/ready]
          readinessProbe:
            exec: {command: [test, -e, /run/bcs-agent/ready]}
            periodSeconds: 5
          resources:
            requests: {cpu: 50m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/bcs-agent, readOnly: true}
            - {name: run, mountPath: /run/bcs-agent}
      volumes:
        - name: config
          secret: {secretName: bcs-agent, defaultMode: 288} # 0440
        - {name: run, emptyDir: {}}
