{{- if not (or .Values.existingSecret (.Values.serve).only) }}
{{- $name := include "mmt.secret" . }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "mmt.labels" . | nindent 4 }}
{{- with lookup "v1" "Secret" .Release.Namespace $name }}
data: {{ toJson .data }}
{{- else }}
{{- $host := printf "%s-coordinator" (include "mmt.name" $) }}
{{- $hosts := concat (list $host (printf "%s.%s.svc" $host $.Release.Namespace) "localhost") $.Values.coordinator.hosts }}
{{- $ca := genCA "mmt" 3650 }}
{{- $certificate := genSignedCert $host (list "127.0.0.1") $hosts 3650 $ca }}
data:
  user.token: {{ randAlphaNum 48 | b64enc }}
  worker.token: {{ randAlphaNum 48 | b64enc }}
  ca.pem: {{ b64enc $ca.Cert }}
  coordinator.pem: {{ b64enc $certificate.Cert }}
  coordinator.key: {{ b64enc $certificate.Key }}
{{- end }}
{{- end }}
