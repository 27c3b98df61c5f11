{{- define "bcs.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "bcs.metadata" -}}
name: {{ .Release.Name | quote }}
labels:
  {{- include "bcs.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The gateway's flags as a map: the user's over the chart's. */}}
{{- define "bcs.flags" -}}
{{- $service := printf "%s.%s" .Release.Name .Release.Namespace }}
{{- $names := concat (list .Release.Name $service (print $service ".svc")) .Values.tlsNames }}
{{- $flags := dict "listen" "0.0.0.0:8443" "data-dir" "/var/lib/bcs" "keys-dir" "/etc/bcs/keys"
  "tls-name" (join "," $names) "shutdown-delay" "5s" "log-format" "json" "audit-log" "-" }}
{{- if .Values.tlsSecret }}
{{- $flags = merge $flags (dict "tls-cert-file" "/etc/bcs/tls/tls.crt" "tls-key-file" "/etc/bcs/tls/tls.key") }}
{{- end }}
{{- toJson (mergeOverwrite $flags .Values.flags) }}
{{- end }}
