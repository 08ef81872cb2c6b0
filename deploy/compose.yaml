# DWPZ_DATA is a folder with nightly.toml and its inputs. DWPZ_USER is the uid:gid that owns it.
#   docker compose -f deploy/compose.yaml run --rm job
name: dwpz

x-dwpz: &dwpz
  image: dwpz:0.1.0
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  user: ${DWPZ_USER:-10001:10001}
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes:
    - ${DWPZ_DATA:?Set DWPZ_DATA to the folder that holds nightly.toml}:/data

services:
  scheduler:
    <<: *dwpz
    command: dask scheduler --host 0.0.0.0 --port 8786 --dashboard-address 0.0.0.0:8787
    # Whoever reaches port 8786 can run code, so it stays on this project's own network.
    ports: ["127.0.0.1:8787:8787"]

  worker:
    <<: *dwpz
    command: dask worker tcp://scheduler:8786 --nthreads 1 --memory-limit 0 --no-dashboard --dashboard-address 127.0.0.1:0
    depends_on: [scheduler]
    deploy:
      replicas: 2

  job:
    <<: *dwpz
    command: dwpz run nightly.toml --scheduler tcp://scheduler:8786
    environment:
      DASK_DWPZ__WORKER_WAIT: "120"
    depends_on: [worker]
    profiles: [job]
