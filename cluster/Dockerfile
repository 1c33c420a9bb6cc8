# From the repository's root: docker build -f cluster/Dockerfile -t REGISTRY/hsrnn-dist:0.4.0 .
# PyPI's torch brings its own CUDA libraries and NCCL, so the host needs only NVIDIA's driver and runtime.
FROM python:3.11-slim-bookworm

# KubeRay's probes call wget, `ray up` calls rsync and ssh, and torch's GPU kernels may call a C compiler.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc libc6-dev openssh-client procps rsync wget \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/hsrnn-dist
COPY pyproject.toml README.md ./
COPY cluster/constraints.txt cluster/
COPY configs configs
COPY jobs jobs
COPY hsrnn_dist hsrnn_dist
# The autoscaler of `ray up` needs boto3.
RUN pip install --no-cache-dir --constraint cluster/constraints.txt . boto3 \
    && useradd --create-home --uid 1000 ray

USER 1000
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0
CMD ["hsrnn", "--help"]
