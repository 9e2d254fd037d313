# Triton on one NVIDIA GPU:  docker compose up
# On the CPU:                docker compose -f docker-compose.yml -f docker-compose.cpu.yml up
services:
  triton:
    # 26.07 needs a driver for CUDA 13. For CUDA 12, set TRITON_TAG=25.07-py3.
    image: nvcr.io/nvidia/tritonserver:${TRITON_TAG:-26.07-py3}
    command: [tritonserver, --model-repository=/models, --disable-auto-complete-config]
    environment:
      ORT_DISABLE_TELEMETRY: "1"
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
