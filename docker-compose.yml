# The whole service on one machine, reachable from that machine alone. See docs/deploy.md.

x-logging: &logging
  driver: json-file
  options: {max-size: 10m, max-file: "3"}

x-settings: &settings
  TDTSTREAM_KAFKA: kafka:19092
  TDTSTREAM_REDIS: redis://redis:6379
  TDTSTREAM_DATABASE: postgresql://tdtstream@postgres/tdtstream
  PGPASSFILE: /secrets/pgpass
  TDTSTREAM_PROFILE: ${TDTSTREAM_PROFILE:-default}

x-tdtstream: &tdtstream
  build:
    context: .
    dockerfile: deploy/Dockerfile
    args: {EXTRAS: "${EXTRAS:-}"}
  volumes: ["models:/models", "secrets:/secrets:ro"]
  environment: *settings
  init: true
  read_only: true
  tmpfs: ["/tmp:mode=1777"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: *logging

x-worker: &worker
  <<: *tdtstream
  restart: unless-stopped
  stop_grace_period: 45s
  depends_on:
    init: {condition: service_completed_successfully}
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9100/readyz', timeout=4)"]
    interval: 15s
    timeout: 10s
    start_period: 90s

services:
  kafka:
    image: apache/kafka:4.1.2
    restart: unless-stopped
    stop_grace_period: 45s
    logging: *logging
    ports: ["127.0.0.1:${KAFKA_PORT:-9092}:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    # Setting any KAFKA_* variable discards the image's own configuration, so this is the whole of it.
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:${KAFKA_PORT:-9092}
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "kafka:19092"]
      interval: 20s
      timeout: 20s
      start_period: 60s

  redis:
    image: redis:7.4-alpine
    restart: unless-stopped
    logging: *logging
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction]
    ports: ["127.0.0.1:${REDIS_PORT:-6379}:6379"]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s
      timeout: 5s
      start_period: 120s

  postgres:
    image: postgres:17
    restart: unless-stopped
    stop_grace_period: 45s
    logging: *logging
    shm_size: 256m
    # The first start makes a random password, and leaves it in a file that the other containers' user can read.
    command:
      - sh
      - -ec
      - |
        if [ ! -s /secrets/pgpass ]; then
          (umask 077 && echo "*:*:*:tdtstream:$$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')" > /secrets/pgpass)
        fi
        chown 10001 /secrets/pgpass
        export POSTGRES_PASSWORD="$$(cut -d: -f5 /secrets/pgpass)"
        exec docker-entrypoint.sh postgres -c max_connections=200
    environment: {POSTGRES_USER: tdtstream}
    ports: ["127.0.0.1:${POSTGRES_PORT:-5432}:5432"]
    volumes: ["postgres:/var/lib/postgresql/data", "secrets:/secrets"]
    healthcheck:
      # Over TCP, because the image's set-up runs a temporary server that listens on a socket file alone.
      test: [CMD, pg_isready, -q, -h, 127.0.0.1, -U, tdtstream]
      interval: 5s
      timeout: 5s
      start_period: 120s

  init:
    <<: *tdtstream
    command: [tdtstream, init, --partitions, "${PARTITIONS:-6}"]
    depends_on:
      kafka: {condition: service_healthy}
      redis: {condition: service_healthy}
      postgres: {condition: service_healthy}

  ingest:
    <<: *worker
    command: [tdtstream-worker, ingest]

  score:
    <<: *worker
    command: [tdtstream-worker, score]

  develop:
    <<: *worker
    command: [tdtstream-worker, develop]

  discover:
    <<: *worker
    command: [tdtstream-worker, discover]

  archive:
    <<: *worker
    command: [tdtstream-worker, archive]

  notify:
    <<: *worker
    command: [tdtstream-worker, notify]
    environment:
      <<: *settings
      TDTSTREAM_ALERTS: /etc/tdtstream/alerts.toml
      WEBHOOK_SECRET: ${WEBHOOK_SECRET:-}
      SLACK_URL: ${SLACK_URL:-}
      TDTSTREAM_DESK_URL: ${TDTSTREAM_DESK_URL:-}
    volumes:
      - secrets:/secrets:ro
      - {type: bind, source: "${ALERTS_FILE:-./deploy/alerts.toml}", target: /etc/tdtstream/alerts.toml, read_only: true}

  feeds:
    <<: *worker
    command: [tdtstream-worker, feeds]
    environment:
      <<: *settings
      TDTSTREAM_FEEDS: ${TDTSTREAM_FEEDS:-}

  desk:
    <<: *worker
    # Without TDTSTREAM_TOKEN it makes a token of its own, once: docker compose exec desk cat token
    command:
      - sh
      - -ec
      - |
        if [ -z "$$TDTSTREAM_TOKEN" ]; then
          [ -s token ] || (umask 077 && python -c "import secrets; print(secrets.token_urlsafe())" > token)
          export TDTSTREAM_TOKEN="$$(cat token)"
        fi
        exec tdtstream serve --host 0.0.0.0 --port 8000
    environment:
      <<: *settings
      TDTSTREAM_TOKEN: ${TDTSTREAM_TOKEN:-}
      TDTSTREAM_DESK_URL: ${TDTSTREAM_DESK_URL:-}
    ports: ["127.0.0.1:${DESK_PORT:-8000}:8000"]
    volumes: ["desk:/data", "models:/models", "secrets:/secrets:ro"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz', timeout=4)"]
      interval: 15s
      timeout: 10s
      start_period: 90s

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    logging: *logging
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
      interval: 15s
      timeout: 5s
      start_period: 30s

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    logging: *logging
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    # Anyone on this machine may look, and there is no account whose password could be left at a default.
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/tdtstream.json
    volumes:
      - ./deploy/grafana/datasource.yml:/etc/grafana/provisioning/datasources/tdtstream.yml:ro
      - ./deploy/grafana/provider.yml:/etc/grafana/provisioning/dashboards/tdtstream.yml:ro
      - ./deploy/grafana/dashboard.json:/etc/grafana/dashboards/tdtstream.json:ro
    depends_on: [prometheus]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 15s
      timeout: 5s
      start_period: 60s

volumes:
  kafka:
  redis:
  postgres:
  secrets:
  desk:
  models:
  prometheus:
