{{- /* The server has secrets of its own, so that neither it nor its callers can reach the cluster. */}}
{{- if and (.Values.serve).models (not (.Values.serve).existingSecret) }}
apiVersion: v1
kind: Secret
{{ include "mmt.credentials" (dict "root" . "name" (include "mmt.serveSecret" .) "server" "serve" "hosts" .Values.serve.hosts "tokens" (list "serve.token")) }}
{{- end }}
