# From the repository's root: docker build -f services/orchestrator/Dockerfile -t pbig-orchestrator:0.2.0 .
FROM python:3.12-slim AS build
ENV PIP_NO_CACHE_DIR=1
WORKDIR /source
COPY deploy/image deploy/image
RUN sh deploy/image/install-locked.sh /opt/pbig orchestrator
COPY pyproject.toml README.md LICENSE hatch_build.py ./
COPY src src
COPY services services
RUN sh deploy/image/install-pbig.sh /opt/pbig

FROM python:3.12-slim
ENV PATH=/opt/pbig/bin:$PATH PBIG_HOME=/mnt/home PBIG_HOST=0.0.0.0
COPY --from=build /opt/pbig /opt/pbig
RUN useradd --uid 10001 --home-dir /tmp pbig && install -d -o pbig /mnt/home
USER 10001
EXPOSE 7244 7254
CMD ["pbig", "serve", "orchestrator"]
