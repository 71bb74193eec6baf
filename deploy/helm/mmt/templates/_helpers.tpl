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

{{/*
The metadata and data of a Secret with tokens and a certificate. An upgrade keeps the tokens and the
CA, and issues a new certificate if `hosts` has changed.
*/}}
{{- define "mmt.credentials" -}}
{{- $old := lookup "v1" "Secret" .root.Release.Namespace .name }}
{{- $data := deepCopy ($old.data | default dict) }}
{{- range .tokens }}
{{- $_ := set $data . (get $data . | default (randAlphaNum 48 | b64enc)) }}
{{- end }}
{{- $host := printf "%s-%s" (include "mmt.name" .root) .server }}
{{- $names := list $host (printf "%s.%s.svc" $host .root.Release.Namespace) "localhost" }}
{{- $addresses := list "127.0.0.1" }}
{{- $certificate := get $data (printf "%s.pem" .server) }}
{{- $signed := regexReplaceAll "-----[^-]*-----|\\s" (b64dec $certificate) "" | b64dec }}
{{- $hasAll := not (empty $certificate) }}
{{- range .hosts }}
{{- if regexMatch "^[0-9.]+$|:" (toString .) }}
{{- $addresses = append $addresses (toString .) }}
{{- $hasAll = false }}
{{- else }}
{{- $names = append $names . }}
{{- $hasAll = and $hasAll (contains . $signed) }}
{{- end }}
{{- end }}
{{- $hosts := join "," .hosts }}
{{- $annotations := dig "metadata" "annotations" dict $old }}
{{- /* The chart of 0.1.0 noted no hosts and kept no key of its CA, so its certificate stays if it can. */}}
{{- if not (ternary (eq (get $annotations "mmt/hosts") $hosts) $hasAll (hasKey $annotations "mmt/hosts")) }}
{{- if not (hasKey $data "ca.key") }}
{{- $ca := genCA (printf "mmt %s" .server) 3650 }}
{{- $data = merge (dict "ca.pem" (b64enc $ca.Cert) "ca.key" (b64enc $ca.Key)) $data }}
{{- end }}
{{- $ca := buildCustomCert (get $data "ca.pem") (get $data "ca.key") }}
{{- $new := genSignedCert $host $addresses $names 3650 $ca }}
{{- $_ := set $data (printf "%s.pem" .server) (b64enc $new.Cert) }}
{{- $_ := set $data (printf "%s.key" .server) (b64enc $new.Key) }}
{{- end -}}
metadata:
  name: {{ .name }}
  labels: {{- include "mmt.labels" .root | nindent 4 }}
  annotations: {mmt/hosts: {{ quote $hosts }}}
data: {{ toJson $data }}
{{- end }}

{{/* A volume with only these files of a Secret. No pod gets the CA's key. */}}
{{- define "mmt.secretVolume" -}}
name: secrets
secret:
  secretName: {{ first . | quote }}
  items:
  {{- range rest . }}
    - {key: {{ . }}, path: {{ . }}}
  {{- end }}
{{- end }}
