# One image for the driver, the scheduler and the workers. From the top of the repository:
#   docker build -f deploy/Dockerfile -t gwchrom:0.1.0 .
FROM python:3.12-slim

WORKDIR /src
COPY . .
# The package comes from this folder, so there is no version to pin.
# hadolint ignore=DL3013
RUN pip install --no-cache-dir ".[hic,s3]" \
    && useradd --uid 1000 --no-create-home gwchrom

# Only /tmp and /data need to be writable. gwchrom runs one thread per task.
ENV HOME=/tmp \
    NUMBA_CACHE_DIR=/tmp/numba \
    NUMBA_NUM_THREADS=1 \
    OMP_NUM_THREADS=1 \
    OPENBLAS_NUM_THREADS=1 \
    DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL=60s
USER 1000:1000
WORKDIR /data
CMD ["gwchrom", "--help"]
