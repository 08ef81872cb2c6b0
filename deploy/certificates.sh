#!/bin/sh
# Writes ca.pem, cert.pem and key.pem to a new folder, for mutual TLS between a scheduler, its workers and jobs.
# The authority's key is thrown away, so no other certificate can ever join. They last two years.
set -eu
folder=${1:?Usage: certificates.sh NEW_FOLDER}
umask 077
mkdir -- "$folder"
cd -- "$folder"
trap 'rm -f ca.key' EXIT

new_certificate() {
    openssl req -x509 -newkey rsa:2048 -nodes -days 730 "$@" 2>log || { cat log >&2; exit 1; }
    rm log
}

new_certificate -subj "/CN=dwpz authority" -keyout ca.key -out ca.pem -addext "keyUsage=critical,keyCertSign"
new_certificate -subj "/CN=dwpz" -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key \
    -addext "basicConstraints=critical,CA:FALSE" -addext "extendedKeyUsage=serverAuth,clientAuth"
