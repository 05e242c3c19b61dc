# From the project's root: docker build -f deploy/Dockerfile -t tdtstream .
FROM python:3.11-slim AS build
ARG EXTRAS=""
WORKDIR /src
COPY pyproject.toml README.md ./
COPY tdtstream tdtstream
COPY workers workers
RUN python -m venv /opt/tdtstream && /opt/tdtstream/bin/pip install --no-cache-dir ".${EXTRAS:+[$EXTRAS]}"
# Numba's cache goes by the source's time, and a layer does not keep fractions of a second.
RUN cd /opt/tdtstream/lib/*/site-packages && find tdtstream -name '*.py' -exec touch -d 2020-01-01 {} + \
    && python -m compileall -q -f tdtstream \
    && NUMBA_CACHE_DIR=/opt/tdtstream/compiled /opt/tdtstream/bin/tdtstream demo >/dev/null

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --create-home --home-dir /data tdtstream
COPY --from=build /opt/tdtstream /opt/tdtstream
RUN install -d -o 10001 -g 10001 /models
# Caches go to /tmp and /models, so that the rest can be read-only. Workers scale by process, not thread.
ENV PATH=/opt/tdtstream/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    NUMBA_CACHE_DIR=/tmp/numba \
    TDTSTREAM_PRECOMPILED=/opt/tdtstream/compiled \
    HF_HOME=/models \
    XDG_CACHE_HOME=/tmp/cache \
    OMP_NUM_THREADS=1 \
    OPENBLAS_NUM_THREADS=1 \
    TDTSTREAM_METRICS_HOST=0.0.0.0 \
    TDTSTREAM_METRICS_PORT=9100
USER 10001:10001
WORKDIR /data
CMD ["tdtstream", "--help"]
