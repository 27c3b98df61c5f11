apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "bcs.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "bcs.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "bcs.selector" . | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      automountServiceAccountToken: false
      # They would be variables that start with BCS_, as the flags do.
      enableServiceLinks: false
      # The shutdown delay, 20 s for requests to finish, and time to close the database.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "bcs.selector" . | nindent 14 }}
      containers:
        - name: gateway
          image: {{ include "bcs.image" . | quote }}
          env:
            - name: BCS_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: {{ .Values.databaseSecret | quote }}, key: url}
            {{- range $flag, $value := include "bcs.flags" . | fromJson }}
            - name: BCS_{{ $flag | upper | replace "-" "_" }}
              value: {{ quote $value }}
            {{- end }}
            {{- range .Values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: https, containerPort: {{ (include "bcs.flags" . | fromJson).listen | splitList ":" | last | int }}}
          startupProbe:
            httpGet: {path: /livez, port: https, scheme: HTTPS}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /livez, port: https, scheme: HTTPS}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 3
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/bcs}
            - {name: keys, mountPath: /etc/bcs/keys, readOnly: true}
            {{- if .Values.tlsSecret }}
            - {name: tls, mountPath: /etc/bcs/tls, readOnly: true}
            {{- end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: data, emptyDir: {}}
        - name: keys
          secret: {secretName: {{ .Values.keysSecret | quote }}, defaultMode: 288} # 0440
        {{- with .Values.tlsSecret }}
        - name: tls
          secret: {secretName: {{ quote . }}, defaultMode: 288}
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
