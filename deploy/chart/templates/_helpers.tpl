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

{{/* A value as text. Helm reads a file's numbers as floats, which would print as 2.0260301e+07. */}}
{{- define "bcs.text" -}}
{{- if kindIs "invalid" .value }}
{{- else if kindIs "slice" .value }}
{{- /* A claim's value may hold commas, so the gateway takes one claim on each line. */}}
{{- join (eq .name "flags.oidc-required-claim" | ternary "\n" ",") .value }}
{{- else if not (kindIs "float64" .value) }}
{{- .value }}
{{- else if lt .value 9007199254740992.0 }}
{{- printf "%.0f" .value }}
{{- else }}
{{- fail (printf "%s has more digits than a YAML number keeps: put it in quotes" .name) }}
{{- end }}
{{- end }}

{{- define "bcs.image" -}}
{{- $repository := required "set image.repository to where you pushed the image" .Values.image.repository }}
{{- $tag := .Values.image.tag }}
{{- /* Helm reads 2.0 as 2, which is another image's tag. Only a larger number is surely a build's or a date. */}}
{{- if and (kindIs "float64" $tag) (lt $tag 100.0) }}
{{- fail "image.tag is a number, and YAML does not tell 2.0 from 2: put it in quotes" }}
{{- end }}
{{- $repository }}:{{ include "bcs.text" (dict "name" "image.tag" "value" $tag) | default .Chart.AppVersion }}
{{- end }}

{{/* The gateway's flags as a map of text: the user's over the chart's. A null or empty one is not set. */}}
{{- define "bcs.flags" -}}
{{- $flags := dict "listen" "0.0.0.0:8443" "data-dir" "/var/lib/bcs" "keys-dir" "/etc/bcs/keys"
  "shutdown-delay" "5s" "log-format" "json" "audit-log" "-" }}
{{- if .Values.tlsSecret }}
{{- $flags = merge $flags (dict "tls-cert-file" "/etc/bcs/tls/tls.crt" "tls-key-file" "/etc/bcs/tls/tls.key") }}
{{- end }}
{{- range $flag, $value := .Values.flags }}
{{- with include "bcs.text" (dict "name" (print "flags." $flag) "value" $value) | trimSuffix "\n" }}
{{- $_ := set $flags $flag . }}
{{- end }}
{{- end }}

{{- /* The user's names add to the Service's, which callers in the cluster still need. */}}
{{- $service := printf "%s.%s" .Release.Name .Release.Namespace }}
{{- $domain := .Values.clusterDomain | default "cluster.local" }}
{{- $names := list .Release.Name $service (print $service ".svc") (print $service ".svc." $domain) }}
{{- $names = concat $names (.Values.tlsNames | default list) (list (get $flags "tls-name")) }}
{{- toJson (set $flags "tls-name" (compact $names | join ",")) }}
{{- end }}
