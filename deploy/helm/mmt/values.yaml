image:
  # Required. Build it from deploy/docker, and push it where the cluster can pull it.
  repository: ""
  # By default, the chart's appVersion.
  tag: ""
  pullSecrets: []

# Set one of the two.
artifacts:
  # s3://BUCKET/PREFIX
  url: ""
  # A ReadWriteMany claim.
  claim: ""

data:
  # A claim with the corpora, which workers mount read-only at /data.
  claim: ""
  # Places on S3 that jobs may read too, each as s3://BUCKET/PREFIX.
  urls: []

# A Secret whose keys become variables of every pod, such as AWS_ACCESS_KEY_ID.
environmentSecret: ""
# For a role in place of keys.
serviceAccountName: default

# A Secret with user.token, worker.token, ca.pem, coordinator.pem and coordinator.key.
# By default the chart makes one, and keeps it across upgrades.
existingSecret: ""

coordinator:
  # Further names for the chart's certificate, such as a load balancer's.
  hosts: []
  serviceType: ClusterIP
  storage: 10Gi
  storageClassName: ""
  resources:
    requests: {cpu: 500m, memory: 512Mi}
  nodeSelector: {}

workers:
  replicas: 1
  # For each worker. With 0, it offers one CPU device.
  gpus: 8
  sharedMemory: 2Gi
  # How long ranks get to checkpoint when a pod is stopped. The pod gets 30 seconds more.
  stopSeconds: 120
  # Such as NCCL_SOCKET_IFNAME.
  environment: {}
  resources:
    requests: {cpu: "8", memory: 32Gi}
  nodeSelector: {}
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
