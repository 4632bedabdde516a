# What the four Deployments share. Each names its container `service`, and a port `metrics`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: every-service
spec:
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # It covers preStop, and then PBIG_GRACE_SECONDS.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001  # For the TLS key.
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app.kubernetes.io/part-of: pbig}}
          matchLabelKeys: [app.kubernetes.io/name]
      containers:
        - name: service
          envFrom:
            - configMapRef: {name: pbig}
            - secretRef: {name: pbig-bucket}
          env:
            # Named, so that no pod starts without it and keeps artifacts on its own disk.
            - name: PBIG_ARTIFACTS
              valueFrom: {secretKeyRef: {name: pbig-bucket, key: PBIG_ARTIFACTS}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          startupProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
          lifecycle:
            # Traffic needs a moment to learn that a pod is leaving.
            preStop: {exec: {command: [sleep, "8"]}}
          volumeMounts:
            - {name: home, mountPath: /mnt/home}
            - {name: tls, mountPath: /mnt/tls, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        # A pod's own cache and scratch files. All that lasts is in Redis and the bucket.
        - name: home
          emptyDir: {sizeLimit: 40Gi}
        - name: tls
          secret: {secretName: pbig-grpc-tls, defaultMode: 0440}
        - name: tmp
          emptyDir: {sizeLimit: 20Gi}
