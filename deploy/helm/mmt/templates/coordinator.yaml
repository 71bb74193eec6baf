{{- if not (.Values.serve).only }}
{{- $name := printf "%s-coordinator" (include "mmt.name" .) }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "mmt.labels" . | nindent 4 }}
spec:
  type: {{ .Values.coordinator.serviceType }}
  selector: {{- include "mmt.labels" . | nindent 4 }}
    app.kubernetes.io/component: coordinator
  ports:
    - {name: grpc, port: 7070}
    - {name: https, port: 7071}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "mmt.labels" . | nindent 4 }}
spec:
  replicas: 1
  serviceName: {{ $name }}
  selector:
    matchLabels: {{- include "mmt.labels" . | nindent 6 }}
      app.kubernetes.io/component: coordinator
  template:
    metadata:
      labels: {{- include "mmt.labels" . | nindent 8 }}
        app.kubernetes.io/component: coordinator
      # The pod restarts for a new certificate.
      annotations: {mmt/hosts: {{ join "," .Values.coordinator.hosts | quote }}}
    spec: {{- include "mmt.pod" . | nindent 6 }}
      nodeSelector: {{ toJson .Values.coordinator.nodeSelector }}
      containers:
        - name: coordinator
          {{- include "mmt.container" . | nindent 10 }}
          command:
            - mmt-coordinator
            - --state=/state
            - --listen=0.0.0.0:7070
            - --http=0.0.0.0:7071
            - {{ printf "--artifacts=%s" (include "mmt.artifacts" .) | quote }}
            - --tls-cert=/secrets/coordinator.pem
            - --tls-key=/secrets/coordinator.key
          # For the probes, and for `kubectl exec ... -- mmtctl`.
          env:
            - {name: MMT_COORDINATOR, value: "https://localhost:7070"}
            - {name: MMT_CA_FILE, value: /secrets/ca.pem}
            - {name: MMT_TOKEN_FILE, value: /secrets/user.token}
          ports:
            - {name: grpc, containerPort: 7070}
            - {name: https, containerPort: 7071}
          # The kubelet's own gRPC probe cannot speak TLS.
          startupProbe: {exec: {command: [mmtctl, workers]}, timeoutSeconds: 10, periodSeconds: 2, failureThreshold: 150}
          readinessProbe: {exec: {command: [mmtctl, workers]}, timeoutSeconds: 10}
          livenessProbe: {exec: {command: [mmtctl, workers]}, timeoutSeconds: 10, failureThreshold: 6}
          resources: {{ toJson .Values.coordinator.resources }}
          volumeMounts:
            - {name: state, mountPath: /state}
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: secrets, mountPath: /state/user.token, subPath: user.token, readOnly: true}
            - {name: secrets, mountPath: /state/worker.token, subPath: worker.token, readOnly: true}
            - {name: scratch, mountPath: /tmp}
            {{- if .Values.artifacts.claim }}
            - {name: artifacts, mountPath: /artifacts}
            {{- end }}
      volumes:
        - {{- include "mmt.secretVolume" (list (include "mmt.secret" .) "user.token" "worker.token" "ca.pem" "coordinator.pem" "coordinator.key") | nindent 10 }}
        - {name: scratch, emptyDir: {}}
        {{- with .Values.artifacts.claim }}
        - {name: artifacts, persistentVolumeClaim: {claimName: {{ quote . }}}}
        {{- end }}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ quote .Values.coordinator.storage }}}}
        {{- with .Values.coordinator.storageClassName }}
        storageClassName: {{ quote . }}
        {{- end }}
{{- end }}
