# One host. Copy fullbench.env.example to .env beside this file and fill it in.
# Then: sh setup.sh compose && docker compose up -d --build
name: fullbench

# Docker's default log has no limit on its size.
x-logging: &logging
  driver: json-file
  options: {max-size: 20m, max-file: "5"}

x-fullbench: &fullbench
  build: {context: .., dockerfile: deploy/Dockerfile}
  image: fullbench
  init: true
  restart: unless-stopped
  logging: *logging
  env_file: .env
  environment:
    DATABASE_URL: postgres://fullbench:${POSTGRES_PASSWORD:?Set it in .env}@database/fullbench
    # The host's proxy reaches the site from the network's gateway.
    FULLBENCH_TRUSTED_PROXIES: 172.30.77.1
  volumes: ["data:/var/lib/fullbench", "cache:/var/cache/fullbench"]
  depends_on: {database: {condition: service_healthy}}

services:
  web:
    <<: *fullbench
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
      start_period: 1m

  worker:
    <<: *fullbench
    command: [worker]
    # It drains for up to FULLBENCH_DRAIN_SECONDS.
    stop_grace_period: 61m
    # bubblewrap makes user namespaces and mounts its own /proc, which Docker's defaults forbid. It needs no capability.
    # Ubuntu 24.04 denies them to a process with no AppArmor profile, so there setup.sh installs one and names it in .env.
    security_opt:
      - seccomp=unconfined
      - systempaths=unconfined
      - apparmor=${WORKER_APPARMOR_PROFILE:-unconfined}

  database:
    image: postgres:17
    logging: *logging
    restart: unless-stopped
    environment:
      POSTGRES_USER: fullbench
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
    command: [postgres, -c, max_connections=200]
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, fullbench]
      interval: 5s

networks:
  default: {ipam: {config: [{subnet: 172.30.77.0/24, gateway: 172.30.77.1}]}}

volumes: {data: {}, cache: {}, database: {}}
