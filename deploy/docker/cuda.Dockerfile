# docker build --file deploy/docker/cuda.Dockerfile --tag mmt:0.2.0-cuda .
FROM rust:1.95-bookworm AS rust

FROM nvidia/cuda:13.0.1-devel-ubuntu24.04 AS build
COPY --from=rust /usr/local/rustup /usr/local/rustup
COPY --from=rust /usr/local/cargo /usr/local/cargo
ENV RUSTUP_HOME=/usr/local/rustup CARGO_HOME=/usr/local/cargo PATH=/usr/local/cargo/bin:$PATH
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates
WORKDIR /src
COPY . .
RUN CUDA_COMPUTE_CAP=80 cargo build --release --locked --features cuda

# It has cuBLAS, cuRAND and NCCL. The container's runtime adds the driver.
FROM nvidia/cuda:13.0.1-runtime-ubuntu24.04
# Without libibverbs and its drivers, NCCL passes over InfiniBand and RoCE, and uses sockets.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libibverbs1 ibverbs-providers \
    && rm -r /var/lib/apt/lists \
    && useradd --uid 10001 --home-dir /var/lib/mmt --create-home mmt
COPY --from=build /src/target/release/mmtctl /src/target/release/mmt-coordinator \
    /src/target/release/mmt-worker /usr/local/bin/
USER 10001
WORKDIR /var/lib/mmt
ENTRYPOINT []
CMD ["mmtctl", "--help"]
