# From the repository's root: docker build -f services/worker/Dockerfile -t pbig-worker:0.2.0 .
FROM python:3.12-slim AS build
ENV PIP_NO_CACHE_DIR=1
WORKDIR /source
COPY deploy/image deploy/image
# The locked torch runs on CPUs and with CUDA 13. Name the index of its CPU or CUDA 12 build here.
ARG TORCH_INDEX_URL=""
# `diffusers` lets it import diffusion models. The generator's image then needs that too.
ARG EXTRAS=""
RUN sh deploy/image/install-locked.sh /opt/pbig orchestrator models torch $EXTRAS
COPY pyproject.toml README.md LICENSE hatch_build.py ./
COPY src src
COPY services services
RUN sh deploy/image/install-pbig.sh /opt/pbig

FROM python:3.12-slim
ENV PATH=/opt/pbig/bin:$PATH PBIG_HOME=/mnt/home PBIG_HOST=0.0.0.0
# GKE mounts NVIDIA's driver here, and doesn't tell the loader.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64
COPY --from=build /opt/pbig /opt/pbig
# Jobs need these networks, and a pod doesn't use the model hub.
ENV HF_HOME=/opt/hub
RUN python -c "from huggingface_hub import hf_hub_download as get; \
    [get(f'timm/{name}.tv_in1k', 'model.safetensors') for name in ('vgg16', 'resnet18')]" \
    && chmod -R a+rX /opt/hub
RUN useradd --uid 10001 --home-dir /tmp pbig && install -d -o pbig /mnt/home
USER 10001
EXPOSE 7257
CMD ["pbig", "serve", "worker"]
