# The image holds only a toolchain. Python, torch and NVIDIA's libraries are mounted from the store.
ARG BASE_IMAGE=debian:bookworm-slim
FROM ${BASE_IMAGE}

# Inductor needs g++, and openssl to hash its headers; triton needs a C compiler. A base that has
# them is used as it is, so that the image also builds without a network.
RUN (command -v g++ && command -v openssl) || ( \
      apt-get update \
      && apt-get install --yes --no-install-recommends g++ openssl \
      && rm -rf /var/lib/apt/lists/* )

# "cpu", or the major version of CUDA.
ARG CUDA_LINE=cpu
LABEL torch-repro.cuda-line=${CUDA_LINE}
