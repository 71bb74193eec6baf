{{- /* The server has secrets of its own, so that neither it nor its callers can reach the cluster. */}}
{{- if and (.Values.serve).models (not (.Values.serve).existingSecret) }}
{{- $name := include "mmt.serveSecret" . }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "mmt.labels" . | nindent 4 }}
{{- with lookup "v1" "Secret" .Release.Namespace $name }}
data: {{ toJson .data }}
{{- else }}
{{- $host := printf "%s-serve" (include "mmt.name" $) }}
{{- $hosts := concat (list $host (printf "%s.%s.svc" $host $.Release.Namespace) "localhost") $.Values.serve.hosts }}
{{- $ca := genCA "mmt serve" 3650 }}
{{- $certificate := genSignedCert $host (list "127.0.0.1") $hosts 3650 $ca }}
data:
  serve.token: {{ randAlphaNum 48 | b64enc }}
  ca.pem: {{ b64enc $ca.Cert }}
  serve.pem: {{ b64enc $certificate.Cert }}
  serve.key: {{ b64enc $certificate.Key }}
{{- end }}
{{- end }}
