apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: redis
spec:
  serviceName: redis
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: redis}
  template:
    metadata:
      labels: {app.kubernetes.io/name: redis}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: redis:7.2
          command: [redis-server]
          args: [
            --dir, /mnt/redis,
            --requirepass, $(REDISCLI_AUTH),
            --appendonly, "yes",
            --appendfsync, always,
            --save, "",
            # Half of the pod's memory, since rewriting the append-only file forks.
            --maxmemory, 2gb,
            --maxmemory-policy, noeviction,
          ]
          env:
            - name: REDISCLI_AUTH
              valueFrom: {secretKeyRef: {name: pbig, key: redis-password}}
          ports:
            - {name: redis, containerPort: 6379}
          resources:
            requests: {cpu: 500m, memory: 4Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          readinessProbe:
            exec: {command: [redis-cli, -e, ping]}
            periodSeconds: 2
          livenessProbe:
            tcpSocket: {port: redis}
          volumeMounts:
            - {name: data, mountPath: /mnt/redis}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 16Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: redis
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: redis}
  ports:
    - {name: redis, port: 6379}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: redis
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: redis}
