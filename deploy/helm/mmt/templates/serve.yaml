{{- if (.Values.serve).models }}
{{- $name := printf "%s-serve" (include "mmt.name" .) }}
{{- $serve := .Values.serve }}
{{- /* The cluster's keys and role for S3 are not for a pod that takes callers. */}}
{{- $own := dict "Chart" .Chart "Values" (merge (dict "image" .Values.image) (pick $serve "environmentSecret" "serviceAccountName")) }}
{{- $scheme := ternary "HTTPS" "HTTP" $serve.tls }}
{{- $resources := deepCopy $serve.resources }}
{{- if $serve.gpu }}
{{- $resources = merge $resources (dict "limits" (dict "nvidia.com/gpu" 1)) }}
{{- end }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "mmt.labels" . | nindent 4 }}
spec:
  type: {{ $serve.serviceType }}
  selector: {{- include "mmt.labels" . | nindent 4 }}
    app.kubernetes.io/component: serve
  ports:
    - {name: {{ lower $scheme }}, port: 7072}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- include "mmt.labels" . | nindent 4 }}
spec:
  replicas: {{ $serve.replicas }}
  # An old pod stops only once a new one has loaded its models.
  strategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
  selector:
    matchLabels: {{- include "mmt.labels" . | nindent 6 }}
      app.kubernetes.io/component: serve
  template:
    metadata:
      labels: {{- include "mmt.labels" . | nindent 8 }}
        app.kubernetes.io/component: serve
      # The pods restart for a new certificate.
      annotations: {mmt/hosts: {{ join "," $serve.hosts | quote }}}
    spec: {{- include "mmt.pod" $own | nindent 6 }}
      # The server takes up to 60 seconds to answer the requests under way.
      terminationGracePeriodSeconds: 80
      nodeSelector: {{ toJson $serve.nodeSelector }}
      tolerations: {{ toJson $serve.tolerations }}
      containers:
        - name: serve
          {{- include "mmt.container" $own | nindent 10 }}
          workingDir: /models
          command:
            - mmtctl
            - serve
            - --listen=0.0.0.0:7072
            - --token-file=/secrets/serve.token
            {{- if $serve.tls }}
            - --tls-cert=/secrets/serve.pem
            - --tls-key=/secrets/serve.key
            {{- else }}
            - --insecure
            {{- end }}
            - --device={{ ternary "cuda" "cpu" $serve.gpu }}
            {{- range $serve.models }}
            - {{ printf "--model=%s" . | quote }}
            {{- end }}
            {{- range $serve.options }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: HF_HOME, value: /tmp/huggingface}
          ports:
            - {name: {{ lower $scheme }}, containerPort: 7072}
          startupProbe: {httpGet: {path: /health, port: 7072, scheme: {{ $scheme }}}, timeoutSeconds: 5, periodSeconds: 5, failureThreshold: 360}
          readinessProbe: {httpGet: {path: /health, port: 7072, scheme: {{ $scheme }}}, timeoutSeconds: 5, periodSeconds: 2, failureThreshold: 2}
          # The server restarts a failed model itself, so it gets five minutes for that.
          livenessProbe: {httpGet: {path: /health, port: 7072, scheme: {{ $scheme }}}, timeoutSeconds: 10, failureThreshold: 30}
          # The port stays open until the Service has stopped sending callers here.
          lifecycle: {preStop: {exec: {command: [sleep, "5"]}}}
          resources: {{ toJson $resources }}
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: models, mountPath: /models, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        {{- $files := ternary (list "serve.token" "serve.pem" "serve.key") (list "serve.token") $serve.tls }}
        - {{- include "mmt.secretVolume" (prepend $files (include "mmt.serveSecret" .)) | nindent 10 }}
        - {name: scratch, emptyDir: {}}
        {{- with $serve.claim }}
        - {name: models, persistentVolumeClaim: {claimName: {{ quote . }}, readOnly: true}}
        {{- else }}
        - {name: models, emptyDir: {}}
        {{- end }}
{{- else if (.Values.serve).only }}
{{- fail "serve.only needs serve.models" }}
{{- end }}
