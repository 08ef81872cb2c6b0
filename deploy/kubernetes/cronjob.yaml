apiVersion: batch/v1
kind: CronJob
metadata:
  name: dwpz-nightly
spec:
  schedule: "30 3 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      activeDeadlineSeconds: 21600
      # Another attempt resumes the last. It cannot cure bad input (2) or a run that the gate refused (3).
      backoffLimit: 2
      podFailurePolicy:
        rules:
          - action: FailJob
            onExitCodes: {operator: In, values: [2, 3]}
      template:
        metadata:
          labels: {app: dwpz, role: job}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            fsGroup: 10001
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: job
              image: dwpz:0.2.0
              command:
                - dwpz
                - run
                - nightly.toml
                - --scheduler=tls://dwpz-scheduler:8786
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
