# The scheduler has no access to the store. Its dashboard stays on its pod's loopback:
#   kubectl port-forward deployment/dwpz-scheduler 8787
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dwpz-scheduler
spec:
  replicas: 1
  selector:
    matchLabels: {app: dwpz, role: scheduler}
  template:
    metadata:
      labels: {app: dwpz, role: scheduler}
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
        - name: scheduler
          image: dwpz:0.2.0
          command:
            - dask
            - scheduler
            - --protocol=tls
            - --host=0.0.0.0
            - --port=8786
            - --dashboard-address=127.0.0.1:8787
          envFrom:
            - configMapRef: {name: dwpz}
          resources:
            requests: {cpu: "250m", memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tls, secret: {secretName: dwpz-tls}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: dwpz-scheduler
spec:
  type: ClusterIP
  selector: {app: dwpz, role: scheduler}
  ports:
    - {name: scheduler, port: 8786}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dwpz-worker
spec:
  replicas: 4
  selector:
    matchLabels: {app: dwpz, role: worker}
  template:
    metadata:
      labels: {app: dwpz, role: worker}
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
        - name: worker
          image: dwpz:0.2.0
          command:
            - dask
            - worker
            - tls://dwpz-scheduler:8786
            - --nthreads=1
            - --memory-limit=0
            - --no-dashboard
            - --dashboard-address=127.0.0.1:0
          envFrom:
            - configMapRef: {name: dwpz}
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tls, mountPath: /tls, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: dwpz-data}}
        - {name: tls, secret: {secretName: dwpz-tls}}
        - {name: tmp, emptyDir: {}}
---
# Only dwpz's own pods may connect. Mutual TLS holds even where the network plugin ignores this.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: dwpz
spec:
  podSelector:
    matchLabels: {app: dwpz}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: dwpz}
