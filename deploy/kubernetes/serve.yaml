# The HTTP service. It can only read the store, and has neither the Dask cluster's keys nor its label.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dwpz-serve
spec:
  replicas: 2
  selector:
    matchLabels: {app: dwpz-serve}
  template:
    metadata:
      labels: {app: dwpz-serve}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: serve
          image: dwpz:0.2.0
          command: [dwpz, serve, store, --host=0.0.0.0, --port=8000]
          env:
            - name: DWPZ_TOKEN
              valueFrom:
                secretKeyRef: {name: dwpz-token, key: token}
          ports:
            - {name: http, containerPort: 8000}
          readinessProbe:
            httpGet: {path: /health, port: http}
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: dwpz-data}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: dwpz-serve
spec:
  type: ClusterIP
  selector: {app: dwpz-serve}
  ports:
    - {name: http, port: 8000}
