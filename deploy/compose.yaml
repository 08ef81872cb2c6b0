# DWPZ_DATA is a folder with nightly.toml and its inputs. DWPZ_USER is the uid:gid that owns it.
#   docker compose -f deploy/compose.yaml run --rm job
#   DWPZ_TOKEN=... docker compose -f deploy/compose.yaml up --detach serve
name: dwpz

x-data: &data ${DWPZ_DATA:?Set DWPZ_DATA to the folder that holds nightly.toml}

x-dwpz: &dwpz
  image: dwpz:0.2.0
  pull_policy: never  # `certificates` builds it, and every other service waits for that one
  user: ${DWPZ_USER:-10001:10001}
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    certificates: {condition: service_completed_successfully}

# Whoever a scheduler admits can run code on it, and any account on the host can reach a container's address.
x-tls: &tls
  DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION: "True"
  DASK_DISTRIBUTED__COMM__TLS__CA_FILE: /tls/keys/ca.pem
  DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__CERT: /tls/keys/cert.pem
  DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__KEY: /tls/keys/key.pem
  DASK_DISTRIBUTED__COMM__TLS__WORKER__CERT: /tls/keys/cert.pem
  DASK_DISTRIBUTED__COMM__TLS__WORKER__KEY: /tls/keys/key.pem
  DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT: /tls/keys/cert.pem
  DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY: /tls/keys/key.pem

services:
  certificates:
    <<: *dwpz
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: sh -c "openssl x509 -checkend 0 -in /tls/keys/cert.pem || { rm -rf /tls/keys; certificates.sh /tls/keys; }"
    depends_on: {}
    network_mode: none
    volumes: ["tls:/tls"]

  scheduler:
    <<: *dwpz
    command: dask scheduler --protocol tls --host 0.0.0.0 --port 8786 --dashboard-address 0.0.0.0:8787
    environment: *tls
    ports: ["127.0.0.1:8787:8787"]
    volumes: ["tls:/tls:ro"]

  worker:
    <<: *dwpz
    command: dask worker tls://scheduler:8786 --nthreads 1 --memory-limit 0 --no-dashboard --dashboard-address 127.0.0.1:0
    environment: *tls
    depends_on: [scheduler]
    deploy:
      replicas: 2
    volumes: &data-and-keys
      - {type: bind, source: *data, target: /data}
      - tls:/tls:ro

  job:
    <<: *dwpz
    command: dwpz run nightly.toml --scheduler tls://scheduler:8786
    environment:
      <<: *tls
      DASK_DWPZ__WORKER_WAIT: "120"
    depends_on: [worker]
    profiles: [job]
    volumes: *data-and-keys

  serve:
    <<: *dwpz
    command: dwpz serve store --host 0.0.0.0 --port 8000
    environment:
      DWPZ_TOKEN: ${DWPZ_TOKEN:-}  # without one, the service refuses to start
    ports: ["127.0.0.1:8000:8000"]
    profiles: [serve]
    restart: unless-stopped
    volumes:
      - {type: bind, source: *data, target: /data, read_only: true}

volumes:
  tls:
