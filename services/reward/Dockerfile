# From the repository's root: docker build -f services/reward/Dockerfile -t pbig-reward:0.2.0 .
FROM python:3.12-slim AS build
ENV PIP_NO_CACHE_DIR=1
WORKDIR /source
COPY deploy/image deploy/image
# The locked torch runs on CPUs and with CUDA 13. Name the index of its CPU or CUDA 12 build here.
ARG TORCH_INDEX_URL=""
RUN sh deploy/image/install-locked.sh /opt/pbig orchestrator models torch
COPY pyproject.toml README.md LICENSE hatch_build.py ./
COPY src src
COPY services services
RUN sh deploy/image/install-pbig.sh /opt/pbig

FROM python:3.12-slim
ENV PATH=/opt/pbig/bin:$PATH PBIG_HOME=/mnt/home PBIG_HOST=0.0.0.0
# GKE mounts NVIDIA's driver here, and doesn't tell the loader.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64
COPY --from=build /opt/pbig /opt/pbig
RUN useradd --uid 10001 --home-dir /tmp pbig && install -d -o pbig /mnt/home
USER 10001
EXPOSE 7246 7256
CMD ["pbig", "serve", "reward"]
