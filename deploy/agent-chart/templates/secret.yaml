{{- if eq (empty .Values.config) (empty .Values.configSecret) }}
{{- fail "give either --set-file config=FILE, with what `bcs-client cluster agent ID -o config` prints, or configSecret" }}
{{- end }}
{{- with .Values.config }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "agent.metadata" $ | nindent 2 }}
data:
  agent.yaml: {{ b64enc . }}
{{- end }}
