apiVersion: apps/v1
kind: Deployment
metadata:
  name: on-a-gpu
spec:
  template:
    spec:
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: service
          env:
            - {name: PBIG_DEVICE, value: cuda}
          resources:
            # PNGs are still encoded on CPUs.
            requests: {cpu: "4", memory: 8Gi}
            limits: {nvidia.com/gpu: 1, memory: 8Gi}
