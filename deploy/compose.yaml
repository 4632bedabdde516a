# PBIG_ADMIN_KEY=… REDIS_PASSWORD=… docker compose -f deploy/compose.yaml up --build
name: pbig

x-service: &service
  restart: unless-stopped
  init: true
  read_only: true
  cap_drop: [ALL]
  tmpfs: [/tmp]
  volumes: ["home:/mnt/home"]
  networks: [inside]

x-environment: &environment
  PBIG_GENERATOR_TARGET: dns:///generator:7245
  PBIG_REWARD_TARGET: dns:///reward:7246
  # The generator's memory. A model that needs more is refused when it is added or promoted.
  PBIG_GENERATOR_MEGABYTES: ${PBIG_GENERATOR_MEGABYTES:-3072}
  HF_HUB_OFFLINE: "1"

x-store: &store
  PBIG_REDIS_URL: redis://:${REDIS_PASSWORD:?set REDIS_PASSWORD}@redis:6379/0

services:
  orchestrator:
    <<: *service
    build: {context: .., dockerfile: services/orchestrator/Dockerfile}
    environment:
      <<: [*environment, *store]
      PBIG_ADMIN_KEY: ${PBIG_ADMIN_KEY:?set PBIG_ADMIN_KEY}
    ports: ["127.0.0.1:7244:7244"]
    networks: [inside, outside]
    depends_on: {redis: {condition: service_healthy}}
  generator:
    <<: *service
    build: {context: .., dockerfile: services/generator/Dockerfile}
    mem_limit: ${PBIG_GENERATOR_MEGABYTES:-3072}m
    environment: *environment
  reward:
    <<: *service
    build: {context: .., dockerfile: services/reward/Dockerfile}
    environment: *environment
  worker:
    <<: *service
    build: {context: .., dockerfile: services/worker/Dockerfile}
    environment:
      <<: [*environment, *store]
    depends_on: {redis: {condition: service_healthy}}
  redis:
    image: redis:7.2
    restart: unless-stopped
    command: [redis-server, --requirepass, "${REDIS_PASSWORD}", --appendonly, "yes", --appendfsync, always, --save, "", --maxmemory, 1gb]
    environment: {REDISCLI_AUTH: "${REDIS_PASSWORD}"}
    healthcheck: {test: [CMD, redis-cli, -e, ping], interval: 2s, retries: 60}
    volumes: ["redis:/data"]
    networks: [inside]

networks:
  inside: {internal: true}
  outside: {}

volumes:
  home: {}
  redis: {}
