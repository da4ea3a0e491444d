# Put POSTGRES_PASSWORD, INKSTAR_API_KEY and any other INKSTAR_* setting in .env, then: docker compose up --build
name: inkstar

x-image: &image
  build: .
  init: true
  restart: unless-stopped

x-service: &service
  <<: *image
  env_file:
    - path: .env
      required: false
  environment:
    INKSTAR_DATABASE_URL: postgresql://inkstar@postgres:5432/inkstar
    PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    INKSTAR_API_KEY: ${INKSTAR_API_KEY:?set INKSTAR_API_KEY in .env}
  depends_on:
    postgres:
      condition: service_healthy
  stop_grace_period: 30s

services:
  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: inkstar
      POSTGRES_DB: inkstar
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, inkstar]
      interval: 5s
      retries: 12

  api:
    <<: *service
    command: [inkstar, serve, --host, 0.0.0.0, --port, "8000", --no-worker]
    ports:
      - 127.0.0.1:8000:8000

  worker:
    <<: *service
    command: [inkstar, worker]
    healthcheck:
      disable: true

  # With INKSTAR_DASK_SCHEDULER=tcp://dask-scheduler:8786 in .env: docker compose --profile dask up --build
  # Dask runs whatever it is sent, so none of its ports is published.
  dask-scheduler:
    <<: *image
    profiles: [dask]
    command: [dask, scheduler, --host, 0.0.0.0, --port, "8786", --no-dashboard]
    healthcheck:
      disable: true

  dask-worker:
    <<: *image
    profiles: [dask]
    command: [dask, worker, "tcp://dask-scheduler:8786", --nthreads, "1", --no-dashboard]
    deploy:
      replicas: 2
    healthcheck:
      disable: true

volumes:
  postgres:
