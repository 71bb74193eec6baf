{{/* Leaves room in 63 characters for "-coordinator" and a StatefulSet's own suffix. */}}
{{- define "mmt.name" -}}
{{ .Release.Name | trunc 40 | trimSuffix "-" }}
{{- end }}

{{- define "mmt.secret" -}}
{{ .Values.existingSecret | default (printf "%s-secrets" (include "mmt.name" .)) }}
{{- end }}

{{- define "mmt.serveSecret" -}}
{{ .Values.serve.existingSecret | default (printf "%s-serve" (include "mmt.name" .)) }}
{{- end }}

{{- define "mmt.labels" -}}
app.kubernetes.io/name: mmt
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "mmt.artifacts" -}}
{{- if eq (empty .Values.artifacts.url) (empty .Values.artifacts.claim) }}
{{- fail "set either artifacts.url or artifacts.claim" }}
{{- end }}
{{- .Values.artifacts.url | default "/artifacts" }}
{{- end }}

{{- define "mmt.pod" -}}
serviceAccountName: {{ .Values.serviceAccountName | quote }}
automountServiceAccountToken: false
# Kubernetes would otherwise set MMT_COORDINATOR_PORT and the like.
enableServiceLinks: false
imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "mmt.container" -}}
{{- $repository := required "set image.repository" .Values.image.repository -}}
image: {{ printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion | toString) | quote }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- with .Values.environmentSecret }}
envFrom: [{secretRef: {name: {{ quote . }}}}]
{{- end }}
{{- end }}
