# From the repository's root: docker build --platform linux/amd64 --file deploy/Dockerfile --tag moulin .

FROM mambaorg/micromamba:2.3.2 AS conda
USER root

FROM conda AS build
WORKDIR /src
# The toolchain is a layer of its own, which a change to the sources leaves alone.
COPY dev environment.yml ./
RUN ./dev setup
COPY . .
RUN ./dev build && .env/tools/bin/cmake --install build/release --prefix /opt/moulin

# For compose.yaml: the MinIO that the tests run against.
FROM conda AS minio
COPY tests/environment.yml /tmp/
RUN package=$(grep -o 'minio-server=.*' /tmp/environment.yml) \
 && micromamba install --yes --name base --override-channels --channel conda-forge "$package" \
 && micromamba clean --all --yes \
 && install --directory --owner "$MAMBA_USER" /data /data/lake
USER $MAMBA_USER
ENTRYPOINT ["/opt/conda/bin/minio"]
CMD ["server", "--address", ":9000", "/data"]

FROM debian:12-slim
COPY --from=build /opt/moulin /opt/moulin
RUN useradd --uid 10001 --create-home --home-dir /var/lib/moulin moulin
ENV PATH=/opt/moulin/bin:$PATH MOULIN_LAKE=/var/lib/moulin/lake
USER 10001
WORKDIR /var/lib/moulin
VOLUME /var/lib/moulin
EXPOSE 8181 8815 5433
# The image has no curl. With TLS, check from outside instead.
HEALTHCHECK --interval=10s CMD ["bash", "-c", "exec 3<>/dev/tcp/127.0.0.1/8181 && printf 'GET /healthz HTTP/1.0\\r\\n\\r\\n' >&3 && grep -qx ok <&3"]
ENTRYPOINT ["moulin"]
# These addresses are not loopback, so it starts only with MOULIN_TOKENS or --token-file.
CMD ["serve", "--http", "0.0.0.0:8181", "--flight", "0.0.0.0:8815", "--postgres", "0.0.0.0:5433"]
