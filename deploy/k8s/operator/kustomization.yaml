# A pod for `pbig models` and backups, which serves nobody: see docs/deploying.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - operator.yaml
  - network-policies.yaml
