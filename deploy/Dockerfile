# From the top of the repository: docker build -f deploy/Dockerfile -t dwpz:0.1.0 .
FROM python:3.12-slim

COPY pyproject.toml README.md LICENSE /src/
COPY dwpz /src/dwpz
RUN pip install --no-cache-dir /src \
    && useradd --uid 10001 --create-home dwpz \
    && install -d -o dwpz /data

# The installed package is read-only to this user, so compiled kernels are kept elsewhere.
ENV NUMBA_CACHE_DIR=/tmp/numba
USER 10001
WORKDIR /data
CMD ["dwpz", "--help"]
