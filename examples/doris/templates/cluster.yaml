{{- $version := .Values.version | default .Chart.AppVersion }}
apiVersion: databases.example.com/v1
kind: DorisCluster
metadata:
  name: {{ .Release.Name }}
spec:
  frontend:
    image: apache/doris:fe-{{ $version }}
    replicas: {{ .Values.frontend.replicas }}
    storage: {{ .Values.frontend.storage }}
    configMap: {{ .Release.Name }}-frontend
  backend:
    image: apache/doris:be-{{ $version }}
    replicas: {{ .Values.backend.replicas }}
    storage: {{ .Values.backend.storage }}
  {{- with .Values.compute.replicas }}
  compute:
    image: apache/doris:be-{{ $version }}
    replicas: {{ . }}
  {{- end }}
