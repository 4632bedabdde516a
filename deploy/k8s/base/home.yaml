# PBIG_HOME: models, embeddings, warm starts and finished sessions. Every service mounts it.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: home
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 50Gi}
