{{- define "agent.selector" -}}
{app.kubernetes.io/name: {{ .Release.Name | quote }}}
{{- end }}

{{- define "agent.metadata" -}}
name: {{ .Release.Name | quote }}
namespace: {{ .Release.Namespace | quote }}
labels: {{ include "agent.selector" . }}
{{- end }}
