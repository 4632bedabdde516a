apiVersion: apps/v1
kind: Deployment
metadata:
  name: orchestrator
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: orchestrator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: orchestrator}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "7254"}
    spec:
      containers:
        - name: service
          image: pbig-orchestrator:0.2.0
          command: [pbig, serve, orchestrator]
          env:
            - name: REDIS_PASSWORD
              valueFrom: {secretKeyRef: {name: pbig, key: redis-password}}
            - name: PBIG_REDIS_URL
              value: redis://:$(REDIS_PASSWORD)@redis:6379/0
            - name: PBIG_ADMIN_KEY
              valueFrom: {secretKeyRef: {name: pbig, key: admin-key}}
          ports:
            - {name: http, containerPort: 7244}
            - {name: metrics, containerPort: 7254}
          resources:
            requests: {cpu: "1", memory: 1536Mi, ephemeral-storage: 1Gi}
            limits: {memory: 1536Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: orchestrator
spec:
  selector: {app.kubernetes.io/name: orchestrator}
  ports:
    - {name: http, port: 7244}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: orchestrator
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: orchestrator}
