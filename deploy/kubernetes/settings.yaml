# The secret dwpz-tls holds the files that deploy/certificates.sh writes.
apiVersion: v1
kind: ConfigMap
metadata:
  name: dwpz
data:
  DASK_DWPZ__WORKER_WAIT: "300"
  DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION: "True"
  DASK_DISTRIBUTED__COMM__TLS__CA_FILE: /tls/ca.pem
  DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__CERT: /tls/cert.pem
  DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__KEY: /tls/key.pem
  DASK_DISTRIBUTED__COMM__TLS__WORKER__CERT: /tls/cert.pem
  DASK_DISTRIBUTED__COMM__TLS__WORKER__KEY: /tls/key.pem
  DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT: /tls/cert.pem
  DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY: /tls/key.pem
---
# Holds nightly.toml, its inputs and the store. The storage class must be shared and support file locks.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: dwpz-data
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 20Gi}
