apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "agent.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  # The agents may be the only way into the cluster, so none stops before its successor has connected.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{ include "agent.selector" . }}
  template:
    metadata:
      labels: {{ include "agent.selector" . }}
      annotations:
        # A new enrolment replaces the Pods.
        gateway.bcs.io/enrolment: {{ sha256sum .Values.config | quote }}
    spec:
      serviceAccountName: {{ .Release.Name | quote }}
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
      {{- range $field, $value := dict "imagePullSecrets" .Values.image.pullSecrets "nodeSelector" .Values.nodeSelector
        "tolerations" .Values.tolerations }}
      {{- with $value }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{ include "agent.selector" . }}
      containers:
        - name: agent
          {{- $repository := required "set image.repository to where you pushed the image" .Values.image.repository }}
          image: {{ printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          args: [agent, --config, /etc/bcs-agent/agent.yaml, --ready-file, /run/bcs-agent/ready]
          {{- with .Values.extraEnv }}
          env: {{ toJson . }}
          {{- end }}
          readinessProbe:
            exec: {command: [test, -e, /run/bcs-agent/ready]}
            periodSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/bcs-agent, readOnly: true}
            - {name: run, mountPath: /run/bcs-agent}
      volumes:
        - name: config
          secret: {secretName: {{ .Values.configSecret | default .Release.Name | quote }}, defaultMode: 288} # 0440
        - {name: run, emptyDir: {}}
