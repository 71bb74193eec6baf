# A coordinator and a worker on one machine. Only loopback reaches them, so they use no TLS.
#
#   DATA=/your/corpora docker compose --profile cpu up --detach      (or --profile cuda)
#   docker compose cp coordinator:/var/lib/mmt/user.token .
#   mmtctl workers --token-file user.token
name: mmt

x-worker: &worker
  command: >
    mmt-worker --coordinator http://coordinator:7070 --insecure --token-file worker.token
    --name worker --data-root /data
  volumes: [state:/var/lib/mmt, "${DATA:-./data}:/data:ro"]
  depends_on: {coordinator: {condition: service_healthy}}
  restart: unless-stopped
  # The worker gives its ranks 120 seconds to checkpoint.
  stop_grace_period: 150s

services:
  coordinator:
    build: {context: ../.., dockerfile: deploy/docker/cpu.Dockerfile}
    command: mmt-coordinator --state /var/lib/mmt --listen 0.0.0.0:7070 --http 0.0.0.0:7071 --insecure
    ports: ["127.0.0.1:7070:7070", "127.0.0.1:7071:7071"]
    volumes: [state:/var/lib/mmt]
    healthcheck: {test: [CMD, mmtctl, workers, --token-file, user.token], interval: 5s}
    restart: unless-stopped

  cpu-worker:
    <<: *worker
    profiles: [cpu]
    build: {context: ../.., dockerfile: deploy/docker/cpu.Dockerfile}

  cuda-worker:
    <<: *worker
    profiles: [cuda]
    build: {context: ../.., dockerfile: deploy/docker/cuda.Dockerfile}
    shm_size: 2gb
    ulimits: {memlock: -1}
    deploy: {resources: {reservations: {devices: [{driver: nvidia, count: all, capabilities: [gpu]}]}}}

volumes:
  state:
