# The roles apart, on PostgreSQL and Redis. docs/operations.md has the steps.
name: sequela

x-environment: &environment
  SEQUELA_CONFIG: /etc/sequela/sequela.toml
  SEQUELA_DATABASE_URL: postgresql://sequela@postgres/sequela
  PGPASSWORD: ${POSTGRES_PASSWORD:?set it in docker/.env, as from `openssl rand -hex 24`}
  SEQUELA_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in docker/.env, as from `openssl rand -hex 24`}@redis/0
  TZ: ${TZ:-UTC}

x-health: &health
  interval: 30s
  timeout: 20s
  start_period: 300s  # the first start compiles the numerical code

x-node: &node
  image: sequela  # built from the Dockerfile beside this file
  pull_policy: never
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment: *environment
  volumes:
    - ./sequela.toml:/etc/sequela/sequela.toml:ro
    - data:/var/lib/sequela
    - cache:/var/cache/sequela
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

services:
  receiver:
    <<: *node
    command: [serve, --role, receiver]
    environment:
      <<: *environment
      SEQUELA_DICOM__HOST: 0.0.0.0  # only the senders in sequela.toml are let in
    ports: ["11112:11112"]
    healthcheck:
      <<: *health
      test: [CMD, sequela, health, --role, receiver]

  worker:
    <<: *node
    command: [serve, --role, worker]
    healthcheck:
      <<: *health
      test: [CMD, sequela, health, --role, worker]

  web:
    <<: *node
    command: [serve, --role, web]
    environment:
      <<: *environment
      SEQUELA_WEB__HOST: 0.0.0.0
      SEQUELA_WEB__ALLOW_PLAIN_HTTP: "true"  # the port is published on this machine's loopback alone
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      <<: *health
      test: [CMD, sequela, health, --role, web]

  postgres:
    image: postgres:17-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: sequela
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in docker/.env}
    # A failed statement's details would put patient ids in the log.
    command: [postgres, -c, log_error_verbosity=terse]
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, sequela]
      interval: 5s
      retries: 12

  redis:
    image: redis:7.2-bookworm
    restart: unless-stopped
    user: redis
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in docker/.env}
    # It only wakes workers, so it keeps nothing on disk. The password goes in by standard input, out of `ps`.
    command: [bash, -c, 'exec redis-server --save "" - <<< "requirepass $$REDISCLI_AUTH"']
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s
      retries: 12

volumes:
  data:
  cache:
  database:
