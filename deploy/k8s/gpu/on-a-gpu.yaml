apiVersion: apps/v1
kind: Deployment
metadata:
  name: on-a-gpu
spec:
  strategy:
    # A new pod may need an old one's GPU, so the old one leaves first.
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
  template:
    spec:
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: service
          env:
            - {name: PBIG_DEVICE, value: cuda}
          resources:
            # Pictures are still encoded on CPUs.
            requests: {cpu: "4", memory: 8Gi}
            limits: {nvidia.com/gpu: 1, memory: 8Gi}
