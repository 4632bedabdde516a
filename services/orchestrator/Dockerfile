# From the repository's root: docker build -f services/orchestrator/Dockerfile -t pbig-orchestrator:0.2.0 .
FROM python:3.12-slim AS build
ENV PATH=/opt/pbig/bin:$PATH PIP_NO_CACHE_DIR=1
RUN python -m venv /opt/pbig
WORKDIR /source
COPY pyproject.toml ./
RUN pip install 'pip>=25.1' && pip install --group orchestrator
COPY README.md LICENSE hatch_build.py ./
COPY src src
COPY services services
RUN pip install --no-deps .

FROM python:3.12-slim
ENV PATH=/opt/pbig/bin:$PATH PBIG_HOME=/mnt/home PBIG_HOST=0.0.0.0
COPY --from=build /opt/pbig /opt/pbig
RUN useradd --uid 10001 --home-dir /tmp pbig && install -d -o pbig /mnt/home
USER 10001
EXPOSE 7244 7254
CMD ["pbig", "serve", "orchestrator"]
