image:
  # Required. Build it from deploy/docker, and push it where the cluster can pull it.
  repository: ""
  # By default, the chart's appVersion.
  tag: ""
  pullSecrets: []

# Set one of the two, unless serve.only is true.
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

# A Secret whose keys become variables of the coordinator and the workers, such as AWS_ACCESS_KEY_ID.
environmentSecret: ""
# For a role in place of keys.
serviceAccountName: default

# A Secret with user.token, worker.token, ca.pem, coordinator.pem and coordinator.key.
# By default the chart makes one, and keeps it across upgrades.
existingSecret: ""

coordinator:
  # Further names or addresses for the chart's certificate, such as a load balancer's.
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
  # InfiniBand or RoCE. Without it, gradients cross between workers over the pods' own network.
  rdma:
    # What the cluster's device plugin offers, such as rdma/hca_shared_devices_a.
    resource: ""
    count: 1
    # Networks that Multus adds to each pod, as RoCE and SR-IOV need.
    networks: []
  sharedMemory: 2Gi
  # For copies of artifacts that are on S3, and for published models. Half of it is a cache.
  scratch:
    gib: 100
    # By default it is on the node's own disk.
    storageClassName: ""
  # How long ranks get to checkpoint when a pod is stopped. The pod gets 30 seconds more.
  stopSeconds: 120
  # Such as NCCL_SOCKET_IFNAME.
  environment: {}
  resources:
    requests: {cpu: "8", memory: 32Gi}
  nodeSelector: {}
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}

# `mmtctl serve`, which is deployed if it has models.
serve:
  # Each is a value of --model: a folder of the claim, such as desk=en-de/model, or an hf: name.
  models: []
  # A claim with the models, which is mounted read-only at /models. Replicas on several nodes need
  # ReadOnlyMany or ReadWriteMany.
  claim: ""
  # Further options, such as --glossary=terms.csv.
  options: []
  # Leaves out the coordinator and the workers.
  only: false
  replicas: 1
  # Whether each replica takes a GPU. An upgrade then needs one more for a while.
  gpu: false
  # Switch this off only where something else encrypts the traffic, such as a service mesh.
  tls: true
  # A Secret with serve.token, serve.pem and serve.key. By default the chart makes one, with a
  # ca.pem for callers, and keeps it across upgrades.
  existingSecret: ""
  # A Secret whose keys become its variables, such as HF_TOKEN.
  environmentSecret: ""
  serviceAccountName: default
  # Further names or addresses for the chart's certificate, such as a load balancer's.
  hosts: []
  serviceType: ClusterIP
  # While a new version of a model takes over, the old one is in memory too.
  resources:
    requests: {cpu: "2", memory: 4Gi}
  nodeSelector: {}
  tolerations: []
