# From the repository's root: docker build -f services/generator/Dockerfile -t pbig-generator:0.2.0 .
FROM python:3.12-slim AS build
ENV PATH=/opt/pbig/bin:$PATH PIP_NO_CACHE_DIR=1
RUN python -m venv /opt/pbig
WORKDIR /source
COPY pyproject.toml ./
# The default torch runs on CPUs and GPUs alike. Name the index of its CPU build for a small image.
ARG TORCH_INDEX_URL=""
RUN pip install ${TORCH_INDEX_URL:+--index-url "$TORCH_INDEX_URL"} torch torchvision
COPY README.md LICENSE hatch_build.py ./
COPY src src
COPY services services
# `diffusers` lets it serve diffusion models.
ARG EXTRAS=""
RUN pip install ".${EXTRAS:+[$EXTRAS]}"

FROM python:3.12-slim
ENV PATH=/opt/pbig/bin:$PATH PBIG_HOME=/mnt/home PBIG_HOST=0.0.0.0
COPY --from=build /opt/pbig /opt/pbig
RUN useradd --uid 10001 --home-dir /tmp pbig && install -d -o pbig /mnt/home
USER 10001
EXPOSE 7245 7255
CMD ["pbig", "serve", "generator"]
