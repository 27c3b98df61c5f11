# One gateway on Postgres: POSTGRES_PASSWORD=… docker compose -f deploy/compose.yaml up --wait
name: bcs

services:
  gateway:
    build: {context: .., dockerfile: deploy/Dockerfile}
    environment:
      BCS_DATABASE_URL: postgres://bcs@postgres/bcs
      # Apart from the URL, where some characters would need escaping.
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for Postgres}
    ports: ["127.0.0.1:8443:8443"]
    # Holds the keys, without which the database is of no use.
    volumes: ["gateway:/var/lib/bcs"]
    read_only: true
    cap_drop: [ALL]
    ulimits: {nofile: 65536}
    stop_grace_period: 30s
    restart: unless-stopped
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: bcs
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for Postgres}
    volumes: ["postgres:/var/lib/postgresql/data"]
    restart: unless-stopped
    healthcheck:
      # Over TCP, since the server that sets up a new database answers on the socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=bcs]
      interval: 2s
      retries: 30

volumes:
  gateway:
  postgres:
