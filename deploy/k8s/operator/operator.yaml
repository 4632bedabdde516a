# It has no pod until it is scaled to 1, and that pod is always named operator-0.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: operator
spec:
  replicas: 0
  serviceName: operator
  selector:
    matchLabels: {app.kubernetes.io/name: operator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: operator}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 1
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: shell
          image: pbig-worker:0.2.0
          command: [sleep, infinity]
          workingDir: /tmp
          envFrom:
            - configMapRef: {name: pbig}
            - secretRef: {name: pbig-bucket}
          env:
            - name: PBIG_ARTIFACTS
              valueFrom: {secretKeyRef: {name: pbig-bucket, key: PBIG_ARTIFACTS}}
            - name: REDIS_PASSWORD
              valueFrom: {secretKeyRef: {name: pbig, key: redis-password}}
            - name: PBIG_REDIS_URL
              value: redis://:$(REDIS_PASSWORD)@redis:6379/0
            - {name: PBIG_URL, value: "http://orchestrator:7244"}
            - name: PBIG_ADMIN_KEY
              valueFrom: {secretKeyRef: {name: pbig, key: admin-key}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 100m, memory: 512Mi, ephemeral-storage: 10Gi}
            limits: {memory: 6Gi}
          volumeMounts:
            - {name: home, mountPath: /mnt/home}
            - {name: tls, mountPath: /mnt/tls, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: home
          emptyDir: {sizeLimit: 40Gi}
        - name: tls
          secret: {secretName: pbig-grpc-tls, defaultMode: 0440}
        - name: tmp
          emptyDir: {sizeLimit: 40Gi}
