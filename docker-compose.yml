# Workly, Postgres and Redis on one machine. The secrets go in .env: see docs/self-hosting.md.
name: workly

services:
  workly:
    build: .
    env_file:
      - path: .env # For any other WORKLY_* setting. What is under `environment` wins.
        required: false
    environment:
      WORKLY_API_KEY: ${WORKLY_API_KEY:?set it in .env}
      WORKLY_SIGNING_SECRET: ${WORKLY_SIGNING_SECRET:?set it in .env}
      WORKLY_DATABASE_URL: postgres://workly:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/workly
      WORKLY_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
      WORKLY_PORT: 7337
      WORKLY_SHUTDOWN_TIMEOUT: 25s
    stop_grace_period: 35s # The shutdown timeout, 5 s to record the last results, and 5 s to spare.
    ports:
      - ${PUBLISH_ON:-127.0.0.1:7337}:7337
    depends_on:
      postgres: { condition: service_healthy }
      redis: { condition: service_healthy }
    restart: unless-stopped
    init: true
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ulimits:
      nofile: 65536 # Each attempt in flight holds a socket.

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: workly
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    shm_size: 256mb
    healthcheck:
      # Over TCP, which stays closed while the image sets the database up.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, workly]
      interval: 5s
      start_period: 60s
    restart: unless-stopped

  redis:
    image: redis:7
    # It saves nothing: Workly rebuilds all of it from Postgres.
    command: [redis-server, --maxmemory-policy, noeviction, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 5s
    restart: unless-stopped

volumes:
  postgres:
