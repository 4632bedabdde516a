apiVersion: apps/v1
kind: Deployment
metadata:
  name: generator
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: generator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: generator}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "7255"}
    spec:
      containers:
        - name: service
          image: pbig-generator:0.2.0
          command: [pbig, serve, generator]
          ports:
            - {name: grpc, containerPort: 7245}
            - {name: metrics, containerPort: 7255}
          resources:
            # It may fill its limit with models. Keep PBIG_GENERATOR_MEGABYTES the same.
            requests: {cpu: 1500m, memory: 3Gi, ephemeral-storage: 10Gi}
            limits: {memory: 3Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: generator
spec:
  clusterIP: None  # Callers find every replica in DNS, and choose among them.
  selector: {app.kubernetes.io/name: generator}
  ports:
    - {name: grpc, port: 7245}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: generator
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: generator}
