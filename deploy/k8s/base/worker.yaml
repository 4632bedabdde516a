apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: worker}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "7257"}
    spec:
      containers:
        - name: service
          image: pbig-worker:0.2.0
          command: [pbig, serve, worker]
          env:
            - name: REDIS_PASSWORD
              valueFrom: {secretKeyRef: {name: pbig, key: redis-password}}
            - name: PBIG_REDIS_URL
              value: redis://:$(REDIS_PASSWORD)@redis:6379/0
          ports:
            - {name: metrics, containerPort: 7257}
          resources:
            # An import runs the model, so keep this at least a generator's.
            requests: {cpu: "1", memory: 4Gi, ephemeral-storage: 10Gi}
            limits: {memory: 4Gi}
