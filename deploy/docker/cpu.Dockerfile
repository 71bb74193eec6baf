# docker build --file deploy/docker/cpu.Dockerfile --tag mmt:0.2.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked

FROM debian:bookworm-slim
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -r /var/lib/apt/lists \
    && useradd --uid 10001 --home-dir /var/lib/mmt --create-home mmt
COPY --from=build /src/target/release/mmtctl /src/target/release/mmt-coordinator \
    /src/target/release/mmt-worker /usr/local/bin/
USER 10001
WORKDIR /var/lib/mmt
CMD ["mmtctl", "--help"]
