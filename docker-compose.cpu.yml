# Without the GPU, Triton puts the same repository on the CPU.
services:
  triton:
    deploy: !reset null
