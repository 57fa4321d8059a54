# fairlead-server, with the workbench in it. docs/server.md says how to run it.

FROM node:24-bookworm-slim AS node

FROM rust:1.96-bookworm AS build
# Node builds the workbench, and is not in the final image.
COPY --from=node /usr/local /usr/local
RUN rustup target add wasm32-unknown-unknown
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/root/.cache \
    --mount=type=cache,target=/source/target \
    make server && cp target/release/fairlead-server /

FROM debian:bookworm-slim
# Roots for providers' certificates, time zones for prompts, and curl for the health check.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o 10001 -g 10001 /var/lib/fairlead
COPY --from=build /fairlead-server /usr/local/bin/
USER 10001:10001
# The state goes below this, unless FAIRLEAD_STATE is set, which the catalog's .env may do.
WORKDIR /var/lib/fairlead
VOLUME /var/lib/fairlead
EXPOSE 8787
HEALTHCHECK --interval=10s --timeout=8s \
    CMD ["curl", "--fail", "--silent", "--noproxy", "*", "http://127.0.0.1:8787/readyz"]
ENTRYPOINT ["fairlead-server", "--host", "0.0.0.0", "--catalog", "/etc/fairlead"]
