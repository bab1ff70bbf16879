# From the top of the repository: docker build -f deploy/Dockerfile -t mnemo .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked && strip target/release/mnemo

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home mnemo && install -d -o mnemo -m 700 /data
COPY --from=build /source/target/release/mnemo /source/target/release/mnemo-cortex /usr/local/bin/
USER mnemo
ENV MNEMO_HOME=/data MNEMO_MODEL_DIR=/data/models MNEMO_HTTP=0.0.0.0:50001
VOLUME /data
EXPOSE 50001 50003/udp
HEALTHCHECK --start-period=1m CMD ["mnemo", "health", "--quiet"]
ENTRYPOINT ["mnemo"]
CMD ["serve"]
