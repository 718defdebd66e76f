FROM node:20-bookworm-slim AS console
WORKDIR /src/console
COPY console/package.json console/package-lock.json console/.npmrc ./
RUN npm ci --no-audit --no-fund
COPY docs/openapi.json ../docs/
COPY console ./
RUN npm run build

FROM rust:1.95-bookworm AS server
WORKDIR /src
COPY . .
COPY --from=console /src/console/dist console/dist
# The build script takes a console that is newer than its sources, and so needs no npm.
RUN touch console/dist/index.html && cargo build --release --locked -p hookweir

FROM debian:bookworm-slim
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates \
 && rm -rf /var/lib/apt/lists/* \
 && install -d -o 10001 -g 10001 -m 0700 /var/lib/hookweir
COPY --from=server /src/target/release/hookweir /usr/local/bin/
USER 10001:10001
VOLUME /var/lib/hookweir
# `serve` applies the hookweir.yaml of its working folder, if there is one.
WORKDIR /etc/hookweir
EXPOSE 8787
# The first start prints the admin token to standard output. The log goes to standard error.
ENTRYPOINT ["sh", "-c", "exec hookweir serve --data /var/lib/hookweir --listen 0.0.0.0:8787 \"$@\" >/dev/null", "hookweir"]
