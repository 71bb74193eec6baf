{{- if not (.Values.serve).only }}
{{- $name := include "mmt.name" . }}
{{- $gpus := int .Values.workers.gpus }}
{{- $resources := deepCopy .Values.workers.resources }}
{{- if $gpus }}
{{- $resources = merge $resources (dict "limits" (dict "nvidia.com/gpu" $gpus)) }}
{{- end }}
{{- /* An upgrade with --reuse-values has none of the values that its release lacked. */}}
{{- $rdma := .Values.workers.rdma | default dict }}
{{- with $rdma.resource }}
{{- $resources = merge $resources (dict "limits" (dict . ($rdma.count | default 1 | int))) }}
{{- end }}
{{- $scratch := .Values.workers.scratch | default dict }}
{{- $gib := $scratch.gib | default 100 | int }}
{{- if and .Values.artifacts.url (not $scratch.storageClassName) }}
{{- $resources = merge $resources (dict "requests" (dict "ephemeral-storage" (printf "%dGi" $gib))) }}
{{- end }}
# A StatefulSet, so that a worker comes back under its own name.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}-worker
  labels: {{- include "mmt.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.workers.replicas }}
  serviceName: {{ $name }}-worker
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "mmt.labels" . | nindent 6 }}
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels: {{- include "mmt.labels" . | nindent 8 }}
        app.kubernetes.io/component: worker
      {{- with $rdma.networks }}
      annotations: {k8s.v1.cni.cncf.io/networks: {{ join "," . | quote }}}
      {{- end }}
    spec: {{- include "mmt.pod" . | nindent 6 }}
      terminationGracePeriodSeconds: {{ add .Values.workers.stopSeconds 30 }}
      nodeSelector: {{ toJson .Values.workers.nodeSelector }}
      tolerations: {{ toJson .Values.workers.tolerations }}
      containers:
        - name: worker
          {{- include "mmt.container" . | nindent 10 }}
          command:
            - mmt-worker
            - --coordinator=https://{{ $name }}-coordinator:7070
            - --ca-file=/secrets/ca.pem
            - --token-file=/secrets/worker.token
            - --devices={{ if $gpus }}cuda:{{ until $gpus | join "," }}{{ else }}cpu:1{{ end }}
            - --stop-timeout={{ .Values.workers.stopSeconds }}
            - --cache-gib={{ div $gib 2 }}
            - --health=0.0.0.0:7072
            - --data-root=/data
            {{- range .Values.data.urls }}
            - {{ printf "--data-root=%s" . | quote }}
            {{- end }}
          env:
            {{- if not (hasKey .Values.workers.environment "HF_HOME") }}
            - {name: HF_HOME, value: /tmp/huggingface}
            {{- end }}
            {{- range $key, $value := .Values.workers.environment }}
            - {name: {{ quote $key }}, value: {{ quote $value }}}
            {{- end }}
          ports:
            - {name: health, containerPort: 7072}
          # A worker without its coordinator is not ready, but it goes on training.
          readinessProbe: {grpc: {port: 7072, service: attached}, timeoutSeconds: 10}
          livenessProbe: {grpc: {port: 7072}, timeoutSeconds: 10, failureThreshold: 12}
          resources: {{ toJson $resources }}
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: shared-memory, mountPath: /dev/shm}
            - {name: scratch, mountPath: /tmp}
            - {name: data, mountPath: /data, readOnly: true}
            {{- if .Values.artifacts.claim }}
            - {name: artifacts, mountPath: /artifacts}
            {{- end }}
      volumes:
        - {{- include "mmt.secretVolume" (list (include "mmt.secret" .) "ca.pem" "worker.token") | nindent 10 }}
        - {name: shared-memory, emptyDir: {medium: Memory, sizeLimit: {{ quote .Values.workers.sharedMemory }}}}
        {{- with $scratch.storageClassName }}
        - name: scratch
          ephemeral:
            volumeClaimTemplate:
              spec:
                accessModes: [ReadWriteOnce]
                storageClassName: {{ quote . }}
                resources: {requests: {storage: {{ $gib }}Gi}}
        {{- else }}
        - {name: scratch, emptyDir: {sizeLimit: {{ $gib }}Gi}}
        {{- end }}
        {{- with .Values.data.claim }}
        - {name: data, persistentVolumeClaim: {claimName: {{ quote . }}, readOnly: true}}
        {{- else }}
        - {name: data, emptyDir: {}}
        {{- end }}
        {{- with .Values.artifacts.claim }}
        - {name: artifacts, persistentVolumeClaim: {claimName: {{ quote . }}}}
        {{- end }}
{{- end }}
