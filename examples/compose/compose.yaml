# Two replicas of the gateway on one Postgres, behind nginx at http://127.0.0.1:8787.
#
#   for name in POSTGRES_PASSWORD FAIRLEAD_ADMIN_KEY FAIRLEAD_CLIENT_KEY; do
#     echo "$name=$(openssl rand -hex 24)"
#   done > .env
#   docker compose up --build
#
# Add your providers' keys to .env.

name: fairlead

services:
  gateway:
    build: ../..
    deploy:
      replicas: 2
    env_file: .env
    environment:
      FAIRLEAD_STATE: postgres://fairlead:${POSTGRES_PASSWORD:?set it in .env}@postgres/fairlead
    volumes:
      # The whole folder, so that an edit to the catalog reaches the running replicas.
      - ../gateway:/etc/fairlead:ro
    depends_on:
      postgres:
        condition: service_healthy
    # The drain's 25 seconds, and 5 more for settling.
    stop_grace_period: 30s
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: fairlead
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that sets up a new database listens only on its socket.
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=fairlead"]
      interval: 2s
      retries: 30
    restart: unless-stopped

  proxy:
    image: nginx:1.28
    ports:
      - 127.0.0.1:8787:8787
    volumes:
      - ./nginx.conf:/etc/nginx/nginx.conf:ro
    depends_on:
      gateway:
        condition: service_healthy
    restart: unless-stopped

volumes:
  postgres:
