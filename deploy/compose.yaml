# A scheduler and workers on one Docker host. DATA is the folder with the input:
#   export DATA=$PWD RUN_AS=$(id -u):$(id -g)
#   docker compose -f deploy/compose.yaml run --build --rm driver \
#       sample map.cool -o run.zarr --scheduler tcp://scheduler:8786
#   docker compose -f deploy/compose.yaml down
# Whoever reaches a Dask scheduler can run code on it, so no port is published.
name: gwchrom

x-common: &common
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  user: ${RUN_AS:-1000:1000}
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  networks: [dask]
  volumes: ["${DATA:?set DATA to the folder with the input}:/data"]

services:
  scheduler:
    <<: *common
    command: [dask, scheduler, --no-dashboard, --dashboard-address, "127.0.0.1:8787"]
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8786))"]
      interval: 5s
      retries: 12

  worker:
    <<: *common
    command:
      - dask
      - worker
      - tcp://scheduler:8786
      - --nthreads=2
      - --no-dashboard
      - --dashboard-address=127.0.0.1:0
    restart: on-failure
    deploy:
      replicas: ${WORKERS:-2}
      resources:
        limits: {cpus: "2", memory: 4G}
    depends_on:
      scheduler: {condition: service_healthy}

  driver:
    <<: *common
    profiles: [driver]
    entrypoint: [gwchrom]
    depends_on:
      scheduler: {condition: service_healthy}
      worker: {condition: service_started}

networks:
  dask:
    internal: true
