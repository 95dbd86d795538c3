# MinIO no longer publishes images, so this takes conda-forge's build, which the tests use too.
ARG BASE=mambaorg/micromamba
FROM ${BASE}
USER root
RUN micromamba create --yes --quiet --prefix /opt/minio --channel conda-forge minio-server \
    && micromamba clean --all --yes --quiet
USER 7340:7340
ENTRYPOINT ["/opt/minio/bin/minio"]
