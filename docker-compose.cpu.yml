# The same repository, on the CPU.
services:
  triton:
    environment:
      LENET_DEVICE: cpu
    deploy: !reset null
