# 26.07 needs a driver for CUDA 13. For CUDA 12, set TRITON_TAG=25.07-py3.
ARG TRITON_TAG=26.07-py3
FROM nvcr.io/nvidia/tritonserver:${TRITON_TAG}
# With `nvidia`, the image keeps its own ONNX Runtime backend. install.py says when and why it is replaced.
ARG ONNX_BACKEND=

COPY client/lenet /opt/lenet/lenet
COPY serving/model_repository /opt/lenet/lenet/model_repository
COPY serving/lenet_serving /opt/lenet/lenet_serving
RUN chmod -R a+rX /opt/lenet && PIP_BREAK_SYSTEM_PACKAGES=1 PIP_NO_CACHE_DIR=1 \
    python3 /opt/lenet/lenet_serving/install.py /opt/tritonserver/backends /opt/lenet/lenet /opt/lenet/lenet_serving

USER 1000:1000
CMD ["python3", "-m", "lenet_serving.launch", "tritonserver", "--model-repository=/models", "--http-max-input-size=67108864"]
