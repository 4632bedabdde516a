apiVersion: apps/v1
kind: Deployment
metadata:
  name: reward
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: reward}
  template:
    metadata:
      labels: {app.kubernetes.io/name: reward}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "7256"}
    spec:
      containers:
        - name: service
          image: pbig-reward:0.2.0
          command: [pbig, serve, reward]
          ports:
            - {name: grpc, containerPort: 7246}
            - {name: metrics, containerPort: 7256}
          resources:
            requests: {cpu: "1", memory: 2Gi, ephemeral-storage: 10Gi}
            limits: {memory: 2Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: reward
spec:
  clusterIP: None  # Callers find every replica in DNS, and choose among them.
  selector: {app.kubernetes.io/name: reward}
  ports:
    - {name: grpc, port: 7246}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: reward
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: reward}
