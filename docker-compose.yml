# Triton on one NVIDIA GPU:  docker compose up
# On the CPU:                docker compose -f docker-compose.yml -f docker-compose.cpu.yml up
services:
  triton:
    # NVIDIA's image, with what the endpoints need and a user other than root.
    build:
      context: .
      dockerfile: serving/Dockerfile
      args:
        TRITON_TAG: ${TRITON_TAG:-26.07-py3}
        ONNX_BACKEND: ${ONNX_BACKEND:-}
    environment:
      LENET_DEVICE: cuda # a server that cannot use a GPU does not start
    shm_size: 1gb # requests reach the models in Python through shared memory
    restart: on-failure:3 # not for ever, since a driver or a permission does not mend itself
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # Triton has no authentication, so only this machine may reach it.
    ports:
      - 127.0.0.1:${HTTP_PORT:-8000}:8000
      - 127.0.0.1:${GRPC_PORT:-8001}:8001
      - 127.0.0.1:${METRICS_PORT:-8002}:8002
    volumes:
      - type: bind
        source: ${MODEL_REPOSITORY:-./serving/model_repository}
        target: /models
        read_only: true
    healthcheck:
      test: [CMD, curl, --fail, --silent, http://127.0.0.1:8000/v2/health/ready]
      interval: 5s
      timeout: 3s
      retries: 3
      start_period: 2m
    stop_grace_period: 35s # Triton gives requests in flight 30 s
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: 1, capabilities: [gpu] }
