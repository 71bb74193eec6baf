{{- if not (or .Values.existingSecret (.Values.serve).only) }}
apiVersion: v1
kind: Secret
{{ include "mmt.credentials" (dict "root" . "name" (include "mmt.secret" .) "server" "coordinator" "hosts" .Values.coordinator.hosts "tokens" (list "user.token" "worker.token")) }}
{{- end }}
