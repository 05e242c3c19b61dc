# From the project's root: docker build -f deploy/Dockerfile -t tdtstream .
FROM python:3.11-slim AS build
ARG EXTRAS=""
WORKDIR /src
COPY pyproject.toml README.md ./
COPY tdtstream tdtstream
COPY workers workers
RUN python -m venv /opt/tdtstream && /opt/tdtstream/bin/pip install --no-cache-dir ".${EXTRAS:+[$EXTRAS]}"

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --create-home --home-dir /data tdtstream
COPY --from=build /opt/tdtstream /opt/tdtstream
# Caches go to /tmp, so that the rest of the file system can be read-only. Workers scale by process, not thread.
ENV PATH=/opt/tdtstream/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    NUMBA_CACHE_DIR=/tmp/numba \
    XDG_CACHE_HOME=/tmp/cache \
    OMP_NUM_THREADS=1 \
    OPENBLAS_NUM_THREADS=1 \
    TDTSTREAM_METRICS_HOST=0.0.0.0 \
    TDTSTREAM_METRICS_PORT=9100
USER 10001:10001
WORKDIR /data
CMD ["tdtstream", "--help"]
