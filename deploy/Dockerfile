# From the top of the repository: docker build -f deploy/Dockerfile -t dwpz:0.2.0 .
FROM python:3.12-slim

COPY pyproject.toml README.md LICENSE /src/
COPY dwpz /src/dwpz
COPY deploy/certificates.sh /usr/local/bin/
# LightGBM needs OpenMP. A volume at /tls takes this folder's mode, so that any user can put certificates there.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 openssl && rm -r /var/lib/apt/lists \
    && pip install --no-cache-dir "/src[serve,sql]" \
    && install -d -m 1777 /tls \
    && useradd --uid 10001 --create-home dwpz \
    && install -d -o dwpz /data

# The installed package is read-only to this user, so compiled kernels are kept elsewhere.
ENV NUMBA_CACHE_DIR=/tmp/numba
USER 10001
WORKDIR /data
CMD ["dwpz", "--help"]
