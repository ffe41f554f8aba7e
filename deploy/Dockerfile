# From the project's root: docker build -f deploy/Dockerfile -t gatekeeper .
FROM python:3.11.14-slim-bookworm AS base

FROM base AS builder
# mypyc needs a C compiler for the record path.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends gcc libc6-dev \
 && rm -rf /var/lib/apt/lists/*
WORKDIR /src
COPY .ci/requirements.txt constraints.txt
COPY pyproject.toml README.md LICENSE ./
COPY .build .build
COPY gatekeeper gatekeeper
# As variables, the pins also reach the isolated build. Newer pips read the second for that.
ENV PIP_CONSTRAINT=/src/constraints.txt PIP_BUILD_CONSTRAINT=/src/constraints.txt
RUN python -m venv /opt/gatekeeper \
 && /opt/gatekeeper/bin/pip install --no-cache-dir ".[msk]"

FROM base
COPY --from=builder /opt/gatekeeper /opt/gatekeeper
ENV PATH=/opt/gatekeeper/bin:$PATH PYTHONUNBUFFERED=1 GATEKEEPER_LISTEN=0.0.0.0:9464 GATEKEEPER_STATE_DIR=/var/lib/gatekeeper
# A new named volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --no-create-home gatekeeper \
 && install --directory --owner=10001 --group=10001 /var/lib/gatekeeper
# A gatekeeper.yaml that is mounted here is read.
WORKDIR /etc/gatekeeper
# By number, so that Kubernetes can verify runAsNonRoot.
USER 10001:10001
# An install that can't compile still succeeds, and is slower. An image must not.
RUN gatekeeper --version | grep "(compiled record path)"
EXPOSE 9464
ENTRYPOINT ["gatekeeper"]
CMD ["run"]
