# Needs three Secrets, which have no defaults: see docs/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs: {app.kubernetes.io/part-of: pbig}
    includeSelectors: true
resources:
  - orchestrator.yaml
  - generator.yaml
  - reward.yaml
  - worker.yaml
  - redis.yaml
  - ingress.yaml
  - network-policies.yaml
  - autoscaling.yaml
patches:
  - path: every-service.yaml
    target: {kind: Deployment}
configMapGenerator:
  - name: pbig
    literals:
      - PBIG_HOME=/mnt/home
      - PBIG_HOST=0.0.0.0
      - PBIG_PUBLIC_URL=https://pbig.example.com
      # The network policies let only the ingress controller reach an orchestrator.
      - PBIG_TRUSTED_PROXIES=10.0.0.0/8,172.16.0.0/12,192.168.0.0/16
      - PBIG_GENERATOR_TARGET=dns:///generator:7245
      - PBIG_REWARD_TARGET=dns:///reward:7246
      # The generator's memory limit. A model that needs more is refused when it is added or promoted.
      - PBIG_GENERATOR_MEGABYTES=3072
      - PBIG_TLS_CA=/mnt/tls/ca.crt
      - PBIG_TLS_CERTIFICATE=/mnt/tls/tls.crt
      - PBIG_TLS_KEY=/mnt/tls/tls.key
      # Keep it within the pods' requests for ephemeral storage. Models in use come on top.
      - PBIG_DISK_CACHE_MEGABYTES=8192
      - HF_HUB_OFFLINE=1
      # The network policies close the node's metadata service, so asking it would only time out.
      - AWS_EC2_METADATA_DISABLED=true
