# There are no default passwords. docs/operations.md shows how to write the four into .env.

x-fairtail: &fairtail
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  environment:
    FAIRTAIL_DATABASE_URL: postgresql://fairtail:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/fairtail
    FAIRTAIL_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
    FAIRTAIL_ARTIFACT_URL: /models
    FAIRTAIL_API_KEY: ${FAIRTAIL_API_KEY:?set it in .env}
    FAIRTAIL_ADMIN_KEY: ${FAIRTAIL_ADMIN_KEY:?set it in .env}
    FAIRTAIL_RETRAIN_EVERY: ${FAIRTAIL_RETRAIN_EVERY-24h}
  volumes:
    - home:/data
    - models:/models
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_started

services:
  api:
    <<: *fairtail
    command: [serve, --no-worker, --host, 0.0.0.0, --port, "8000", --workers, "2"]
    ports:
      - 127.0.0.1:8000:8000

  worker:
    <<: *fairtail
    command: [worker]
    cpu_shares: 128 # Niceness counts only within a container.
    healthcheck:
      disable: true # The image's check is for the API.

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: fairtail
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, fairtail]
      interval: 2s
      retries: 30

  redis: # It holds nothing that must last, so it has no volume.
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]

volumes:
  home:
  models:
  postgres:
