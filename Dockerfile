# The two bases are of one Debian release. Keep that release for as long as a volume lives: it fixes
# the major version of the private Postgres.
ARG BUILD_IMAGE=rust:1.95-slim-bookworm
ARG RUN_IMAGE=debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /source
# The dependencies get a layer of their own, which a change to our code leaves cached.
COPY Cargo.toml Cargo.lock ./
RUN mkdir -p src benches/forum tests/it && touch src/lib.rs tests/it/main.rs \
    && echo 'fn main() {}' | tee src/main.rs > benches/forum/main.rs \
    && cargo build --release --locked --no-default-features --features server
COPY askama.toml build.rs ./
COPY examples examples
COPY migrations migrations
COPY static static
COPY src src
RUN touch src/lib.rs src/main.rs && cargo build --release --locked --no-default-features --features server

FROM ${RUN_IMAGE}
# The package would otherwise make a cluster and a TLS key, which every container would share.
RUN mkdir -p /etc/postgresql-common/createcluster.d \
    && echo 'create_main_cluster = false' > /etc/postgresql-common/createcluster.d/nexo.conf \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ca-certificates curl postgresql tini \
    && rm -rf /var/lib/apt/lists/* /etc/ssl/private/ssl-cert-snakeoil.key \
    && useradd --uid 10001 --home-dir /data --no-create-home nexo \
    && install -d -o nexo -g nexo /data
COPY --from=build /source/target/release/nexo /usr/local/bin/nexo
USER 10001
ENV NEXO_DATA_DIR=/data PORT=8080
VOLUME /data
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=3s --start-period=60s CMD curl -fsS "http://127.0.0.1:$PORT/readyz"
# tini passes SIGTERM on, and reaps what a crashed Postgres leaves.
ENTRYPOINT ["tini", "-s", "--", "nexo"]
