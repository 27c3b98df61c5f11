apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-frontend
data:
  fe.conf: |
    {{- range $name, $value := .Values.frontend.settings }}
    {{ $name }} = {{ $value }}
    {{- end }}
